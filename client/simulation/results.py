"""What a simulation found."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from covey.client.data.target import Target
from covey.client.simulation.measures import Measured, shown_metric
from covey.client.simulation.settings import Simulation
from covey.prover.formats import SIMULATION_RESULTS
from covey.prover.tallies.counting import Tally
from covey.prover.tallies.task import Metric

Measurements = dict[int, Measured]
"""Each honest party's model, measured on held-out examples at the end of one round."""


@dataclass(frozen=True)
class ExchangeRound:
    """One round's results. Scores are in millionths; the closing round has no coalitions."""

    scores: dict[int, int]
    tallies: dict[int, dict[Metric, Tally]]
    coalitions: dict[int, int] = field(default_factory=dict)
    neurons: dict[int, int] = field(default_factory=dict)
    left_out: dict[int, list[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class SimulatedProposal:
    """One verdict of a relay. A sum has no partner."""

    round: int
    attempt: int
    partner: int | None
    votes: dict[int, int]
    accepted: bool


@dataclass(frozen=True)
class RelayOutcome:
    """How a relay went. `sealed_results` has the final model's metrics on each party's seal."""

    proposals: list[SimulatedProposal] = field(default_factory=list)
    accepted_examples: int = 0
    too_few: list[int] = field(default_factory=list)
    sealed_results: dict[int, dict[str, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class SimulationResult:
    """What a simulation found. `curves` has `covey` and each baseline, round by round."""

    settings: Simulation
    attackers: frozenset[int]
    held_out: int
    target: Target
    curves: dict[str, list[Measurements]]
    rounds: list[ExchangeRound] = field(default_factory=list)
    relay: RelayOutcome = field(default_factory=RelayOutcome)

    @property
    def proposals(self) -> list[SimulatedProposal]:
        return self.relay.proposals

    @property
    def metric(self) -> str:
        """The metric of `means`: accuracy for classes, and else the task's first."""
        return str(shown_metric(self.target.task))

    @property
    def means(self) -> dict[str, list[float]]:
        """For each method, the honest parties' mean after each round."""
        return {
            name: [fmean(found.metrics[self.metric] for found in one.values()) for one in curve]
            for name, curve in self.curves.items()
        }

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """For each metric and method, the honest parties' mean after the last round."""
        finals = {name: list(curve[-1].values()) for name, curve in self.curves.items()}
        return {
            metric: {name: fmean(one.metrics[metric] for one in finals[name]) for name in finals}
            for metric in finals["covey"][0].metrics
        }

    @property
    def accuracy(self) -> dict[str, float]:
        return self.metrics["accuracy"]

    @property
    def sites(self) -> list[dict[str, dict[str, float] | None]]:
        """For each site in order, each method's final metrics. An attacker's are None."""
        finals = {name: curve[-1] for name, curve in self.curves.items()}
        return [
            {name: final[site].metrics if site in final else None for name, final in finals.items()}
            for site in range(len(self.settings.sites))
        ]

    def summary(self) -> dict[str, Any]:
        """The result as JSON. It holds no times, so that one seed gives one text."""
        details = self._relay() if self.settings.protocol == "relay" else self._exchange()
        return {
            "format_version": SIMULATION_RESULTS.version,
            "task": str(self.target.kind),
            "metric": self.metric,
            **self.metrics,
            f"{self.metric}_by_round": self.means,
            **self._final_measures(),
            **({"sites": self.sites} if self.settings.sites else {}),
            "held_out_examples": self.held_out,
            "attackers": sorted(self.attackers),
            **details,
            "settings": self.settings.model_dump(mode="json", exclude_defaults=True),
        }

    def _final_measures(self) -> dict[str, dict[str, Any]]:
        """Each measure by method. All but the first are means over the honest parties."""
        measures: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, curve in self.curves.items():
            final = list(curve[-1].values())
            recall = {
                self.target.classes[label]: fmean(one.recall[label] for one in final)
                for label in final[0].recall
            }
            by_party = {str(party): one.metrics[self.metric] for party, one in curve[-1].items()}
            measures[f"{self.metric}_by_party"][name] = by_party
            if recall:
                measures["recall"][name] = recall
            if hits := [one.backdoor_success for one in final if one.backdoor_success is not None]:
                measures["backdoor_success"][name] = fmean(hits)
        return measures

    def _exchange(self) -> dict[str, Any]:
        rounds = [
            {
                "scores": [one.scores.get(party) for party in range(self.settings.parties)],
                "coalitions": [
                    [party for party, its in one.coalitions.items() if its == coalition]
                    for coalition in sorted(set(one.coalitions.values()))
                ],
                "neurons_exchanged": sum(one.neurons.values()),
                "offers_left_out": sum(map(len, one.left_out.values())),
            }
            for one in self.rounds
        ]
        return {"rounds": rounds}

    def _relay(self) -> dict[str, Any]:
        proposals = {side: {"made": 0, "accepted": 0} for side in ("honest", "attackers", "sums")}
        for one in self.proposals:
            side = "attackers" if one.partner in self.attackers else "honest"
            counts = proposals["sums" if one.partner is None else side]
            counts["made"] += 1
            counts["accepted"] += one.accepted
        results = map(self.relay.sealed_results.get, range(self.settings.parties))
        return {
            "partners": "all" if self.settings.parallel else "one",
            "proposals": proposals,
            "accepted_examples": self.relay.accepted_examples,
            "too_few": self.relay.too_few,
            "sealed_results": list(results),
        }
