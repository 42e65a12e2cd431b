"""Reads a transcript. A turn is one user message and all that follows it, up to the next."""

import itertools
import zlib
from collections.abc import Sequence

from edgecall.runtime.agent import limits
from edgecall.runtime.errors import Error
from edgecall.runtime.text import to_wire
from edgecall.runtime.wire.records import Call, Message


def user_message(text: str) -> Message:
    """A user's words as a message, if they can be a request."""
    if not isinstance(text, str):
        raise Error(f"A request must be text, not {type(text).__name__}.")
    if len(text) > limits.REQUEST_CHARACTERS:
        raise Error(f"The request has {len(text):,} characters. Shorten it to {limits.REQUEST_CHARACTERS:,} or fewer.")
    if not text.strip():
        raise Error("The request is empty. Say what you want done.")
    to_wire(text)
    return Message("user", text)


def system(messages: Sequence[Message]) -> list[Message]:
    """The system messages that a transcript opens with."""
    return list(itertools.takewhile(lambda message: message.role == "system", messages))


def request(messages: Sequence[Message]) -> str:
    """The user's latest words."""
    return next((message.content for message in reversed(messages) if message.role == "user"), "")


def turn_starts(messages: Sequence[Message]) -> list[int]:
    return [index for index, message in enumerate(messages) if message.role == "user"]


def steady_start(messages: Sequence[Message], starts: Sequence[int]) -> int:
    """Where to cut a long chat, among the older half of the turns that begin at `starts`.

    Each new cut has the model read the whole chat again. The turn with the least hash stays the same for many requests.
    """

    def rank(start: int) -> int:  # over a few messages, since people repeat a request
        return zlib.crc32(ascii([message.content for message in messages[start : start + 5]]).encode())

    return min(starts[: (len(starts) + 1) // 2], key=rank)


def rounds(messages: Sequence[Message]) -> list[tuple[Call, ...]]:
    """The calls made since the user last spoke, step by step."""
    start = max(turn_starts(messages), default=0)
    return [message.calls for message in messages[start:] if message.calls]


def latest_round(messages: Sequence[Message]) -> tuple[tuple[Call, ...], Sequence[Message]]:
    """The calls that the transcript ends with, if it does, and the results that they have so far."""
    end = len(messages)
    while end and messages[end - 1].role == "tool":
        end -= 1
    return (messages[end - 1].calls if end else ()), messages[end:]


def unanswered(messages: Sequence[Message]) -> tuple[Call, ...]:
    calls, results = latest_round(messages)
    return calls[len(results) :]
