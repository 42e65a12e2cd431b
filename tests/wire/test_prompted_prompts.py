import re

import pytest
from wire.spelling import AWKWARD, CHATML, GEMMA, declare, rows

from edgecall.runtime.text import show
from edgecall.runtime.wire.records import Call, Message

LAYOUTS = pytest.mark.parametrize("form", [GEMMA, CHATML], ids=["gemma", "chatml"])
CHAT = [Message("system", "Be brief."), Message("user", "hi"), Message("assistant", "Hello!"), Message("user", "bye")]


def rendered(form, messages, tools=()):
    return show(b"".join(form.render(messages, tools)), form.layout)


def test_gemma_matches_its_own_template(shared):
    real = rows(shared / "wire/real_prompts.jsonl")
    assert rendered(GEMMA, [Message("user", "hi")]) == real[6]["text"]
    assert rendered(GEMMA, CHAT) == real[7]["text"]


def test_chatml_has_a_system_turn_and_no_bos():
    expected = "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n"
    assert rendered(CHATML, CHAT[:2]) == expected


@LAYOUTS
@pytest.mark.parametrize("tools", [[], AWKWARD], ids=["no tools", "tools"])
def test_the_prefix_holds_all_but_the_request(form, tools):
    short, long = form.render(CHAT[:2], tools), form.render([CHAT[0], Message("user", " \nyo"), *CHAT[2:]], tools)
    assert short.prefix == long.prefix
    assert (short.rest[:2], long.rest[:2]) == (b"hi", b"yo")


def test_tools_are_listed_with_their_types_and_descriptions():
    line = declare(required=["size"], size={"enum": ["S", "L"], "description": "The\ncup."}).parameters
    prompt = rendered(CHATML, [], [declare("order", required=["lines"], lines={"items": line}, tip="number")])
    assert '\norder(lines: list of {size: "S" or "L"}, tip?: number): d\n' in prompt
    assert "\norder.lines.size: The cup.\n" in prompt


@LAYOUTS
def test_the_example_teaches_calls_that_the_grammar_will_not_let_the_model_copy(form):
    blocks = re.findall(rb"```tool_call.*?\n```", form.render([], AWKWARD).prefix, re.DOTALL)
    assert blocks
    for block in blocks:
        assert len(form.parse(block, AWKWARD).calls) == 1
        assert form.grammar(AWKWARD).advance(block) is None


def test_results_share_a_labelled_user_turn():
    messages = [
        Message("user", "u"),
        Message("assistant", "", (Call("f", {}), Call("g", {"x": 1}))),
        Message("tool", "a\n```", name="f"),
        Message("tool", {"error": "no"}, name="g"),
        Message("user", "and?"),
    ]
    turn = 'user\nResult of f: "a\\n```"\n\nResult of g: {"error": "no"}\n\nand?<end_of_turn>\n<start_of_turn>model\n'
    prompt = rendered(GEMMA, messages, AWKWARD)
    assert prompt.endswith(turn)
    roles = re.findall(r"<start_of_turn>(\w+)", prompt)
    assert roles == ["user", "model"] * (len(roles) // 2)


@LAYOUTS
def test_a_call_stays_as_the_model_wrote_it(form):
    output = 'Sure.\n```json\n{ "name":"set","arguments":{"level":"3"} }\n```'
    said = form.parse(output.encode(), AWKWARD).message
    assert said.calls[0].arguments == {"level": 3}
    assert output in rendered(form, [Message("user", "u"), said, Message("tool", None, name="set")], AWKWARD)
