import pytest


@pytest.fixture(scope="module")
def deploy(module_isolation, accounts, AcceptingVerifier, Game):
    """Makes an aggregator with the given changes to the terms, and nothing done to it yet."""
    from tests.contracts.exchange.driver import Driver

    verifier = AcceptingVerifier.deploy({"from": accounts[0]})
    game = Game.deploy({"from": accounts[0]})
    return lambda **changes: Driver(verifier, game, **changes)


@pytest.fixture(scope="module")
def prepared(deploy):
    return deploy().prepare()


@pytest.fixture
def federation(prepared, fn_isolation):
    """Four registered parties, before the first round."""
    prepared.posted.clear()
    return prepared


def pytest_ignore_collect(config):
    return None if config.pluginmanager.has_plugin("pytest-brownie") else True
