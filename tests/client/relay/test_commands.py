"""A relay of real processes on CSV files, under a privacy budget."""

from covey.client.base.state import StateFolder
from covey.client.relay import commands
from covey.client.relay.contract import RelayContract
from covey.client.run.local import LocalFederation
from covey.client.training.evaluate import accuracy
from tests.client.chain_search import leaks, secrets_of
from tests.client.federations import table
from tests.client.seeded import injected

SETTINGS = {
    "protocol": "relay",
    "relay": {"pause": 0, "lot_size": 150},
    "training": {"epochs": 5},
    "privacy": {"epsilon": 8, "delta": 1e-5, "epochs": 5},
}


@injected()
def test_a_killed_member_carries_on_within_its_budget(tmp_path):
    shares = [table(500, seed) for seed in (1, 2)]
    with LocalFederation(tmp_path, "anvil", SETTINGS, "mlp", table(100, 0), shares, 12) as local:
        place = (local.chain, local.address)
        local.start()
        local.wait(lambda: RelayContract(*place).status().decisions)
        local.party_processes[0].kill()
        local.party_processes[0].start()
        local.finish()

        progress = commands.progress(*place)
        assert progress.over
        # The budget pays for two proposals each, and a pass that the kill cut short stays paid for.
        assert progress.details["proposals"] in (3, 4)
        final = commands.final_model(local.project, *place, local.parties[0], local.state_path(0))
        assert accuracy(final.module, local.manifest.data.apply(table(500, 9))) > 0.85
        secrets = secrets_of(local.manifest.data)
        secrets["classes"].remove(b"ill")  # so short that random bytes may spell it
        secrets["columns"].remove(b"age")
        secrets["columns"].remove(b"weight")  # a word of the manifest's own
        assert leaks(local.local_chain, secrets) == {}
    with StateFolder(local.state_path(0)) as state:
        charges = sorted(state.read_json("privacy-account.json"), key=lambda charge: charge[1])
    (_, rate, steps), (_, rate_of_votes, _) = charges
    assert rate_of_votes == 1
    assert 5 <= rate * steps < 5.5
