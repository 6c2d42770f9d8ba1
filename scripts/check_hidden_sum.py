"""Measure what the hidden sum costs one member: CPU time, bytes sent and its proof's gas.

    python -m scripts.check_hidden_sum [--network NAME ...] [--members N ...] [--baseline FOLDER]

FOLDER holds the package `covey` of release 0.1.0. With it, the time is compared with that release's
proof of TCLearn's CNN on 32 inputs. The opened sum is held to the plain sum of the updates.
"""

import argparse
import json
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.client.relay.updates import UpdateLayout
from covey.client.training.networks import LeNet5, Perceptron, TCLearnCnn
from covey.coalition.summing import cut, strips
from covey.coalition.summing.dealing import deal, share_out
from covey.coalition.summing.hearing import Hearing
from covey.coalition.summing.keys import SECRET_BYTES, SumKey
from covey.coalition.summing.round import Seat, SumRound
from covey.coalition.summing.total import Adding
from covey.prover.bn254.curve import GENERATOR, Point
from covey.prover.bn254.field import Vector
from covey.prover.bn254.msm import multiply
from covey.prover.bn254.vectors import value_at
from covey.prover.circuit.blocks import HEAVIEST
from covey.prover.kzg.srs import Srs, random_secret
from covey.prover.limits import MAX_TRANSACTION_GAS
from covey.prover.proof.update import Update, prove_update, update_setup_size, update_statement
from scripts.benchmarks.meter import measure
from scripts.benchmarks.workloads import Build
from scripts.toolchain.environment import use_npm_tools

_NETWORKS: dict[str, Build] = {
    "784-1000-220-10": partial(Perceptron, hidden=(1000, 220)),
    "tclearn": TCLearnCnn,
    "784-1200-60-10": partial(Perceptron, hidden=(1200, 60)),
    "lenet": LeNet5,
}
_CONTEXT = bytes(32)
_MOST_BYTES, _MOST_GAS, _MOST_TIME = 12, 900_000, 2  # with ten members and a million weights


class Trial:
    """Rounds in which the last seat is timed. The others all deal one proved update."""

    def __init__(self, network: str) -> None:
        self.layout = UpdateLayout(_NETWORKS[network]((1, 28, 28), 10))
        self._tau, blocks = random_secret(), self.layout.blocks
        self.srs = Srs.from_tau(self._tau, update_setup_size(blocks))
        self._own, self._others = self.update(0), self.update(1)
        self.proved = prove_update(self.srs, blocks, _CONTEXT, HEAVIEST, self._others)

    def play(self, members: int) -> dict[str, Any]:
        keys = [SumKey(secrets.token_bytes(SECRET_BYTES)) for _ in range(members)]
        seats, seat = [Seat(key.public, HEAVIEST) for key in keys], members - 1
        times: dict[str, float] = {}
        with _timed(times, "deal"):
            round_ = SumRound(self.srs, self.layout.blocks, _CONTEXT, seats)
            own = deal(round_, seat, keys[seat], self._own, _CONTEXT)
        with self._knowing_tau():
            dealt = [share_out(round_, at, keys[at], self.proved) for at in range(seat)] + [own]
        parcels = [{at: dealt[at].parcels[to] for at in range(members)} for to in range(members)]
        with _timed(times, "check"):
            hearing = Hearing(round_, {at: one.posted for at, one in enumerate(dealt)})
            reports = dict.fromkeys(range(members), hearing.check(seat, keys[seat], parcels[seat]))
        with _timed(times, "add"):
            adding = Adding(hearing, hearing.rule(reports, {}, None))
            shares = {seat: adding.share(seat, keys[seat], parcels[seat]) or b""}
        with self._knowing_tau():
            for at in range(round_.needed - 1):
                shares[at] = adding.share(at, keys[at], parcels[at]) or b""
        with _timed(times, "open"):
            total = adding.open(shares)
        expected = self._own + seat * self._others.astype(int)
        on_chain = len(own.proof) + len(own.posted.commitment) + len(own.posted.notice)
        sent = on_chain + sum(map(len, own.parcels)) + (round_.needed - 1) * len(shares[seat])
        return {
            "members": members,
            "is_exact": total is not None and np.array_equal(total, expected),
            "cpu_seconds": round(sum(times.values()), 2),
            **times,
            "bytes_a_weight": round(sent / self.layout.values, 2),
        }

    def gas(self) -> int:
        """That of a transaction which hands the proof to the verifier."""
        statement = update_statement(
            self.srs.tau_g2, self.layout.blocks, _CONTEXT, HEAVIEST, self.proved.commitment
        )
        account = Account.create()
        with LocalChain("anvil", fund=[account.address]) as local:
            sender = Sender(Chain(local.url), account)
            verifier = sender.deploy("verifier", "Verifier")
            call = verifier.functions.verify(*astuple(statement), self.proved.proof)
            return int(sender.send("proof", call, gas=MAX_TRANSACTION_GAS)["gasUsed"])

    def update(self, seed: int) -> Update:
        change = np.random.default_rng(seed).standard_normal(self.layout.values, np.float32)
        return self.layout.encode(change, np.sqrt(self.layout.heights), HEAVIEST)

    @contextmanager
    def _knowing_tau(self) -> Iterator[None]:
        """Make the same commitments by evaluating, for the members that are not timed."""

        def commit(_: Srs, coefficients: Vector) -> Point:
            return multiply(GENERATOR, value_at(coefficients, self._tau))

        with ExitStack() as stack:
            for module in cut, strips:
                stack.enter_context(patch.object(module, "commit", commit))
            yield


@contextmanager
def _timed(times: dict[str, float], name: str) -> Iterator[None]:
    start = time.process_time()
    yield
    times[name] = round(time.process_time() - start, 2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", nargs="+", choices=_NETWORKS, default=[*_NETWORKS][:1])
    parser.add_argument("--members", nargs="+", type=int, default=[3, 10, 30, 100])
    parser.add_argument("--baseline", type=os.path.abspath)
    options, baseline, failures = parser.parse_args(), None, 0
    use_npm_tools()
    if options.baseline:
        command = sys.executable, "-m", "scripts.benchmarks.tclearn_proof"
        baseline = float(measure(*command, variables={"PYTHONPATH": options.baseline}).output)
        print(json.dumps({"baseline_cpu_seconds": round(baseline, 2)}), flush=True)
    for network in options.network:
        trial = Trial(network)
        gas, weights = trial.gas(), trial.layout.values
        print(json.dumps({"network": network, "weights": weights, "gas": gas}), flush=True)
        for members in options.members:
            found = trial.play(members)
            print(json.dumps(found), flush=True)
            failures += not found["is_exact"]
            if members == 10 and weights >= 1_000_000:
                failures += gas > _MOST_GAS or found["bytes_a_weight"] > _MOST_BYTES
                failures += bool(baseline and found["cpu_seconds"] > _MOST_TIME * baseline)
    return failures


if __name__ == "__main__":
    sys.exit(main())
