"""What a request's words suggest that a model will write. These are odds for drafting, and decide nothing."""

import math
import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from edgecall.runtime.wire.numbers import numbers
from edgecall.runtime.wire.relevance import FILLERS, Relevance, words
from edgecall.runtime.wire.schema import Shape

_MOST_CHARACTERS = 4000
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+(?:[-:./'’@+][^\W\u3040-\u9fff]+)*")
_QUOTED = re.compile(r"""["“「]([^"”」]+)["”」]|(?<!\w)['‘](.+?)['’](?!\w)""")
_BREAK = re.compile(r"[.,;!?。，、]")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_DATE = re.compile(rf"\b(?:{_DAY} (?:of )?)?({'|'.join(_MONTHS)})[a-z]*\.?(?: {_DAY})?,? (\d{{4}})\b")
_JOINERS = {"and", "then", "also", "plus"}
_LEADS = {"at", "called", "for", "in", "is", "named", "of", "say", "saying", "that", "to"}  # a value often follows
_FALSE = {"disable", "false", "no", "not", "off", "without"}
_TRUE = {"enable", "on", "true", "yes"}


class Word(NamedTuple):
    text: str
    gap: str  # what stands before it
    lower: str
    stems: list[str]
    clause: int
    quote: int  # which quotation it is in, from 1; else 0
    number: float | None  # of the number that begins here
    counts: bool  # whether it is part of a number


class Progress(NamedTuple):
    """How far the calls have got through the request."""

    used: frozenset[int] = frozenset()  # words that a value or an earlier tool accounts for
    tool: Mapping[str, float] = {}  # the current tool's words
    clause: int = 0  # the clause that it seems to serve
    last: int = -1  # the last word taken

    def taking(self, index: int) -> Progress:
        return Progress(self.used | {index}, self.tool, self.clause, index)

    def ahead(self, said: Sequence[Word]) -> Progress:
        """Turned to the clause after the last word taken, as for a list's next item."""
        return self._replace(clause=said[self.last + 1].clause) if self.last + 1 < len(said) else self


def shares[T](weighted: Iterable[tuple[float, T]], other: float) -> list[tuple[float, T]]:
    """Weights as chances, leaving the weight `other` to what is not listed."""
    listed = list(weighted)
    total = other + sum([weight for weight, _ in listed])
    return [(weight / total, choice) for weight, choice in listed]


class Cues:
    def __init__(self, text: str, relevance: Relevance) -> None:
        self._relevance = relevance
        self._text = text[:_MOST_CHARACTERS]
        self.words = _read(self._text)

    @cached_property
    def dates(self) -> list[str]:
        """Those that are spelled out, as ISO 8601 writes them. Unforeseen, each digit would take a pass."""
        found = _DATE.findall(self._text.lower())
        return [f"{year}-{_MONTHS.index(month) + 1:02}-{a or b or 1:0>2}" for a, month, b, year in found]

    @cached_property
    def _stems(self) -> dict[str, list[int]]:
        return _places((stem, index) for index, word in enumerate(self.words) for stem in word.stems)

    @cached_property
    def _texts(self) -> dict[str, list[int]]:
        return _places((word.text, index) for index, word in enumerate(self.words))

    @cached_property
    def _numbers(self) -> dict[float, list[int]]:
        return _places((word.number, index) for index, word in enumerate(self.words) if word.number is not None)

    def tools(self, before: Progress) -> list[tuple[float, int]]:
        """The chance of each tool. Earlier clauses are served first, and a tool is often called again."""
        left = self._left(before)
        first = next((word.clause for word in left if any(self._relevance.scores(word.stems))), 0)
        soon = self._relevance.scores(stem for word in left if word.clause == first for stem in word.stems)
        ever = self._relevance.scores(stem for word in left for stem in word.stems)
        again = [1.8 * (weights is before.tool) for weights in self._relevance.weights]
        odds = (math.exp(min(30, 3 * a + 2 * b + c)) for a, b, c in zip(soon, ever, again, strict=True))
        return shares(zip(odds, range(len(ever)), strict=True), other=0)

    def begin(self, tool: int, before: Progress) -> Progress:
        weights = self._relevance.weights[tool]
        pull: dict[int, float] = {}
        for word in self._left(before):
            pull[word.clause] = pull.get(word.clause, 0) + sum([weights.get(stem, 0) for stem in word.stems])
        clause = max(pull, key=lambda each: pull[each] / (1 + 0.3 * each), default=0)
        return Progress(before.used, weights, clause, before.last)

    def end(self, during: Progress) -> tuple[float, Progress]:
        """The chance of another call, and what this one leaves."""
        named = {i for i, word in enumerate(self.words) if word.clause == during.clause and self._names(word, during)}
        after = during._replace(used=during.used | named)
        reached = max(during.clause, self.words[during.last].clause if during.last >= 0 else 0)
        later = [word for word in self._left(after) if word.clause > reached and (word.stems or word.counts)]
        pull = max(self._relevance.scores(stem for word in later for stem in word.stems), default=0)
        return (0.03 if not later else 0.8 if pull > 0.6 else 0.3), after

    def presence(self, key: str, shape: Shape, at: Progress) -> float:
        """The chance that an optional argument is given."""
        if shape.enum:
            return 0.85 if any(self._mention(value, at) is not None for value in shape.enum) else 0.1
        stems, left = words(key), [word for word in self._left(at) if word.clause == at.clause]
        named = any(stem in word.stems for word in left for stem in stems)
        if shape.type in ("integer", "number"):
            return 0.05 if all(word.number is None for word in left) else 0.85 if named else 0.55
        return 0.7 if named else 0.3 if any(self._novel(word, at) for word in left) else 0.05

    def choices(self, values: Sequence[Any], at: Progress) -> list[tuple[float, tuple[Any, Progress]]]:
        found = [(value, self._mention(value, at)) for value in values]
        odds = ((1, (v, at)) if i is None else (30 * self._near(i, at), (v, at.taking(i))) for v, i in found)
        return shares(odds, other=0)

    def truth(self, at: Progress) -> float:
        said = {word.lower for word in self.words if word.clause == at.clause}
        return 0.1 if said & _FALSE else 0.9 if said & _TRUE else 0.6

    def amounts(self, at: Progress) -> list[tuple[float, int]]:
        """The words at which a number may begin."""
        return shares(_pooled(self._numbers.values(), lambda index: self._near(index, at)), 0.1)

    def starts(self, at: Progress) -> list[tuple[float, int]]:
        """The words at which a string may begin."""
        return shares(_pooled(self._texts.values(), lambda index: self._start(index, at) * self._near(index, at)), 0.4)

    def goes_on(self, first: int, last: int, at: Progress) -> float:
        """The chance that a string copied from word `first` to word `last` takes the next one too."""
        if last + 1 == len(self.words):
            return 0.0
        word, following = self.words[last : last + 2]
        if word.quote or following.quote:
            return 0.97 if word.quote == following.quote else 0.02
        free_text = any(not each.stems and not each.counts for each in self.words[first : last + 1])
        if last + 1 in at.used:
            return 0.05
        if following.gap.strip():
            return 0.3 if following.text[0].isupper() and following.gap == ", " else 0.1
        if free_text:
            return 0.9 if following.clause == word.clause else 0.4
        if self._novel(following, at):
            return 0.8 if following.text[0].isupper() >= word.text[0].isupper() else 0.5
        return 0.5 if following.counts else 0.15

    def more_items(self, at: Progress) -> float:
        """The chance that a list goes on."""
        ahead = self.words[at.last + 1 : at.last + 3]
        return 0.8 if ahead and (ahead[0].clause > self.words[at.last].clause or self._novel(ahead[0], at)) else 0.08

    def _left(self, at: Progress) -> list[Word]:
        return [word for index, word in enumerate(self.words) if index not in at.used]

    def _names(self, word: Word, at: Progress) -> bool:
        return any(stem in at.tool for stem in word.stems)

    def _novel(self, word: Word, at: Progress) -> bool:
        return bool(word.stems) and not word.counts and not self._names(word, at)

    def _near(self, index: int, at: Progress) -> float:
        return 0.03 if index in at.used else 1 if self.words[index].clause == at.clause else 0.3

    def _mention(self, value: Any, at: Progress) -> int | None:
        if isinstance(value, str):
            found = self._stems.get(next(iter(words(value)), ""), [])
        else:
            found = self._numbers.get(value, []) if isinstance(value, int | float) else []
        return max(found, key=lambda index: self._near(index, at), default=None)

    def _start(self, index: int, at: Progress) -> float:
        word, before = self.words[index], self.words[index - 1] if index else None
        if word.quote:
            return 0.02 if before and before.quote == word.quote else 8
        odds = 1 if self._novel(word, at) else 0.25 if word.counts else 0.08 if word.stems else 0.03
        if before is None:
            return odds * 0.5  # often a verb
        if index - 1 not in at.used and not word.gap.strip() and self._novel(before, at):
            odds *= 0.2
        odds *= 8 if ":" in word.gap else 2.5 if before.lower in _LEADS else 1
        return odds * (3 if word.text[0].isupper() and not _BREAK.search(word.gap) else 1)


def _pooled(groups: Iterable[list[int]], weigh: Callable[[int], float]) -> Iterator[tuple[float, int]]:
    """For each group of words that read the same, their whole weight and the likeliest of them."""
    for places in groups:
        odds = [weigh(index) for index in places]
        yield sum(odds), places[odds.index(max(odds))]


def _places[K](keyed: Iterable[tuple[K, int]]) -> dict[K, list[int]]:
    places: dict[K, list[int]] = {}
    for key, index in keyed:
        places.setdefault(key, []).append(index)
    return places


def _read(text: str) -> list[Word]:
    quotes, amounts = [match.span() for match in _QUOTED.finditer(text)], list(numbers(text))
    quote_ends, amount_ends = [end for _, end in quotes], [each.end for each in amounts]
    read: list[Word] = []
    clause = end = 0
    for match in _WORD.finditer(text):
        start, gap, lower, end = match.start(), text[end : match.start()], match[0].lower(), match.end()
        closed, counted = bisect(quote_ends, start), bisect(amount_ends, start)  # how many of each have ended
        quote = closed + 1 if closed < len(quotes) and quotes[closed][0] <= start else 0
        amount = amounts[counted] if counted < len(amounts) and amounts[counted].start < end else None
        joined = bool(read) and read[-1].lower in _JOINERS
        clause += bool(read and not quote and not joined and (lower in _JOINERS or _BREAK.search(gap)))
        number = amount.value if amount and amount.start >= start - 1 else None
        stems = [] if lower in FILLERS else words(match[0])
        read.append(Word(match[0], gap, lower, stems, clause, quote, number, amount is not None))
    return read
