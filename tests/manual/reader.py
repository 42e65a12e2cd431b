"""Someone who types in a page's examples, in a folder with the files that the manual takes for granted."""

import ast
import asyncio
import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import tiny
from click.testing import CliRunner
from manual.pages import PROJECT, SHELL
from safetensors.numpy import save_file
from scripted import Prefers, Scripted, call

import edgecall
from edgecall.bench.cases import read_cases
from edgecall.cli import main

# The commands that are not run, and why. Their `edgecall` options, extras, targets and files are still checked.
NOT_RUN = {
    r"^(sudo|adb|scp) ": "needs a device or root",
    r"^(pip (install|wheel|download)|pipx|python3?[.\d]* -m venv|\. \.venv)": "installs; `make test-install` does that",
    r"^make ": "CI runs the targets",
    r"^echo ": "only feeds a pipe",
    r"\.venv-apk/": "needs the Android SDK",
    r"peers/|--against llama": "needs other runtimes, which are installed apart",
    r"bfcl": "downloads a data set",
    r"^accelerate ": "needs several GPUs",
    r"--target qnn|bundles/npu": "needs an NPU; `make test-npu` emulates one",
    r"^python scripts/emulate": "`make test-arm` runs it",
    r"^python (android_demo/main|tests/app/)": "needs a browser; `make test-app` drives the app",
}
# Added to a command, to keep it short and on this machine.
ADDED = {
    "bench": ["--only", "calls", "--limit", "1"],
    "serve": ["--host", "127.0.0.1", "--port", "0"],
    "tune": ["--epochs", "1"],
}
ROWS = 12  # that are kept of each file of cases
ADDRESS = "http://127.0.0.1:8080"

WISHES = {
    "kitchen light": call("set_light", room="kitchen", on=True),
    "front door": call("unlock_door", door="front"),
    "five minutes": call("set_timer", minutes=5),
    "Oslo": call("get_current_weather", location="Oslo"),
    "the hall": call("get_temperature", room="hall"),
}
FILES = {
    "cases.csv": 'request,tool,arguments\nUnlock the front door,unlock_door,"{""door"": ""front""}"\n',
    "cases.jsonl": '{"request": "Lock nothing", "calls": []}\n'
    '{"request": "Unlock the front door", "calls": [{"name": "unlock_door", "arguments": {"door": "front"}}]}\n',
    "home_server.py": """
from mcp.server import MCPServer

server = MCPServer("home", log_level="CRITICAL")
server.add_tool(lambda room: 19.5, "get_temperature", description="Gets how warm a room is.")
server.add_tool(lambda room: "on", "set_light", description="Turns on the light in a room.")
server.run()
""",
}


def book_table(people: int, time: str) -> None:
    """Books a table.

    Args:
        people: How many people.
        time: The time of day.
    """


def furnish(folder, checkpoint, bundle):
    shutil.copytree(PROJECT / "examples", folder / "examples")
    shutil.copytree(PROJECT / "android_demo", folder / "android_demo", ignore=shutil.ignore_patterns("build", "assets"))
    for cases in folder.glob("examples/**/*.jsonl"):
        cases.write_bytes(b"".join(cases.read_bytes().splitlines(keepends=True)[:ROWS]))
    for name, text in FILES.items():
        (folder / name).write_text(text)
    shutil.copy(folder / "examples/tools.py", folder)
    for name in "BUNDLE", "functiongemma-int8":
        shutil.copytree(bundle, folder / name)
    for name in "SOURCE", "CHECKPOINT", "my-fine-tune":
        (folder / name).symlink_to(checkpoint)
    (adapter := folder / "my-lora").mkdir()
    (adapter / "adapter_config.json").write_text('{"peft_type": "LORA", "r": 2, "lora_alpha": 2}')
    module, shapes = "base_model.model.model.layers.0.mlp.up_proj", {"A": (2, 64), "B": (128, 2)}
    tensors = {f"{module}.lora_{half}.weight": tiny.seeded(half, shape, 1 / 8) for half, shape in shapes.items()}
    save_file(tensors, adapter / "adapter_model.safetensors")


