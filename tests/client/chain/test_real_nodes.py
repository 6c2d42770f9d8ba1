"""What real nodes do and the local engines do not, staged on a link in front of anvil."""

import time
from dataclasses import replace

import pytest
from eth_account import Account
from eth_account.typed_transactions import TypedTransaction
from hexbytes import HexBytes

from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError, HistoryDropped, RpcRefused
from covey.client.chain.fees import market_fees
from covey.client.chain.logs import read_events
from covey.client.chain.mined import MinedHash, input_of
from covey.client.chain.transactions import Sender
from covey.client.devnet.engines import ENGINES
from covey.client.devnet.process import running_engine
from covey.client.report.costs import gas_used

NO_METHOD = {"error": {"code": -32601, "message": "the method does not exist"}}
PRUNED = {"error": {"code": 4444, "message": "pruned history unavailable"}}


def refusing(code, message):
    return lambda *_: {"error": {"code": code, "message": message}}


@pytest.mark.parametrize(
    ("method", "code", "message"),
    [
        ("eth_call", -32000, "header not found"),
        ("eth_estimateGas", -32005, "limit exceeded"),
        ("eth_sendRawTransaction", -32603, "Internal error"),
        ("eth_getTransactionCount", -32099, "words that Covey has never met"),
        ("eth_getLogs", -32005, "request rate exceeded"),
    ],
)
def test_one_passing_error_ends_nothing(link, chain, sender, tally, method, code, message):
    link.once(method, refusing(code, message))
    block = sender.send("add", tally.functions.add(7))["blockNumber"]
    assert chain.call(tally.functions.total()) == 7
    assert len(read_events(chain, tally, block, block)) == 1
    assert method not in link.faults


def test_a_log_query_that_times_out_is_halved_and_not_repeated(link, chain, sender, tally):
    first = sender.send("add", tally.functions.add(1))["blockNumber"]
    chain.rpc.ask("anvil_mine", hex(7))
    asked = []

    def slow(params, forward):
        asked.append(span := tuple(int(params[0][end], 16) for end in ("fromBlock", "toBlock")))
        return forward() if span[1] - span[0] < 3 else 408

    link.faults["eth_getLogs"] = slow
    assert len(read_events(chain, tally, first)) == 1
    assert len(set(asked)) == len(asked) > 2


@pytest.mark.parametrize("suggested_tip", [NO_METHOD, {"result": "0x0"}])
def test_the_offer_reaches_the_nodes_own_price(link, chain, suggested_tip):
    link.faults["eth_maxPriorityFeePerGas"] = lambda *_: suggested_tip
    link.faults["eth_gasPrice"] = lambda *_: {"result": hex(1000)}
    fees = market_fees(chain.rpc, {"baseFeePerGas": hex(7)})
    assert fees == {"maxFeePerGas": 1007, "maxPriorityFeePerGas": 993}


def test_a_journal_outlasts_the_pruning_of_block_0(link, chain, account, state, sender, tally):
    receipt = sender.send("add", tally.functions.add(1))
    link.faults["eth_getBlockByNumber"] = lambda at, forward: (
        PRUNED if at[0] == "0x0" else forward()
    )
    assert Sender(chain, account, state).send("add", tally.functions.add(1)) == receipt
    Sender(chain, account).send("add", tally.functions.add(2))
    assert chain.call(tally.functions.total()) == 3


def test_logs_that_a_node_leaves_out_are_missed(link, chain, sender, tally):
    old = sender.send("old", tally.functions.add(1))["blockNumber"]
    chain.rpc.ask("anvil_mine", hex(40))
    sender.send("new", tally.functions.add(2))

    def pruned(_, forward):
        return {"result": [log for log in forward()["result"] if int(log["blockNumber"], 16) > old]}

    assert len(read_events(chain, tally.events.Added, old, amount=2)) == 1
    link.faults["eth_getLogs"] = pruned
    with pytest.raises(HistoryDropped, match=f"block {old},"):
        read_events(chain, tally, old)
    assert len(read_events(chain, tally, old + 1)) == 1


@pytest.mark.parametrize(
    "no_index",
    [lambda *_: {"result": None}, refusing(-32000, "transaction indexing is in progress")],
)
def test_a_node_without_an_index_serves_senders_audits_and_reports(
    link, chain, sender, tally, no_index
):
    link.faults |= dict.fromkeys(
        ["eth_getTransactionByHash", "eth_getTransactionReceipt"], no_index
    )
    receipt = sender.send("add", call := tally.functions.add(5))
    mined = MinedHash.of(read_events(chain, tally, receipt["blockNumber"])[0])
    assert f"0x{input_of(chain, mined).hex()}" == call._encode_transaction_data()
    assert gas_used(chain, [mined]) == receipt["gasUsed"] > 21_000
    link.faults["eth_getBlockReceipts"] = lambda *_: NO_METHOD
    with pytest.raises(HistoryDropped):
        gas_used(chain, [mined])


def test_a_real_node_may_ask_for_more_than_the_usual_cap(link, account, tally):
    link.faults["web3_clientVersion"] = lambda *_: {"result": "besu/v25"}
    offered = []

    def note(params, _):
        offered.append(TypedTransaction.from_bytes(HexBytes(params[0])).as_dict()["gas"])
        return {"error": {"code": -32000, "message": "noted"}}

    link.faults["eth_estimateGas"] = lambda call, _: (
        {"result": hex(30_000_000)} if "gas" in call[0] else refusing(-32000, "out of gas")()
    )
    link.faults["eth_sendRawTransaction"] = note
    with pytest.raises(RpcRefused, match="noted"):
        Sender(Chain(link.url, confirmations=0), account).send(
            "add", tally.functions.add(1), gas=100_000
        )
    assert offered == [36_200_000]


def test_a_delegated_account_is_named_before_it_pays(engine, chain, account):
    engine.ask("anvil_setCode", account.address, "0xef0100" + "11" * 20)
    with pytest.raises(ChainError, match="EIP-7702"):
        Sender(chain, account).pay("first", Account.create().address, 1)
    assert chain.web3.eth.get_transaction_count(account.address) == 0


def test_a_chain_before_shanghai_is_named():
    anvil = ENGINES["anvil"]
    paris = replace(anvil, options=lambda *place: f"{anvil.options(*place)} --hardfork paris")
    with running_engine(paris, 4322, int(time.time())) as rpc:
        sender = Sender(Chain(f"http://{rpc.host}"), Account.create())
        with pytest.raises(ChainError, match="needs the Shanghai fork"):
            sender.pay("first", sender.address, 1)
