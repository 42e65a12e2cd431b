"""A text as words in clauses, each with the mood that it was said in."""

import bisect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from edgecall.runtime.agent.language import literals
from edgecall.runtime.agent.language.lexicon import ACTING_VERBS, FOREIGN, JOINERS, UNDOING_VERBS, fold
from edgecall.runtime.wire.relevance import FILLERS, UNSPACED, stem

Mood = Literal["", "negated", "conditional", "past", "question", "remark"]

_MOST_CORRECTIONS = 8
_LETTERS = rf"[^\W\d_{UNSPACED}]+"
_WORD = re.compile(rf"[{UNSPACED}]|\d+|{_LETTERS}(?:['’]{_LETTERS})?")
_QUOTED = re.compile(r"""["“„«「]([^"“”„«»「」]+)["”“»」]|(?<!\w)['‘]((?:[^'‘’]|(?<=\w)['’](?=\w))+)['’](?!\w)""")
_BREAK = re.compile(r"[.,;:!?]\s|[\n;。，；！？—]|\s[-–]\s")
_CLITIC = re.compile(r"['’](?:s|re)$", re.I)
_CONTRACTED = frozenset(
    ["im", "id", "ill", "ive", "dont", "thats", "lets", "hows", "wheres", "theres", "um", "uh", "oh"]
)

# These match a clause's folded words, with a space after each. The mood holds from the match's end, or from its
# group `at`, to the end of the clause. A later pattern overrides an earlier one.
_OPENING = r"^(?:(?:and|then|also|but|so|oh|um|uh|hey|ok|okay|well|just|please|actually|now) )*+"
_SUBJECT = r"(?:i|we|he|she|they|it|my|our|his|her|their|the|that|someone|somebody|yesterday|last|earlier) "
_WISH = (
    r"(?:want(?:ed|ing)?|need(?:s|ed)?|wonder(?:ed|ing)|prefer|ready|would|could|can|should|please|hoping|thinking|id) "
)
_STATE = r"(?:is|are|am|love|like|hate|own|works?|looks?|sounds?|seems?) "
_COMPLAINT = r"(?:too|not|no|isnt|arent|cant|still|out|low|empty|missing|time|mood|go|going|\d+) "
_PAST = r"(?:was|were|had|did|already|yesterday|ago|sent|went|took|bought|got|made|ran|told|paid|\w{2,}[^e ]ed) "
_NO_CONDITION = "you|possible|thats|its ok|(?:more|again|over) "
_ENQUIRING = ("me ", "us ", "see ", "check ", "know ", "ask ", "out ", "wonder ", "wondering ", "nice ", "great ")
_PATTERNS: list[tuple[Mood, str]] = [
    ("remark", rf"{_OPENING}(?=(?:im|its) |{_SUBJECT}(?:\w+ ){{0,5}}{_STATE}|(?:\w+ ){{1,2}}(?:is|are) )"
               rf"(?!.*\b(?:{_WISH}|{_COMPLAINT}))"),
    ("past", rf"{_OPENING}(?={_SUBJECT})(?!.*\b(?:{_WISH}|(?:is|are|am|be|ive) ))(?=.*\b{_PAST})"),
    ("question", rf"{_OPENING}(?!(?:how|what) about |why (?:not|dont) |is it (?:possible|ok) |is there |are you )"
                 r"(?=(?:who|whos|why|when|how|hows|what|whats|which|where|is|are|was|were|did|does|has) |do i )"),
    ("question", rf"{_OPENING}(?=should (?:i|we) |(?:tell me|let me know|check|see) (?:if|whether) )"),
    ("conditional", rf"{_OPENING}(?:only )?(?:if|unless) (?!you|its (?:not|ok|possible)|possible|so )"),
    ("conditional", r"\b(?:only if|unless|as long as|after (?:i|we|he|she|they)) "),
    ("conditional", rf"(?<= )(?<!{')(?<!'.join(_ENQUIRING)})(?:if|when|once|as soon as) (?!{_NO_CONDITION})"),
    ("negated", r"(?<!why )\b(?:dont|do not|never|shouldnt|mustnt|no need|no longer|neednt|rather not|not to) "
                r"(?!(?:forget|let me forget|know|mind|have(?! to)|care|worry|see|understand|remember) )"),
    ("negated", r"\b(?:(?:should|must|lets|better|please) not|you didnt|didnt (?:ask|say|want)|no reason to) "),
    ("negated", r"\b(?:wont|will not|refuse to|under no circumstances) "),
    ("negated", r"\b(?:instead of|rather than|except|excluding|neither) "),
    ("negated", r"\b(?:refrain from|hold off|avoid|without \w+ing(?= (?:on|off|the|a) )) "),
    ("negated", rf"{_OPENING}(?:not|forget about|skip the|nobody|no(?! (?:wait|make|actually|i|the|just|to|set) )) "),
    ("negated", r"\b(?P<at>leave) (?:\w+ ){1,6}(?:alone|as|be|untouched|unchanged|the way|where) "),
    ("negated", r"\b(?P<at>ill|i will|i can) (?:\w+ ){1,8}(?:myself|later) "),
    ("negated", r"^(?=.*\b(?:nicht|keinen?|keine|ne (?:\w+ ){1,2}pas|nao|non \w+re|не|\w+지 마\w*) )"),
    ("negated", r"^(?=.*(?:不 [要用] |な い で )|(?:[请請先] )?[别別] )"),
]  # fmt: skip
_MOODS = [(mood, re.compile(pattern)) for mood, pattern in _PATTERNS]
# A negation that commas have cut off from its verb: "do not, ever, unlock it".
_LEFT_HANGING = re.compile(r"\b(?:dont|do not|never) (?:ever|(?:under|in|for|on) any \w+|i repeat) $")
_SMALL = "the|an?|any|in|too?|for|at|my|so|very"
_NOT_THIS = re.compile(
    rf"\b(?:not|non|without|with no|other than|apart from|(?<=\w )(?P<no>no)(?! (?:\d|(?:wait|make|{_SMALL}) ))) "
    rf"(?:(?:{_SMALL}) ){{0,2}}(?P<at>\w+ (?:n?or \w+ )*)"
)
_EVERY = frozenset(["all", "any", "anyone", "anything", "every", "everyone", "everything"])
_TAKING_BACK = re.compile(
    r"\b(?:actually(?: make (?:that|it))?|no wait|wait no|i meant?|make that|or rather|scratch that|correction) "
)
_WITHDRAWN = re.compile(
    r"\b(?:never ?mind|forget (?:it|that)|(?:actually|wait) (?:no|dont)|cancel that|just kidding) $"
)


