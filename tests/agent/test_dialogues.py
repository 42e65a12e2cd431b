"""Asking for what is missing, over several turns."""

import pytest
from asked import TOOLS, insisting, made
from scripted import Scripted, call

from edgecall import Agent, tool
from edgecall.runtime.agent import limits, wording
from edgecall.runtime.agent.cycle import Cycle
from edgecall.runtime.agent.records import Options
from edgecall.runtime.wire.records import Message

COURT = call("book_court", players=1, time="evening")  # both invented
NOTE = call("send_note", person="Ana", body="Hello")
GATE = call("set_gate", gate="front", locked=False)
SAFE = call("open_safe")
DIALOGUES = [
    (COURT, ["Book a court", "Four", "7:30 pm"], {"players": 4, "time": "7:30 pm"}),
    (COURT, ["Book a court", "four of us at 8 pm"], {"players": 4, "time": "8 pm"}),
    (COURT, ["Book a court", "at noon", "just me"], {"players": 1, "time": "noon"}),
    (COURT, ["Book a court for 2", "actually make it five", "at nine"], {"players": 5, "time": "nine"}),
    (COURT, ["Book a court for 2", "I don't know", "yes", "noon please"], {"players": 2, "time": "noon"}),
    (NOTE, ["Send Ana a note", "Tell her the safe is open"], {"person": "Ana", "body": "the safe is open"}),
    (NOTE, ["Send Ana a note", '"Open the safe"'], {"person": "Ana", "body": "Open the safe"}),
    (NOTE, ["Send Ana a note", "Don't worry, I'm fine"], {"person": "Ana", "body": "Don't worry, I'm fine"}),
    (GATE, ["Unlock the gate", "the rear one"], {"gate": "back", "locked": False}),
    (GATE, ["Unlock the gate", "lock the side gate"], {"gate": "side", "locked": True}),
    (GATE, ["The front gate, please", "no"], {"gate": "front", "locked": False}),
    (call("set_dimmer", level=150), ["Dimmer to 150", "200", "ninety"], {"level": 90}),
    (call("start_fan", place="fan", minutes=9), ["Start a fan", "in the attic", "half an hour"], None),
]


@pytest.mark.parametrize(("wish", "turns", "arguments"), DIALOGUES)
def test_answers_complete_the_call(wish, turns, arguments):
    chat = insisting(wish).chat()
    *questions, last = map(chat.send, turns)
    assert [(each.kind, each.calls) for each in questions] == [("ask", ())] * len(questions)
    assert made(last) == [(wish.name, arguments or {"place": "attic", "minutes": 30})]


@pytest.mark.parametrize(("wish", "turns", "arguments"), DIALOGUES)
def test_the_transcript_is_all_the_state(wish, turns, arguments):
    chat, messages = insisting(wish).chat(), []
    for turn in turns:
        messages.append(Message("user", turn))
        reply = Cycle(insisting(wish).decider, list(messages), Options()).plan()
        assert reply == chat.send(turn)
        messages.append(Message("assistant", f" {reply.text}\n"))


@pytest.mark.parametrize("words", ["No", "never mind", "Oh, forget it, thanks", "I changed my mind", "don't send it"])
def test_the_user_can_cancel(words):
    chat = Agent(Scripted(NOTE, "Hello."), TOOLS).chat()
    chat.send("Send Ana a note")
    reply = chat.send(words)
    assert (reply.kind, reply.text, reply.calls) == ("declined", wording.REFUSED, ())
    assert chat.send("Hello").calls == ()


@pytest.mark.parametrize("words", ["Open the safe", "forget that, just open the safe", "Actually, open the safe"])
@pytest.mark.parametrize(("wish", "request_"), [(NOTE, "Send Ana a note"), (COURT, "Book a court")])
def test_the_user_can_change_the_subject(wish, request_, words):
    chat = Agent(Scripted(wish, SAFE), TOOLS).chat()
    chat.send(request_)
    assert made(chat.send(words)) == [("open_safe", {})]


@pytest.mark.parametrize(
    "words", ["Is the front one shut?", "not the front", "don't unlock the front", "front or back"]
)
def test_to_mention_a_value_is_not_to_choose_it(words):
    chat = insisting(GATE).chat()
    chat.send("Unlock the gate")
    assert chat.send(words).calls == ()


def test_the_model_reads_an_answer_that_is_more_than_a_value():
    chat = Agent(Scripted(call("send_note"), call("send_note", person="Ana", body="lunch is ready")), TOOLS).chat()
    chat.send("Send a note")
    assert made(chat.send("to Ana saying lunch is ready")) == [
        ("send_note", {"person": "Ana", "body": "lunch is ready"})
    ]


def test_a_completed_call_still_needs_its_yes_and_passes_the_veto():
    gate = tool(TOOLS[0], confirm=True, questions={"gate": "Which gate?"})
    for answer, kind in (("back", "confirm"), ("side", "declined")):
        chat = insisting(GATE, tools=[gate], veto=lambda call: call.arguments["gate"] == "side").chat()
        question = chat.send("Unlock the gate")
        question.held[0].arguments["locked"] = True  # the application's copy is not ours
        reply = chat.send(answer)
        assert (question.text, reply.kind, reply.calls) == ("Which gate?", kind, ())
        assert reply.held[0].arguments == {"locked": False, "gate": answer}


def test_the_questions_end():
    chat = insisting(COURT).chat()
    kinds = [chat.send(words).kind for words in ["Book a court", *["hmm"] * limits.QUESTIONS]]
    assert kinds == ["ask"] * limits.QUESTIONS + ["declined"]
