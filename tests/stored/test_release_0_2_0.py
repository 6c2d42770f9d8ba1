"""What release 0.2.0 stored keeps opening. If this fails, fix the code, never the files."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import safetensors.torch

from covey.client import api
from covey.client.base.state import StateFolder
from covey.client.chain.manifest import read_manifest
from covey.client.encoders.cache import open_cache
from covey.client.project.data import founding_data
from covey.client.project.manifest import Manifest
from covey.client.simulation.sweep import SweepRun, final_means
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import PrivacySettings
from covey.prover.network import text
from covey.prover.network.architecture import Architecture
from tests.stored.files import FORMATS, PRIVACY, RELEASE_0_2_0
from tests.stored.make_finished import answers_of, said_of, said_of_model
from tests.stored.make_proofs import circuit_digest
from tests.stored.test_stored_federations import PROTOCOLS, facts_of, final_model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(RELEASE_0_2_0, tmp_path_factory.mktemp("stored") / "release")
    for protocol in PROTOCOLS:
        shutil.copy(folder / "setup.srs", folder / protocol)
    return folder


@pytest.fixture(scope="module")
def facts(folder):
    return json.loads((folder / "facts.json").read_text())


@pytest.fixture(scope="module")
def stored_srs(folder):
    return api.load_srs(folder / "setup.srs")


def test_no_format_is_gone_or_older(facts):
    today = {each.name: each.version for each in FORMATS}
    assert all(today[name] >= version for name, version in facts["versions"].items())


def test_proofs_verify_and_openings_prove_again(folder, facts, stored_srs):
    plain = (folder / "commitment.txt").read_text(), np.load(folder / "data.npz")["y"].tolist()
    gadgets = facts["gadgets"]["commitment"], facts["gadgets"]["predictions"]
    for name, model, commitment, classes in (
        ("data", "model", *plain),
        ("gadgets", "gadgets", *gadgets),
    ):
        data = folder / f"{name}.npz"
        opening = api.Opening.load(folder / f"{model}.opening", stored_srs)
        for proof in api.Proof.load(folder / f"{name}.proof"), api.prove(opening, data, stored_srs):
            verified = api.verify(proof, data, stored_srs, commitment)
            assert (verified.predictions, verified.unbound) == (classes, None)


def test_circuits_are_those_of_the_release(folder):
    kinds = set()
    for pinned in map(json.loads, (folder / "circuits.jsonl").read_text().splitlines()):
        architecture = Architecture.from_json(pinned["architecture"])
        assert architecture.to_json() == pinned["architecture"]
        kinds |= {layer.kind for layer in architecture.layers}
        for *sizes, digest in pinned["circuits"]:
            assert circuit_digest(architecture, *sizes) == digest
    # The evaluations' proofs hold the last two.
    assert kinds >= text.SCHEMAS[2].keys() - {"input", "levels", "intake", "reshape"}


def test_evaluations_verify_and_seals_open_to_their_data(folder, facts, stored_srs):
    for name, then in facts["evaluations"].items():
        proof, commitment = (
            api.Evaluation.load(folder / f"{name}.evaluation"),
            then["data_commitment"],
        )
        verified = api.verify_evaluation(proof, stored_srs, data_commitment=commitment)
        assert verified.metrics == then["metrics"]
        seal = api.Seal.load(folder / f"{name}.seal")
        assert seal.evaluations == 1
        api.check_seal(seal, folder / then["data"], stored_srs, commitment)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_finished_federation_says_what_it_said(folder, protocol):
    with api.local_chain(folder / protocol / "chain") as chain:
        project = api.open_project(folder / protocol).overridden({"chain.url": chain.url})
        then, model = facts_of(project), final_model(project)
        assert (said_of(project) | said_of_model(model)).items() <= then.items()
        schema = Manifest.decode(read_manifest(*project.federation()), project).data
    assert "Audit clean" in then["audit"]
    exported = safetensors.torch.load_file(project.folder / "export/model.safetensors")
    weights = model.module.state_dict()
    assert weights.keys() == exported.keys()
    assert all(weights[name].equal(exported[name]) for name in exported)
    assert answers_of(project.folder)[:5] == pytest.approx(np.array(then["answers"]), abs=1e-5)
    if protocol == "relay":  # The sites' summaries still give its columns.
        assert founding_data(project)[0].input_names == schema.input_names


def test_every_file_of_every_state_folder_is_read(folder):
    markers = list(folder.glob("*/state/*/*/covey-state.json"))
    assert len(markers) == 7
    spent = []
    for marker in markers:
        files = [path for path in marker.parent.rglob("*") if path.is_file()]
        names = [path.relative_to(marker.parent) for path in files if path.stat().st_size]
        with StateFolder(marker.parent) as state:
            assert all(state.read(str(name)) is not None for name in names)
            if state.read("privacy-account.json"):
                spent.append(PrivateTraining(PrivacySettings(**PRIVACY), 1, state).spent)
    assert spent == pytest.approx([PRIVACY["epsilon"]] * 2, rel=0.05)


def test_the_cache_gives_every_feature_back(folder):
    (path,) = folder.glob("exchange/state/features/*.sqlite")
    with closing(sqlite3.connect(path)) as database:
        rows = dict(database.execute("SELECT key, row FROM features"))
    with open_cache(path.parent, path.stem.rpartition("-")[0]) as cache:
        assert rows
        assert all(cache.get(key).tobytes() == row for key, row in rows.items())


def test_a_sweeps_run_opens(folder, facts):
    (path,) = folder.glob("runs/*.json")
    assert final_means(SweepRun({}, None, path).stored()) == facts["sweep"]
