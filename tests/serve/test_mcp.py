import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner
from scripted import Scripted, call

import edgecall
from edgecall.cli import main, options
from edgecall.runtime.errors import OutcomeUnknown
from edgecall.serve.mcp.config import read_config
from edgecall.serve.mcp.connection import Connection

SERVER = str(Path(__file__).with_name("mcp_server.py"))
HALL, UNLOCK = call("temperature", name="hall"), call("unlock", door="front")


def home(diary, **more):
    return {"command": sys.executable, "args": [SERVER], "env": {"DIARY": str(diary)}, **more}


def python(code, **more):
    return {"mcpServers": {"home": {"command": sys.executable, "args": ["-c", code], **more}}}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    diary = tmp_path_factory.mktemp("mcp") / "diary"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGECALL_API_KEY", "secret")
        with edgecall.mcp_tools({"mcpServers": {"home": home(diary)}}) as tools:
            yield tools, diary


@pytest.fixture
def tools(running):
    return running[0]


@pytest.fixture
def diary(running):
    running[1].write_text("")
    return running[1]


def test_a_read_only_tool_runs_at_once(tools):
    model = Scripted(HALL, "Mild.")
    reply = edgecall.Agent(model, tools).run("What is the temperature of the hall?")
    assert (reply.text, reply.results[0].value["has_key"], "degrees:19.5" in model.last_prompt) == ("Mild.", 0, True)


def test_any_other_needs_a_yes_over_http_too(tools, diary, serve):
    client, messages = serve(Scripted(UNLOCK, "Open."), tools), []
    assert (client.say(messages, "Unlock the front door").content[:7], diary.read_text()) == ("Shall I", "")
    assert (client.say(messages, "yes").content, diary.read_text()) == ("Open.", "unlock front\n")


def test_a_tools_error_reaches_the_model(tools):
    model = Scripted(call("temperature", name="attic"), "Sorry.")
    (result,) = edgecall.Agent(model, tools).run("What is the temperature of the attic?").results
    assert (result.outcome, "The attic has no sensor." in model.last_prompt) == ("failed", True)


def test_a_server_that_hangs_ends_the_request(tools, monkeypatch):
    monkeypatch.setattr(tools[0].function.func.__self__._entry, "timeout", 0.05)  # but it had time to start
    reply = edgecall.Agent(Scripted(call("hang")), tools).run("Hang")
    assert reply.results[0].error == "Outcome unknown: the MCP server 'home' did not answer in 0.05 seconds."
    assert "I do not know whether it worked" in reply.text


def test_a_server_that_dies_is_started_again_but_the_call_is_not_repeated(tools, diary):
    agent = edgecall.Agent(Scripted(call("die"), HALL, "Mild."), tools)
    assert agent.run("Die").results[0].error == "Outcome unknown: the MCP server 'home' stopped before it answered."
    assert (agent.run("What is the temperature of the hall?").results[0].outcome, diary.read_text()) == ("ok", "die\n")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (python("import sys; sys.stdin.read()", timeout=0.2), "did not list its tools in 0.2 seconds"),
        (python("pass"), "stopped as it started"),
        ({"mcpServers": {"home": {"command": "no-such-program"}}}, "cannot be started.*no-such-program"),
    ],
)
def test_a_server_that_does_not_start_is_named_and_not_left_running(config, message):
    before = set(psutil.Process().children())
    with pytest.raises(edgecall.Error, match=f"MCP server 'home' {message}"), edgecall.mcp_tools(config):
        pass
    assert set(psutil.Process().children()) <= before


def test_a_server_over_http_and_names_that_clash(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        command, env = [sys.executable, SERVER, str(listener.fileno())], os.environ | {"DIARY": str(tmp_path / "d")}
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], env=env)
    servers = {
        "up (stairs)": {"url": url, "includeTools": ["unlock"], "autoApprove": ["unlock"]},
        "down": {"type": "http", "url": url, "excludeTools": ["hang", "die"]},
    }
    try:
        with edgecall.mcp_tools({"mcpServers": servers}) as tools:
            asks = {tool.name: tool.confirm for tool in tools}
            assert asks == {"up_stairs_unlock": False, "temperature": False, "down_unlock": True}
            assert tools[0](door="back") == {"result": "open"}
            misspelt = {"mcpServers": {"down": {"url": url, "excludeTools": ["unlok"]}}}
            with pytest.raises(edgecall.Error, match="has no tool 'unlok'"), edgecall.mcp_tools(misspelt):
                pass
            process.kill()
            process.wait()
            with pytest.raises(edgecall.Error, match=r"MCP server 'up \(stairs\)'"):
                tools[0](door="back")
    finally:
        process.kill()
        process.wait()
    with pytest.raises(edgecall.Error, match="has been stopped"):
        tools[0](door="back")


