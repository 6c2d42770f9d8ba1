"""`covey audit` and `covey report`, on honest federations and on altered contracts."""

import json
from dataclasses import replace
from html.parser import HTMLParser

import pytest
import requests
from click.testing import CliRunner
from scipy.stats import binomtest

from covey.client.cli.main import main
from covey.client.devnet.chain import LocalChain
from covey.client.run.live_report import live_report
from covey.client.run.observer import Observer
from covey.prover.circuit.compile import compile_circuit
from tests.client.exchange.audited import Federation, altered

MARKUP = ("<script>alert(1)</script>", '"><img src=x>', "żółć & co")


@pytest.fixture(scope="module")
def local():
    with LocalChain("anvil") as local:
        yield local


@pytest.fixture(scope="module")
def honest(local, srs):
    """It meets an absent party, a member who leaves and returns, a void round and both starts."""
    federation = Federation(local, srs, classes=MARKUP)
    first, second, *_ = federation.parties
    federation.play()
    federation.play(absent=second)
    federation.membership.remove(federation.organizer, first.address)
    federation.admit(first)
    federation.let_the_deadline_pass()
    federation.play()
    federation.admit(fresh_start=True)
    federation.play()
    federation.play(closing=True)
    return federation


def covey(command, federation, *options):
    arguments = [command, federation.address.lower(), "--url", federation.local.url, *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def findings(federation, project=None):
    return list(map(str, Observer(federation.chain, federation.address, project).audit().findings))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)


def test_an_honest_federation_is_clean(honest):
    result = covey("audit", honest, "--json")
    assert json.loads(result.stdout) == {
        "contract": honest.address,
        "clean": True,
        "findings": [],
        "checked": {"rounds": 5, "batches": 0, "proofs": 19, "scores": 19, "partitions": 4},
    }
    assert result.exit_code == 0


def test_the_live_report_follows_the_chain_and_keeps_members_words_as_text(honest, tmp_path):
    observer, party = Observer(honest.chain, honest.address), honest.parties[0]
    scores = observer.status().scores
    assert len(scores) == 4
    with live_report(observer) as report:
        party.send("markup", honest.membership._functions.register(b"\x07" * 32, MARKUP[0]))
        report._reading.result()
        report.refresh()
        (path := tmp_path / "live.html").write_bytes(requests.get(report.url).content)
        assert requests.get(report.url.rpartition("/")[0]).status_code == 404
    assert {MARKUP[0], "finished", "Gas and time", f"{scores[party.address]:.3f}"} <= set(
        Page(path).texts
    )
    assert path.read_text().count("<script") == 1


def test_a_members_audit_checks_the_batches_too(honest, tmp_path):
    honest.members_project(tmp_path)
    audit = json.loads(CliRunner().invoke(main, ["audit", "-C", str(tmp_path), "--json"]).stdout)
    assert (audit["clean"], audit["checked"]["batches"]) == (True, 5)


@pytest.fixture(scope="module")
def corrupt(tmp_path_factory):
    """It verifies no proof in round 2, adds a millionth to a score in 3, and miscounts holders."""
    verify = "require(abi.decode(_circuit"
    record = "_recordScore(round, proof.number, proof.score);"
    changes = {
        verify: f"if (_clock.round != 2) {verify}",
        "if (!entry.holdsBatch) _clock.holders++;": "_clock.holders += 2;",
        record: f"if (round == 3 && proof.number == 0) proof.score += 1; {record}",
    }
    folder = tmp_path_factory.mktemp("corrupt")
    return altered(folder, "ExchangeAggregator", "exchange/Proofs.sol", changes)


def test_names_a_bad_proof_that_an_altered_contract_accepted(local, srs, corrupt, tmp_path):
    federation = Federation(local, srs, aggregator=corrupt)
    federation.play()
    federation.play(liar=federation.parties[2])
    result = covey("audit", federation)
    code, proof, summary = result.stdout.splitlines()
    assert result.exit_code == 1
    assert "is not the ExchangeAggregator" in code
    liar = federation.parties[2].address
    assert proof.startswith(f"Round 2, party {liar}: the contract accepted an invalid proof")
    assert summary.startswith("Audit failed")

    covey("report", federation, "--out", str(tmp_path / "report.html"))
    assert proof in Page(tmp_path / "report.html").texts


