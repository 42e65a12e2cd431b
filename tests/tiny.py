"""Tiny checkpoints with seeded random weights and small, real BPE tokenizers."""

import json
import re
import zlib
from collections import Counter, defaultdict
from functools import cache
from itertools import pairwise
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

import edgecall

VOCABULARY = 1280

_COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 16384,
}
_GEMMA = _COMMON | {
    "model_type": "gemma3_text",
    "head_dim": 32,
    "query_pre_attn_scalar": 48,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    "rope_theta": 500000.0,
    "rope_local_base_freq": 5000.0,
    "eos_token_id": 1,
}
# "native" has FunctionGemma's control tokens, its window and its single key head; "gemma" has none of them.
CONFIGS = {
    "native": _GEMMA | {"sliding_window": 512, "num_key_value_heads": 1},
    "gemma": _GEMMA | {"sliding_window": 24},
    "llama": _COMMON
    | {
        "model_type": "llama",
        "hidden_size": 128,
        "rope_theta": 100000.0,
        "rms_norm_eps": 1e-5,
        "tie_word_embeddings": False,
        "eos_token_id": 2,
    },
}
FUNCTION_TOKENS = [
    *(f"<{edge}_function_{part}>" for part in ("declaration", "call", "response") for edge in ("start", "end")),
    "<escape>",
]