@dataclass(slots=True)
class Word:
    text: str
    start: int
    end: int
    folded: str
    stem: str
    filler: bool
    clause: int
    quote: int  # which quotation it is in, from 1; else 0
    mood: Mood = ""

    @property
    def meant(self) -> bool:
        return self.mood != "negated"


class Utterance:
    """`names` are phrases such as "not disturb" that are part of a tool's name, and so negate nothing."""

    def __init__(self, text: str, names: frozenset[str] = frozenset()) -> None:
        self.text = text
        self.words = list(_words(text))
        runs = itertools.groupby(range(len(self.words)), lambda index: self.words[index].clause)
        self.clauses = [range(run[0], run[-1] + 1) for run in (list(indexes) for _, indexes in runs)]
        self._starts = [word.start for word in self.words]
        for clause in self.clauses:
            self._mark(clause, names)

    def between(self, start: int, end: int) -> range:
        """The words that begin in `text[start:end]`."""
        return range(bisect.bisect_left(self._starts, start), bisect.bisect_left(self._starts, end))

    def before(self, index: int, count: int = 1) -> list[str]:
        """Up to `count` folded words that end before a word."""
        return [word.folded for word in self.words[max(0, index - count) : index]]

    def starting(self, index: int, count: int = 1) -> list[str]:
        """Up to `count` folded words that start with a word."""
        return [word.folded for word in self.words[index : index + count]]

    def spelling(self, words: range) -> str:
        return self.text[self.words[words[0]].start : self.words[words[-1]].end]

    def quotation(self, index: int) -> tuple[range, str]:
        """The words and the text of the quotation that a word is in."""
        match = next(itertools.islice(_QUOTED.finditer(self.text), self.words[index].quote - 1, None))
        return self.between(*match.span()), match[1] or match[2]

    def find(self, phrase: str) -> Iterator[range]:
        """Where a phrase stands as whole words, whatever its case, accents, spaces and punctuation."""
        letters, edges = self._letters
        wanted = "".join(map(fold, _WORD.findall(phrase)))
        at = letters.find(wanted) if wanted else -1
        while at >= 0:
            if at in edges and at + len(wanted) in edges:
                yield range(edges[at], edges[at + len(wanted)])
            at = letters.find(wanted, at + 1)

    @cached_property
    def foreign(self) -> bool:
        """Whether it seems not to be English, so that little can be learnt from a word's absence."""
        words = [word for word in self.words if not word.quote]
        return sum(word.folded in FOREIGN or not word.folded.isascii() for word in words) > sum(w.filler for w in words)

    @cached_property
    def literals(self) -> dict[int, tuple[int, int]]:
        """For each word of an address, a file name or a code, where the whole stands in the text."""
        return {index: span for span in literals.spans(self.text) for index in self.between(*span)}

    @cached_property
    def corrections(self) -> list[int]:
        """The words at which the speaker begins to put something right, as after "no wait"."""
        line, places = self._line(range(len(self.words)))
        found = {places[match.end()] for match in _TAKING_BACK.finditer(line) if match.start()}
        alone = (clause for clause in self.clauses[1:-1] if len(clause) == 1)  # "twenty, sorry, thirty"
        found.update(clause.stop for clause in alone if self.words[clause.start].folded in ("no", "sorry", "wait"))
        return sorted(found)[-_MOST_CORRECTIONS:]

    @cached_property
    def withdrawal(self) -> int | None:
        """The word at which a closing "never mind" begins."""
        line, places = self._line(range(len(self.words))[-4:])
        return places[match.start()] if (match := _WITHDRAWN.search(line)) else None

    @cached_property
    def _letters(self) -> tuple[str, dict[int, int]]:
        lengths = itertools.accumulate((len(word.folded) for word in self.words), initial=0)
        return "".join(word.folded for word in self.words), {at: index for index, at in enumerate(lengths)}

    def _line(self, words: range) -> tuple[str, dict[int, int]]:
        """Words for a pattern to match, and the word at each place. Quotations and ligatures of words are blanks."""
        said = self.words[words.start : words.stop]
        parts = ["_ " if word.quote or " " in word.folded else f"{word.folded} " for word in said]
        return "".join(parts), dict(zip(itertools.accumulate(map(len, parts), initial=0), itertools.count(words.start)))

    def _mark(self, clause: range, names: frozenset[str]) -> None:
        line, places = self._line(clause)
        for name in names:
            line = line.replace(name, re.sub(r"\w", "_", name))
        if clause.start and self.words[clause.start - 1].mood == "past" and re.match(f"and {_PAST}", line):
            line = "she" + line[3:]  # it shares the subject of the clause before
        if line.startswith("but ") and len(clause) <= 4 and not _EVERY.isdisjoint(self.before(clause.start, 3)):
            line = "not" + line[3:]  # "every door but the back"
        if clause.start and _LEFT_HANGING.search(self._line(range(max(0, clause.start - 6), clause.start))[0]):
            self._set_mood(clause, "negated")
            return
        if self._has_a_title(clause):
            verb, first, rest = line.split(" ", 2)
            line = f"{verb} {'_' * len(first)} {rest}"
        for mood, pattern in _MOODS:
            if match := pattern.search(line):
                start = places[match.start("at") if pattern.groupindex else match.end()]
                self._set_mood(range(start, clause.stop), mood)
        for match in _NOT_THIS.finditer(line):
            if not (match["no"] and self.foreign):  # in Portuguese it is "in the"
                self._set_mood(range(places[match.start("at")], places[match.end()]), "negated")

    def _set_mood(self, words: range, mood: Mood) -> None:
        for index in words:
            self.words[index].mood = mood

    def _has_a_title(self, clause: range) -> bool:
        """Whether a verb is followed by words with capitals, as in "play Never Let Me Go"."""
        verb, *title = self.words[clause.start : clause.stop][:4]
        return (
            verb.stem in ACTING_VERBS - UNDOING_VERBS
            and len(title) == 3
            and all(word.text[:2].istitle() for word in title)
        )


def _words(text: str) -> Iterator[Word]:
    quotes = [match.span() for match in _QUOTED.finditer(text)]
    clause = end = 0
    joined = True  # a clause does not end before it has a word of its own
    for match in _WORD.finditer(text):
        start, folded = match.start(), fold(match[0])
        quote = bisect.bisect(quotes, (start,))
        inside = quote > 0 and start < quotes[quote - 1][1]
        joins = folded in JOINERS and not inside
        if not joined and not inside and (joins or _BREAK.search(text, end, start)):
            clause, joined = clause + 1, True
        joined, end = joined and joins, match.end()
        root = fold(_CLITIC.sub("", match[0]))
        folded = "im" if (root, folded) == ("we", "were") else folded  # "we're" asks no question and tells no past
        filler = root in FILLERS or folded in _CONTRACTED
        yield Word(match[0], start, end, folded, stem(root), filler, clause, quote * inside)
