import pytest
from wire.spelling import NATIVE, declare, rows, wire

from edgecall.runtime.errors import Error
from edgecall.runtime.text import show
from edgecall.runtime.wire.formats import TRIGGER
from edgecall.runtime.wire.messages import read_messages
from edgecall.runtime.wire.records import Call, Declaration, Message

ASKED = [Message("user", "u"), Message("assistant", calls=(Call("f", {}),))]


def rendered(messages, tools=(), generation=True):
    return b"".join(NATIVE.render(messages, tools, generation=generation))


def render_row(row, generation):
    tools = [Declaration(**tool["function"]) for tool in row["tools"] or ()]
    return show(rendered(read_messages(row["messages"]), tools, generation), "gemma")


def test_prompts_match_googles_template(shared):
    cases = rows(shared / "wire/rendered.jsonl")
    assert len(cases) == 12
    for row in cases:
        assert render_row(row, row["add_generation_prompt"]) == row["rendered"], row["name"]


@pytest.mark.parametrize("number", [3, 4, 6])
def test_prompts_match_real_ones(shared, number):
    row = rows(shared / "wire/real_prompts.jsonl")[number - 1]
    assert render_row(row, generation=True) == row["text"]


@pytest.mark.parametrize("name", ["type", "description", "properties", "required", "nullable", "$ref", "items"])
def test_a_parameter_named_like_a_keyword_is_declared(name):
    tool = Declaration("f", "d", {"type": "object", "properties": {name: {"type": "string"}}})
    assert wire(f"properties:{{{name}:{{description:¦¦,type:¦STRING¦}}}}") in rendered([], [tool])


@pytest.mark.parametrize(
    "schema",
    [
        {"type": ["string", "null"]},
        {"type": ["null", "string"]},
        {"anyOf": [{"type": "null"}, {"type": "string"}]},
        {"oneOf": [{"$ref": "#/$defs/Text"}, {"type": "null"}]},
        {"$ref": "#/$defs/Text"},
        {"allOf": [{"$ref": "#/$defs/Text"}]},
    ],
)
def test_unions_and_references_are_declared_as_the_plain_type(schema):
    parameters = {"properties": {"x": schema | {"description": "x"}}, "$defs": {"Text": {"type": "string"}}}
    assert wire("{x:{description:¦x¦,type:¦STRING¦}}") in rendered([], [Declaration("f", "d", parameters)])


def test_numeric_limits_are_not_declared():
    limited = declare(n={"type": "integer", "enum": [1, 2], "minimum": 1, "maximum": 2})
    assert rendered([], [limited]) == rendered([], [declare(n="integer")])


def test_parameters_without_a_type_are_an_object():
    untyped = Declaration("f", "d", {"properties": {"x": {"type": "string"}}})
    assert rendered([], [untyped]) == rendered([], [declare(x="string")])


@pytest.mark.parametrize(
    ("result", "block"),
    [
        (0, "{value:0}"),
        ({}, "{}"),
        ("", "{value:¦¦}"),
        (None, "{value:None}"),
        (2.5, "{value:2.5}"),
        ([1, {"a": 2}], "{value:[1,{a:2}]}"),
        ({"name": "g", "response": {"a": 1}}, "{name:¦g¦,response:{a:1}}"),
        ({"a:1,b": 2, "}": 3, "": 4, 5: float("nan")}, "{¦¦:4,5:¦NaN¦,¦a:1,b¦:2,¦}¦:3}"),
    ],
)
def test_any_result_is_exactly_one_block(result, block):
    prompt = rendered([*ASKED, Message("tool", result, name="f")])
    assert prompt.endswith(wire(f"⟧§response:f{block}<end_function_response>"))


def openai_call(id_, name, arguments):
    return {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}


def test_arguments_given_as_json_are_parsed():
    messages = read_messages(
        [{"role": "assistant", "content": None, "tool_calls": [openai_call("1", "f", '{"x":"y"}')]}]
    )
    assert rendered(messages).endswith(wire("⟦call:f{x:¦y¦}⟧§"))


def test_results_are_named_and_ordered_by_their_ids():
    messages = read_messages(
        [
            {"role": "assistant", "tool_calls": [openai_call("1", "f", ""), openai_call("2", "g", "{}")]},
            {"role": "tool", "tool_call_id": "2", "content": [{"type": "text", "text": "b"}]},
            {"role": "tool", "tool_call_id": "1", "content": "a"},
        ]
    )
    assert wire("§response:f{value:¦a¦}<end_function_response>§response:g{value:¦b¦}") in rendered(messages)


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"role": "tool", "tool_call_id": "9", "content": "a"}, "answers no open call"),
        ({"role": "robot"}, "role"),
        ({"role": "user", "content": [{"type": "image_url"}]}, "text parts"),
        ({"role": "assistant", "tool_calls": [openai_call("1", "f", "{")]}, "not JSON"),
        ({"role": "assistant", "tool_calls": [openai_call("1", "f", "[]")]}, "must be an object"),
        ({"role": "assistant", "tool_calls": [openai_call("1", "f{}", "")]}, "tool's name"),
    ],
)
def test_a_bad_message_is_named(entry, complaint):
    with pytest.raises(Error, match=f"Message 2: .*{complaint}"):
        read_messages([{"role": "user", "content": "u"}, entry])


def test_a_user_message_after_a_result_closes_the_model_turn():
    prompt = rendered([*ASKED, Message("tool", 1, name="f"), Message("user", "v")])
    assert prompt.endswith(wire("<end_function_response>¶\n<start_of_turn>user\nv¶\n<start_of_turn>model\n"))


def test_the_prefix_holds_all_but_the_request():
    prompt = NATIVE.render([Message("system", TRIGGER), Message("user", "\n hi ")], [Declaration("f")])
    declared = "<start_function_declaration>declaration:f{description:¦¦}<end_function_declaration>"
    assert prompt.prefix == wire(f"<bos><start_of_turn>developer\n{TRIGGER}{declared}¶\n<start_of_turn>user\n")
    assert prompt.rest == wire("hi¶\n<start_of_turn>model\n")


def test_late_facts_open_no_empty_turn():
    said = [Message("user", "u"), Message("assistant", "a"), Message("system", "f", name="facts"), Message("user", "v")]
    assert b"".join(NATIVE.render(said, [])).startswith(wire("<bos><start_of_turn>user\nu¶"))


def test_a_value_that_cannot_be_written_is_refused():
    loop = []
    loop.append(loop)
    for value, complaint in [(loop, "nested"), ({1}, "set"), ("\ud800", "surrogate"), (10**5000, "digits")]:
        with pytest.raises(Error, match=complaint):
            rendered([*ASKED, Message("tool", value, name="f")])
