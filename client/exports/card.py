"""What an exported model says of itself, to programs and to people."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from covey.client.data.dictionary import ColumnSettings, Dictionary, entries_for
from covey.client.data.examples import ColumnKind
from covey.client.data.schema import Schema
from covey.client.exports.calibration import Calibration
from covey.client.exports.predicting import COLUMNS, COLUMNS_KEY
from covey.client.federation.commands import SiteResult
from covey.client.standalone.model import EXPORT_VERSION_KEY, SCHEMA_KEY
from covey.prover import formats
from covey.prover.tallies.task import TaskKind

_OUTPUT_MEANINGS = {
    TaskKind.CLASS: "the largest output names the class; a lone output is the second class's",
    TaskKind.LABELS: "one output a label: yes is a logit above 0, or a probability above 0.5",
    TaskKind.NUMBER: "number = output * target_scale + target_offset; see covey.schema",
    TaskKind.SURVIVAL: "the output is a risk: the higher it is, the earlier the event is expected",
}
_ANSWERS = {
    TaskKind.CLASS: "one of the classes {}",
    TaskKind.LABELS: "yes or no for each of {}",
    TaskKind.NUMBER: "the number {}",
    TaskKind.SURVIVAL: "a {}, which orders people by how early the event is expected",
}
_CALIBRATED = (
    "Its probabilities are calibrated on {:,} examples of this site. On average they match how "
    "common each outcome is there, and they do not hold where it is rarer or more common."
)
_OWN_PREDICTION = (
    "The prediction is the model's own, which may weigh a rare outcome as much as a common one. "
    "So it need not be the most probable answer."
)
_FLOATS = (
    "That these files give exactly those results. Proofs are about the network in whole numbers, "
    "and the files hold it in floating point."
)
_ENOUGH_EXAMPLES = 100
_NAMES_SHOWN = 30
_ENDS_A_SPAN = re.compile(r"[`\s]+")


@dataclass(frozen=True)
class ModelCard:
    """A model's schema, what its chain verified of it, and where to check that.

    `score` is from 0 to 1, in `metric`, on `examples` test examples, with its 95% `interval`. A
    shared model has each site's `results` in its place.
    """

    schema: Schema
    score: float | None
    origin: dict[str, Any]
    metric: str | None = None  # by default the task's first
    interval: tuple[float, float] | None = None
    examples: int | None = None
    results: tuple[SiteResult, ...] = ()
    calibration: Calibration | None = None
    columns: Dictionary = field(default_factory=dict)  # how this site writes its tables

    @property
    def score_name(self) -> str:
        return self.metric or self.schema.task.metrics[0]

    def metadata(self, schema: Schema) -> dict[str, str]:
        """The keys that a file carries, with the schema that fits its outputs."""
        return {
            "format_version": str(formats.WEIGHTS.version),
            EXPORT_VERSION_KEY: str(formats.EXPORT.version),
            "covey.verified_score": json.dumps(self.score),
            "covey.score_interval": json.dumps(self.interval),
            "covey.score_examples": json.dumps(self.examples),
            "covey.site_results": json.dumps(list(map(asdict, self.results))),
            "covey.calibration": json.dumps(self.calibration and asdict(self.calibration)),
            "covey.classes": json.dumps(schema.classes),
            "covey.task": schema.kind,
            "covey.outputs": json.dumps(schema.output_names),
            "covey.output_meaning": _OUTPUT_MEANINGS[schema.kind],
            "covey.metric": self.score_name,
            "covey.scaling": "input = clip((value - offset) / scale, low, high); see covey.schema",
            COLUMNS_KEY: COLUMNS.dump_json(self._spellings(), exclude_defaults=True).decode(),
            SCHEMA_KEY: schema.model_dump_json(),
            "covey.origin": json.dumps(self.origin),
        }

    def markdown(self) -> str:
        answer = _ANSWERS[self.schema.kind].format(_names(self.schema.output_names))
        sections = {
            "Use": [
                f"From {_inputs(self.schema)}, the model gives {answer}.",
                "`covey predict THIS_FOLDER DATA -o answers.csv` answers for raw data.",
                *self._probabilities(),
            ],
            "Verified": self._verified(),
            "Not verified": self._not_verified(),
        }
        parts = (
            f"## {title}\n\n" + "".join(f"- {line}\n" for line in lines)
            for title, lines in sections.items()
        )
        return "\n".join(["# Model card\n", *parts])

    def _spellings(self) -> dict[str, ColumnSettings]:
        """The features' codes for "missing" and formats of dates, and nothing else of the site."""
        names = list(self.schema.features or ())
        return {
            name: ColumnSettings(missing=said.missing, format=said.format)
            for name, said in zip(names, entries_for(names, self.columns), strict=True)
            if said.missing or said.format
        }

    def _probabilities(self) -> list[str]:
        if self.calibration:
            return [
                _CALIBRATED.format(self.calibration.examples),
                _OWN_PREDICTION,
            ]
        if self.schema.kind in (TaskKind.CLASS, TaskKind.LABELS):
            return ["It is not calibrated: its outputs order cases, and are no probabilities."]
        return []

    def _verified(self) -> list[str]:
        lines = list(map(_site_line, self.results))
        if any(0 < result.examples < _ENOUGH_EXAMPLES for result in self.results):
            lines.append(
                f"On under {_ENOUGH_EXAMPLES} examples, chance can move a result by 0.1 or more."
            )
        if self.score is not None and not self.results:
            low_high = " to ".join(f"{end:.3f}" for end in self.interval or ())
            lines.append(
                f"A proof on chain shows {self.score_name} {self.score:.3f}"
                + f" (95% interval: {low_high})" * bool(low_high)
                + (f" on {self.examples:,} examples" if self.examples else " on a batch")
                + " of the organizer's pool."
            )
        where = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in self.origin.items())
        return [
            *(lines or ["No result of this model was proved."]),
            *[f"`covey audit` checks the federation again: {where}."] * bool(where),
        ]

    def _not_verified(self) -> list[str]:
        return [
            _FLOATS,
            "The steps from raw data to the network's inputs"
            + ", the pretrained encoder among them" * bool(self.schema.encoder)
            + ".",
            "That the test examples were real, rightly labelled and never trained on.",
            "How the model does on other people, at other places or at a later time"
            + ", and whether a single probability is right" * bool(self.calibration)
            + ".",
        ]


def _site_line(result: SiteResult) -> str:
    if result.why_none:
        return f"Site {result.party} has no result: {result.why_none}."
    shown = ", ".join(
        f"{name} {'undefined' if value is None else f'{value:g}'}"
        for name, value in result.metrics.items()
    )
    return f"Site {result.party} proved {shown} on its {result.examples:,} sealed examples."


def _inputs(schema: Schema) -> str:
    if encoder := schema.encoder:
        source = f"the text in {_names([encoder.column])}" if encoder.column else "an image"
        return f"{source}, through the encoder {_names([encoder.name])} (hash {encoder.digest})"
    if not schema.features:
        return f"an array of shape {' by '.join(map(str, schema.shape))}"
    by_kind = {
        kind: [column.name for column in schema.table_columns if column.kind is kind]
        for kind in ColumnKind
    }
    kinds = (f"{kind}: {_names(names)}" for kind, names in by_kind.items() if names)
    return f"a table's row ({'; '.join(kinds)})"


def _names(names: Sequence[str]) -> str:
    """Names as code spans, inside which Markdown reads no link, tag or emphasis."""
    shown = ", ".join(f"`{_ENDS_A_SPAN.sub(' ', name)}`" for name in names[:_NAMES_SHOWN])
    return shown + f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
