"""The one registry of protocols. A protocol is imported when it is used, to keep commands quick."""

from covey.client.base.protocol_names import ProtocolName
from covey.client.base.settings import InvalidConfig
from covey.client.chain.connection import Chain
from covey.client.chain.manifest import describe, read_manifest
from covey.client.chain.membership import Membership
from covey.client.federation.commands import Commands, Readers
from covey.client.federation.fixed_settings import compare_settings
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest


def commands_of(protocol: ProtocolName) -> Commands:
    if protocol == "exchange":
        from covey.client.exchange import commands as exchange

        return exchange
    from covey.client.relay import commands as relay

    return relay


def readers_at(chain: Chain, address: str) -> Readers:
    description = describe(chain, address)
    if description.version > 1:
        return commands_of(description.protocol)
    if description.protocol == "exchange":
        from covey.client.version_1 import exchange

        return exchange
    from covey.client.version_1 import relay

    return relay


def check_can_run(project: Project) -> None:
    """Refuse a federation that this release cannot run, or that covey.toml contradicts."""
    chain, address = project.federation()
    require_runnable(project, chain, address)
    protocol = project.config.protocol
    schema = Manifest.decode(read_manifest(chain, address), project).data
    terms = commands_of(protocol).fixed_settings(chain, address)
    # Members accept added rounds apart from the file, which may still name the first number.
    planned = terms[f"{protocol}.rounds"] + Membership(chain, address).extension().added
    if getattr(project.config, protocol).rounds >= planned:
        terms[f"{protocol}.rounds"] = planned
    compare_settings(project, schema, terms)


def require_runnable(project: Project, chain: Chain, address: str) -> None:
    description = describe(chain, address)
    if description.version == 1:
        raise InvalidConfig(
            f"the federation at {address} was deployed by Covey 0.1.0: finish it with that "
            "release. This one can watch, audit and export it"
        )
    if description.protocol != project.config.protocol:
        raise InvalidConfig(
            f'protocol is "{project.config.protocol}", but the federation at {address} '
            f'runs "{description.protocol}"'
        )


def has_ended(chain: Chain, address: str) -> bool:
    return readers_at(chain, address).progress(chain, address).over
