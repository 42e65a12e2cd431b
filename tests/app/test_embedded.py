"""main.py as it starts on Android, with Flet's own session, and stand-ins only for Flutter and Java."""

import asyncio
import json
import os
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import flet as ft
import pytest
from fakes import HOST, Java, Obliging, until, zipped
from flutter import Flutter
from scripted import call

import edgecall
import main
from assistant.state import QUICK

pytestmark = pytest.mark.anyio


@pytest.fixture
async def phone(monkeypatch, tmp_path):
    flutter, tasks = Flutter(), []
    flutter.java, flutter.model, flutter.cache = Java(), Obliging(), tmp_path / "cache"
    settings = {"PLATFORM": "android", "DART_BRIDGE_PORT": "1"}
    settings |= {"APP_STORAGE_DATA": str(tmp_path / "data"), "APP_STORAGE_CACHE": str(flutter.cache)}
    for name, value in settings.items():
        monkeypatch.setenv(f"FLET_{name}", value)
    monkeypatch.setenv("MAIN_ACTIVITY_HOST_CLASS_NAME", HOST)
    monkeypatch.delenv("EDGECALL_CACHE_DIR")
    monkeypatch.setitem(sys.modules, "jnius", flutter.java)
    monkeypatch.setitem(sys.modules, "dart_bridge", flutter)
    monkeypatch.setattr(main, "STAGED", tmp_path / "bundle")
    monkeypatch.setattr(edgecall, "load", lambda folder: flutter.model)

    def run(start):
        before = lambda page: setattr(flutter, "page", page)  # noqa: E731
        tasks.append(asyncio.create_task(ft.run_async(start, before)))

    monkeypatch.setattr(ft, "run", run)
    main.main()
    yield flutter
    tasks[0].cancel()
    await asyncio.wait(tasks)
    for name in ("assistant.android", "flet.messaging.flet_dart_bridge_server"):  # they hold this test's stand-ins
        del sys.modules[name]
    assert not flutter.crashes


@pytest.fixture
async def ready(phone, tiny_bundle):
    shutil.copytree(tiny_bundle, main.STAGED)
    await phone.open_window()
    await phone.shows("What shall I do?")
    return phone


async def test_actions_reach_android_and_outlive_the_window(ready):
    ready.model.will([call("turn_on_flashlight"), call("set_timer", minutes=10)], "Both are running.")
    ready.event(ready.page, "app_lifecycle_state_change", {"state": "pause"})
    await ready.say("Turn on the flashlight and set a timer for 10 minutes")
    await ready.shows("minutes: 10")
    assert ready.calls == [("Flashlight", "is_available", None), ("Flashlight", "on", None)]
    assert not ready.java.started and not ready.has("Simulated")
    await ready.open_window()
    await ready.shows("Both are running.")
    assert [intent["action"] for intent in ready.java.started] == ["android.intent.action.SET_TIMER"]

    ready.model.will(call("turn_off_flashlight"), "It is off.")
    await ready.say("Turn off the flashlight")
    await ready.shows("It is off.")
    assert ready.calls[-1] == ("Flashlight", "off", None)
    assert os.environ["EDGECALL_CACHE_DIR"] == str(ready.cache)


async def test_a_confirmation_outlives_the_window(ready):
    ready.model.will(call("send_email", to="ana@example.com", subject="Lunch"))
    await ready.say("Send an email to ana@example.com with the subject Lunch")
    await ready.shows("Write this email to ana@example.com?")
    await ready.open_window()
    await ready.shows('subject: "Lunch"')
    assert not ready.java.started
    await ready.tap("Yes, do it")
    await ready.shows("ready for you to send")
    assert len(ready.java.started) == 1


async def test_importing_from_storage(phone, tiny_bundle, tmp_path, monkeypatch):
    whole = zipped(tiny_bundle, tmp_path).read_bytes()

    async def pick(data, file=phone.cache / "file_picker/1/model.zip"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        phone.answers["pick_files"] = [{"id": 0, "name": file.name, "size": len(data), "path": str(file)}]
        await phone.tap("Import a .zip")
        return file

    await phone.open_window()
    await phone.shows("No model yet")
    copy = await pick(whole[:5000])
    await phone.shows("The file is damaged")
    await until(lambda: not copy.exists())
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
        await pick(whole)
        await phone.shows("Not enough space")
    original = await pick(whole, tmp_path / "Download/model.zip")
    await phone.shows("What shall I do?")
    await phone.change(ft.NavigationBar, "change", selected_index=2)
    await phone.shows("Imported model")
    await phone.tap("Remove the imported model")
    await phone.shows("No model yet")
    assert original.exists()


async def test_the_benchmark_is_saved_through_the_picker(ready, monkeypatch):
    monkeypatch.setattr("assistant.ui.benchmark.QUICK", replace(QUICK, parts=("calls",), limit=1))
    ready.answers["save_file"] = "content://downloads/1"
    await ready.change(ft.NavigationBar, "change", selected_index=1)
    await ready.tap("Quick run")
    await ready.tap("Save JSON")
    await ready.shows("The report was saved.")
    ((service, method, arguments),) = ready.calls
    assert (service, method) == ("FilePicker", "save_file") and arguments["file_name"].endswith(".json")
    assert json.loads(arguments["src_bytes"])["calls"]["requests"] == 1
    await ready.tap("Quick run")
    await until(lambda: not ready.has("The report was saved.") and ready.has("ms a call"))
