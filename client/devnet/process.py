"""An engine's process, on a private loopback port, which cannot outlive this one."""

import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO

from covey.client.chain.connection import pauses
from covey.client.chain.errors import ChainError, ChainUnreachable
from covey.client.chain.rpc import LOOPBACK, Rpc
from covey.client.devnet.engines import Engine, find_program

# Our end of the pipe on stdin closes however we die. The child's process group is then killed.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-'
_START_POLLS = 180


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def tethered(
    command: Sequence[str], output: IO[bytes], environment: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """A process that is killed, with its children, when its `with` block or this process ends."""
    return subprocess.Popen(
        ["/bin/sh", "-c", _TETHER, "covey", *command],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        env=environment,
        start_new_session=True,
    )


@contextmanager
def running_engine(engine: Engine, chain_id: int, genesis_time: int) -> Iterator[Rpc]:
    """Start an engine, and give direct access to it, with its administrative methods."""
    program = find_program(engine)
    port = free_port()
    options = engine.options(port, chain_id, genesis_time).split()
    with (
        tempfile.TemporaryFile() as output,
        tethered([str(program), *options], output) as process,
        closing(Rpc(f"http://{LOOPBACK}:{port}", patience=0)) as rpc,
    ):
        if not _comes_up(process, rpc, chain_id):
            output.seek(0)
            words = " ".join(output.read().decode(errors="replace").split())
            raise ChainError(f"{program} did not start: {words[-400:]}")
        yield rpc


def _comes_up(process: subprocess.Popen[bytes], rpc: Rpc, chain_id: int) -> bool:
    for _ in islice(pauses(), _START_POLLS):
        if process.poll() is not None:
            break
        try:
            return int(rpc.ask("eth_chainId"), 16) == chain_id
        except ChainUnreachable:
            continue
    return False
