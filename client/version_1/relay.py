"""A version-1 relay, for `export`, `audit` and `report`."""

from functools import partial
from pathlib import Path

from covey.client.chain.connection import Chain
from covey.client.federation.commands import FinalModel
from covey.client.project.folder import Project
from covey.client.relay import commands
from covey.client.relay.contract import RelayContract
from covey.client.version_1.federation import Version1Manifest, released


class Version1Relay(RelayContract):
    artifact = released("RelayAggregator")


audit = partial(commands.audit, kind=Version1Relay)
report_sections = partial(commands.report_sections, kind=Version1Relay)


def final_model(
    project: Project, chain: Chain, address: str, _account: str, state: Path
) -> FinalModel:
    contract = Version1Relay(chain, address)
    manifest = Version1Manifest.decode(contract.manifest()).upgraded()
    return commands.accepted_model(project, contract, manifest, state)
