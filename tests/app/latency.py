"""How much longer a request takes in the app than through the API, turn and turn about.

python tests/app/latency.py BUNDLE
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "android_demo"))

from driver import Screen, copy_app, running
from playwright.sync_api import sync_playwright

import edgecall
from assistant.simulator import SimulatedPhone
from assistant.tools import make_agent

REQUESTS = [
    "Turn on the flashlight",
    "Show Central Station on the map",
    "Turn off the flashlight",
    "Show Oslo on the map",
]
ROUNDS = 4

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


def through_api(agent, request):
    start = time.perf_counter()
    reply = agent.run(request)
    assert reply.results, reply
    return (time.perf_counter() - start) * 1000


def through_app(screen, request):
    screen.type(request)
    time.sleep(0.3)  # for the typing to be drawn
    screen.page.keyboard.press("Enter")
    times = screen.page.evaluate("timed")
    time.sleep(0.3)
    return times


def main(bundle):
    model = edgecall.load(bundle)
    agent = make_agent(model, SimulatedPhone())
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        ((app := copy_app(Path(folder))) / "bundle").symlink_to(bundle.resolve())
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"]).new_page()
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        page.add_init_script(STOPWATCH)
        with running(app) as address:
            screen = Screen(page, address)
            requests = [REQUESTS[-1], *REQUESTS * ROUNDS]  # the first is a warm-up
            _, *pairs = [(through_api(agent, request), through_app(screen, request)) for request in requests]
    print(
        f"{len(pairs)} requests, threads: {model.threads}. API: median {statistics.median(a for a, _ in pairs):.0f} ms"
    )
    for moment in ("arrived", "drawn"):
        extra = [times[moment] - api for api, times in pairs]
        print(f"App, until {moment}: median {statistics.median(extra):+.0f} ms, {min(extra):+.0f} to {max(extra):+.0f}")


main(Path(sys.argv[1]))
