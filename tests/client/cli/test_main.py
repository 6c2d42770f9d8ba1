import signal
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from covey.client.cli.main import COMMANDS, INTERRUPTED, main
from covey.client.cli.options import ENGINE
from covey.client.devnet.engines import ENGINES

COVEY = ["-m", "covey.client.cli"]


def test_help_lists_every_command_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *COVEY, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "numpy", "web3"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads(name):
    assert CliRunner().invoke(main, [name, "--help"]).exit_code == 0


def test_the_commands_offer_every_engine():
    assert list(ENGINE.choices) == list(ENGINES)


def test_a_refusal_is_one_line(tmp_path):
    result = CliRunner().invoke(main, ["key", "address", str(tmp_path / "none.json")])
    assert result.exit_code == 1
    assert result.output.startswith("Error: there is no key at")
    assert result.output.count("\n") == 1


def test_sigterm_stops_what_the_command_started(tmp_path):
    command = [sys.executable, *COVEY, "chain", "--listen", "127.0.0.1:0", "--fund", "ab" * 20]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        started = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGTERM)
        assert process.stderr.read().endswith("Stopped.\n")
    assert process.returncode == INTERRUPTED
    assert started
    assert not any(child.is_running() for child in started)
