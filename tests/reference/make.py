"""Records the reference values. It needs torch, transformers, peft and ml_dtypes, so give it its own environment:

PYTHONPATH=.:tests python -m reference.make tiny adapters
PYTHONPATH=.:tests EDGECALL_TEST_MODELS=DIR python -m reference.make real
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import peft
import tiny
import tokenizers
import torch
import transformers
from huggingface_hub import snapshot_download
from reference.values import ADAPTER_IDS, FOLDER, LENGTHS, TINY_IDS, summary, trained
from safetensors.numpy import load_file

import edgecall

PATTERNS = {"alpha_pattern": {"v_proj": 3, "layers.1.mlp.up_proj": 20}, "rank_pattern": {"q_proj": 2}}
ADAPTERS = {
    "all_linear": ("gemma", {"target_modules": "all-linear"}),
    "rslora_patterns": ("llama", {"target_modules": ["q_proj", "v_proj", "up_proj"], "use_rslora": True, **PATTERNS}),
    "saved_tables": ("gemma", {"modules_to_save": ["embed_tokens", "lm_head", "input_layernorm"]}),
    "saved_embedding": ("gemma", {"modules_to_save": ["embed_tokens"]}),
    "saved_embedding_tied": ("gemma", {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
    "embedding_lora": ("gemma", {"target_modules": ["embed_tokens"]}),
    "embedding_lora_tied": ("gemma", {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
    "head_lora": ("gemma", {"target_modules": ["lm_head"]}),
    "token_rows": ("gemma", {"trainable_token_indices": [7, 3, 6]}),
    "token_rows_untied": ("llama", {"trainable_token_indices": {"embed_tokens": [7, 3], "lm_head": [4]}}),
    "token_rows_untied_list": ("llama", {"trainable_token_indices": [7, 3]}),
}


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")


@torch.no_grad()
def logits(model, ids, lengths):
    rows = model.eval()(torch.tensor([ids]), logits_to_keep=torch.tensor(lengths) - 1).logits[0]
    return {length: summary(row.numpy()) for length, row in zip(lengths, rows, strict=True)}


def record_tiny(scratch):
    for kind in tiny.CONFIGS:
        model = load(tiny.checkpoint(scratch / kind, kind))
        yield kind, {"config": json.loads(model.config.to_json_string()), "logits": logits(model, TINY_IDS, LENGTHS)}


def record_real(scratch):
    prose = (Path(edgecall.__file__).parent / "bench/prose.txt").read_text("utf-8")
    smollm = snapshot_download("HuggingFaceTB/SmolLM2-360M-Instruct", allow_patterns=["*.json", "model.safetensors"])
    for name, folder in {"standin": Path(os.environ["EDGECALL_TEST_MODELS"], "standin"), "smollm": smollm}.items():
        ids = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").encode(prose * 2).ids[: max(LENGTHS)]
        yield name, {"ids": ids, "logits": logits(load(folder), ids, LENGTHS)}


def record_adapters(scratch):
    """The logits are those of the model as it was trained, before any merging."""
    for name, (kind, settings) in ADAPTERS.items():
        config = peft.LoraConfig(**{"r": 4, "lora_alpha": 6, "target_modules": ["o_proj"]} | settings)
        model = peft.get_peft_model(load(tiny.checkpoint(scratch / kind, kind)), config)
        known = tiny.weights(tiny.CONFIGS[kind])
        for parameter, values in model.named_parameters():
            if values.requires_grad:
                known[parameter] = trained(parameter, values.shape)
                values.data.copy_(torch.from_numpy(known[parameter]))
        model.save_pretrained(folder := scratch / name)
        saved = json.loads((folder / "adapter_config.json").read_bytes())
        tensors = load_file(folder / "adapter_model.safetensors")
        record = {
            "base": kind,
            "config": {key: value for key, value in saved.items() if value and key != "base_model_name_or_path"},
            "tensors": {key: origin(values, known) for key, values in tensors.items()},
            "logits": logits(model, ADAPTER_IDS, [len(ADAPTER_IDS)]),
        }
        yield name, record


def origin(values, known):
    """Which seeded tensor PEFT saved, so that the tests can make the file again."""
    return next(
        [name, other.shape, transposed]
        for name, other in known.items()
        for transposed in (False, True)
        if np.array_equal(other.T if transposed else other, values)
    )


if __name__ == "__main__":
    versions = {library.__name__: library.__version__ for library in (torch, transformers, peft)}
    for file in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            record = {"tiny": record_tiny, "real": record_real, "adapters": record_adapters}[file]
            entries = [("made with", versions), *record(Path(scratch))]
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries)
        (FOLDER / f"{file}.json").write_text(f"{{\n{lines}\n}}\n")
