"""What a model may write, as rules for the automaton. The parser walks the same rules, without the schemas.

The rules keep an output readable and leave it to validation to say whether it is right. So a call may close early,
any argument may be null, and a number may have any value: a mask there would turn a wrong wish into a valid call.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from edgecall.runtime.text import CONTROLS, EOS, STOPS, TURN_END, to_wire
from edgecall.runtime.wire.automaton import Mark, Thread, either, many, mask, up_to
from edgecall.runtime.wire.dialects import MAX_DEPTH
from edgecall.runtime.wire.schema import ANY, Shape
from edgecall.runtime.wire.syntax import FENCE, FENCE_TAG, NOT_IN_BARE_KEY, Syntax

Tools = tuple[tuple[str, Shape], ...]
Threads = Iterable[Thread]

WORDS = {b"true": True, b"True": True, b"false": False, b"False": False, b"None": None, b"null": None}

_TEXT = mask(range(CONTROLS[0]))
_ASCII = mask(range(0x80))
_SPACE = mask(b" \t\r\n")
_TURN_STOP = mask(TURN_END + EOS)
_GAP = (up_to, 24, _SPACE)
_NOTHING = (either, ())
_NEVER = (either,)

_DIGIT = mask(b"0123456789")
_DIGITS = (_DIGIT, (up_to, 99, _DIGIT))
_FRACTION = (either, (), (b".", *_DIGITS))
_EXPONENT = (either, (), (mask(b"eE"), (up_to, 1, mask(b"+-")), _DIGIT, (up_to, 2, _DIGIT)))
NUMBER = ((up_to, 1, b"-"), *_DIGITS, _FRACTION, _EXPONENT)

_HEX = mask(b"0123456789abcdefABCDEF")
_D = mask(b"dD")
_JSON_ESCAPE = (
    either,
    (mask(b'"\\/bfnrt'),),
    (b"u", _HEX & ~_D, _HEX, _HEX, _HEX),
    (b"u", _D, mask(b"01234567"), _HEX, _HEX),
    (b"u", _D, mask(b"89abAB"), _HEX, _HEX, b"\\u", _D, mask(b"cdefCDEF"), _HEX, _HEX),  # surrogates come in pairs
)


def _bytes(low: int, high: int) -> int:
    return mask(range(low, high + 1))


_TAIL = _bytes(0x80, 0xBF)
_WIDE_CHARACTERS = (  # well-formed UTF-8
    (_bytes(0xC2, 0xDF), _TAIL),
    (b"\xe0", _bytes(0xA0, 0xBF), _TAIL),
    (_bytes(0xE1, 0xEF) & ~mask(b"\xed"), _TAIL, _TAIL),
    (b"\xed", _bytes(0x80, 0x9F), _TAIL),
    (b"\xf0", _bytes(0x90, 0xBF), _TAIL, _TAIL),
    (_bytes(0xF1, 0xF3), _TAIL, _TAIL, _TAIL),
    (b"\xf4", _bytes(0x80, 0x8F), _TAIL, _TAIL),
)


def _character(ascii_: int) -> Threads:
    return (ascii_,), *_WIDE_CHARACTERS


_KEY_ASCII = _ASCII & ~mask(NOT_IN_BARE_KEY)
_BARE_KEY = ((_character, _KEY_ASCII & ~_SPACE), (many, (_character, _KEY_ASCII)))
_NAME_CHARACTER = (_character, _KEY_ASCII & ~_SPACE | mask(b":"))
_ANY_NAME = (_NAME_CHARACTER, (many, _NAME_CHARACTER))
_JSON_CHARACTER = (either, ((_character, _bytes(0x20, 0x7F) & ~mask(b'"\\')),), (b"\\", _JSON_ESCAPE))


@dataclass(frozen=True, eq=False)
class Rules:
    """One format's grammar. When `reading`, it takes any name and any arguments, so that the parser can report them."""

    syntax: Syntax
    reading: bool

    def turn(self, tools: Tools, choice: str, parallel: bool) -> Threads:
        """A whole output; `choice` is "auto", "required" or "none"."""
        call = (self.call, tools, choice) if choice != "required" else (self._marked_call, tools)
        yield call, *([(self._after_call, tools, parallel)] if self.syntax.native else [])
        if choice != "required":
            yield _TEXT, (self.turn, tools, choice, parallel)
            yield (_TURN_STOP,)

    def call(self, tools: Tools, choice: str = "auto") -> Threads:
        """A call in the midst of prose. Up to its cut it may still be prose; under "none" nothing follows the cut."""
        yield ((self._marked_call, tools if choice != "none" else ()),)
        if tools and not self.syntax.native:
            # Without our tag, only a declared name tells a call from an answer that quotes some JSON.
            named = (self._named, tools, (Mark.CUT, _NEVER) if choice == "none" else (Mark.CUT,))
            tag = (either, (), (b"json",), (b"tool_code",), (b"python",))
            yield FENCE, tag, _GAP, *self._json_call(named), *self._closing_fence()
            yield self._json_call(named)

    def _marked_call(self, tools: Tools) -> Threads:
        """A call that opens as the format says."""
        syntax = self.syntax
        cut = (Mark.CUT,) if tools or self.reading else (Mark.CUT, _NEVER)
        named = (self._named, None if self.reading else tools, ())
        if syntax.native:
            control, word, colon = syntax.call_open[:1], syntax.call_open[1:-1], syntax.call_open[-1:]
            yield control, *cut, word, mask(colon + b" "), named, syntax.call_close
        else:
            yield FENCE + FENCE_TAG, *cut, _GAP, *self._json_call(named), *self._closing_fence()

    def _after_call(self, tools: Tools, parallel: bool) -> Threads:
        for lead in ((), (b"\n",)):
            yield *lead, mask(b"".join(STOPS))
            if parallel:
                yield *lead, (self._marked_call, tools), (self._after_call, tools, parallel)

    def _json_call(self, named: Thread) -> Thread:
        return b"{", _GAP, b'"name"', *self._colon(), b'"', named, b"}"

    def _closing_fence(self) -> Thread:
        return _GAP, (either, (FENCE,), (_TURN_STOP,))

    def _named(self, tools: Tools | None, then: Thread) -> Threads:
        """A tool's name, or any name, and its arguments."""
        quote = () if self.syntax.native else (self.syntax.quote,)
        names = [(_ANY_NAME, ANY)] if tools is None else [((to_wire(name),), shape) for name, shape in tools]
        for name, shape in names:
            yield Mark.NAME, *name, Mark.END, *quote, *then, (self._arguments, ANY if self.reading else shape)

    def _arguments(self, shape: Shape) -> Threads:
        arguments = (self._object, shape, MAX_DEPTH)
        if self.syntax.native:
            yield (arguments,)
        else:
            yield (_GAP,)
            yield _GAP, b",", _GAP, (either, (b'"arguments"',), (b'"parameters"',)), *self._colon(), arguments, _GAP

    @property
    def _gap(self) -> Thread:
        return _NOTHING if self.syntax.native and not self.reading else _GAP

    def _colon(self) -> Thread:
        return (b":", self._gap) if self.syntax.native else (_GAP, b":", _GAP)

    def _value(self, shape: Shape, nullable: bool, room: int) -> Threads:
        """A value with at most `room` levels of containers."""
        quote = self.syntax.quote
        text = shape.option("string")
        if text:
            for spelling in [(self.syntax.string(value),) for value in text.enum] or [self._string()]:
                yield Mark.STRING, *spelling, Mark.END
        if shape.option("integer", "number"):
            yield Mark.NUMBER, *NUMBER, Mark.END
            if not text:
                yield Mark.STRING, quote, *NUMBER, quote, Mark.END
        for word, meaning in WORDS.items():
            if (nullable or shape.nullable) if meaning is None else shape.option("boolean"):
                yield Mark.WORD, word, Mark.END
        if room and (form := shape.option("object")):
            yield ((self._object, form, room),)
        if room and (form := shape.option("array")):
            item = (self._value, form.items or ANY, False, room - 1)
            items = (item, self._gap, (many, (either, (b",", self._gap, item, self._gap))))
            yield Mark.ARRAY, b"[", self._gap, (either, (), items), b"]", Mark.END

    def _string(self) -> Thread:
        character = (_character, _ASCII) if self.syntax.native else _JSON_CHARACTER
        return self.syntax.quote, (many, character), self.syntax.quote

    def _object(self, shape: Shape, room: int) -> Threads:
        members: Thread = (self._members, shape, frozenset(), room - 1)
        yield Mark.OBJECT, b"{", self._gap, (either, (), (members,)), b"}", Mark.END

    def _members(self, shape: Shape, used: frozenset[str], room: int) -> Threads:
        """One or more members, in any order, none of them in `used`."""
        for key in shape.properties:
            if key not in used:
                yield Mark.KEY, self.syntax.key(key), Mark.END, (self._after_key, shape, key, used, room)
        if shape.extra or shape.type == "any":
            for spelling in (self._string(), _BARE_KEY) if self.syntax.native else (self._string(),):
                yield Mark.KEY, *spelling, Mark.END, (self._after_key, shape, None, used, room)

    def _after_key(self, shape: Shape, key: str | None, used: frozenset[str], room: int) -> Threads:
        member = (shape.extra or ANY) if key is None else shape.properties[key]
        used = used if key is None else used | {key}
        more = (b",", self._gap, (self._members, shape, used, room))
        after = (either, (), more) if key is None or len(used) < len(shape.properties) else _NOTHING
        yield *self._colon(), (self._value, member, True, room), self._gap, after


@cache
def rules(syntax: Syntax, *, reading: bool) -> Rules:
    """The one instance of these rules. Bound methods are equal only on one object, and states are interned by them."""
    return Rules(syntax, reading)
