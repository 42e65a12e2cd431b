"""Which tools a request's words name, and which part of the request names each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from edgecall.runtime.agent.evidence.slots import arguments_of
from edgecall.runtime.agent.language.lexicon import ACTING_VERBS, JOINERS, LIGHT_VERBS, READING_VERBS, fold, synonyms
from edgecall.runtime.agent.language.utterance import Utterance, Word
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.agent.wording import spoken
from edgecall.runtime.wire.relevance import Relevance, stem, words

# A word that only one tool has, in its name or its keywords, scores 1.
NAMED = 0.55  # the score from which words name a tool
HINTED = 0.25  # and from which they at least point at it
_LIGHT, _SYNONYM, _MISTYPED, _LEARNT = 0.25, 0.7, 0.6, 0.6  # what such a word counts for
_REPORTING = re.compile(r"\b(?:saying|says?|reading|that|remind me)\b|:\s", re.I)


class Part(NamedTuple):
    """Clauses that ask for one thing."""

    words: range
    tool: str  # the one that they name best, or "" if they name none


class Naming:
    """Made once for an agent's tools. `learnt` has a tuned model's words for them and for their values."""

    def __init__(self, tools: Sequence[Tool], learnt: Mapping[str, Mapping[str, float]] | None = None) -> None:
        self.learnt = learnt or {}
        relevance = Relevance([tool.declaration for tool in tools])
        self.weights = {
            tool.name: {fold(word): weight * (_LIGHT if word in LIGHT_VERBS else 1) for word, weight in own.items()}
            | dict.fromkeys(words(fold(" ".join(tool.keywords))), 1.0)
            for tool, own in zip(tools, relevance.weights, strict=True)
        }
        self._readers = {tool.name for tool in tools if reads(tool)}
        self._writers = {t.name for t in tools if any(s.prose for s in arguments_of(t.declaration).members)}
        self._negative_names = frozenset(re.findall(r"\b(?:not|no|never) \w+", "|".join(map(spoken, self.weights))))
        self._pulls: dict[str, dict[str, float]] = defaultdict(dict)
        for name, weights in self.weights.items():
            for word, weight in weights.items():
                for other in synonyms(word):
                    pull = weight * (1 if other == word else _SYNONYM * (_LIGHT if other in LIGHT_VERBS else 1))
                    self._pulls[other][name] = max(pull, self._pulls[other].get(name, 0))
        for name in self.weights:  # not among the weights, which must group the tools as they were in training
            for word, share in self.learnt.get(name, {}).items():
                pulls = self._pulls[stem(word)]
                pulls[name] = max(share * _LEARNT * (_LIGHT if stem(word) in LIGHT_VERBS else 1), pulls.get(name, 0))
        self._near = {near: word for word in sorted(self._pulls) for near in _less_a_letter(word)}

    def read(self, text: str) -> Utterance:
        return Utterance(text, self._negative_names)

    def pulls(self, word: Word) -> dict[str, float]:
        """How much a word speaks for each tool that has it."""
        if word.filler or word.quote:
            return {}
        if word.stem in self._pulls:
            return self._pulls[word.stem]
        meant = next((self._near[near] for near in _less_a_letter(word.stem) if near in self._near), None)
        return {name: _MISTYPED * pull for name, pull in self._pulls[meant].items()} if meant else {}

    def scores(self, said: Iterable[Word]) -> dict[str, float]:
        """Of every tool; most are 0."""
        distinct = {word.stem: word for word in _paired(said) if not word.quote}
        total: dict[str, float] = defaultdict(float)
        for word in distinct.values():
            for name, pull in self.pulls(word).items():
                total[name] += pull
        return total

    def best(self, said: Iterable[Word], least: float = NAMED) -> str:
        scores = self.scores(said)
        return max((name for name in scores if scores[name] >= least), key=scores.__getitem__, default="")

    def parts(self, said: Utterance) -> list[Part]:
        """A clause that names no other tool belongs with the one before. So do "and call it tea" and a message."""
        parts: list[Part] = []
        for clause in said.clauses:
            end = self.reported(said, range(parts[-1].words.start if parts else 0, clause.stop))
            tool = self.best(asking := said.words[clause.start : end]) or self._looked_up(asking)
            amends = any(word.folded == "it" for word in said.words[clause.start + 2 : min(clause.start + 3, end)])
            if parts and (amends or not tool or parts[-1].tool in ("", tool)):
                parts[-1] = Part(range(parts[-1].words.start, clause.stop), parts[-1].tool or tool)
            else:
                parts.append(Part(clause, tool))
            if end < clause.stop:
                return [*parts[:-1], Part(range(parts[-1].words.start, len(said.words)), parts[-1].tool)]
        return parts

    def reported(self, said: Utterance, stretch: range) -> int:
        """Where words begin that are to be passed on and not obeyed, as after "text Ann saying"; else the end."""
        start, end = said.words[max(stretch.start, stretch.stop - 40)].start, said.words[stretch[-1]].end
        for marker in _REPORTING.finditer(said.text, start, end):
            before = said.between(start, marker.end())
            quoted = before.stop < len(said.words) and said.words[before.stop].quote
            if not quoted and self.best(said.words[before.start : before.stop], HINTED) in self._writers:
                return before.stop
        return stretch.stop

    def _looked_up(self, said: Sequence[Word]) -> str:
        """After "find" or "what", it takes less to name a tool that only looks something up."""
        if not said or said[0].folded not in ("get", "find", "check", "look", "fetch", "what", "whats", "how"):
            return ""
        scores = self.scores(said[1:])
        return max(
            (name for name in scores if name in self._readers and scores[name] >= HINTED),
            key=scores.__getitem__,
            default="",
        )

    def writes(self, tool: str) -> bool:
        """Whether a tool takes any words at all."""
        return tool in self._writers


def reads(tool: Tool) -> bool | None:
    """True if a tool's verb says that it only looks something up, False if it acts, and None if neither."""
    first, *others = spoken(tool.name).split() or [""]
    for word in map(stem, [first, *tool.declaration.description.split(maxsplit=1)[:1], *others]):
        if word in READING_VERBS or word in ACTING_VERBS:
            return word in READING_VERBS
    return None


def alone(said: Utterance, stretch: range) -> str:
    """Some clauses as a request of their own."""
    while len(stretch) > 1 and said.words[stretch.start].folded in JOINERS:
        stretch = stretch[1:]
    start = said.words[stretch.start].start if stretch.start else 0
    end = said.words[stretch.stop].start if stretch.stop < len(said.words) else len(said.text)
    return said.text[start:end].strip().rstrip(",;")


def _less_a_letter(word: str) -> list[str]:
    """Two long stems that share one of these differ by one slip of the finger, which is seldom the first letter."""
    return [word[:at] + word[at + 1 :] for at in range(1, len(word))] if len(word) >= 6 and word.isalpha() else []


def _paired(said: Iterable[Word]) -> Iterable[Word]:
    """The words, with the pairs of characters by which tools are indexed in scripts that have no spaces."""
    last = None
    for word in said:
        yield word
        if last and last.end == word.start and len(last.text) == len(word.text) == 1:
            yield Word(word.text, word.start, word.end, word.folded, last.text + word.text, False, 0, word.quote)
        last = word
