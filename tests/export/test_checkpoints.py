"""The forms in which checkpoints are saved, and those that are refused."""

import codecs
import json

import numpy as np
import pytest
import tiny
from reference.values import TINY_IDS, assert_matches, recorded
from safetensors.numpy import load_file, save_file

import edgecall
from edgecall.export.bundle import export
from edgecall.export.config import read_config
from edgecall.runtime import text


def assert_is(model, kind):
    assert_matches(model.logits(TINY_IDS[:513])[-1], recorded("tiny")[kind]["logits"]["513"])


def edit(path, change):
    """Changes the content of a JSON or safetensors file in place."""
    content = json.loads(path.read_bytes()) if path.suffix == ".json" else load_file(path)
    change(content)
    path.write_text(json.dumps(content)) if path.suffix == ".json" else save_file(content, path)


@pytest.mark.parametrize("kind", ["gemma", "llama"])
def test_a_config_that_transformers_5_saved(tmp_path, exported, kind):
    config = recorded("tiny")[kind]["config"]
    assert "rope_parameters" in config and "rope_theta" not in config
    folder = tiny.checkpoint(tmp_path / kind, kind)
    (folder / "config.json").write_text(json.dumps(config))
    assert_is(exported(folder), kind)


@pytest.mark.parametrize(
    "form",
    [
        {"dtype": np.float16, "shards": 3},
        {"dtype": np.float32},
        {"layer_types": None, "sliding_window_pattern": 2},
        {"eos_token_id": 1.0, "sliding_window": 24.0},
    ],
    ids=["fp16 shards", "fp32", "early transformers 4", "whole numbers with a point"],
)
def test_other_forms_give_the_same_logits(tmp_path, exported, form):
    assert_is(exported(tiny.checkpoint(tmp_path / "modèle à moi", "gemma", **form)), "gemma")


def test_json_as_a_windows_editor_saves_it(tmp_path, exported):
    folder = tiny.checkpoint(tmp_path / "gemma", "gemma", shards=2)
    for file in folder.glob("*.json"):
        content = json.dumps(json.loads(file.read_bytes()), indent=2, ensure_ascii=False)
        file.write_bytes(codecs.BOM_UTF8 + content.replace("\n", "\r\n").encode())
    assert_is(exported(folder), "gemma")


def test_a_tied_head_is_stored_once_even_if_it_was_saved_twice(tmp_path, exported):
    folder = tiny.checkpoint(tmp_path / "gemma", "gemma")
    edit(folder / "model.safetensors", lambda t: t.update({"lm_head.weight": t["model.embed_tokens.weight"].copy()}))
    model = exported(folder)
    assert_is(model, "gemma")
    assert len(set(model.manifest.tables.values())) == 1


def test_an_untied_head_is_used(tmp_path, exported):
    folder = tiny.checkpoint(tmp_path / "gemma", "gemma", tie_word_embeddings=False)
    edit(folder / "model.safetensors", lambda t: t.update({"lm_head.weight": -t["model.embed_tokens.weight"]}))
    model = exported(folder)
    assert_matches(-model.logits(TINY_IDS[:1])[0], recorded("tiny")["gemma"]["logits"]["1"])
    assert next(model.tokens([300], max_tokens=1)).id == model.logits([300])[0].argmax()


@pytest.mark.parametrize("spare", [2, 64])
def test_an_embedding_with_more_rows_than_the_tokenizer(tmp_path, spare):
    size = tiny.VOCABULARY + spare
    export(tiny.checkpoint(tmp_path / "padded", vocab_size=size), tmp_path / "bundle")
    model = edgecall.load(tmp_path / "bundle")
    assert model.logits([size - 1]).shape == (1, size)
    assert max(model.encode(b"<image_soft_token>")) < tiny.VOCABULARY
    tool = {"name": "ping", "description": "Pings.", "parameters": {"type": "object", "properties": {}}}
    reply = edgecall.Agent(model, [tool], guards=False).plan("Go", tool_choice="ping", parallel=False)
    assert [call.name for call in reply.calls] == ["ping"]


def test_sizes_that_are_no_power_of_two(tmp_path):
    source = tiny.checkpoint(tmp_path / "odd", hidden_size=72, intermediate_size=100, head_dim=24)
    assert export(source, tmp_path / "bundle").quality.mean_kl < 0.01
    assert list(edgecall.load(tmp_path / "bundle").generate("Hello", 9))


def test_rope_settings_that_name_no_kind_of_layer_leave_the_sliding_ones_alone():
    flat = {"rope_local_base_freq": 1e4, "rope_scaling": {"rope_type": "default", "rope_theta": 5e5}}
    attention = read_config(tiny.CONFIGS["gemma"] | flat).geometry.attention
    assert {bool(kind.window): kind.rope_base for kind in attention} == {True: 1e4, False: 5e5}


YARN = {"rope_type": "yarn", "factor": 4.0}


