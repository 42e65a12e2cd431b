"""The server runs the tools itself."""

import json

import pytest
from click.testing import CliRunner
from scripted import Prefers, Scripted, Unsure, call
from serving import LIGHT, WEATHER, calls_of, user

import edgecall
from edgecall.cli import main, options
from edgecall.runtime.agent import limits, wording
from edgecall.serve.app import create_app

UNLOCK, HALL = call("unlock", door="front"), call("light", room="hall")
OPEN = "Unlock the front door"


@pytest.fixture
def asked(serve, house):
    """A client whose model wants to unlock the door whatever it is told, and a conversation that awaits a yes."""
    client, messages = serve(Scripted(UNLOCK, repeat=True), house.tools), []
    assert client.say(messages, OPEN, user="ann").content == "Unlock the front door?"
    return client, messages


@pytest.mark.parametrize("stream", [False, True])
def test_calls_are_run_and_not_handed_out(serve, house, stream):
    message = serve(Scripted(HALL, "It is on."), house.tools).say([], "Turn on the hall light", stream)
    assert (message.content, message.tool_calls, house.done) == ("It is on.", None, [("light", "hall")])


@pytest.mark.parametrize(("threshold", "kind"), [("0.8", "call"), ("0.99", "declined")])
def test_the_commands_take_a_threshold(monkeypatch, tmp_path, threshold, kind):
    monkeypatch.setattr(options, "load", lambda *_: Scripted(Unsure(HALL, 0.9)))
    (tools := tmp_path / "tools.json").write_text(json.dumps([LIGHT]))
    arguments = ["run", "bundle", "Turn on the hall light", "--tools", str(tools), "--threshold", threshold, "--json"]
    assert json.loads(CliRunner().invoke(main, arguments).stdout)["kind"] == kind


def test_a_request_with_tools_cannot_reach_the_servers(serve, house):
    client = serve(Scripted(Prefers(HALL, "No.")), house.tools)
    assert (client.say([], "Turn on the hall light", tools=[WEATHER]).content, house.done) == ("No.", [])


def test_declarations_alone_come_back_as_calls(serve, house):
    client = serve(Scripted(call("weather", city="Oslo")), [WEATHER])
    assert calls_of(client.say([], "Weather in Oslo?")) == [("weather", {"city": "Oslo"})]
    with pytest.raises(edgecall.Error, match="'weather' has no function"):
        create_app(Scripted(), [WEATHER, *house.tools])


@pytest.mark.parametrize("stream", [False, True])
def test_a_yes_runs_the_held_call_without_asking_the_model(serve, house, stream):
    client = serve(Scripted(["Sure. ", UNLOCK]), house.tools)
    messages = [{"role": "system", "content": "It is 10:00."}]
    assert client.say(messages, OPEN, stream).content.endswith("Unlock the front door?")
    assert house.done == []
    messages[0]["content"] = "It is 10:01."
    assert client.say(messages, "Yes, please.", stream).content == "The front door is unlocked."
    assert house.done == [("unlock", "front")]


def test_a_yes_works_once(asked, house):
    client, messages = asked
    replies = [client.say(list(messages), "yes", user="ann").content for _ in range(2)]
    assert (replies, house.done) == (["The front door is unlocked.", wording.EXPIRED], [("unlock", "front")])


@pytest.mark.parametrize("words", ["no", "yes, but later"])
def test_other_words_close_the_question(asked, house, words):
    client, messages = asked
    client.say(list(messages), words, user="ann")
    assert (client.say(messages, "yes", user="ann").content, house.done) == (wording.EXPIRED, [])


def test_a_yes_expires(asked, house, monkeypatch):
    monkeypatch.setattr(limits, "CONFIRM_SECONDS", -1)
    client, messages = asked[0], []
    client.say(messages, OPEN)
    assert (client.say(messages, "yes").content, house.done) == (wording.EXPIRED, [])


