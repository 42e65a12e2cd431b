"""Evidence for strings: a copy of the user's words, a slip in copying them, or a known kind of rewording."""

import itertools
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from edgecall.runtime.agent.evidence import moments, rewordings
from edgecall.runtime.agent.evidence.fit import goes_its_way, suits
from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import SURE, Source
from edgecall.runtime.agent.language import literals, times
from edgecall.runtime.agent.language.lexicon import ARTICLES, JOINERS, VAGUE, listed, synonyms
from edgecall.runtime.agent.language.utterance import Utterance, Word

_LEADS = listed("saying called named titled labelled labeled")
_WISHING = listed("need want like have going")  # the "to" after them leads to no place
_OPENERS = listed("someone somebody next every using via")  # in speech with no commas, they begin the next phrase
_RELATIVES = listed("mother mom mum father dad brother sister wife husband son daughter partner friend boss")
_DANGLING = listed("with by")
_SIGNS = re.compile(r"[#+@&%$€£*=]|^[-/~]")  # unlike other punctuation, they change what a value means
_DECIMAL = re.compile(r"\d[.:]\d")
_ENDING = re.compile("['’]s|[\uac00-\ud7a3]{1,2}")  # a possessive, or a Korean particle
_ALIKE = 0.75  # of two spellings, from which one is a slip for the other
_NAME_BONUS = 0.1  # models garble names more than other words
_MOST_COMPARED = 400  # words; a slip is not looked for in a longer text


