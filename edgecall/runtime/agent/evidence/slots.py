"""What an argument's name and description say about the words that can fill it."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from edgecall.runtime.agent.language.amounts import Unit, unit_among
from edgecall.runtime.agent.language.lexicon import fold, listed
from edgecall.runtime.agent.wording import spoken
from edgecall.runtime.wire.records import Declaration
from edgecall.runtime.wire.relevance import words
from edgecall.runtime.wire.schema import ANY, Shape

_PROSE = listed("body text message msg content note description comment subject question prompt reason summary phrase")
_TIMES = listed("time when date datetime deadline due")
_PIECES = re.compile(r"[,;.](?:\s|$)|\bor\b|\band\b|\botherwise\b")


class Support(NamedTuple):
    """A value that the user gave. It differs from the model's where that was a slip in copying."""

    value: Any
    words: frozenset[int] = frozenset()


@dataclass(frozen=True, eq=False)
class Slot:
    """One place for a value, at any depth of a tool's arguments."""

    key: str
    shape: Shape
    required: bool
    tool_name: str
    tool_description: str

    def member(self, key: str) -> Slot:
        form = self.shape.option("object") or ANY
        return _slot(key, form.member(key) or ANY, key in form.required, self.tool_name, self.tool_description)

    @property
    def members(self) -> list[Slot]:
        return [self.member(key) for key in self.shape.properties]

    @property
    def item(self) -> Slot:
        form = self.shape.option("array") or ANY
        return _slot(self.key, form.items or ANY, True, self.tool_name, self.tool_description)

    @property
    def numeric(self) -> bool:
        return self.shape.type in ("integer", "number")

    @cached_property
    def name(self) -> list[str]:
        return spoken(self.key).split()

    @cached_property
    def own(self) -> frozenset[str]:
        """The stems that speak of this argument."""
        return frozenset(words(f"{self.key} {self.shape.description}"))

    @cached_property
    def names(self) -> frozenset[str]:
        """The stems of the argument's name and the tool's. They name a kind of thing, and so are no value."""
        return frozenset(words(f"{self.key} {self.tool_name}"))

    @cached_property
    def about(self) -> frozenset[str]:
        """The stems that speak of the tool."""
        return frozenset(words(f"{self.tool_name} {self.tool_description}"))

    @cached_property
    def prose(self) -> bool:
        """Whether it takes any words at all, as the body of a message does."""
        return self.shape.type == "string" and not self.shape.enum and not _PROSE.isdisjoint(self.name[-1:])

    @cached_property
    def timely(self) -> bool:
        clues = [*self.name[-1:], *self.shape.description.lower().replace(",", " ").split()[:1]]
        return self.shape.type == "string" and not self.shape.enum and not _TIMES.isdisjoint(clues)

    @cached_property
    def unit(self) -> Unit | None:
        described = re.findall(r"(?:\bin |\bmany |\bof |\()(\w+)", self.shape.description.lower())
        return unit_among([*self.name[self.name[:1] == ["min"] :], *described])  # "min_price" is not in minutes

    def gloss(self, value: Any) -> frozenset[str]:
        """The stems by which the description explains one value and no other, as in "0 = off, 3 = hottest"."""
        label = re.compile(rf"(?<![\w.]){re.escape(str(value).lower())}(?!\w|\.\d)")
        pieces = _PIECES.split(self.shape.description.lower())
        ours, others = ([piece for piece in pieces if bool(label.search(piece)) is mine] for mine in (True, False))
        return _stems(label.sub("", " ".join(ours))) - _stems(" ".join(others))


def arguments_of(tool: Declaration) -> Slot:
    return _slot("", tool.shape, True, tool.name, tool.description)


_slot = lru_cache(4096)(Slot)


def _stems(text: str) -> frozenset[str]:
    return frozenset(words(fold(text)))
