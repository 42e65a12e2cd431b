import pytest
from scripted import call

from edgecall.bench.cases import Case, Then
from edgecall.bench.scoring import score


@pytest.mark.parametrize(
    ("expected", "got", "same"),
    [
        ("Living room", " the living ROOM.", True),
        ("7 pm", "at 7 pm", True),
        ("台北", "台北。", True),
        ("café", "cafe\u0301", True),
        ("room", "at the room", False),
        ("me", "theme", False),
        ("BRK.B", "BRKB", False),
        ("+", "-", False),
        (21, 21.0, True),
        (21, "21", False),
        (1, True, False),
        (["a b", "c"], ["B", "c"], True),
        (["b", "c"], ["c", "b"], False),
        ({"x": 1}, {"x": 1, "y": None}, True),
    ],
)
def test_values(expected, got, same):
    assert score(Case("", (call("f", x=expected),)), [call("f", x=got, y=None)]) == ("right" if same else "wrong")


def test_calls_compare_as_a_multiset():
    f, g = call("f"), call("g")
    tries = ([g, f, f], [f, g], [f, f, g, g], [])
    assert [score(Case("", (f, f, g)), calls) for calls in tries] == ["right", "wrong", "wrong", "missed"]
    assert [score(Case("", ()), calls) for calls in ([], [f])] == ["declined", "wrong"]


@pytest.mark.parametrize(
    ("wanted", "value", "held"),
    [
        (4, 4.0, True),
        (4, [{"n": 4}], True),
        (-4, "It is -4°C.", True),
        (1142.5, "$1,142.50", True),
        (4, "-4", False),
        (4, "42 or 4.5 or d4", False),
        (1, True, False),
        ("rain", "Rain, sadly", True),
        ("rain", "train", False),
    ],
)
def test_a_chains_value_must_stand_whole(wanted, value, held):
    case = Case("", (call("f"),), then=Then({}, "g", wanted))
    assert score(case, [call("f"), call("g", x=value)]) == ("right" if held else "wrong")


@pytest.mark.parametrize(
    ("schema", "choices", "given", "right"),
    [
        ({"type": "string"}, ["April 1, 2024"], {"x": "april 1 2024"}, True),
        ({"type": "string"}, ["den"], {"x": "the den"}, False),
        ({"type": "string"}, ["den", ""], {}, True),
        ({"type": "string"}, ["den"], {}, False),
        ({"type": "string"}, ["den"], {"x": "den", "y": 1}, False),
        ({"type": "float"}, [2.0], {"x": 2}, True),
        ({"type": "integer"}, [2], {"x": 2.0}, False),
        ({"type": "integer"}, [1], {"x": True}, False),
        ({"type": "integer"}, ["my_count"], {"x": "my_count"}, True),
        ({"type": "integer"}, ["my_count"], {"x": "mycount"}, False),
        ({"type": "array", "items": {"type": "string"}}, [["A-b", "c"]], {"x": ["ab", "C"]}, True),
        ({"type": "array", "items": {"type": "string"}}, [["a", "c"]], {"x": ["c", "a"]}, False),
        ({"type": "array", "items": {"type": "float"}}, [[1.0]], {"x": [1]}, False),
        ({"type": "dict"}, [{"a": ["B", "c"], "d": [1, ""]}], {"x": {"a": "b"}}, True),
        ({"type": "dict"}, [{"a": ["B"]}], {"x": {}}, False),
        ({"type": "array", "items": {"type": "dict"}}, [[{"a": [1, 2]}]], {"x": [{"a": 2}]}, True),
    ],
)
def test_bfcl_rows_follow_its_rules(schema, choices, given, right):
    tool = {"name": "f", "parameters": {"properties": {"x": schema, "y": {"type": "integer"}}}}
    case = Case("", (), tools=(tool,), answers=(call("f", x=choices),))
    assert score(case, [call("f", **given)]) == ("right" if right else "wrong")
