"""The questions that wait for a yes. A client's transcript can say anything, so only what is kept here is run."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from edgecall.runtime.agent import limits, wording
from edgecall.runtime.agent.records import Decision, Options, Reply
from edgecall.runtime.wire.records import Message
from edgecall.serve.limits import REMEMBERED
from edgecall.serve.recent import Recent


class Question(NamedTuple):
    held: Decision
    messages: list[Message]  # up to the question, with the calls that the server ran and the client never saw
    options: Options
    deadline: float


class Confirmations:
    """Each belongs to one `owner`, and to the whole conversation that ends with its question."""

    def __init__(self) -> None:
        self._asked: Recent[Question | None] = Recent(REMEMBERED)  # None once it has been answered

    def open(self, owner: str, seen: Sequence[Message], reply: Reply, full: list[Message], options: Options) -> None:
        """Keeps a reply of kind "confirm". `seen` is the transcript as the client now has it, and `full` ours."""
        held = Decision("call", "", reply.held, reply.confidence)
        self._asked[_key(owner, seen)] = Question(held, full, options, time.time() + limits.CONFIRM_SECONDS)

    def take(self, owner: str, messages: Sequence[Message]) -> Question | None:
        """The question that the last message says yes or no to, with the decision that follows. Any words close it."""
        last = messages[-1]
        if last.role != "user" or not self._asked or (key := _key(owner, messages[:-1])) not in self._asked:
            return None
        question, self._asked[key] = self._asked[key], None
        if (yes := wording.consent(last.content)) is None:
            return None
        if question is None or time.time() > question.deadline:
            late = Decision("declined", wording.EXPIRED, reason="The question was already answered, or has expired.")
            return Question(late, list(messages), Options(), 0)
        refused = replace(question.held, kind="declined", text=wording.REFUSED, reason="The user said no.")
        return question if yes else question._replace(held=refused)


def _key(owner: str, messages: Sequence[Message]) -> bytes:
    spoken = [(message.role, str(message.content).split(), message.calls) for message in messages]
    return hashlib.sha256(ascii((owner, spoken)).encode()).digest()
