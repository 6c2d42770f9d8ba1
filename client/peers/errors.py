"""How a request to a peer fails. A handler raises the first two kinds to answer likewise."""

from covey.prover.errors import CoveyError


class PeerError(CoveyError):
    """A request to a peer got no answer that can be used."""


class PeerRefused(PeerError):
    """The request was turned down, or the answer broke a limit. Asking again will not help."""


class PeerUnavailable(PeerError):
    """The peer is down, busy, slow or not ready. Asking again later may help."""


class PeerUnreachable(PeerUnavailable):
    """No connection led to the peer at all."""
