"""Finding a party's latest scored model, and making sure that it is the one that was scored."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateError, StateReader
from covey.client.exchange.checkpoint import CommittedWeights, SavePoint, weights_name
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import RoundRecord
from covey.client.federation.architecture import without_scales
from covey.client.federation.commands import FinalModel
from covey.client.importers.torch_module import trace_module
from covey.client.project.federation_model import federation_model
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.training.weights import weights_hash
from covey.coalition.score import MILLION
from covey.prover.network.float_model import FloatModel
from covey.prover.network.precision import is_plain


@dataclass(frozen=True)
class Candidate:
    """A round's weights file, and the model that today's model.py makes of it."""

    plan: Plan
    record: RoundRecord
    account: str
    state: StateReader
    weights: bytes
    floats: FloatModel


def _is_recorded_model(found: Candidate) -> bool:
    return CommittedWeights.of_round(found.state, found.record.number) == CommittedWeights(
        weights_hash=weights_hash(found.weights), commitment=found.record.commitments[found.account]
    )


def scored_model(
    project: Project,
    contract: ExchangeContract,
    plan: Plan,
    manifest: Manifest,
    account: str,
    folder: Path,
    was_committed: Callable[[Candidate], bool] = _is_recorded_model,
) -> FinalModel:
    state, schema, code = StateReader(folder), manifest.data, project.config.model.code
    records = map(contract.round, range(contract.status().round, 0, -1))
    record = next((record for record in records if account in record.scores), None)
    if record is None:
        raise StateError(f"the contract has scored no model of {account} yet")
    name = weights_name(record.number, SavePoint.COMMITTED)
    if (weights := state.read(name)) is None:
        raise StateError(f"{folder / name}, the model that was scored last, is gone: restore it")
    module = federation_model(project, manifest, weights)
    # Release 0.1.0 proved a grouped or dilated convolution as a plain one.
    was_plain = is_plain(plan.architecture.input, plan.architecture.layers)
    traced = trace_module(module, plan.encoding(schema), schema.shape, full_kernels=was_plain)
    if without_scales(traced.architecture) != without_scales(plan.architecture):
        raise InvalidConfig(f"{code} builds another architecture than the one that was scored")
    if not was_committed(Candidate(plan, record, account, state, weights, traced.read(module))):
        raise StateError(
            f"{folder / name} with {code} is not the model that was scored in round "
            f"{record.number}: one of them is damaged or was changed, so restore it"
        )
    score, interval = record.scores[account] / MILLION, plan.interval(record, account)
    examples = plan.circuit.batch_size
    return FinalModel(module, schema, record.number, score, plan.metric, interval, examples)
