"""The sample project's rehearsal, given the randomness of its real federation, finds the rest."""

import json
import os
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from covey.client.base.state import StateFolder, StateReader
from covey.client.chain.logs import read_events
from covey.client.cli.main import main
from covey.client.exchange.batches import BATCHES
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.pool import Pool
from covey.client.project.scaffold import sample_data, template
from covey.client.report.costs import gas_used
from covey.client.run.local import LocalFederation
from covey.client.simulation import party
from covey.client.simulation.world import World
from covey.client.training.train import seeded
from covey.prover.tallies.probes import draw_probes
from tests.client.seeded import FIXED_CHOICE, fixed_choice, injected

# Three parties would form one coalition, and every partition would be the same.
SETTINGS = {"exchange": {"graph": {"coalitions": 2, "cap": 2}}}


class SampleFederation(LocalFederation):
    """The project that `covey init` writes."""

    def _write_project(self, folder):
        project = super()._write_project(folder)
        (folder / "model.py").write_text(template("model.py"))
        return project


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    pool, shares = sample_data("digits")
    with (
        patch.dict(os.environ, OMP_NUM_THREADS="1"),  # as in a simulation: threads reorder sums
        injected(flags=[FIXED_CHOICE]),
        seeded(0),
        SampleFederation(folder, "anvil", SETTINGS, "mlp", pool, shares, 15) as local,
    ):
        local.start()
        local.finish()
        contract = ExchangeContract(local.chain, local.address)
        yield local, contract, [contract.round(number) for number in range(1, 5)]


def test_a_real_federation_gives_the_same_scores_and_partitions(played, tmp_path, monkeypatch):
    local, contract, records = played
    members = records[0].members
    options = [f"--site={local.share_files[local.parties.index(member)]}" for member in members]
    options += [f"--pool={local.pool_file}", f"--test={local.pool_file}", "--baselines=none"]
    options += [f"--project={local.project.folder}", "--workers=1", "--json"]
    draw = Pool.draw

    def draw_from_the_organizers_stream(unused, size, left, _rng):
        drawn = []
        with StateFolder(tmp_path / local.organizer.address / local.address) as state:
            name = f"rounds/{6 - left}/batch"
            state.once(name, lambda: drawn.extend(draw(unused, size, left)) or b"")
        return drawn

    monkeypatch.setattr(Pool, "draw", draw_from_the_organizers_stream)
    monkeypatch.setattr(World, "game_seed", lambda _world, number: contract.game_seed(number))

    def probes(world, number):
        return draw_probes(contract.probe_seed(records[number - 1]), world.architecture.input, 32)

    monkeypatch.setattr(World, "probes", probes)
    monkeypatch.setattr(party, "select_neurons", fixed_choice)
    with injected("organizer"):
        done = CliRunner().invoke(main, ["simulate", *options, f"--out={tmp_path}"])
    simulated = json.loads(done.stdout)["rounds"]

    def as_simulated(record):
        coalitions = [
            [number for number, member in enumerate(members) if record.coalitions[member] == name]
            for name in sorted(set(record.coalitions.values()))
        ]
        scores = [record.scores[member] for member in members]
        return scores, coalitions, sum(record.merged.values())

    found = [(one["scores"], one["coalitions"], one["neurons_exchanged"]) for one in simulated]
    assert found == [*map(as_simulated, records)]
    assert len({score for scores, _, _ in found for score in scores}) > 8
    assert all(neurons > 100 for _, _, neurons in found[:-1])


def test_inspect_foretells_a_rounds_receipts_and_messages(played):
    local, contract, (_, second, *_) = played
    done = CliRunner().invoke(main, ["inspect", str(local.project.folder), "--json"])
    cost = json.loads(done.stdout)["round"]
    events = read_events(local.chain, contract.contract, contract.deployment_block + 1)
    before, during = (
        {event["transactionHash"] for event in events if event["args"].get("round") == number}
        for number in (1, 2)
    )
    sent = during - before  # A round's last transaction also announces the next round.
    assert cost["gas"]["total"] == pytest.approx(gas_used(local.chain, sent), rel=0.03)
    own = [
        one for one in sent if local.chain.web3.eth.get_transaction(one)["from"] in second.members
    ]
    assert cost["gas"]["party"] == pytest.approx(gas_used(local.chain, own) / 3, rel=0.03)
    # A party keeps the last answer of each peer. Requests and headers are small beside them.
    answers = local.project.path(local.project.config.state).glob("*/*/swap/answers/0x*")
    largest = max(path.stat().st_size for path in answers)
    assert cost["peers"] == 1
    content = BATCHES.get(StateReader(local.state_path(0)), second.batch.digest)
    assert cost["traffic_bytes"]["from_organizer"] == len(content)
    assert largest < cost["traffic_bytes"]["from_peers"] < 1.05 * largest
