import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from covey.client import api
from covey.client.data.examples import RawData
from covey.client.data.schema import fit_schema
from covey.client.standalone.agreement import disagreement
from covey.client.standalone.sealed import evaluating
from covey.client.standalone.sealed.records import later_reading
from covey.prover.circuit import sealed as sealed_columns
from covey.prover.network.inference import logits_of
from covey.prover.tallies.task import TaskKind
from tests.client.standalone.sealed_cases import (
    MEANS,
    OUTPUTS,
    SPREADS,
    expected,
    labels_for,
    perceptron,
    table,
    task_of,
)

ROUNDING = 0.00501
STANDARD = {"means": np.zeros(5), "spreads": np.ones(5)}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def model_of(outputs, seed=0, **options):
    function = perceptron("model.onnx", outputs, seed, **options)
    return api.Model.from_onnx("model.onnx"), function


def sealed(case, srs, path="seal", x=None, gain=1, **options):
    model, function = model_of(OUTPUTS[case], gain=gain)
    x = table() if x is None else x
    data = x, labels_for(case, function(x))
    return model, function, data, api.seal(data, model, srs, path, task=task_of(case), **options)


def verified(model, data, seal, srs, opening=None):
    proof = api.evaluate(model, data, seal, srs, opening).proof
    return api.verify_evaluation(
        proof, srs, opening and opening.commitment, seal.commitment
    ).metrics


def integer_outputs(opening, x, **options):
    """What `covey prove` computes, which shares nothing with the sealed cells."""
    integers, inputs = opening.secrets.model, opening.public.input_format.take(x, **options).inputs
    return logits_of(integers, integers.architecture.input.encode(inputs)) * integers.scales[-1]


@pytest.mark.parametrize("case", OUTPUTS)
def test_proved_metrics_are_scikit_learns(case, srs):
    model, function, (x, y), seal = sealed(case, srs, gain=300)
    opening = api.commit(model, table(200, seed=1), srs)
    exact = expected(case, integer_outputs(opening, x), y)
    assert verified(model, (x, y), seal, srs, opening) == pytest.approx(exact, abs=ROUNDING)

    done, floats = api.evaluate(model, (x, y), seal, srs), expected(case, function(x), y)
    assert done.float_metrics == pytest.approx(floats, abs=1e-4)
    assert api.verify_evaluation(done.proof, srs).metrics == pytest.approx(floats, abs=0.03)
    assert done.evaluations == api.Seal.load("seal").evaluations == 2


def test_a_seal_in_shards_is_evaluated_in_slices(srs, monkeypatch):
    model, _, data, whole = sealed("number", srs, "whole", gain=300)
    expected = verified(model, data, whole, srs)
    monkeypatch.setattr(sealed_columns, "_MOST_UNSHARDED_COLUMNS", 0)
    monkeypatch.setattr(sealed_columns, "_SHARD_COLUMNS", 1)
    seal = api.seal(data, model, srs, "seal", task="number")
    proof = api.evaluate(model, data, seal, srs).proof
    found = api.verify_evaluation(proof, srs, data_commitment=seal.commitment)
    assert (found.metrics, proof.slice_size, len(found.proofs)) == (expected, 32, 3)
    for forged in replace(proof, slice_size=0), replace(proof, carry=proof.carry[:64] * 2):
        with pytest.raises(api.CoveyError):
            api.verify_evaluation(forged, srs)


@pytest.mark.parametrize("case", ["two", "number"])
def test_nothing_public_follows_from_the_records(case, srs):
    def public(name, x):
        model, _, data, seal = sealed(case, srs, name, x)
        proof = api.evaluate(model, data, seal, srs).proof
        weights = proof.model.weights
        numbers = weights.multipliers, weights.scales, len(proof.encode())
        return proof.model.architecture.to_json(), proof.data.form_json, numbers

    assert public("one", table()) == public("other", abs(table(seed=1) + 40 * SPREADS))


