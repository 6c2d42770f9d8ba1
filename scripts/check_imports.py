"""Check that no usual classifier is imported with wrong answers.

Exports models of torch, torchvision, timm, transformers, Keras and scikit-learn to ONNX, and
compares what Covey reads with onnxruntime. Needs those libraries, and skl2onnx:

    python -m scripts.check_imports FOLDER [LIBRARY...]

Files that are in FOLDER already are not exported again.
"""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from covey.client.base.token_inputs import TOKEN_INPUTS
from covey.client.standalone.model import Model
from covey.prover.errors import CoveyError

Exports = Iterator[tuple[str, Callable[[Path], Any]]]

INPUTS, FEATURES, VOCABULARY, TOKENS = 24, 6, 50, 8


def _export_module(make: Callable[[], Any], shape: Any, dynamo: bool, path: Path) -> None:
    """Export with statistics from random inputs, so that a deep model's logits still vary."""
    import torch

    torch.manual_seed(0)
    module = make()
    if isinstance(shape, list):  # the names of a text model's inputs
        named = {name: torch.ones(1, TOKENS, dtype=torch.long) for name in shape}
        for tensor in named.values():
            tensor[0, -1] = 0
        options: Any = {"kwargs": named, "input_names": shape, "output_names": ["logits"]}
        torch.onnx.export(module.eval(), (), path, dynamo=dynamo, verbose=False, **options)
        return
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = None
    with torch.no_grad():
        for found in module.parameters():  # a head or a branch that starts at zero hides faults
            if found.abs().max() < 1e-4:
                found.normal_(std=0.1)
        module(torch.randn(8, *shape))
    torch.onnx.export(module.eval(), (torch.randn(1, *shape),), path, dynamo=dynamo, verbose=False)


def torch_models() -> Exports:
    from torch import nn

    def perceptron(*middle: nn.Module) -> nn.Module:
        return nn.Sequential(nn.Linear(FEATURES, 8), *middle, nn.Linear(8, 3))

    def mixed(dynamo: bool) -> nn.Module:
        kinds = nn.Softplus(), nn.GELU(), nn.Softplus(2), nn.GELU("tanh"), nn.PReLU(8)
        norms = nn.LayerNorm(8), nn.RMSNorm(8, 1e-6) if dynamo else nn.ReLU(), nn.GroupNorm(2, 8)
        return perceptron(*(at for kind in (*kinds, *norms) for at in (kind, nn.Linear(8, 8))))

    def encoder() -> nn.Module:
        block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        return nn.Sequential(block, nn.Flatten(), nn.Linear(40, 3))

    for dynamo in False, True:
        exporter = "dynamo" if dynamo else "torchscript"
        yield f"encoder-{exporter}", partial(_export_module, encoder, (5, 8), dynamo)
        yield (
            f"activations-{exporter}",
            partial(_export_module, partial(mixed, dynamo), (FEATURES,), dynamo),
        )


def torchvision_models() -> Exports:
    names = "resnet18", "mobilenet_v3_small", "efficientnet_b0", "densenet121", "squeezenet1_1"
    for name in *names, "shufflenet_v2_x0_5", "mnasnet0_5", "regnet_y_400mf", "mobilenet_v2":
        make = partial(import_module("torchvision.models").get_model, name, num_classes=10)
        yield name, partial(_export_module, make, (3, 32, 32), False)


