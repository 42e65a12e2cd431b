"""A checkpoint's vocabulary as the runtime will read it after the export."""

import re
from typing import Any

from edgecall.export.checkpoint import Checkpoint
from edgecall.export.source import read_json
from edgecall.export.vocabulary import convert
from edgecall.runtime import text
from edgecall.runtime.errors import Error
from edgecall.runtime.model.tokenizer import Tokenizer

_LAST_UNUSED = 46  # FunctionGemma's control tokens took the places of Gemma 3's <unused40> to <unused46>


class Reader:
    """What the agent needs of a model to write a prompt. With `native`, the vocabulary gets the control tokens."""

    def __init__(self, checkpoint: Checkpoint, native: bool = False) -> None:
        tokens, geometry = checkpoint.tokens, checkpoint.config.geometry
        self.new_tokenizer: dict[str, Any] | None = None  # the tokenizer.json that the adapter must bring
        if native and not text.is_native(tokens.controls):
            self.new_tokenizer = _with_controls(checkpoint)
            tokens = convert(self.new_tokenizer, geometry.vocabulary_size, ())
        self.layout = tokens.layout
        self.native = text.is_native(tokens.controls)
        self.context = geometry.context
        spellings = text.SPELLINGS[self.layout].items()
        self.controls = {control: tokens.controls[name] for control, name in spellings if name in tokens.controls}
        self.encode = Tokenizer(tokens.vocabulary, tokens.recipe, self.controls).encode

    @property
    def taught(self) -> list[int]:
        """The embedding rows to train. A base model has never seen the turn tokens either."""
        known = (text.BOS, text.EOS)
        return sorted(token for control, token in self.controls.items() if self.new_tokenizer and control not in known)


def _with_controls(checkpoint: Checkpoint) -> dict[str, Any]:
    source = read_json(checkpoint.folder / "tokenizer.json")
    wanted = [name for name in text.SPELLINGS["gemma"].values() if name not in checkpoint.tokens.controls]
    spare = [
        entry
        for entry in sorted(source["added_tokens"], key=lambda entry: entry["id"])
        if (unused := re.fullmatch(r"<unused(\d+)>", entry["content"])) and int(unused[1]) <= _LAST_UNUSED
    ]
    if checkpoint.tokens.layout != "gemma" or not checkpoint.config.tied or len(spare) < len(wanted):
        raise Error(
            f"{checkpoint.name} cannot learn the native format, which needs Gemma 3's <unused> tokens and its tied "
            "head. Leave out --native."
        )
    for entry, name in zip(spare[-len(wanted) :], wanted, strict=True):
        source["model"]["vocab"].pop(entry["content"], None)
        source["model"]["vocab"][name] = entry["id"]
        entry["content"] = name
    return source
