"""Small models of each kind, saved as the hub's are, against their libraries' own answers."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from covey.client.data.encoded import EncoderPin
from covey.client.encoders.encoder import EncoderError
from covey.client.encoders.features import features_of
from covey.client.encoders.inputs import EncoderInputs
from covey.client.encoders.pretrained import from_folder
from covey.client.project.encoder_choice import EncoderChoice

transformers = pytest.importorskip("transformers")

SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "the"]
TEXTS = ["the good film the bad film", "bad", "", "good film", "the " * 500]
PIXELS = np.random.default_rng(0).integers(256, size=(3, 40, 50, 3), dtype=np.uint8)
IMAGES = EncoderInputs.of_pixels(PIXELS, "the pixels")


def encoded(folder, inputs):
    return features_of(from_folder(folder, "small"), inputs, None, None)[0]


def edit(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.fixture
def bert(tmp_path):
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(WORDS), max_position_embeddings=32, **SMALL)
    model = transformers.BertModel(config, add_pooling_layer=False).eval()
    tokenizer = transformers.BertTokenizer({word: at for at, word in enumerate(WORDS)})
    model.save_pretrained(folder := tmp_path / "bert")
    tokenizer.save_pretrained(folder)
    return folder, model, tokenizer


@pytest.fixture
def vit(tmp_path):
    torch.manual_seed(0)
    config = transformers.ViTConfig(image_size=16, patch_size=8, **SMALL)
    model = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})
    model.save_pretrained(folder := tmp_path / "vit")
    processor.save_pretrained(folder)
    return folder, model, processor


@torch.no_grad()
def tokens_of(model, tokenizer, text):
    return model(**tokenizer(text, truncation=True, max_length=32, return_tensors="pt"))[0][0]


def test_a_plain_transformer_gives_the_mean_of_its_tokens(bert):
    folder, model, tokenizer = bert
    expected = [tokens_of(model, tokenizer, text).mean(0) for text in TEXTS]
    assert np.allclose(encoded(folder, EncoderInputs.of_texts(TEXTS)), expected, atol=1e-5)


def test_a_sentence_transformer_keeps_its_own_pooling_and_later_layers(bert, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    layers = [modules.Transformer(str(bert[0])), modules.Pooling(16, "cls"), modules.Dense(16, 5)]
    model = SentenceTransformer(modules=[*layers, modules.Normalize()], device="cpu")
    model.save(str(folder := tmp_path / "sentences"), create_model_card=False)
    inputs = EncoderInputs.of_texts(TEXTS)
    assert np.allclose(encoded(folder, inputs), model.encode(TEXTS), atol=1e-5)

    # The library itself would fall back on a pickle.
    dense = folder / "2_Dense"
    torch.save(load_file(dense / "model.safetensors"), dense / "pytorch_model.bin")
    (dense / "model.safetensors").unlink()
    with pytest.raises(EncoderError, match="cannot be loaded"):
        encoded(folder, inputs)


@torch.no_grad()
def test_a_classifier_without_a_pooler_gives_what_its_last_layer_took(vit):
    folder, model, processor = vit
    logits = model(**processor(list(PIXELS), return_tensors="pt")).logits
    features = torch.from_numpy(encoded(folder, IMAGES))
    assert np.allclose(model.classifier(features), logits, atol=1e-5)


@torch.no_grad()
def test_a_timm_model_gives_timms_own_features(tmp_path):
    timm = pytest.importorskip("timm")
    model = timm.create_model("test_resnet").eval()
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    batch = torch.stack([transform(IMAGES.open(place)) for place in range(3)])
    expected = model.forward_head(model.forward_features(batch), pre_logits=True)
    assert np.allclose(encoded(tmp_path, IMAGES), expected, atol=1e-5)


def test_the_hash_covers_weights_and_preprocessing_and_nothing_else(vit, tmp_path):
    folder, digests = shutil.copytree(vit[0], tmp_path / "copy"), []
    for name in "README.md", "pytorch_model.bin", "modeling.py", "adapter_config.json":
        (folder / name).write_text("not read")
    assert from_folder(folder, "copy").digest == from_folder(vit[0], "vit").digest
    assert np.array_equal(encoded(folder, IMAGES), encoded(vit[0], IMAGES))
    digests.append(from_folder(folder, "copy").digest)
    edit(folder / "preprocessor_config.json", image_mean=[0.4, 0.5, 0.5])
    digests.append(from_folder(folder, "copy").digest)
    weights = {key: value.clone() for key, value in load_file(folder / "model.safetensors").items()}
    weights["vit.layernorm.bias"][0] += 1e-3
    save_file(weights, folder / "model.safetensors")
    assert len({*digests, from_folder(folder, "copy").digest}) == 3


def test_refuses_pickled_weights(vit):
    folder, model, _ = vit
    (folder / "model.safetensors").unlink()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(EncoderError, match=r"has no model\.safetensors"):
        from_folder(folder, "small")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.json", {"auto_map": {"AutoModel": "modeling.Model"}}),
        ("config.json", {"attn_implementation": "someone/kernel"}),
        ("config.json", {"architecture": "hf-hub:someone/model"}),
        ("config.json", {"model_args": {"checkpoint_path": "weights.pth"}}),
        ("sentence_bert_config.json", {"tokenizer_name_or_path": "elsewhere"}),
        ("model.safetensors.index.json", {"weight_map": {"bias": "../weights.bin"}}),
        ("modules.json", [{"path": "", "type": "modeling.Module"}]),
        ("modules.json", [{"path": "../other", "type": "sentence_transformers.models.Dense"}]),
    ],
)
def test_refuses_settings_that_lead_to_code_or_other_files(tmp_path, name, content):
    (tmp_path / "model.safetensors").touch()
    (tmp_path / name).write_text(json.dumps(content))
    with pytest.raises(EncoderError, match=f"never loaded: see .* in its {name}"):
        from_folder(tmp_path, "small")


def test_refuses_a_model_whose_missing_weights_would_be_random(bert):
    edit(bert[0] / "config.json", num_hidden_layers=2, initializer_range=0.5)
    with pytest.raises(EncoderError, match="weights are missing or random"):
        encoded(bert[0], EncoderInputs.of_texts(TEXTS))


def test_refuses_inputs_that_the_model_cannot_take(vit):
    with pytest.raises(EncoderError, match="takes images, not text"):
        encoded(vit[0], EncoderInputs.of_texts(TEXTS))
    with pytest.raises(EncoderError, match="900 by 2 is too thin"):
        encoded(vit[0], EncoderInputs.of_pixels(np.zeros((1, 2, 900), np.uint8), "a strip"))


def test_a_member_fetches_the_commit_that_was_pinned(vit, monkeypatch):
    commit, asked = "ab" * 20, []
    snapshot = vit[0].rename(vit[0].with_name(commit))

    def download(name, revision, allow_patterns):
        asked.append((name, revision))
        return str(snapshot)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    first = EncoderChoice("makers/small").find(None)
    pin = EncoderPin(name=first.name, digest=first.digest, revision=first.revision)
    assert EncoderChoice("makers/small").find(pin).digest == first.digest
    assert asked == [("makers/small", None), ("makers/small", commit)]