@pytest.mark.parametrize(
    ("kind", "settings", "named"),
    [
        ("gemma", {"model_type": "gemma3"}, "gemma3"),
        ("llama", {"model_type": "qwen2"}, "qwen2"),
        ("gemma", {"final_logit_softcapping": 30.0}, "final_logit_softcapping"),
        ("gemma", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ("gemma", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gemma", {"hidden_activation": "relu"}, "hidden_activation"),
        ("gemma", {"quantization_config": {"quant_method": "bitsandbytes"}}, "quantization_config"),
        ("gemma", {"layer_types": ["chunked_attention"] * 3}, "layer_types"),
        ("gemma", {"rope_scaling": {"rope_type": "linear", "factor": 8.0}}, "rope_scaling"),
        ("gemma", {"rope_parameters": {"sliding_attention": {}, "full_attention": YARN}}, "rope_parameters"),
        ("llama", {"rope_parameters": {"rope_type": "default"}, "rope_scaling": YARN}, "rope_scaling"),
        ("llama", {"rope_scaling": {"type": "llama3"}}, "llama3"),
        ("llama", {"attention_bias": True}, "attention_bias"),
        ("llama", {"mlp_bias": True}, "mlp_bias"),
        ("llama", {"hidden_size": None}, "hidden_size"),
        ("llama", {"num_key_value_heads": 3}, "num_key_value_heads"),
        ("llama", {"num_attention_heads": "4"}, "num_attention_heads"),
        ("llama", {"rope_theta": float("inf")}, "rope_theta"),
        ("gemma", {"sliding_window": 0}, "sliding_window"),
        ("gemma", {"head_dim": 32.5}, "head_dim"),
    ],
)
def test_an_unsupported_setting_is_refused_by_name_before_any_weight_is_read(tmp_path, exported, kind, settings, named):
    (tmp_path / "config.json").write_text(json.dumps(tiny.CONFIGS[kind] | settings))
    with pytest.raises(edgecall.Error, match=named):
        exported(tmp_path)


NORM = "model.norm.weight"
DAMAGE = {
    "model.safetensors": [
        (lambda tensors: tensors.pop(NORM), "norm.weight is missing"),
        (lambda tensors: tensors.update({NORM: tensors[NORM][:5]}), "norm has shape"),
        (lambda tensors: tensors.update({NORM: tensors[NORM].astype(np.int8)}), "is I8"),
        (lambda tensors: tensors[NORM].fill(np.nan), "NaN"),
    ],
    "tokenizer.json": [
        (lambda file: file["model"].update(type="Unigram"), "Unigram"),
        (lambda file: file.update(normalizer={"type": "NFKC"}), "NFKC"),
        (lambda file: file["added_tokens"][-2].update(lstrip=True), "stripped"),
        (lambda file: file["added_tokens"][4].update(content="<turn>"), "chat layout"),
        (lambda file: file.pop("model"), "tokenizer.json"),
    ],
}


@pytest.mark.parametrize(("file", "change", "cause"), [(file, *case) for file in DAMAGE for case in DAMAGE[file]])
def test_unusable_content_is_named(tmp_path, exported, file, change, cause):
    folder = tiny.checkpoint(tmp_path / "source", dtype=np.float32)
    edit(folder / file, change)
    with pytest.raises(edgecall.Error, match=cause):
        exported(folder)


@pytest.mark.parametrize("shards", [1, 2])
def test_a_missing_or_cut_file_is_named(tmp_path, exported, shards):
    folder = tiny.checkpoint(tmp_path / "source", shards=shards)
    for file in sorted(folder.iterdir()):
        good = file.read_bytes()
        file.write_bytes(good[: len(good) // 2])
        with pytest.raises(edgecall.Error, match=file.name):
            exported(folder)
        file.unlink()
        with pytest.raises(edgecall.Error, match=file.name.removesuffix(".index.json")):
            exported(folder)
        file.write_bytes(good)


def test_a_file_or_a_mistyped_folder_as_the_source(tiny_checkpoint, exported):
    with pytest.raises(edgecall.Error, match="is a file"):
        exported(tiny_checkpoint / "config.json")
    with pytest.raises(edgecall.Error, match="neither a folder nor a hub name"):
        exported(tiny_checkpoint / "mistyped")


def test_an_unknown_precision_is_refused(tiny_checkpoint, tmp_path):
    with pytest.raises(edgecall.Error, match="int3"):
        export(tiny_checkpoint, tmp_path / "bundle", precision="int3")


def test_a_gemma_bundle_carries_gemmas_terms_and_its_control_ids(tiny_bundle):
    assert "Gemma Terms of Use" in (tiny_bundle / "NOTICE").read_text()
    vocabulary = tiny.tokenizer("native")["model"]["vocab"]
    controls = edgecall.load(tiny_bundle).manifest.controls
    assert controls == {name: vocabulary[name] for name in text.SPELLINGS["gemma"].values()}
