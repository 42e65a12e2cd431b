import pytest
from scripted import Scripted, call

from edgecall import Agent, Error, TooLong, tool
from edgecall.runtime.agent import limits, wording

FRONT = call("unlock", door="front")
TIMER = {"name": "timer", "parameters": {"properties": {"minutes": {"type": "integer"}}}}


def locked_chat(home, *script, confirm=True, format="native", **options):
    tools = [home.light, tool(home.unlock, confirm=confirm, reply="Unlocked.")]
    return Agent(Scripted(*script, format=format), tools, **options).chat()


def roles(chat):
    return [message.role for message in chat.messages]


def test_a_chat_shows_the_model_its_earlier_turns(home, format):
    model = Scripted(call("weather"), call("weather", city="Oslo"), "Cold.", format=format)
    chat = Agent(model, home.tools).chat()
    question = chat.send("Weather?")
    assert chat.send("Oslo").text == "Cold."
    assert "Weather?" in model.last_prompt
    assert question.text in model.last_prompt
    assert roles(chat) == ["user", "assistant", "user", "assistant", "tool", "assistant"]


def test_a_user_may_ask_for_the_same_thing_again(home):
    chat = Agent(Scripted(*[call("roll", sides=6), "17."] * 2), home.tools).chat()
    assert [chat.send("Roll a d6").calls[0].id for _ in range(2)] == ["call_0", "call_1"]


def test_a_yes_runs_exactly_the_calls_that_were_shown_once(home, format):
    chat = locked_chat(home, FRONT, "Yes what?", format=format)
    reply = chat.send("Let me in at the front")
    assert (reply.kind, reply.text, reply.calls, home.done) == ("confirm", 'Shall I unlock (door: "front")?', (), [])
    done = chat.send("Yes, please!")
    assert (done.kind, done.text, done.calls) == ("call", "Unlocked.", reply.held)
    with pytest.raises(Error, match="already answered"):
        chat.confirm(reply)
    assert chat.send("yes").kind == "answer"
    assert home.done == [("unlock", "front")]


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        *((text, True) for text in ["y", "OK.", "yes yes", "Yes, go ahead, thanks", "Sí", "好的。"]),
        *((text, False) for text in ["No!", "no thanks", "Don't do it", "please don’t", "cancel"]),
        *(
            (text, None)
            for text in ["yes?", "yes but the back", "no, do it", "yes no", "yesterday", "please", "not ok"]
        ),
    ],
)
def test_only_a_plain_yes_is_a_yes(text, meaning):
    assert wording.consent(text) is meaning


def test_a_no_holds_back_the_whole_turn(home):
    chat = locked_chat(home, [call("light", room="hall"), FRONT], confirm="Open the {door} door?")
    reply = chat.send("Hall light, and unlock the front door")
    assert reply.text == "Open the front door?"
    assert (chat.confirm(reply, False).kind, home.done, roles(chat)) == ("declined", [], ["user", "assistant"])


def test_a_confirmation_does_not_outlive_its_turn_its_chat_or_its_calls(home):
    chat = locked_chat(home, FRONT, call("unlock", door="back"))
    first, second = chat.send("Front door"), chat.send("Yes, but the back one")
    other = locked_chat(home, call("unlock", door="back"))
    other.send("Back door")
    second.held[0].arguments["door"] = "safe"
    for owner, reply in ((chat, first), (other, second), (chat, second)):
        with pytest.raises(Error, match="replaced or changed"):
            owner.confirm(reply)
    with pytest.raises(Error, match="True or False"):
        chat.confirm(second, "no")
    chat.send("yes")
    assert home.done == [("unlock", "back")]


def test_a_confirmation_expires(home, monkeypatch):
    monkeypatch.setattr(limits, "CONFIRM_SECONDS", -1)
    chat = locked_chat(home, FRONT)
    chat.send("Front door")
    assert (chat.send("yes").text, home.done) == (wording.EXPIRED, [])


def test_the_veto_is_asked_again_after_the_yes(home):
    verdicts = iter([False, True])
    chat = locked_chat(home, FRONT, veto=lambda call: next(verdicts))
    assert (chat.confirm(chat.send("Front door")).kind, home.done) == ("declined", [])


def test_calls_without_a_function_go_to_the_application_and_back(home):
    model = Scripted([call("timer", minutes=5), call("roll", sides=6), call("timer", minutes=9)], "One is set.")
    chat = Agent(model, [TIMER, home.roll]).chat()
    reply = chat.send("A timer for 5 minutes, roll a d6, and a timer for 9")
    assert (reply.kind, len(reply.calls), home.done) == ("call", 3, [("roll", 6)])
    assert [each.arguments for each in reply.awaiting] == [{"minutes": 5}, {"minutes": 9}]
    with pytest.raises(Error, match="list of 2"):
        chat.resume([True])
    done = chat.resume([{"set": 5}, OSError("full")])
    assert (done.kind, done.text, done.calls) == ("answer", "One is set.", ())
    assert [(each.name, each.content) for each in chat.messages if each.role == "tool"] == [
        ("roll", 17),
        ("timer", {"set": 5}),
        ("timer", {"error": "OSError: full"}),
    ]
    with pytest.raises(Error, match="not waiting"):
        chat.resume([True])


def test_a_call_is_handed_out_once(format):
    five = call("timer", minutes=5)
    chat = Agent(Scripted(five, five, "Set.", format=format), [TIMER]).chat()
    chat.send("Five minutes", tool_choice="required")
    assert chat.resume([True]).awaiting == ()


def test_the_user_can_go_on_without_the_results(format):
    chat = Agent(Scripted(call("timer", minutes=5), "Hello.", format=format), [TIMER]).chat()
    chat.send("Five minutes")
    assert chat.send("Hi").text == "Hello."
    assert roles(chat) == ["user", "assistant", "tool", "user", "assistant"]


def test_a_failure_keeps_what_ran_and_nothing_else(home):
    chat = Agent(Scripted(RuntimeError("broke"), call("roll", sides=6), KeyboardInterrupt(), "17."), home.tools).chat()
    with pytest.raises(RuntimeError):
        chat.send("Roll")
    assert roles(chat) == []
    with pytest.raises(KeyboardInterrupt):
        chat.send("Roll a d6")
    assert roles(chat) == ["user", "assistant", "tool"]
    assert chat.send("What was it?").text == "17."


@pytest.mark.parametrize("context", [1200, 32768])
def test_a_long_chat_drops_its_oldest_whole_turns(home, format, context):
    model = Scripted(*[call("roll", sides=6), "It is 17."] * 80, "Still here.", format=format, context=context)
    chat = Agent(model, home.tools).chat()
    for number in range(80):
        assert chat.send(f"Request {number}: roll a d6. " + "Thanks. " * 20).text == "It is 17."
    rest = model.prompts[-1].rest
    assert rest.startswith(b"Request ")
    assert b"Request 78" in rest
    assert len(model.encode(rest)) <= limits.HISTORY_TOKENS
    assert len({prompt.prefix for prompt in model.prompts}) == 1
    assert len(chat.messages) == 4 * limits.TURNS


def test_one_turn_that_is_too_long_is_an_error_and_the_chat_goes_on(home):
    model = Scripted("Hello.", "Again.", context=1200)
    chat = Agent(model, home.tools).chat()
    chat.send("First")
    with pytest.raises(TooLong):
        chat.send("word " * 2000)
    assert chat.send("Second").text == "Again."
    assert "First" in model.last_prompt
