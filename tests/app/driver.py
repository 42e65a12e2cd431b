"""Runs a copy of the app as a user would, and works its screens in Chromium."""

import os
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

APP = Path(__file__).parents[2] / "android_demo"
PHONE = {"width": 390, "height": 844}
PATIENCE = 90_000  # ms


def copy_app(folder):
    return shutil.copytree(APP, folder / "app", ignore=shutil.ignore_patterns("bundle", "build", ".*"))


def stage(app, bundle):
    subprocess.run([sys.executable, app / "stage.py", bundle], check=True)


@contextmanager
def running(app, *arguments, prelude=""):
    """The address of the app's main.py. `prelude` is Python that runs before it."""
    boot = ["-c", f"{prelude}\nimport main\nmain.main()"] if prelude else ["main.py"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    with (app / "errors.log").open("w+") as errors:
        command = [sys.executable, *boot, "--browser", *arguments]
        with subprocess.Popen(command, cwd=app, env=environment, stdout=subprocess.PIPE, stderr=errors) as process:
            try:
                address = process.stdout.readline().decode().removeprefix("Open ").strip()
                _wait_for(address, process)
                yield address
            finally:
                process.kill()
                errors.seek(0)
                print(logged := errors.read(), file=sys.stderr)
    assert "Traceback" not in logged


def _wait_for(address, process):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(PATIENCE // 100):
        assert process.poll() is None, "the app has ended"
        try:
            return opener.open(address).close()
        except OSError:
            time.sleep(0.1)
    raise TimeoutError("the app did not start")


class Screen:
    """Flutter paints on a canvas, so we read and tap what it offers to a screen reader."""

    def __init__(self, page, address):
        self.page = page
        page.set_default_timeout(PATIENCE)
        page.set_viewport_size(PHONE)
        self.open(address)

    def open(self, address):
        self.page.goto(address)
        self.page.locator("flt-semantics-placeholder").dispatch_event("click")

    def find(self, text):
        pattern = re.compile(re.escape(text)) if isinstance(text, str) else text
        return self.page.get_by_text(pattern).or_(self.page.get_by_label(pattern))

    def shows(self, *texts):
        for text in texts:
            expect(self.find(text).first).to_be_attached(timeout=PATIENCE)

    def lacks(self, text):
        expect(self.find(text)).to_have_count(0, timeout=PATIENCE)

    def tap(self, name, role="button"):
        self.page.get_by_role(role, name=name).first.click()

    def type(self, text):
        self.page.get_by_role("button", name="Send").wait_for()
        field = self.page.get_by_role("textbox")
        field.click()
        expect(field).to_be_focused()
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        field.fill(text)

    def say(self, text):
        self.type(text)
        self.page.keyboard.press("Enter")
        self.shows(text)
