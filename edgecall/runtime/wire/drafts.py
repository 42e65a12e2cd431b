"""Guessing a model's next step from the tools' schemas and the conversation's words.

What the schema forces is a guess with no rival, so it is fed with whatever comes before it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from edgecall.runtime.echo import Echo
from edgecall.runtime.text import to_wire
from edgecall.runtime.wire.cues import Cues, Progress, shares
from edgecall.runtime.wire.formats import MODES
from edgecall.runtime.wire.records import Declaration, Message
from edgecall.runtime.wire.relevance import Relevance
from edgecall.runtime.wire.schema import ANY, Shape
from edgecall.runtime.wire.stories import Way, narrow, unfold
from edgecall.runtime.wire.syntax import Syntax

Then = Callable[[Progress], Iterable[Way]]  # what follows a value

_ANY_BARE = re.compile(rb"[-+.\w]+")  # a number, a truth value or null, however it is spelled
_ANY_KEY = re.compile(rb"[^:,{}]+")
_ANY_FORM = (Shape("string"), Shape("number"), Shape("boolean"), Shape("array", items=ANY), Shape("object", extra=ANY))
_DATED = re.compile("date|day", re.IGNORECASE)
_RARE = 0.01
_NEVER = 1e-6  # the chance of skipping so many keys, below which the cues for the others are not read


class Drafts:
    """Made once for a set of tools."""

    def __init__(self, syntax: Syntax, tools: Sequence[Declaration]) -> None:
        self.syntax = syntax
        self.tools = tools

    @cached_property
    def relevance(self) -> Relevance:
        return Relevance(self.tools)

    def drafter(self, messages: Sequence[Message], choice: str = "auto") -> _Drafter:
        """`choice` is the request's `tool_choice`."""
        return _Drafter(self, messages, choice)


class _Drafter:
    def __init__(self, drafts: Drafts, messages: Sequence[Message], choice: str) -> None:
        self._syntax = drafts.syntax
        start = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
        said = [text for message in messages[start:] for text in _texts(message.content)]
        given = [text for message in messages[start:] for call in message.calls for text in _texts(call.arguments)]
        self._echo = Echo([to_wire(text) for text in said + given])
        self._calls = _Calls(drafts.syntax, drafts.tools, Cues("\n".join(said), drafts.relevance), choice)
        calling = 1.0 if choice != "auto" else 0.1 if messages and messages[-1].role == "tool" else 0.9
        self._ways = list(self._calls.opening(calling, Progress())) if drafts.tools and choice != "none" else []
        self._read = 0

    def guess(self, output: bytes) -> Iterable[tuple[float, bytes]]:
        if fresh := output[self._read :]:
            self._ways = narrow(self._ways, fresh) or self._found_again(output)
            self._read = len(output)
        # Prose, and a value that was not foreseen, may yet repeat something.
        unforeseen = 1 - sum([chance for chance, piece, _ in self._ways if isinstance(piece, bytes)])
        echoed = self._echo.guess(output) if output and unforeseen > _RARE else ()
        return [*unfold(self._ways), *((unforeseen * chance, text) for chance, text in echoed)]

    def _found_again(self, output: bytes) -> list[Way]:
        """The ways on in a call that began after prose, or after one that could not be followed."""
        opening = self._syntax.call_open[:-1]
        start = output.rfind(opening, max(0, self._read - len(opening) + 1))
        return narrow(self._calls.opening(1, Progress()), output[start:]) if start >= 0 else []


def _texts(value: Any) -> Iterator[str]:
    """The words and numbers in a JSON value."""
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    elif value is not None and value != "":
        yield str(value)


