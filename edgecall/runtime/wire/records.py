"""The parts of a conversation, independent of how a format spells them."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Declaration:
    """A tool as the model sees it. `parameters` is its JSON Schema, or None if it gave none."""

    name: str
    description: str = ""
    parameters: dict[str, Any] | None = None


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
