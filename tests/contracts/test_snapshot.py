"""Gas and code size of the shipped contracts, held to snapshot.json. `make artifacts` renews it."""

import itertools
import json
import os
from pathlib import Path

import pytest
from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from covey.client.devnet.engines import ENGINES
from covey.client.devnet.process import running_engine
from covey.client.report.costs import gas_used
from scripts.build_artifacts import ARTIFACTS, code_size
from scripts.check_scale import gas_by_function
from tests.contracts.exchange.proving import ProvingFederation
from tests.prover.networks import perceptron

SNAPSHOT = Path(__file__).with_name("snapshot.json")
# Blinded points and scalars are random, and a zero byte of calldata costs less than another.
RANDOM_CALLDATA = {"commit": 200, "postBatch": 200, "prove": 1500, "checkProofs": 600}
MOST_ROUND_GAS = 3_500_000


def measure_round(srs_of_size):
    """The demo's round: six parties, 784-64-32-10 and 256 inputs, on a chain of fixed ID."""
    anvil = ENGINES["anvil"]
    with running_engine(anvil, 4321, 1_700_000_000) as rpc:
        chain = Chain(f"http://{rpc.host}")
        senders = [Sender(chain, Account.from_key(bytes([seed] * 32))) for seed in range(1, 8)]
        for sender in senders:
            rpc.ask(anvil.set_balance, sender.address, hex(10**21))
        organizer, *parties = senders
        network = perceptron(784, 64, 32, 10, zero_point=128)
        federation = ProvingFederation(organizer, parties, network, 256, srs_of_size)
        federation.run_to_proofs(1)
        for party in parties:
            federation.send_proof(party, federation.proof_arguments(1, party))
        federation.contract.check_proofs(organizer, 1, and_play=True)
        for party in parties:
            federation.contract.report_merged(party, 1, 100)
        sent = itertools.chain.from_iterable(federation.contract.round(1).transactions.values())
        most = {name: max(gas) for name, gas in gas_by_function(federation.contract).items()}
        return most, gas_used(chain, sent)


def measure_code():
    paths = sorted(ARTIFACTS.glob("*.json"))
    sizes = {path.stem: code_size(json.loads(path.read_text())) for path in paths}
    return {name: size for name, size in sizes.items() if size}


def test_gas_and_code_size_are_those_of_the_snapshot(srs_of_size):
    code, (gas, total) = measure_code(), measure_round(srs_of_size)
    if os.environ.get("COVEY_RENEW_SNAPSHOT"):
        SNAPSHOT.write_text(json.dumps({"code_bytes": code, "gas": gas}, indent=2) + "\n")
    snapshot = json.loads(SNAPSHOT.read_text())
    expected = {
        name: pytest.approx(spent, rel=0, abs=RANDOM_CALLDATA.get(name, 0))
        for name, spent in snapshot["gas"].items()
    }
    assert (code, gas) == (snapshot["code_bytes"], expected), "if intended, run `make artifacts`"
    assert total <= MOST_ROUND_GAS
