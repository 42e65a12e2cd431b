"""How much longer a request takes in the app than through the API, turn and turn about.

python tests/app/latency.py BUNDLE bridge     the app's own share: Flet's Android transport, with nothing drawn
python tests/app/latency.py BUNDLE browser    with Chromium drawing it, in software
"""

import asyncio
import os
import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "android_demo"))
sys.path.insert(0, str(Path(__file__).parents[1]))

import flet as ft
from driver import Screen, copy_app, running
from flutter import Flutter
from playwright.sync_api import sync_playwright

import edgecall
from assistant.bundles import Shelf
from assistant.simulator import SimulatedPhone
from assistant.state import State
from assistant.tools import make_agent
from assistant.ui.window import Window

REQUESTS = [
    "Turn on the flashlight",
    "Show Central Station on the map",
    "Turn off the flashlight",
    "Show Oslo on the map",
]
TURNS = [REQUESTS[-1], *REQUESTS * 4]  # the first is a warm-up

# Milliseconds from the Enter key until the finished reply reaches the page, and until Flutter has laid it out.
STOPWATCH = """
addEventListener("keydown", event => {
  const times = {};
  window.arrived = () => { times.arrived ??= performance.now() - event.timeStamp; };
  window.timed = new Promise(done => new MutationObserver((changes, observer) => {
    if (times.arrived) { observer.disconnect(); done({...times, drawn: performance.now() - event.timeStamp}); }
  }).observe(document.body, {subtree: true, childList: true, attributes: true, characterData: true}));
}, true);
window.WebSocket = class extends WebSocket {
  constructor(...given) {
    super(...given);
    this.addEventListener("message", ({data}) => new TextDecoder().decode(data).includes("answer in") && arrived());
  }
};
"""


def since(start):
    return (time.perf_counter() - start) * 1000


def through_api(agent, request):
    start = time.perf_counter()
    assert agent.run(request).results
    return since(start)


class Listening(Flutter):
    def send_bytes(self, port, packet):
        if b"answer in" in packet:
            self.answered.set()
        super().send_bytes(port, packet)


async def over_the_bridge(agent, bundle, folder):
    os.environ.update(FLET_PLATFORM="android", FLET_DART_BRIDGE_PORT="1")
    flutter = sys.modules["dart_bridge"] = Listening()
    ft.context.disable_auto_update()
    start = partial(Window, state=State(SimulatedPhone(), Shelf(bundle, folder / "imported")))
    app = asyncio.create_task(ft.run_async(start, partial(setattr, flutter, "page")))
    await flutter.open_window()
    await flutter.shows("What shall I do?")
    pairs = []
    for request in TURNS:
        api, flutter.answered, began = through_api(agent, request), asyncio.Event(), time.perf_counter()
        await flutter.say(request)
        await flutter.answered.wait()
        pairs.append((api, {"the reply is sent to the screen": since(began)}))
    app.cancel()
    return pairs


def in_a_browser(agent, bundle, folder):
    ((app := copy_app(folder)) / "bundle").symlink_to(bundle)
    with sync_playwright() as playwright, running(app) as address:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"]).new_page()
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        page.add_init_script(STOPWATCH)
        screen, pairs = Screen(page, address), []
        for request in TURNS:
            screen.type(request)
            time.sleep(0.3)  # neither is timed while earlier frames are being drawn
            api = through_api(agent, request)
            page.keyboard.press("Enter")
            times = page.evaluate("timed")
            pairs.append((api, {"the reply reaches the page": times["arrived"], "it is laid out": times["drawn"]}))
    return pairs


def main(bundle, way):
    model = edgecall.load(bundle)
    measure = {"bridge": lambda *given: asyncio.run(over_the_bridge(*given)), "browser": in_a_browser}[way]
    with tempfile.TemporaryDirectory() as folder:
        _, *pairs = measure(make_agent(model, SimulatedPhone()), Path(bundle).resolve(), Path(folder))
    print(f"{len(pairs)} requests, threads: {model.threads}. API: {statistics.median(api for api, _ in pairs):.0f} ms")
    for moment in pairs[0][1]:
        extra = [times[moment] - api for api, times in pairs]
        print(f"Until {moment}: median {statistics.median(extra):+.0f} ms, from {min(extra):+.0f} to {max(extra):+.0f}")


main(*sys.argv[1:])
