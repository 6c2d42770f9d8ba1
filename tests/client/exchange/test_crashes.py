from concurrent.futures import Future
from queue import SimpleQueue

from eth_account.typed_transactions import TypedTransaction
from hexbytes import HexBytes

from covey.client.chain.errors import ChainUnreachable
from covey.client.devnet.miner import Miner
from covey.client.exchange.contract import ExchangeContract
from scripts.kill_members import losses
from tests.client.federations import table_federation

SEND = "eth_sendRawTransaction"
# One call for each phase, which the contract takes in that phase only, and whether it arrives.
ARRIVES = {
    "open": False,
    "commit": True,
    "publishBatch": True,
    "prove": False,
    "revealLabels": True,
    "score": False,
    "partition": True,
    "reportMerged": False,
}


def test_both_roles_survive_sigkill_in_every_phase(tmp_path, monkeypatch):
    """A phase's first transaction is held at the chain while the organizer and a party are killed.
    Then it is dropped, or it lands without its sender hearing of it."""
    with table_federation(tmp_path, parties=2) as local:
        decode = ExchangeContract(local.chain, local.address).contract.decode_function_input
        held, killed_at, ask = SimpleQueue(), [], Miner.ask

        def hold(miner, method, params):
            if method == SEND:
                sent = TypedTransaction.from_bytes(HexBytes(params[0])).as_dict()
                name = decode(sent["data"])[0].fn_name
                if name in ARRIVES and name not in killed_at:
                    held.put(killing := Future())
                    killing.result(timeout=60)
                    killed_at.append(name)
                    if not ARRIVES[name]:
                        raise ChainUnreachable("dropped")
            return ask(miner, method, params)

        def kill_when_held():
            if not held.empty():
                for victim in local.processes[:2]:
                    victim.kill()
                    victim.start()
                held.get().set_result(None)
            return len(killed_at) == len(ARRIVES)

        monkeypatch.setattr(Miner, "ask", hold)
        local.start()
        local.wait(kill_when_held)
        local.finish()
        assert killed_at == list(ARRIVES)
        assert losses(local) == []
