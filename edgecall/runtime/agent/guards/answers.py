"""Reads an answer to a question about one argument, as far as that can be done with no model."""

import re
from collections.abc import Sequence
from typing import Any

from edgecall.runtime.agent.evidence import fit, values
from edgecall.runtime.agent.evidence.slots import Slot
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.language import times
from edgecall.runtime.agent.language.lexicon import ACTING_VERBS
from edgecall.runtime.agent.language.utterance import Utterance
from edgecall.runtime.wire.records import Call

_SHORT = 5  # words in an answer that is taken as it is
_LONGEST = 400  # characters of an answer that patterns are tried on


def _phrases(pattern: str) -> re.Pattern[str]:
    """A pattern whose line breaks mean nothing, and whose apostrophes may be curly or left out."""
    return re.compile(re.sub(r"\n *", "", pattern).replace("'", "['’]?"), re.I)


_HESITATION = r"""\W*(?:(?:no|nah|oh|um+|uh+|hmm+|well|wait|sorry|actually|ok|okay|just|please|you know what
    |(?:hold|hang) on(?:\W+first)?)\b\W*)*"""
HESITANT = _phrases(_HESITATION)
GIVING_UP = _phrases(
    _HESITATION
    + r"""(?:(?:never ?mind|(?:forget|cancel|scrap|scratch|skip|drop|leave) (?:about )?(?:it|that|this|the \w+)
    |cancel|abort|(?:i(?:'ve| have)? )?changed my mind|(?:don't|do not) (?:bother|worry)(?: about it)?
    |(?:i )?(?:don't|do not|no longer) (?:\w+ ){1,3}?(?:it|that|one|anything)(?: any ?more| after all)?(?=\W*$)
    |(?:stop|nothing|none|nobody|no one|(?:good)?bye
    |not now|not any ?more|no need|no thanks|maybe later)(?=\W*(?:thanks?|thank you)?\W*$)
    |on second thoughts?,? (?:no|don't)|olvídalo|cancela|vergiss es|abbrechen|laisse tomber|annule|算了
    )\b\W*)+(?:(?:please|thanks|thank you|then|for now|sorry|after all)\b\W*)*"""
)
AT_A_LOSS = _phrases(
    r"""\W*(?:(?:i )?(?:don't know|dunno|have no idea)|(?:i'm )?not sure|no idea|what|huh|help|hold on|hang on|wait
    |h+m+|u+[mh]+)\W*$"""
)
TELLING = _phrases(r"\s*(?:just )?(?:tell (?:him|her|them)|say|saying|write)(?: that)?[:,]? ")
_REDIRECTION = r"\b(?:instead|i meant?|(?:make|change) (?:it|that|the))\b"
TURNING = _phrases(rf"(?s)\W*(?:no|wait|sorry|not)\b|.*(?:\b(?:actually|rather)\b|{_REDIRECTION})")
REDIRECTING = _phrases(rf"{_HESITATION}(?:send (?:it|that) to|i meant?|to \w+ instead|not \w+,|make (?:it|that) to)\b")
_LEAD = _phrases(
    _HESITATION
    + r"""(?:(?:it's|it is|that's|make (?:it|that)|let's (?:say|do|go with)|(?:how|what) about|maybe|try|use|add|play
    |i(?:'d| would)? (?:like|want|mean)|i'll (?:have|take)|i'm|(?:send|take) (?:it|me)|the ones?
    |(?:the|my|his|her) (?:\w+ ){1,2}is|(?:some|any)thing (?:by|like)) )?
    (?:(?:in|to|at|for|on|from|under|around|about) )?(?:(?:the|a|an|some|my) )?"""
)
_TAIL = _phrases(r"(?:[\s,]+(?:please|pls|thanks|thank you|one|then|i think|i guess|in|at|for|and|to))*[\s.!?,]*$")
_SEPARATOR = _phrases(r"\s*(?:,\s*(?:and )?|\band\b|[;、，])\s*")
_SECOND_VALUE = _phrases(r"""[,:;"“]| (?:and|in|to|saying|that|under|name|instead)\b""")


