"""Prepares the toolchain before Brownie's own plugin compiles the project."""

import pytest

from scripts.toolchain.environment import define_networks, use_npm_tools


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    use_npm_tools()
    if early_config.pluginmanager.has_plugin("pytest-brownie"):
        define_networks()
