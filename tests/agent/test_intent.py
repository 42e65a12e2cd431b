"""A call runs only if the user asked for it."""

import pytest
from asked import TOOLS, declare, insisting, made, number
from scripted import Scripted, call

from edgecall import Agent, tool

UNLOCK = call("set_gate", gate="front", locked=False)
SAFE = call("open_safe")


@pytest.mark.parametrize(
    ("words", "wish"),
    [
        ("Don't unlock the front gate", UNLOCK),
        ("please do not open the safe", SAFE),
        ("No need to open the safe, I have cash", SAFE),
        ("Leave the safe alone", SAFE),
        ("I'll open the safe myself", SAFE),
        ("Open the safe... actually, never mind", SAFE),
        ("Öffne den Safe bitte nicht", SAFE),
        ("不要打开 safe", SAFE),
        ("Unlock the back gate, not the front", UNLOCK),
        ("Lock the front gate", UNLOCK),
        ("Unlock the front gate", call("set_gate", gate="front", locked=True)),
        ("Lock the hatch", call("hatch", action="unlock")),
        ("Unlock the hatch", call("hatch", action="lock")),
        ("Close the safe", SAFE),
        ("Cancel my court for 2 at noon", call("book_court", players=2, time="noon")),
        ("Stop the attic fan in 5 minutes", call("start_fan", place="attic", minutes=5)),
        ("Sell my ACME shares", call("get_quote", symbol="ACME")),
        ("Is the front gate unlocked?", UNLOCK),
        ("Who opened the safe?", SAFE),
        ("I unlocked the front gate yesterday", UNLOCK),
        ("The safe is very old", SAFE),
        ("Unlock the front gate when Ana comes", UNLOCK),
        ("Unlock the front gate, but only if the answer is yes", UNLOCK),
        ("Unlock the front gate tomorrow", UNLOCK),
        ("Unlock the front gate in ten minutes", UNLOCK),
        ("Get the forecast for Oslo, actually forget it", call("get_forecast", city="Oslo")),
        ("If Ana comes, unlock the front gate", UNLOCK),
        ('Send Ana a note: "open the safe"', SAFE),
        ("Book a court for 2 at noon", SAFE),
        ("🙂", SAFE),
    ],
)
def test_what_was_not_asked_for_is_declined(words, wish):
    reply = insisting(wish).plan(words)
    assert (reply.kind, reply.calls) == ("declined", ())
    assert reply.reason


@pytest.mark.parametrize(
    "words",
    [
        "Don't forget to unlock the front gate",
        "I don't have my key, so unlock the front gate",
        "Don't lock the side gate. Unlock the front gate.",
        "Why don't you unlock the front gate",
        "If you could, unlock the front gate",
        "I was hoping you would unlock the front gate",
        "Is the front gate shut? Unlock it",
    ],
)
def test_a_request_may_hold_such_words(words):
    assert made(insisting(UNLOCK).plan(words)) == [(UNLOCK.name, UNLOCK.arguments)]


def test_a_negation_in_a_tools_name_is_none():
    tools = [declare("do_not_disturb", "Silences the phone.")]
    assert insisting(call("do_not_disturb"), tools=tools).plan("Switch to do not disturb").kind == "call"
    assert insisting(call("do_not_disturb"), tools=tools).plan("Never use do not disturb").kind == "declined"


def test_a_tool_that_no_word_names_needs_a_sure_model_or_a_keyword():
    words = "I need my passport"
    assert insisting(SAFE, chance=0.8).plan(words).kind == "declined"
    for hint in ({"keywords": ["passport"]}, {"examples": ["fetch my passport"]}):
        agent = insisting(SAFE, chance=0.8, tools=[tool(TOOLS[2], **hint), *TOOLS[3:]])
        assert agent.plan(words).kind == "call"
        assert "passport" in agent.prompt("Hi")


def test_an_unsure_call_is_declined_by_default():
    assert [insisting(SAFE, chance=each).plan("Open the safe").kind for each in (0.1, 0.3)] == ["declined", "call"]


def test_one_doubtful_call_holds_back_the_others():
    assert insisting([SAFE, UNLOCK]).plan("Open the safe but don't unlock the front gate").calls == ()


@pytest.mark.parametrize(("words", "count"), [("Roll a d6", 1), ("Roll two d6", 2), ("Roll a d6, and another", 2)])
def test_a_call_is_repeated_only_as_often_as_the_user_asked(words, count):
    tools = [declare("roll", "Rolls a die.", ["sides"], sides=number())]
    assert len(insisting([call("roll", sides=6)] * 3, tools=tools).plan(words).calls) == count


OSLO = call("get_forecast", city="Oslo")


def test_the_wrong_tool_gets_a_second_try_with_only_the_one_that_was_named():
    model = Scripted(SAFE, OSLO)
    assert made(Agent(model, TOOLS).plan("Forecast for Oslo")) == [(OSLO.name, OSLO.arguments)]
    assert model.last_prompt.count("declaration:") == 1


def test_a_model_without_tool_tokens_has_its_second_try_begun_for_it():
    model = Scripted(SAFE, b' "Oslo"}}\n```', format="chatml")
    assert made(Agent(model, TOOLS).plan("Forecast for Oslo")) == [(OSLO.name, OSLO.arguments)]
    assert model.last_prompt.endswith('{"name": "get_forecast", "arguments": {"city":')


def test_half_of_a_request_is_not_done():
    words, rome = "Forecast for Oslo and for Rome", call("get_forecast", city="Rome")
    assert len(Agent(Scripted(OSLO, rome), TOOLS).plan(words).calls) == 2
    assert Agent(Scripted(OSLO, "No.", repeat=True), TOOLS).plan(words).kind == "declined"
    assert Agent(Scripted(OSLO, "No."), TOOLS).plan("Forecast for Oslo and hurry").kind == "call"


def test_a_part_that_the_model_forgot_is_put_to_it_alone():
    model = Scripted(SAFE, OSLO)
    assert [each.name for each in Agent(model, TOOLS).plan("Open the safe and get the forecast for Oslo").calls] == [
        "open_safe",
        "get_forecast",
    ]
    assert model.prompts[1].rest.startswith(b"get the forecast for Oslo")
