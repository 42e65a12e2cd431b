"""Evidence for strings: a copy of the user's words, a slip in copying them, or a known kind of rewording."""

import itertools
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from edgecall.runtime.agent.evidence.fit import is_empty, suits
from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import SURE, Source
from edgecall.runtime.agent.language import times
from edgecall.runtime.agent.language.lexicon import ARTICLES, JOINERS, VAGUE, listed, synonyms
from edgecall.runtime.agent.language.utterance import Utterance, Word
from edgecall.runtime.wire.numbers import numbers

_LEADS = listed("saying called named titled labelled labeled")
_GRAMMAR = listed("i im ill am is are will be a an the you your me my to that")  # what retelling adds or changes
_WISHING = listed("need want like have going")  # the "to" after them leads to no place
_SUBJECTS = listed("someone somebody")  # in speech with no commas, they begin the next sentence
_SIGNS = re.compile(r"[#+@&%$€£*=]|^-")  # unlike other punctuation, they change what a value means
_CODE = re.compile(r"[A-Z]{2,5}|[a-z]{2}")
_ENDING = re.compile("['’]s|[\uac00-\ud7a3]{1,2}")  # a possessive, or a Korean particle
_ALIKE = 0.75  # of two spellings, from which one is a slip for the other
_NAME_BONUS = 0.1  # models garble names more than other words
_MOST_COMPARED = 400  # words; a slip is not looked for in a longer text


