"""What an argument's name and description say about the words that can fill it."""

import json
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from edgecall.runtime.agent.language import literals
from edgecall.runtime.agent.language.amounts import UNITS, Unit, unit_among
from edgecall.runtime.agent.language.lexicon import fold, listed, stems
from edgecall.runtime.agent.wording import spoken
from edgecall.runtime.wire.records import Declaration
from edgecall.runtime.wire.relevance import words
from edgecall.runtime.wire.schema import ANY, Shape

_MOST_CHOICES = 16
_PROSE = listed("body text message msg content note description comment subject question prompt reason summary phrase")
_TIMES = listed("time when date datetime deadline due")
_CODES = listed("code id ref reference plate no number symbol ticker pin")
_PATHS = listed("path filepath file filename directory dir folder url link")
_SECRETS = listed("password passphrase passcode")
_PLACES = listed("location city town place room area")
_DEFINITE = _PLACES | listed("destination address recipient contact person name")
_LABELS = listed("name label title")
_ORIGINS = listed("from origin source src departure old")
_DESTINATIONS = listed("to dest destination target recipient arrival payee new")
_COUNTS = listed("count quantity qty copies")
_CHANGES = stems("delta step offset relative increment increase decrease")
_EXAMPLES = re.compile(r"(?i)keywords:|examples?\b|e\.g\.|such as|\blike\b|[(:]| ['\"]")
_FORMS = re.compile(r"YYYY|HH|\bISO\b|24.hour|(?i:\bformat\b)")
_PIECES = re.compile(r"[,;.](?:\s|$)|\bor\b|\band\b|\botherwise\b")


class Support(NamedTuple):
    """A value that the user gave. It differs from the model's where that was a slip in copying."""

    value: Any
    words: frozenset[int] = frozenset()


@dataclass(frozen=True, eq=False)
class _Owner:
    """What all the slots of a tool have in common."""

    name: str
    description: str
    shape: Shape

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(words(" ".join([self.name, *self.shape.properties])))

    @cached_property
    def about(self) -> frozenset[str]:
        return frozenset(words(f"{self.name} {self.description}"))

    @cached_property
    def kinds(self) -> frozenset[str]:
        shapes = self.shape.properties.values()
        heads = [_EXAMPLES.split(shape.description)[0].split(",")[0] for shape in shapes]
        choices = [str(value) for shape in shapes for value in shape.enum[:_MOST_CHOICES]]
        texts = [_EXAMPLES.split(self.description)[0], *(head for head in heads if " or " not in head), *choices]
        return frozenset(words(" ".join(texts)))

    @cached_property
    def counted(self) -> frozenset[str]:
        """The stems of its integers' names."""
        return frozenset(words(" ".join(key for key, each in self.shape.properties.items() if each.type == "integer")))

    @cached_property
    def directed(self) -> bool:
        """Whether it has a pair of arguments such as origin and destination."""
        names = {word for key in self.shape.properties for word in spoken(key).split()}
        return not (_ORIGINS.isdisjoint(names) or _DESTINATIONS.isdisjoint(names))


