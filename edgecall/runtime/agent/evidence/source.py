"""The words that values may come from, and those that other values have taken."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from edgecall.runtime.agent.language.amounts import Amount, amounts
from edgecall.runtime.agent.language.utterance import Utterance, Word

SURE = 0.9  # the probability from which the model is trusted with a rewording that no word list covers


@dataclass
class Source:
    said: Utterance
    amounts: list[Amount]
    facts: str = ""
    taken: set[int] = field(default_factory=set)
    near: int = 0  # the word around which the current call was asked for
    heed_negation: bool = True
    learnt: Mapping[str, Iterable[str]] = field(default_factory=dict)  # a tuned model's words, by `Slot.holding`

    @classmethod
    def of(cls, said: Utterance, facts: str = "") -> Source:
        return cls(said, amounts(said), facts)

    def is_free(self, words: range) -> bool:
        return self.taken.isdisjoint(words) and self.is_meant(words.start)

    def is_meant(self, index: int) -> bool:
        return self.said.words[index].meant or not self.heed_negation

    def free_words(self) -> Iterator[tuple[int, Word]]:
        return ((at, word) for at, word in enumerate(self.said.words) if at not in self.taken and self.is_meant(at))

    def distance(self, index: int) -> tuple[float, int]:
        """From the current call. A word reaches the clauses after it more easily than those before."""
        clauses = self.said.words[index].clause - self.said.words[self.near].clause
        return abs(clauses + 0.25), abs(index - self.near)

    def is_near(self, index: int) -> bool:
        """Whether a word is in the current call's clause."""
        return self.said.words[index].clause == self.said.words[self.near].clause

    def nearest(self, indexes: Iterable[int]) -> int | None:
        return min(indexes, key=self.distance, default=None)
