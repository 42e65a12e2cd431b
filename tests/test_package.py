"""The package as a whole: its public names, the direction of its imports, and what a request loads."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import edgecall

PACKAGE = Path(edgecall.__file__).parent
FIXED = {"Agent", "Call", "Cancelled", "Chat", "Error", "Model", "Reply", "Sampling", "TooLong", "load", "tool"}
DEVICE = {"click", "docstring_parser", "jsonschema", "numpy", "onnxruntime", "pydantic", "referencing", "tokenizers"}
HEAVY = {"torch", "transformers", "peft", "onnx", "onnx_ir", "huggingface_hub", "safetensors", "matplotlib"}


def imports(folder):
    """Every module that the code in a folder imports, inside functions too."""
    found = set()
    for file in (PACKAGE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                found |= {f"{node.module}.{alias.name}" for alias in node.names}
    assert found
    return found


def libraries(modules):
    return {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"edgecall"}


def python(script, *arguments, **environment):
    """What a script prints, as JSON, in a process that has no telemetry setting of its own."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    command = [sys.executable, "-c", f"import json, os, sys\n{script}", *arguments]
    run = subprocess.run(command, env=kept | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout.splitlines()[-1])


def test_the_public_names():
    assert set(edgecall.__all__) == FIXED | {"Result", "Tool", "load_tools", "mcp_tools", "to_thread"}
    assert all(getattr(edgecall, name).__name__ == name for name in edgecall.__all__)
    assert issubclass(edgecall.TooLong, edgecall.Error) and issubclass(edgecall.Cancelled, edgecall.Error)
    assert not hasattr(edgecall, "Engine")


def test_type_checkers_see_the_same_names():
    nodes = ast.walk(ast.parse((PACKAGE / "__init__.py").read_bytes()))
    assert {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname} == set(edgecall.__all__)


@pytest.mark.parametrize(
    ("folder", "barred"),
    [
        ("runtime/model", ["runtime.agent", "runtime.wire"]),
        ("runtime/wire", ["runtime.agent", "runtime.model"]),
        ("quant", ["export", "bench", "cli"]),
        ("export", ["bench", "cli"]),
        ("bench", ["cli"]),
    ],
)
def test_imports_point_down(folder, barred):
    assert not [name for name in imports(folder) if name.startswith(tuple(f"edgecall.{part}" for part in barred))]


def test_the_runtime_imports_only_itself_and_the_devices_libraries():
    found = imports("runtime")
    assert not [name for name in found if name.startswith("edgecall") and not name.startswith("edgecall.runtime")]
    assert libraries(found) <= DEVICE | {"pydantic_core", "onnxruntime_qnn"}  # the last only for an NPU's bundle


def test_quantising_needs_only_numpy_and_exporting_no_torch():
    assert libraries(imports("quant")) == {"numpy"}
    assert not libraries(imports("export")) & {"torch", "transformers", "peft"}


def test_help_loads_no_heavy_library():
    script = "from edgecall.cli import main\nmain(['--help'], standalone_mode=False)\nprint(json.dumps([*sys.modules]))"
    assert not libraries(python(script)) & (HEAVY | DEVICE - {"click"})


REQUEST = """
events = set()
sys.addaudithook(lambda event, _: events.add(event))
from edgecall.cli import main
main(["run", sys.argv[1], "Hi", "--tools", sys.argv[2], "--tool-choice", "unlock_door"], standalone_mode=False)
print(json.dumps([[*sys.modules], [*events], os.environ["ORT_DISABLE_TELEMETRY"]]))
"""


def test_a_request_loads_nothing_heavy_opens_no_socket_and_writes_no_telemetry(tiny_bundle, tmp_path):
    tools = Path(__file__).parents[1] / "examples/tools.py"
    modules, events, switch = python(REQUEST, tiny_bundle, tools, HOME=str(tmp_path), TMPDIR=str(tmp_path))
    assert "onnxruntime" in modules
    assert not libraries(modules) & HEAVY
    assert not {"socket.connect", "socket.getaddrinfo", "socket.sendto"}.intersection(events)
    assert switch == "1"
    assert not list(tmp_path.iterdir())  # onnxruntime's telemetry keeps a device id and a queue of events here