@dataclass(frozen=True, eq=False)
class Slot:
    """One place for a value, at any depth of a tool's arguments."""

    key: str
    shape: Shape
    required: bool
    tool: _Owner
    listed: bool = False  # whether it is an item of a list

    def member(self, key: str) -> Slot:
        form = self.shape.option("object") or ANY
        return _slot(key, form.member(key) or ANY, key in form.required, self.tool)

    @cached_property
    def members(self) -> list[Slot]:
        return [self.member(key) for key in self.shape.properties]

    @property
    def siblings(self) -> list[Slot]:
        """All the tool's arguments."""
        return _slot("", self.tool.shape, True, self.tool).members

    @property
    def item(self) -> Slot:
        form = self.shape.option("array") or ANY
        return _slot(self.key, form.items or ANY, True, self.tool, True)

    @property
    def numeric(self) -> bool:
        return self.shape.type in ("integer", "number")

    @property
    def free_text(self) -> bool:
        return self.shape.type in ("string", "any") and not self.shape.enum

    @cached_property
    def formatted(self) -> bool:
        """Whether its text has a set form, so that the user's own words will not do."""
        return not {"format", "pattern"}.isdisjoint(self.shape.keywords) or bool(_FORMS.search(self.shape.description))

    @cached_property
    def form(self) -> str:
        """Which of "date", "time" and "date-time" it takes in ISO form, if its schema leaves no doubt."""
        if (stated := self.shape.keywords.get("format")) in ("date", "time", "date-time"):
            return str(stated)
        text = self.shape.description if self.free_text and " or " not in self.shape.description else ""
        if re.search(r"YYYY-MM-DDTHH|(?i:\bISO\b.*date.?time|date.?time.*\bISO\b)", text):
            return "date-time"
        if "HH:MM" in text:
            return "" if re.search("YY|SS|AM|PM", text) else "time"
        return "date" if "YYYY-MM-DD" in text and "HH" not in text else ""

    def holding(self, value: Any) -> str:
        """Such as take_photo(camera="front"). Adapters and bundles store this spelling."""
        return f"{self.tool.name}({self.key}={json.dumps(value)})"

    def wants_rewording(self, text: str) -> bool:
        """Whether words may have to be turned into a code or a written date."""
        return (self.coded and text.istitle()) or (self.formatted and not text.isupper())

    @cached_property
    def name(self) -> list[str]:
        return spoken(self.key).split()

    @cached_property
    def stems(self) -> frozenset[str]:
        """Of its name."""
        return frozenset(words(self.key))

    @cached_property
    def own(self) -> frozenset[str]:
        """The stems that speak of this argument."""
        return frozenset(words(f"{self.key} {self.shape.description}"))

    @cached_property
    def names(self) -> frozenset[str]:
        """The stems of the names of the tool and its arguments. They name a kind of thing, and so are no value."""
        return self.tool.names if self.stems <= self.tool.names else self.tool.names | self.stems

    @property
    def about(self) -> frozenset[str]:
        """The stems that speak of the tool."""
        return self.tool.about

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The stems by which the tool and its arguments are described, short of any examples, and their choices."""
        return self.names | self.tool.kinds

    @cached_property
    def absolute(self) -> bool:
        """Whether it takes a new value, and not the change to it."""
        return "set" in words(self.tool.name) and _CHANGES.isdisjoint(self.own | self.about)

    @cached_property
    def scale(self) -> str:
        """Of temperature, if it names only one."""
        named = [each for each in ("celsius", "fahrenheit") if each in f"{self.key} {self.shape.description}".lower()]
        return named[0] if len(named) == 1 else ""

    @cached_property
    def counting(self) -> bool:
        return self.numeric and not _COUNTS.isdisjoint(self.name)

    @cached_property
    def prose(self) -> bool:
        """Whether it takes any words at all, as the body of a message does."""
        return self.free_text and not _PROSE.isdisjoint(self.name[-1:])

    @cached_property
    def timely(self) -> bool:
        clues = [*self.name[-1:], *self.shape.description.lower().replace(",", " ").split()[:1]]
        return self.free_text and not _TIMES.isdisjoint(clues)

    @cached_property
    def definite(self) -> bool:
        """Whether it takes one particular place or person."""
        return not _DEFINITE.isdisjoint(self.name)

    @cached_property
    def located(self) -> bool:
        """Whether it says where something is done."""
        return self.free_text and not self.direction and not _PLACES.isdisjoint(self.name[-1:])

    @cached_property
    def coded(self) -> bool:
        """Whether it takes an identifier."""
        return not _CODES.isdisjoint(self.name[-1:])

    @cached_property
    def names_a_unit(self) -> bool:
        """Whether it says what another argument is measured in."""
        return self.shape.type == "string" and self.name[-1:] in (["unit"], ["units"])

    @cached_property
    def whole_path(self) -> bool:
        """Whether it takes a file or a URL, and no other argument could take a piece of that."""
        return not _PATHS.isdisjoint(self.name) and sum(not _PATHS.isdisjoint(each.name) for each in self.siblings) == 1

    @cached_property
    def secret(self) -> bool:
        return not _SECRETS.isdisjoint(self.name)

    @cached_property
    def literal(self) -> re.Pattern[str] | None:
        """The form of a phone number or an e-mail address, if it takes one."""
        about = f"{spoken(self.key)} {self.shape.description}".lower()
        if not self.free_text or self.prose:
            return None
        if "phone" in self.name or re.search("phone number|mobile number", about):
            return literals.PHONE
        return literals.EMAIL if self.name[-1:] == ["email"] or re.search("e.?mail address", about) else None

    @cached_property
    def direction(self) -> str:
        """The preposition, "from" or "to", that goes with one of a pair such as origin and destination."""
        if not self.tool.directed:
            return ""
        return "from" if _ORIGINS.intersection(self.name) else "to" if _DESTINATIONS.intersection(self.name) else ""

    @cached_property
    def introductions(self) -> frozenset[str]:
        """The words after which a person gives this value, as in "called eggs"."""
        if self.prose:
            return listed("saying")
        if self.direction:
            return listed(self.direction)
        if self.key.lower() in _LABELS:
            return listed("name named called label labelled labeled titled")
        return frozenset()

    @cached_property
    def unit(self) -> Unit | None:
        described = re.findall(r"(?:\bin |\bmany |\bof |\()(\w+)", self.shape.description.lower())
        return unit_among([*self.name[self.name[:1] == ["min"] :], *described])  # "min_price" is not in minutes

    @cached_property
    def denominations(self) -> list[Unit]:
        """If it is one of a set such as `hours` and `minutes`, the units of them all, the largest first."""
        units = {UNITS[key] for key in self.tool.shape.properties if key in UNITS} if self.key in UNITS else set()
        found = sorted((unit for unit in units if unit.measure == UNITS[self.key].measure), reverse=True)
        return found if len(found) > 1 else []

    def gloss(self, value: Any) -> frozenset[str]:
        """The stems by which the description explains one value and no other, as in "0 = off, 3 = hottest"."""
        label = re.compile(rf"(?<![\w.]){re.escape(str(value).lower())}(?!\w|\.\d)")
        pieces = _PIECES.split(self.shape.description.lower())
        ours, others = ([piece for piece in pieces if bool(label.search(piece)) is mine] for mine in (True, False))
        return _stems(label.sub("", " ".join(ours))) - _stems(" ".join(others))


def arguments_of(tool: Declaration) -> Slot:
    return _slot("", tool.shape, True, _owner(tool.name, tool.description, tool.shape))


_owner = lru_cache(1024)(_Owner)
_slot = lru_cache(4096)(Slot)


def _stems(text: str) -> frozenset[str]:
    return frozenset(words(fold(text)))
