"""The framing of turns, which all formats share."""

from collections.abc import Sequence
from typing import Any

from edgecall.runtime.errors import Error
from edgecall.runtime.text import TURN_END, TURN_START, to_wire
from edgecall.runtime.wire.records import Message

CLOSE = TURN_END + b"\n"
PARAGRAPH = b"\n\n"


def header(role: str) -> bytes:
    return TURN_START + role.encode() + b"\n"


def trimmed(content: Any) -> bytes:
    """A message's text. It starts with no whitespace, so no token joins it to the line break before it."""
    if not isinstance(content, str):
        raise Error(f"A message's content is a {type(content).__name__}. Give it as text.")
    return to_wire(content.strip())


def split_system(messages: Sequence[Message]) -> tuple[bytes, Sequence[Message]]:
    """The text of the leading system messages, and the messages after them."""
    count = next((index for index, message in enumerate(messages) if message.role != "system"), len(messages))
    return PARAGRAPH.join(filter(None, (trimmed(message.content) for message in messages[:count]))), messages[count:]
