"""Gas and time, by round and phase."""

from collections.abc import Iterable, Mapping, Sequence

from covey.client.chain.connection import Chain
from covey.client.chain.mined import MinedHash, receipt_of
from covey.client.report.charts import stacked_bars
from covey.client.report.page import Element, figure, folded, section, side_by_side, table

ByPhase = Mapping[str, Sequence[int]]


def gas_used(chain: Chain, transactions: Iterable[MinedHash]) -> int:
    return sum(receipt_of(chain, one)["gasUsed"] for one in transactions)


def cost_section(x_labels: Sequence[str], gas: ByPhase, seconds: ByPhase) -> Element:
    def in_figures(costs: ByPhase, unit: str) -> Element:
        totals = [sum(stack) for stack in zip(*costs.values(), strict=True)]
        rows = {**costs, "Total": totals}.items()
        return table([unit, *x_labels], ([name, *map("{:,}".format, row)] for name, row in rows))

    return section(
        "Gas and time",
        side_by_side(
            figure("Gas", stacked_bars(x_labels, gas)),
            figure("Time", stacked_bars(x_labels, seconds, " s")),
        ),
        folded("In figures", side_by_side(in_figures(gas, "Gas"), in_figures(seconds, "Seconds"))),
        note="From the receipts of each phase's transactions, and from the blocks' timestamps.",
    )