def checkpoint(folder, kind="native", *, dtype=ml_dtypes.bfloat16, shards=1, **settings):
    """Writes a Hugging Face folder of one of `CONFIGS`, changed by `settings`. A setting of None is left out."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    config = {key: value for key, value in (CONFIGS[kind] | settings).items() if value is not None}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer(kind)))
    tensors = {name: values.astype(dtype) for name, values in weights(config).items()}
    if shards == 1:
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        return folder
    places = {name: f"model-{i % shards + 1:05}-of-{shards:05}.safetensors" for i, name in enumerate(tensors)}
    for file in set(places.values()):
        save_file({name: tensors[name] for name in tensors if places[name] == file}, folder / file, {"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))
    return folder


def seeded(name, shape, bound):
    """Values within ±bound that depend on nothing else. With a power of two, bf16 and fp16 hold them exactly."""
    random = np.random.RandomState(zlib.crc32(name.encode()))  # unlike Generator's, this stream never changes
    return (random.randint(-127, 128, shape) * (bound / 128)).astype(np.float32)


def weights(config):
    gemma = config["model_type"] == "gemma3_text"
    hidden, inner, heads = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
    size = config.get("head_dim", hidden // heads)
    queries, keys = heads * size, config["num_key_value_heads"] * size
    tensors = {}

    def matrix(module, *shape, bound=1 / 4):
        tensors[f"{module}.weight"] = seeded(module, shape, bound)

    def gain(module, width, typical=1):
        values = np.round(seeded(module, width, 1 / 2) * 16 + 16) / 16 * typical
        tensors[f"{module}.weight"] = values - np.float32(gemma)

    matrix("model.embed_tokens", config["vocab_size"], hidden, bound=1 / 2)
    for at in (f"model.layers.{index}." for index in range(config["num_hidden_layers"])):
        for part, rows in {"q": queries, "k": keys, "v": keys}.items():
            matrix(f"{at}self_attn.{part}_proj", rows, hidden)
        matrix(f"{at}self_attn.o_proj", hidden, queries, bound=1 / 8)
        matrix(f"{at}mlp.gate_proj", inner, hidden)
        matrix(f"{at}mlp.up_proj", inner, hidden)
        matrix(f"{at}mlp.down_proj", hidden, inner, bound=1 / 8)
        gain(f"{at}input_layernorm", hidden)
        # Large gains after each block keep a tied head from simply repeating its input.
        gain(f"{at}post_attention_layernorm", hidden, 8 if gemma else 1)
        if gemma:
            gain(f"{at}pre_feedforward_layernorm", hidden)
            gain(f"{at}post_feedforward_layernorm", hidden, 8)
            gain(f"{at}self_attn.q_norm", size)
            gain(f"{at}self_attn.k_norm", size)
    gain("model.norm", hidden)
    if not config.get("tie_word_embeddings", gemma):
        matrix("lm_head", config["vocab_size"], hidden, bound=1 / 2)
    return tensors


def tokenizer(kind):
    """The content of a tokenizer.json: SmolLM2's kind for "llama", else Gemma's."""
    return _byte_level() if kind == "llama" else _sentencepiece(kind == "native")


def _sentencepiece(native):
    special = ["<pad>", "<eos>", "<bos>", "<unk>", "<start_of_turn>", "<end_of_turn>"]
    # As in Gemma, these are added tokens that are not flagged special, and one special token lies past the table.
    plain = [*(FUNCTION_TOKENS if native else (f"<unused{n}>" for n in range(7))), "<b>", "\n", "\n\n", "▁▁", "▁▁▁▁"]
    letters = [chr(code) for code in range(33, 127)] + list("▁äöüßé的是了")
    names = special + plain + [f"<0x{byte:02X}>" for byte in range(256)] + letters
    words = (word.replace(" ", "▁") for word in _words() if set(word) <= {" ", *letters})
    merges, vocabulary = _train(tuple(words), tuple(names))
    return _file(
        vocabulary | {"<image_soft_token>": VOCABULARY},
        special=[*special, "<image_soft_token>"],
        plain=plain,
        normalizer={"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        pre_tokenizer={"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": False},
        model={"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True, "vocab": vocabulary, "merges": merges},
    )


def _byte_level():
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<repo_name>"]
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    letter = {byte: chr(byte) for byte in printable} | {byte: chr(256 + n) for n, byte in enumerate(others)}
    words = (word.encode().decode("latin-1").translate(letter) for word in _words())
    merges, vocabulary = _train(tuple(words), (*special, *letter.values()))
    steps = [
        {"type": "Digits", "individual_digits": True},
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},
    ]
    return _file(
        vocabulary,
        special=special,
        plain=[],
        normalizer=None,
        pre_tokenizer={"type": "Sequence", "pretokenizers": steps},
        model={"byte_fallback": False, "vocab": vocabulary, "merges": [" ".join(pair) for pair in merges]},
    )


def _file(ids, *, special, plain, model, **steps):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [{"id": ids[name], "content": name, **flags, "special": name in special} for name in special + plain]
    unset = dict.fromkeys(("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"))
    return {
        "version": "1.0",
        **dict.fromkeys(("truncation", "padding", "post_processor", "decoder")),
        "added_tokens": sorted(added, key=lambda token: token["id"]),
        **steps,
        "model": {"type": "BPE", **unset, "fuse_unk": False, "ignore_merges": False, **model},
    }


@cache
def _words():
    package = Path(edgecall.__file__).parent
    files = [package / "quant/text/calibration.txt", package / "bench/workloads/tools.jsonl"]
    text = "".join(file.read_text("utf-8")[:20000] for file in files)
    return re.findall(r" ?[^\W\d_]{1,12}| ?[^\w\s]{1,3}", text + "STRING OBJECT call response declaration" * 20)


@cache
def _train(words, names):
    """Byte-pair encoding: the merges, and a vocabulary that begins with `names`."""
    vocabulary, merges = {name: token for token, name in enumerate(names)}, []
    counts, pairs, places = Counter(words), Counter(), defaultdict(list)
    splits = {word: list(word) for word in counts}

    def tally(word, sign):
        for pair in pairwise(splits[word]):
            pairs[pair] += sign * counts[word]
            places[pair].append(word)

    for word in counts:
        tally(word, 1)
    while len(vocabulary) < VOCABULARY:
        left, right = best = max(pairs, key=pairs.get)
        merges.append([left, right])
        vocabulary.setdefault(left + right, len(vocabulary))
        for word in dict.fromkeys(places.pop(best)):
            tally(word, -1)
            joined = []
            for part in splits[word]:
                joined.append(joined.pop() + part if joined[-1:] == [left] and part == right else part)
            splits[word] = joined
            tally(word, 1)
    return merges, vocabulary
