import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from wire.spelling import AWKWARD, CHATML, NATIVE, declare, walk, wire

from edgecall.runtime.errors import Error
from edgecall.runtime.wire import automaton

FORMS = pytest.mark.parametrize("form", [NATIVE, CHATML], ids=["native", "prompted"])


@pytest.mark.parametrize(
    "output",
    [
        "Hello.¶",
        "Hello.<eos>",
        "On it.⟦call:auto{}⟧§",
        "⟦call set{}⟧¶",
        "⟦call:set{on:true,level:150,room:None}⟧§",
        "⟦call:set{level:¦24¦}⟧\n⟦call:set{level:2.5}⟧⟦call:set{level:07}⟧\n§",
        "⟦call:set_mode{rpm:30,mode:¦heater¦}⟧§",
        "⟦call:a-b.c{¦a:b¦:¦}¦,first name:¦¦,free:{x:[{y:1}]},either:¦max¦,rows:[{n:1},{}]}⟧§",
    ],
)
def test_the_grammar_lets_the_model_say_what_it_means(output):
    assert NATIVE.grammar(AWKWARD).advance(wire(output)).finished


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("⟦call:", "x"),
        ("⟦call:set{", "x"),
        ("⟦call:set{on:true,", "o"),
        ("⟦call:set{on:true,level:1,room:¦a¦", ","),
        ("⟦call:set{on:", " "),
        ("⟦call:set{room:", "1"),
        ("⟦call:set{room:¦a", "¶"),
        ("⟦call:set_mode{mode:¦", "c"),
        ("⟦call:auto{}", "§"),
        ("⟦call:auto{}⟧\n", "\n"),
        ("⟦call:auto{}⟧", "a"),
        ("Hello", "§"),
        ("Hello", "¦"),
    ],
)
def test_the_grammar_refuses(good, bad):
    state = NATIVE.grammar(AWKWARD).advance(wire(good))
    assert not state.finished
    assert state.advance(wire(bad)) is None


@FORMS
@pytest.mark.parametrize(
    ("choice", "accepted"),
    [
        ("auto", {"prose", "set", "auto"}),
        ("required", {"set", "auto"}),
        ("none", {"prose"}),
        ("set", {"set"}),
    ],
)
def test_choice(form, choice, accepted):
    outputs = {name: form.syntax.call(name, {}) for name in ("set", "auto")} | {"prose": wire("No.¶")}
    grammar = form.grammar(AWKWARD, choice)
    assert {name for name, output in outputs.items() if grammar.advance(output)} == accepted


def test_none_also_stops_a_call_without_our_tag():
    assert CHATML.grammar(AWKWARD, "none").advance(b'{"name": "set"') is None


def test_without_parallel_a_turn_has_one_call():
    state = NATIVE.grammar(AWKWARD, parallel=False).advance(wire("⟦call:auto{}⟧"))
    assert state.advance(wire("⟦")) is None
    assert state.advance(wire("§")).finished


def test_whitespace_is_bounded():
    assert CHATML.grammar(AWKWARD).advance(b"```tool_call" + b" " * 25) is None


@pytest.mark.parametrize(
    ("tools", "choice", "complaint"),
    [(AWKWARD, "nope", "names no tool"), ([], "required", "no tools"), ([declare()] * 2, "auto", "named 'f'")],
)
def test_a_grammar_that_cannot_be_met_is_refused(tools, choice, complaint):
    with pytest.raises(Error, match=complaint):
        NATIVE.grammar(tools, choice)


@FORMS
@pytest.mark.parametrize("choice", ["auto", "required", "none", "a-b.c"])
def test_whatever_the_grammar_accepts_parses(form, choice):
    shapes = {tool.name: tool.shape for tool in AWKWARD}
    for seed in range(80):
        output = walk(form, AWKWARD, choice, seed)
        turn = form.parse(output, AWKWARD)
        assert turn.error is None, output
        assert choice == "auto" or bool(turn.calls) == (choice != "none")
        for call in turn.calls:
            assert call.arguments.keys() <= shapes[call.name].properties.keys()
            json.dumps(call.arguments, allow_nan=False, ensure_ascii=False).encode()


def test_threads_get_the_same_answers_while_states_are_forgotten(monkeypatch):
    expected = [walk(NATIVE, AWKWARD, "required", seed) for seed in range(12)]
    monkeypatch.setattr(automaton, "_CAPACITY", 300)
    monkeypatch.setattr(automaton, "_POOL", automaton._Pool())
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda seed: walk(NATIVE, AWKWARD, "required", seed), range(12))) == expected
    assert len(automaton._POOL._states) <= 100


def test_equal_tools_share_their_states():
    assert NATIVE.grammar([declare(x="string")]) is NATIVE.grammar([declare(x="string")])