def support(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    places, written = list(source.said.find(value)), times.is_written(value)
    if written and (slot.formatted or not places) and (found := _moment(source, slot, value)):
        return found
    if places:
        places.sort(key=lambda words: (not source.is_free(words), source.distance(words.start)))
        return next(filter(None, (_copied(source, slot, value, words) for words in places[:4])), None)
    if written:
        return None
    parts = Utterance(value).words
    if not parts:  # such as an emoji
        return Support(value) if value.strip() and value in source.said.text else None
    head, comma, _ = value.partition(",")
    if comma and not slot.prose and (found := support(source, slot, head, chance)):  # "Tokyo" as "Tokyo, JP"
        return found._replace(value=value) if found.value == head else found
    return (
        _coded(source, slot, value, chance)
        or _initialled(source, value, parts, chance)
        or _dictated(source, slot, value)
        or _slipped(source, slot, value, parts, chance)
        or _rearranged(source, slot, value, parts)
        or _transcribed(source, slot, value, chance)
    )


def find(source: Source, slot: Slot, *, by_name: bool) -> Support | None:
    """The one text that is introduced as an argument's; or, unless `by_name`, the one time or quotation for it."""
    said = source.said
    if slot.form and not by_name:
        return _written(source, slot)
    found = [(words, said.spelling(words)) for words in itertools.islice(_introduced(source, slot), 2)]
    if not found and slot.located:
        found = [(words, said.spelling(words)) for words in itertools.islice(_places(source, slot, by_name), 2)]
    elif not by_name and slot.timely and not slot.formatted:
        found = [(said.between(*match.span()), match[0]) for match in times.WHEN.finditer(said.text)]
    elif not by_name and slot.prose and (quoted := [at for at, word in source.free_words() if word.quote]):
        found = list({said.quotation(at) for at in (quoted[0], quoted[-1])})
    found = [(words, text) for words, text in found if source.is_free(words)]
    return Support(found[0][1], frozenset(found[0][0])) if len(found) == 1 else None


def _moment(source: Source, slot: Slot, value: str) -> Support | None:
    """A written date or time that the words give in any form."""
    meant = source.said.text if all(word.meant for word in source.said.words) else _meant_text(source)
    whole = slot.form != "date" and sum(each.timely for each in slot.siblings) < 2
    return Support(value, _when(source)) if times.says(meant, value, source.facts, whole=whole) else None


def _written(source: Source, slot: Slot) -> Support | None:
    """The one moment that the words give, in the argument's ISO form."""
    said, words = source.said, _when(source)
    plain = len(said.words) <= _MOST_COMPARED and not said.corrections and all(word.meant for word in said.words)
    iso = plain and source.taken.isdisjoint(words) and times.written(said.text, slot.form, source.facts)
    return Support(iso, words) if iso else None


def _introduced(source: Source, slot: Slot) -> Iterator[range]:
    """What follows "saying" to the end, or a word such as "called" up to the next small word."""
    words = source.said.words
    for at, word in source.free_words():
        after = words[at + 1 : at + 8]
        if not after or source.distance(at)[0] > 2:
            continue
        if slot.prose:
            told = word.stem in slot.about and source.said.text[word.end : word.end + 2] == ": "
            if (word.folded in slot.introductions or told) and len(source.said.clauses) - word.clause <= 1 + told:
                yield range(at + 1, len(words))
        elif slot.key == "label" and after[0].stem in slot.names and _is_label(source, slot, at):
            yield range(at, at + 1)
        elif word.folded in slot.introductions and _WISHING.isdisjoint(source.said.before(at)):
            start = at + 1 + (after[0].folded in ("is", "it", "of", "the"))
            run = itertools.takewhile(lambda each: _is_plain(source, slot, each), range(start, min(at + 8, len(words))))
            if (found := list(run)) and (found[-1] + 1 == len(words) or _ends_name(source, found[-1] + 1)):
                yield range(start, found[-1] + 1)


def _is_plain(source: Source, slot: Slot, at: int) -> bool:
    word, before = source.said.words[at], source.said.words[at - 1]
    small = word.filler or word.folded in ("on", "off", "under") or word.stem in slot.about | slot.names
    return at not in source.taken and word.clause == before.clause and not small and not word.text.isdigit()


def _places(source: Source, slot: Slot, by_name: bool) -> Iterator[range]:
    """What follows "in" to the end of the call's clause. With `by_name`, it ends like "in the living room"."""
    said = source.said
    clause = said.clauses[said.words[source.near].clause] if said.words else range(0)
    for at in (at for at in clause[-6:-1] if said.words[at].folded == "in"):
        words = range(at + 1 + (said.words[at + 1].folded in ("the", "my")), clause.stop)
        words = words[:-1] if words and said.words[words[-1]].folded == "please" else words
        plain = words and all(_is_plain(source, slot, each) for each in words[:-1] or words)
        if plain and (not by_name or said.words[words[-1]].folded in slot.name) and suits(said, slot, words):
            yield words


def _is_label(source: Source, slot: Slot, at: int) -> bool:
    """As "egg" is in "a three minute egg timer"."""
    after_a_value = at > 0 and (at - 1 in source.taken or source.said.words[at - 1].folded in ARTICLES)
    return after_a_value and _is_plain(source, slot, at) and source.said.words[at].folded not in VAGUE


def _ends_name(source: Source, at: int) -> bool:
    word = source.said.words[at]
    return word.clause != source.said.words[at - 1].clause or word.folded in ("to", "from", "for", "at", "please")


def _copied(source: Source, slot: Slot, value: str, found: range) -> Support | None:
    """A value that stands in the text, with its ends put right."""
    said = source.said
    if slot.prose and said.words[found.start].quote and len((quotation := said.quotation(found.start))[0]) > len(found):
        found, value = quotation
    words = _whole_time(source, slot, found) if slot.timely else _whole_phrase(source, slot, found)
    while words and (words.start in source.taken or (len(words) > 1 and said.words[words.start].folded in _LEADS)):
        words = words[1:]
    while words and words[-1] in source.taken:
        words = words[:-1]
    if not words or not source.is_free(words) or not suits(said, slot, words) or _is_a_piece(source, slot, words):
        return None
    if slot.form and not times.is_written(text := said.spelling(words)):
        if iso := times.written(text, slot.form, source.facts):
            return Support(iso, frozenset(words))
        if "format" in slot.shape.keywords:
            return None
    faithful = words == found and all(sign in said.text for sign in _SIGNS.findall(value))
    return Support(value if faithful else said.spelling(words), frozenset(words))


def _is_a_piece(source: Source, slot: Slot, words: range) -> bool:
    """As "hour" is of "an hour and a half", where a name or a code is wanted."""
    measures = (each.words for each in source.amounts if each.unit and each.words != words)
    return (slot.coded or slot.definite or bool(slot.introductions)) and any({*words} <= {*each} for each in measures)


def _whole_phrase(source: Source, slot: Slot, words: range) -> range:
    """With the rest of a noun phrase that the model cut short, or the count before an item of a list."""
    said, start, stop = source.said.words, words.start, words.stop
    while slot.prose and stop < len(said) and said[stop].text.islower() and _is_plain(source, slot, stop):
        word = said[stop]
        if word.quote != said[start].quote or times.is_timely(word.text) or word.folded in JOINERS | _SUBJECTS:
            break
        stop += 1
    modified = start > 1 and said[start - 2].folded in ("the", "my") and _is_plain(source, slot, start - 1)
    plain = re.fullmatch("[a-z ]+", source.said.spelling(words)) and not said[start].quote
    if (
        modified
        and plain
        and said[start - 1].clause == said[start].clause
        and not slot.prose
        and said[start - 1].folded not in VAGUE
    ):
        start -= 1  # "the master bedroom"
    if slot.listed and not any(each.numeric or each.item.numeric for each in slot.siblings):
        counts = (each.words for each in source.amounts if each.words.stop == start and not each.implied)
        start = next((count.start for count in counts if source.is_free(count)), start)
    return range(start, stop)


def _whole_time(source: Source, slot: Slot, words: range) -> range:
    """With the day or the "pm" that the model left off, unless another argument is there to take it."""
    if sum(each.timely for each in slot.siblings) == 1:
        for match in times.WHEN.finditer(source.said.text):
            whole = source.said.between(*match.span())
            if words.start in whole and words[-1] in whole and not re.search("(?i)today|tonight", match[0]):
                return whole
    return words


def _coded(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    """A name as its code: "Google" as GOOG, "yen" as JPY."""
    if not _CODE.fullmatch(value):
        return None
    code = value.lower()
    for at, word in source.free_words():
        if word.filler or word.text.isupper() or word.stem in slot.about | slot.names:
            continue
        shortens = word.folded[0] == code[0] and sum(letter in word.folded for letter in code) >= 0.75 * len(code)
        named = slot.coded and value.isupper() and word.text.istitle() and at > 0 and chance >= SURE
        if word.stem in synonyms(code) or named or (shortens and len(word.folded) > len(code) - 1 and chance >= 0.5):
            return Support(value, frozenset([at]))
    return None


def _initialled(source: Source, value: str, parts: list[Word], chance: float) -> Support | None:
    """A name for its initials, as "Los Angeles" for LA."""
    if len(parts) < 2 or chance < SURE or not value.istitle():
        return None
    initials = "".join(part.folded[0] for part in parts)
    at = source.nearest(at for at, word in source.free_words() if word.folded == initials and not word.filler)
    return None if at is None else Support(value, frozenset([at]))


def _dictated(source: Source, slot: Slot, value: str) -> Support | None:
    """A code that is read out, as "b nine four" for B94. It is the whole of what is read out, less a leading "a"."""
    if not (value.isalnum() and re.search(r"\d", value)) or slot.prose or slot.timely:
        return None
    signs = [_in_digits(word.folded) for word in source.said.words]
    for single, run in itertools.groupby(range(len(signs)), lambda at: len(signs[at]) == 1 or signs[at].isdigit()):
        places = list(run)
        for words in (range(places[0] + skip, places[-1] + 1) for skip in range(1 + (signs[places[0]] == "a"))):
            if single and "".join(signs[words.start : words.stop]) == value.casefold() and source.is_free(words):
                return Support(value, frozenset(words))
    return None


def _in_digits(word: str) -> str:
    return next((str(number.value) for number in numbers(word) if word.isalpha() and word.isascii()), word)


def _slipped(source: Source, slot: Slot, value: str, parts: list[Word], chance: float) -> Support | None:
    """The user's own spelling of what the model nearly copied, unless it is sure that it mended a typing mistake."""
    said, wanted = source.said, " ".join(part.folded for part in parts)
    if len(said.words) > _MOST_COMPARED or (not slot.coded and any(part.text.isdigit() for part in parts)):
        return None
    matcher, best, place = SequenceMatcher(b=wanted, autojunk=False), _ALIKE, range(0)
    for size in {len(parts), len(parts) + 1, len(parts) - 1} - {0} if len(parts) > 2 else {len(parts)}:
        for words in (range(start, start + size) for start in range(len(said.words) - size + 1)):
            matcher.set_seq1(given := " ".join(said.words[at].folded for at in words))
            rooted = size == 1 and len(given) >= 5 and given[:5] == wanted[:5]
            named = _NAME_BONUS * (words.start > 0 and said.words[words.start].text.istitle())
            dangling = size > 1 and said.words[words[-1]].filler and not parts[-1].filler
            if source.is_free(words) and not dangling and (rooted or matcher.quick_ratio() + named >= best):
                alike = max(matcher.ratio() + named, _ALIKE * rooted)
                best, place = (alike, words) if alike >= best else (best, place)
    if not place or not (found := _copied(source, slot, said.spelling(place), place)):
        return None
    ending, common = found.value.casefold().removeprefix(value.casefold()), said.words[place[-1]].text.islower()
    if _ENDING.fullmatch(ending) or (ending == "s" and common and not (slot.prose or slot.listed)):
        return found._replace(value=value)
    mended = chance >= SURE and best >= 0.9 and len(parts) == 1 and value.isalpha() and not value.isupper()
    personal = said.words[place.start].text.istitle() and not slot.located  # Dana is not Dan, nor Jon John
    return found._replace(value=value) if mended and not personal else found


def _rearranged(source: Source, slot: Slot, value: str, parts: list[Word]) -> Support | None:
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


def _transcribed(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    """A name from another language, as "Taipei" for 台北. Only the model can tell, so it must be sure."""
    counted = {at for amount in source.amounts for at in amount.words}
    names = [word for at, word in source.free_words() if at not in counted and not word.text.islower()]
    example = value.casefold() in f"{slot.shape.description} {slot.tool.description}".casefold()
    sure = source.said.foreign and chance >= SURE and value.istitle() and not slot.prose
    return Support(value) if sure and not example and len(names) > 1 else None


def _when(source: Source) -> frozenset[int]:
    return frozenset(at for span in times.spans(source.said.text) for at in source.said.between(*span))


def _meant_text(source: Source) -> str:
    said = source.said
    return " ".join(said.spelling(clause) for clause in said.clauses if source.is_meant(clause[-1]))
