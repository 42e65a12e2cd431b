"""Every release must open the bundles of release 0.1. Never export these again: add a folder for a new format.

They hold two layers of `tiny`'s random weights, and its tokenizer. Beside each is what that release computed.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import edgecall
from edgecall.runtime.text import BOS, CALL_START

KEPT = Path(__file__).with_name("format1")


@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_it_opens_and_gives_the_stored_outputs(precision):
    model, stored = edgecall.load(KEPT / precision), json.loads((KEPT / f"{precision}.json").read_bytes())
    assert (model.manifest.format, model.manifest.precision, model.native) == (1, precision, True)
    ids = model.encode(BOS + stored["text"].encode() + CALL_START)
    assert ids == stored["ids"]
    # Each kind of CPU rounds activations in its own way. A misread file would be out by the logits' whole spread.
    assert np.abs(model.logits(ids)[::8, ::80] - stored["logits"]).mean() < 0.05 * np.std(stored["logits"])
    for length, best in stored["best after"].items():  # clear winners, found through the glance and the shortlist
        assert next(model.tokens(ids[: int(length)], max_tokens=1)).id == best
