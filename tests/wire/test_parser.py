import re

import pytest
from wire.spelling import AWKWARD, CHATML, NATIVE, calls_of, declare, rows, wire

from edgecall.runtime.wire.records import Declaration

BLOCK = '```tool_call\n{"name": "set", "arguments": {"room": "hall"}}\n```'
BODY = BLOCK.split("\n")[1]


@pytest.mark.parametrize(
    ("output", "calls"),
    [
        ("⟦call:f{zip:¦01234¦,n:¦Nan¦}⟧", [("f", {"zip": "01234", "n": "Nan"})]),
        ("⟦call:f{ext:[¦png¦,¦a,b¦],n:3}⟧", [("f", {"ext": ["png", "a,b"], "n": 3})]),
        ("⟦call:f{o:{k:1},z:[{c:¦Oslo¦}]}⟧", [("f", {"o": {"k": 1}, "z": [{"c": "Oslo"}]})]),
        ('⟦call:a-b.c{s:¦x}y "5" \n z¦}⟧⟦call:c{}⟧', [("a-b.c", {"s": 'x}y "5" \n z'}), ("c", {})]),
        ("⟦call:f{x:1.5e-3,y:-2,a:None,b:null}⟧", [("f", {"x": 0.0015, "y": -2, "a": None, "b": None})]),
        ("⟦call f{x:1}⟧", [("f", {"x": 1})]),
        ("⟦call:f{x:1}⟧⟦call:f{x:2}⟧", [("f", {"x": 1}), ("f", {"x": 2})]),
        ("⟦call:f{ a: 1, b : [ true , False ] }⟧\n§ignored", [("f", {"a": 1, "b": [True, False]})]),
    ],
)
def test_native_calls(output, calls):
    turn = NATIVE.parse(wire(output), [])
    assert repr(calls_of(turn)) == repr(calls)
    assert len({call.id for call in turn.calls}) == len(calls)


