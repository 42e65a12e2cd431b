"""The parts of a conversation, independent of how a format spells them."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from edgecall.runtime.errors import Error
from edgecall.runtime.text import to_wire
from edgecall.runtime.wire.schema import Shape, resolve

FACTS = "facts"  # the `name` of a system message that may change with each request

_NAME = re.compile(r"[\w./:-]{1,128}")


def check_name(name: str) -> str:
    """A tool's name, if both formats can spell it."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise Error(f"{name!r:.140} cannot be a tool's name. Use 1 to 128 letters, digits and any of _ - . : /")
    return name


@dataclass(frozen=True)
class Declaration:
    """A tool as the model sees it. `parameters` is its JSON Schema, or None if it gave none."""

    name: str
    description: str = ""
    parameters: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        check_name(self.name)
        if not isinstance(self.description, str):
            raise Error(f"Tool {self.name!r}: the description is a {type(self.description).__name__}. Make it text.")
        to_wire(self.description)

    @cached_property
    def shape(self) -> Shape:
        """The arguments' outline; `shape.schema` is the standard JSON Schema to validate them with."""
        try:
            return resolve(self.parameters)
        except Error as error:
            raise Error(f"Tool {self.name!r}: {error}") from None


@dataclass(frozen=True)
class Call:
    """A request to run one tool."""

    name: str
    arguments: dict[str, Any]
    id: str = ""


@dataclass(frozen=True)
class Message:
    """One entry of a transcript. A tool's `content` is any JSON value; every other role's is text."""

    role: Literal["system", "user", "assistant", "tool"]
    content: Any = ""
    calls: tuple[Call, ...] = ()  # of an assistant
    name: str = ""  # of the tool that gave this result
    verbatim: str = ""  # an assistant's turn as the model wrote it, which the prompted format shows again


class Span(NamedTuple):
    """The bytes `output[start:end]`."""

    start: int
    end: int


@dataclass(frozen=True)
class CallSpans:
    """Where a call and its parts stand in the output. A string's span includes its quotes."""

    whole: Span
    name: Span
    values: dict[str, Span]  # per top-level argument


@dataclass(frozen=True)
class Turn:
    """What a model wrote. With an `error`, it began a call that is cut off or malformed, and there are no calls."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    error: str | None = None
    spans: tuple[CallSpans, ...] = ()  # one per call
    verbatim: str = ""

    @property
    def message(self) -> Message:
        """This turn as an entry of the transcript."""
        return Message("assistant", self.text, self.calls, verbatim=self.verbatim)
