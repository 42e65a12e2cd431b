"""A device with no network, seen through its system calls."""

import os
import re
import shutil
import subprocess
import sys

import pytest

ALONE = ["unshare", "--map-root-user", "--mount", "--net"]  # it has no network, and its mounts are its own
READ_ONLY = 'mount --bind -o ro "$HOME" "$HOME" && cd "$HOME" && ! touch probe 2>/dev/null && exec "$@"'
WRITES = re.compile(r"O_WRONLY|O_RDWR|O_CREAT|^\d+ +(creat|mkdir|mknod|rename|link|symlink|unlink)")
NETWORK = re.compile(r"^\d+ +(socket|connect|bind|send\w+)\(.*(AF_INET|AF_PACKET|sun_path)")

# Tools that speak or listen often use onnxruntime too, and are read before the model.
TOOLS = '''
import onnxruntime

def ring() -> str:
    """Rings the bell."""
    return "The bell rang."
'''
API = """
import edgecall
tools = edgecall.load_tools("tools.py")
agent = edgecall.Agent(edgecall.load("bundle"), tools, guards=False)
print(agent.run("Ring the bell", tool_choice="ring", parallel=False, max_tokens=24).kind)
"""
COMMAND = ["-m", "edgecall", "run", "bundle", "Ring the bell", "--tools", "tools.py", "--tool-choice", "ring", "--plan"]


@pytest.fixture(scope="module", autouse=True)
def traceable():
    if not (shutil.which("strace") and shutil.which("unshare")):
        pytest.skip("needs strace and unshare")
    if subprocess.run([*ALONE, "strace", "true"], capture_output=True).returncode:
        pytest.skip("this system allows no namespaces, or no tracing")


@pytest.mark.parametrize("words", [["-c", API], COMMAND], ids=["api", "command"])
@pytest.mark.parametrize("writable", [False, True], ids=["read-only", "writable"])
def test_a_request_tries_no_connection_and_writes_only_to_the_cache(tiny_bundle, tmp_path, words, writable):
    home, trace = tmp_path / "home", tmp_path / "trace"
    shutil.copytree(tiny_bundle, home / "bundle")
    (home / "tools.py").write_text(TOOLS)
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}  # no telemetry switch
    environment = kept | {"HOME": str(home), "TMPDIR": str(home), "EDGECALL_THREADS": "1"}
    seal = [] if writable else ["sh", "-c", READ_ONLY, "sh"]
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%network,%file", "-o", trace]
    command = [*ALONE, *seal, *strace, sys.executable, "-B", *words]
    run = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.startswith(("call", "reply"))

    calls = trace.read_text().splitlines()
    assert not list(filter(NETWORK.search, calls))
    written = list(filter(WRITES.search, calls))
    assert written, "the cache is always tried"
    assert not [call for call in written if not re.search(r'/\.cache(/edgecall\b|")', call)]
    assert (home / ".cache").exists() == writable
