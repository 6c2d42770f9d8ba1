from concurrent.futures import Future
from queue import SimpleQueue

import pytest
from eth_account.typed_transactions import TypedTransaction
from hexbytes import HexBytes

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateError
from covey.client.chain.errors import ChainUnreachable
from covey.client.devnet.miner import Miner
from covey.client.exchange.commands import final_model
from covey.client.exchange.contract import ExchangeContract
from scripts.kill_members import losses
from tests.client.federations import table_federation

SEND = "eth_sendRawTransaction"
# Each call of a round, which the contract takes in one phase only, and whether it arrives.
ARRIVES = {
    "open": False,
    "commit": True,
    "postBatch": True,
    "prove": False,
    "checkProofs": True,
    "reportMerged": False,
}
HALVING = """
plain = build_model


def build_model(shape, classes):
    module = plain(shape, classes)
    module.register_forward_hook(lambda _module, _inputs, logits: logits / 2)
    return module
"""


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
        only_the_scored_model_is_exported(local, tmp_path)


def only_the_scored_model_is_exported(local, scratch):
    def final(project=local.project):
        party = local.parties[0]
        return final_model(project, local.chain, local.address, party, local.state_path(0))

    scored = final()
    assert (scored.round, scored.metric) == (2, "auc")
    assert 0.5 < scored.interval[0] < scored.score <= scored.interval[1]
    code = (local.project.folder / "model.py").read_text() + HALVING
    (scratch / "halving.py").write_text(code)
    with pytest.raises(InvalidConfig, match="is not the model that was deployed"):
        final(local.project.overridden({"model.code": scratch / "halving.py"}))
    path = local.state_path(0) / "rounds/2/committed.safetensors"
    weights = bytearray(path.read_bytes())
    weights[-4] ^= 1
    path.write_bytes(weights)
    with pytest.raises(StateError, match="not the model that was scored in round 2"):
        final()
    path.unlink()
    with pytest.raises(StateError, match="is gone"):
        final()
