"""A version-1 relay, for `export`, `audit` and `report`."""

from pathlib import Path

from covey.client.chain.connection import Chain
from covey.client.federation.audit import Audit
from covey.client.federation.commands import FinalModel
from covey.client.project.folder import Project
from covey.client.relay import audit as auditing
from covey.client.relay import commands, report
from covey.client.relay.contract import RelayContract
from covey.client.report.page import Element
from covey.client.version_1.federation import Version1Manifest, released


class Version1Relay(RelayContract):
    artifact = released("RelayAggregator")

    def manifest(self) -> bytes:
        return Version1Manifest.decode(super().manifest()).upgraded({})


def audit(chain: Chain, address: str) -> Audit:
    return auditing.audit(chain, address, Version1Relay)


def report_sections(chain: Chain, address: str) -> list[Element]:
    return report.sections(chain, address, Version1Relay)


def final_model(
    project: Project, chain: Chain, address: str, account: str, state: Path
) -> FinalModel:
    return commands.final_model(project, chain, address, account, state, Version1Relay)
