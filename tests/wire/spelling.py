"""Wire text as the tests write it."""

import json
import random

from asked import parameters

from edgecall.runtime.text import CONTROLS, SPELLINGS
from edgecall.runtime.wire.formats import format_for
from edgecall.runtime.wire.records import Declaration

NATIVE = format_for("gemma", native=True)
GEMMA = format_for("gemma", native=False)
CHATML = format_for("chatml", native=False)

SHORT = {"¦": "<escape>", "⟦": "<start_function_call>", "⟧": "<end_function_call>", "§": "<start_function_response>"}
SHORT["¶"] = "<end_of_turn>"


def wire(text):
    for short, spelling in SHORT.items():
        text = text.replace(short, spelling)
    data = text.encode()
    for control, spelling in SPELLINGS["gemma"].items():
        data = data.replace(spelling.encode(), control)
    return data


def declare(name="f", /, required=(), **properties):
    return Declaration(name, "d", parameters(properties, required))


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def calls_of(turn):
    assert turn.error is None
    return [(call.name, call.arguments) for call in turn.calls]


def walk(form, tools, choice, seed):
    """A random output, which leans to punctuation so that it ends, and to openings so that it has calls."""
    rng = random.Random(seed)
    state, output = form.grammar(tools, choice), b""
    pieces = [form.syntax.call_open, b'```json\n{"name": "set"', b'{"name":"auto"', b"\\u", b"\\ud83d", b"e999", b"a:"]
    while not state.finished:
        assert len(output) < 20_000
        allowed = [bytes([byte]) for byte in range(256) if state.allowed >> byte & 1]
        likely = [piece for piece in allowed if piece in b'{}[],:"`' + CONTROLS] + pieces
        piece = rng.choice(likely if rng.random() < 0.6 else allowed)
        if following := state.advance(piece):
            state, output = following, output + piece
    return output


AWKWARD = [
    declare("set", required=["room"], room="string", on="boolean", level={"type": "integer", "maximum": 100}),
    declare("set_mode", mode={"enum": ["heat", "heater", 'a"b', "é"]}, rpm={"type": "integer", "enum": [3, 10]}),
    Declaration("auto"),
    declare(
        "a-b.c",
        rows={"type": "array", "items": declare(k="string", n="number").parameters},
        free={"type": "dict"},
        anything={},
        either={"anyOf": [{"type": "integer"}, {"enum": ["max"]}, {"type": "array"}, {"type": "null"}]},
        **{"a:b": "string", "first name": "string", "": "null"},
    ),
]
