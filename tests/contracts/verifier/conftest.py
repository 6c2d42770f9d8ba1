def pytest_ignore_collect(config):
    return None if config.pluginmanager.has_plugin("pytest-brownie") else True
