"""Run the commands of docs/organizer.md and docs/party.md, as they stand there."""

import json
import re
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from covey.client.devnet.process import free_port, tethered
from scripts.toolchain.environment import ROOT


class WalkthroughFailed(Exception):
    """A documented command did not do what its page says."""


@dataclass(frozen=True)
class OutsideChain:
    """A chain in place of `covey chain`, and a way to give an account ether there."""

    url: str
    fund: Callable[[str], object]


def follow_walkthroughs(
    folder: Path, environment: Mapping[str, str], outside: OutsideChain | None = None
) -> None:
    """One organizer in `clinic` and two parties in `a` and `b`, with the `covey` on PATH."""
    init, setup, chain, deploy, invite, admit, organize, check = _blocks_of("organizer.md")
    unpack, check_site, take_part, predict = _blocks_of("party.md")
    clinic, homes, port = folder / "clinic", [folder / "a", folder / "b"], free_port()
    shared = {
        **environment,
        "COVEY_PASSPHRASE": "a passphrase",
        "COVEY_URL": outside.url if outside else f"http://127.0.0.1:{port}",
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
        if outside:
            outside.fund(run("covey key address", clinic))
            _meet_at_organizer(clinic / "covey.toml", port)
        else:
            start(chain.replace("&", f"--listen 127.0.0.1:{port}"), clinic)
        run(deploy, clinic)
        run(invite, clinic)
        parties = [run(unpack, home) for home in homes]
        if outside:
            for party in parties:
                outside.fund(party)
        else:  # An organizer's meeting point answers only once `covey organizer` runs.
            run(check_site, homes[0], DATA=str(clinic / "data" / "sample-party-1.csv"))
        run(admit, clinic, ADDRESSES=" ".join(parties))
        data = [str(clinic / "data" / f"sample-party-{number}.csv") for number in (1, 2)]
        members = [
            start(organize, clinic),
            start(take_part, homes[0], DATA=data[0]),
            start(take_part.partition(" --export")[0], homes[1], DATA=data[1]),  # exports are slow
        ]
        while (codes := {member.poll() for member in members}) != {0}:
            if any(codes):
                raise WalkthroughFailed((folder / "log").read_text())
            time.sleep(0.5)
        status = json.loads(run("covey status --json", homes[0]))
        if (status["phase"], status["members"]) != ("finished", parties):
            raise WalkthroughFailed(f"the federation ended as {status}")
        if sorted(status["scores"]) != sorted(parties):
            raise WalkthroughFailed(f"the status has the scores {status['scores']}")
        run(check, clinic)
        run(predict, homes[0], DATA=data[0])


def _meet_at_organizer(config: Path, port: int) -> None:
    settings = tomlkit.parse(config.read_text())
    settings["meeting"] = {"url": f"https://127.0.0.1:{port}", "listen": f"127.0.0.1:{port}"}
    config.write_text(tomlkit.dumps(settings))


def _blocks_of(page: str) -> list[str]:
    return re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
