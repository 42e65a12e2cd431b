"""What runs on the CPU under test. It reads a pickled job from stdin, and writes what it saw to stdout."""

import ctypes
import pickle
import platform
import resource
import sys

import numpy as np

import edgecall
from edgecall.runtime.model import session

# Where Linux reports each one: an entry of the auxiliary vector, and a bit of it.
ARM_FEATURES = {"dot": (16, 20), "i8mm": (26, 13)}


def arm_features():
    if platform.machine() == "aarch64":
        return [name for name, (entry, bit) in ARM_FEATURES.items() if ctypes.CDLL(None).getauxval(entry) >> bit & 1]
    return None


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


def predict(bundle, ids):
    model = edgecall.load(bundle, threads=1)
    logits = model._engine.logits(ids, chunk=16)  # in several passes, so that the cache is read
    return {"logits": logits, "tokens": [token.id for token in model.tokens(ids[:4], max_tokens=4)]}


def read(bundle, ids, searched):
    """Each position's hidden state, and for the last few the token that the shortlist leads to."""
    engine = edgecall.load(bundle, threads=1)._engine
    cache, halves = engine._body.empty_cache(), (ids[: len(ids) // 2], ids[len(ids) // 2 :])
    hidden = np.concatenate([engine._feed(cache, half, len(half)) for half in halves])
    last = hidden[-searched:]
    found = engine._head.search(last, engine._head.glance(last, []), list(range(searched)), 1)
    return {"hidden": hidden, "best": [int(scores.tokens[scores.logits.argmax()]) for scores in found.values()]}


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
    pickle.dump(seen | {"arm": arm_features(), "onnxruntime": session.VERSION}, sys.stdout.buffer)
