"""What crosses a connection once TLS is up.

    caller: route and body size     server: go-ahead, or why not
    caller: body                    server: answer, or why not

The go-ahead lets a refusal reach the caller before it has sent a large body.
"""

import socket
import struct
import time
from enum import IntEnum

from covey.client.peers.errors import PeerRefused, PeerUnavailable

MAX_TEXT = 1024
_CHUNK = 1 << 18
_SIZE = struct.Struct(">Q")


class ReplyCode(IntEnum):
    OK = 0
    REFUSED = 1
    UNAVAILABLE = 2


class Wire:
    """A socket with one deadline for all that follows, which a trickle of bytes does not extend."""

    def __init__(self, connection: socket.socket, seconds: float) -> None:
        self._connection = connection
        if connection.family != socket.AF_UNIX:  # as a call through the meeting point is
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.allow(seconds)

    def allow(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def send(self, content: bytes) -> None:
        unsent = memoryview(content)
        while unsent:
            self._set_timeout()
            unsent = unsent[self._connection.send(unsent[:_CHUNK]) :]

    def receive(self, size: int) -> bytes:
        content = bytearray()
        while len(content) < size:
            self._set_timeout()
            chunk = self._connection.recv(min(_CHUNK, size - len(content)))
            if not chunk:
                raise ConnectionResetError("the connection was closed")
            content += chunk
        return bytes(content)

    def send_header(self, route: str, size: int) -> None:
        name = route.encode()
        self.send(_SIZE.pack(len(name)) + name + _SIZE.pack(size))

    def receive_header(self) -> tuple[str, int]:
        return self._receive_text(), self._receive_size()

    def send_answer(self, status: ReplyCode, body: bytes = b"") -> None:
        self.send(bytes([status]) + _SIZE.pack(len(body)))
        self.send(body)

    def receive_answer(self, limit: int) -> bytes:
        (status,) = self.receive(1)
        if status == ReplyCode.OK:
            return self._receive_sized(limit)
        failure = PeerUnavailable if status == ReplyCode.UNAVAILABLE else PeerRefused
        raise failure(self._receive_text())

    def _receive_size(self) -> int:
        return int(_SIZE.unpack(self.receive(_SIZE.size))[0])

    def _receive_sized(self, limit: int) -> bytes:
        size = self._receive_size()
        if size > limit:
            raise PeerRefused(f"a message of {size} bytes is over the limit of {limit}")
        return self.receive(size)

    def _receive_text(self) -> str:
        # A peer's words end up in logs and terminals.
        text = self._receive_sized(MAX_TEXT).decode(errors="replace")
        return "".join(letter if letter.isprintable() else "?" for letter in text)

    def _set_timeout(self) -> None:
        remaining = self._deadline - time.monotonic()
        if remaining <= 0:
            raise TimeoutError("timed out")
        self._connection.settimeout(remaining)
