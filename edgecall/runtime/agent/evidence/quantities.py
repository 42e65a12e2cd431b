"""Evidence for numbers."""

import itertools
import math
import re
import sys
from collections.abc import Iterator, Sequence

from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.language import times
from edgecall.runtime.agent.language.amounts import CLOCK, UNITS, Amount, Unit
from edgecall.runtime.agent.language.lexicon import ARTICLES, LEAST, MOST, agreeing, listed, synonyms
from edgecall.runtime.wire.numbers import numbers
from edgecall.runtime.wire.schema import NO_DEFAULT

_SHIFTING = listed("raise increase lower decrease reduce")
_LOWERING = listed("below loss lost down back rewind less left lower decrease reduce")
_COMPARING = listed("warmer cooler colder hotter louder quieter brighter higher lower faster slower")
_REPEATING = listed("twice thrice couple pair both dozen")  # and not "second", nor "due", which is Italian
_PREPOSITIONS = listed("for to at in on of with")
_STATING = re.compile(r"\b(?:(?:is|its|was) (?:\w+ )?(?:at|on)|(?:is|its) set to|reads|shows)$")
_CLOCK_KEYS = ("hour", "minute")
_OTHER_SCALE = {"celsius": ("f", "fahrenheit"), "fahrenheit": ("c", "celsius")}


def support(source: Source, slot: Slot, value: float) -> Support | None:
    if abs(value) > sys.float_info.max:  # validation has objected, and no float can be compared with it
        return None
    if slot.key in _CLOCK_KEYS and (clock := times.moments(source.said.text)):
        told = frozenset(at for each in source.amounts if each.unit == CLOCK for at in each.words)
        return Support(value, told) if any(value == each[slot.key == "minute"] for each in clock) else None
    # "A latte" does not ask for an optional count of 1.
    needless = value == 1 and not slot.required and slot.shape.default is NO_DEFAULT
    amounts = candidates(source, slot, implied=not needless)
    given = [
        amount
        for amount in (*amounts, *_run_together(source, amounts))
        if any(math.isclose(value, each) for each in _readings(amount, slot) + _below_zero(source, slot, amount))
        and (not amount.implied or value != 1 or _counts(source, slot, amount))
    ]
    spelled = [amount for amount in amounts if not amount.implied]
    counted = {amount.words.start for amount in spelled if _is_counted(source, slot, amount)}
    if given := [amount for amount in given if amount.words.stop not in counted]:  # not the "two" of "two six sided"
        return Support(value, frozenset(min(given, key=lambda a: (a.implied, source.distance(a.words.start))).words))
    if spelled:
        return None
    if value == 0 and slot.required and any(each.unit in slot.denominations for each in source.amounts):
        return Support(value)  # the seconds of "two minutes"
    cues = _cues(slot, value)
    if (at := source.nearest(at for at, word in source.free_words() if word.stem in cues)) is not None:
        return Support(value, frozenset([at]))
    return None


def in_unit(source: Source, value: object, unit: Unit) -> Support | None:
    """The amount that is `value` of a unit, as "half an hour" is 30 minutes."""
    for amount in source.amounts:
        alike = amount.unit and amount.unit.measure == unit.measure and amount.in_unit(unit) == value
        if alike and unit.measure not in ("money", "heat") and source.is_free(amount.words):  # those are of many kinds
            return Support(value, frozenset(amount.words))
    return None


def find(source: Source, slot: Slot, *, by_name: bool) -> Support | None:
    """The one amount that is left for an argument. With `by_name`, its unit or a neighbour must name the argument."""
    left = [each for each in candidates(source, slot) if each.unit != CLOCK]
    if len(left) > 1:
        left = [each for each in left if source.is_near(each.words.start)]
    unclear = {at for whole in _run_together(source, source.amounts) for at in whole.words}
    left = [each for each in left if each.words.start not in unclear]
    left = [each for each in left if not (_runs_on(source, each) or _is_a_reading(source, each))]
    named = [amount for amount in left if is_named(source, slot, amount) and not _is_glued(source, amount)]
    left = named or [amount for amount in left if not (by_name or _is_for_another(source, slot, amount))]
    return Support(left[0].in_unit(slot.unit), frozenset(left[0].words)) if len(left) == 1 else None


