"""What came of a call, for the application and for the model."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from edgecall.runtime.agent import limits
from edgecall.runtime.wire.records import Call, Message


@dataclass(frozen=True)
class Result:
    """The outcome of one call. It is "unknown" if we stopped waiting, so the tool may or may not have acted."""

    call: Call
    value: Any = None  # what the tool returned
    outcome: Literal["ok", "failed", "unknown"] = "ok"
    error: str = ""
    seconds: float = field(default=0.0, compare=False)
    data: Any = field(init=False, repr=False)  # the value or the error as JSON, before a later call can change it

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", plain(self.value if self.outcome == "ok" else {"error": self.error}))

    @classmethod
    def failure(cls, call: Call, error: BaseException, seconds: float = 0.0) -> Result:
        return cls(call, outcome="failed", error=f"{type(error).__name__}: {error}", seconds=seconds)

    @classmethod
    def unknown(cls, call: Call, why: str, seconds: float = 0.0) -> Result:
        return cls(call, outcome="unknown", error=f"Outcome unknown: {why}.", seconds=seconds)

    @property
    def message(self) -> Message:
        """The result as the model sees it."""
        return Message("tool", shortened(self.data), name=self.call.name)


def plain(value: Any) -> Any:
    """Any Python value as JSON data. It does not fail, since the tool has already acted."""
    try:
        try:
            text = json.dumps(value, ensure_ascii=False, default=_convert)
        except TypeError:  # keys such as dates
            text = json.dumps(_convert(value), ensure_ascii=False)
        return json.loads(text.encode(errors="replace"), parse_constant=str)  # JSON has no lone surrogates and no NaN
    except Exception:  # cycles, or an object's own code
        import reprlib

        writer = reprlib.Repr()
        writer.maxdict = writer.maxlist = writer.maxstring = writer.maxother = limits.RESULT_CHARACTERS
        writer.maxlevel = 3
        return writer.repr(value).encode(errors="replace").decode()


def from_text(text: str) -> Any:
    """A result that came as text: the value that it spells if it is JSON, or else the text."""
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text


def shortened(data: Any) -> Any:
    """JSON data as it is, or as text with a visible marker if it is too long or too deep to show."""
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    if (excess := len(text) - limits.RESULT_CHARACTERS) > 0:
        return f"{text[: limits.RESULT_CHARACTERS]} [cut: {excess} more characters]"
    return data if _fits(data, limits.RESULT_DEPTH) else text


def _fits(data: Any, depth: int) -> bool:
    if not isinstance(data, dict | list):
        return True
    return depth > 0 and all(_fits(item, depth - 1) for item in (data.values() if isinstance(data, dict) else data))


def _convert(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy
        return value.tolist()
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, fallback=lambda part: part.tolist() if hasattr(part, "tolist") else str(part))
