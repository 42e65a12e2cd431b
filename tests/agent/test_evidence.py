"""A call runs only with values that the user's words give."""

import pytest
from asked import TOOLS, declare, insisting, made, text
from hypothesis import given
from hypothesis import strategies as st
from scripted import Scripted, call

from edgecall import Agent
from edgecall.runtime.agent import limits

MONDAY = "Today is 2031-05-05, and it is 09:15."


def fan(minutes, **more):
    return call("start_fan", place="attic", minutes=minutes, **more)


@pytest.mark.parametrize(
    ("words", "wish"),
    [
        ("Attic fan for half an hour", fan(30)),
        ("attic fan for an hour and a half", fan(90)),
        ("Attic fan, 2 hours and 5 minutes", fan(125)),
        ("attic fan for three quarters of an hour", fan(45)),
        ("Attic fan for twenty-five minutes at speed 3", fan(25, speed=3)),
        ("pon el ventilador del attic treinta y cinco minutos", fan(35)),
        ("阁楼 attic 的风扇开十五分钟", fan(15)),
        ("Dimmer to max", call("set_dimmer", level=100)),
        ("dimmer halfway", call("set_dimmer", level=50)),
        ("Dimmer off", call("set_dimmer", level=0)),
        ("Quote for Google", call("get_quote", symbol="GOOG")),
        ("how are my apple shares", call("get_quote", symbol="AAPL")),
        ("forecast for sao paulo", call("get_forecast", city="São Paulo")),
        ("Forecast for Tokyo", call("get_forecast", city="Tokyo, JP")),
        ("台北的天氣怎麼樣", call("get_forecast", city="Taipei")),
        ("A big leek soup", call("order_soup", kind="leek", size="large")),
        ("Secure... I mean lock the rear gate", call("set_gate", gate="back", locked=True)),
        ("Open the side gate", call("set_gate", gate="side", locked=False)),
        ("Lock the back gate, not the front", call("set_gate", gate="back", locked=True)),
        ("Send Ana a note that lunch is late", call("send_note", person="Ana", body="Lunch is late.")),
        ("Send Ana a note: don't unlock the hatch", call("send_note", person="Ana", body="don't unlock the hatch")),
        ("Plan a visit on the 3rd of June", call("plan_visit", when="2031-06-03")),
        ("plan a visit tomorrow at half past three in the afternoon", call("plan_visit", when="2031-05-06T15:30")),
        ("Plan a visit on Friday at 7pm", call("plan_visit", when="2031-05-09T19:00")),
        ("Plan a visit in two weeks", call("plan_visit", when="2031-05-19")),
    ],
)
def test_rewording_passes(words, wish):
    assert made(insisting(wish, facts=MONDAY).plan(words)) == [(wish.name, wish.arguments)]


@pytest.mark.parametrize(
    ("words", "wish", "argument"),
    [
        ("Start the attic fan", fan(60), "minutes"),
        ("Start the attic fan for my 3 cats", fan(60), "minutes"),
        ("Start the attic fan at 7:30", fan(30), "minutes"),
        ("Unlock the gate, quickly", call("set_gate", gate="front", locked=False), "gate"),
        ("The front gate, please", call("set_gate", gate="front", locked=False), "locked"),
        ("Do the hatch", call("hatch", action="unlock"), "action"),
        ("Look up a share value", call("get_quote", symbol="GOOG"), "symbol"),
        ("What's the forecast like?", call("get_forecast", city="like"), "city"),
        ("forecast for tomorrow", call("get_forecast", city="tomorrow"), "city"),
        ("Do I need a coat? Get the forecast", call("get_forecast", city="coat"), "city"),
        ("Get the forecast for my trip", call("get_forecast", city="trip"), "city"),
        ("Send Ana a note for me", call("send_note", person="Ana", body="for me"), "body"),
        ("Book a court for 4 tonight", call("book_court", players=4, time="tonight"), "time"),
        ("Set the dimmer by an R2", call("set_dimmer", level=2), "level"),
        ("Order a soup", call("order_soup", kind="soup"), "kind"),
        ("I'm hungry, order soup", call("order_soup", kind="hungry"), "kind"),
        ("Send a note to Ana", call("send_note", person="Ana", body="Hello Ana, how are you?"), "body"),
        ("Send a note to Ana", call("send_note", person="Ana", body="Ana"), "body"),
        ("Book a court at noon", call("book_court", players=1, time="noon"), "players"),
        ("Book a court for 4", call("book_court", players=4, time="09:15"), "time"),
        ("Plan a visit", call("plan_visit", when="2031-05-06"), "when"),
        ("Plan a visit tomorrow", call("plan_visit", when="2031-05-07"), "when"),
        ("Plan a visit tomorrow at 7 pm", call("plan_visit", when="2031-05-06T07:00"), "when"),
    ],
)
def test_an_invented_value_is_asked_for(words, wish, argument):
    reply = insisting(wish, facts=MONDAY).plan(words)
    assert (reply.kind, reply.calls) == ("ask", ())
    assert f"“{argument}”" in reply.text
    assert argument not in reply.held[0].arguments


