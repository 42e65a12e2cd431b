"""A conversation: its transcript, and the yes or the results that it is waiting for."""

import copy
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from edgecall.runtime.agent import limits, transcript, wording
from edgecall.runtime.agent.cycle import Cycle, Fallback
from edgecall.runtime.agent.decider import Decider
from edgecall.runtime.agent.records import Decision, Options, Reply
from edgecall.runtime.agent.results import Result
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Call, Message


class _Question(NamedTuple):
    """A request for a yes that is still open."""

    reply: Reply
    calls: tuple[Call, ...]  # our own copy, since the application can change the reply's arguments
    deadline: float


class Chat:
    """Made by `Agent.chat`. Its methods take the same options as `Agent.run`, and serve one request at a time."""

    def __init__(
        self, decider: Decider, make_options: Callable[[dict[str, Any]], Options], fallback: Fallback | None
    ) -> None:
        self._decider = decider
        self._make_options = make_options
        self._fallback = fallback
        self._messages: list[Message] = []
        self._question: _Question | None = None
        self._options = Options()  # of the request in hand, whose limits still hold after a yes or the results
        self._busy = threading.Lock()

    @property
    def messages(self) -> tuple[Message, ...]:
        """The transcript of the latest turns."""
        return tuple(self._messages)

    def send(self, text: str, **options: Any) -> Reply:
        """The reply to the user's next words. A plain yes or no settles an open request for confirmation."""
        with self._one_at_a_time():
            message = transcript.user_message(text)
            if self._question and (yes := wording.consent(text)) is not None:
                return self._settle(self._question, yes, options)
            self._options = self._make_options(options)
            self._close_turn()
            self._messages.append(message)
            try:
                return self._keep(Cycle(self._decider, self._messages, self._options, self._fallback).run())
            finally:
                if self._messages[-1] is message and not self._question:  # it failed before anything happened
                    self._messages.pop()

    def confirm(self, reply: Reply, yes: bool = True, **options: Any) -> Reply:
        """Answers a reply of kind "confirm", as a button would. It works once, and only for the latest reply."""
        with self._one_at_a_time():
            if not isinstance(yes, bool):
                raise Error(f"`yes` must be True or False, not {yes!r}. Give the user's own words to chat.send.")
            if not self._question or self._question.reply is not reply or reply.held != self._question.calls:
                raise Error("That confirmation was already answered, replaced or changed. Send the request again.")
            return self._settle(self._question, yes, options)

    def resume(self, results: Sequence[Any], **options: Any) -> Reply:
        """Goes on with the results of `reply.awaiting`, in order. An exception stands for a call that failed."""
        with self._one_at_a_time():
            calls = transcript.unanswered(self._messages)
            if not calls:
                raise Error("This chat is not waiting for any result.")
            if not isinstance(results, list | tuple) or len(results) != len(calls):
                raise Error(f"Give a list of {len(calls)} result(s), for: {', '.join(call.name for call in calls)}.")
            self._options = self._continued(options).after_calls()
            for call, value in zip(calls, results, strict=True):
                result = Result.failure(call, value) if isinstance(value, Exception) else Result(call, value)
                self._messages.append(result.message)
            return self._keep(Cycle(self._decider, self._messages, self._options).run())

    def _settle(self, question: _Question, yes: bool, options: dict[str, Any]) -> Reply:
        self._options = self._continued(options)
        self._question = None
        confidence = question.reply.confidence
        if not yes:
            decision = Decision("declined", wording.REFUSED, question.calls, confidence, "The user said no.")
        elif time.time() > question.deadline:
            decision = Decision("declined", wording.EXPIRED, question.calls, confidence, "The yes came too late.")
        else:
            decision = self._decider.clear(Decision("call", "", question.calls, confidence), confirmed=True)
        return self._keep(Cycle(self._decider, self._messages, self._options).run(decision))

    def _continued(self, options: dict[str, Any]) -> Options:
        return self._make_options(
            {"tool_choice": self._options.tool_choice, "parallel": self._options.parallel} | options
        )

    def _keep(self, reply: Reply) -> Reply:
        if reply.kind == "confirm":
            # The wall clock, because the monotonic one stops while a phone sleeps.
            self._question = _Question(reply, copy.deepcopy(reply.held), time.time() + limits.CONFIRM_SECONDS)
        del self._messages[: transcript.turn_starts(self._messages)[-limits.TURNS :][0]]
        return reply

    def _close_turn(self) -> None:
        """Records that the user has moved on from whatever the last turn was waiting for."""
        for call in transcript.unanswered(self._messages):
            self._messages.append(Result(call, {"status": "handed to the application"}).message)
        if self._question or (self._messages and self._messages[-1].role == "user"):
            self._messages.append(Message("assistant", wording.REFUSED))
        self._question = None

    @contextmanager
    def _one_at_a_time(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise Error("This chat is still working on a request. Wait for its reply, or cancel it.")
        try:
            yield
        finally:
            self._busy.release()
