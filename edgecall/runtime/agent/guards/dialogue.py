"""Takes the user's answer to a question: a value, several, a correction, a no, or something else altogether."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from edgecall.runtime.agent import validation, wording
from edgecall.runtime.agent.evidence.slots import Slot, arguments_of
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.guards import answers, intent
from edgecall.runtime.agent.guards.planner import Planner
from edgecall.runtime.agent.language import times
from edgecall.runtime.agent.language.lexicon import ACTING_VERBS, READING_VERBS, opposites
from edgecall.runtime.agent.naming import HINTED, Naming, reads
from edgecall.runtime.agent.records import Objection, Step
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.agent.writer import Writer
from edgecall.runtime.wire.records import Call, Message
from edgecall.runtime.wire.relevance import words

_CANCELLED = Objection("The user cancelled.", text=wording.REFUSED)
_VERBS = ACTING_VERBS | READING_VERBS


class Dialogue:
    def __init__(self, tools: Mapping[str, Tool], naming: Naming, planner: Planner) -> None:
        self._tools = tools
        self._naming = naming
        self._planner = planner

    def answer(self, writer: Writer, messages: Sequence[Message], pending: Step, call: Call, key: str) -> Step:
        """What follows from the last message, which came after a question about one of `pending`'s calls."""
        text = messages[-1].content.strip()
        slot = arguments_of(self._tools[call.name].declaration).member(key)
        consent, given_up = wording.consent(text), answers.opening(answers.GIVING_UP, text)
        if consent is not None and slot.shape.type == "boolean" and not given_up:
            return self._with(pending, call, {key: consent})
        if consent is False or given_up == len(text):
            return replace(pending, objections=(_CANCELLED,))
        if given_up and (not slot.prose or self._naming.best(self._naming.read(text[given_up:]).words)):
            return self._planner.afresh(writer, messages, text[given_up:])
        if (consent and not slot.prose) or answers.opening(answers.AT_A_LOSS, text):
            return pending
        if step := self._other_subject(writer, messages, call, slot):
            return step
        if reason := self._objection(text, call, slot):
            return replace(pending, objections=(Objection(reason),))
        given = self._values(writer, messages, call, slot)
        if self._misses_a_name(text, call.arguments | given):
            return replace(pending, objections=(Objection("The call leaves out the user's correction."),))
        return self._with(pending, call, given)

    def _misses_a_name(self, text: str, arguments: Mapping[str, Any]) -> bool:
        """As a payment to Sam does after "20, to Tom instead"."""
        if not answers.opening(answers.TURNING, text):
            return False
        known, said = str(arguments).casefold(), self._naming.read(text).words
        return any(
            before.folded in ("to", "for") and word.meant and word.text.istitle() and word.text.casefold() not in known
            for before, word in itertools.pairwise(said)
        )

    def _other_subject(self, writer: Writer, messages: Sequence[Message], call: Call, slot: Slot) -> Step | None:
        """A name or a message may well mention another tool, so its words must make a whole request."""
        whole = messages[-1].content
        text = whole[answers.opening(answers.HESITANT, whole) :] or whole
        said = self._naming.read(text).words
        named = self._naming.best(word for word in said if word.mood in ("", "question"))
        question = any(word.mood == "question" for word in said)
        command = len(said) > 1 and not text.istitle() and any(word.stem in _VERBS for word in said[:3])
        turning = bool(answers.opening(answers.TURNING, whole))
        fragment = not said or said[0].folded in ("the", "to", "in", "at") or text.istitle()
        if slot.prose:
            possible = bool(named) and (turning or question or command) and not answers.opening(answers.TELLING, text)
        else:
            possible = question or (not fragment and (bool(named) or command))
        if slot.prose and possible and turning and named == call.name == self._naming.best(said[:1], HINTED):
            return self._planner.afresh(writer, messages, text)  # "no, text Bob"
        if not possible or (named == call.name and not question) or (slot.prose and named == call.name):
            return None
        step = self._planner.afresh(writer, messages, text)
        other = bool(step.calls) and all(each.name != call.name for each in step.calls)
        if other and (not step.objections or (turning and step.only_lacks_values)):
            return step
        return step if not slot.prose and (question or (named and command and (other or not slot.free_text))) else None

    def _objection(self, text: str, call: Call, slot: Slot) -> str | None:
        """As to "lock the front one", in answer to which door to unlock."""
        said, tool = self._naming.read(text), self._tools[call.name]
        meant = [word for word in said.words if word.meant]
        if slot.prose or not meant:
            return None
        if said.withdrawal is not None:
            return "The user took the request back."
        if slot.free_text or slot.shape.items:  # where "Out Patients" and "stop sign" are names
            against = frozenset[str]().union(*map(opposites, words(tool.name)[:1])) & ACTING_VERBS
            undone = len(meant) > 2 and not text.istitle() and any(word.stem in against for word in meant)
            return f"The user asked for the opposite of {tool.name}." if undone else None
        if reads(tool) is False and (any(w.mood == "conditional" for w in meant) or intent.is_for_later(tool, meant)):
            return "The user does not want it now."
        return intent.opposition(self._naming, tool, [call], meant)

    def _values(self, writer: Writer, messages: Sequence[Message], call: Call, slot: Slot) -> dict[str, Any]:
        """The arguments that an answer gives. The model reads only those answers that are more than plain values."""
        text = messages[-1].content.strip()
        if slot.prose and not answers.opening(answers.REDIRECTING, text):
            return {slot.key: answers.message(text)}
        turning = slot.prose or bool(answers.opening(answers.TURNING, text))
        source = Source.of(self._naming.read(text), writer.options.facts)
        found = answers.evident(source, slot, call, turning=turning)
        plain = None if slot.key in found or slot.prose or (turning and found) else answers.plain(source, slot)
        if plain is not None and not slot.wants_rewording(str(plain)):
            return found | {slot.key: plain}
        known = slot.about.union(*(each.own for each in slot.siblings))
        if found and all(word.filler or word.stem in known for _, word in source.free_words()):
            return found
        step = self._planner.ask_for(writer, messages, call.name, text)
        read = step.calls[0].arguments if len(step.calls) == 1 and not step.refused else {}
        read = {key: value for key, value in read.items() if turning or key == slot.key or key not in call.arguments}
        if slot.prose:  # the answer put something else right, and is no text to send
            read.pop(slot.key, None)
        if "format" in slot.shape.keywords and slot.form and not times.is_written(str(plain)):
            plain = None
        return ({} if plain is None else {slot.key: plain}) | read | found

    def _with(self, pending: Step, asked: Call, given: Mapping[str, Any]) -> Step:
        if not given:
            return pending
        calls, at = list(pending.calls), pending.calls.index(asked)
        calls[at] = replace(asked, arguments={**asked.arguments, **given})
        faults = tuple(each for call in calls for each in validation.objections(self._tools[call.name], call))
        return replace(pending, calls=tuple(calls), objections=faults, verbatim="")
