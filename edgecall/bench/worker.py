"""Serves one engine in a process of its own: a line of JSON in for each method call, and a line out."""

import json
import os
import sys
import time
from importlib import import_module

from edgecall.bench.memory import peak_rss_mb
from edgecall.bench.stepper import Data
from edgecall.runtime.errors import Error

_TICK = 0.012  # seconds; Linux adds up other threads' CPU time only at each tick, which may be 10 ms
_PATIENCE = 100  # ticks


class Worker:
    """What is done with the process. Any other method is the engine's."""

    def open(self, module: str, arguments: list[object]) -> Data:
        """Loads the engine. Reports the time after the imports, and the memory that Python and the imports took."""
        runtime = import_module(module).Runtime
        imported, start = peak_rss_mb(), time.perf_counter()
        self.engine = runtime(*arguments)
        return {"seconds": time.perf_counter() - start, "imports_mb": imported}

    def memory(self) -> Data:
        return {"peak_rss_mb": peak_rss_mb()}

    def rest(self) -> Data:
        """Waits until the engine's threads have stopped spinning, so that they cannot slow the next engine."""
        for _ in range(_PATIENCE):
            used = time.process_time()
            time.sleep(_TICK)
            if time.process_time() - used < _TICK / 10:
                return {}
        raise RuntimeError("Its threads never sleep, which would slow the other engines. Unset OMP_WAIT_POLICY.")


def serve() -> None:
    """Our own errors go back as replies. Any other ends the process, and its last words are shown."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print
    sys.stdout = sys.stderr  # or what Python had buffered would come after the last words
    worker = Worker()
    for line in sys.stdin:
        method, arguments = json.loads(line)
        try:
            reply = (getattr(worker, method, None) or getattr(worker.engine, method))(*arguments)
        except Error as error:
            reply = {"error": str(error)}
        print(json.dumps(reply or {}), file=replies, flush=True)
