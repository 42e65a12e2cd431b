"""Evidence for a string that is not in the user's words, but is a known kind of rewording of them."""

import itertools
import re

from edgecall.runtime.agent.evidence.fit import is_empty, suits
from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import SURE, Source
from edgecall.runtime.agent.language.lexicon import listed, synonyms
from edgecall.runtime.agent.language.utterance import Word
from edgecall.runtime.wire.numbers import numbers

_GRAMMAR = listed("i im ill am is are will be a an the you your me my to that")  # what retelling adds or changes
_CODE = re.compile(r"[A-Z]{2,5}|[a-z]{2}")


def coded(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    """A name as its code: "Google" as GOOG, "yen" as JPY."""
    if not _CODE.fullmatch(value):
        return None
    code, known = value.lower(), slot.about | slot.names
    words = [(at, w) for at, w in source.free_words() if not (w.filler or w.text.isupper() or w.stem in known)]
    found = [
        at for at, word in words if word.stem in synonyms(code) or (chance >= 0.5 and _shortens(code, word.folded))
    ]
    if not found and slot.coded and value.isupper() and chance >= SURE:  # any name may have a code
        found = [at for at, word in words if word.text.istitle() and at > 0]
    return Support(value, frozenset(found[:1])) if found else None


def _shortens(code: str, word: str) -> bool:
    shared = sum(letter in word for letter in code)
    return word[:1] == code[0] and len(word) >= len(code) and shared >= 0.75 * len(code)


def initialled(source: Source, value: str, parts: list[Word], chance: float) -> Support | None:
    """A name for its initials, as "Los Angeles" for LA."""
    if len(parts) < 2 or chance < SURE or not value.istitle():
        return None
    initials = "".join(part.folded[0] for part in parts)
    at = source.nearest(at for at, word in source.free_words() if word.folded == initials and _may_be_initials(word))
    return None if at is None else Support(value, frozenset([at]))


def _may_be_initials(word: Word) -> bool:
    return not word.filler and (word.text.isupper() or len(word.text) > 2)


def dictated(source: Source, slot: Slot, value: str) -> Support | None:
    """A code that is read out, as "b nine four" for B94. It is the whole of what is read out, less a leading "a"."""
    code = re.sub("[ ()-]", "", value).casefold()
    if not (code.isalnum() and re.search(r"\d", code)) or slot.prose or slot.timely:
        return None
    signs = ["0" if word.folded == "oh" and word.start else _in_digits(word.folded) for word in source.said.words]
    for single, run in itertools.groupby(range(len(signs)), lambda at: len(signs[at]) == 1 or signs[at].isdigit()):
        places = list(run)
        for words in (range(places[0] + skip, places[-1] + 1) for skip in range(1 + (signs[places[0]] == "a"))):
            if single and "".join(signs[words.start : words.stop]) == code and source.is_free(words):
                return Support(value, frozenset(words))
    return None


def _in_digits(word: str) -> str:
    return next((str(number.value) for number in numbers(word) if word.isalpha() and word.isascii()), word)


def rearranged(source: Source, slot: Slot, value: str, parts: list[Word]) -> Support | None:
    """The user's words in another form or order, such as light.kitchen for "the kitchen light"."""
    places = {word.stem: at for at, word in source.free_words()}
    needed = [part.stem for part in parts if (part.folded not in _GRAMMAR if slot.prose else not part.filler)]
    if (
        len(needed) < 2 - slot.prose
        or len(parts) < 2
        or is_empty(slot, parts)
        or not all(stem in places for stem in needed)
    ):
        return None
    found = frozenset(places[stem] for stem in needed)
    return Support(value, found) if slot.prose or suits(source.said, slot, range(min(found), max(found) + 1)) else None


def transcribed(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    """A name from another language, as "Taipei" for 台北. Only the model can tell, so it must be sure."""
    counted = {at for amount in source.amounts for at in amount.words}
    names = [word for at, word in source.free_words() if at not in counted and not word.text.islower()]
    example = value.casefold() in f"{slot.shape.description} {slot.tool.description}".casefold()
    sure = source.said.foreign and chance >= SURE and value.istitle() and not slot.prose
    return Support(value) if sure and not example and len(names) > 1 else None
