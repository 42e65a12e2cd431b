"""The drafter, with a byte standing in for a token."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecall.bench.cases import builtin
from edgecall.runtime.model.tree import MOST_GUESSED, WORTH_FEEDING, Tree
from edgecall.runtime.text import CALL_START, ESCAPE
from edgecall.runtime.wire.cues import Progress
from edgecall.runtime.wire.drafts import Drafts
from edgecall.runtime.wire.records import Call, Declaration, Message
from edgecall.runtime.wire.syntax import NATIVE, PROMPTED


def declare(name, required, **properties):
    return Declaration(name, "", {"type": "object", "properties": properties, "required": required})


TEXT = {"type": "string"}
TOOLS = [
    declare("water_plant", ["plant", "litres"], plant=TEXT, litres={"type": "number"}),
    declare("hoist_flag", ["colour"], colour={"enum": ["red", "green"]}, lit={"type": "boolean"}),
    declare("pack_crate", ["fruit"], fruit={"type": "array", "items": TEXT}),
]
EVERY_TOOL = [Declaration(**tool["function"]) for tool in builtin("tools120").tools]
both = pytest.mark.parametrize("syntax", [NATIVE, PROMPTED], ids=["native", "prompted"])


def drafter(request, syntax=NATIVE, tools=TOOLS, choice="auto"):
    return Drafts(syntax, tools).drafter([Message("user", request)], choice)


def passes(drafts, wanted):
    """How many it takes to write `wanted`, if each gives the bytes that were guessed and one more."""
    written = count = 0
    while written < len(wanted):
        guesses = list(drafts.guess(wanted[:written]))
        assert sum(chance for chance, _ in guesses) <= 1.0001

        def chance_of(text, guesses=guesses):
            return sum(chance for chance, guess in guesses if guess.startswith(text))

        ends = range(written, len(wanted) + 1)
        written = 1 + max(end for end in ends if end == written or chance_of(wanted[written:end]) >= WORTH_FEEDING)
        count += 1
    return count


@both
@pytest.mark.parametrize(
    ("words", "name", "arguments"),
    [
        ("water the fern with 2.5 litres", "water_plant", {"plant": "fern", "litres": 2.5}),
        ('Water "old man cactus", forty-two litres', "water_plant", {"plant": "old man cactus", "litres": 42}),
        ("hoist the green flag", "hoist_flag", {"colour": "green"}),
        ("pack a crate of figs", "pack_crate", {"fruit": ["figs"]}),
    ],
)
def test_a_plain_request_is_guessed_whole(syntax, words, name, arguments):
    assert passes(drafter(words, syntax), syntax.call(name, arguments)) == 1


def test_parallel_calls_are_guessed_in_the_requests_order():
    calls = NATIVE.call("hoist_flag", {"colour": "red"}) + NATIVE.call("pack_crate", {"fruit": ["figs"]})
    assert passes(drafter("hoist the red flag and pack a crate of figs"), calls) == 1


@both
@pytest.mark.parametrize("litres", [9, "9"])
def test_guessing_goes_on_after_values_that_the_request_lacks(syntax, litres):
    wanted = syntax.call("water_plant", {"plant": "Q", "litres": litres})
    assert passes(drafter("water it", syntax), wanted) <= 4


@both
@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "object"}, {"k": [1, {"j": None}], "l": "m"}),
        ({"type": ["string", "array"]}, [2]),
        ({"type": "array"}, []),
        (TEXT, ""),
        ({}, True),
    ],
)
def test_guessing_goes_on_after_any_kind_of_value(syntax, schema, value):
    tools = [declare("hoist", ["any", "colour"], any=schema, colour={"enum": ["red", "green"]})]
    head, key, _ = syntax.call("hoist", {"any": value, "colour": "red"}).partition(b"col")
    assert max(drafter("hoist the red one", syntax, tools).guess(head + key))[1].startswith(b"our")


def test_the_habits_of_real_models_are_followed():
    calls = NATIVE.call("hoist_flag", {"colour": "red"}) + b"\n" + NATIVE.call("pack_crate", {"fruit": ["figs"]})
    assert passes(drafter("hoist the red flag and pack a crate of figs"), calls.replace(b"call:", b"call ")) <= 5


def test_tool_choice_is_guessed():
    assert passes(drafter("the green one", choice="hoist_flag"), NATIVE.call("hoist_flag", {"colour": "green"})) == 1
    assert passes(drafter("water figs", choice="pack_crate"), NATIVE.call_open + b"pack_crate{") == 1
    assert not drafter("hoist the red flag", choice="none").guess(b"")


@pytest.mark.parametrize("said", ["March 5th, 2031", "the 5th of Mar 2031"])
def test_a_date_is_guessed_in_its_standard_form(said):
    tools = [declare("moor", ["on"], on={"type": "string", "format": "date"})]
    assert passes(drafter(f"moor on {said}", tools=tools), NATIVE.call("moor", {"on": "2031-03-05"})) == 1


@both
def test_a_call_is_found_after_prose(syntax):
    call = syntax.call("hoist_flag", {"colour": "red"})
    drafts, begun = drafter("hoist the red flag", syntax), b"Sure.\n" + syntax.call_open
    drafts.guess(b"Sure.")
    assert max(drafts.guess(begun))[1].startswith(call[len(syntax.call_open) :][:20])


def test_an_answer_is_guessed_from_the_result():
    messages = [
        Message("user", "Where is my parcel?"),
        Message("assistant", calls=(Call("track", {}),)),
        Message("tool", {"place": "Upper Slaughter depot", "days": 12}, name="track"),
    ]
    drafts = Drafts(NATIVE, TOOLS).drafter(messages)
    assert max(drafts.guess(b"It is at Upper"))[1] == b" Slaughter depot"
    assert max(drafts.guess(b"It is at Upper Slaughter depot for "))[1] == b"12"


@pytest.mark.parametrize(("kind", "value"), [("number", 1), ("string", "fig")])
def test_a_value_that_the_request_repeats_does_not_multiply_the_work(monkeypatch, kind, value):
    tools, taken, taking = (
        [declare("tally", ["all"], all={"type": "array", "items": {"type": kind}})],
        [],
        Progress.taking,
    )
    monkeypatch.setattr(Progress, "taking", lambda *arguments: taken.append(1) or taking(*arguments))
    drafts = drafter("tally " + ", ".join([str(value)] * 40), tools=tools)
    assert list(drafts.guess(NATIVE.call("tally", {"all": [value] * 3})[:-3]))
    assert len(taken) < 400  # of 40 ** 3 ways to have copied three


def test_without_tools_no_call_is_guessed():
    assert not [guess for chance, guess in drafter("hello", tools=[]).guess(b"") if chance]


PARTS = [CALL_START + b"call:", ESCAPE, b"{", b"}", b"[", b",", b"set_light", b"room:", b"7", b"\xe5", b" "]


@given(st.text(max_size=200), st.lists(st.sampled_from(PARTS), max_size=30))
def test_any_request_and_output_give_a_few_guesses(words, parts):
    drafts, output = drafter(words, tools=EVERY_TOOL[:40]), b""
    for part in [b"", *parts]:
        guesses = list(drafts.guess(output := output + part))
        assert len(guesses) < 200
        assert all(0 <= chance <= 1.0001 for chance, _ in guesses)


def test_guesses_share_their_beginnings_and_unlikely_ones_are_not_fed():
    tree = Tree([(0.5, [1, 2, 3]), (0.3, [1, 4]), (0.1, [1, 2, 5]), (0.1, [6])], depth=9)
    assert (tree.tokens, tree.parents) == ([1, 2, 3, 4], [0, 1, 2, 1])
    assert tree.path(0, [1, 4, 3, 9, 9]) == [0, 1, 4]
    assert len(Tree([(1, range(500))], depth=500).tokens) == MOST_GUESSED