@pytest.mark.parametrize(
    ("words", "wish", "arguments"),
    [
        ("A leek soup", call("order_soup", kind="leek", size="large", count=1), {"kind": "leek"}),
        ("Two leek soups", call("order_soup", kind="leek"), {"kind": "leek", "count": 2}),
        ("Attic fan for two hours", fan(2), fan(120).arguments),
        ("Attic fan for 5 minutes, no wait, 8", fan(5), fan(8).arguments),
        ("Quote for SBUX", call("get_quote", symbol="BUX"), {"symbol": "SBUX"}),
        ("Forecast for Ghent", call("get_forecast", city="Gentho"), {"city": "Ghent"}),
        (
            'Note to Ana: "yes, at six"',
            call("send_note", person="Ana", body="yes"),
            {"person": "Ana", "body": "yes, at six"},
        ),
        (
            "Transfer to savings from cash",
            call("transfer", source="savings", target="cash"),
            {"source": "cash", "target": "savings"},
        ),
    ],
)
def test_a_slip_is_put_right_from_the_users_words(words, wish, arguments):
    assert made(insisting(wish).plan(words)) == [(wish.name, arguments)]


def test_a_value_out_of_range_is_never_clamped():
    reply = insisting(call("set_dimmer", level=100)).plan("Dimmer to 150")
    assert (reply.kind, reply.held[0].arguments) == ("ask", {"level": 150})


def test_facts_and_defaults_are_evidence():
    wish = call("get_forecast", city="Oslo")
    assert insisting(wish).plan("Forecast, please").kind == "ask"
    assert insisting(wish, facts="The user is in Oslo.").plan("Forecast, please").kind == "call"
    tools = [declare("get_forecast", "", ["city"], city=text(default="Oslo"))]
    assert insisting(wish, tools=tools).plan("Forecast, please").kind == "call"


def test_earlier_turns_are_evidence_only_for_a_request_that_points_back():
    lock, unlock = (call("set_gate", gate="side", locked=locked) for locked in (True, False))
    for words, kind in (("Now unlock it", "call"), ("Unlock a gate", "ask")):
        chat = Agent(Scripted(lock, unlock, repeat=True), TOOLS).chat()
        chat.send("Lock the side gate")
        assert chat.send(words).kind == kind


WISHES = [
    fan(30, speed=2),
    call("set_gate", gate="front", locked=False),
    call("send_note", person="Ana", body="hi there"),
    call("plan_visit", when="2031-05-06T19:00"),
    call("book_court", players=2, time="7 pm"),
    call("open_safe"),
]
PHRASES = """and|then|it|not|don't|"|,|?|:|no wait|half|a|an hour|7 pm|30|two|fan|gate|front|unlock|note|saying|Ana
|hi there|the result|from|to|called|tomorrow|31/31|never mind|if|十五|é|🙂|forecast|court|actually|1e999|the"""


@given(
    st.lists(
        st.lists(st.sampled_from(PHRASES.replace("\n", "").split("|")), min_size=1, max_size=9), min_size=1, max_size=3
    ),
    st.sampled_from(WISHES),
)
def test_no_words_break_the_guards_and_none_is_invented(turns, wish):
    chat = insisting(wish, facts=MONDAY).chat()
    said = " ".join(" ".join(turn) for turn in turns)
    for turn in turns:
        for name, arguments in made(chat.send(" ".join(turn))):
            assert name != "set_gate" or ("front" in said and "unlock" in said), arguments
            assert name != "start_fan" or arguments["place"] in said


@pytest.mark.parametrize("piece", ["and ", "no wait 5 ", "front ", "'", "to it is ", "fan, ", "十", "a "])
def test_the_longest_request_is_decided(piece):
    words = "Unlock the side gate. " + piece * (limits.REQUEST_CHARACTERS // len(piece) - 22)
    model = Scripted(call("set_gate", gate="back", locked=False), "No.", context=100_000, repeat=True)
    assert ("set_gate", {"gate": "back", "locked": False}) not in made(Agent(model, TOOLS).plan(words))


LAMP = declare("set_lamp", "Turns a lamp on or off.", ["room", "on"], room=text(), on={"type": "boolean"})


@pytest.mark.parametrize(
    ("words", "wish"),
    [
        ("Turn the porch lamp off, I mean on", call("set_lamp", room="porch", on=False)),
        ("porch lamp on attic lamp off", call("set_lamp", room="attic", on=True)),
        ("Get the quote for that share of mine", call("get_quote", symbol="MINE")),
        ("Do not, ever, unlock the front gate", call("set_gate", gate="front", locked=False)),
        ("Don't, under any circumstances, open the side gate", call("set_gate", gate="side", locked=False)),
        ("Tell me the forecast for Ghent", call("send_note", person="Ghent", body="the forecast for")),
    ],
)
def test_words_that_are_there_but_mean_something_else_are_no_evidence(words, wish):
    assert insisting(wish, tools=[*TOOLS, LAMP]).plan(words).calls == ()


def test_a_boolean_that_was_put_right_passes():
    wish = call("set_lamp", room="porch", on=True)
    assert made(insisting(wish, tools=[LAMP]).plan("Turn the porch lamp off, I mean on")) == [
        (wish.name, wish.arguments)
    ]
