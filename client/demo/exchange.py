"""`covey demo` for the exchange protocol. Figures come from the chain and the parties' files."""

import shutil
from itertools import chain
from statistics import fmean
from typing import Any

from covey.client.base.settings import InvalidConfig
from covey.client.data.writers import write_npz
from covey.client.demo.common import Deal, Demo
from covey.client.exchange.checkpoint import weights_after
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import ExchangePhase
from covey.client.exchange.terms import EXTRA_BATCHES
from covey.client.exchange.warm_up import compile_kernels
from covey.client.project.exchange_settings import SMALLEST_BATCH
from covey.client.report.costs import gas_used
from covey.client.run.local import DEADLINE_SECONDS, LocalFederation
from covey.client.run.processes import MemberFailed
from covey.client.simulation.baselines import alone
from covey.client.simulation.run import world_maker
from covey.client.simulation.settings import Simulation
from covey.client.simulation.workers import INLINE
from covey.client.training.weights import load_weights
from covey.coalition.game.rules import default_limits
from covey.coalition.score import MILLION

_SPLIT = "dirichlet:0.3"
_BATCH, _CNN_BATCH = 256, 64
_CNN_LEARNING_RATE = 0.02  # At the perceptron's rate, LeNet does not learn from a small share.
_SETUP_POWER = 17


def run_demo(demo: Demo) -> dict[str, Any]:
    if demo.attack or demo.partners:
        raise InvalidConfig(
            f"--{'attack' if demo.attack else 'partners'} belongs to --protocol relay"
        )
    network = demo.model or "mlp"
    batch = _BATCH if network == "mlp" else _CNN_BATCH
    deal = demo.deal_images(_SPLIT, batch * (demo.rounds + EXTRA_BATCHES))
    batch = min(batch, len(deal.pool) // (demo.rounds + EXTRA_BATCHES))
    settings = _settings(demo.parties, demo.rounds, network, max(batch, SMALLEST_BATCH))
    demo.begin(f"Starting {demo.engine}, drawing a set-up (compiles once) and deploying")
    with LocalFederation(
        demo.out, demo.engine, settings, network, deal.pool, deal.shares, _SETUP_POWER
    ) as local:
        return ExchangeDemo(demo, local, deal).run()


def _settings(parties: int, rounds: int, network: str, batch: int) -> dict[str, Any]:
    coalitions = max(default_limits(parties).coalitions, min(2, parties // 2))
    deadlines = dict.fromkeys(("challenge", "prove", "exchange"), DEADLINE_SECONDS)
    exchange = {
        "rounds": rounds,
        "test_inputs": batch,
        "deadlines": deadlines,
        "graph": {"coalitions": coalitions},
    }
    return {
        "exchange": exchange,
        "training": {} if network == "mlp" else {"learning_rate": _CNN_LEARNING_RATE},
    }


class ExchangeDemo:
    """Runs a deployed federation, and measures it against training alone."""

    def __init__(self, demo: Demo, local: LocalFederation, deal: Deal) -> None:
        self._demo, self._local, self._shares = demo, local, deal.shares
        self._contract = ExchangeContract(local.chain, local.address)
        self._plan = Plan.read(self._contract)
        write_npz(test := local.project.folder / "data" / "held-out.npz", deal.held_out)
        files = {"sites": local.share_files, "pool": local.pool_file, "test": test}
        self._make_world = world_maker(
            Simulation.from_names({"project": local.project.folder, **files})
        )

    def run(self) -> dict[str, Any]:
        demo, local = self._demo, self._local
        # Once, here: otherwise every party would compile them at the same time.
        compile_kernels(self._plan.load_setup(local.project), demo.begin)
        demo.begin(f"Starting the organizer and {len(local.parties)} parties")
        local.start()
        *played, closing = map(self._follow, range(1, self._plan.terms.rounds + 2))
        result = demo.conclude(local)
        demo.begin("Training each party alone, for comparison")
        compared = alone(self._make_world, INLINE)[-1].values()
        return result | {
            "rounds": played,
            "closing_round": closing,
            "final_accuracy": closing["mean_accuracy"],
            "alone_accuracy": fmean(one.accuracy for one in compared),
            "models": self._copy_models(closing["round"]),
        }

    def _follow(self, number: int) -> dict[str, Any]:
        def has_ended() -> bool:
            status = self._contract.status()
            if status.round > number or status.over:
                return True
            if (status.round, status.phase) > (1, ExchangePhase.OPEN):
                waiting = f", waiting for {len(status.awaited)}" if status.awaited else ""
                self._demo.begin(f"Round {number}", f"{status.phase.name.lower()}{waiting}")
            return False

        self._local.wait(has_ended)
        record = self._contract.round(number)
        if not record.completed:
            raise MemberFailed(f"round {number} was void; see {self._local.project.folder}/logs")
        proofs = record.proof_transactions.items()
        gas = {party: gas_used(self._local.chain, [sent]) for party, sent in proofs}
        numbers = {address: number + 1 for address, number in record.coalitions.items()}
        parties: list[dict[str, Any]] = [
            {
                "party": party + 1,
                "images": len(self._shares[party]),
                "proof_gas": gas.get(address),
                "score": record.scores[address] / MILLION if address in record.scores else None,
                "coalition": numbers.get(address),
                "neurons": record.merged.get(address),
                "accuracy": self._accuracy(party, number),
            }
            for party, address in enumerate(self._local.parties)
        ]
        coalitions = (
            [one["party"] for one in parties if one["coalition"] == coalition]
            for coalition in set(numbers.values())
        )
        played = {
            "round": number,
            "closing": record.closing,
            "proofs_verified": len(record.outputs),
            "verify_gas": max(gas.values(), default=0),
            "gas": gas_used(self._local.chain, chain.from_iterable(record.transactions.values())),
            "coalitions": sorted(coalitions),
            "neurons_exchanged": sum(record.merged.values()),
            "mean_accuracy": fmean(party["accuracy"] for party in parties),
        }
        self._demo.show(played | {"parties": parties})
        return played

    def _accuracy(self, party: int, number: int) -> float:
        module = self._make_world().initial()
        if weights := weights_after(self._local.state_path(party), number):
            load_weights(module, weights.read_bytes())
        return self._make_world().measure(module, number).accuracy

    def _copy_models(self, number: int) -> list[str]:
        return [
            str(shutil.copy(weights, self._demo.out / f"party-{party + 1}.safetensors"))
            for party in range(len(self._shares))
            if (weights := weights_after(self._local.state_path(party), number))
        ]
