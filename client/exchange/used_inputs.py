"""The test inputs that earlier federations have shown to their members."""

from covey.client.base.state import StateError, StateReader
from covey.client.chain.connection import Chain
from covey.client.chain.logs import read_events
from covey.client.exchange.batches import BATCHES, BlindedBatch
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.exchange.pool import Pool
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest


def strike_out_earlier(pool: Pool, project: Project, chain: Chain, manifest: Manifest) -> None:
    """Take the batches of the federations that this one follows out of the pool."""
    for address in manifest.follows:
        contract = ExchangeContract(chain, address)
        plan, posted = Plan.read(contract), contract.contract.events.BatchPosted
        state = StateReader(project.state_path(contract.organizer, address))
        for event in read_events(chain, posted, contract.deployment_block):
            if (content := BATCHES.get(state, digest := event["args"]["digest"])) is None:
                raise StateError(
                    f"{state.path / BATCHES.file_name(digest)} is gone, so inputs that members "
                    "know could be drawn again: restore it"
                )
            pool.spend(BlindedBatch.decode(plan, content).inputs)
