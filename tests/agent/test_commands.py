import io
import json
import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner
from scripted import Scripted, call

import edgecall
from edgecall.cli import demo, main

EXAMPLES = Path(__file__).parents[2] / "examples"
TOOLS = ["--tools", str(EXAMPLES / "tools.py")]


@pytest.fixture
def script(monkeypatch):
    def install(*entries, **options):
        monkeypatch.setitem(vars(edgecall), "load", lambda path, **_: Scripted(*entries, **options))

    return install


def invoke(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def test_run_prints_the_call_the_result_and_the_answer(script):
    script(call("add_to_shopping_list", items=["thé"]), "Added.")
    assert invoke("run", "bundle", "Add thé to the list", *TOOLS).stdout.splitlines() == [
        'call    add_to_shopping_list(items=["thé"])',
        'result  {"list": ["thé"]}',
        "reply   Added.",
    ]


def test_json_is_all_that_stdout_holds(script, tmp_path):
    (tmp_path / "t.py").write_text("print('loading')\ndef f():\n    print('noise')\n    return 1")
    script(call("f"), "One.")
    reply = json.loads(invoke("run", "bundle", "Go", "--tools", str(tmp_path / "t.py"), "--json").stdout)
    assert (reply["kind"], reply["calls"][0]["name"], reply["results"][0]["value"]) == ("call", "f", 1)


def test_control_characters_stay_inert(script):
    text = "a\x1b]0;title\x07\x9b2J\r\u202eb\ncall    fake()"
    script(call("add_to_shopping_list", items=[text]), text)
    request = f'Put "{text}" on the shopping list'
    plain = invoke("run", "bundle", request, *TOOLS, color=True).stdout
    as_json = invoke("run", "bundle", request, *TOOLS, "--json").stdout
    assert not any(active in plain + as_json for active in ("\x1b]", "\x07", "\x9b", "\r", "\u202e", "\ncall    fake"))
    assert json.loads(as_json)["text"] == text


def test_run_fails_loudly_but_shows_what_ran(script):
    script(call("set_light", room="hall", on=True), edgecall.TooLong("No room."))
    result = invoke("run", "bundle", "Hall light on", *TOOLS)
    assert (result.exit_code, "set_light" in result.stdout, "No room." in result.stderr) == (1, True, True)


def test_chat_confirms_and_outlives_an_error(script):
    script(edgecall.TooLong("No room."), call("unlock_door", door="front"))
    result = invoke("chat", "bundle", *TOOLS, input="Hello\n\nUnlock the front door\nyes\n")
    assert "No room." in result.stderr
    assert result.stdout.splitlines() == [
        "reply   Unlock the front door?",
        'call    unlock_door(door="front")',
        "result  null",
        "reply   The front door is unlocked.",
    ]


def test_the_example_application_runs_its_own_tool(script, monkeypatch, capsys):
    script(call("set_timer", minutes=5))
    monkeypatch.setattr("sys.stdin", io.StringIO("Set a timer for 5 minutes\n"))
    runpy.run_path(str(EXAMPLES / "assistant.py"))["main"]("bundle")
    assert capsys.readouterr().out == "Timer set for 5 minutes.\n"


@pytest.mark.parametrize("gated", [False, True])
def test_the_demo_exports_once_and_names_its_model(script, monkeypatch, tmp_path, gated):
    from edgecall.export.source import Refused

    exported = []

    def export(source, output):
        if gated and source == demo.MODEL:
            raise Refused("Accept the licence first.")
        exported.append(source)
        output.mkdir()

    monkeypatch.setattr("edgecall.cli.demo.run_export", export)
    calls = call("get_current_weather", location="Tokyo"), call("set_light", room="kitchen", on=True)
    script(
        calls[0],
        "Sunny.",
        calls[1],
        "On.",
        call("roll_die", sides=20),
        "Rolled.",
        format="chatml" if gated else "native",
    )
    for _ in range(2):
        output = invoke("demo", "--folder", str(tmp_path)).stdout
        assert f"Model: {exported[0]}" in output
        assert ("Accept the licence first." in output) is gated
        assert output.count("\nresult  ") == output.count("\ntime    ") == len(demo.REQUESTS)
    assert exported == [demo.OPEN_MODEL if gated else demo.MODEL]
