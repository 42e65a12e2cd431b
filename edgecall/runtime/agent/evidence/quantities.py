"""Evidence for numbers."""

import math
import re

from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.language.amounts import CLOCK, UNITS, Amount
from edgecall.runtime.agent.language.lexicon import LEAST, MOST, agreeing
from edgecall.runtime.wire.numbers import numbers
from edgecall.runtime.wire.relevance import words
from edgecall.runtime.wire.schema import NO_DEFAULT


def support(source: Source, slot: Slot, value: float) -> Support | None:
    # "A latte" does not ask for an optional count of 1.
    needless = value == 1 and not slot.required and slot.shape.default is NO_DEFAULT
    given = [
        amount
        for amount in candidates(source, slot, implied=not needless)
        if any(math.isclose(value, each) for each in _readings(amount, slot))
        and (not amount.implied or value != 1 or _counts(source, slot, amount))
    ]
    counted = {amount.words.start for amount in candidates(source, slot) if _is_counted(source, slot, amount)}
    if given := [amount for amount in given if amount.words.stop not in counted]:  # not the "two" of "two six sided"
        return Support(value, frozenset(min(given, key=lambda a: (a.implied, source.distance(a.words.start))).words))
    if candidates(source, slot):
        return None
    cues = _cues(slot, value)
    if (at := source.nearest(at for at, word in source.free_words() if word.stem in cues)) is not None:
        return Support(value, frozenset([at]))
    return None


def find(source: Source, slot: Slot, *, by_name: bool) -> Support | None:
    """The one amount that is left for an argument. With `by_name`, its unit or a neighbour must name the argument."""
    left = candidates(source, slot)
    if len(left) > 1:
        left = [each for each in left if source.is_near(each.words.start)]
    named = [amount for amount in left if is_named(source, slot, amount) and not _is_glued(source, amount)]
    left = named or [
        amount for amount in left if not (by_name or counts_other(source, slot, amount) or _is_glued(source, amount))
    ]
    return Support(left[0].in_unit(slot.unit), frozenset(left[0].words)) if len(left) == 1 else None


def candidates(source: Source, slot: Slot, *, implied: bool = False) -> list[Amount]:
    """The free amounts whose unit suits an argument."""
    return [
        amount
        for amount in source.amounts
        if source.is_free(amount.words)
        and (implied or not amount.implied)
        and _suits(amount, slot)
        and (not _is_glued(source, amount) or _abbreviates(source, slot, amount))
    ]


def is_named(source: Source, slot: Slot, amount: Amount) -> bool:
    if amount.unit and slot.unit:
        return True
    if slot.counting and amount.words.stop in source.taken and not amount.unit:  # "two lattes"
        return True
    if amount.unit == UNITS["percent"] and _bounds(slot) == (0, 100) and "100" in f"{slot.shape.keywords}":
        return True
    around = source.said.words[max(0, amount.words.start - 2) : amount.words.stop + 1]
    return any(word.stem in words(slot.key) for word in around)


def _is_glued(source: Source, amount: Amount) -> bool:
    """As in CO2 and m^3."""
    start = source.said.words[amount.words.start].start
    return bool(re.fullmatch("[A-Za-z^]", source.said.text[max(0, start - 1) : start]))


def _abbreviates(source: Source, slot: Slot, amount: Amount) -> bool:
    """Whether the letters before a number are short for a word of the tool, as in "d20" for a die, or say "times"."""
    letters = source.said.words[amount.words.start - 1].folded
    return letters == "x" or any(word.startswith(letters) for word in slot.about | slot.names)


def _is_counted(source: Source, slot: Slot, amount: Amount) -> bool:
    """Whether the argument's name follows an amount, as in "six sided"."""
    return any(word.stem in words(slot.key) for word in source.said.words[amount.words.stop : amount.words.stop + 1])


def _suits(amount: Amount, slot: Slot) -> bool:
    if amount.unit == CLOCK:
        return not {"hour", "minute", "time"}.isdisjoint(slot.name)
    if amount.unit and slot.unit:
        return amount.unit.measure == slot.unit.measure
    return not (amount.unit and (slot.counting or "how many" in slot.shape.description.lower()) and not slot.unit)


def _readings(amount: Amount, slot: Slot) -> list[float]:
    value = amount.in_unit(slot.unit)
    if amount.unit == CLOCK:
        return [value, value + 12]
    if amount.unit and amount.unit.measure == "share":
        return [value, value / 100]
    return [value, value * _bounds(slot)[1]] if amount.implied and value < 1 else [value]  # "half" of a range


def _bounds(slot: Slot) -> tuple[float, float]:
    keywords, described = slot.shape.keywords, [number.value for number in numbers(slot.shape.description)]
    return keywords.get("minimum", 0), keywords.get("maximum", max(described, default=100))


def _cues(slot: Slot, value: float) -> frozenset[str]:
    """The words that give a number without spelling it."""
    glossed = slot.gloss(int(value) if value == int(value) else value) - slot.about - slot.names
    least, most = _bounds(slot)
    ends = LEAST if value == least else MOST if value == most and not glossed else frozenset[str]()
    return ends.union(*map(agreeing, glossed))


def _counts(source: Source, slot: Slot, amount: Amount) -> bool:
    """Whether "a" counts what the argument counts: "an adult" does, and "a table" says nothing of people."""
    said, after = source.said.words, amount.words.stop
    if said[amount.words.start].folded not in ("a", "an"):
        return True
    return slot.counting or any(word.stem in slot.own - slot.about for word in said[after : after + 1])


def counts_other(source: Source, slot: Slot, amount: Amount) -> bool:
    """As in "a timer for my 3 eggs"."""
    said, after = source.said.words, amount.words.stop
    if amount.unit or after == len(said) or said[after].clause != said[after - 1].clause or after in source.taken:
        return False
    word = said[after]
    return not word.filler and word.stem not in slot.own | slot.about and word.folded not in ("on", "off", "under")
