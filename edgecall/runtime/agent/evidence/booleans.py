"""Evidence for booleans."""

from functools import lru_cache

from edgecall.runtime.agent.evidence.choices import Contradicted, is_preposition
from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import SURE, Source
from edgecall.runtime.agent.language.lexicon import agreeing, is_polar, listed, opposites
from edgecall.runtime.wire.relevance import stem

_UNDECIDED = listed("set change adjust switch toggle turn")
_AVOIDING = listed("avoid exclude skip ignore without no")  # the first word of an option that leaves something out


def support(source: Source, slot: Slot, value: bool, chance: float) -> Support | None:
    if found := truth(source, slot):
        if found.value != value or _says_both(source, slot):
            raise Contradicted
        return found
    described = _described(slot).intersection(word.stem for _, word in source.free_words())
    if value and chance >= SURE and described and 2 * len(described) >= len(_described(slot)):
        return Support(value)
    # To ask for a light at half brightness is to ask for it on. Nothing is switched off or unlocked by implication.
    said = source.said.words
    undecided = any(word.folded in _UNDECIDED for word in said) and all(each.implied for each in source.amounts)
    implied = value and "on" in _sides(slot)[0] and not undecided
    return Support(value) if slot.required and chance >= SURE and (implied or source.said.foreign) else None


def truth(source: Source, slot: Slot) -> Support | None:
    """The boolean that the nearest telling word gives."""
    if len(slot.name) > 1 and (slot.name[0] in _AVOIDING or slot.name[-1] == "free"):
        return _avoided(source, slot)
    if "free" in slot.name and (free := _avoided(source, slot)):
        return free
    yes, no = _sides(slot)
    cues = [at for at, word in source.free_words() if word.stem in yes | no and not is_preposition(source, at)]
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


def is_a_switch(slot: Slot) -> bool:
    """Whether it says which way a tool acts, and is no mere option."""
    polar = any(map(is_polar, slot.stems | slot.gloss(False))) or any(opposites(each) & slot.own for each in slot.own)
    return slot.shape.type == "boolean" and (slot.required or polar)


def _avoided(source: Source, slot: Slot) -> Support | None:
    """For an option such as `avoid_tolls` or `gluten_free`, which "no tolls" and "without gluten" make true."""
    said, avoiding = source.said.words, {*map(stem, _AVOIDING), stem("free")}
    at = source.nearest(at for at, word in enumerate(said) if word.stem in slot.stems - avoiding)
    if at is None or at in source.taken:
        return None
    if told := [word for word in said[max(0, at - 4) : at + 3] if word.stem in avoiding]:
        return Support(told[0].meant)  # "don't avoid tolls" is false
    return None if said[at].meant else Support(True)


def _goes_on_a_denial(source: Source, at: int, yes: frozenset[str]) -> bool:
    """As "protection" does in "without trip protection"."""
    said = source.said.words
    return (
        at > 0 and said[at - 1].stem in yes and not source.is_meant(at - 1) and said[at - 1].clause == said[at].clause
    )


def _says_both(source: Source, slot: Slot) -> bool:
    """As in "porch light on hall light off", where nothing shows which word goes with which call."""
    (yes, no), said = _sides(slot), source.said
    here = {
        word.stem
        for at, word in source.free_words()
        if word.clause == said.words[source.near].clause and not word.mood and not is_preposition(source, at)
    }
    return not said.corrections and {"on", "off"} <= here & (yes | no)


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