class Wishful:
    """A real tiny model, but one that makes the calls of `WISHES`, so that examples get as far as their tools."""

    def __init__(self, model):
        self._model = model
        self.decode = Scripted(self._wish, repeat=True, context=model.context).decode

    def __getattr__(self, name):
        return getattr(self._model, name)

    def _wish(self, prompt):
        turn = prompt.rpartition("<start_of_turn>user")[2]
        return Prefers(*(wish for words, wish in WISHES.items() if words in turn and "response:" not in turn), "Done.")


class Reader(ExitStack):
    """Works in the current folder. `servers` are the addresses of those that it started."""

    def __init__(self):
        super().__init__()
        self.servers = []
        self._names = {"__name__": "__main__", "edgecall": edgecall, "start_timer": lambda **_: {"started": True}}

    def assert_works(self, block):
        if block.language in SHELL:
            for words in block.commands:
                if not any(re.search(pattern, shlex.join(words)) for pattern in NOT_RUN):
                    self._command(words)
        elif block.language == "text":
            assert not re.search(r"^\s*edgecall [a-z]", block.text, re.MULTILINE), "A command is tagged as text."
        else:
            ways = {"python": self.python, "json": self._json}
            assert block.language in ways, "Nothing runs this language. Tag what is only shown as `text`."
            ways[block.language](block)

    def python(self, block):
        """Runs a block, and gives the value of each expression by its last line. It may use an agent or a chat."""
        model = edgecall.load("functiongemma-int8")
        tools = [*edgecall.load_tools("tools.py"), *edgecall.load_tools("examples/tools.json"), book_table]
        agent = edgecall.Agent(model, tools)
        self._names |= {"model": model, "agent": agent, "chat": agent.chat()}
        source = re.sub(r"\b(limit|rounds)=\d+", r"\1=1", block.text)  # keeps a benchmark short
        source = re.sub(re.escape(ADDRESS), lambda _: self._server(model), source)
        values = {}
        for statement in ast.parse(source).body:
            is_value = isinstance(statement, ast.Expr)
            tree = ast.Expression(statement.value) if is_value else ast.Module([statement], [])
            code = compile(tree, block.where, "eval" if is_value else "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            value = eval(code, self._names)
            values[statement.end_lineno] = asyncio.run(value) if code.co_flags & inspect.CO_COROUTINE else value
        return values

    def _json(self, block):
        if '"mcpServers"' in block.text:
            from edgecall.serve.mcp.config import read_config

            Path("mcp.json").write_text(block.text)
            assert read_config("mcp.json").keys() == json.loads(block.text)["mcpServers"].keys()
        elif '"request"' in block.text:
            Path("example.jsonl").write_text(block.text)
            assert len(read_cases("example.jsonl")) == len(block.text.splitlines())
        else:
            Path("example.json").write_text(block.text)
            assert edgecall.load_tools("example.json")

    def _command(self, words):
        program, *arguments = ["tools.py" if word == "FILE" else word for word in words]
        if program == "python":
            done = subprocess.run([sys.executable, *arguments], input="", capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return
        assert program == "edgecall", f"Nothing runs `{program}`. Tag the block as `text`, or say why in NOT_RUN."
        arguments += ADDED.get(arguments[0], [])
        if arguments[0] == "serve":
            from serving import in_process

            with in_process(*arguments[1:]) as client:
                self.servers.append(client.address)
                assert client.http.get("/health").is_success
        else:
            result = CliRunner().invoke(main, arguments, input="Turn on the kitchen light\n", catch_exceptions=False)
            assert result.exit_code == 0 and result.stdout, f"{shlex.join(words)}\n{result.output}"

    def _server(self, model):
        from serving import in_thread

        client = self.enter_context(in_thread(model))
        self.servers.append(client.address)
        return client.url
