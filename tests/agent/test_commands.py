import io
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from scripted import Scripted, call

import edgecall
from edgecall.cli import COMMANDS, demo, main, terminal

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
    assert "No room." in result.stderr and result.exit_code == 1
    assert result.stdout.splitlines() == [
        "reply   Unlock the front door?",
        'call    unlock_door(door="front")',
        "result  null",
        "reply   The front door is unlocked.",
    ]


def test_an_error_stays_inert():
    result = invoke("run", "bundle", "Hello", "--tools", "a\x1b]0;title\x07.py", color=True)
    assert "a\\u001b]0;title\\u0007.py" in result.stderr


@pytest.mark.parametrize("charset", ["latin-1", "cp437", "shift_jis"])
def test_other_encodings_lose_nothing(script, charset):
    script(call("add_to_shopping_list", items=["thé 牛奶 🥛"]), "Added 🥛.")
    arguments = ["run", "bundle", 'Put "thé 牛奶 🥛" on the shopping list', *TOOLS]
    assert CliRunner(charset).invoke(main, arguments).stdout.endswith("reply   Added \\ud83e\\udd5b.\n")
    reply = json.loads(CliRunner(charset).invoke(main, [*arguments, "--json"]).stdout_bytes)
    assert reply["calls"][0]["arguments"] == {"items": ["thé 牛奶 🥛"]}


@pytest.mark.parametrize("command", [["run", "bundle", "-"], ["chat", "bundle"]])
@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n", "\r\n  {}\r\r"])
def test_piped_requests_as_people_save_them(script, command, saved):
    script(lambda prompt: "Same." if "user\nAdd thé<end_of_turn>" in prompt else prompt, repeat=True)
    result = invoke(*command, input=saved.format("Add thé").encode())
    assert (result.exit_code, result.stdout) == (0, "reply   Same.\n")


@pytest.mark.parametrize(
    ("piped", "cause"),
    [(b"", "empty"), (b"th\xe9", "UTF-8"), (b"a\n" * 20_000, "20,000"), (b"a" * terminal.LINE_CHARACTERS, "1,000,000")],
    ids=["empty", "latin-1", "many lines", "one line"],
)
def test_run_refuses_bad_input_by_its_cause(script, piped, cause):
    script()
    result = invoke("run", "bundle", "-", input=piped)
    assert result.exit_code == 1 and cause in result.stderr


def test_a_bad_line_spoils_only_itself(script):
    script("One.", "Two.")
    result = invoke("chat", "bundle", input=b"One\nth\xe9\n" + b"a" * 30_000 + b"\nTwo")
    assert result.stdout == "reply   One.\nreply   Two.\n"
    assert result.stderr.endswith("2 of the requests failed.\n")


def test_ctrl_c_ends_a_piped_chat(script):
    script(KeyboardInterrupt(), call("set_light", room="hall", on=True))
    result = invoke("chat", "bundle", *TOOLS, input="Hello\nHall light on\n")
    assert (result.exit_code, result.stdout) == (130, "")


SCRIPTED = """
import signal, sys
import edgecall
from edgecall.cli import main
from scripted import Scripted, call

signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits "ignore"
edgecall.load = lambda path, **_: Scripted(*eval(sys.argv[1]))
main(sys.argv[2:])
"""


def start(script, *arguments, **streams):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "TERM": "dumb"}
    command = [sys.executable, "-c", SCRIPTED, script, *arguments]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, **streams)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a pseudo-terminal")
def test_a_chat_at_a_terminal():
    ours, theirs = os.openpty()
    script = "[KeyboardInterrupt(), call('set_timer', minutes=5)]"
    tools = ["--tools", EXAMPLES / "tools.json"]
    with (
        start(script, "chat", "bundle", *tools, stdin=theirs, stdout=theirs) as process,
        os.fdopen(ours, "r+b", 0) as screen,
    ):
        os.close(theirs)

        def at(prompt, keys):
            shown = b""
            while not shown.endswith(prompt):
                shown += screen.read(1)
            screen.write(keys)
            return shown

        at(b"> ", b"\n")
        at(b"> ", b"Hello\n")
        at(b"> ", b"Set a timer for 5 minutes\n")
        assert b"set_timer(minutes=5)" in at(b"skips): ", b"{}\n")
        assert b"Timer set for 5 minutes." in at(b"> ", b"\x04")
        assert (process.stderr.read().strip(), process.wait()) == ("Interrupted.", 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("full", [False, True], ids=["closed pipe", "full disk"])
def test_output_that_cannot_be_written(full):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full" if full else writer, "w") as output:  # noqa: PTH123
        process = start("['Hello.']", "run", "bundle", "Hi", *TOOLS, stdout=output)
    assert process.communicate()[1] == ("Error: [Errno 28] No space left on device\n" if full else "")
    assert process.returncode == 1


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_whole(name):
    command = main.get_command(None, name)
    assert not [option.name for option in command.params if option.param_type_name == "option" and not option.help]
    assert f"{name} {command.short_help}" in " ".join(invoke("--help").stdout.split())
    assert not command.short_help.endswith("...")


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