def timm_models() -> Exports:
    create = partial(import_module("timm").create_model, num_classes=10)
    models: dict[str, dict[str, Any]] = {
        "vit_tiny_patch16_224": {"img_size": 32, "depth": 2},
        "convnext_atto": {"depths": (1, 1, 1, 1)},
    }
    for name, settings in models.items():
        yield name, partial(_export_module, partial(create, name, **settings), (3, 32, 32), True)
    models["deit_tiny_distilled_patch16_224"] = models["vit_tiny_patch16_224"]
    models |= {name: {"img_size": 32} for name in ("mixer_s32_224", "gmlp_ti16_224")}
    models |= {name: {} for name in ("ghostnet_050", "lcnet_035", "tf_efficientnet_lite0")}
    models |= {name: {} for name in ("convnextv2_atto", "poolformer_s12", "mobilevit_xxs")}
    models["swin_tiny_patch4_window7_224"] = {"img_size": 32, "depths": (2,), "num_heads": (3,)}
    for name, settings in models.items():
        make = partial(create, name, **settings)
        yield f"{name}-torchscript", partial(_export_module, make, (3, 32, 32), False)


def transformers_models() -> Exports:
    library = import_module("transformers")
    common = {"vocab_size": VOCABULARY, "initializer_range": 0.4, "use_cache": False}
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}

    def make(name: str, head: Any) -> Any:
        return head.from_config(library.AutoConfig.for_model(name, **common, **sizes))

    classifier = library.AutoModelForSequenceClassification
    for name, head, rows in [
        ("distilbert", classifier, 2),
        ("bert", classifier, 3),
        ("electra", classifier, 3),
        ("roberta", classifier, 2),
        ("llama", library.AutoModelForCausalLM, 1),
        ("gpt2", library.AutoModelForCausalLM, 1),
    ]:
        names = list(TOKEN_INPUTS[:rows])
        yield name, partial(_export_module, partial(make, name, head), names, True)


def keras_models() -> Exports:
    os.environ.setdefault("KERAS_BACKEND", "torch")
    keras = import_module("keras")
    layers = keras.layers

    def export(shape: tuple[int, ...], stack: list[Any], path: Path) -> None:
        model = keras.Sequential([keras.Input(shape), *stack])
        model(np.zeros((1, *shape), np.float32))
        model.export(str(path), format="onnx", verbose=False)

    dense = [layers.Dense(8, name) for name in ("softplus", "gelu", "swish", "elu")]
    yield "perceptron", partial(export, (FEATURES,), [*dense, layers.Dense(1, "sigmoid")])
    colour = [
        *(layers.Rescaling(0.5), layers.Conv2D(4, 3, 2, "same"), layers.BatchNormalization()),
        *(layers.ReLU(), layers.MaxPooling2D(), layers.SeparableConv2D(4, 2, activation="relu")),
        *(layers.Flatten(), layers.Dense(3, "softmax")),
    ]
    yield "colour", partial(export, (12, 12, 3), colour)
    series = [layers.Conv1D(4, 3), layers.GlobalAveragePooling1D(), layers.Dense(3)]
    text = [layers.Embedding(VOCABULARY, 4), layers.GlobalAveragePooling1D(), layers.Dense(3)]
    yield "text", partial(export, (TOKENS,), text)
    yield "recurrent", partial(export, (4, 2), [layers.LSTM(4), layers.Dense(3)])
    sloped = [layers.Dense(8), layers.PReLU("random_normal"), layers.Dense(3)]
    yield "prelu", partial(export, (FEATURES,), sloped)
    mobile = keras.applications.MobileNetV3Small((32, 32, 3), weights=None, classes=10)
    yield "mobilenet", partial(export, (32, 32, 3), [mobile])
    yield "series", partial(export, (9, 2), series)


