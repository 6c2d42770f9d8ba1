import pytest

from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError, ChainUnreachable
from covey.client.chain.logs import read_events
from tests.client.chain.faulty_link import DROP

TOO_WIDE = {"error": {"code": -32005, "message": "block range too wide"}}


@pytest.fixture
def amounts(sender, tally):
    for amount in range(1, 6):
        sender.send(f"add-{amount}", tally.functions.add(amount))
    return [1, 2, 3, 4, 5]


def amounts_in(events):
    return [event["args"]["amount"] for event in events]


def test_events_by_kind_by_contract_and_by_value(chain, tally, amounts):
    assert amounts_in(read_events(chain, tally.events.Added)) == amounts
    assert amounts_in(read_events(chain, tally)) == amounts
    (event,) = read_events(chain, tally.events.Added, amount=3)
    assert amounts_in(read_events(chain, tally, from_block=event["blockNumber"])) == [3, 4, 5]
    assert amounts_in(read_events(chain, tally, to_block=event["blockNumber"])) == [1, 2, 3]


def test_a_limit_on_log_ranges_loses_nothing(link, chain, tally, amounts):
    def limited(params, forward):
        span = int(params[0]["toBlock"], 16) - int(params[0]["fromBlock"], 16) + 1
        return forward() if span <= 2 else TOO_WIDE

    link.faults["eth_getLogs"] = limited
    assert amounts_in(read_events(chain, tally)) == amounts
    link.faults["eth_getLogs"] = lambda *_: TOO_WIDE
    chain.rpc.patience = 0.2  # For one block, the code of a limit can only mean a rate.
    with pytest.raises(ChainUnreachable, match="too wide"):
        read_events(chain, tally)


def test_events_dropped_by_a_reorg_during_the_read_are_not_returned(
    engine, link, chain, tally, amounts
):
    def reorganise(_, forward):
        logs = forward()
        engine.ask("anvil_reorg", 2, [])
        return logs

    link.once("eth_getLogs", reorganise)
    assert amounts_in(read_events(chain, tally)) == [1, 2, 3]


def test_an_address_without_code_is_named(chain, account, tally_artifact):
    with pytest.raises(ChainError, match=f"no contract at {account.address}"):
        chain.contract(tally_artifact, account.address)


def test_an_unreachable_chain_is_named_without_the_secret_in_its_url(link):
    link.faults["eth_chainId"] = lambda *_: DROP
    with pytest.raises(ChainUnreachable, match=r"127\.0\.0\.1") as failure:
        Chain(f"{link.url}/v3/secret", patience=0.1)
    assert "secret" not in str(failure.value)


def test_a_redirect_is_not_followed(link):
    link.faults["eth_chainId"] = lambda *_: 307
    with pytest.raises(ChainError, match="HTTP 307"):
        Chain(link.url)


@pytest.mark.parametrize("url", ["localhost:8545", "ws://localhost:8545", "http://", "http://[::1"])
def test_a_url_that_is_not_http_is_refused(url):
    with pytest.raises(ChainError, match="URL must be"):
        Chain(url)


def test_an_idle_engine_without_a_gateway_reaches_its_deadlines(chain, monkeypatch):
    monkeypatch.setattr("covey.client.chain.connection._STILL_SECONDS", 0.2)
    deadline = chain.head().timestamp
    assert chain.wait_until(lambda: chain.head().timestamp > deadline)
