"""What runs on the CPU under test. It reads a pickled job from stdin, and writes what it saw to stdout."""

import ctypes
import pickle
import platform
import resource
import sys

import edgecall
from edgecall.runtime.model import session


def with_touched(work):
    """The result, and how many bytes of memory were touched for the first time."""
    ctypes.CDLL(None).malloc_trim(0)  # or an allocation could hide in pages that are free but resident
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    return work(), (resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before) * resource.getpagesize()


def multiply(graph, calls):
    """Each new session must allocate again, so the lesser of two leaves out the emulator's own growth."""

    def attempt():
        opened = session.open_session(graph, 1)
        return with_touched(lambda: [opened.run(None, feeds)[0] for feeds in calls])

    results, touched = zip(attempt(), attempt(), strict=True)
    return {"results": results[0], "touched": min(touched)}


def saturates(folder):
    return session.saturates(folder)


def predict(bundle, ids):
    model = edgecall.load(bundle, threads=1)
    logits = model._engine.logits(ids, chunk=16)  # in several passes, so that the cache is read
    return {"logits": logits, "tokens": [token.id for token in model.tokens(ids[:4], max_tokens=4)]}


def get_current_weather(location: str) -> dict:
    """Gets the current weather in a location.

    Args:
        location: The city.
    """


def plan(bundle, request, options):
    model = edgecall.load(bundle, threads=1)
    reply = edgecall.Agent(model, [get_current_weather], guards=False).plan(request, **options)
    return {
        "kind": reply.kind,
        "text": reply.text,
        "tokens": model.fed,
        "calls": [(call.name, call.arguments) for call in reply.calls],
    }


if __name__ == "__main__":
    job = pickle.load(sys.stdin.buffer)
    seen = {name: globals()[function](*arguments) for name, (function, *arguments) in job.items()}
    pickle.dump(seen | {"machine": platform.machine(), "onnxruntime": session.VERSION}, sys.stdout.buffer)
