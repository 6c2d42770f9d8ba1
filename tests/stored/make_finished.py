"""Makes a finished federation of each protocol, with its chain, that every later Covey must open.

python -m tests.stored.make_finished FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.stored.make_state import TinyFederation

PASSPHRASE = "these keys guard nothing"
SETTINGS = {
    "exchange": {"rounds": 1, "probes": 8},
    "relay": {"rounds": 2, "pause": 0, "lot_size": 100},
}
LEFT_OUT = ("tls", ".*", "logs", "data", "transactions", "__pycache__", "party-2.key.json")


def said_by(local, *arguments):
    command = ["covey", *arguments, "--json", f"--project={local.project.folder}"]
    return json.loads(subprocess.check_output(command, env=os.environ))


def make(folder, protocol):
    settings = {"protocol": protocol, protocol: SETTINGS[protocol]}
    with tempfile.TemporaryDirectory() as scratch:
        local = TinyFederation(Path(scratch), settings, folder / "setup.srs")
        local._passphrase = PASSPHRASE
        with local:
            local.start()
            local.finish()
            key = local.project.folder / "party-1.key.json"
            export = said_by(local, "export", f"--key={key}", f"--out={scratch}/export")
            del export["files"]
            facts = {"export": export, "audit": said_by(local, "audit")}
        target = folder / "finished" / protocol
        shutil.copytree(local.project.folder, target, ignore=shutil.ignore_patterns(*LEFT_OUT))
        shutil.copy(f"{scratch}/export/model.safetensors", target / "exported.safetensors")
    (target / "facts.json").write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    for name in SETTINGS:
        make(Path(sys.argv[1]), name)
