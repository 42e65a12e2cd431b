import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wire.spelling import CHATML, GEMMA, NATIVE, calls_of

from edgecall.runtime.text import CONTROLS, SPELLINGS
from edgecall.runtime.wire.records import Call, Declaration, Message

LOOKALIKES = [*SPELLINGS["gemma"].values(), *SPELLINGS["chatml"].values(), "```tool_call\n", *'{}[],:"\\ \nÿõ']
texts = st.lists(st.sampled_from(LOOKALIKES) | st.text(max_size=4), max_size=4).map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=6)
names = st.text("abZ09_-.:/é天", min_size=1, max_size=8)


@pytest.mark.parametrize("form", [NATIVE, CHATML], ids=["native", "prompted"])
@settings(max_examples=50)
@given(name=names, arguments=st.dictionaries(texts, values, max_size=3))
def test_a_rendered_call_passes_the_grammar_and_parses_back(form, name, arguments):
    tools = [Declaration(name, "", {"properties": {key: {} for key in arguments}})]
    asked = [Message("user", "u")]
    before = b"".join(form.render(asked, tools))
    after = b"".join(
        form.render([*asked, Message("assistant", calls=(Call(name, arguments),))], tools, generation=False)
    )
    assert after.startswith(before)
    output = after[len(before) :]
    turn = form.parse(output, tools)
    assert calls_of(turn) == [(name, arguments)]
    assert form.syntax.call(name, turn.calls[0].arguments) == form.syntax.call(
        name, arguments
    )  # 1, 1.0 and True differ
    assert form.grammar(tools).advance(output[: turn.spans[0].whole.end] + form.syntax.calls_end).finished


@pytest.mark.parametrize("form", [NATIVE, GEMMA, CHATML], ids=["native", "gemma", "chatml"])
@given(text=texts)
def test_text_stays_text(form, text):
    def controls(text):
        key = f",{text}"
        tool = Declaration("f", text, {"properties": {key: {"description": text, "enum": [text]}}, "required": [key]})
        messages = [
            Message("system", f"s{text}"),
            Message("user", text),
            Message("assistant", text, (Call("f", {key: text}),)),
            Message("tool", {key: text}, name="f"),
        ]
        return [byte for byte in b"".join(form.render(messages, [tool])) if byte in CONTROLS]

    assert controls(text) == controls("plain")


@pytest.mark.parametrize("form", [NATIVE, CHATML], ids=["native", "prompted"])
@given(data=st.data())
def test_a_damaged_call_gives_calls_or_an_error(form, data):
    call = form.syntax.call("f", {"a": [1.5, {"b": None}], "c": "é"})
    at = data.draw(st.integers(0, len(call)))
    turn = form.parse(call[:at] + data.draw(st.binary(max_size=3)) + call[at + data.draw(st.integers(0, 2)) :], [])
    assert not (turn.error and turn.calls)
    assert not form.parse(call[: min(at, len(call) - 1)], []).calls