class Gateway(BaseHTTPRequestHandler):
    """It wants a token, and gives up on a call that has arguments."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "", "version": ""}}
        result = {
            "initialize": hello,
            "tools/list": {"tools": [{"name": "read", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "resource", "resource": {"uri": "file:///a", "text": "Dear Ann"}}]},
        }.get(request["method"])
        late = request.get("params", {}).get("arguments")
        self.send_response(401 if "Authorization" not in self.headers else 504 if late else 200 if result else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request.get("id"), "result": result}).encode())


def test_a_server_behind_a_gateway():
    with HTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        threading.Thread(target=gateway.serve_forever, args=[0.01], daemon=True).start()
        entry = {"url": f"http://127.0.0.1:{gateway.server_port}"}
        with pytest.raises(edgecall.Error, match="HTTP 401"), edgecall.mcp_tools({"servers": {"files": entry}}):
            pass
        with edgecall.mcp_tools({"servers": {"files": entry | {"headers": {"Authorization": "a"}}}}) as (read,):
            assert read() == "Dear Ann"
            with pytest.raises(OutcomeUnknown):
                read(late=True)
        gateway.shutdown()


def test_the_commands_take_a_file_and_stop_its_servers(monkeypatch, tmp_path):
    monkeypatch.setattr(options, "load", lambda *_: Scripted(HALL, "Mild."))
    config = tmp_path / "mes outils é.json"
    text = json.dumps({"MCPServers": {"home": home(tmp_path / "diary"), "old": {"disabled": True}}}, indent=2)
    config.write_text(text, encoding="utf-8-sig", newline="\r\n")
    arguments = ["run", "bundle", "What is the temperature of the hall?", "--mcp", str(config), "--json"]
    (result,) = json.loads(CliRunner().invoke(main, arguments).stdout)["results"]
    assert (result["value"]["degrees"], psutil.pid_exists(int(result["value"]["process"]))) == (19.5, False)
    for command in ("chat", "serve"):
        result = CliRunner().invoke(
            main, [command, "bundle", "--mcp", "absent.json", *["--port=0"] * (command == "serve")]
        )
        assert "absent.json: No such file" in result.output


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, 'either a "command" or a "url"'),
        ({"command": "x", "args": "-v"}, "'args'.*list"),
        ({"command": "x", "autoApprove": "yes"}, "'autoApprove'"),
        ({"command": "x", "autoAprove": []}, "'autoAprove'. There is no such key"),
        ({"command": "x", "timeout": 30000}, "in seconds"),
        ({"command": "x", "env": {"TOKEN": "${EDGECALL_UNSET}"}}, "needs the environment variable 'EDGECALL_UNSET'"),
        ({"url": "x", "headers": {"Authorization": "Bearer\xa0abc"}}, "'Authorization' must be ASCII"),
        ({"url": "x", "type": "sse"}, "'sse' is not supported"),
        ({"command": "x", "args": ["${input:token}"]}, r"only an editor can ask for \${input:token}"),
        ({"command": "x", "envFile": "absent.env"}, "envFile cannot be read.*absent.env"),
        ({"command": "x", "sandboxEnabled": True}, "'sandboxEnabled'"),
        ({"command": "x", "disabled": True}, "No MCP server is enabled"),
        ("x", "are given as"),
    ],
)
def test_a_bad_configuration_is_named(entry, message):
    with pytest.raises(edgecall.Error, match=message):
        read_config({"mcpServers": {"home": entry}})


def test_secrets_can_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("TOKEN", "${a}")
    local = {"command": "sh", "args": ["${A}"], "env": {"A": "${TOKEN}", "B": "$5", "C": 7}}
    remote = {"url": "http://${EDGECALL_UNSET:-localhost}/mcp", "headers": {"Authorization": "Bearer ${env:TOKEN}"}}
    local, remote = read_config({"mcpServers": {"local": local, "remote": remote}}).values()
    assert (local.args, local.env) == (["${A}"], {"A": "${a}", "B": "$5", "C": "7"})
    assert (remote.url, remote.headers) == ("http://localhost/mcp", {"Authorization": "Bearer ${a}"})


EDITORS_FILE = """{ // a comment, with a " in it
  "inputs": [], /* and
  another */ "servers": {"home": {
    "type": "stdio", "command": "~/bin/python", "envFile": "${workspaceFolder}/.env", "env": {"B": "${/}",},
    "args": ["${workspaceFolder}/a.py", "http://b/*c*/,]", "${env:TOKEN}", // the last
    ], "dev": {"watch": "*.py"},
  }},
}"""


@pytest.mark.parametrize("editor", [".vscode", ".cursor"])
def test_a_projects_file_as_an_editor_saves_it(tmp_path, monkeypatch, editor):
    monkeypatch.setenv("TOKEN", "t")
    ((project := tmp_path / "mon été") / editor).mkdir(parents=True)
    (project / ".env").write_text('# keys\nexport A="é ${X}"\nB=1\n', encoding="utf-8-sig", newline="\r\n")
    (project / editor / "mcp.json").write_text(EDITORS_FILE, encoding="utf-8-sig", newline="\r\n")
    (entry,) = read_config(project / editor / "mcp.json").values()
    assert (entry.command, entry.cwd) == (f"{Path.home()}/bin/python", str(project))
    assert (entry.args, entry.env) == ([f"{project}/a.py", "http://b/*c*/,]", "t"], {"A": "é ${X}", "B": os.sep})


def test_servers_start_side_by_side(tmp_path):
    """Each waits for the other's file, and would time out if they took turns."""
    meet = "import os, sys, time\nopen(sys.argv[1], 'w')\nwhile not os.path.exists(sys.argv[2]): time.sleep(0.01)"
    entry = {"command": sys.executable, "cwd": str(tmp_path)}
    servers = {own: entry | {"args": ["-c", meet, own, other]} for own, other in ("ab", "ba")}
    with pytest.raises(edgecall.Error, match="'a' stopped as it started"), edgecall.mcp_tools({"servers": servers}):
        pass


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, Connection.__module__)
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(edgecall.Error, match="`mcp` extra"), edgecall.mcp_tools(python("pass")):
        pass
