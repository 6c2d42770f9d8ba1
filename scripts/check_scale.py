"""Play one exchange round at the contracts' limits, and show each step's dearest transaction.

python -m scripts.check_scale [--parties 1024] [--coalitions 100]

This measures the aggregator and the game. The verifier is the tests' stand-in, because a proof's
gas does not depend on the number of parties.
"""

import math
import random

import click
from eth_account import Account
from rich.console import Console
from rich.table import Table

from covey.client.chain.artifacts import Artifact
from covey.client.chain.connection import Chain
from covey.client.chain.logs import read_events
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.client.exchange.contract import MAX_CIRCUIT_BYTES, ExchangeContract
from covey.client.exchange.records import PostedBatch
from covey.client.exchange.terms import Durations, ExchangeTerms, TallyLayout
from covey.coalition.game.bounds import MAX_EDGES, MAX_PARTIES
from covey.coalition.game.rules import Limits, random_graph
from covey.prover.limits import MAX_TRANSACTION_GAS
from scripts.build_artifacts import TEST_ONLY, compile_contract
from scripts.toolchain.environment import use_npm_tools

SIGNATURE_BYTES = 424  # that of 784-64-32-10
TALLIES = TallyLayout(shares=256, width=5, length=2 * 256 * 5)


def deploy(organizer: Sender, rng: random.Random) -> ExchangeContract:
    built = compile_contract(TEST_ONLY / "AcceptingVerifier.sol")
    verifier = Artifact("AcceptingVerifier", built["abi"], built["bytecode"])
    terms = ExchangeTerms(1, TALLIES, 0, 0, 32, 1, Durations(*[10**6] * 5), bytes(32))
    circuit, manifest = rng.randbytes(MAX_CIRCUIT_BYTES), rng.randbytes(200_000)
    return ExchangeContract.deploy(organizer, terms, circuit, manifest, verifier=verifier)


def play_round(
    contract: ExchangeContract, organizer: Sender, parties: list[Sender], rng: random.Random
) -> None:
    contract.open_round(organizer, 1)
    for party in parties:
        contract.commit(party, 1, b"model")
    contract.post_batch(organizer, 1, PostedBatch(b"batch", bytes(32), bytes(32)))
    for party in parties:
        counts = [rng.randrange(100)] * TALLIES.shares + [100] * TALLIES.shares
        tallies = b"".join(count.to_bytes(TALLIES.width) for count in counts)
        outputs = tallies + rng.randbytes(SIGNATURE_BYTES)
        contract.prove(party, 1, b"model", b"batch", outputs, b"proof")
    contract.check_proofs(organizer, 1)
    contract.settle(organizer, 1)
    contract.report_merged(parties[0], 1, 0)


def gas_by_function(contract: ExchangeContract) -> dict[str, list[int]]:
    chain = contract.chain
    events = read_events(chain, contract.contract, contract.deployment_block + 1)
    gas: dict[str, list[int]] = {}
    for transaction in dict.fromkeys(event["transactionHash"] for event in events):
        sent = chain.web3.eth.get_transaction(transaction)
        function, _ = contract.contract.decode_function_input(sent["input"])
        receipt = chain.web3.eth.get_transaction_receipt(transaction)
        gas.setdefault(function.fn_name, []).append(receipt["gasUsed"])
    return gas


@click.command(help="Play one exchange round at the contracts' limits.")
@click.option("--parties", default=MAX_PARTIES, show_default=True)
@click.option("--coalitions", default=100, show_default=True, help="Each with the tightest cap.")
def main(parties: int, coalitions: int) -> None:
    use_npm_tools()
    rng = random.Random(0)  # noqa: S311
    keys = [Account.create() for _ in range(parties + 1)]
    with LocalChain("anvil", fund=[key.address for key in keys]) as local:
        chain = Chain(local.url)
        organizer, *members = (Sender(chain, key) for key in keys)
        contract = deploy(organizer, rng)
        membership = Membership(chain, contract.address)
        membership.admit(organizer, [member.address for member in members])
        for member in members:
            membership.register(member, "localhost:1", b"f" * 32)
        graph = random_graph(parties, 2 * MAX_EDGES / parties, seed=0)
        contract.set_graph(organizer, graph, Limits(coalitions, math.ceil(parties / coalitions)))
        play_round(contract, organizer, members, rng)
        gas = gas_by_function(contract)

    table = Table("Step", "Transactions", "Most gas", "Of the limit")
    for name, spent in gas.items():
        share = max(spent) / MAX_TRANSACTION_GAS
        table.add_row(name, f"{len(spent):,}", f"{max(spent):,}", f"{share:.0%}")
    Console().print(table)


if __name__ == "__main__":
    main()
