"""The app without its screens."""

import asyncio
import json
import threading
import weakref
from dataclasses import replace
from datetime import date, timedelta

import pytest
from fakes import Obliging, say, until, zipped
from scripted import call

import edgecall
from assistant import conversation, intents
from assistant.bundles import Damaged, Missing, Shelf
from assistant.simulator import SimulatedPhone
from assistant.state import QUICK, State

pytestmark = pytest.mark.anyio
EMAIL = (
    "Send an email to ana@example.com with the subject Lunch",
    call("send_email", to="ana@example.com", subject="Lunch"),
)


class Gate:
    """A script's entry that keeps the model busy until it is opened."""

    def __init__(self, output):
        self.reached, self.open, self._output = threading.Event(), threading.Event(), output

    def __call__(self, prompt):
        self.reached.set()
        assert self.open.wait(60)
        return self._output


async def test_calls_results_and_the_answer_appear_in_order(state):
    state.model.will([call("turn_on_flashlight"), call("set_timer", minutes=10)], "Both are now running.")
    seen, turns = [], state.conversation
    state.listeners.add(lambda: seen.extend((len(t.calls), len(t.results), t.text) for t in turns.turns))
    await say(state, "Turn on the flashlight and set a timer for 10 minutes")
    assert seen == sorted(seen) and {(1, 0, ""), (1, 1, ""), (2, 2, "Both")} <= set(seen)
    assert seen[-1] == (2, 2, "Both are now running.")
    assert state.phone.flashlight and 0 < state.phone.next_timer.seconds_left <= 600


async def test_requests_start_afresh(state):
    await say(state, "Show Oslo on the map", call("show_map", query="Oslo"))
    await say(state, "Who are you", "An app.")
    assert "Oslo" not in state.model.last_prompt and "Today" not in state.model.last_prompt
    assert (state.phone.app, state.phone.details) == ("Maps", "Oslo")


@pytest.mark.parametrize("asked", ["", "title", "datetime"])
async def test_an_event_for_tomorrow(state, asked):
    tomorrow = date.today() + timedelta(1)
    words = {"title": "Dentist", "datetime": f"{tomorrow} 15:00" if asked == "datetime" else "tomorrow at 3 pm"}
    values = {"title": "Dentist", "datetime": f"{tomorrow}T15:00:00"}

    def wish(prompt):
        return call("create_calendar_event", **{key: values[key] for key in words if words[key] in prompt})

    await say(state, " ".join(["Add a calendar event", *(words[key] for key in words if key != asked)]), wish)
    if asked:
        await say(state, words[asked])
    assert state.phone.details == f"Dentist · {tomorrow:%d %b} 15:00 · {tomorrow:%d %b} 16:00"


async def test_the_simulated_phone_keeps_no_words_for_the_next_person(state):
    await state.phone.start(intents.map_search("the clinic"))
    await state.phone.start(intents.timer(600, "Ana's pills"))
    state.phone.forget()
    assert (state.phone.details, state.phone.next_timer.label) == ("", "") and state.phone.next_timer.seconds_left


async def test_a_missing_value_is_asked_for(state):
    assert (await say(state, "Set a timer", call("set_timer"))).text == "For how many minutes?"
    assert not state.phone.timers
    assert (await say(state, "5 minutes", call("set_timer", minutes=5))).calls[0].arguments == {"minutes": 5}


@pytest.mark.parametrize(("answer", "sent"), [(True, 1), (False, 0), ("yes", 1), ("no", 0)])
async def test_a_confirmation_is_answered_once(state, answer, sent):
    reply = (await say(state, *EMAIL)).reply
    assert state.conversation.unconfirmed is reply and not state.phone.app
    state.send(answer) if isinstance(answer, str) else state.confirm(reply, answer)
    for _ in range(2):  # a tap while it works, and one afterwards
        state.confirm(reply, True)
        await state.task
    assert [len(turn.results) for turn in state.conversation.turns] == [0, sent]
    assert state.phone.app == "Email" * sent


async def test_clearing_withdraws_a_confirmation(state):
    reply = (await say(state, *EMAIL)).reply
    state.conversation.clear()
    state.confirm(reply, True)
    await state.task
    await say(state, "yes", "To what?")
    assert not state.phone.app and "ana@" not in state.model.last_prompt


@pytest.mark.parametrize("ran", [0, 1])
async def test_the_loop_stays_free_and_a_request_can_be_stopped(state, ran):
    gate = Gate("It is on." if ran else call("turn_on_flashlight"))
    state.model.will(*[call("turn_on_flashlight")] * ran, gate)
    state.send("Turn on the flashlight")
    await until(gate.reached.is_set)
    assert not state.send("Another request")
    state.cancel()
    gate.open.set()
    await state.task
    (turn,) = state.conversation.turns
    assert (turn.problem, len(turn.results), state.phone.flashlight) == ("Stopped.", ran, bool(ran))
    assert (await say(state, "Hello", "Hello.")).text == "Hello."


async def test_a_failure_is_shown_and_the_app_goes_on(state):
    assert not state.send(" \n")
    assert "20,000" in (await say(state, "x" * 30_000)).problem
    assert "MemoryError: no room" in (await say(state, "Hello", MemoryError("no room"))).problem
    assert (await say(state, "Hello", "Hello.")).text == "Hello."


async def test_only_the_latest_turns_are_kept(state, monkeypatch):
    monkeypatch.setattr(conversation, "KEPT_TURNS", 2)
    for answer in ("One.", "Two.", "Three."):
        await say(state, "Count", answer)
    assert [turn.text for turn in state.conversation.turns] == ["Two.", "Three."]


async def test_importing_and_removing_a_model(tiny_bundle, tmp_path):
    state = State(SimulatedPhone(), Shelf(tmp_path / "staged", tmp_path / "imported"))
    state.load()
    await state.task
    assert isinstance(state.problems["loading"], Missing) and not state.send("Hello")
    state.import_model(zipped(tiny_bundle, tmp_path))
    await state.task
    assert state.manifest and not state.problems
    state.import_model(tiny_bundle / "body.onnx")
    await state.task
    assert state.manifest and isinstance(state.problems["importing"], Damaged)
    state.remove_import()
    await state.task
    assert not state.manifest and list(state.problems) == ["loading"]


async def test_the_benchmark_runs_without_the_apps_model_and_can_be_stopped(state, monkeypatch):
    first, held = weakref.ref(state.model), []
    del state.model
    monkeypatch.setattr(edgecall, "load", lambda folder: Obliging())
    state.listeners.add(lambda: state.progress.startswith("calls") and held.append(bool(first())))
    small = replace(QUICK, parts=("calls",), limit=1)
    state.measure(small)
    await asyncio.sleep(0)
    state.cancel()
    await state.task
    assert isinstance(state.problems["measuring"], edgecall.Cancelled) and not state.report
    state.measure(small)
    await state.task
    assert json.loads(json.dumps(state.report))["calls"]["requests"] == 1 and not state.problems
    assert held and not any(held)
    assert (await say(state, "Hello")).text == "Hello."
