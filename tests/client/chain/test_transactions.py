import pytest
from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError, ChainUnreachable, Reverted, RpcRefused
from covey.client.chain.transactions import Sender
from tests.client.chain.faulty_link import DROP

SEND = "eth_sendRawTransaction"
both_engines = pytest.mark.parametrize("engine_name", ["anvil", "ganache"])


def total(chain, tally):
    return chain.call(tally.functions.total())


def lose_the_answer(_, forward):
    forward()
    return DROP


def die_while_sending(link, account, state, function, fault):
    doomed = Sender(Chain(link.url, patience=0), account, state)
    link.once(SEND, fault)
    with pytest.raises(ChainUnreachable):
        doomed.send("add", function)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("covey.client.chain.transactions._STUCK_SECONDS", 0.1)


@both_engines
def test_a_key_takes_effect_once_across_restarts(
    chain, account, state, sender, tally, tally_artifact
):
    first = sender.send("add", tally.functions.add(1))
    restarted = Sender(chain, account, state)
    assert restarted.deploy("tally", tally_artifact).address == tally.address
    assert restarted.send("add", tally.functions.add(7)) == first
    assert total(chain, tally) == 1
    assert chain.web3.eth.get_transaction_count(account.address) == 2


@both_engines
@pytest.mark.parametrize("gas", [None, 100_000])
def test_a_revert_is_named_and_frees_its_key(chain, sender, tally, gas):
    with pytest.raises(Reverted, match=r"TooMuch\(101, 100\)") as refusal:
        sender.send("add", tally.functions.add(101), gas)
    assert (refusal.value.name, refusal.value.arguments) == ("TooMuch", (101, 100))
    with pytest.raises(Reverted, match="TooMuch"):
        chain.call(tally.functions.add(101))
    sender.send("add", tally.functions.add(2), gas)
    assert total(chain, tally) == 2


def test_given_gas_the_call_runs_once(link, sender, tally):
    link.methods.clear()
    sender.send("add", tally.functions.add(1), gas=100_000)
    assert not {"eth_call", "eth_estimateGas"} & set(link.methods)


def test_too_little_gas_is_named(sender, tally):
    with pytest.raises(Reverted, match="OutOfGas"):
        sender.send("add", tally.functions.add(1), gas=25_000)


def test_an_estimate_that_went_stale_is_made_again(link, chain, sender, tally, monkeypatch):
    monkeypatch.setattr("covey.client.chain.transactions._GAS_HEADROOM", 0)
    link.once("eth_estimateGas", lambda *_: {"result": hex(22_000)})
    sender.send("add", tally.functions.add(1))
    assert total(chain, tally) == 1


@pytest.mark.parametrize("fault", [lambda *_: DROP, lose_the_answer], ids=["unsent", "mined"])
def test_a_crash_after_signing_sends_the_signed_transaction(
    link, chain, account, state, tally, fault
):
    die_while_sending(link, account, state, tally.functions.add(1), fault)
    Sender(chain, account, state).send("add", tally.functions.add(50))
    assert total(chain, tally) == 1


def test_an_action_left_by_a_crash_does_not_block_the_next(link, chain, account, state, tally):
    die_while_sending(link, account, state, tally.functions.add(1), lambda *_: DROP)
    Sender(chain, account, state).send("next", tally.functions.add(2))
    assert total(chain, tally) == 3


def test_a_dropped_connection_is_retried_without_a_second_effect(link, chain, sender, tally):
    link.once(SEND, lose_the_answer)
    link.once("eth_getTransactionReceipt", lambda *_: DROP)
    sender.send("add", tally.functions.add(1))
    assert total(chain, tally) == 1


def test_a_stuck_transaction_is_replaced_at_a_higher_fee(
    link, chain, account, state, tally, impatient
):
    swallowed, market_tip = [], chain.web3.eth.max_priority_fee
    link.once(SEND, lambda params, _: swallowed.append(params[0]) or {"result": "0x"})
    sender = Sender(chain, account, state)
    receipt = sender.send("add", tally.functions.add(1))
    mined = chain.web3.eth.get_transaction(receipt["transactionHash"])
    assert mined["maxPriorityFeePerGas"] > 1.1 * market_tip
    with pytest.raises(RpcRefused, match="nonce too low"):
        chain.rpc.ask(SEND, swallowed[0])
    assert total(chain, tally) == 1


