"""The tools on Android, against recorded intents and service calls. The expected values are the SDK's constants."""

import asyncio
import importlib
import sys
import time
import tomllib
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import flet as ft
import pytest
from fakes import HOST, Java, JavaException, say, until
from flet_flashlight import Flashlight
from hypothesis import given, strategies
from scripted import call

from assistant import intents

pytestmark = pytest.mark.anyio
PROJECT = tomllib.loads((Path(__file__).parents[2] / "android_demo/pyproject.toml").read_text())


@pytest.fixture
def android(monkeypatch):
    """The real `AndroidPhone`, with what it sends to Java and to Flet's client recorded."""
    java, page = Java(), SimpleNamespace()
    rig = SimpleNamespace(java=java, services=[], has_flashlight=True)

    async def invoke(service, method, *arguments):
        rig.services.append(method)
        return rig.has_flashlight

    monkeypatch.setattr(Flashlight, "_invoke_method", invoke)
    monkeypatch.setenv("MAIN_ACTIVITY_HOST_CLASS_NAME", HOST)
    monkeypatch.setitem(sys.modules, "jnius", java)
    rig.phone = importlib.import_module("assistant.android").AndroidPhone()
    rig.phone.attach(page)
    rig.move = lambda state: page.on_app_lifecycle_state_change(SimpleNamespace(state=ft.AppLifecycleState[state]))
    yield rig
    del sys.modules["assistant.android"]


@pytest.fixture
def phone(android):
    return android.phone


@pytest.fixture
def in_oslo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("words", "made", "intent"),
    [
        (
            "Show 1st & Pike, Seattle on the map",
            call("show_map", query="1st & Pike, Seattle"),
            {"action": "android.intent.action.VIEW", "data": "geo:0,0?q=1st%20%26%20Pike%2C%20Seattle"},
        ),
        ("Open the Wi-Fi settings", call("open_wifi_settings"), {"action": "android.settings.WIFI_SETTINGS"}),
        (
            "Set a timer for 2 minutes for tea",
            call("set_timer", minutes=2, label="tea"),
            {
                "action": "android.intent.action.SET_TIMER",
                "android.intent.extra.alarm.LENGTH": ("Int", 120),
                "android.intent.extra.alarm.MESSAGE": ("String", "tea"),
                "android.intent.extra.alarm.SKIP_UI": ("Boolean", True),
            },
        ),
        (
            "Create a contact for Zoë Silva, +47 555 0100",
            call("create_contact", first_name="Zoë", last_name="Silva", phone_number="+47 555 0100"),
            {
                "action": "android.intent.action.INSERT",
                "type": "vnd.android.cursor.dir/contact",
                "name": ("String", "Zoë Silva"),
                "phone": ("String", "+47 555 0100"),
            },
        ),
        (
            "Create a calendar event Dentist on 2030-03-04 at 15:00",
            call("create_calendar_event", title="Dentist", datetime="2030-03-04T15:00:00"),
            {
                "action": "android.intent.action.INSERT",
                "data": "content://com.android.calendar/events",
                "title": ("String", "Dentist"),
                "beginTime": ("Long", 1898863200000),  # 14:00 UTC
                "endTime": ("Long", 1898866800000),
            },
        ),
    ],
)
async def test_a_request_starts_its_intent(state, android, in_oslo, words, made, intent):
    turn = await say(state, words, made)
    assert [result.outcome for result in turn.results] == ["ok"]
    assert android.java.started == [intent]


async def test_an_email_needs_a_yes_and_its_text_stays_out_of_the_uri(state, android):
    subject, body = "Lunch&bcc=eve@example.com", "50% off?\n#Intent;end"
    state.model.will(call("send_email", to="ana@example.com", subject=subject, body=body))
    turn = await say(state, f"Send an email to ana@example.com with the subject {subject} and the body {body}")
    assert turn.reply.kind == "confirm" and not android.java.started
    state.confirm(turn.reply, True)
    await state.task
    assert android.java.started == [
        {
            "action": "android.intent.action.SENDTO",
            "data": "mailto:",
            "android.intent.extra.EMAIL": ("StringArray", ["ana@example.com"]),
            "android.intent.extra.SUBJECT": ("String", subject),
            "android.intent.extra.TEXT": ("String", body),
        }
    ]
    assert "ready for you to send" in state.conversation.turns[-1].text


@pytest.mark.parametrize(
    ("words", "made"),
    [
        ("Send an email to Ana about Lunch", call("send_email", to="Ana", subject="Lunch")),
        ("Send an email to a@b.org,eve@c.org about Lunch", call("send_email", to="a@b.org,eve@c.org", subject="Lunch")),
        ("Set a timer for 1441 minutes", call("set_timer", minutes=1441)),
        (
            "Create an event Dentist on 2030-03-04",
            call("create_calendar_event", title="Dentist", datetime="2030-03-04"),
        ),
    ],
)
async def test_a_value_that_android_would_misread_is_asked_for(state, android, words, made):
    turn = await say(state, words, made)
    assert turn.reply.kind == "ask" and not android.java.started


@given(strategies.text(min_size=1))
def test_any_place_is_one_value_of_the_uri(place):
    uri = urlsplit(intents.map_search(place).data)
    assert (uri.scheme, uri.path, uri.fragment, parse_qs(uri.query)) == ("geo", "0,0", "", {"q": [place]})
    assert not set("()&# ") & set(uri.query)


async def test_the_flashlight_goes_through_flets_service(state, android):
    await say(state, "Turn on the flashlight", call("turn_on_flashlight"))
    await say(state, "Turn off the flashlight", call("turn_off_flashlight"))
    android.has_flashlight = False
    turn = await say(state, "Turn on the flashlight", call("turn_on_flashlight"))
    assert android.services == ["is_available", "on", "is_available", "off", "is_available"]
    assert "has no flashlight" in turn.results[0].error


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (JavaException("android.content.ActivityNotFoundException", "None found"), "no app for Wi-Fi settings"),
        (JavaException("java.lang.SecurityException", "Permission Denial"), "Wi-Fi settings: Permission Denial"),
    ],
)
async def test_a_refused_intent_is_a_failed_call(state, android, failure, message):
    android.java.failure = failure
    turn = await say(state, "Open the Wi-Fi settings", call("open_wifi_settings"))
    assert turn.results[0].outcome == "failed"
    assert message in turn.results[0].error and "stack trace" not in turn.results[0].error


@pytest.mark.parametrize("back", ["resumed", "recreated", "stopped"])
async def test_an_intent_waits_while_the_app_is_paused(state, android, back):
    state.model.will(call("open_wifi_settings"), "Open.")
    android.move("PAUSE")
    state.send("Open the Wi-Fi settings")
    await until(lambda: state.conversation.turns and state.conversation.turns[0].calls)
    await asyncio.sleep(0.05)
    assert state.work == "answering" and not android.java.started
    ways = {"resumed": lambda: android.move("RESUME"), "recreated": lambda: android.phone.attach(SimpleNamespace())}
    ways.get(back, state.cancel)()
    await state.task
    android.move("RESUME")
    await asyncio.sleep(0.05)
    assert len(android.java.started) == (back != "stopped")
    assert (state.conversation.turns[0].text == "Open.") == (back != "stopped")


def test_the_apk_asks_only_to_set_timers():
    assert PROJECT["tool"]["flet"]["android"]["permission"] == {
        "android.permission.INTERNET": False,
        "com.android.alarm.permission.SET_ALARM": True,
    }
