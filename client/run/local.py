"""A chain, an organizer and some parties on loopback, for either protocol."""

import os
import secrets
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from covey.client.base.keys import PASSPHRASE_VARIABLE, throwaway_key
from covey.client.base.state import StateFolder
from covey.client.chain.manifest import read_manifest
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.data.examples import RawData
from covey.client.devnet.chain import LocalChain
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.project.scaffold import data_files, write_project
from covey.client.run.deployment import deploy
from covey.client.run.processes import MemberFailed, MemberProcess
from covey.prover.kzg.srs import Srs
from covey.prover.kzg.srs_file import save_srs

Result = TypeVar("Result")

DEADLINE_SECONDS = 3600  # Nobody waits for it: a phase ends when all have acted.
_POLL_SECONDS = 0.3
_MODEL_CODE = '''"""The demo's model."""

from covey.client.training.networks import build_network


def build_model(shape, classes):
    return build_network({network!r}, shape, classes, seed=0)
'''


@dataclass(eq=False)
class LocalFederation:
    """A federation on this machine, deployed and with its parties admitted, in a `with` block.

    `settings` are those of covey.toml. With `setup_power`, a tau is drawn here and dropped.
    """

    folder: Path
    engine: str
    settings: Mapping[str, Any]
    network: str
    pool: RawData
    shares: Sequence[RawData]
    setup_power: int | None = None

    def __enter__(self) -> Self:
        self._passphrase = secrets.token_hex()
        with ExitStack() as stack:
            # The marker and lock of a state folder show that what we clear is an ended demo's.
            run = stack.enter_context(StateFolder(self.folder / "run"))
            folder = run.path / "project"
            shutil.rmtree(folder, ignore_errors=True)
            self.organizer = throwaway_key(folder / "key.json", self._passphrase)
            self.local_chain = stack.enter_context(
                LocalChain(self.engine, [self.organizer.address], folder=folder / "chain")
            )
            self.project = self._write_project(folder)
            self.pool_file, *self.share_files = data_files(folder, self.pool, len(self.shares))
            self._found_federation()
            self.organizer_process = self._process("organizer", "organizer")
            self.party_processes = [self._party(number) for number in range(len(self.parties))]
            for process in self.processes:
                stack.callback(process.kill)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def processes(self) -> list[MemberProcess]:
        return [self.organizer_process, *self.party_processes]

    def state_path(self, party: int) -> Path:
        return self.project.state_path(self.parties[party])

    def start(self) -> None:
        for process in self.processes:
            process.start()

    def wait(self, check: Callable[[], Result | None]) -> Result:
        """The first answer of `check` that is not None or False. Raises if a member fails."""
        while True:
            running = [process.is_running() for process in self.processes]
            result = check()
            if result is not None and result is not False:
                return result
            if not any(running):
                raise MemberFailed(f"all members have ended early; see {self.project.folder}/logs")
            time.sleep(_POLL_SECONDS)

    def finish(self) -> None:
        """Wait for every member to end by itself."""
        self.wait(lambda: not any(process.is_running() for process in self.processes))

    def _write_project(self, folder: Path) -> Project:
        settings = {**self.settings, "chain": {"url": self.local_chain.url}}
        code = _MODEL_CODE.format(network=self.network)
        project = write_project(folder, settings, code, self.pool, self.shares)
        if self.setup_power is not None:
            save_srs(Srs.generate(self.setup_power), project.path(project.config.exchange.setup))
        (folder / "logs").mkdir()
        return project

    def _found_federation(self) -> None:
        deploy(self.project, self.organizer)
        self.chain, self.address = self.project.federation()
        self.manifest = Manifest.decode(read_manifest(self.chain, self.address), self.project)
        keys = map(self._key_file, range(len(self.shares)))
        self.accounts = [throwaway_key(key, self._passphrase) for key in keys]
        self.parties: list[str] = [account.address for account in self.accounts]
        Membership(self.chain, self.address).admit(Sender(self.chain, self.organizer), self.parties)

    def _key_file(self, party: int) -> Path:
        return self.project.folder / f"party-{party + 1}.key.json"

    def _party(self, party: int) -> MemberProcess:
        options = [f"--key={self._key_file(party)}", f"--data={self.share_files[party]}", "--yes"]
        return self._process(f"party-{party + 1}", "party", *options)

    def _process(self, name: str, *arguments: str) -> MemberProcess:
        folder = self.project.folder
        threads = str(max(1, (os.cpu_count() or 1) // len(self.parties)))
        environment = {
            "OMP_NUM_THREADS": threads,
            "NUMBA_NUM_THREADS": threads,
            **os.environ,
            "COVEY_URL": self.local_chain.url,
            PASSPHRASE_VARIABLE: self._passphrase,
        }
        log = folder / "logs" / f"{name}.log"
        return MemberProcess([*arguments, f"--project={folder}"], environment, log)