class _Calls:
    """The calls that a request may lead to. Each method gives the ways on from one place in them."""

    def __init__(self, syntax: Syntax, tools: Sequence[Declaration], cues: Cues, choice: str) -> None:
        self._syntax = syntax
        self._tools = tools
        self._cues = cues
        self._chosen = [(1.0, index) for index, tool in enumerate(tools) if tool.name == choice and choice not in MODES]
        self._any_text = re.compile(b"[^%s]+" % syntax.quote)

    def opening(self, chance: float, before: Progress) -> Iterator[Way]:
        yield chance * (1 - _RARE), self._syntax.call_open, partial(self._name, before)
        if self._syntax.native:
            yield chance * _RARE, self._syntax.call_open[:-1] + b" ", partial(self._name, before)

    def _name(self, before: Progress) -> Iterator[Way]:
        for chance, tool in self._chosen or self._cues.tools(before):
            yield chance, to_wire(self._tools[tool].name) + self._syntax.name_close, partial(self._call, tool, before)

    def _call(self, tool: int, before: Progress) -> Iterable[Way]:
        return self._value(self._tools[tool].shape, self._close, self._cues.begin(tool, before))

    def _close(self, at: Progress) -> Iterator[Way]:
        yield 1, self._syntax.call_close, partial(self._next_call, at) if self._syntax.native else None

    def _next_call(self, at: Progress) -> Iterator[Way]:
        chance, after = self._cues.end(at)
        yield from self.opening(chance * (1 - _RARE), after)
        yield chance * _RARE, b"\n", partial(self.opening, 1, after)
        yield 1 - chance, self._syntax.calls_end, None

    def _value(self, shape: Shape, then: Then, at: Progress) -> Iterator[Way]:
        yield _RARE, _ANY_BARE, partial(then, at)
        forms = _ANY_FORM if shape.type == "any" else shape.options or (shape,)
        for share, form in shares(((0.5**place, form) for place, form in enumerate(forms)), _RARE):
            yield from ((share * chance, piece, fork) for chance, piece, fork in self._form(form, then, at))

    def _form(self, shape: Shape, then: Then, at: Progress) -> Iterator[Way]:
        """A value of one type."""
        syntax, cues = self._syntax, self._cues
        if shape.type == "object":
            yield 1, b"{", partial(self._member, shape, syntax.order(shape.properties), None, then, at)
        elif shape.items:
            yield 1 - _RARE, b"[", partial(self._item, shape.items, then, at)
            yield _RARE, b"[]", partial(then, at)
        elif shape.type == "boolean":
            chance = cues.truth(at)
            yield chance, b"true", partial(then, at)
            yield 1 - chance, b"false", partial(then, at)
        elif shape.type in ("integer", "number"):
            yield _RARE, syntax.quote, partial(self._string, ANY, then, at)
            for chance, index in cues.amounts(at):
                yield chance, syntax.value(cues.words[index].number), partial(then, at.taking(index))
        else:
            yield 1, syntax.quote, partial(self._string, shape, then, at)

    def _member(self, shape: Shape, keys: list[str], passed: int | None, then: Then, at: Progress) -> Iterator[Way]:
        """`keys` are those not yet written. The first `passed` of them were skipped; None before the first key."""
        syntax, reached = self._syntax, 1.0
        comma = b"" if passed is None else syntax.comma

        def after(index: int, at: Progress) -> Iterator[Way]:
            return self._member(shape, keys[:index] + keys[index + 1 :], index, then, at)

        for index, key in enumerate(keys):
            member = shape.properties[key]
            chance = _RARE
            if index >= (passed or 0) and reached > _NEVER:
                chance = reached * (0.97 if key in shape.required else self._cues.presence(key, member, at))
                reached -= chance
            yield (
                chance,
                comma + syntax.key(key) + syntax.colon,
                partial(self._value, member, partial(after, index), at),
            )
        if shape.extra:
            reached /= 2
            value = partial(self._value, shape.extra, partial(after, 0), at)
            yield reached, comma, lambda: [(1, _ANY_KEY, lambda: [(1, syntax.colon, value)])]
        yield reached, b"}", partial(then, at)

    def _item(self, shape: Shape, then: Then, at: Progress) -> Iterator[Way]:
        def after(at: Progress) -> Iterator[Way]:
            chance = self._cues.more_items(at)
            yield chance, self._syntax.comma, partial(self._item, shape, then, at.ahead(self._cues.words))
            yield 1 - chance, b"]", partial(then, at)

        return self._value(shape, after, at)

    def _string(self, shape: Shape, then: Then, at: Progress) -> Iterator[Way]:
        quote = self._syntax.quote
        if shape.enum:
            for chance, (value, after) in self._cues.choices(shape.enum, at):
                yield chance, self._syntax.value(value).removeprefix(quote), partial(then, after)
            return
        yield _RARE, self._any_text, lambda: [(1, quote, partial(then, at))]
        yield _RARE, quote, partial(then, at)
        dates = self._cues.dates if _DATED.search(f"{shape.description} {shape.keywords.get('format')}") else []
        for date in dates:
            yield 0.7 / len(dates), date.encode(), lambda: [(0.7, quote, partial(then, at))]
        for chance, index in self._cues.starts(at):
            yield (
                chance * (0.3 if dates else 1),
                to_wire(self._cues.words[index].text),
                partial(self._copy, index, index, then, at),
            )

    def _copy(self, first: int, last: int, then: Then, at: Progress) -> Iterator[Way]:
        """In a string that has copied the request's words from `first` to `last`."""
        chance, at = self._cues.goes_on(first, last, at), at.taking(last)
        yield 1 - chance, self._syntax.quote, partial(then, at)
        if chance:
            word = self._cues.words[last + 1]
            yield chance, to_wire(word.gap + word.text), partial(self._copy, first, last + 1, then, at)
