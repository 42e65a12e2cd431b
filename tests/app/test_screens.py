"""The real app in Chromium, at a phone's size, with every request that would leave this machine blocked."""

import json
import re
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import urljoin

import pytest
from browser import chromium, page  # noqa: F401
from driver import Screen, copy_app, running, stage

pytestmark = pytest.mark.browser


@pytest.mark.weights
def test_a_session_with_the_standin(page, standin_bundle, tmp_path):  # noqa: F811
    """One test, since each start of the page costs seconds.

    The stand-in knows these tools only by analogy. The requests were chosen as ones that it gets right with a
    margin, so that another CPU's rounding does not change them. They test the app,
    and say nothing of the model's accuracy.
    """
    with running(app := copy_app(tmp_path)) as address:
        screen = Screen(page, address)
        screen.shows("No model yet")
        a_half_copied_bundle(screen, app, standin_bundle)
        screen.shows("What shall I do?", "Simulated phone", "Flashlight: Off")
        for step in (a_call, a_parallel_call, a_question, a_refusal, the_benchmark):
            step(screen)
    assert (page.errors, page.blocked) == ([], [])


def a_half_copied_bundle(screen, app, bundle):
    stage(app, bundle)
    rest = (app / "bundle/frequent.npy").read_bytes()
    (app / "bundle/frequent.npy").write_bytes(rest[:100])
    screen.tap("Try again")
    screen.shows("The model is damaged", "frequent.npy was cut short")
    (app / "bundle/frequent.npy").write_bytes(rest)
    screen.tap("Try again")


def a_call(screen):
    screen.tap("Show Central Station on the map")
    screen.shows("show_map", 'query: "Central Station"', '{"showing": "Central Station"}', "Maps: Central Station")
    screen.shows(re.compile(r"Station.*\s+Call in [\d,]+ ms · answer in [\d,]+ ms"))
    screen.tap("Clear")
    screen.shows("What shall I do?", "Screen: Home")


def a_parallel_call(screen):
    screen.say("Turn on the flashlight and set a timer for 10 minutes")
    screen.shows("turn_on_flashlight", "set_timer", "minutes: 10", "answer in", "Flashlight: On")
    screen.shows(re.compile(r"Timer: \d+:\d\d"))


def a_question(screen):
    screen.say("Set a timer")
    screen.shows("For how many minutes?")
    screen.say("5 minutes")
    screen.shows("minutes: 5", re.compile(r"Timer: [0-5]:\d\d"))


def a_refusal(screen):
    screen.say('Send an email to ana@example.com with subject "Lunch" saying "See you soon"')
    screen.shows("Write this email to ana@example.com?", 'subject: "Lunch"')
    screen.tap("No")
    screen.shows("I did not do it", "Screen: Home")
    screen.lacks("Yes, do it")


def the_benchmark(screen):
    screen.tap("Benchmark", role="tab")
    screen.tap("Quick run")
    screen.shows("ms a call")
    with screen.page.expect_download() as download:
        screen.tap("Save JSON")
    report = json.loads(Path(download.value.path()).read_bytes())
    ours = report["calls"]["engines"]["edgecall"]
    assert report["in_process"] and report["speed"] and ours["right"] > 0
    screen.shows(f"{ours['median_ms']:,.0f} ms a call")
    screen.tap("Assistant", role="tab")
    screen.shows("I did not do it")


STORYTELLER = """
import edgecall, scripted
from assistant.ui import window

class Storyteller(scripted.Scripted):
    def decode(self, prompt, cancel=None, **options):
        for token in super().decode(prompt, cancel=cancel, **options):
            yield token
            if b"#" in token.piece:
                cancel.wait()

def story(prompt):
    window.KIOSK_IDLE_SECONDS = 1 if "Bye" in prompt else 3600
    return "Farewell." if "Bye" in prompt else "<b>**Once**</b> upon a time # and never this"

edgecall.load = lambda folder: Storyteller(story, repeat=True)
"""


def test_a_kiosk_streams_stops_and_forgets(page, tiny_bundle, tmp_path):  # noqa: F811
    stage(app := copy_app(tmp_path), tiny_bundle)
    with running(app, "--kiosk", prelude=STORYTELLER) as address:
        with pytest.raises(urllib.error.HTTPError, match="404"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(urljoin(address, "/"))
        screen = Screen(page, address)
        screen.say("Tell me a <i>story</i>")
        screen.shows("<b>**Once**</b> upon a time")
        screen.tap("Stop")
        screen.shows("Stopped.")
        screen.lacks("never this")
        screen.lacks("Benchmark")
        screen.type("Bye")
        page.keyboard.press("Enter")
        screen.shows("What shall I do?")
        screen.lacks("story")
    assert (page.errors, page.blocked) == ([], [])