def opening(pattern: re.Pattern[str], text: str) -> int:
    """The length of the start of a text that one of the patterns above matches."""
    return match.end() if (match := pattern.match(text[:_LONGEST])) else 0


def message(text: str) -> str:
    """An answer as the text of a message."""
    text = text[opening(TELLING, text) :] or text
    return text[1:-1] if len(text) > 2 and text[0] in "\"“'‘" and text[-1] in "\"”'’" else text


def evident(source: Source, asked: Slot, call: Call, *, turning: bool) -> dict[str, Any]:
    """The numbers, choices and times in an answer. A bare number is for the argument that was asked about."""
    slots = sorted(asked.siblings, key=lambda slot: slot is not asked)
    given = [slot for slot in slots if slot.numeric and slot.key in call.arguments]
    lacking = [slot for slot in slots if slot.numeric and slot.required and slot not in given]
    found: dict[str, Any] = {}

    def look(among: Sequence[Slot], *, by_name: bool = False) -> None:
        for slot in among:
            if slot.key not in found and (support := values.find(source, slot, by_name=by_name)):
                found[slot.key] = support.value

    look(
        [
            slot
            for slot in slots
            if slot.timely or (slot is asked and slot.form) or (slot.shape.enum and not slot.numeric)
        ]
    )
    look([slot for slot in slots if not slot.prose], by_name=True)
    # "Make it five" corrects the only number given so far, and "7:30, four of us" gives the only one that is lacking.
    spare = [asked] if asked.numeric else given if turning else lacking if found else []
    look(spare if len(spare) == 1 else [])
    # Where a name is wanted, "Out Patients" switches nothing off.
    if turning or not asked.free_text or any(word.stem in asked.names for word in source.said.words):
        look([slot for slot in slots if slot.shape.type == "boolean"])
    return found


def plain(source: Source, slot: Slot) -> str | list[str] | None:
    """What is left of an answer if that is nothing but the value, less words such as "it's the" and "please"."""
    if not (text := _left_over(source)):
        return None
    if slot.shape.items and slot.item.free_text:
        items = [_name(part, slot.item) for part in _SEPARATOR.split(text) if part]
        return [item for item in items if item] if items and all(items) else None
    if not slot.free_text or not (value := _name(text, slot)):
        return None
    if sum(each.free_text for each in slot.siblings) > 1 and _SECOND_VALUE.search(value):
        return None
    return value if not slot.timely or times.is_timely(value) or source.said.foreign else None


def _left_over(source: Source) -> str:
    """The one stretch of words that no value has taken."""
    said = source.said
    free = [at for at, word in enumerate(said.words) if at not in source.taken and not (word.filler and source.taken)]
    if not free or len(said.text) > _LONGEST or not all(word.meant for word in said.words):
        return ""
    before = [at for at in source.taken if at < free[-1]]
    after = [at for at in source.taken if at > free[-1]]
    if before and max(before) > free[0]:
        return ""
    start, end = said.words[max(before) + 1].start if before else 0, said.words[min(after)].start if after else None
    return _TAIL.sub("", said.text[start:end])


def _name(text: str, slot: Slot) -> str | None:
    value = text[opening(_LEAD, text) :].strip('"“” ')
    words = Utterance(value).words
    sentence = any(word.folded in ("i", "you", "me", "im") for word in words) and not value.istitle()
    asking = len(words) > 2 and not value.istitle() and words[0].stem in slot.names & ACTING_VERBS  # "send Tom one"
    sentence = sentence or asking or (len(words) == 3 and words[1].text == "or")
    short = 0 < len(value.split()) <= _SHORT
    return value if words and short and not sentence and not fit.is_empty(slot, words, strict=False) else None