@pytest.mark.parametrize(
    ("output", "complaint"),
    [
        ("⟦call:f{a:1,s:¦hel", "cut off"),
        ("⟦call:f{}⟧⟦call:f{a:1", "cut off"),
        ("⟦call:f{a:1}¶", "cut off"),
        ("⟦", "cut off"),
        ("⟦call:f{a:1,a:2}⟧", "twice"),
        ("⟦call:f{a:12 monkeys}⟧", "malformed"),
        ("⟦call:f{}⟧call:g{}", "malformed"),
        ("f{}⟧⟦call:g{}⟧", "never began"),
        ("⟦call:f{a:" + "[" * 5000, "malformed"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_call_is_an_error_and_holds_back_the_others(output, complaint):
    turn = NATIVE.parse(wire(output), [])
    assert complaint in turn.error
    assert turn.calls == ()


def test_a_declaration_is_prose():
    turn = NATIVE.parse(wire("declaration:f{}¶"), [declare()])
    assert (turn.text, turn.calls, turn.error) == ("declaration:f{}", (), None)


def test_a_quoted_number_is_a_number_only_where_the_schema_asks():
    numbers = {"type": "array", "items": {"type": "number"}}
    tool = declare(n="integer", m="integer", h="integer", w="integer", s="string", u={}, a=numbers)
    turn = NATIVE.parse(wire("⟦call:f{n:¦24¦,m:21.0,h:2.5,w:¦2x¦,s:¦24¦,u:¦24¦,a:[¦-1.5¦]}⟧"), [tool])
    assert repr(turn.calls[0].arguments) == repr(dict(n=24, m=21, h=2.5, w="2x", s="24", u="24", a=[-1.5]))  # noqa: C408


@pytest.mark.parametrize("form", [NATIVE, CHATML], ids=["native", "prompted"])
def test_spans_locate_the_name_and_each_value(form):
    arguments = {"é": "ü,", "n": -2.5, "o": {"k": [1]}, "t": True}
    call = form.syntax.call("f", arguments)
    output = "Voilà. ".encode() + call + form.syntax.calls_end
    turn = form.parse(output, [])
    (spans,) = turn.spans
    assert turn.text == "Voilà."
    assert (output[slice(*spans.whole)], output[slice(*spans.name)]) == (call, b"f")
    found = {key: output[slice(*span)] for key, span in spans.values.items()}
    assert found == {key: form.syntax.value(value) for key, value in arguments.items()}


@pytest.mark.parametrize(
    "output",
    [
        BLOCK,
        BLOCK.replace("tool_call", "json"),
        BLOCK.replace("tool_call", ""),
        BLOCK.replace("arguments", "parameters"),
        BLOCK.replace("\n", "\r\n").replace("{", "{\n    "),
        BLOCK.replace(" ", "").replace("\n", ""),
        BLOCK[:-3] + "¶",
        BODY,
    ],
)
def test_near_misses_are_the_same_call(output):
    output = wire("Sorry, here it is:\n" + output)
    turn = CHATML.parse(output, AWKWARD)
    assert (turn.text, calls_of(turn)) == ("Sorry, here it is:", [("set", {"room": "hall"})])
    assert CHATML.grammar(AWKWARD).advance(output).finished


@pytest.mark.parametrize("text", ['```json\n{"name": "Bob"}\n```', '{"name": "settings"}', "Use `set` {"])
def test_json_in_an_answer_is_prose(text):
    turn = CHATML.parse(wire(text + "¶"), AWKWARD)
    assert (turn.text, calls_of(turn)) == (text, [])
    assert CHATML.grammar(AWKWARD).advance(wire(text + "¶")).finished


@pytest.mark.parametrize("output", [BLOCK[:-8], BLOCK.replace('"', "'"), BODY[:-1], BLOCK.replace("hall", "\\ud800")])
def test_a_broken_block_is_an_error(output):
    turn = CHATML.parse(output.encode(), AWKWARD)
    assert turn.error
    assert (turn.calls, turn.verbatim) == ((), output)


def test_what_follows_a_block_is_dropped():
    turn = CHATML.parse(f"{BLOCK}\nResult of set: done\n{BLOCK}".encode(), AWKWARD)
    assert (len(turn.calls), turn.text, turn.verbatim) == (1, "", BLOCK)


@pytest.mark.parametrize(
    ("form", "prose", "call"),
    [(NATIVE, "Hi {x} ", "⟦call:auto{}⟧§"), (CHATML, "A `b` {c} ", BLOCK), (CHATML, "So ", BODY), (CHATML, "`a`", "¶")],
)
def test_streamed_prose_only_grows_and_never_shows_a_call(form, prose, call):
    output = wire(prose + call)
    seen = [form.prose(output[:end], AWKWARD) for end in range(len(output) + 1)]
    assert seen == sorted(seen, key=len)
    assert all(prose.encode().startswith(part) for part in seen)
    assert seen[-1] == prose.encode()


def test_real_outputs(shared):
    evident = {"qrcodepro", "get_current_temperature", "jm_cd"}
    cases = rows(shared / "wire/real_outputs.jsonl")
    assert len(cases) == 222
    for row in cases:
        turn = NATIVE.parse(wire(row["text"]), [])
        if row["kind"] in ("call", "parallel"):
            written = re.findall(rb"\xfb.*?\xfc", wire(row["text"]), re.DOTALL)
            again = [NATIVE.syntax.call(name, arguments) for name, arguments in calls_of(turn)]
            assert list(map(sorted, again)) == list(map(sorted, written))  # the same but for the order of keys
            tools = [Declaration(name, "", {"additionalProperties": True}) for name in dict(calls_of(turn))]
            assert NATIVE.grammar(tools).advance(wire(row["text"])), row["text"]
        elif row["kind"] in ("malformed", "nonstandard"):
            assert {call.name for call in turn.calls} <= evident
            assert turn.calls or turn.error or "_call>" not in row["text"]
        else:
            assert (turn.text, calls_of(turn)) == (row["text"].removesuffix("<end_of_turn>"), [])
