"""Makes the state folders that every later Covey must open, by running real federations.

    python -m tests.stored.make_state FOLDER

FOLDER is one that `tests.stored.make` has filled. Beside each protocol's state folders goes
facts.json: what the chain said, and what the folders meant when they were written.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from covey.client.base.state import StateFolder
from covey.client.chain.membership import hold_between_rounds
from covey.client.exchange.contract import ExchangeContract
from covey.client.project.relay_settings import RelaySettings
from covey.client.relay.contract import RelayContract
from covey.client.relay.hold_out import hold_out_key, split_rows
from covey.client.relay.record import Record
from covey.client.run.local import LocalFederation
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import PrivacySettings
from tests.client.federations import table
from tests.stored import network
from tests.stored.files import EXAMPLES, PRIVACY

ROUNDS = 2  # the second merge gives a party momentum to keep


class TinyFederation(LocalFederation):
    def __init__(self, folder, settings, setup):
        settings = {"training": {"epochs": 20}, "privacy": PRIVACY, **settings}
        shares = [table(200, seed) for seed in (1, 2)]
        super().__init__(folder, "anvil", settings, "mlp", table(100, seed=0), shares)
        self._setup = setup

    def _write_project(self, folder):
        project = super()._write_project(folder)
        shutil.copy(network.__file__, folder / "model.py")
        shutil.copy(self._setup, folder / "setup.srs")
        return project


def play_exchange(local):
    """Stops before the closing round, in which a party would drop its last swap's opening."""
    contract = ExchangeContract(local.chain, local.address)
    organizer = local.project.state_path(local.organizer.address)
    local.wait(lambda: contract.status().round == ROUNDS and contract.round(ROUNDS).roster)
    with hold_between_rounds(organizer):
        local.wait((organizer / f"rounds/{ROUNDS + 1}/batch").exists)
        for process in local.processes:
            process.kill()
    context = contract.game_seed(ROUNDS)
    for path in organizer.parent.parent.glob("*/*/swap/*/*-0x*"):
        if not path.name.startswith(context.hex()):  # an earlier round's, never read again
            path.unlink()
    *_, last = records = [contract.round(number + 1) for number in range(ROUNDS)]
    terms = contract.terms()
    return {
        "manifest": contract.manifest().decode(),
        "batches": [[r.batch_salt, r.label_salt, r.labels, r.batch] for r in records],
        "context": context,
        "terms": [terms.share / 1e6, terms.mismatch_bits, terms.minimum_score],
        "commitments": last.commitments,
        "outputs": last.outputs,
        "scores": last.scores,
        "merged": last.merged,
    }


def play_relay(local):
    local.finish()
    contract, member = RelayContract(local.chain, local.address), local.parties[0]
    decided = Record(contract).decided()
    with StateFolder(local.state_path(0)) as state:
        held_out = split_rows(EXAMPLES, RelaySettings(held_out=0.5), hold_out_key(state), True)[1]
    return {
        "model": contract.status().model,
        "draw_key": contract.draw_key(member)[0],
        "proposals": [[t.number, p.attempt, p.model] for t, p in decided if t.partner == member],
        "votes": [
            [turn.number, proposal.attempt, proposal.model, vote, salt]
            for turn, proposal in decided
            for voter, vote, salt in proposal.ballots
            if voter == member
        ],
        "held_out": held_out.tolist(),
    }


def copy_state(source, target):
    """Without the TLS key and the locks, and with only the shortest of the transactions."""
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("tls", ".*"))
    for path in sorted(target.glob("transactions/*/*"), key=lambda path: path.stat().st_size)[1:]:
        path.unlink()


def make(folder, protocol, settings, play, parties):
    target = folder / "state" / protocol
    with (
        tempfile.TemporaryDirectory() as scratch,
        TinyFederation(
            Path(scratch), {"protocol": protocol, protocol: settings}, folder / "setup.srs"
        ) as local,
    ):
        local.start()
        facts = play(local)
        accounts = {"organizer": local.organizer.address}
        accounts |= {f"party-{party + 1}": local.parties[party] for party in range(parties)}
        for role, address in accounts.items():
            copy_state(local.project.state_path(address), target / role)
        with StateFolder(local.state_path(0)) as state:
            facts["epsilon"] = PrivateTraining(PrivacySettings(**PRIVACY), 1, state).spent
        facts |= {
            "accounts": accounts,
            "chain_id": local.chain.chain_id,
            "genesis": local.chain.block(0).hash,
        }
    (target / "facts.json").write_text(json.dumps(facts, default=bytes.hex) + "\n")


if __name__ == "__main__":
    stored = Path(sys.argv[1])
    make(stored, "exchange", {"rounds": ROUNDS, "probes": 8}, play_exchange, parties=2)
    make(stored, "relay", {"rounds": ROUNDS, "pause": 0, "lot_size": 50}, play_relay, parties=1)
