"""A version-1 relay, for `status`, `export`, `audit` and `report`."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace

from web3.contract.contract import Contract

from covey.client.chain.connection import Chain
from covey.client.chain.manifest import check_creation
from covey.client.federation.commands import FinalModel
from covey.client.project.folder import Project
from covey.client.relay import audit as auditing
from covey.client.relay import commands, report
from covey.client.relay.contract import RelayContract
from covey.client.relay.moment import RelayPhase
from covey.client.relay.terms import RelayTerms
from covey.client.version_1.federation import Version1Manifest, released

_ONE_PARTNER = {"partners": 1, "patience": 1, "momentum": 0}


class Version1Relay(RelayContract):
    """One contract, one partner a round, and no proofs."""

    artifact = released("RelayAggregator")
    phases = tuple(
        RelayPhase[name]
        for name in ("OPEN", "PROPOSE", "DRAW", "SEAL", "REVEAL", "COLLECT", "FINISHED")
    )
    has_proofs = False

    @property
    def event_sources(self) -> list[Contract]:
        return [self.contract]

    def check_code(self) -> None:
        check_creation(self.chain, self.address, self.artifact)

    def terms(self) -> RelayTerms:
        stored = self.chain.call(self._functions.terms())._asdict()
        return RelayTerms.from_contract(SimpleNamespace(**stored, **_ONE_PARTNER))


progress = partial(commands.progress, kind=Version1Relay)
audit = partial(auditing.audit, kind=Version1Relay)
report_sections = partial(report.sections, kind=Version1Relay)


def final_model(
    project: Project, chain: Chain, address: str, _account: str, state: Path
) -> FinalModel:
    contract = Version1Relay(chain, address)
    manifest = Version1Manifest.decode(contract.manifest()).upgraded()
    return commands.accepted_model(project, contract, manifest, state)
