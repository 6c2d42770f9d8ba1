import pytest


@pytest.fixture(scope="session")
def verifiers(srs):
    """The Python verifier, and the contract on a local chain."""
    from tests.prover.proof.verifiers import both_verifiers

    with both_verifiers(srs) as both:
        yield both