def test_a_yes_counts_only_from_that_client_in_that_conversation(asked, house):
    client, (request, question) = asked
    back = {"role": "assistant", "content": "Unlock the back door?"}
    for messages, name in [
        ([request, question], "bob"),
        ([], "ann"),
        ([request, back], "ann"),
        ([user("Unlock the back door"), question], "ann"),
    ]:
        client.say(messages, "yes", user=name)
    assert house.done == []
    client.say([request, question], "yes", user="ann")
    assert house.done == [("unlock", "front")]


def test_a_yes_does_not_repeat_an_earlier_step(serve, house):
    model = Scripted(HALL, UNLOCK, Prefers(HALL, "Done."), repeat=True)
    client, messages = serve(model, house.tools, guards=False), []  # the guards would ask for both calls at once
    client.say(messages, "Turn on the hall light and then unlock the front door")
    client.say(messages, "yes")
    assert house.done == [("light", "hall"), ("unlock", "front")]


@pytest.mark.parametrize("stream", [False, True])
def test_a_question_for_a_value_and_then_one_for_a_yes(serve, house, stream):
    client = serve(Scripted(lambda prompt: UNLOCK if "front" in prompt else call("unlock"), repeat=True), house.tools)
    messages = []
    replies = [client.say(messages, text, stream).content for text in ("Unlock the door", "front", "yes")]
    assert replies[1:] == ["Unlock the front door?", "The front door is unlocked."]
    assert house.done == [("unlock", "front")]


def test_a_yes_counts_in_a_chat_longer_than_the_model_sees(serve, house):
    client = serve(Scripted(UNLOCK), house.tools)
    messages = [user("Hi"), {"role": "assistant", "content": "Hello."}] * (limits.TURNS + 1)
    client.say(messages, OPEN)
    client.say(messages, "yes")
    assert house.done == [("unlock", "front")]


def test_later_turns_show_the_model_what_a_chat_would_and_only_to_that_client(serve, house):
    script, turns = (HALL, "It is on.", UNLOCK, "Bye."), ("Turn on the hall light", OPEN, "yes", "Good night")
    served, local, messages = Scripted(*script, repeat=True), Scripted(*script), []
    client, chat = serve(served, house.tools), edgecall.Agent(local, house.tools).chat()
    for text in turns:
        assert client.say(messages, text, user="ann").content == chat.send(text).text
    assert served.prompts == local.prompts
    client.say(messages[:-1], user="bob")
    assert "response:" not in served.last_prompt


def test_the_veto_is_asked_again_after_the_yes(serve, house):
    verdicts = iter([None, "Not now."])
    client, messages = serve(Scripted(UNLOCK), house.tools, veto=lambda call: next(verdicts)), []
    client.say(messages, OPEN)
    assert (client.say(messages, "yes").content, house.done) == ("Not now.", [])


def test_a_clients_own_tool_can_need_a_yes(serve):
    client, messages, tools = serve(Scripted(call("weather", city="Oslo"))), [], [WEATHER | {"confirm": True}]
    assert client.say(messages, "Weather in Oslo?", tools=tools).tool_calls is None
    assert calls_of(client.say(messages, "yes", tools=tools)) == [("weather", {"city": "Oslo"})]


def test_a_failure_after_a_call_is_no_error_status(serve, house):
    completion = serve(Scripted(HALL, edgecall.TooLong("No room.")), house.tools).ask("Turn on the hall light")
    assert "The calls were made" in completion.choices[0].message.content
    assert (completion.edgecall["error"], house.done) == ("No room.", [("light", "hall")])


def test_an_automatic_retry_runs_nothing_again(serve, house):
    client = serve(Scripted(HALL, "On.", HALL, "On."), house.tools)
    tries = [client.post("Turn on the hall light", {"x-stainless-retry-count": count}) for count in "010"]
    assert ([each.status_code for each in tries], len(house.done)) == ([200, 409, 200], 2)
