"""The one registry of protocols. A protocol is imported when it is used, to keep commands quick."""

from covey.client.base.protocol_names import ProtocolName
from covey.client.chain.connection import Chain
from covey.client.chain.manifest import describe
from covey.client.federation.audit import Audit
from covey.client.federation.commands import Commands


def commands_of(protocol: ProtocolName) -> Commands:
    if protocol == "exchange":
        from covey.client.exchange import commands as exchange

        return exchange
    from covey.client.relay import commands as relay

    return relay


def audit_federation(chain: Chain, address: str) -> Audit:
    """Replay a federation of either protocol from its chain alone."""
    return commands_of(describe(chain, address).protocol).audit(chain, address)
