"""Where the development tools are, and the local networks that Brownie starts."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def use_npm_tools() -> None:
    """Let this process and its children find solc, Ganache and anvil."""
    os.environ["SOLCX_BINARY_PATH"] = str(ROOT / "scripts" / "toolchain")
    os.environ["PATH"] = os.pathsep.join([str(ROOT / "node_modules" / ".bin"), os.environ["PATH"]])


def define_networks() -> None:
    """Give Brownie the networks `ganache`, which becomes its default, and `anvil`.

    Each gets a free port, because Brownie attaches to whatever listens on a network's port.
    """
    from brownie._config import CONFIG

    from covey.client.devnet.process import free_port
    from covey.prover.limits import MAX_TRANSACTION_GAS

    # Brownie never reads the chain's output, so a chain that logs stalls once the pipe is full.
    commands = {"ganache": "ganache --logging.quiet", "anvil": "anvil"}
    forks = {"ganache": {"evm_version": "shanghai"}, "anvil": {}}
    for name, command in commands.items():
        CONFIG.networks[name] = {
            "id": name,
            "cmd": command,
            "host": "http://127.0.0.1",
            "timeout": 300,
            "cmd_settings": {
                "port": free_port(),
                "gas_limit": MAX_TRANSACTION_GAS,
                "accounts": 10,
                **forks[name],
            },
        }
    CONFIG.settings["networks"]["default"] = "ganache"