def candidates(source: Source, slot: Slot, *, implied: bool = False) -> list[Amount]:
    """The free amounts whose unit suits an argument."""
    return [
        amount
        for whole in source.amounts
        for amount in (whole.parts if slot.denominations and whole.parts else [whole])
        if source.is_free(_without_unit(source, amount))
        and (implied or not amount.implied)
        and _suits(amount, slot)
        and not _counts_a_sibling(source, slot, amount)
        and not (_is_a_change(source, slot, amount) or _is_on_another_scale(source, slot, amount))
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
    return any(not slot.stems.isdisjoint(synonyms(word.stem)) for word in around)


def _is_for_another(source: Source, slot: Slot, amount: Amount) -> bool:
    """Whether an amount seems to be of something else, as in "invoice 4471", "half of 80" and "in 5 minutes"."""
    said, start = source.said.words, amount.words.start
    if _counts_other(source, slot, amount) or _is_glued(source, amount):
        return True
    if amount.unit:
        return amount.unit.measure not in ("money", "share", "heat")
    if start < 2 or start - 1 in source.taken or said[start - 1].clause != said[start].clause or source.said.foreign:
        return False
    before = said[start - 1]
    if before.folded == "of":
        return any(each.words.stop == start - 1 for each in source.amounts)
    placed = said[start - 2].folded in ("for", "on", "at", "in", "of")
    return placed and not before.filler and before.stem not in slot.own | slot.about


def unused(source: Source, tool: Slot, absent: Sequence[Slot]) -> Iterator[Amount]:
    """The amounts that were said for the current call, and that no value has taken. It lacks the `absent` numbers."""
    said = source.said
    for amount in source.amounts:
        first = said.words[amount.words.start]
        afterthought = (
            amount.unit and amount.words == said.clauses[first.clause] and source.distance(amount.words.start)[0] < 2
        )
        if (
            amount.implied
            or not source.is_free(amount.words)
            or not (source.is_near(amount.words.start) or afterthought)
        ):
            continue
        idle = first.folded == "a" or first.stem in tool.about  # "for a second", "between two points"
        other = _counts_other(source, tool, amount) and not any(_is_counted(source, each, amount) for each in absent)
        if not (idle or other or _is_left_behind(source, amount)):
            yield amount


def counts(source: Source) -> Iterator[float]:
    """The free numbers that may say how often to make the current call. Those of "with 2 dips" and "page 2" do not."""
    said = source.said.words
    for amount in source.amounts:
        start, stop = amount.words.start, amount.words.stop
        if amount.unit or not source.is_free(amount.words) or not source.is_near(start):
            continue
        clause = source.said.clauses[said[start].clause]
        lead = [word for word in source.said.before(start, 2) if word not in ARTICLES][-1:]
        label = start > clause.start + 1 and not said[start - 1].filler and (stop not in clause or said[stop].filler)
        if _PREPOSITIONS.isdisjoint(lead) and (said[stop - 1].folded in _REPEATING or not (amount.implied or label)):
            yield amount.value


def _is_left_behind(source: Source, amount: Amount) -> bool:
    """As 20 is in "from 20 to 60", once 60 is in a call that sets it, and as the zero is in "18 below zero"."""
    around = source.said.before(amount.words.start) + source.said.starting(amount.words.stop)
    if amount.value == 0 and around[:1] == ["below"]:
        return True
    return around == ["from", "to"] and amount.words.stop + 1 in source.taken


def _run_together(source: Source, amounts: Sequence[Amount]) -> Iterator[Amount]:
    """What neighbours such as "one eighty" and "twelve fifty" may mean. Only the model can tell which, if either."""
    for first, second in itertools.pairwise(amounts):
        words = range(first.words.start, second.words.stop)
        plain = first.words.stop == second.words.start and not (first.unit or first.implied or second.implied)
        if plain and 10 <= second.value < 100 and source.said.spelling(words).replace(" ", "").isalpha():
            yield Amount(100 * first.value + second.value, words, second.unit)
            yield Amount(first.value + second.value / 100, words, second.unit)


def _without_unit(source: Source, amount: Amount) -> range:
    """Another argument may take the unit's word."""
    named = len(amount.words) > 1 and not amount.parts and source.said.words[amount.words[-1]].folded in UNITS
    return amount.words[:-1] if named else amount.words


def _is_a_reading(source: Source, amount: Amount) -> bool:
    """As in "it is at 80, turn it down", where the number says how things are and a later clause what is wanted."""
    said, start = source.said.words, amount.words.start
    before = " ".join(source.said.before(start, 3))
    return said[start].clause < said[-1].clause and bool(_STATING.search(before))


def _is_a_change(source: Source, slot: Slot, amount: Amount) -> bool:
    """As in "down by 10" and "2 degrees warmer", which are no values for a tool that sets one."""
    if not slot.absolute:
        return False
    before, after = source.said.before(amount.words.start, 5), source.said.starting(amount.words.stop)
    shifted = not _SHIFTING.isdisjoint(before[:3]) and {"to", "at", "for"}.isdisjoint(before[-2:])
    timed = amount.unit and amount.unit.measure == "time"  # "count down 5 minutes"
    leads = {"by"} if timed else {"by", "up", "down"}
    return shifted or not leads.isdisjoint(before[-1:]) or not _COMPARING.isdisjoint(after)


def _is_on_another_scale(source: Source, slot: Slot, amount: Amount) -> bool:
    """As 70 °F is for an argument in Celsius."""
    return any(word in _OTHER_SCALE.get(slot.scale, ()) for word in source.said.starting(amount.words.stop))


def _runs_on(source: Source, amount: Amount) -> bool:
    """Whether letters that we cannot read are written onto it, as in "1.5m"."""
    end = source.said.words[amount.words[-1]].end
    return bool(re.match(r"(?![cf]\b|x\b|st|nd|rd|th)[a-z]", source.said.text[end : end + 2].lower()))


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
    return any(word.stem in slot.stems for word in source.said.words[amount.words.stop : amount.words.stop + 1])


def _counts_a_sibling(source: Source, slot: Slot, amount: Amount) -> bool:
    """As the 2 of "2 adults" is no number of children."""
    said, at = source.said.words, amount.words.stop
    if amount.unit or amount.implied or at == len(said) or said[at].clause != said[at - 1].clause:
        return False
    nouns = synonyms(said[at].stem)
    before = said[max(0, amount.words.start - 2) : amount.words.start]
    leads = any(
        word.clause == said[at].clause and (word.stem in slot.stems or word.folded == slot.key) for word in before
    )
    return not leads and nouns.isdisjoint(slot.own) and not nouns.isdisjoint(slot.tool.counted)


def _suits(amount: Amount, slot: Slot) -> bool:
    if amount.unit == CLOCK:
        return not {"hour", "minute", "time"}.isdisjoint(slot.name)
    if amount.unit and slot.key in _CLOCK_KEYS:  # "in 2 hours" is not at two
        return False
    if amount.unit and slot.denominations and amount.unit.measure == slot.denominations[0].measure:
        whole = (unit for unit in slot.denominations if unit.size <= amount.unit.size and amount.in_unit(unit) % 1 == 0)
        return slot.unit == next(whole, slot.denominations[-1])
    if amount.unit and slot.unit:
        return amount.unit.measure == slot.unit.measure
    return not (amount.unit and (slot.counting or "how many" in slot.shape.description.lower()) and not slot.unit)


def _readings(amount: Amount, slot: Slot) -> list[float]:
    value = amount.in_unit(slot.unit)
    if amount.unit == CLOCK:
        return [value, value + 12]
    if amount.unit and amount.unit.measure == "share":
        return [value, value / 100]
    share = 0 < value < 1 and (amount.implied or slot.shape.type == "integer")
    return [value, value * _bounds(slot)[1]] if share else [value]  # "half" of a range


def _below_zero(source: Source, slot: Slot, amount: Amount) -> list[float]:
    """As in "18 below", and in "back 10 seconds" for an argument that takes a change. "Down to 17" is no change."""
    before, after = source.said.before(amount.words.start, 2), source.said.starting(amount.words.stop, 2)
    lowered = not slot.absolute and not _LOWERING.isdisjoint(after if "to" in before else before + after)
    return [-amount.value] if lowered or "below" in after else []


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
    counted = slot.stems | (slot.own - slot.about)
    return slot.counting or any(synonyms(word.stem) & counted for word in said[after : after + 1])


def _counts_other(source: Source, slot: Slot, amount: Amount) -> bool:
    """As in "a timer for my 3 eggs"."""
    said, after = source.said.words, amount.words.stop
    if amount.unit or after == len(said) or said[after].clause != said[after - 1].clause or after in source.taken:
        return False
    word = said[after]
    return not (word.filler or word.stem in slot.own | slot.about or word.folded in ("on", "off", "under"))
