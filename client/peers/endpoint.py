"""HOST:PORT, as it is written in configuration, on command lines and on chain."""

from urllib.parse import urlsplit

from covey.prover.errors import CoveyError

THIS_HOST = ("127.0.0.1", "::1", "localhost")
ANY_HOST = ("0.0.0.0", "::")  # noqa: S104
AT_THE_MEETING_POINT = "meeting point"  # on chain, the endpoint of a member that opens no port


class InvalidEndpoint(CoveyError, ValueError):
    """Text that is not HOST:PORT."""


class CannotListen(CoveyError):
    """The address to listen on is taken, or is not this machine's."""

    def __init__(self, host: str, port: int, cause: OSError) -> None:
        super().__init__(f"cannot listen on {host}:{port}: {cause.strerror}")


def host_and_port(endpoint: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{endpoint}")
        whole = parts.netloc == endpoint and endpoint.isprintable()
        if whole and parts.hostname and parts.port is not None:
            return parts.hostname.encode("idna").decode(), parts.port
    except ValueError:
        pass
    raise InvalidEndpoint(f"{endpoint[:100]!r} is not of the form HOST:PORT")
