"""Takes the user's answer to a question: a value, several, a correction, a no, or something else altogether."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from edgecall.runtime.agent import validation, wording
from edgecall.runtime.agent.evidence import choices, texts, values
from edgecall.runtime.agent.evidence.slots import Slot, arguments_of
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.language import times
from edgecall.runtime.agent.language.lexicon import ACTING_VERBS, READING_VERBS
from edgecall.runtime.agent.language.utterance import Utterance
from edgecall.runtime.agent.naming import Naming
from edgecall.runtime.agent.planner import Planner
from edgecall.runtime.agent.records import Objection, Step
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.agent.writer import Writer
from edgecall.runtime.wire.records import Call, Message

CANCELLED = Objection("The user cancelled.")

_GIVING_UP = (
    r"never ?mind|forget (?:about )?(?:it|that|the \w+)|(?:cancel|scrap|skip|drop|leave) (?:it|that|this|the \w+)"
    r"|scratch that|cancel|abort|(?:i(?:['’]ve| have)? )?changed my mind|(?:don['’]?t|do not) (?:bother|worry)(?: about it)?"
    r"|(?:i )?(?:don['’]?t|do not|no longer) (?:\w+ ){1,3}?(?:it|that|one|anything)(?: any ?more| after all)?(?=\W*$)"
    r"|(?:stop|nothing|none|not now|no need|no thanks|no thank you|maybe later)(?=\W*(?:thanks?|thank you)?\W*$)|on second thoughts?,? no"
)
_HESITATION = r"(?:(?:no|nah|oh|um+|uh+|hmm+|well|wait|sorry|actually|ok|okay|just|please|you know what)\b\W*)*"
_CANCEL = re.compile(
    rf"\W*{_HESITATION}(?:(?:{_GIVING_UP})\b\W*)+(?:(?:please|thanks|thank you|then|for now|sorry)\b\W*)*", re.I
)
_TURNING = re.compile(
    r"\b(?:actually|instead|rather|i meant?|make (?:it|that)|change (?:it|that|the))\b|^\W*(?:no|wait|sorry|not)\b",
    re.I,
)
_HESITANT = re.compile(_HESITATION, re.I)
_REDIRECTING = re.compile(r"\b(?:instead|i meant?|(?:send|make|change) (?:it|that))\b", re.I)
_AT_A_LOSS = re.compile(
    r"\W*(?:(?:i )?(?:don['’]?t know|dunno|have no idea)|(?:i['’]?m )?not sure|no idea|what|huh|help|hold on|hang on|wait|h+m+|u+[mh]+)\W*",
    re.I,
)
_LEAD = re.compile(
    rf"\W*{_HESITATION}(?:(?:it['’]?s|it is|that['’]?s|make (?:it|that)|let['’]?s (?:say|do|go with)|(?:how|what) about|maybe"
    r"|i(?:['’]d| would)? (?:like|want|mean)|i['’]ll (?:have|take)|i['’]?m|(?:send|take) (?:it|me)|(?:the|my|his|her) (?:\w+ ){1,2}is|try|use|add|play|the ones?|(?:some|any)thing (?:by|like)) )?"
    r"(?:(?:in|to|at|for|on|from|under|around|about) )?(?:(?:the|a|an|some|my) )?",
    re.I,
)
_TELLING = re.compile(r"\s*(?:just )?(?:tell (?:him|her|them)|say|saying|write)(?: that)?[:,]? ", re.I)
_TAIL = re.compile(
    r"(?:[\s,]+(?:please|pls|thanks|thank you|one|then|i think|i guess|(?:in|at|for|and|to)(?= *$)))*[\s.!?]*$", re.I
)
_SEPARATOR = re.compile(r"\s*(?:,\s*(?:and )?|\band\b|[;、，])\s*", re.I)
_SHORT = 5  # words in an answer that is taken as it is
_LONGEST = 400  # characters of an answer that patterns are tried on


class Dialogue:
    def __init__(self, tools: Mapping[str, Tool], naming: Naming, planner: Planner) -> None:
        self._tools = tools
        self._naming = naming
        self._planner = planner

    def answer(self, writer: Writer, messages: Sequence[Message], pending: Step) -> Step:
        """What follows from the last message, which comes after the question for `pending`'s first objection."""
        text, asked = messages[-1].content.strip(), pending.objections[0]
        assert asked.call
        slot = arguments_of(self._tools[asked.call.name].declaration).member(asked.argument)
        consent = wording.consent(text)
        if consent is not None and slot.shape.type == "boolean" and not _CANCEL.match(text):
            return self._with(pending, {slot.key: consent})
        cancel = _CANCEL.match(text[:_LONGEST])
        if consent is False or (cancel and cancel.end() >= len(text)):
            return replace(pending, objections=(CANCELLED,))
        if cancel and not (slot.prose and not self._naming.best(Utterance(text[cancel.end() :]).words)):
            return self._planner.afresh(writer, messages, text[cancel.end() :])
        if step := self._other_subject(writer, messages, asked.call, slot):
            return step
        if (consent and not slot.prose) or _AT_A_LOSS.fullmatch(text):
            return pending
        return self._with(pending, self._values(writer, messages, asked.call, slot))

    def _other_subject(self, writer: Writer, messages: Sequence[Message], call: Call, slot: Slot) -> Step | None:
        """A name or a message may well mention another tool, so its words must make a whole request."""
        whole = messages[-1].content
        text = whole[_length(_HESITANT, whole) :] or whole
        said = self._naming.read(text)
        named = self._naming.best(word for word in said.words if word.mood in ("", "question"))
        question = any(word.mood == "question" for word in said.words)
        command = any(word.stem in ACTING_VERBS | READING_VERBS for word in said.words[:3]) and len(said.words) > 1
        turning = bool(_TURNING.search(whole[:_LONGEST]))
        fragment = bool(said.words) and said.words[0].folded in ("the", "to", "in", "at") or text.istitle()
        if named == call.name or not ((named and not fragment) or question or command):
            return None
        if slot.prose and (_length(_TELLING, text) or not (named and (turning or question or command))):
            return None
        step = self._planner.afresh(writer, messages, text)
        if not step.calls:
            return step if question and not slot.prose else None
        begun = step.only_lacks_values and (turning or (not slot.prose and (question or command)))
        return step if all(each.name != call.name for each in step.calls) and (begun or not step.objections) else None

    def _values(self, writer: Writer, messages: Sequence[Message], call: Call, slot: Slot) -> dict[str, Any]:
        """The arguments that an answer gives. The model reads only those answers that are more than plain values."""
        text = messages[-1].content.strip()
        turning = bool(_TURNING.search(text[:_LONGEST]))
        if slot.prose and not (turning and _REDIRECTING.search(text)):
            return {slot.key: _message(text)}
        source = Source(self._naming.read(text), writer.options.facts)
        found = _evident(source, slot, call, turning)
        plain = None if slot.key in found or slot.prose or (turning and found) else _plain(source, slot)
        if plain is not None and not (slot.coded and str(plain).istitle()):  # a name may have a code
            return found | {slot.key: plain}
        known = slot.about.union(*(each.own for each in slot.siblings))
        if found and all(word.filler or word.stem in known for _, word in source.free_words()):
            return found
        step = self._planner.ask_for(writer, messages, call.name, text)
        read = step.calls[0].arguments if len(step.calls) == 1 and not step.refused else {}
        read = {key: value for key, value in read.items() if turning or key == slot.key or key not in call.arguments}
        if slot.prose and len(read) > 1:  # the answer put something else right, and is no text to send
            read.pop(slot.key, None)
        return ({} if plain is None else {slot.key: plain}) | read | found

    def _with(self, pending: Step, given: Mapping[str, Any]) -> Step:
        asked = pending.objections[0].call
        calls = tuple(replace(c, arguments={**c.arguments, **given}) if c == asked else c for c in pending.calls)
        faults = tuple(each for call in calls for each in validation.objections(self._tools[call.name], call))
        return replace(pending, calls=calls, objections=faults) if given else pending


