"""Finds where a transcript stands, under the guards: at a new request, in a dialogue, or in a chain.

Nothing but the transcript says so, which lets a stateless server do all that a chat does. The call behind a question is
found by deciding the turns before it again.
"""

import copy
import hashlib
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

from edgecall.runtime.agent import limits, transcript
from edgecall.runtime.agent.catalogue import Catalogue
from edgecall.runtime.agent.guards import Guards, chains
from edgecall.runtime.agent.guards.dialogue import Dialogue
from edgecall.runtime.agent.guards.links import Links
from edgecall.runtime.agent.guards.planner import Planner
from edgecall.runtime.agent.naming import Naming
from edgecall.runtime.agent.records import Objection, Step
from edgecall.runtime.agent.toolbox import OnText
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.agent.writer import Writer
from edgecall.runtime.wire.records import Call, Message

_REMEMBERED = 64  # questions whose calls are kept. That saves deciding again, and changes no reply


class Guarded:
    def __init__(self, tools: Mapping[str, Tool], naming: Naming, catalogue: Catalogue, guards: Guards) -> None:
        self.planner = Planner(tools, naming, catalogue)
        self._tools = tools
        self._naming = naming
        self._guards = guards
        self._dialogue = Dialogue(tools, naming, self.planner)
        self._links = Links(tools, naming, self.planner)
        self._questions = tuple(
            _spaced(tool.question(key)) for tool in tools.values() for key in tool.declaration.shape.properties
        )
        self._pending: dict[bytes, Step] = {}
        self._lock = threading.Lock()

    def step(self, writer: Writer, messages: Sequence[Message], on_text: OnText = None) -> Step:
        asked = (len(messages) - 1 - self._opening(messages, len(messages) - 1)) // 2
        pending = self._before_question(writer, messages) if 0 < asked <= limits.QUESTIONS else None
        call, key = (pending.objections[0].call, pending.objections[0].argument) if pending else (None, "")
        if not (pending and call and self._was_asked(messages, call, key)):
            return self._settled(writer, messages, self.planner.step(writer, messages, on_text))
        step = self._dialogue.answer(writer, messages, pending, call, key)
        if asked == limits.QUESTIONS and step.only_lacks_values:
            step = replace(step, objections=(Objection("Too many questions brought no usable value."),))
        return self._settled(writer, messages, step)

    def follow_up(self, writer: Writer, messages: Sequence[Message]) -> Step | None:
        """The next step of a request that was waiting for the results that the transcript ends with."""
        starts = transcript.turn_starts(messages)
        if not (starts and transcript.latest_round(messages)[0]) or writer.options.tool_choice != "auto":
            return None
        for start in dict.fromkeys([starts[-1], self._opening(messages, starts[-1])]):
            chain = chains.split(self._naming.read(messages[start].content), self._naming, self._tools)
            rounds = [message.calls for message in messages[start:] if message.calls]
            if chain and len(rounds) <= len(chain.links):
                asked_for = self._naming.scores(self._naming.read(chain.head).words)[rounds[0][0].name]
                if start != starts[-1] and not asked_for:  # an answer changed the subject
                    return None
                step = self._links.step(writer, messages, chain.links[len(rounds) - 1])
                return step and self._settled(writer, messages, step)
        return None

    def _settled(self, writer: Writer, messages: Sequence[Message], step: Step) -> Step:
        if step.calls and step.confidence < (threshold := self._guards.threshold):
            unsure = Objection(f"The confidence, {step.confidence:.2f}, is below the threshold of {threshold:.2f}.")
            step = replace(step, objections=(*step.objections, unsure))
        if step.only_lacks_values:
            with self._lock:
                self._pending[_key(writer, messages)] = copy.deepcopy(step)  # the application gets its calls too
                if len(self._pending) > _REMEMBERED:
                    del self._pending[next(iter(self._pending))]
        return step

    def _opening(self, messages: Sequence[Message], index: int) -> int:
        """Where the run of our questions and their answers that ends at `index` began."""
        while index >= 2 and messages[index].role == "user" and self._is_question(messages[index - 1]):
            index -= 2
        return index

    def _is_question(self, message: Message) -> bool:
        return message.role == "assistant" and not message.calls and _spaced(message.content).endswith(self._questions)

    def _before_question(self, writer: Writer, messages: Sequence[Message]) -> Step | None:
        """The unfinished calls that the transcript had come to before its last question and answer."""
        if writer.options.tool_choice == "none":
            return None
        before = messages[:-2]
        step = copy.deepcopy(self._pending.get(_key(writer, before)))
        step = step or self.follow_up(writer, before) or self.step(writer, before)
        return step if step.only_lacks_values else None

    def _was_asked(self, messages: Sequence[Message], call: Call, key: str) -> bool:
        return _spaced(messages[-2].content).endswith(_spaced(self._tools[call.name].question(key)))


def _spaced(text: str) -> str:
    """Clients may change white space."""
    return " ".join(text.split())


def _key(writer: Writer, messages: Sequence[Message]) -> bytes:
    options = replace(writer.options, cancel=None, on_event=None)
    return hashlib.sha256(ascii((options, list(messages))).encode()).digest()
