"""`covey demo` for the exchange protocol. Figures come from the chain and the parties' files."""

import copy
import shutil
from collections import defaultdict
from statistics import fmean
from typing import Any

from rich.console import Console
from rich.table import Table

from covey.client.base.settings import InvalidConfig
from covey.client.data.examples import Examples
from covey.client.demo.digits import Deal, deal_digits
from covey.client.demo.options import DemoOptions
from covey.client.demo.progress import Activity
from covey.client.demo.warm_up import rehearse
from covey.client.exchange.checkpoint import weights_after
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import ExchangePhase, RoundRecord
from covey.client.project.exchange_settings import USUAL_BATCH
from covey.client.project.model_code import initial_model
from covey.client.report.costs import gas_used
from covey.client.run.local import DEADLINE_SECONDS, LocalFederation
from covey.client.run.processes import MemberFailed
from covey.client.run.report import write_report
from covey.client.training.evaluate import accuracy
from covey.client.training.train import train
from covey.client.training.weights import load_weights
from covey.coalition.game.rules import default_limits
from covey.coalition.score import MILLION

PARTIES, ROUNDS, SPLIT = 6, 3, "dirichlet:0.3"
_CNN_BATCH = 64
_CNN_LEARNING_RATE = 0.02  # At the perceptron's rate, LeNet does not learn from a small share.
_SETUP_POWER = 16


def run_demo(options: DemoOptions, console: Console) -> dict[str, Any]:
    if options.attack:
        raise InvalidConfig("--attack belongs to --protocol relay")
    parties, rounds = options.parties or PARTIES, options.rounds or ROUNDS
    network = options.model or "mlp"
    batch = USUAL_BATCH if network == "mlp" else _CNN_BATCH
    with Activity(console) as activity:
        activity.begin("Dealing out the images")
        deal = deal_digits(options.data, parties, SPLIT, batch * (rounds + 1))
        activity.begin(f"Starting {options.engine}, drawing a set-up (compiles once) and deploying")
        with LocalFederation(
            options.out,
            options.engine,
            _settings(parties, rounds, network),
            network,
            deal.pool,
            deal.shares,
            _SETUP_POWER,
        ) as local:
            return Demo(options, local, deal, activity).run()


def _settings(parties: int, rounds: int, network: str) -> dict[str, Any]:
    coalitions = max(default_limits(parties).coalitions, min(2, parties // 2))
    deadlines = dict.fromkeys(("challenge", "prove", "reveal", "exchange"), DEADLINE_SECONDS)
    return {
        "exchange": {"rounds": rounds, "deadlines": deadlines, "graph": {"coalitions": coalitions}},
        "training": {} if network == "mlp" else {"learning_rate": _CNN_LEARNING_RATE},
    }


class Demo:
    """Runs a deployed federation, and measures it against training alone."""

    def __init__(
        self, options: DemoOptions, local: LocalFederation, deal: Deal, activity: Activity
    ) -> None:
        self._options, self._local, self._activity = options, local, activity
        self._contract = ExchangeContract(local.chain, local.address)
        self._plan = Plan.read(self._contract)
        self._initial = initial_model(local.project, local.manifest)
        self._held_out = local.manifest.data.apply(deal.held_out)
        self._shares = deal.shares

    def run(self) -> dict[str, Any]:
        local, activity = self._local, self._activity
        self._compile_kernels()
        activity.begin(f"Starting the organizer and {len(local.parties)} parties")
        local.start()
        rounds: list[dict[str, Any]] = []
        while not rounds or not rounds[-1]["closing"]:
            rounds.append(self._follow(len(rounds) + 1))
        local.finish()
        activity.begin("Training each party alone, for comparison")
        alone = fmean(self._alone(local.manifest.data.apply(share)) for share in self._shares)
        activity.begin("Auditing, and writing the models and the report")
        *played, closing = rounds
        report = self._options.out / "report.html"
        write_report(local.chain, local.address, report)
        result = {
            "protocol": "exchange",
            "chain": self._options.engine,
            "contract": local.address,
            "rounds": played,
            "closing_round": closing,
            "final_accuracy": closing["mean_accuracy"],
            "alone_accuracy": alone,
            "models": self._copy_models(len(rounds)),
            "report": str(report),
        }
        activity.end(
            f"Mean accuracy on {len(self._held_out):,} held-out images: "
            f"{closing['mean_accuracy']:.1%} together, {alone:.1%} alone."
        )
        return result

    def _compile_kernels(self) -> None:
        """Once, here: otherwise every party would compile them at the same time."""
        rehearse(
            self._plan.load_setup(self._local.project),
            lambda part: self._activity.begin(f"Compiling {part} (on the first run only)"),
        )

    def _follow(self, number: int) -> dict[str, Any]:
        def has_ended() -> bool:
            status = self._contract.status()
            if status.round > number or status.over:
                return True
            if (status.round, status.phase) > (1, ExchangePhase.OPEN):
                waiting = f", waiting for {len(status.awaited)}" if status.awaited else ""
                self._activity.begin(f"Round {number}", f"{status.phase.name.lower()}{waiting}")
            return False

        self._local.wait(has_ended)
        record = self._contract.round(number)
        if not record.completed:
            raise MemberFailed(f"round {number} was void; see {self._local.project.folder}/logs")
        proofs = record.proof_transactions.items()
        gas = {party: gas_used(self._local.chain, [sent]) for party, sent in proofs}
        accuracies = [self._accuracy(party, number) for party in range(len(self._shares))]
        self._activity.show(self._table(record, gas, accuracies))
        coalitions = defaultdict(list)
        for party, address in enumerate(self._local.parties, start=1):
            if address in record.coalitions:
                coalitions[record.coalitions[address]].append(party)
        return {
            "round": number,
            "closing": record.closing,
            "proofs_verified": len(record.outputs),
            "verify_gas": max(gas.values(), default=0),
            "coalitions": sorted(coalitions.values()),
            "neurons_exchanged": sum(record.merged.values()),
            "mean_accuracy": fmean(accuracies),
        }

    def _table(self, record: RoundRecord, gas: dict[str, int], accuracies: list[float]) -> Table:
        title = "Closing round" if record.closing else f"Round {record.number}"
        table = Table(title=f"{title}: mean accuracy {fmean(accuracies):.1%}")
        for name in ("Party", "Images", "Proof gas", "Score", "Coalition", "Neurons", "Accuracy"):
            table.add_column(name, justify="right")
        for party, address in enumerate(self._local.parties):
            table.add_row(
                str(party + 1),
                str(len(self._shares[party])),
                f"{gas[address]:,}" if address in gas else "sat out",
                f"{record.scores[address] / MILLION:.3f}" if address in record.scores else "",
                str(record.coalitions[address] + 1) if address in record.coalitions else "",
                str(record.merged.get(address, "")),
                f"{accuracies[party]:.1%}",
            )
        return table

    def _accuracy(self, party: int, number: int) -> float:
        module = copy.deepcopy(self._initial)
        if weights := weights_after(self._local.state_path(party), number):
            load_weights(module, weights.read_bytes())
        return accuracy(module, self._held_out)

    def _alone(self, examples: Examples) -> float:
        module = copy.deepcopy(self._initial)
        for _ in range(self._plan.terms.rounds):
            train(module, examples, self._local.project.config.training)
        return accuracy(module, self._held_out)

    def _copy_models(self, number: int) -> list[str]:
        return [
            str(shutil.copy(weights, self._options.out / f"party-{party + 1}.safetensors"))
            for party in range(len(self._shares))
            if (weights := weights_after(self._local.state_path(party), number))
        ]
