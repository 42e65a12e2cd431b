import datetime
import enum
import functools
import itertools
import json
from dataclasses import dataclass
from typing import Literal, Optional

import pydantic
import pytest
from scripted import Scripted, call

import edgecall
from edgecall import Agent, Error, load_tools, tool


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


@dataclass
class Item:
    name: str
    count: int = 1


class Address(pydantic.BaseModel):
    city: str
    floor: int = 0


def run(function, **arguments):
    return Agent(Scripted(call(tool(function).name, **arguments), "Done."), [function], guards=False).run("Do it")


def test_a_function_receives_typed_values():
    def order(size: Size, items: list[Item], to: Address, day: datetime.date, tip: float, note: Optional[str] = "-"):  # noqa: UP045
        return size, items, to, day, tip, note

    arguments = {"size": "large", "items": [{"name": "tea", "count": None}], "to": {"city": "Oslo", "floor": None}}
    value = run(order, **arguments, day="2031-02-28", tip=2, note=None).results[0].value
    assert value == (Size.LARGE, [Item("tea")], Address(city="Oslo"), datetime.date(2031, 2, 28), 2.0, "-")
    assert isinstance(value[4], float)


def test_a_docstring_gives_descriptions_and_choices():
    def brew(drink: str, extras: list[str], milk: str | None = None):
        """Brews a drink.

        It takes
        a minute.

        Args:
            drink: What to
                brew. (choices: ["tea", "coffee (black)"])
            extras: Add-ons (choices: ['sugar', 'honey']).
            milk: (choices: ["oat"])

        Returns:
            Nothing of note.
        """

    declaration = tool(brew).declaration
    drink, extras, milk = declaration.shape.properties.values()
    assert declaration.description == "Brews a drink. It takes a minute."
    assert (drink.description, drink.enum) == ("What to brew.", ("tea", "coffee (black)"))
    assert (extras.description, extras.items.enum) == ("Add-ons", ("sugar", "honey"))
    assert (milk.enum, milk.nullable) == (("oat",), True)
    assert declaration.shape.required == ("drink", "extras")


def test_awkward_signatures():
    def odd(schema: Size, /, _hidden, model_config=2, *rest, json: Literal[1, 2] = 1, **more) -> Unknown:  # noqa: F821
        return schema, _hidden, model_config, json

    assert run(odd, schema="small", _hidden="x", model_config=3).results[0].value == (Size.SMALL, "x", 3, 1)


def test_what_a_partial_fixes_is_not_offered():
    def pay(account: str, amount: int):
        """Pays."""
        return account, amount

    mine = functools.partial(pay, account="mine")
    assert list(tool(mine).declaration.shape.properties) == ["amount"]
    assert run(mine, amount=3).results[0].value == ("mine", 3)


def test_a_decorated_method_is_bound_and_still_callable():
    class Lamp:
        level = 0

        @tool(keywords=["lamp", "dark"], examples=["I can't see"])
        def dim(self, level: int):
            """Dims."""
            self.level = level

    lamp = Lamp()
    run(lamp.dim, level=4)
    assert lamp.level == 4
    lamp.dim(5)
    assert lamp.level == 5
    assert lamp.dim.declaration.description == 'Dims. Keywords: lamp, dark. Examples: "I can\'t see".'


def test_the_types_own_checks_run_before_the_tool():
    class Span(pydantic.BaseModel):
        start: int
        end: int

        @pydantic.model_validator(mode="after")
        def ordered(self):
            if self.end < self.start:
                raise ValueError("it ends before it starts")
            return self

    def book(span: Span):
        raise SystemExit("it ran")

    reply = run(book, span={"start": 5, "end": 2})
    assert reply.kind == "ask"
    assert "ends before it starts" in reply.reason


SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
GEMINI_SCHEMA = {"type": "OBJECT", "properties": {"city": {"type": "STRING"}}, "required": ["city"]}
PLAIN = {"name": "weather", "description": "Gets it."}
FORMS = [
    {"type": "function", "function": PLAIN | {"parameters": SCHEMA, "strict": True}},
    {"type": "function", **PLAIN, "parameters": SCHEMA},
    {"functionDeclarations": [PLAIN | {"parameters": GEMINI_SCHEMA}]},
    {"function_declarations": [PLAIN | {"parameters_json_schema": SCHEMA}]},
    PLAIN | {"inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}, "_meta": {}},
    PLAIN | {"type": "custom", "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}, "input_examples": []},
    {"Name": "weather", "Description": "Gets it.", "Parameters": {key.title(): SCHEMA[key] for key in SCHEMA}},
]


def prompt_of(tools):
    return Agent(Scripted(), tools).prompt("Hi")


@pytest.mark.parametrize("form", FORMS)
def test_every_dict_form_gives_the_same_prompt(form, tmp_path):
    expected = prompt_of([PLAIN | {"parameters": SCHEMA}])
    assert "declaration:weather{" in expected
    assert prompt_of([form]) == expected
    path = tmp_path / "mes outils é.JSON"
    for document in (form, [form], {"tools": [form]}, {"functions": [form]}, {"id": 1, "result": {"tools": [form]}}):
        path.write_text(json.dumps(document, indent=1), encoding="utf-8-sig", newline="\r\n")
        assert prompt_of(load_tools(path)) == expected
    lines = path.with_suffix(".jsonl")
    lines.write_text(f"\n{json.dumps(form)}\n \n", encoding="utf-8-sig", newline="\r\n")
    assert prompt_of(load_tools(lines)) == expected


def test_a_dict_can_have_a_function():
    weather = tool(PLAIN | {"parameters": SCHEMA}, function=lambda city: city.upper())
    assert run(weather, city="Oslo").results[0].value == "OSLO"


def generator():
    yield


def opaque(stream: Scripted): ...


def badly_chosen(mode: str):
    """Sets it.

    Args:
        mode: How. (choices: [hot, cold])
    """


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        (lambda: "tools.py", "load_tools"),
        (lambda: [None], "function or a dict"),
        (lambda: [lambda: 1], "no name"),
        (lambda: [generator], "generator"),
        (lambda: [opaque], "JSON cannot describe"),
        (lambda: [badly_chosen], r"choices of badly_chosen\(mode\)"),
        (lambda: [PLAIN, PLAIN], "Two tools"),
        (lambda: [{"description": "x"}], "no name"),
        (lambda: [PLAIN | {"params": SCHEMA}], "unknown key 'params'"),
        (lambda: [PLAIN | {"parameters": "{}"}], "JSON Schema object"),
        (lambda: [PLAIN | {"parameters": {"$ref": "urn:example:elsewhere"}}], "not a path inside"),
        (lambda: [{"name": f"tool{n}"} for n in range(257)], "limit of 256"),
        (lambda: [{"name": f"tool{n}", "description": "x" * 10**6} for n in range(5)], "4,000,000 characters"),
        (lambda: [{"type": "web_search_20250305", "name": "web_search"}], "of type 'web_search"),
        (lambda: [PLAIN | {"description": "\ud800"}], "surrogate"),
        (lambda: itertools.repeat(PLAIN), "over 10,000 tools"),
        (lambda: [tool(PLAIN, confrim=True)], "no option 'confrim'"),
        (lambda: [tool(PLAIN, timeout=0)], "positive number"),
        (lambda: [tool(PLAIN, keywords="rain")], "list of words"),
        (lambda: [tool(PLAIN, questions={"town": "Where?"})], "no argument 'town'"),
        (lambda: [tool(PLAIN, reply="{result.__class__}")], "has the field"),
        (lambda: [tool(PLAIN, reply="{")], "malformed"),
    ],
)
def test_a_bad_tool_is_refused_by_name(tools, message):
    with pytest.raises(Error, match=message):
        Agent(Scripted(), tools())


@pytest.mark.parametrize(
    "option", [{"parallel": "no"}, {"sampling": 0.7}, {"cancel": True}, {"on_event": 3}, {"facts": "x" * 100_001}]
)
def test_a_bad_option_is_refused_by_name(option):
    with pytest.raises(Error, match=min(option)):
        Agent(Scripted(), [PLAIN]).plan("Hi", **option)


@pytest.mark.parametrize("setting", [{"instructions": None}, {"veto": 3}, {"fallback": "Sorry."}])
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(Error, match=min(setting)):
        Agent(Scripted(), [PLAIN], **setting)


def test_a_result_whose_keys_are_not_text_is_still_data():
    def forecast():
        return {datetime.date(2031, 2, 28): {Size.LARGE: float("nan")}}

    assert run(forecast).results[0].data == {"2031-02-28": {"large": "NaN"}}


PYTHON = '''\
from __future__ import annotations
import functools
from dataclasses import dataclass
from os.path import join
import edgecall

@dataclass
class Place:
    city: str

def go(place: Place):
    """Geht los, größtenteils."""
    return place.city

@functools.cache
def cached(): ...

def _helper(): ...

def unlock(): ...
careful = edgecall.tool(unlock, confirm=True)
'''


def test_a_python_file_offers_its_own_public_functions(tmp_path):
    path = tmp_path / "my tools.py"
    path.write_text(PYTHON, encoding="utf-8-sig", newline="\r\n")
    tools = load_tools(path)
    assert [(each.name, each.confirm) for each in tools] == [("go", False), ("cached", False), ("unlock", True)]
    assert run(tools[0], place={"city": "Oslo"}).results[0].value == "Oslo"
    path.write_text(PYTHON + "TOOLS = [_helper]", encoding="utf-8")
    assert [each.name for each in load_tools(path)] == ["_helper"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.yaml", b"", "not a .py"),
        ("t.jsonl", b'{"name": "a"}\n\n{"name":\n"b"}', "line 3 column 9"),
        ("t.json", None, "Cannot read"),
        ("t.json", b"[]", "has no tools"),
        ("t.json", b'[{"name": "a"},]', "line 1 column"),
        ("t.json", b'{"name": "a", "confirm": true, "confirm": false}', "'confirm' twice"),
        ("t.json", "[]".encode("utf-16"), "Save it as UTF-8"),
        pytest.param("t.json", b"[" * 100_000, "not valid JSON", id="deep"),
        pytest.param("t.json", b" " * 8_000_001, "over the limit", id="huge"),
        ("t.py", b"x = 1\ny = 1 / 0", "line 2 with ZeroDivisionError"),
        ("t.py", b"def (", "SyntaxError"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(edgecall.Error, match=message):
        load_tools(tmp_path / name)
