"""The canonical spelling of calls and values in each format."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edgecall.runtime.errors import Error
from edgecall.runtime.text import CALL_END, CALL_START, ESCAPE, RESPONSE_START, to_wire
from edgecall.runtime.wire.records import check_name

MAX_NESTING = 100  # levels of a value that is written into a prompt
FENCE = b"```"
FENCE_TAG = b"tool_call"
NOT_IN_BARE_KEY = b'{}[],:"' + bytes(range(0x20))

_BARE_KEY = re.compile(b"(?! )[^%s]+(?<! )" % re.escape(NOT_IN_BARE_KEY))
_json = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True, eq=False)
class Syntax:
    """A call is `call_open`, its name, `name_close`, its arguments in braces, then `call_close`."""

    native: bool  # keys are bare and sorted, and strings have no escapes; otherwise values are JSON
    call_open: bytes
    name_close: bytes
    call_close: bytes
    calls_end: bytes  # what the model writes after its last call
    quote: bytes
    colon: bytes
    comma: bytes
    null: bytes

    def string(self, text: str) -> bytes:
        return self.quote + to_wire(text) + self.quote if self.native else to_wire(_json(text))

    def key(self, name: str) -> bytes:
        """A key without its colon. One that could be taken for syntax is quoted in the native format too."""
        bare = to_wire(name)
        return bare if self.native and _BARE_KEY.fullmatch(bare) else self.string(name)

    def order(self, keys: Mapping[Any, Any]) -> list[Any]:
        """An object's keys in the order that they are written."""
        return sorted(keys, key=lambda key: str(key).lower()) if self.native else list(keys)

    def value(self, value: Any, *, quote_keys: bool = False, room: int = MAX_NESTING) -> bytes:
        """Any JSON value. NaN and the infinities, which neither format has, are written as strings."""
        if isinstance(value, str):
            return self.string(value)
        if value is None or isinstance(value, bool):
            return self.null if value is None else b"true" if value else b"false"
        if isinstance(value, int | float):
            return self._number(value)
        if room == 0:
            raise Error(f"A value is nested over {MAX_NESTING} levels deep, or contains itself. Flatten it.")

        def inner(part: Any) -> bytes:
            return self.value(part, quote_keys=quote_keys, room=room - 1)

        if isinstance(value, Mapping):
            spell = self.string if quote_keys else self.key
            members = (spell(str(key)) + self.colon + inner(value[key]) for key in self.order(value))
            return b"{%s}" % self.comma.join(members)
        if isinstance(value, list | tuple):
            return b"[%s]" % self.comma.join(map(inner, value))
        raise Error(f"A {type(value).__name__} cannot be shown to the model. Use dicts, lists, text, numbers and None.")

    def call(self, name: str, arguments: Mapping[str, Any]) -> bytes:
        return self.call_open + to_wire(check_name(name)) + self.name_close + self.value(arguments) + self.call_close

    def _number(self, number: float) -> bytes:
        try:
            text = int.__repr__(number) if isinstance(number, int) else _json(number)
        except ValueError:
            raise Error("An integer has too many digits to show to the model. Shorten it.") from None
        return text.encode() if isinstance(number, int) or math.isfinite(number) else self.string(text)


NATIVE = Syntax(
    native=True,
    call_open=CALL_START + b"call:",
    name_close=b"",
    call_close=CALL_END,
    calls_end=RESPONSE_START,
    quote=ESCAPE,
    colon=b":",
    comma=b",",
    null=b"None",
)
PROMPTED = Syntax(
    native=False,
    call_open=FENCE + FENCE_TAG + b'\n{"name": "',
    name_close=b'", "arguments": ',
    call_close=b"}\n" + FENCE,
    calls_end=b"",
    quote=b'"',
    colon=b": ",
    comma=b", ",
    null=b"null",
)
