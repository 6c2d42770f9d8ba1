"""Measure the game on chain: python -m scripts.bench_game_gas"""

from collections.abc import Mapping

import click
from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.client.exchange.contract import GAME_GAS
from covey.coalition.game import encoding
from covey.coalition.game.rules import default_limits, random_graph
from covey.prover.limits import MAX_TRANSACTION_GAS
from scripts.benchmarks.coalition import SEED, scores_for
from scripts.toolchain.environment import use_npm_tools

_SITS_OUT = 0xFFFFFFFF


def encode_scores(scores: Mapping[int, int], parties: int) -> bytes:
    """Pack the scores as the aggregator does for the game."""
    return b"".join(scores.get(party, _SITS_OUT).to_bytes(4) for party in range(parties))


@click.command(help="The gas of the contract's game on anvil, called directly.")
def gas() -> None:
    use_npm_tools()
    account = Account.create()
    with LocalChain("anvil", fund=[account.address]) as local:
        sender = Sender(Chain(local.url), account)
        contract = sender.deploy("game", "Game")
        for parties, degree in (6, 3), (30, 3), (1000, 3), (1000, 10):
            graph, limits = random_graph(parties, degree, seed=1), default_limits(parties)
            setup = (
                *(SEED, limits.coalitions, limits.cap, limits.locality_limit),
                *(encoding.encode_localities(graph), encoding.encode_edges(graph)),
                *(encode_scores(scores_for(graph), parties), b""),
            )
            stable, progress, used = False, b"", list[int]()
            while not stable:
                call = contract.functions.play(setup, progress, GAME_GAS)
                key = f"{parties}-{degree}-{len(used)}"
                used.append(sender.send(key, call, gas=MAX_TRANSACTION_GAS)["gasUsed"])
                stable, progress = call.call()
            click.echo(
                f"{parties} parties, mean degree {degree}: {sum(used):,} gas "
                f"in {len(used)} transactions, the largest {max(used):,}"
            )


if __name__ == "__main__":
    gas()
