"""What passes between the model and the code that steers it."""

import operator
import threading
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

from edgecall.runtime.errors import Error


class Prompt(NamedTuple):
    """Wire text in two parts. The model computes `prefix` once and keeps it; the cut lies between two tokens."""

    prefix: bytes
    rest: bytes


class Token(NamedTuple):
    """One generated token."""

    id: int
    piece: bytes  # wire text; it may hold part of a character
    probability: float  # over the whole vocabulary, before any constraint or sampling


@dataclass(frozen=True)
class Sampling:
    """Seeded sampling among the `top_k` likeliest tokens that the constraint allows."""

    temperature: float = 1.0
    top_k: int = 64
    top_p: float = 1.0
    seed: int | None = None

    def __post_init__(self) -> None:
        if not (_within(self.temperature, 1e30) and _within(self.top_p, 1)):
            raise Error(f"{self} is out of range: use temperature > 0 and 0 < top_p <= 1.")
        whole("top_k", self.top_k, 1)
        if self.seed is not None:
            whole("seed", self.seed, 0)


def _within(value: Any, most: float) -> bool:
    return hasattr(value, "__float__") and bool(0 < value <= most)


def whole(name: str, value: Any, least: int, most: int | None = None) -> int:
    """An option that must be a whole number, which may be one of numpy's."""
    if not hasattr(value, "__index__") or value < least or (most and value > most):
        span = f"from {least} to {most}" if most else f"of at least {least}"
        raise Error(f"{name} is {value!r:.60}. Give a whole number {span}.")
    return operator.index(value)


class Constraint(Protocol):
    """An immutable state of a grammar over wire text. A stop token is allowed only where its piece is."""

    def advance(self, piece: bytes) -> Self | None:
        """The state after `piece`, or None if no valid output goes on that way."""

    @property
    def finished(self) -> bool:
        """Whether the output is complete, so that decoding ends without waiting for a stop token."""

    def __hash__(self) -> int:
        """The tokens that a state allows are remembered."""


class Drafter(Protocol):
    """Guesses at what the model will write, which it verifies in one pass. A bad guess only costs time."""

    def guess(self, output: bytes) -> Iterable[tuple[float, bytes]]:
        """Mutually exclusive continuations of `output`, each with its chance. `output` only grows between calls."""


class Decoder(Protocol):
    """What the agent needs of a model."""

    @property
    def layout(self) -> str:
        """The turn layout: a key of `text.SPELLINGS`."""

    @property
    def native(self) -> bool:
        """Whether the vocabulary has FunctionGemma's control tokens."""

    @property
    def context(self) -> int:
        """The most tokens that a prompt and its output may have together."""

    @property
    def words(self) -> Mapping[str, Mapping[str, float]]:
        """The words that fine-tuning found for tools and their values, each with a weight from 0 to 1."""

    def encode(self, wire: bytes) -> list[int]:
        """The token ids of wire text."""

    def decode(
        self,
        prompt: Prompt,
        *,
        max_tokens: int,
        constraint: Constraint | None = None,
        drafter: Drafter | None = None,
        sampling: Sampling | None = None,
        cancel: threading.Event | None = None,
    ) -> Generator[Token]:
        """Tokens up to and including a stop token, or until the constraint is finished or the tokens run out."""