def test_a_false_proof_is_pinned_on_its_sender_and_shown_as_no_result(local, srs):
    federation = Federation(local, srs)
    *honest, liar = federation.parties
    federation.play(liar=liar)
    (finding,) = findings(federation)
    assert finding.startswith(f"Round 1, party {liar.address}: it posted an invalid proof")
    scores = Observer(federation.chain, federation.address).status().scores
    assert [*scores] == [party.address for party in honest]


def test_names_a_wrong_partition_of_an_altered_game(local, srs, tmp_path):
    foes_attract = {"(first > mean) ==": "(first > mean) !="}
    game = altered(tmp_path, "Game", "game/Affinity.sol", foes_attract)
    federation = Federation(local, srs, game=game)
    federation.play()
    code, partition = findings(federation)
    assert "is not the Game" in code
    assert partition.startswith("Round 1, the contract: wrong partition")


def test_names_a_wrong_score_and_outcome_of_an_altered_contract(local, srs, corrupt):
    federation = Federation(local, srs, aggregator=corrupt)
    federation.play(silent=federation.parties[2:])
    for _ in range(2):
        federation.play(silent=federation.parties[3:])
    _, outcome, score = findings(federation)
    assert outcome == "Round 1, the contract: wrong outcome, where 2 of 4 parties held the batch"
    assert score.startswith(f"Round 3, the contract: wrong score: {federation.parties[0].address}")


def test_names_the_organizer_for_a_wrong_batch_and_for_a_reused_input(local, srs, tmp_path):
    federation = Federation(local, srs)
    batch, later = federation.fresh_batch(), federation.fresh_batch()
    delivered = batch.copy()
    delivered.flat[-1] ^= 1
    federation.play(batch, delivered)
    later[5] = batch[0]
    federation.play(later)
    cause = "with the round's probes, it does not give the commitment on chain"
    organizer = f"organizer {federation.organizer.address}"
    assert findings(federation, federation.members_project(tmp_path)) == [
        f"Round 1, {organizer}: wrong batch: {cause}",
        f"Round 2, {organizer}: 1 test inputs were known already, since round 1",
    ]


def test_refuses_a_circuit_that_is_not_the_manifests_architecture(local, srs):
    def without_relu(architecture, *rest):
        hidden, last = architecture.layers
        other = replace(architecture, layers=(replace(hidden, relu=False), last))
        return compile_circuit(other, *rest)

    (finding,) = findings(Federation(local, srs, circuit_of=without_relu))
    assert "circuit is not that of the manifest's architecture" in finding


def test_the_report_is_one_page_in_which_names_stay_text(honest, tmp_path):
    assert covey("report", honest, "--out", str(tmp_path / "public.html")).exit_code == 0
    public = set(Page(tmp_path / "public.html").texts)
    assert public & {*MARKUP, "class 1", "class 3"} == {"class 1", "class 3"}

    project = honest.members_project(tmp_path)
    Observer(honest.chain, honest.address, project).report(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert set(MARKUP) <= set(page.texts)
    assert page.tags.isdisjoint({"script", "img", "link", "iframe"})
    assert page.attributes.isdisjoint({"src", "href"})
    assert {"void in its open phase: the organizer's miss", "Party 2: sat out", str(15 * 7)} <= set(
        page.texts
    )
    assert honest.local.url not in "".join(page.texts)

    record = honest.contract.round(6)
    correct = 32 - int.from_bytes(record.outputs[honest.parties[0].address][:5])
    assert page.texts[page.texts.index("Party 1") + 6] == f"{100 * correct / 32:.1f}"
    low, high = (100 * end for end in binomtest(correct, 32).proportion_ci())
    assert f"{100 * correct / 32:.1f} ({low:.1f} to {high:.1f})" in page.texts


def test_a_federation_that_has_not_begun_has_a_report(local, srs, tmp_path):
    covey("report", Federation(local, srs), "--out", str(tmp_path / "report.html"))
    assert "none yet" in Page(tmp_path / "report.html").texts


def test_says_what_is_missing_or_wrong_in_the_command(local, honest, tmp_path):
    result = CliRunner().invoke(main, ["audit", "-C", str(tmp_path)])
    assert "give the contract's ADDRESS and --url" in result.stderr
    result = CliRunner().invoke(main, ["audit", honest.organizer.address, "--url", local.url])
    assert "there is no contract at" in result.stderr
    assert result.exit_code == 1
