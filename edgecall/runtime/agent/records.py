"""What goes into a request and what comes out of it."""

import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from edgecall.runtime.agent import limits
from edgecall.runtime.agent.results import Result
from edgecall.runtime.agent.wording import DECLINED
from edgecall.runtime.contract import Decoder, Prompt, Sampling
from edgecall.runtime.errors import Cancelled, Error
from edgecall.runtime.wire.records import Call

Kind = Literal["call", "ask", "confirm", "answer", "declined"]
Event = Call | Result | str  # a call about to run, its result, or the next piece of the reply's text


@dataclass(frozen=True)
class Options:
    """The keyword arguments of one request."""

    tool_choice: str = "auto"  # "required", "none" or a tool's name
    parallel: bool = True
    facts: str = ""  # what the model should know now, such as the time
    max_tokens: int = 1024  # of each thing that the model writes
    sampling: Sampling | None = None
    cancel: threading.Event | None = None
    on_event: Callable[[Event], object] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.max_tokens, int) or self.max_tokens < 1:
            raise Error(f"max_tokens must be a whole number from 1 up, not {self.max_tokens!r}.")
        for name, met, wanted in (
            ("tool_choice", isinstance(self.tool_choice, str), "text"),
            ("parallel", isinstance(self.parallel, bool), "True or False"),
            ("facts", isinstance(self.facts, str), "text"),
            ("sampling", isinstance(self.sampling, Sampling | None), "an edgecall.Sampling"),
            ("cancel", self.cancel is None or hasattr(self.cancel, "is_set"), "a threading.Event"),
            ("on_event", self.on_event is None or callable(self.on_event), "a function"),
        ):
            if not met:
                raise Error(f"{name} must be {wanted}, not {getattr(self, name)!r:.80}.")
        if len(self.facts) > limits.FACTS_CHARACTERS:
            raise Error(f"The facts have {len(self.facts):,} characters. Shorten them to {limits.FACTS_CHARACTERS:,}.")

    def after_calls(self) -> Options:
        """The options once the calls that `tool_choice` demanded have been made."""
        return replace(self, tool_choice="auto" if self.tool_choice in ("auto", "required") else "none")

    def raise_if_cancelled(self) -> None:
        if self.cancel and self.cancel.is_set():
            raise Cancelled("The request was cancelled.")


@dataclass(frozen=True)
class Objection:
    """Why the calls of a turn may not run. One that names a call and its argument can be met by asking the user."""

    reason: str  # for the developer, and for the model's second try
    call: Call | None = None
    argument: str = ""
    text: str = DECLINED  # for the user, unless it can be met by asking


@dataclass(frozen=True)
class Step:
    """What the model wrote in one go, or what the guards have made of that. With objections, no call may run."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    objections: tuple[Objection, ...] = ()
    confidence: float = 1.0
    chances: tuple[dict[str, float], ...] = ()  # per call: of each value, and under "" of the tool
    truncated: bool = False
    verbatim: str = ""
    refused: bool = False  # the user's words forbid the calls, so no other try is made
    unexplained: frozenset[int] = frozenset()  # where the request's words start that the calls do not account for

    @property
    def only_lacks_values(self) -> bool:
        return bool(self.objections) and all(each.call for each in self.objections)


@dataclass(frozen=True)
class Decision:
    """What to do next with a transcript. `calls` are cleared to run only if `kind` is "call"."""

    kind: Kind
    text: str = ""
    calls: tuple[Call, ...] = ()
    confidence: float = 1.0
    reason: str = ""
    truncated: bool = False
    verbatim: str = ""  # the calls as a prompted model wrote them


class Usage:
    """The time and the tokens that a request took, over all of its steps."""

    def __init__(self, model: Decoder) -> None:
        self._model = model
        self._start = time.perf_counter()
        self.prompts: list[Prompt] = []
        self.output_tokens = 0
        self.first_token_seconds = 0.0
        self.decision_seconds = 0.0  # until the first calls were cleared, or we knew that there were none
        self.tool_seconds = 0.0
        self.seconds = 0.0

    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    def count_token(self) -> None:
        self.output_tokens += 1
        self.first_token_seconds = self.first_token_seconds or self.elapsed()

    # Prompts are counted only on demand, since that takes longer than the rest of the agent's work.
    @property
    def prefix_tokens(self) -> int:
        """The part of `prompt_tokens` that holds the instructions and tools, which the model computes once."""
        return sum(_prefix_length(weakref.ref(self._model), prompt.prefix) for prompt in self.prompts)

    @property
    def prompt_tokens(self) -> int:
        return self.prefix_tokens + sum(len(self._model.encode(prompt.rest)) for prompt in self.prompts)

    def to_dict(self) -> dict[str, float]:
        tokens = ("prompt_tokens", "prefix_tokens", "output_tokens")
        times = ("first_token_seconds", "decision_seconds", "tool_seconds", "seconds")
        return {name: getattr(self, name) for name in tokens + times}


@lru_cache(maxsize=32)
def _prefix_length(reference: weakref.ref[Decoder], prefix: bytes) -> int:
    """The reference is weak, so that the cache keeps no model in memory."""
    return len(model.encode(prefix)) if (model := reference()) else 0


@dataclass(frozen=True)
class Reply:
    """The outcome of one request."""

    kind: Kind
    text: str
    calls: tuple[Call, ...]  # only those cleared to run, or run
    confidence: float
    usage: Usage = field(compare=False, repr=False)
    results: tuple[Result, ...] = ()  # of the calls that were run, which come first in `calls`
    held: tuple[Call, ...] = ()  # not run: they lack a value or a yes, or were declined
    reason: str = ""  # why calls were held, for the developer
    truncated: bool = False  # the model ran out of tokens
    error: Exception | None = None  # what stopped the request after some of its calls had run

    @property
    def awaiting(self) -> tuple[Call, ...]:
        """The cleared calls that nothing has run yet: they are for the application."""
        return self.calls[len(self.results) :]

    def to_dict(self) -> dict[str, Any]:
        """The reply as JSON data."""
        return {
            "kind": self.kind,
            "text": self.text,
            "calls": [asdict(call) for call in self.calls],
            "confidence": self.confidence,
            "results": [{"id": each.call.id, "outcome": each.outcome, "value": each.data} for each in self.results],
            "held": [asdict(call) for call in self.held],
            "reason": self.reason,
            "truncated": self.truncated,
            "error": str(self.error) if self.error else None,
            "usage": self.usage.to_dict(),
        }
