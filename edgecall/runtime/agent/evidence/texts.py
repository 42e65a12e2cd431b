"""Evidence for strings: a copy of the user's words, a slip in copying them, or a known kind of rewording."""

import re
from difflib import SequenceMatcher
from os.path import commonprefix

from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import SURE, Source
from edgecall.runtime.agent.language import times
from edgecall.runtime.agent.language.lexicon import ARTICLES, VAGUE, listed, synonyms
from edgecall.runtime.agent.language.utterance import Utterance, Word

_LEADS = listed("saying called named titled labelled labeled")
_CODE = re.compile(r"[A-Z]{2,5}|[a-z]{2}")
_ALIKE = 0.75  # of two spellings, from which one is a slip for the other
_MOST_COMPARED = 400  # words; a slip is not looked for in a longer text


def support(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    if places := list(source.said.find(value)):
        places.sort(key=lambda words: (not source.is_free(words), source.distance(words.start)))
        return next(filter(None, (_copied(source, slot, value, words) for words in places[:4])), None)
    if times.is_written(value):
        meant = source.said.text if all(word.meant for word in source.said.words) else _meant_text(source)
        return Support(value, _when(source)) if times.says(meant, value, source.facts) else None
    parts = Utterance(value).words
    if not parts:  # such as an emoji
        return Support(value) if value.strip() and value in source.said.text else None
    head, comma, _ = value.partition(",")
    if comma and not slot.prose and (found := support(source, slot, head, chance)):  # "Tokyo" as "Tokyo, JP"
        return found._replace(value=value) if found.value == head else found
    return (
        _coded(source, slot, value, chance)
        or _slipped(source, slot, value, parts, chance)
        or _rearranged(source, slot, value, parts)
        or (Support(value) if source.said.foreign and chance >= SURE and not is_empty(slot, parts) else None)
    )


def find(source: Source, slot: Slot) -> Support | None:
    """The one time of day, or the one quotation, that is left for an argument that takes such a thing."""
    said, found = source.said, []
    if slot.timely and not re.search(r"YYYY|HH|ISO|24", slot.shape.description) and "format" not in slot.shape.keywords:
        found = [(said.between(*match.span()), match[0]) for match in times.WHEN.finditer(said.text)]
    elif slot.prose and (quoted := [at for at, word in source.free_words() if word.quote]):
        found = list({said.quotation(at) or (range(0), "") for at in (quoted[0], quoted[-1])})
    found = [(words, text) for words, text in found if source.is_free(words)]
    return Support(found[0][1], frozenset(found[0][0])) if len(found) == 1 else None


def is_empty(slot: Slot, words: list[Word], before: str = "") -> bool:
    """Whether words only stand in for a value, as "something" does, or "a drink" where a drink's name is wanted."""
    if any(
        word.quote or (word.text[0].isupper() and word.start and word.filler and word.text != "I") for word in words
    ):
        return False
    kinds = slot.names | slot.about if {before, words[0].folded} & {"a", "an", "some", "any"} else slot.names
    hollow = [word.folded in VAGUE | ARTICLES or not kinds.isdisjoint(synonyms(word.stem)) for word in words]
    if slot.prose and not any(hollow):
        return False
    return all(empty or word.filler or word.folded in ("on", "off") for empty, word in zip(hollow, words, strict=True))


def _copied(source: Source, slot: Slot, value: str, words: range) -> Support | None:
    said, whole = source.said, words
    if slot.prose and (quotation := said.quotation(words.start)) and len(quotation[0]) > len(words):
        whole, value = quotation
        words = whole
    while words and (words.start in source.taken or (len(words) > 1 and said.words[words.start].folded in _LEADS)):
        words = words[1:]
    while words and words[-1] in source.taken:
        words = words[:-1]
    if not words or not source.is_free(words):
        return None
    value = value if words == whole else said.spelling(words)
    if is_empty(slot, said.words[words.start : words.stop], said.words[words.start - 1].folded if words.start else ""):
        return None
    if slot.timely and not said.foreign and (not times.is_timely(value) or _corrects(said, words)):
        return None
    return Support(value, frozenset(words))


def _corrects(said: Utterance, words: range) -> bool:
    return any(start in words[1:] for start in said.corrections)


def _coded(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    """A name as its code: "Google" as GOOG, "yen" as JPY."""
    if not _CODE.fullmatch(value):
        return None
    code = value.lower()
    for at, word in source.free_words():
        if word.filler or word.text.isupper() or word.stem in slot.about | slot.names:
            continue
        shortens = word.folded[0] == code[0] and sum(letter in word.folded for letter in code) >= 0.75 * len(code)
        named = word.text.istitle() and at > 0 and chance >= SURE
        if word.stem in synonyms(code) or named or (shortens and len(word.folded) > len(code) - 1 and chance >= 0.5):
            return Support(value, frozenset([at]))
    return None


def _slipped(source: Source, slot: Slot, value: str, parts: list[Word], chance: float) -> Support | None:
    """The user's own spelling of what the model nearly copied, unless it is sure that it mended a typing mistake."""
    said, wanted = source.said, " ".join(part.folded for part in parts)
    if len(said.words) > _MOST_COMPARED:
        return None
    matcher, best, place = SequenceMatcher(b=wanted, autojunk=False), _ALIKE, range(0)
    for size in {len(parts), len(parts) + 1, len(parts) - 1} - {0} if len(parts) > 2 else {len(parts)}:
        for words in (range(start, start + size) for start in range(len(said.words) - size + 1)):
            matcher.set_seq1(given := " ".join(said.words[at].folded for at in words))
            rooted = size == 1 and len(commonprefix([given, wanted])) >= 5
            if source.is_free(words) and (rooted or matcher.quick_ratio() >= best):
                if (alike := max(matcher.ratio(), _ALIKE * rooted)) >= best:
                    best, place = alike, words
    if not place or not (found := _copied(source, slot, said.spelling(place), place)):
        return None
    mended = chance >= SURE and best >= 0.8 and len(parts) == 1 and value.isalpha() and not value.isupper()
    return found._replace(value=value) if mended else found


def _rearranged(source: Source, slot: Slot, value: str, parts: list[Word]) -> Support | None:
    """The user's words in another form or order: "I am late" for "I'm late", light.kitchen for "kitchen light"."""
    places = {word.stem: at for at, word in source.free_words()}
    needed = [part.stem for part in parts if not part.filler]
    if not needed or is_empty(slot, parts) or not all(stem in places for stem in needed):
        return None
    return Support(value, frozenset(places[stem] for stem in needed))


def _when(source: Source) -> frozenset[int]:
    return frozenset(at for match in times.WHEN.finditer(source.said.text) for at in source.said.between(*match.span()))


def _meant_text(source: Source) -> str:
    said = source.said
    return " ".join(said.spelling(clause) for clause in said.clauses if source.is_meant(clause[-1]))
