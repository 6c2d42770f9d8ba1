from functools import cache

import pytest

from scripts.toolchain.environment import ROOT

SHARED_DATA = ROOT.parent / "shared" / "data"
TEST_TAU = 0x1F3A9C5E7B2D48605A17C3E9F0B4D6823C5E7A9B1D2F40618394A5B6C7D8E9F1


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Compile the kernels once, before parallel workers would each do so."""
    if session.config.pluginmanager.has_plugin("dsession"):
        from covey.client.exchange.warm_up import compile_kernels
        from covey.prover.kzg.srs import Srs

        compile_kernels(Srs.from_tau(TEST_TAU, 2**12), announce=lambda _: None)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public test files: mnist/, onnx/, ptau/ and vectors/."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public test files in ../shared/data are absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def tau():
    """The secret of the test set-up. Whoever knows it can forge proofs."""
    return TEST_TAU


@pytest.fixture(scope="session")
def srs_of_size(tau):
    from covey.prover.kzg.srs import Srs

    return cache(lambda size: Srs.from_tau(tau, size))


@pytest.fixture(scope="session")
def srs(srs_of_size):
    return srs_of_size(2**12)
