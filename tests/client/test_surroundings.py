"""What Covey leaves alone: other makers' servers, and programs in the folder where it is run."""

import os
import subprocess
import sys

from covey.client.devnet import engines


def test_onnxruntime_reports_nothing(tmp_path):
    """With its telemetry on, it keeps an identifier and a queue of events in the user's cache."""
    inherited = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    code = (
        "import os, covey.client\n"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
        "import onnxruntime"
    )
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=inherited | home, check=True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_no_engine_is_taken_from_the_current_folder(tmp_path, monkeypatch):
    planted = tmp_path / "node_modules" / ".bin" / "anvil"
    planted.parent.mkdir(parents=True)
    planted.touch(0o700)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(engines, "_install", lambda _: "installed")
    assert engines.find_program(engines.ENGINES["anvil"]) != planted
