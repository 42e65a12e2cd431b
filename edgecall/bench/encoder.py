"""A bundle without its weights."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

from edgecall.runtime.contract import Prompt, Token
from edgecall.runtime.errors import TooLong
from edgecall.runtime.model.bundle import open_tokenizer, verify
from edgecall.runtime.text import RESPONSE_START, STOPS, is_native


class Encoder:
    """A `Decoder` that is enough to render and count prompts, on any machine and in little memory.

    A subclass with `generate` puts another runtime under our agent. It gets no constraint and no draft.
    """

    def __init__(self, bundle: Path) -> None:
        self.manifest = manifest = verify(bundle)
        self.layout = manifest.layout
        self.native = is_native(manifest.controls)
        self.context = manifest.geometry.context
        self.words: dict[str, Any] = {}  # only the guards use them
        self._tokenizer = open_tokenizer(bundle, manifest.layout, manifest.controls)

    def encode(self, wire: bytes) -> list[int]:
        return self._tokenizer.encode(wire)

    def decode(self, prompt: Prompt, *, max_tokens: int, **_: object) -> Generator[Token]:
        ids = self.encode(prompt.prefix) + self.encode(prompt.rest)
        if len(ids) >= self.context:
            raise TooLong(f"The prompt's {len(ids):,} tokens do not fit in the context. Use fewer tools.")
        stops = [self.encode(stop)[0] for stop in STOPS if self.native or stop != RESPONSE_START]
        tokens = self.generate(ids, min(max_tokens, self.context - len(ids)), stops)
        return (Token(token, self._tokenizer.piece(token), 1.0) for token in tokens)

    def generate(self, ids: list[int], max_tokens: int, stops: list[int]) -> list[int]:
        """The likeliest tokens after `ids`, up to and including one of `stops`."""
        raise NotImplementedError
