"""Exporting a federation's model from a member's project."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey.client.base.keys import key_address, parse_address
from covey.client.exports.calibration import Calibration, calibrate
from covey.client.exports.card import ModelCard
from covey.client.exports.writing import export_model
from covey.client.federation.commands import FinalModel, SiteResult
from covey.client.project.data import party_examples
from covey.client.project.folder import Project
from covey.client.run.observer import account_behind
from covey.client.run.party_data import with_data, with_noted_data
from covey.client.run.protocols import readers_at
from covey.prover.tallies.task import TaskKind

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    """The model's two files, its card, and what that says of it."""

    files: list[Path]
    round: int
    score: float | None
    origin: dict[str, Any]
    interval: tuple[float, float] | None
    card: Path
    results: tuple[SiteResult, ...]
    is_calibrated: bool


def export(
    project: Project,
    out: Path | str = "export",
    *,
    party: str | None = None,
    calibrated: bool | None = None,
    data: Path | str | None = None,
) -> Exported:
    """Write a party's latest scored model, or a relay's accepted one, into the folder `out`.

    `party` is an address, by default that of the project's key. The party may be running.
    Probabilities are `calibrated` on `data`, by default what the party trained on, unless
    [privacy] protects that.
    """
    key = key_address(project.key_file) if party is None else parse_address(party)
    chain, address = project.federation()
    account = account_behind(chain, address, key)
    readers, state = readers_at(chain, address), project.state_path(account)
    model = readers.final_model(project, chain, address, account, state)
    origin = {
        "chain_id": chain.chain_id,
        "contract": address,
        "round": model.round,
        "party": account,
    }
    card = ModelCard(
        model.schema,
        model.score,
        origin,
        model.metric,
        model.interval,
        model.examples,
        model.results,
        _calibration(with_data(with_noted_data(project, state), data), model, calibrated),
        project.config.data.columns,
    )
    *files, card_file = export_model(model.module, card, Path(out))
    return Exported(
        files,
        model.round,
        model.score,
        origin,
        model.interval,
        card_file,
        model.results,
        card.calibration is not None,
    )


def _calibration(project: Project, model: FinalModel, wanted: bool | None) -> Calibration | None:
    if wanted is False or model.schema.kind not in (TaskKind.CLASS, TaskKind.LABELS):
        return None
    data = project.config.party.data
    if wanted is None and project.config.privacy:
        logger.warning(
            "The export has no probabilities: calibrating them would use this site's data outside "
            "its privacy budget. For a model that stays at the site, add --calibrate."
        )
        return None
    if wanted is None and not (data and project.path(data).exists()):
        logger.warning("The export has no probabilities: name data to calibrate on with --data.")
        return None
    return calibrate(model.module, party_examples(project, model.schema))
