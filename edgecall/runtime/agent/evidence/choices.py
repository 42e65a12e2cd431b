"""Evidence for enums. Being allowed by the schema is none."""

import re
from collections import Counter
from functools import lru_cache

from edgecall.runtime.agent.evidence import moments
from edgecall.runtime.agent.evidence.fit import goes_its_way
from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import SURE, Source
from edgecall.runtime.agent.language.amounts import UNITS
from edgecall.runtime.agent.language.lexicon import ARTICLES, agreeing, fold, is_polar, listed, opposites, synonyms
from edgecall.runtime.agent.wording import spoken
from edgecall.runtime.wire.relevance import stem, words

_ENDINGS = "al|ic|ly|ing|ending|ian|ern|ous|ive|tion|ity"
_WEEKDAY = re.compile("(?i)(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?")
_SWITCHING = listed("turn switch put flip turning switching")


class Contradicted(Exception):
    """The user said the opposite of a value."""


def support(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    found = mentions(source, slot)
    if value in found:
        return found[value]
    if _WEEKDAY.fullmatch(value) and value[:3].lower() in moments.weekdays(source):
        return Support(value)
    against = frozenset[str]().union(*map(opposites, words(value)))
    if any(word.stem in against for _, word in source.free_words()):
        raise Contradicted
    if not found and chance >= SURE and (derived := _derived(source, slot, value)):
        return derived
    unlisted = all(len(agreeing(stem(each))) == 1 for each in _cues(slot))  # so no word list could have told
    trusted = source.said.foreign and chance >= SURE and not found and unlisted
    return Support(value) if len(slot.shape.enum) == 1 or trusted else None


def _derived(source: Source, slot: Slot, value: str) -> Support | None:
    """A longer form of a choice, as "musical" or "descending"."""
    root = fold(value)
    known = slot.about | slot.names | {stem(root)}
    if len(root) < 4 or is_polar(stem(root)):  # a locker is not locked
        return None
    longer = re.compile(rf"{re.escape(root)}\w{{0,2}}(?:{_ENDINGS})")
    at = source.nearest(at for at, w in source.free_words() if longer.fullmatch(w.folded) and w.stem not in known)
    return None if at is None else Support(value, frozenset([at]))


def find(source: Source, slot: Slot, *, by_name: bool) -> Support | None:
    """The choice that was named, if only one was. With `by_name`, it must be spelt out and can mean nothing else."""
    found = list(mentions(source, slot).values()) if slot.shape.enum else []
    return found[0] if len(found) == 1 and (not by_name or _is_plain(source, slot, found[0])) else None


def _is_plain(source: Source, slot: Slot, found: Support) -> bool:
    """As "large" is before a drink and "cool" before "mode". In "the front garden", "front" is no camera."""
    said, last = source.said.words, max(found.words)
    spelled = [said[at].folded for at in sorted(found.words)] == fold(spoken(found.value)).split()
    after = [word for word in said[last + 1 : last + 2] if word.clause == said[last].clause]
    if not spelled or source.distance(last)[0] > 2:
        return False
    if any(word.folded in slot.name for word in (*after, said[min(found.words) - 1])):
        return True
    return said[last].stem not in slot.about and (not after or after[0].folded == "please" or last + 1 in source.taken)


def mentions(source: Source, slot: Slot) -> dict[str, Support]:
    """The choices that were named. Of "air" and "air quality", the words "air quality" name only the second."""
    said, cues = source.said, _cues(slot)
    free = dict(source.free_words())
    places: dict[str, list[range]] = {}
    for value in cues:
        spelled = [place for place in said.find(value) if source.is_free(place)]
        places[value] = [place for place in spelled if len(value) > 2 or _stands_out(source, place)]
    spelled_at = {at for found in places.values() for place in found for at in place}
    for value, stems in cues.items():
        places[value] += [range(at, at + 1) for at, word in free.items() if word.stem in stems and at not in spelled_at]
    if slot.names_a_unit:
        for value in cues:
            places[value] += [
                range(at, at + 1) for at in free if at not in spelled_at and _abbreviates(source, at, value)
            ]
    places = {value: [each for each in found if goes_its_way(said, slot, each)] for value, found in places.items()}
    longer = {at for found in places.values() for place in found if len(place) > 1 for at in place}
    starts = {place.start for found in places.values() for place in found}
    # As "small" is in "a small, no wait, a large".
    corrected = max((at for at in said.corrections if not starts.isdisjoint(range(at, at + 3))), default=0)
    chosen = {}
    for value, found in places.items():
        found = [place for place in found if len(place) > 1 or place.start not in longer]
        found = [place for place in found if place.start >= corrected]
        if found:
            chosen[value] = Support(value, frozenset(min(found, key=lambda place: source.distance(place.start))))
    places_of = sorted(min(each.words) for each in chosen.values())
    undecided = len(chosen) > 1 and any(word.folded == "or" for word in said.words[places_of[0] : places_of[-1]])
    return {} if undecided else chosen


@lru_cache(1024)
def _cues(slot: Slot) -> dict[str, frozenset[str]]:
    """For each choice, the stems that speak of it and of no other."""
    spelled = {value: fold(spoken(value)) for value in slot.shape.enum if isinstance(value, str)}
    own = {value: frozenset(words(text) or synonyms(stem(text)) - {stem(text)}) for value, text in spelled.items()}
    wide = {value: slot.gloss(value) - slot.about - slot.names if len(own) <= 16 else frozenset() for value in own}
    for value, stems in own.items():
        wide[value] = wide[value].union(*map(agreeing, stems))
    holders = Counter(each for stems in wide.values() for each in stems)
    return {
        value: frozenset(
            each
            for each in wide[value]
            if (holders[each] == 1 or own[value] == {each}) and (len(each) > 2 or not each.isascii())
        )
        for value in own
    }


def _abbreviates(source: Source, at: int, unit: str) -> bool:
    """As "F" and "hrs" do after a number."""
    word = source.said.words[at]
    short = fold(unit).startswith(word.folded) and not word.filler
    same = word.folded in UNITS and UNITS[word.folded] == UNITS.get(fold(unit))
    return at > 0 and (same or (short and source.said.words[at - 1].text.isdigit()))


def _stands_out(source: Source, place: range) -> bool:
    """Whether a choice of one or two letters is meant: "de" and "a" are also ordinary words."""
    word = source.said.words[place.start]
    ordinary = word.filler or source.said.foreign or is_preposition(source, place.start)
    return not ordinary or len(source.said.words) == 1 or (word.text.isupper() and place.start > 0)


def is_preposition(source: Source, at: int) -> bool:
    """As in "the light on the porch"."""
    said = source.said.words
    if said[at].folded not in ("on", "out", "ein") or at + 1 == len(said) or said[at + 1].clause != said[at].clause:
        return False
    return (at == 0 or said[at - 1].folded not in _SWITCHING) and said[at + 1].folded in ARTICLES | {"of"}