def test_two_seals_of_one_file_have_nothing_in_common_to_test_a_guess_with(srs):
    first, second = (sealed("two", srs, name)[3].public for name in ("one", "other"))
    assert first.columns != second.columns
    assert first.records != second.records


def images(count=12):
    x = np.random.default_rng(0).integers(0, 256, (count, 1, 16, 16), np.uint8)
    x[..., 0, :2] = 0, 255
    return x


def image_models():
    torch.manual_seed(0)
    dense = nn.Sequential(nn.Flatten(), nn.Linear(256, 6), nn.Tanh(), nn.Linear(6, 2))
    strided = nn.Sequential(nn.Conv2d(1, 2, 4, 4, 1), nn.ReLU(), nn.Flatten(), nn.Linear(32, 2))
    return [api.Model.from_module(module, (1, 16, 16)) for module in (dense, strided)]


@pytest.mark.parametrize(("first", "normalised"), [(0, False), (1, True)])
def test_a_seal_of_images_serves_another_architecture_and_encoding(first, normalised, srs):
    x = np.float32((images() / 255 - 0.13) / 0.31 if normalised else images() / 255)
    models, data = image_models(), (x, np.arange(12) % 2)
    seal, later = api.seal(data, models[first], srs, "seal"), models[1 - first]
    assert seal.public.form.grid == (x.min(), x.max())
    opening = api.commit(later, x * 0.9 + np.float32(0.01) * np.sin(np.arange(16)), srs)
    exact = expected("two", integer_outputs(opening, x), data[1])
    assert verified(later, data, seal, srs, opening) == pytest.approx(exact, abs=ROUNDING)
    done = api.evaluate(later, data, seal, srs)
    assert api.verify_evaluation(done.proof, srs).metrics == pytest.approx(
        done.float_metrics, abs=0.1
    )


