"""Run the commands of docs/organizer.md and docs/party.md, as they stand there."""

import json
import re
import subprocess
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from covey.client.devnet.process import free_port, tethered
from scripts.toolchain.environment import ROOT


class WalkthroughFailed(Exception):
    """A documented command did not do what its page says."""


def follow_walkthroughs(folder: Path, environment: Mapping[str, str]) -> None:
    """One organizer in `clinic` and two parties in `a` and `b`, with the `covey` on PATH."""
    init, setup, chain, deploy, invite, admit, organize, check = _blocks_of("organizer.md")
    unpack, check_site, take_part, export = _blocks_of("party.md")
    clinic, homes, port = folder / "clinic", [folder / "a", folder / "b"], free_port()
    shared = {
        **environment,
        "COVEY_PASSPHRASE": "a passphrase",
        "COVEY_URL": f"http://127.0.0.1:{port}",
        "INVITATION": str(folder / "invitation.tar"),
    }

    def run(block: str, place: Path, **variables: str) -> str:
        place.mkdir(exist_ok=True)
        command = ["/bin/sh", "-ec", block]
        return subprocess.check_output(
            command, cwd=place, env=shared | variables, text=True
        ).strip()

    with (folder / "log").open("ab") as log, ExitStack() as stack:

        def start(block: str, place: Path, **variables: str) -> subprocess.Popen[bytes]:
            command = ["/bin/sh", "-ec", f'cd "$0"; exec {block}', str(place)]
            return stack.enter_context(tethered(command, log, shared | variables))

        run(init, folder)
        run(setup, clinic)
        start(chain.replace("&", f"--listen 127.0.0.1:{port}"), clinic)
        run(deploy, clinic)
        run(invite, clinic)
        parties = [run(unpack, home) for home in homes]
        run(check_site, homes[0], DATA=str(clinic / "data" / "sample-party-1.csv"))
        run(admit, clinic, ADDRESSES=" ".join(parties))
        members = [start(organize, clinic)] + [
            start(take_part, home, DATA=str(clinic / "data" / f"sample-party-{number}.csv"))
            for number, home in enumerate(homes, start=1)
        ]
        while (codes := {member.poll() for member in members}) != {0}:
            if any(codes):
                raise WalkthroughFailed((folder / "log").read_text())
            time.sleep(0.5)
        status = json.loads(run("covey status --json", homes[0]))
        if (status["phase"], status["members"]) != ("finished", parties):
            raise WalkthroughFailed(f"the federation ended as {status}")
        run(check, clinic)
        run(export, homes[0])


def _blocks_of(page: str) -> list[str]:
    return re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
