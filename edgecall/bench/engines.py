"""The engines that are measured, as the measuring process sees them."""

import contextlib
import gc
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import edgecall
from edgecall.bench.caller import Caller
from edgecall.bench.encoder import Encoder
from edgecall.bench.memory import peak_rss_mb
from edgecall.bench.stepper import Data
from edgecall.runtime.errors import Error

# Per peer: its module, and the ending of its model's name.
PEERS = {
    "llama.cpp": ("edgecall.bench.peers.llama", ".gguf"),
    "onnxruntime-genai": ("edgecall.bench.peers.genai", ""),
    "optimum": ("edgecall.bench.peers.optimum", ""),
}
# Finds this package from any environment, without offering that environment our other packages.
_BOOT = (
    "import sys; sys.path.insert(0, sys.argv[1]); import edgecall; del sys.path[0];"
    "from edgecall.bench.worker import serve; serve()"
)
_OFFLINE = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}


class Broken(Error):
    """An engine cannot load, or its process has ended. Unlike a request that is refused, that ends the run."""


class Engine(Protocol):
    def ask(self, method: str, *arguments: Any) -> Data:
        """Calls a method of `Caller`, `Stepper`, `Peer` or `Worker`."""


class Installed(NamedTuple):
    """Where a peer is."""

    name: str
    module: str
    python: str
    model: str


def find_peer(name: str, folder: Path, precision: str) -> Installed:
    """`name` is a peer's, with `:MODEL` for a model other than the one named after the bundle's precision."""
    runtime, _, model = name.partition(":")
    if runtime not in PEERS:
        raise Error(f"There is no peer named {runtime!r}. The peers are: {', '.join(PEERS)}.")
    module, ending = PEERS[runtime]
    home = folder.expanduser().absolute() / runtime
    python = home / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    weights = home / f"{model or precision}{ending}"
    for what, path in {"Python environment": python, "model": weights}.items():
        if not path.exists():
            raise Error(f"{runtime} has no {what} at {path}. Install it as docs/benchmark.md says, or give --peers.")
    return Installed(name, module, str(python), str(weights))


class Local:
    """An engine in this process, for systems that cannot start another."""

    def __init__(self, runtime: object) -> None:
        self._runtime = runtime

    def ask(self, method: str, *arguments: Any) -> Data:
        if method in ("memory", "rest"):
            return {"peak_rss_mb": peak_rss_mb()}
        reply: Data = getattr(self._runtime, method)(*arguments)
        return reply

    def close(self) -> None:
        del self._runtime
        gc.collect()  # an agent's cycles hold its model, and the next part loads another


class Process:
    """An engine in a new process, which keeps its caches in `folder`."""

    def __init__(self, name: str, python: str, folder: Path) -> None:
        self._name = name
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        command = [python or sys.executable, "-c", _BOOT, str(Path(edgecall.__file__).parents[1])]
        environment = os.environ | _OFFLINE | {"EDGECALL_CACHE_DIR": str(folder)}
        pipe = subprocess.PIPE
        try:
            self._process: Any = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=self._log, cwd=folder, env=environment
            )
        except OSError as error:
            self._log.close()
            raise Broken(f"Cannot start {command[0]} for {name}: {error.strerror}.") from error

    def ask(self, method: str, *arguments: Any) -> Data:
        with contextlib.suppress(OSError):  # it has ended, and the read will tell
            self._process.stdin.write(json.dumps([method, arguments]).encode() + b"\n")
            self._process.stdin.flush()
        if not (line := self._process.stdout.readline()):
            status = self._process.wait()
            self._log.seek(0)
            words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
            raise Broken(f"{self._name} ended with status {status}: {''.join(words) or 'it may be out of memory.'}")
        reply: Data = json.loads(line)
        if "error" in reply:
            raise (Broken if method == "open" else Error)(f"{self._name}: {reply['error']}")
        return reply

    def close(self) -> None:
        """Lets it end by itself, so that it finishes writing its caches."""
        try:
            self._process.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()
        self._log.close()


class Driven(Encoder):
    """A peer under our agent, which renders its prompts and parses its outputs. Only the peer's own time counts."""

    def __init__(self, process: Engine, bundle: Path, context: int) -> None:
        super().__init__(bundle)
        self.context = context
        self.passes = self.fed = 0
        self._process = process
        self._caller = Caller(self, guards=False)
        self._runs: list[Data] = []

    def ask(self, method: str, *arguments: Any) -> Data:
        if not hasattr(self._caller, method):
            return self._process.ask(method, *arguments)
        runs = self._runs = []
        reply: Data = getattr(self._caller, method)(*arguments)
        if runs:
            reply |= {"seconds": sum(run["seconds"] for run in runs), "first_seconds": runs[0]["first_seconds"]}
        return reply

    def generate(self, ids: list[int], max_tokens: int, stops: list[int]) -> list[int]:
        run = self._process.ask("generate", ids, max_tokens, stops)
        self._runs.append(run)
        self.passes += len(run["tokens"])
        self.fed += run["fed"]
        return list(run["tokens"])