def _evident(source: Source, asked: Slot, call: Call, turning: bool) -> dict[str, Any]:
    """The values in an answer that need no model. A bare number is for the argument that was asked about."""
    slots = sorted(asked.siblings, key=lambda slot: (not slot.timely, slot is not asked))
    numeric = [slot for slot in slots if slot.numeric]
    # "Make it five" corrects the only number given so far. "7:30, four of us" gives the only one that is lacking.
    spare = [
        slot
        for slot in numeric
        if (slot.key in call.arguments if turning else slot.required and slot.key not in call.arguments)
    ]
    found: dict[str, Any] = {}

    def look(among: Sequence[Slot], *, by_name: bool = False) -> None:
        for slot in among:
            if slot.key not in found and (support := values.find(source, slot, by_name=by_name)):
                found[slot.key] = support.value

    look([slot for slot in slots if slot.timely or (slot.shape.enum and not slot.numeric)])
    look([slot for slot in slots if not slot.prose], by_name=True)
    look([slot for slot in slots if slot.shape.type == "boolean" and (slot is asked or turning)])
    look([asked] if asked.numeric else spare if len(spare) == 1 and (turning or found) else [])
    return found


def _length(pattern: re.Pattern[str], text: str) -> int:
    """Of the start of a text that a pattern matches."""
    return match.end() if (match := pattern.match(text[:_LONGEST])) else 0


def _message(text: str) -> str:
    text = text[_length(_TELLING, text) :] or text
    return text[1:-1] if len(text) > 2 and text[0] in "\"“'‘" and text[-1] in "\"”'’" else text


def _plain(source: Source, slot: Slot) -> Any:
    """An answer that is nothing but the value, less words such as "it's the" and "please"."""
    said = source.said
    free = [at for at in range(len(said.words)) if at not in source.taken]
    if not free or len(said.text) > _LONGEST or not all(word.meant for word in said.words):
        return None
    start = said.words[max((at + 1 for at in source.taken if at < free[-1]), default=0)].start if source.taken else 0
    after = min((at for at in source.taken if at > free[-1]), default=None)
    if any(not said.words[at].filler for at in free if said.words[at].start < start):
        return None
    text = _TAIL.sub("", said.text[start : None if after is None else said.words[after].start]).rstrip(", ")
    if slot.shape.type == "array" and slot.item.shape.type == "string" and not slot.item.shape.enum:
        items = [_name(part, slot.item) for part in _SEPARATOR.split(text) if part]
        return items if items and all(items) else None
    if slot.shape.type not in ("string", "any") or slot.shape.enum:
        return None
    others = [
        each for each in slot.siblings if each is not slot and each.shape.type == "string" and not each.shape.enum
    ]
    value = _name(text, slot)
    if value and others and re.search(r"(?i)[,:;\"“]| (?:and|in|to|saying|that|under|name|instead)\b", value):
        return None
    return value if value and (not slot.timely or times.is_timely(value) or said.foreign) else None


def _name(text: str, slot: Slot) -> str | None:
    value = text[_length(_LEAD, text) :].strip('"“” ')
    words = Utterance(value).words
    sentence = any(word.folded in ("i", "you", "me", "im") for word in words) and not value.istitle()
    return (
        value
        if words and len(value.split()) <= _SHORT and not sentence and not texts.is_empty(slot, words, strict=False)
        else None
    )
