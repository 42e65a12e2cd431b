"""A checkpoint's tokenizer.json as the tables that the runtime maps into memory."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgecall.runtime import text
from edgecall.runtime.errors import Error
from edgecall.runtime.model.arrays import Array, Ints
from edgecall.runtime.model.tokenizer import CUTS, KEY_BYTES, Vocabulary

_SPACE_MARK = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
# Byte-level BPE spells a printable byte as itself, and the others as U+0100 onwards.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = dict(enumerate(sorted(set(range(256)) - set(_PRINTABLE)), 256))


@dataclass(frozen=True)
class Tokens:
    """All that a bundle stores of a tokenizer."""

    vocabulary: Vocabulary
    recipe: dict[str, Any]
    layout: str
    controls: dict[str, int]  # by spelling


def convert(source: dict[str, Any], size: int, stops: Container[int]) -> Tokens:
    """`source` is tokenizer.json, `size` the number of embedding rows and `stops` the checkpoint's end-of-text ids."""
    model, spell = source["model"], _speller(source)
    added = {token["id"]: token for token in source["added_tokens"] if token["id"] < size}
    names = [""] * size
    for name, token in [*model["vocab"].items(), *((entry["content"], token) for token, entry in added.items())]:
        if token < size:
            names[token] = name
    ids = {name: token for token, name in enumerate(names)}
    layout = _layout(ids)
    controls = {ids[name]: control for control, name in text.SPELLINGS[layout].items() if name in ids}

    pieces = [spell(name, token in added) for token, name in enumerate(names)]
    # Of two tokens for one byte, the "<0x41>" kind has the longer name.
    singles = sorted((len(names[token]), token) for token, piece in enumerate(pieces) if len(piece) == 1)
    alphabet = {pieces[token]: token for _, token in singles}
    hidden = {token for token, entry in added.items() if entry["special"]} | controls.keys()
    for token, piece in enumerate(pieces):
        if token in hidden or max(piece, default=0) >= text.CONTROLS[0]:
            pieces[token] = b""
    order = sorted((token for token, piece in enumerate(pieces) if piece), key=pieces.__getitem__)
    keys = np.array([pieces[token] for token in order], f"S{KEY_BYTES}").view(">u8").astype(np.uint64)
    for token, piece in ({token: text.EOS for token in hidden if token in stops} | controls).items():
        pieces[token] = piece

    plain_added = [entry for token, entry in added.items() if token not in hidden]
    if odd := [e["content"] for e in plain_added if e["lstrip"] or e["rstrip"] or e["single_word"] or e["normalized"]]:
        raise Error(f"The added token {odd[0]!r} is stripped or normalised, which is not supported. Mark it special.")
    recipe = {
        "version": source["version"],
        "normalizer": source["normalizer"],
        "pre_tokenizer": source["pre_tokenizer"],
        "added_tokens": [entry["id"] for entry in plain_added],
        "alphabet": {names[token]: token for token in alphabet.values()},
        "model": {key: value for key, value in model.items() if key not in ("vocab", "merges")} | {"unk_token": None},
    }
    tables = (*_pack(pieces), *_pack([name.encode() for name in names]), np.array(order, np.int32), keys)
    vocabulary = Vocabulary(*tables, *_merges(model["merges"], ids, size))
    return Tokens(vocabulary, recipe, layout, {names[token]: token for token in controls})


def _speller(source: dict[str, Any]) -> Callable[[str, bool], bytes]:
    """The function from a token's name, and whether it is an added token, to the bytes that it stands for."""

    def sentencepiece(name: str, added: bool) -> bytes:
        byte = _BYTE_TOKEN.fullmatch(name)
        return bytes.fromhex(byte[1]) if byte else name.replace("▁", " ").encode()

    def byte_level(name: str, added: bool) -> bytes:
        return name.encode() if added else name.translate(_BYTE_OF).encode("latin-1")

    model, splitter = source["model"], source["pre_tokenizer"] or {}
    if model["type"] == "BPE" and not model.get("continuing_subword_prefix") and not model.get("end_of_word_suffix"):
        if source["normalizer"] == _SPACE_MARK and model.get("byte_fallback"):
            return sentencepiece
        last = splitter.get("pretokenizers", [splitter])[-1]
        if source["normalizer"] is None and last.get("type") == "ByteLevel" and not last["add_prefix_space"]:
            return byte_level
    raise Error(
        f"The tokenizer ({model['type']} with normalizer {source['normalizer']}) is not supported. "
        "Use Gemma's tokenizer, or a byte-level BPE without a normalizer or an added prefix."
    )


def _layout(ids: dict[str, int]) -> str:
    for layout, spellings in text.SPELLINGS.items():
        if spellings[text.TURN_START] in ids and spellings[text.TURN_END] in ids:
            return layout
    known = " or ".join(spellings[text.TURN_START] for spellings in text.SPELLINGS.values())
    raise Error(f"The chat layout is not supported: the vocabulary has no {known}. Use a Gemma or ChatML model.")


def _starts(lengths: Any) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


def _pack(strings: list[bytes]) -> tuple[Array, Ints]:
    return np.frombuffer(b"".join(strings), np.uint8), _starts([len(string) for string in strings])


def _merges(merges: list[Any], ids: dict[str, int], size: int) -> tuple[Ints, Ints]:
    pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]
    if len(pairs) * CUTS >= 1 << 31 or any(len(left) >= CUTS for left, _ in pairs):
        raise Error("The tokenizer has over 2 million merges, or a token of over 1,000 letters. Use a smaller one.")
    rows = [(ids[a + b], rank * CUTS + len(a)) for rank, (a, b) in enumerate(pairs) if a + b in ids]
    table = np.array(rows, np.int32).reshape(-1, 2)
    table = table[table[:, 0].argsort(kind="stable")]
    return table[:, 1].copy(), _starts(np.bincount(table[:, 0], minlength=size))
