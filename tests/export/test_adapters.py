"""Merging LoRA folders, against the logits of the PEFT models that saved them."""

import json

import numpy as np
import pytest
import tiny
from reference.values import ADAPTER_IDS, assert_matches, recorded, write_adapter
from safetensors.numpy import load_file, save_file

import edgecall


@pytest.mark.parametrize("name", [name for name in recorded("adapters") if name != "made with"])
def test_a_merged_adapter_matches_peft(tiny_checkpoints, tmp_path, exported, name):
    reference = recorded("adapters")[name]
    model = exported(tiny_checkpoints(reference["base"]), adapter=write_adapter(tmp_path / "adapter", name))
    assert_matches(model.logits(ADAPTER_IDS)[-1], reference["logits"][str(len(ADAPTER_IDS))])


def test_an_adapters_words_reach_the_model(tiny_checkpoints, tmp_path, exported):
    adapter, base = write_adapter(tmp_path / "adapter", "saved_tables"), tiny_checkpoints("gemma")
    (adapter / "words.json").write_text(json.dumps(words := {"heat": {"chilly": 0.5}}))
    assert exported(base, adapter=adapter).words == words
    (adapter / "words.json").write_text(json.dumps({"heat": ["chilly"]}))
    with pytest.raises(edgecall.Error, match="'heat' must map words to weights"):
        exported(base, adapter=adapter)


def test_an_adapter_may_bring_a_tokenizer_and_a_longer_embedding(tiny_checkpoints, tmp_path, exported):
    adapter = write_adapter(tmp_path / "adapter", "saved_tables")
    (adapter / "tokenizer.json").write_text(json.dumps(tiny.tokenizer("native")))
    tensors = load_file(file := adapter / "adapter_model.safetensors")
    save_file(
        {name: np.concatenate([t, t[:2]]) if len(t) == tiny.VOCABULARY else t for name, t in tensors.items()}, file
    )
    model = exported(tiny_checkpoints("gemma"), adapter=adapter)
    assert model.native
    logits = model.logits(ADAPTER_IDS)[-1]
    assert len(logits) == tiny.VOCABULARY + 2
    assert_matches(logits[:-2], recorded("adapters")["saved_tables"]["logits"][str(len(ADAPTER_IDS))])


@pytest.mark.parametrize(
    ("setting", "value", "named"),
    [
        ("peft_type", "IA3", "IA3"),
        ("use_dora", True, "use_dora"),
        ("lora_bias", True, "lora_bias"),
        ("use_rslora", "false", "use_rslora"),
        *(("lora_alpha", alpha, "lora_alpha") for alpha in ("16", None, float("nan"))),
        ("alora_invocation_tokens", [5], "alora_invocation_tokens"),
        ("kasa_config", {"beta": 1e-4}, "kasa_config"),
        *(
            ("init_lora_weights", start, "init_lora_weights")
            for start in ("pissa_niter_4", "OLoRA", "lora_ga", "astra")
        ),
    ],
)
def test_an_unsupported_setting_is_refused_by_name(tiny_checkpoints, tmp_path, exported, setting, value, named):
    with pytest.raises(edgecall.Error, match=named):
        exported(tiny_checkpoints("gemma"), adapter=write_adapter(tmp_path / "a", "all_linear", **{setting: value}))


@pytest.mark.parametrize("base", [{"num_hidden_layers": 2, "layer_types": None}, {"intermediate_size": 64}])
def test_another_models_adapter_is_refused(tmp_path, exported, base):
    with pytest.raises(edgecall.Error, match="its own base model"):
        exported(tiny.checkpoint(tmp_path / "b", "gemma", **base), adapter=write_adapter(tmp_path / "a", "all_linear"))


def test_an_adapter_and_its_base_given_in_each_others_place(tiny_checkpoint, tmp_path, exported):
    with pytest.raises(edgecall.Error, match="--adapter"):
        exported(write_adapter(tmp_path / "adapter", "all_linear"))
    with pytest.raises(edgecall.Error, match=r"adapter_config\.json"):
        exported(tiny_checkpoint, adapter=tiny_checkpoint)
