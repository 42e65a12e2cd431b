"""What a client's transcript lacks, or cannot be trusted with: the calls that we ran, and those that await a yes."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from edgecall.runtime.agent import limits, wording
from edgecall.runtime.agent.records import Decision, Reply
from edgecall.runtime.wire.records import Message
from edgecall.serve.limits import REMEMBERED
from edgecall.serve.recent import Recent

_LATE = Decision("declined", wording.EXPIRED, reason="The question was already answered, or has expired.")


@dataclass
class _Reply:
    """What lay behind one reply."""

    steps: list[Message]  # the calls that we ran, and their results
    settles: bool  # it followed a yes or a no, which with its question is no part of the model's transcript
    held: Decision | None  # the calls that it asked about
    deadline: float  # for the yes; 0 once the user has said anything


class Restored(NamedTuple):
    messages: list[Message]
    decision: Decision | None  # if the last message was a yes or a no to our question


class History:
    """Each entry belongs to one `owner`, and to the whole conversation up to its reply."""

    def __init__(self) -> None:
        self._replies: Recent[_Reply] = Recent(REMEMBERED)

    def keep(self, owner: str, seen: Sequence[Message], reply: Reply, steps: list[Message], settles: bool) -> None:
        """`seen` is the transcript as the client will have it, with this reply last."""
        held = Decision("call", "", reply.held, reply.confidence) if reply.kind == "confirm" else None
        if steps or settles or held:
            self._replies[_keys(owner, seen)[-1]] = _Reply(steps, settles, held, time.time() + limits.CONFIRM_SECONDS)

    def restore(self, owner: str, seen: Sequence[Message]) -> Restored:
        """The transcript as a chat would have it. This closes the question that the last message follows."""
        replies = [self._replies.get(key) for key in _keys(owner, seen)]
        messages: list[Message] = []
        for message, reply in zip(seen, replies, strict=True):
            if reply and reply.settles:
                del messages[-2:]
            messages += [*(reply.steps if reply else ()), message]
        decision = _settle(replies[-2], seen[-1].content) if replies[-2] and seen[-1].role == "user" else None
        return Restored(messages[:-2] if decision else messages, decision)


def _settle(asked: _Reply, words: str) -> Decision | None:
    deadline, asked.deadline = asked.deadline, 0
    if not asked.held or (yes := wording.consent(words)) is None:
        return None
    if time.time() > deadline:
        return _LATE
    return asked.held if yes else replace(asked.held, kind="declined", text=wording.REFUSED, reason="The user said no.")


def _keys(owner: str, messages: Sequence[Message]) -> list[bytes]:
    """For each message, a digest of the conversation so far. Clients may change white space and the calls' ids."""
    digest, keys = hashlib.sha256(owner.encode()), []
    for message in messages:
        calls = [(call.name, call.arguments) for call in message.calls]
        digest.update(
            json.dumps([message.role, " ".join(str(message.content).split()), calls], sort_keys=True).encode()
        )
        keys.append(digest.digest())
    return keys
