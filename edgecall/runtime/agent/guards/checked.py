"""Holds one call that the model wrote against the user's words."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from edgecall.runtime.agent import validation
from edgecall.runtime.agent.evidence import booleans, fit, moments, quantities, values
from edgecall.runtime.agent.evidence.choices import Contradicted
from edgecall.runtime.agent.evidence.slots import Slot, Support, arguments_of
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.guards.grounds import Grounds
from edgecall.runtime.agent.language import times
from edgecall.runtime.agent.language.lexicon import JOINERS
from edgecall.runtime.agent.records import Objection
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.wire.records import Call

_MENDED = 0.7  # the chance given to a value that was taken from the user's words in place of the model's
_AGAIN = ("again", "once again", "another", "another one", "another time")  # and not "another drink"


class Checked:
    """A call with only the values that have evidence. `gather`, and later `complete`, fill it in."""

    def __init__(self, tool: Tool, proposed: Call, chances: Mapping[str, float], source: Source) -> None:
        """`chances` has the model's probability for each value, and for the tool under the key ""."""
        self.tool = tool
        self.chances = chances
        self.source = source
        self.words: set[int] = set()  # of the request, that its values came from
        self.copied: set[int] = set()  # those of them that are free text, and so say nothing of the tool
        self.borrowed = False  # whether any value came from elsewhere
        self.objections: list[Objection] = []
        self._proposed = proposed
        self._slot = arguments_of(tool.declaration)
        self._arguments: dict[str, Any] = {}
        self._readings: dict[str, Any] = {}  # for each argument, its words if they give only one value, else the value
        self._defaulted: set[str] = set()  # the arguments whose only evidence is the schema's default
        self._factors = [chances[""]]

    @property
    def call(self) -> Call:
        order = [*self._proposed.arguments, *self._arguments]
        return replace(self._proposed, arguments={key: self._arguments[key] for key in order if key in self._arguments})

    @property
    def confidence(self) -> float:
        return math.prod(self._factors)

    def gather(self, grounds: Grounds) -> None:
        """Keeps the model's values that have evidence."""
        pair = values.measured(self.source, self._slot, self._proposed.arguments)
        for key in values.in_order(self._slot, self._proposed.arguments, self.chances):
            slot, value, chance = self._slot.member(key), self._proposed.arguments[key], self.chances.get(key, 1.0)
            try:
                found = pair.get(key) or values.support(self.source, slot, value, chance)
                if not found and self._is_denied(slot, value, chance):
                    raise Contradicted
            except Contradicted:
                self.objections.append(Objection(f"{self.tool.name}({key}): the user said otherwise."))
                continue
            if not found and grounds.lends(slot, value, chance):
                found, self.borrowed = Support(value), True
            if found:
                self._keep(key, found, _weight(slot, value, found, chance))

    def complete(self, taken: set[int]) -> None:
        """Fills arguments from the words that no call has `taken`, where these leave no choice."""
        self.source.taken |= taken
        for slot in self._slot.members:
            if slot.key in self._arguments and slot.key not in self._defaulted:
                continue
            if found := values.find(self.source, slot, by_name=True):
                self._mend(slot, found)
            elif slot.shape.default is True and (told := booleans.truth(self.source, slot)) and not told.value:
                self.objections.append(Objection(f"{self.tool.name}({slot.key}): the user said otherwise."))
        required = [slot for slot in self._slot.members if slot.required and slot.key not in self._arguments]
        kinds = Counter(map(_kind, required))
        for slot in required:
            if kinds[_kind(slot)] == 1 and (found := values.find(self.source, slot)):
                self._mend(slot, found)

    @property
    def lacking(self) -> bool:
        return any(key not in self._arguments for key in self._slot.shape.required)

    @property
    def clause(self) -> int:
        """Of the request, in which it was asked for."""
        return self.source.said.words[self.source.near].clause if self.source.said.words else 0

    @property
    def times_asked(self) -> float:
        """As "roll two dice" and "roll a die, and again" ask twice. "Pay him again" and "for two tickets" do not."""
        later = [word for word in self.source.said.words if word.clause > self.clause and word.meant]
        rest = [word for word in later if not (word.filler or word.folded in JOINERS or word.stem in self._slot.about)]
        joined = any(word.folded in JOINERS for word in later)
        again = joined and " ".join(word.folded for word in rest) in _AGAIN
        return max([1 + again, *quantities.counts(self.source)])

    def repeats(self, other: Checked) -> bool:
        """Whether it is the same call, or came from the same words and is another spelling of it, or a part."""
        if validation.identity(self.tool, self.call) == validation.identity(other.tool, other.call):
            return True
        if self.tool is other.tool and self._readings == other._readings:
            return True
        part = other._has_room_for(self) and self._arguments.keys() <= other._arguments.keys()
        return part and bool(self.words) and self.words <= other.words

    def vouch(self) -> None:
        """Takes the tool on other evidence than the model's."""
        self._factors[0] = max(self._factors[0], _MENDED)

    def absorb(self, other: Checked) -> bool:
        """Takes in a call that is only the other half of this one."""
        if not self._has_room_for(other) or other.objections or self._arguments == other._arguments:
            return False
        self._arguments |= other._arguments
        self._readings |= other._readings
        self.words |= other.words
        self.copied |= other.copied
        return True

    def leaves_a_number(self, calls: int) -> bool:
        """Whether its clause has a number that no call uses, and that counts neither things nor its `calls`."""
        absent = [slot for slot in self._slot.members if slot.numeric and slot.key not in self._arguments]
        unused = quantities.unused(self.source, self._slot, absent)
        return any(each.unit or each.value not in (1, calls) for each in unused)

    @property
    def left_out(self) -> Slot | None:
        """An argument that has no value, although its clause has a day or a time for it which no call uses."""
        given = {self._slot.member(key).form for key in self._arguments.keys() - self._defaulted}
        absent = (slot for slot in self._slot.members if slot.form and given.isdisjoint([slot.form, "date-time"]))
        return next((slot for slot in absent if moments.is_left(self.source, slot)), None)

    def _mend(self, slot: Slot, found: Support) -> None:
        """Takes the user's value, unless that only undoes the model's minus: words give a sign in too many ways."""
        negative = slot.numeric and found.value > 0 and self._proposed.arguments.get(slot.key) == -found.value
        if negative and not slot.absolute:
            self.source.taken -= found.words
        else:
            self._keep(slot.key, found, _MENDED)

    def _keep(self, key: str, found: Support, chance: float) -> None:
        if found.words and not self.words:
            self.source.near = min(found.words)
        if not found.words and found.value == self._slot.member(key).shape.default:
            self._defaulted.add(key)
        self._arguments[key] = found.value
        self._factors.append(chance)
        self.words |= found.words
        slot = self._slot.member(key)
        # Each date takes the words of them all, and lists of numbers may differ only in their order.
        shared = slot.item.numeric or (slot.form != "time" and times.is_written(str(found.value)))
        self._readings[key] = found.words if found.words and not shared else found.value
        if slot.free_text or (slot.shape.items and slot.item.free_text):
            self.copied |= found.words

    def _has_room_for(self, other: Checked) -> bool:
        """Whether a call is to the same tool, and has no other value of the user's for any of these arguments."""
        if other.tool is not self.tool:
            return False
        spoken = {key: value for key, value in other._proposed.arguments.items() if self._is_spoken(key, value)}
        return all(self._arguments.get(key, value) == value for key, value in (spoken | other._arguments).items())

    def _is_spoken(self, key: str, value: Any) -> bool:
        """Whether the request has a text, outside this call's words, that could be a value."""
        said = self.source.said
        places = filter(self.words.isdisjoint, said.find(value) if isinstance(value, str) else ())
        return any(not fit.is_empty(self._slot.member(key), said.words[each.start : each.stop]) for each in places)

    def _is_denied(self, slot: Slot, value: Any, chance: float) -> bool:
        """Whether a required value is there only in words such as "not the front door"."""
        if not slot.required or all(word.meant for word in self.source.said.words):
            return False
        anywhere = replace(self.source, taken=set(self.source.taken), heed_negation=False)
        return values.support(anywhere, slot, value, chance) is not None


def _weight(slot: Slot, value: Any, found: Support, chance: float) -> float:
    """What a value with evidence counts for in the confidence."""
    if isinstance(value, list | dict):  # their tokens are mostly punctuation, which has many right spellings
        return math.sqrt(chance)
    if found.value != value:
        return _MENDED
    return max(chance, _MENDED) if slot.shape.enum and found.words else chance


def _kind(slot: Slot) -> object:
    """The same words could fill any slot of one kind."""
    return slot.numeric or slot.shape.type, repr(slot.shape.enum), slot.timely, slot.prose