def sklearn_models() -> Exports:
    def of(name: str, **settings: Any) -> Any:
        module, _, kind = name.rpartition(".")
        return getattr(import_module(f"sklearn.{module}"), kind)(**settings)

    def export(steps: list[str], labels: list[Any], path: Path) -> None:
        random = np.random.default_rng(0)
        x = random.normal(size=(120, FEATURES)).astype(np.float32)
        y = np.array(labels)[x[:, : len(labels)].argmax(axis=1)]
        pipeline = import_module("sklearn.pipeline").make_pipeline(*map(of, steps)).fit(x, y)
        model = pipeline if len(steps) > 1 else pipeline[0]
        path.write_bytes(import_module("skl2onnx").to_onnx(model, x[:1]).SerializeToString())

    logistic = "linear_model.LogisticRegression"
    kinds = ["StandardScaler", "MinMaxScaler", "RobustScaler", "MaxAbsScaler", "Normalizer"]
    pipelines = [
        *([f"preprocessing.{kind}", logistic] for kind in kinds),
        ["decomposition.PCA", logistic],
        ["preprocessing.StandardScaler", "neural_network.MLPClassifier"],
        *([f"linear_model.{kind}"] for kind in ("SGDClassifier", "RidgeClassifier", "Perceptron")),
        *(["svm.LinearSVC"], ["svm.SVC"], ["discriminant_analysis.LinearDiscriminantAnalysis"]),
        *(["naive_bayes.GaussianNB"], ["tree.DecisionTreeClassifier"]),
    ]
    for steps in pipelines:
        name = "-".join(step.rpartition(".")[2] for step in steps)
        for labels in [0, 1], [0, 1, 2]:
            yield f"{name}-{len(labels)}", partial(export, steps, labels)
    yield "named-classes", partial(export, [logistic], ["a", "b", "c"])
    yield "classes-from-1", partial(export, [logistic], [1, 2, 3])


LIBRARIES = {
    "sklearn": sklearn_models,
    "torch": torch_models,
    "transformers": transformers_models,
    "keras": keras_models,
    "timm": timm_models,
    "torchvision": torchvision_models,
}


def verdict(path: Path) -> str:
    try:
        model = Model.from_onnx(path)
    except CoveyError as error:
        return f"refused: {str(error).partition(' Covey supports')[0]}"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    names = [found.name for found in session.get_inputs()]
    random, shape = np.random.default_rng(1), (INPUTS, *model.input_format.shape)
    if model.floats.architecture.input.vocabulary:
        x: Any = random.integers(VOCABULARY, size=shape)
        rows = x.reshape(INPUTS, len(names), 1, TOKENS)
        rows[:, 1:] = np.arange(TOKENS) < random.integers(1, TOKENS + 1, rows[:, 1:, :, :1].shape)
    else:
        x = random.normal(size=shape).astype(np.float32)
        rows = x[:, None, None]
    if session.get_inputs()[0].type == "tensor(float)":
        rows = rows.astype(np.float32)
    outputs = np.array([session.run(None, dict(zip(names, at, strict=True)))[0] for at in rows])
    logits = model.floats.logits(x)
    if outputs.dtype.kind != "f":
        expected = [ord(at) - ord("a") if isinstance(at, str) else at for at in outputs.ravel()]
        agrees = model.floats.predict(x).tolist() == expected
    else:
        outputs = outputs.reshape(INPUTS, -1)[:, -logits.shape[1] :]
        if model.floats.ending:
            powers = np.exp(logits if logits.shape[1] > 1 else np.hstack([0 * logits, logits]))
            logits = (powers / powers.sum(axis=1, keepdims=True))[:, -logits.shape[1] :]
        agrees = np.abs(logits - outputs).max() < 1e-2 * outputs.std(axis=0).max()
    return "agrees" if agrees else "WRONG"


def main(folder: Path, libraries: list[str]) -> int:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    folder.mkdir(parents=True, exist_ok=True)
    verdicts = []
    for library in libraries or LIBRARIES:
        for name, export in LIBRARIES[library]():
            path = folder / f"{library}-{name}.onnx"
            try:
                if not path.exists():
                    export(path)
            except RuntimeError as error:
                print(f"{path.stem}: its exporter fails: {str(error)[:120]!r}", flush=True)
                continue
            verdicts.append(verdict(path))
            print(f"{path.stem}: {verdicts[-1]}", flush=True)
    print(f"{verdicts.count('agrees')} of {len(verdicts)} agree; {verdicts.count('WRONG')} wrong")
    return int("WRONG" in verdicts)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
