"""Whether some of the user's words can be a value at all. A model that lacks one copies any word that is near."""

import itertools
import re
from collections.abc import Sequence

from edgecall.runtime.agent.evidence.slots import Slot
from edgecall.runtime.agent.language import times
from edgecall.runtime.agent.language.lexicon import (
    ACTING_VERBS,
    ARTICLES,
    LIGHT_VERBS,
    SOMETIME,
    VAGUE,
    listed,
    synonyms,
)
from edgecall.runtime.agent.language.utterance import Utterance, Word
from edgecall.runtime.wire.numbers import numbers

_DEGREES = listed("im its too so very feeling")
_PLACING = listed("in at for to of from near about under and is")  # a place or a person often follows
_NO_MESSAGE = listed("for with about it that this back")  # a message seldom begins so
_PARTICLES = listed("on off up down out back over")
_BEFORE_A_TIME = listed("half quarter next early late around on")


def suits(said: Utterance, slot: Slot, words: range) -> bool:
    inside, text = said.words[words.start : words.stop], said.spelling(words)
    if is_empty(slot, inside) or not goes_its_way(said, slot, words):
        return False
    if inside[0].quote:
        return True
    if slot.prose:
        return _is_message(said, slot, words)
    if slot.timely:
        return said.foreign or _is_time(said, slot, words)
    if slot.coded:
        if text.islower() and any(numbers(text)) and text.isalpha():
            return False
        return len(words) == 1 or bool(re.search(r"\d|^[!-~]+$|^[A-Z ]+$", text))
    if times.WHEN.fullmatch(text) or (not words.start and inside[0].folded in ("i", "im")):
        return False
    return not text.islower() or said.foreign or _is_in_place(said, slot, words)


def goes_its_way(said: Utterance, slot: Slot, words: range) -> bool:
    """Whether words suit an argument's direction: "to my savings" is no origin."""
    lead = next((word for word in reversed(said.before(words.start, 2)) if word not in ARTICLES), "")
    return not slot.direction or {"from": "from", "to": "to", "into": "to"}.get(lead, slot.direction) == slot.direction


def is_empty(slot: Slot, words: Sequence[Word], *, strict: bool = True) -> bool:
    """Whether words only stand in for a value, as "something" does, or "a drink" where a drink's name is wanted.

    Unless `strict`, as for an answer, it takes the names of the tool and its arguments to make a word empty.
    """
    if any(word.quote or _is_name(slot, word) for word in words):
        return False
    kinds, vague = slot.names, VAGUE | ARTICLES
    if strict and not slot.prose:
        kinds, vague = slot.kinds, vague if slot.timely else vague | SOMETIME
        words = [words[0], *itertools.takewhile(lambda word: word.folded != "for", words[1:])]  # "a song for the road"
    counts = strict and not (slot.prose or slot.timely or slot.coded)
    hollow = [
        word.folded in vague
        or not kinds.isdisjoint(synonyms(word.stem))
        or (counts and word.text.isalpha() and any(numbers(word.text)))
        for word in words
    ]
    if slot.prose and not any(hollow):
        return False
    small = [word.filler or (word.stem in LIGHT_VERBS | ACTING_VERBS and any(hollow)) for word in words]
    return all(one or other for one, other in zip(hollow, small, strict=True))


def _is_name(slot: Slot, word: Word) -> bool:
    """Whether its spelling sets a word apart from the common one, as with "Will", "US" and "thé"."""
    if not word.text.replace("’", "").isascii():
        return True
    if not word.start or word.folded in ("i", "im", "ill", "id") or word.stem in slot.names:
        return False
    return (word.text.istitle() and len(word.text) > 1) or (word.text.isupper() and (slot.coded or len(word.text) < 4))


def _is_message(said: Utterance, slot: Slot, words: range) -> bool:
    """Not the very words that ask for a message, nor such as "for me, right away"."""
    inside = said.words[words.start : words.stop]
    naming = next((at for at, word in enumerate(said.words) if not slot.names.isdisjoint(synonyms(word.stem))), None)
    lead = said.text[said.words[words.start - 1].start : inside[0].start].lower() if words.start else ""
    aside = inside[0].folded in _NO_MESSAGE and not re.search("saying|that|:", lead)
    if aside and (inside[0].folded in ("for", "with") or len(inside) == 1):
        return False
    return naming not in words and inside[-1].folded != "to"


def _is_time(said: Utterance, slot: Slot, words: range) -> bool:
    text = said.spelling(words)
    if text.isdigit() and (other := times.WHEN.search(said.text)) and words.start not in said.between(*other.span()):
        return False
    first = said.words[words.start]
    if not (first.filler or first.folded in _BEFORE_A_TIME or times.is_timely(first.text) or any(numbers(first.text))):
        return False
    corrects = any(start in words[1:] for start in said.corrections)
    return times.is_timely(text, of_day=slot.key == "time") and not corrects


def _is_in_place(said: Utterance, slot: Slot, words: range) -> bool:
    """Whether words with no capital stand where such a value can."""
    first, last = said.words[words.start], said.words[words[-1]]
    before = [word for word in said.words[max(0, words.start - 2) : words.start] if word.clause == first.clause]
    earlier = ["", "", *(word.folded for word in before)][-2:]
    if earlier[1] in ("i", "we") or last.text in ("to", "the", "a", "of", "for"):
        return False
    if not slot.introductions and _DEGREES & {earlier[1], first.folded}:
        return False  # "I'm thirsty" and "too quiet" tell a state
    if not slot.definite:
        return True
    after = said.words[words.stop : words.stop + 3]
    describes = any(
        word.stem in slot.about for word in (*after[: 3 if after and after[0].folded == "and" else 1], last)
    )
    if len(words) == 1 and (first.stem in ACTING_VERBS or first.folded in _PARTICLES) and earlier[1] not in ARTICLES:
        return False  # "dim lights"
    if earlier[1] in ("a", "an") or earlier == ["for", "my"]:
        return earlier[0] == "to" or describes
    if describes or not _PLACING.isdisjoint([*earlier, first.folded]) or earlier[1] in ARTICLES:
        return True
    follows = bool(before) and (not before[-1].filler or before[-1].folded in ("tell", "let"))  # "weather nairobi"
    alone = len(words) == len(said.words)
    return alone or (follows and not last.folded.endswith("ing") and last.folded not in _PARTICLES)