def support(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    places, written = list(source.said.find(value)), times.is_written(value)
    if written and (slot.formatted or not places) and (found := moments.support(source, slot, value)):
        return found
    if places:
        places.sort(key=lambda words: _rank(source, value, words))
        return next(filter(None, (_copied(source, slot, value, words) for words in places[:4])), None)
    if written:
        return None
    if found := _as_spoken(source, slot, value):
        return found
    parts = Utterance(value).words
    if not parts:  # such as an emoji
        return Support(value) if value.strip() and value in source.said.text else None
    head, comma, _ = value.partition(",")
    if comma and not slot.prose and (found := support(source, slot, head, chance)):  # "Tokyo" as "Tokyo, JP"
        return found._replace(value=value) if found.value == head else found
    return (
        rewordings.coded(source, slot, value, chance)
        or rewordings.initialled(source, value, parts, chance)
        or rewordings.dictated(source, slot, value)
        or _slipped(source, slot, value, parts, chance)
        or rewordings.rearranged(source, slot, value, parts)
        or rewordings.transcribed(source, slot, value, chance)
    )


def find(source: Source, slot: Slot, *, by_name: bool) -> Support | None:
    """The one text that is introduced as an argument's; or, unless `by_name`, the one time or quotation for it."""
    said = source.said
    if announced := _announced(source, slot):
        return announced
    if slot.form and not by_name:
        return moments.find(source, slot)
    found = [(words, said.spelling(words)) for words in itertools.islice(_introduced(source, slot), 2)]
    if not found and slot.located:
        found = [(words, said.spelling(words)) for words in itertools.islice(_places(source, slot, by_name), 2)]
    elif not by_name and slot.timely and not slot.formatted:
        found = [(said.between(*match.span()), match[0]) for match in times.WHEN.finditer(said.text)]
    elif not by_name and slot.prose and (quoted := [at for at, word in source.free_words() if word.quote]):
        found = list({said.quotation(at) for at in (quoted[0], quoted[-1])})
    found = [(words, text) for words, text in found if source.is_free(words)]
    return Support(found[0][1], frozenset(found[0][0])) if len(found) == 1 else None


def _announced(source: Source, slot: Slot) -> Support | None:
    """The only phone number or e-mail address, if a word for the only argument that takes one is just before it."""
    matches = list(slot.literal.finditer(source.said.text)) if slot.literal else []
    if len(matches) != 1 or sum(each.literal is slot.literal for each in slot.siblings) != 1:
        return None
    words = source.said.between(*matches[0].span())
    before = source.said.words[max(0, words.start - 3) : words.start]
    named = any(not slot.own.isdisjoint(synonyms(word.stem)) for word in before)
    return Support(matches[0][0], frozenset(words)) if words and named and source.is_free(words) else None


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


def _rank(source: Source, value: str, words: range) -> tuple[bool, bool, tuple[float, int]]:
    """Of a place where a value stands. "dana" is a name before it is a piece of dana@example.org."""
    span = source.said.literals.get(words.start)
    piece = span is not None and source.said.text[span[0] : span[1]] != value
    return not source.is_free(words), piece, source.distance(words.start)


def _as_spoken(source: Source, slot: Slot, value: str) -> Support | None:
    """As "example.org" is said for https://example.org, and "and" for an ampersand."""
    if not (words := next((each for form in literals.spoken_forms(value) for each in source.said.find(form)), None)):
        return None
    found = _copied(source, slot, source.said.spelling(words), words)
    return found._replace(value=value) if found and found.words == frozenset(words) else found


def _copied(source: Source, slot: Slot, value: str, found: range) -> Support | None:
    """A value that stands in the text, with its ends put right."""
    said = source.said
    if literal := _literal(source, slot, value, found):
        return literal
    if slot.prose and said.words[found.start].quote and len((quotation := said.quotation(found.start))[0]) > len(found):
        found, value = quotation
    words = _trimmed(source, moments.widened(source, slot, found) if slot.timely else _widened(source, slot, found))
    if not words or not source.is_free(words) or not suits(said, slot, words) or _is_a_piece(source, slot, words):
        return None
    text = said.spelling(words)
    if slot.form and (iso := times.written(text, slot.form, source.facts)):
        return Support(iso, frozenset(words))
    if slot.form and "format" in slot.shape.keywords and not times.is_written(text):
        return None
    return Support(value if words == found and _is_faithful(said, slot, value, text) else text, frozenset(words))


def _is_faithful(said: Utterance, slot: Slot, value: str, text: str) -> bool:
    """Whether a copy, which has the letters and digits of the user's `text`, also means the same."""
    if slot.secret:
        return value in said.text
    decimals = _DECIMAL.findall(text) if slot.prose else []
    return all(sign in said.text for sign in _SIGNS.findall(value)) and all(each in value for each in decimals)


def _literal(source: Source, slot: Slot, value: str, found: range) -> Support | None:
    """The whole address, file name or phone number that the model cut short or respelled."""
    said = source.said
    if not (span := _literal_around(said, slot, value, found)):
        return None
    words, text = said.between(*span), said.text[span[0] : span[1]]
    if found[-1] not in words or not source.is_free(words) or not goes_its_way(said, slot, words):
        return None
    if found != words and not ("@" in value or slot.literal or slot.whole_path or (slot.coded and text.isalnum())):
        return None  # a piece may be what is wanted, such as the host of a URL
    kept = (text in value and value in said.text) or literals.is_same_code(text, value)
    return Support(value if kept else text, frozenset(words))


def _literal_around(said: Utterance, slot: Slot, value: str, found: range) -> tuple[int, int] | None:
    if slot.literal is not literals.PHONE:
        one_word = value.isalpha() or value.isdigit()  # which may be a value by itself, as "pdf" is
        return None if one_word or slot.timely or slot.secret else said.literals.get(found.start)
    for match in literals.PHONE.finditer(said.text):
        if found.start in (words := said.between(*match.span())):
            goes_on = words.stop in said.clauses[said.words[found.start].clause]  # "text 555-0142 10 minutes late"
            return None if goes_on and found.stop < words.stop and literals.PHONE.fullmatch(value) else match.span()
    return None


def _trimmed(source: Source, words: range) -> range:
    """Without "saying" at its start, and without the words that other values have taken at either end."""
    said, stop = source.said.words, words.stop
    while words and (words.start in source.taken or (len(words) > 1 and said[words.start].folded in _LEADS)):
        words = words[1:]
    while words and (words[-1] in source.taken or (words.stop < stop and said[words[-1]].folded in _DANGLING)):
        words = words[:-1]
    return words


def _is_a_piece(source: Source, slot: Slot, words: range) -> bool:
    """As "hour" is of "an hour and a half", where a name or a code is wanted."""
    measures = (each.words for each in source.amounts if each.unit and each.words != words)
    return (slot.coded or slot.definite or bool(slot.introductions)) and any({*words} <= {*each} for each in measures)


def _widened(source: Source, slot: Slot, words: range) -> range:
    """With the rest of a noun phrase that the model cut short, or the count before an item of a list."""
    said, start, stop = source.said.words, words.start, words.stop
    while slot.prose and stop < len(said) and said[stop].quote == said[start].quote and _goes_on(source, slot, stop):
        stop += 1
    if not slot.prose and _has_a_modifier(source, slot, words):
        start -= 1
    if slot.listed and not any(each.numeric or each.item.numeric for each in slot.siblings):
        counts = (each.words for each in source.amounts if each.words.stop == start and not each.implied)
        start = next((count.start for count in counts if source.is_free(count)), start)
    return range(start, stop)


def _goes_on(source: Source, slot: Slot, at: int) -> bool:
    """Whether a word belongs to the message before it."""
    word = source.said.words[at]
    apart = word.folded in JOINERS | _OPENERS or times.is_timely(word.text)
    return word.text.islower() and _is_plain(source, slot, at) and not apart


def _has_a_modifier(source: Source, slot: Slot, words: range) -> bool:
    """As "bedroom" has in "the master bedroom"."""
    said, at = source.said, words.start - 1
    if at < 1 or said.words[at - 1].folded not in ("the", "my") or not re.fullmatch("[a-z ]+", said.spelling(words)):
        return False
    modifier, first = said.words[at], said.words[words.start]
    telling = _is_plain(source, slot, at) and modifier.folded not in VAGUE
    return telling and modifier.clause == first.clause and not first.quote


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
            dangling = size > 1 and any(said.words[words[end]].filler and not parts[end].filler for end in (0, -1))
            if source.is_free(words) and not dangling and (rooted or matcher.quick_ratio() + named >= best):
                alike = max(matcher.ratio() + named, _ALIKE * rooted)
                best, place = (alike, words) if alike >= best else (best, place)
    if not place or not (found := _copied(source, slot, said.spelling(place), place)):
        return None
    ending, common = found.value.casefold().removeprefix(value.casefold()), said.words[place[-1]].text.islower()
    if _ENDING.fullmatch(ending) and not _RELATIVES.isdisjoint(said.starting(place.stop)):
        return None  # Ann's mother is not Ann
    if _ENDING.fullmatch(ending) or (ending == "s" and common and not (slot.prose or slot.listed)):
        return found._replace(value=value)
    mended = chance >= SURE and best >= 0.9 and len(parts) == 1 and value.isalpha() and not value.isupper()
    personal = said.words[place.start].text.istitle() and not slot.located  # Dana is not Dan, nor Jon John
    return found._replace(value=value) if mended and not personal else found
