"""Finds the calls for a part of a request that waited for results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from edgecall.runtime.agent import transcript, validation
from edgecall.runtime.agent.evidence.slots import arguments_of
from edgecall.runtime.agent.guards import chains
from edgecall.runtime.agent.guards.grounds import leaves
from edgecall.runtime.agent.guards.planner import Planner
from edgecall.runtime.agent.naming import HINTED, Naming, reads
from edgecall.runtime.agent.records import Objection, Step
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.agent.writer import Writer
from edgecall.runtime.wire.records import Call, Message

_UNDONE = "I did not do the rest."


class Links:
    def __init__(self, tools: Mapping[str, Tool], naming: Naming, planner: Planner) -> None:
        self._tools = tools
        self._naming = naming
        self._planner = planner

    def step(self, writer: Writer, messages: Sequence[Message], link: chains.Link) -> Step | None:
        """None if the part asks for no tool, as "and tell me the result" does."""
        calls, results = transcript.latest_round(messages)
        words = self._naming.read(f"{link.before} {link.noun} {link.after}").words
        spent = {call.name for call in calls} - {self._naming.best(words[:1])}  # "roll that many" asks for it again
        scores = self._naming.scores(words)
        named = sorted(
            (name for name in scores if scores[name] >= HINTED and name not in spent), key=lambda n: -scores[n]
        )
        if link.scaled and not (named and reads(self._tools[named[0]]) is not False):
            return Step(objections=(Objection("The next step needs a sum worked out.", text=_UNDONE),))
        as_text = bool(named) and self._naming.writes(named[0])
        hints = self._naming.weights[named[0]] if named else {}
        filled = chains.fill(link, [result.content for result in results], hints, as_text=as_text)
        step = filled and self._with_result(self._planner.afresh(writer, messages, filled.request), filled)
        # Without a word for the tool, it takes another of the user's values, as in "let Ana know the number".
        if step and all(c.name in named or (c.name not in spent and len(c.arguments) > 1) for c in step.calls):
            return step
        reason = "The next step has no place for the result." if filled else "The result has no one value to pass on."
        return Step(objections=(Objection(reason, text=_UNDONE),)) if named else None

    def _with_result(self, step: Step, filled: chains.Filled) -> Step | None:
        """With the result where the model wrote what stood for it, or else in the one place that is empty."""
        if any(call.name not in self._tools for call in step.calls):
            return None
        places = [(at, key) for at, call in enumerate(step.calls) for key in _holding(call, filled.written)]
        places = places or [(at, key) for at, call in enumerate(step.calls) for key in self._empty(call, filled.value)]
        slots = [(at, arguments_of(self._tools[step.calls[at].name].declaration).member(key)) for at, key in places]
        slots = [(at, slot) for at, slot in slots if slot.prose] or slots
        if len(slots) != 1:
            return None
        (at, slot), calls = slots[0], list(step.calls)
        value = filled.label if slot.prose else str(filled.value) if slot.shape.type == "string" else filled.value
        given = {slot.key: [value] if slot.shape.items else value}
        calls[at] = replace(calls[at], arguments=calls[at].arguments | given)
        faults = [each for call in calls for each in validation.objections(self._tools[call.name], call)]
        doubts = [each for each in step.objections if not each.call]
        return replace(step, calls=tuple(calls), objections=(*doubts, *faults), verbatim="")

    def _empty(self, call: Call, value: Any) -> list[str]:
        slots = arguments_of(self._tools[call.name].declaration).members
        fitting = [slot for slot in slots if slot.prose or (slot.free_text if isinstance(value, str) else slot.numeric)]
        return [slot.key for slot in fitting if slot.required and slot.key not in call.arguments]


def _holding(call: Call, written: Any) -> list[str]:
    def holds(leaf: Any) -> bool:
        return str(written) in leaf if isinstance(leaf, str) else bool(leaf == written)

    return [key for key, value in call.arguments.items() if any(holds(leaf) for _, leaf in leaves(value))]
