"""A peer that writes what its "model", a JSON file, tells it to, and logs what it is fed."""

import itertools
import json
import os
from pathlib import Path

from edgecall.bench.peers.base import Peer
from edgecall.runtime.errors import Error


class Runtime(Peer):
    version = "mock 1"

    def __init__(self, model, threads, context, rewinds):
        super().__init__()
        self._script = json.loads(Path(model).read_text())
        print("libraries print as they load")
        if self._script.get("crash"):
            raise RuntimeError(self._script["crash"])
        if self._script.get("refuse"):
            raise Error(self._script["refuse"])

    def resume(self, kept, ids):
        self._log(kept=kept, ids=ids)
        return itertools.cycle(self._script["answer" if ids[-1] == self._script["after_result"] else "call"])

    def save(self, path):
        Path(path).write_text(json.dumps(self.cached))

    def restore(self, path):
        self.cached = json.loads(Path(path).read_text())

    def _log(self, **entry):
        with Path(self._script["log"]).open("a") as log:
            print(json.dumps(entry | {"process": os.getpid()}), file=log)
