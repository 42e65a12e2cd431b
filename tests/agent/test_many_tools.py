"""The model is shown a few tools at a time, in sets that depend on the tools alone."""

import re

import pytest
from scripted import Scripted, call

from edgecall import Agent
from edgecall.bench.cases import builtin
from edgecall.runtime.agent.catalogue import SHOWN

TOOLS, CASES = builtin("tools120")


def shown(prompt):
    return re.findall(r"declaration:([^{]+)", prompt)


def test_no_request_needs_a_prefix_that_warming_left_out():
    model = Scripted("No.", repeat=True)
    agent = Agent(model, TOOLS)
    agent.warm()
    warmed = {prompt.prefix for prompt in model.prompts}
    for case in CASES:
        agent.plan(case.request)
    assert {prompt.prefix for prompt in model.prompts} == warmed
    assert max(prefix.count(b"declaration:") for prefix in warmed) <= SHOWN


@pytest.mark.parametrize("order", [1, -1])
def test_tools_that_are_alike_are_shown_together(order):
    agent = Agent(Scripted(), TOOLS[::order])
    assert {"turn_on_flashlight", "turn_off_flashlight"} <= set(shown(agent.prompt("Flashlight, please")))
    assert "get_tide_times" in shown(agent.prompt("When is high tide in Oban?"))


def test_without_guards_all_tools_are_shown():
    assert len(shown(Agent(Scripted(), TOOLS, guards=False).prompt("Hi"))) == len(TOOLS)


def test_the_parts_of_a_request_can_need_different_sets():
    model = Scripted(call("set_timer", minutes=5), call("flip_coin"))
    reply = Agent(model, TOOLS).plan("Start a timer for 5 minutes and flip a coin")
    assert [each.name for each in reply.calls] == ["set_timer", "flip_coin"]
    assert model.prompts[0].prefix != model.prompts[1].prefix


def test_a_request_that_names_no_tool_tries_other_groups_briefly():
    refusal = "I cannot help with that, I am sorry to say."
    alone = Agent(Scripted(refusal), TOOLS[:12]).plan("Hmm")
    reply = Agent(Scripted(refusal, repeat=True), TOOLS).plan("Hmm")
    assert (reply.text, len(reply.usage.prompts)) == (refusal, 4)
    assert reply.usage.output_tokens == alone.usage.output_tokens + 3


def test_a_chosen_tool_is_shown_whatever_the_words():
    assert "flip_coin" in shown(Agent(Scripted(), TOOLS).prompt("Start a timer", tool_choice="flip_coin"))
