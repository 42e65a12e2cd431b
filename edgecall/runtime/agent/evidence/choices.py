"""Evidence for enums and booleans. Being allowed by the schema is none."""

from collections import Counter
from functools import lru_cache

from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import SURE, Source
from edgecall.runtime.agent.language.lexicon import ARTICLES, agreeing, fold, is_polar, listed, opposites, synonyms
from edgecall.runtime.agent.wording import spoken
from edgecall.runtime.wire.relevance import stem, words

_UNDECIDED = listed("set change adjust switch toggle turn")
_SWITCHING = listed("turn switch put flip turning switching")


class Contradicted(Exception):
    """The user said the opposite of a value."""


def support(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    found = mentions(source, slot)
    if value in found:
        return found[value]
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
    at = source.nearest(at for at, w in source.free_words() if w.folded.startswith(root) and w.stem not in known)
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
    places = {value: [each for each in found if _leads(source, slot, each)] for value, found in places.items()}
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


def truth(source: Source, slot: Slot) -> Support | None:
    """The boolean that the nearest telling word gives."""
    yes, no = _sides(slot)
    cues = [at for at, word in source.free_words() if word.stem in yes | no and not _is_preposition(source, at)]
    cues = [at for at in cues if not _goes_on_a_denial(source, at, yes)]
    cues = [at for at in cues if not (at and source.said.words[at - 1].folded == "the")] or cues  # "open the lock"
    wishes = [at for at in cues if not source.said.words[at].mood]  # in "Is it shut? Open it", not "shut"
    cues, said = wishes or cues, source.said.words
    if (at := source.nearest(cues)) is not None:
        # "Off, I mean on" is put right by the next telling word, whatever clause that is in.
        while later := [
            cue for cue in cues if cue > at and any(at < c <= cue < c + 3 for c in source.said.corrections)
        ]:
            at = later[0]
        return Support(said[at].stem in yes)
    # "It is not urgent" is false, but "don't lock it" does not ask to unlock.
    denied = (not slot.required or not any(map(is_polar, yes))) and any(w.stem in yes and not w.meant for w in said)
    return Support(False) if denied else None


def _goes_on_a_denial(source: Source, at: int, yes: frozenset[str]) -> bool:
    """As "protection" does in "without trip protection"."""
    said = source.said.words
    return (
        at > 0 and said[at - 1].stem in yes and not source.is_meant(at - 1) and said[at - 1].clause == said[at].clause
    )


def boolean(source: Source, slot: Slot, value: bool, chance: float) -> Support | None:
    if found := truth(source, slot):
        if found.value != value or _says_both(source, slot):
            raise Contradicted
        return found
    if value and chance >= SURE and any(word.stem in _described(slot) for _, word in source.free_words()):
        return Support(value)
    # To ask for a light at half brightness is to ask for it on. Nothing is switched off or unlocked by implication.
    said = source.said.words
    undecided = any(word.folded in _UNDECIDED for word in said) and all(each.implied for each in source.amounts)
    implied = value and "on" in _sides(slot)[0] and not undecided
    return Support(value) if slot.required and chance >= SURE and (implied or source.said.foreign) else None


def _says_both(source: Source, slot: Slot) -> bool:
    """As in "porch light on hall light off", where nothing shows which word goes with which call."""
    (yes, no), said = _sides(slot), source.said
    here = {
        word.stem
        for at, word in source.free_words()
        if word.clause == said.words[source.near].clause and not word.mood and not _is_preposition(source, at)
    }
    return not said.corrections and {"on", "off"} <= here & (yes | no)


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


@lru_cache(1024)
def _sides(slot: Slot) -> tuple[frozenset[str], frozenset[str]]:
    """The stems that mean true, and those that mean false."""
    yes, no = slot.gloss(True) | slot.stems, slot.gloss(False)
    polar = frozenset(filter(is_polar, slot.stems)) or frozenset(filter(is_polar, yes))
    yes = polar | (yes - slot.names) if polar else yes
    no = frozenset(filter(is_polar, no)) or no - slot.about
    true = frozenset[str]().union(*map(agreeing, yes))
    false = frozenset[str]().union(*map(agreeing, no), *map(opposites, yes))
    return true - no, false - yes


@lru_cache(1024)
def _described(slot: Slot) -> frozenset[str]:
    """The stems that only an option's description has, as "subfolders" in "Whether to look in subfolders"."""
    if slot.required or slot.gloss(False) or any(map(is_polar, slot.own)):
        return frozenset()
    return slot.own - slot.about.union(*(each.own for each in slot.siblings if each.key != slot.key))


def _leads(source: Source, slot: Slot, place: range) -> bool:
    """Whether a choice goes the argument's way: "to my savings" is no origin."""
    lead = next((word for word in reversed(source.said.before(place.start, 2)) if word not in ARTICLES), "")
    return not slot.direction or {"from": "from", "to": "to", "into": "to"}.get(lead, slot.direction) == slot.direction


def _stands_out(source: Source, place: range) -> bool:
    """Whether a choice of one or two letters is meant: "de" and "a" are also ordinary words."""
    word = source.said.words[place.start]
    ordinary = word.filler or source.said.foreign or _is_preposition(source, place.start)
    return not ordinary or len(source.said.words) == 1 or (word.text.isupper() and place.start > 0)


def _is_preposition(source: Source, at: int) -> bool:
    """As in "the light on the porch"."""
    said = source.said.words
    if said[at].folded not in ("on", "out", "ein") or at + 1 == len(said) or said[at + 1].clause != said[at].clause:
        return False
    return (at == 0 or said[at - 1].folded not in _SWITCHING) and said[at + 1].folded in ARTICLES | {"of"}