def test_one_examples_extremes_never_become_the_grid(srs):
    x = np.float32(images() // 2 + 60)
    x[0, 0, 0, :2] = 0, 255
    seal = api.seal((x * 0.37, np.arange(12) % 2), image_models()[0], srs, "seal")
    assert seal.public.form.grid is None


def test_small_values_are_no_black_images(srs):
    x, y, model = images() * 1e-6, np.arange(12) % 2, image_models()[0]
    x[0] *= 1.01
    seal = api.seal((x, y), model, srs, "seal")
    assert seal.public.form.grid is None
    with pytest.raises(api.CoveyError, match="too close together"):
        api.seal((x * 1e-3, y), model, srs, "other")


def test_an_auditor_tells_images_apart_that_round_to_the_same_levels(srs):
    x, y = images() / 255, np.arange(12) % 2
    seal = api.seal((x, y), image_models()[0], srs, "seal")
    with pytest.raises(api.CoveyError, match="its inputs differ"):
        api.check_seal(seal, (x * (1 + 1e-9), y), srs)


@pytest.mark.parametrize(
    ("case", "change", "cause"),
    [
        ("two", {"grid": (-1e9, 254e9)}, "inputs differ"),
        ("number", {"target": {"kind": "number", "target_scale": 2.0**24}}, "does not suit"),
        ("survival", {"target": {"kind": "survival", "target_scale": 1e308}}, "damaged"),
    ],
)
def test_an_auditor_refuses_a_form_that_loses_the_records(case, change, cause, srs):
    _, _, data, seal = sealed(case, srs)
    form = json.dumps(json.loads(seal.public.form_json) | change).encode()
    with pytest.raises(api.CoveyError, match=cause):
        later_reading(replace(seal.public, form_json=form).form, data, None, None)


def test_a_feature_that_is_only_rounding_noise_stops_no_model(srs):
    x = table()
    x[:, 4] = 0.5 + x[:, 4] * 1e-7
    model, function, data, seal = sealed("two", srs, x=x)
    exact = expected("two", function(x), data[1])
    assert verified(model, data, seal, srs) == pytest.approx(exact, abs=0.03)


def export(pool, seed=0, classes=("no", "yes"), features=tuple("abcde")):
    schema = fit_schema(RawData(pool, np.resize(classes, len(pool)), features, "pool"), classes)
    return model_of(2, seed, schema=schema, **STANDARD)[0]


def test_a_seal_serves_an_export_with_another_scaling_and_keeps_its_clipping(srs):
    x, names = table(), np.resize(["no", "yes", "yes"], 60)
    x[::4, 1] += 5
    seal = api.seal((x, names), export(table(seed=2)), srs, "seal", scaled=False)
    later = export(MEANS + (table(seed=3) - MEANS) * 0.7, seed=1)
    opening = api.commit(later, np.random.default_rng(0).normal(size=(99, 5)) * 3, srs, scaled=True)
    exact = expected("two", integer_outputs(opening, x, scaled=False), names == "yes")
    assert verified(later, (x, names), seal, srs, opening) == pytest.approx(exact, abs=ROUNDING)
    done = api.evaluate(later, (x, names), seal, srs)
    assert done.proof.metrics == pytest.approx(done.float_metrics, abs=0.03)
    assert done.proof.model.input_format.schema is None


def test_refuses_a_model_that_would_misread_the_seal(srs):
    x, names = table(), np.resize(["no", "yes"], 60)
    first = export(table(seed=2))
    seal = api.seal((x, names), first, srs, "seal", scaled=False)
    for model, cause in [
        (export(x, classes=("yes", "no")), "classes are 'yes', 'no'"),
        (export(x * 1000), "far outside the range"),
        (model_of(3)[0], "2 outputs, not 3"),
        (model_of(2, means=np.zeros(6), spreads=np.ones(6))[0], "shape"),
    ]:
        with pytest.raises(api.CoveyError, match=cause):
            api.evaluate(model, (x, names), seal, srs)
    scaled = (x - MEANS) / SPREADS, names
    other = api.seal(scaled, first, srs, "scaled", scaled=True)
    with pytest.raises(api.CoveyError, match="another model's schema has scaled"):
        api.evaluate(export(x), scaled, other, srs)
    assert seal.evaluations == other.evaluations == 0


@pytest.mark.parametrize(("case", "ending"), [("number", "Sigmoid"), ("labels", "Softmax")])
def test_refuses_a_last_function_that_the_task_cannot_do_without(case, ending, srs):
    _, _, data, seal = sealed(case, srs)
    with pytest.raises(api.CoveyError, match="which a proof leaves out"):
        api.evaluate(model_of(OUTPUTS[case], ending=ending)[0], data, seal, srs)


def test_large_numbers_need_a_public_bound(srs):
    with pytest.raises(api.CoveyError, match="--largest"):
        sealed("number", srs, gain=1e9)
    model, function, (x, y), seal = sealed("number", srs, gain=1e9, largest=1e10)
    exact = expected("number", function(x), y)
    for opening in None, api.commit(model, table(200, seed=1), srs):
        assert verified(model, (x, y), seal, srs, opening) == pytest.approx(exact, abs=0.02)


def test_other_data_is_refused_by_its_cause(srs):
    model, _, (x, y), seal = sealed("survival", srs)
    api.check_seal(seal, (x, y), srs, seal.commitment)
    later = y.copy()
    later[y[:, 0].argmax(), 0] += 1  # the same order, and so the same cells
    for data, cause in [
        ((x[1:], y[1:]), "it has 59 examples, and the seal 60"),
        ((x + np.eye(60, 5) * 1e-9, y), "its inputs differ"),
        ((x, later), "its labels differ"),
        ((x[::-1], y[::-1]), "in another order"),
    ]:
        with pytest.raises(api.CoveyError, match=cause):
            api.evaluate(model, data, seal, srs)
    with pytest.raises(api.CoveyError, match="another commitment"):
        api.check_seal(seal, (x, y), srs, "0x12")


def test_an_auditor_believes_no_digest_of_the_owners(srs):
    _, _, data, shown = sealed("two", srs, "shown")
    real = sealed("two", srs, "real", table(seed=1))[3]
    posing = replace(shown, public=replace(real.public, records=shown.public.records))
    with pytest.raises(api.CoveyError, match="commitment is not to the data"):
        api.check_seal(replace(posing, blinders=real.blinders), data, srs)


def test_a_proof_fits_no_other_reading_of_its_points(srs):
    model, _, data, seal = sealed("two", srs)
    proof = api.evaluate(model, data, seal, srs, api.commit(model, table(seed=1), srs)).proof
    for old, new in (
        (b'"0","1"', b'"1","0"'),
        (b":60", b":59"),
        (b'"pixels":false', b'"pixels":true'),
    ):
        other = replace(proof.data, form_json=proof.data.form_json.replace(old, new))
        assert other.commitment != seal.commitment
        with pytest.raises(api.InvalidProof):
            api.verify_evaluation(replace(proof, data=other), srs)
    better = bytes(5) + proof.outputs[5:]
    with pytest.raises(api.InvalidProof):
        api.verify_evaluation(replace(proof, outputs=better), srs)
    with pytest.raises(api.InvalidProof, match="other data"):
        api.verify_evaluation(proof, srs, data_commitment=proof.model.commitment)
    with pytest.raises(api.InvalidProof, match="another model"):
        api.verify_evaluation(proof, srs, commitment=seal.commitment)


def test_warns_of_an_opening_that_was_fitted_to_the_sealed_data(srs, caplog):
    model, _, data, seal = sealed("three", srs)
    api.evaluate(model, data, seal, srs, api.commit(model, data[0], srs))
    assert "this very data" in caplog.text


def test_evaluations_are_counted_once_each_and_only_when_they_succeed(srs, monkeypatch):
    model, _, data, seal = sealed("two", srs)

    def count(_):
        with api.Seal.load("seal").counting() as number:
            pass
        return number[0]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(count, range(20))) == list(range(1, 21))
    monkeypatch.setattr(evaluating, "prove_series", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        api.evaluate(model, data, seal, srs)
    with seal.path.open("ab") as file:
        file.write(b"\0")  # a mark that a power cut lost
    assert api.Seal.load("seal").evaluations == 21
    sealed("two", srs, "other")[3].path.replace("seal")
    with pytest.raises(api.CoveyError, match="no longer this seal"):
        api.evaluate(model, data, seal, srs)


@pytest.mark.parametrize("case", OUTPUTS)
def test_a_model_that_quantisation_wrecks_is_refused_for_each_task(case, srs):
    """One unit is huge and unused, and takes all of its layer's 256 levels."""
    _, _, data, seal = sealed(case, srs)
    model, _ = model_of(OUTPUTS[case])
    first, last = model.floats.neurons
    first[0] *= 1e4
    last[:, 0] = 0
    with pytest.raises(api.CoveyError, match="would differ from the float model"):
        api.evaluate(model, data, seal, srs)
    assert seal.evaluations == 0


def test_a_lost_order_is_unfaithful_only_where_it_is_scored():
    floats = np.linspace(1, 2, 100)[:, None]
    assert disagreement(TaskKind.CLASS, floats, floats[::-1]) is None
    assert "order" in disagreement(TaskKind.CLASS, floats, floats[::-1], is_ranked=True)
    assert disagreement(TaskKind.SURVIVAL, floats, floats.round(2)) is None


def test_refuses_to_seal_what_no_transaction_could_verify(srs_of_size, tmp_path):
    with pytest.raises(api.CoveyError, match="no model could be proved"):
        sealed("two", srs_of_size(2**8), x=table(3000))
    assert not (tmp_path / "seal").exists()
