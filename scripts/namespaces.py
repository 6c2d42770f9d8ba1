"""Hosts on one machine: network namespaces on a bridge that leads nowhere else. Linux, as root."""

import ctypes
import os
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

_CLONE_NEWNET = 0x40000000


@dataclass(frozen=True)
class Host:
    namespace: str
    address: str
    switch: str
    switch_port: str
    is_walled: bool

    def command(self, *arguments: str) -> list[str]:
        return ["ip", "netns", "exec", self.namespace, *arguments]

    def set_link(self, *, up: bool) -> None:
        """Cut at the switch, so that packets vanish and the host is not told."""
        attachment = "master bridge0" if up else "nomaster"
        _ip(f"-n {self.switch} link set {self.switch_port} {attachment}")
        if up and self.is_walled:
            _ip(f"-n {self.switch} link set {self.switch_port} type bridge_slave isolated on")

    def add_address(self, address: str) -> None:
        _ip(f"-n {self.namespace} address add {address}/24 dev eth0")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """The sockets that this thread opens meanwhile are the host's."""
        with (
            Path("/proc/thread-self/ns/net").open("rb") as home,
            Path("/run/netns", self.namespace).open("rb") as away,
        ):
            _enter(away.fileno())
            try:
                yield
            finally:
                _enter(home.fileno())


@contextmanager
def hosts_named(names: Sequence[str], walled: Collection[str] = ()) -> Iterator[list[Host]]:
    """One host for each name. No packet passes between two that are `walled`."""
    with ExitStack() as stack:

        def add_namespace(name: str) -> str:
            namespace = f"covey-{os.getpid()}-{name}"
            _ip(f"netns add {namespace}")
            stack.callback(_ip, f"netns delete {namespace}")
            return namespace

        switch = add_namespace("switch")
        _ip(f"-n {switch} link add bridge0 up type bridge")
        hosts = [
            Host(add_namespace(name), f"10.77.0.{number}", switch, f"port{number}", name in walled)
            for number, name in enumerate(names, start=1)
        ]
        for host in hosts:
            far_end = f"peer name eth0 netns {host.namespace}"
            _ip(f"-n {switch} link add {host.switch_port} up type veth {far_end}")
            host.add_address(host.address)
            _ip(f"-n {host.namespace} link set eth0 up")
            _ip(f"-n {host.namespace} link set lo up")
            host.set_link(up=True)
        yield hosts


def _ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)  # noqa: S607


def _enter(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")
