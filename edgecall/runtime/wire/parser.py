"""A model's output read back as prose and calls, from the marks that the grammar leaves on its bytes."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from edgecall.runtime.text import CALL_END, CONTROLS, STOPS
from edgecall.runtime.wire.automaton import Mark, State, start
from edgecall.runtime.wire.grammar import NUMBER, WORDS, rules
from edgecall.runtime.wire.records import Call, CallSpans, Declaration, Span, Turn
from edgecall.runtime.wire.schema import ANY, Shape
from edgecall.runtime.wire.syntax import Syntax

_STOP = re.compile(b"[%s]" % b"".join(STOPS))


class _Malformed(Exception):
    """A call was begun and cannot be read."""


@dataclass
class _Part:
    """A marked stretch of the output. An object's children are its keys and values in turn."""

    mark: Mark | None
    start: int
    end: int = 0
    children: list[_Part] = field(default_factory=list)

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


class Parser:
    """Reads one output."""

    def __init__(self, syntax: Syntax, output: bytes, tools: Sequence[Declaration]) -> None:
        stop = _STOP.search(output)
        self._output = output[: stop.end()] if stop else output
        self._syntax = syntax
        self._tools = tools
        names = () if syntax.native else tuple((tool.name, ANY) for tool in tools)
        self._call = start((rules(syntax, reading=True).call, names))

    def prose(self) -> bytes:
        """The start of a growing output that no later byte can turn into a call."""
        return self._output[: self._find_call(partial=True)].translate(None, CONTROLS)

    def turn(self) -> Turn:
        begin = self._find_call(partial=False)
        end = len(self._output)
        try:
            if CALL_END in self._output[:begin]:
                begin = 0
                raise _Malformed("A call ends that never began.")
            parts = self._read_calls(begin)
            built = [self._build(part, index) for index, part in enumerate(parts)]
            end = parts[-1].end if parts else end
            error = None
        except _Malformed as problem:
            built, error = [], str(problem)
        calls, spans = tuple(call for call, _ in built), tuple(span for _, span in built)
        verbatim = "" if self._syntax.native else _text(self._output[:end])
        return Turn(_text(self._output[:begin]), calls, error, spans, verbatim)

    def _find_call(self, partial: bool) -> int:
        """Where the first call begins, or the output's length. With `partial`, also where one may be beginning."""
        output = self._output
        first_bytes = self._syntax.call_open[:1] + (b"" if self._syntax.native else b"{")
        for opening in re.finditer(b"[%s]" % re.escape(first_bytes), output):
            state: State | None = self._call
            at = opening.start()
            while state and not state.cut and at < len(output):
                state = state.step(output[at])
                at += 1
            if state and (state.cut or partial):
                return opening.start()
        return len(output)

    def _read_calls(self, at: int) -> list[_Part]:
        parts: list[_Part] = []
        end = len(self._output.rstrip(b" \t\r\n" + b"".join(STOPS)))
        # What a prompted model writes after its call is made up: it has not seen the result yet.
        while at < end and (self._syntax.native or not parts):
            parts.append(self._read_call(at))
            at = parts[-1].end
            while self._output[at : at + 1].isspace():
                at += 1
        return parts

    def _read_call(self, begin: int) -> _Part:
        output, state = self._output, self._call
        open_parts = [_Part(None, begin)]
        for at in range(begin, len(output)):
            following = state.step(output[at])
            if following is None:
                if _STOP.match(output, at):
                    break
                before, after = _text(output[max(begin, at - 30) : at]), _text(output[at : at + 20])
                raise _Malformed(f"The call is malformed after {before!r}" + (f", at {after!r}." if after else "."))
            state = following
            for mark in state.marks:
                if mark is Mark.END:
                    open_parts.pop().end = at
                else:
                    open_parts.append(_Part(mark, at))
                    open_parts[-2].children.append(open_parts[-1])
            if state.finished:
                open_parts[0].end = at + 1
                return open_parts[0]
        raise _Malformed("The call is cut off before its end.")

    def _build(self, part: _Part, index: int) -> tuple[Call, CallSpans]:
        name_part, *rest = part.children
        name = self._raw(name_part).decode()
        shape = next((tool.shape for tool in self._tools if tool.name == name), None)
        members = self._members(rest[0], shape) if rest else {}
        spans = CallSpans(part.span, name_part.span, {key: value.span for key, value in members.items()})
        return Call(name, self._object(members, shape), f"call_{index}"), spans

    def _members(self, part: _Part, shape: Shape | None) -> dict[str, _Part]:
        members: dict[str, _Part] = {}
        for key_part, value in zip(part.children[::2], part.children[1::2], strict=True):
            raw = self._raw(key_part)
            key = self._string(raw) if raw.startswith(self._syntax.quote) else raw.rstrip(b" ").decode()
            # The grammar cannot remember free-form keys, so there the last one counts, as in JSON.
            if key in members and not (shape and shape.member(key) and not shape.properties):
                raise _Malformed(f"The call gives {key!r} twice.")
            members[key] = value
        return members

    def _object(self, members: Mapping[str, _Part], shape: Shape | None) -> dict[str, Any]:
        return {key: self._value(part, shape and shape.member(key)) for key, part in members.items()}

    def _value(self, part: _Part, shape: Shape | None) -> Any:
        """A value, with the schema settling only what the spelling leaves open."""
        if part.mark is Mark.OBJECT:
            form = shape and shape.option("object")
            return self._object(self._members(part, form), form)
        if part.mark is Mark.ARRAY:
            form = shape and shape.option("array")
            return [self._value(item, form and (form.items or ANY)) for item in part.children]
        raw = self._raw(part)
        if part.mark is Mark.WORD:
            return WORDS[raw]
        numeric = shape and shape.option("integer", "number")
        if part.mark is Mark.STRING:
            wants_number = shape and numeric and not shape.option("string")
            if not (wants_number and start(*NUMBER, self._syntax.quote).advance(raw[1:])):
                return self._string(raw)
            raw = raw[1:-1]
        return _number(raw.decode(), whole=numeric is not None and numeric.type == "integer")

    def _string(self, raw: bytes) -> str:
        return raw[1:-1].decode() if self._syntax.native else str(json.loads(raw.decode()))

    def _raw(self, part: _Part) -> bytes:
        return self._output[part.start : part.end]


def _number(text: str, whole: bool) -> int | float:
    """`whole` reads 21.0 as 21. A number too large for a float stays exact, so none is infinite."""
    exact = Decimal(text)
    if text.lstrip("-").isdigit() or math.isinf(float(text)) or (whole and exact == exact.to_integral_value()):
        return int(exact)
    return float(text)


def _text(wire: bytes) -> str:
    return wire.translate(None, CONTROLS).decode(errors="replace").strip()
