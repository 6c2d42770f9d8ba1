"""What `commit`, `prove` and `verify` do with the data as a user's file holds it."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from PIL import Image
from sklearn.datasets import load_breast_cancer
from sklearn.neural_network import MLPClassifier

from covey.client import api
from covey.client.cli.main import main
from covey.client.standalone.agreement import clear_changes
from covey.prover.kzg.srs_file import save_srs
from covey.prover.network.inference import infer
from tests.client.importers.onnx_files import node, reference, write
from tests.stored.files import VERSION_1, VERSION_1_PROOFS

PIXELS = np.random.default_rng(0).integers(256, size=(24, 1, 4, 4), dtype=np.uint8)
SCALED = (PIXELS - np.float32(128)) / 64
TABLE = (VERSION_1_PROOFS / "table.csv").read_text()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, srs):
    """Two exported models: images.onnx, and table.onnx with its table and a version-1 opening."""
    monkeypatch.chdir(tmp_path)
    save_srs(srs, "srs")
    shutil.copy(VERSION_1 / "setup.srs", "old.srs")
    for name in "table.csv", "table.proof", "model.opening":
        shutil.copy(VERSION_1_PROOFS / name, name)
    shutil.copy(VERSION_1_PROOFS / "model.onnx", "table.onnx")
    weights = np.random.default_rng(1).normal(size=(16, 3)).astype(np.float32)
    nodes = [node("Flatten", "x", "a"), node("Gemm", "a weights", "y")]
    model = onnx.load(write("images.onnx", nodes, [1, 1, 4, 4], weights=weights))
    scaling = {"offset": [128], "scale": [64], "low": [-2], "high": [127 / 64]}
    schema = {"classes": list("abc"), "features": None, "shape": [1, 4, 4], **scaling}
    model.metadata_props.add(key="covey.schema", value=json.dumps(schema))
    onnx.save(model, "images.onnx")


def covey(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(line, status=0):
    return json.loads(covey(f"{line} --json", status).stdout)


def save_images(folder, pixels):
    Path(folder).mkdir()
    for number, image in enumerate(pixels):
        Image.fromarray(image[0]).save(f"{folder}/{number:02}.png")


def test_the_same_raw_numbers_give_the_same_classes_in_every_format(srs):
    expected = reference("images.onnx", SCALED).argmax(axis=1).tolist()
    assert expected != reference("images.onnx", np.float32(PIXELS)).argmax(axis=1).tolist()
    save_images("images", PIXELS)
    np.savetxt(
        "x.csv", PIXELS.reshape(-1, 16), "%d", ",", header=",".join("abcdefghijklmnop"), comments=""
    )
    for kind in "uint8", "int64", "float32", "float64":
        np.savez(f"{kind}.npz", x=PIXELS.astype(kind))
    for data in "images", "x.csv", *map(str, Path().glob("*.npz")):
        assert as_json(f"prove images.onnx {data} --srs srs -o proof")["predictions"] == expected
        assert as_json(f"verify proof {'x.csv' if '.' in data else data} --srs srs")["valid"]
    opening = api.commit(api.Model.from_onnx("images.onnx"), PIXELS, srs, len(PIXELS))
    for x, scaled in (PIXELS, None), (np.float32(PIXELS), None), (SCALED, True):
        assert list(api.prove(opening, x, srs, scaled=scaled).outputs) == expected


def test_floats_that_could_be_raw_or_scaled_need_an_answer_from_each_side(srs):
    np.savez("x.npz", x=SCALED)
    for command in "commit", "prove":
        refusal = covey(f"{command} images.onnx x.npz --srs srs -o out", 1).stderr
        assert "--raw" in refusal
        assert "--scaled" in refusal
    with pytest.raises(api.CoveyError, match="scaled=True"):
        api.commit(api.Model.from_onnx("images.onnx"), SCALED, srs)
    proved = as_json("prove images.onnx x.npz --srs srs -o proof --scaled")
    assert proved["predictions"] == reference("images.onnx", SCALED).argmax(axis=1).tolist()
    assert "--scaled" in as_json("verify proof x.npz --srs srs", 1)["error"]
    assert not as_json("verify proof x.npz --srs srs --raw", 1)["valid"]
    assert as_json("verify proof x.npz --srs srs --scaled")["valid"]


def test_floats_that_cannot_be_raw_stay_as_they_are():
    np.savez("x.npz", x=[[1, -5], [-1, -5.5]])
    np.savez("raw.npz", x=[[61, 0.5], [47, 1.25]])
    assert "for scaled inputs" in covey("prove table.onnx x.npz --srs srs -o proof").stderr
    assert "for raw values" in covey("prove table.onnx raw.npz --srs srs -o proof").stderr


@pytest.mark.parametrize(
    "other",
    [
        TABLE.replace("99", "98"),
        TABLE.replace("33.3", "33.300000001"),
        TABLE.replace("81", "82"),
        TABLE.replace("weight", "height"),
        "1,2,3\n" + TABLE,
    ],
    ids=["clipped", "rounded", "left out", "renamed", "above the header"],
)
def test_no_proof_fits_two_tables_but_one_of_version_1_which_says_so(other):
    Path("other.csv").write_text(other)
    covey("prove table.onnx table.csv --srs old.srs --opening model.opening -o proof")
    own = as_json("verify proof table.csv --srs old.srs")
    assert (own["unbound"], own["clipped_inputs"]) == (None, 1)
    assert "other data" in as_json("verify proof other.csv --srs old.srs", 1)["error"]
    old = as_json("verify table.proof other.csv --srs old.srs")
    assert (old["format_version"], old["commitment"]) == (1, own["commitment"])
    assert "also fits other data" in old["unbound"]
    assert "weaker rules" in covey("verify table.proof other.csv --srs old.srs").stdout


@pytest.mark.parametrize("header", ["", "age,dose\n"])
@pytest.mark.parametrize("other", ["2,1\n4,3\n6,5\n", "1,2\n3,4\n1,2\n5,6\n"])
def test_no_proof_fits_two_tables_when_its_schema_names_a_record_as_the_header(header, other):
    model = onnx.load("table.onnx")
    (entry,) = (found for found in model.metadata_props if found.key == "covey.schema")
    entry.value = json.dumps(json.loads(entry.value) | {"features": ["1", "2"]})
    onnx.save(model, "crafted.onnx")
    Path("own.csv").write_text(header + "1,2\n3,4\n5,6\n")
    Path("other.csv").write_text(header + other)
    covey("prove crafted.onnx own.csv --srs srs -o proof")
    covey("verify proof own.csv --srs srs")
    assert "other data" in as_json("verify proof other.csv --srs srs", 1)["error"]


def test_a_proof_fits_its_table_in_any_order_of_columns_and_whatever_its_labels():
    covey("prove table.onnx table.csv --srs srs -o proof")
    rows = [f"{','.join(row.split(',')[::-1])},outcome\n" for row in TABLE.splitlines()]
    Path("other.csv").write_text("".join(rows))
    covey("verify proof other.csv --srs srs --label outcome")
    covey("verify proof other.csv --srs srs", 1)
    assert "one of the model's" in covey("verify proof table.csv --srs srs --label age", 1).stderr


def test_no_proof_fits_two_images_that_shrink_to_the_same():
    large = np.full((1, 1, 64, 64), 100, np.uint8)
    save_images("images", large)
    large[0, 0, 5, 5] += 1
    save_images("others", large)
    covey("prove images.onnx images --srs srs -o proof")
    read = api.Proof.load("proof").model.input_format.read
    assert np.array_equal(read("images").inputs, read("others").inputs)
    covey("verify proof images --srs srs")
    covey("verify proof others --srs srs", 1)


@pytest.mark.parametrize("value", [2**24, 2**53, 0.1])
def test_no_proof_fits_two_numbers_that_round_to_the_same(value, srs):
    x = np.array([[value, 1]])
    other = x + np.array([1 if value > 1 else 1e-12, 0], x.dtype)
    proof = api.prove(
        api.commit(api.Model.from_onnx("table.onnx"), x, srs, 1, scaled=True), x, srs, scaled=True
    )
    api.verify(proof, x, srs, scaled=True)
    with pytest.raises(api.InvalidProof):
        api.verify(proof, other, srs, scaled=True)


def test_verify_says_who_made_the_set_up_and_inspect_shows_a_proof():
    covey("setup new --power 8 -o own.srs")
    covey("prove table.onnx table.csv --srs own.srs -o proof")
    assert "a contribution of yours" in covey("verify proof table.csv --srs own.srs").stdout
    verified = as_json("verify table.proof table.csv --srs old.srs")
    assert "could forge this proof" in verified["setup"]["trust"]
    assert verified["setup"]["receipts"] == as_json("setup verify old.srs")["receipts"]
    layers = as_json("inspect table.onnx")["layers"]
    assert as_json("inspect proof")["layers"] == verified["architecture"]["layers"] == layers
    assert "dense, relu" in covey("inspect proof").stdout


@pytest.fixture(scope="module")
def cancer():
    x, y = load_breast_cancer(return_X_y=True)
    with warnings.catch_warnings(action="ignore"):
        return [
            (values, MLPClassifier(random_state=1).fit(values, y))
            for values in (x, (x - x.mean(axis=0)) / x.std(axis=0))
        ]


def save_classifier(x, classifier, gain=1, idle=0):
    """`idle` is the size of one more hidden neuron, which nothing reads."""
    nodes = [node("Gemm", "x a b", "h"), node("Relu", "h", "r"), node("Gemm", "r c d", "y")]
    (a, c), (b, d) = classifier.coefs_, classifier.intercepts_
    if idle:
        a, b, c = np.c_[a, np.zeros(30)], np.r_[b, idle], np.r_[c, [[0]]]
    tensors = dict(zip("abcd", map(np.float32, (a, b, c * gain, d * gain)), strict=True))
    write("mlp.onnx", nodes, [1, 30], **tensors)
    np.savez("x.npz", x=x)


@pytest.mark.parametrize("gain", [1e-4, 1, 1e4])
def test_a_model_that_quantisation_wrecks_is_refused_whatever_its_logits_size(cancer, gain, srs):
    save_classifier(*cancer[0], gain, idle=1e9)
    for command in "commit", "prove":
        assert "standardise" in covey(f"{command} mlp.onnx x.npz --srs srs -o out", 1).stderr
    assert not Path("out").exists()
    with pytest.raises(api.CoveyError, match="of 569 inputs"):
        api.commit(api.Model.from_onnx("mlp.onnx"), cancer[0][0], srs)


def test_a_model_of_unscaled_features_gets_the_bits_that_it_needs(cancer, srs):
    save_classifier(*cancer[0])
    (x, classifier), model = cancer[0], api.Model.from_onnx("mlp.onnx")
    integers = api.commit(model, x[::2], srs).secrets.model
    classes = infer(integers, integers.architecture.input.encode(x)).predictions
    assert (classes == classifier.predict(x)).mean() >= 0.99


def test_the_same_model_commits_once_standardised_and_tells_of_a_later_misfit(cancer):
    x, classifier = cancer[1]
    save_classifier(x, classifier)
    covey("commit mlp.onnx x.npz --srs srs -o opening --batch-size 40")
    later = x[:40] * 10 ** np.random.default_rng(0).uniform(0, 4, (40, 30))
    np.savez("later.npz", x=later)
    proved = covey("prove mlp.onnx later.npz --srs srs --opening opening -o proof --json")
    assert json.loads(proved.stdout)["clear_changes"] > 2
    assert "commit again" in proved.stderr


def test_near_ties_excuse_a_few_changes_and_never_a_whole_class():
    logits = np.array([[5.0]] * 60 + [[-5.0]] * 30 + [[-0.01]] * 10)
    assert clear_changes(logits, np.uint8([1] * 60 + [0] * 30 + [1] * 10)) == 0
    assert clear_changes(logits, np.uint8([0] * 6 + [1] * 54 + [0] * 40)) == 6
    logits[60:] = -0.01
    assert clear_changes(logits, np.ones(100, np.uint8)) == 30
    assert clear_changes(np.array([[0.01]]), np.uint8([0])) == 0
