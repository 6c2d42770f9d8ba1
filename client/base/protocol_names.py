"""The protocols' names, as settings and manifests spell them."""

from typing import Literal, get_args

ProtocolName = Literal["exchange", "relay"]
# In the order in which the contracts number them.
PROTOCOLS: tuple[ProtocolName, ...] = get_args(ProtocolName)