@pytest.mark.parametrize(("wallet_adds", "expected"), [(1, 1), (10, 11)], ids=["same", "other"])
def test_a_transaction_replaced_from_a_wallet(
    link, chain, account, state, tally, wallet_adds, expected
):
    die_while_sending(link, account, state, tally.functions.add(1), lambda *_: DROP)
    Sender(chain, account).send("wallet", tally.functions.add(wallet_adds), gas=99_999)
    Sender(chain, account, state).send("add", tally.functions.add(1))
    assert total(chain, tally) == expected


def test_a_waiting_sender_restores_what_a_reorg_dropped(engine, chain, sender, tally):
    sender.send("add", tally.functions.add(1))
    chain.wait_until(lambda: True)
    engine.ask("anvil_reorg", 1, [])
    assert total(chain, tally) == 0
    assert chain.wait_until(lambda: total(chain, tally)) == 1


def test_confirmations_on_a_chain_that_mines_on_a_timer(engine, link, account, tally):
    engine.ask("evm_setIntervalMining", 1)
    chain = Chain(link.url, confirmations=1)
    receipt = Sender(chain, account).send("add", tally.functions.add(1))
    assert chain.web3.eth.block_number > receipt["blockNumber"]
    assert total(chain, tally) == 1


def test_reads_do_not_see_unconfirmed_blocks(link, sender, tally):
    sender.send("add", tally.functions.add(1))
    assert total(Chain(link.url, confirmations=1), tally) == 0


def test_the_confirmed_head_tells_how_far_it_lags(engine, link):
    engine.ask("evm_mine", Chain(link.url).head().timestamp + 100)
    assert [Chain(link.url, confirmations).head().lag for confirmations in (0, 1)] == [0, 100]


def test_a_refused_transaction_is_reported_and_leaves_no_gap(link, chain, sender, tally):
    link.once(SEND, lambda *_: {"error": {"code": -32000, "message": "oversized data"}})
    with pytest.raises(RpcRefused, match="oversized data"):
        sender.send("add", tally.functions.add(1))
    sender.send("next", tally.functions.add(2))
    assert total(chain, tally) == 2


def geth_error(message, code=-32000):
    return lambda *_: {"error": {"code": code, "message": message}}


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        (SEND, geth_error("txpool is full")),
        (SEND, geth_error("transaction underpriced")),
        ("eth_getTransactionCount", geth_error("request timed out", -32002)),
    ],
)
def test_geths_passing_refusals_are_outlasted(
    link, chain, account, state, method, fault, impatient
):
    payee = Account.create().address
    link.faults["eth_getTransactionByHash"] = geth_error("transaction indexing is in progress")
    link.once(method, fault)
    Sender(chain, account, state).pay("once", payee, 5)
    assert chain.web3.eth.get_balance(payee) == 5


def test_an_account_without_ether_is_named(chain, tally):
    pauper = Sender(chain, Account.create())
    with pytest.raises(ChainError, match=f"{pauper.address} holds 0 ether"):
        pauper.send("add", tally.functions.add(1))


def test_an_estimate_that_no_transaction_holds_sends_nothing(link, sender, tally):
    link.once("eth_estimateGas", lambda *_: {"result": hex(20_000_000)})
    link.methods.clear()
    with pytest.raises(ChainError, match="needs 20,000,000 gas"):
        sender.send("add", tally.functions.add(1))
    assert SEND not in link.methods


@pytest.mark.parametrize(
    "message",
    [
        "transaction can't be replaced, mining has already started.",
        "transaction replaced by better transaction",
    ],
)
def test_ganaches_words_for_a_nonce_in_use_are_waited_out(
    chain, link, account, tally, message, impatient
):
    link.once(SEND, lambda *_: {"error": {"code": -32003, "message": message}})
    Sender(chain, account).send("add", tally.functions.add(1))
    assert total(chain, tally) == 1


def test_the_journal_drops_what_is_five_rounds_old(sender, state, tally):
    for number in range(8):
        sender.begin_round()
        receipt = sender.send(f"round-{number}", tally.functions.add(1))
    (journal,) = state.names("transactions")
    assert len(state.names(f"transactions/{journal}")) == 5
    assert sender.send("round-7", tally.functions.add(1)) == receipt
