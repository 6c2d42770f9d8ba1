import pytest


@pytest.fixture(scope="module")
def deploy(module_isolation):
    """Makes a relay with members, before its first round."""
    from tests.contracts.relay.driver import Driver

    return Driver


def pytest_ignore_collect(config):
    return None if config.pluginmanager.has_plugin("pytest-brownie") else True
