"""A short form of scripts/soak.py."""

import gc
import runpy
from collections import Counter
from itertools import islice
from pathlib import Path

import edgecall

SOAK = runpy.run_path(str(Path(__file__).parents[2] / "scripts/soak.py"))


def alive():
    gc.collect()
    return Counter(
        type(each) for each in gc.get_objects() if type(each) in (edgecall.Agent, edgecall.Chat, edgecall.Reply)
    )


def test_mixed_requests_leave_nothing_behind_and_change_no_reply(tiny_bundle):
    rounds = SOAK["soak"](edgecall.load(tiny_bundle, threads=1), 4 * len(SOAK["NEW_SHARES"]), max_tokens=4)
    next(rounds)
    before = alive()
    assert [each.changed for each in islice(rounds, 2)] == [[], []]
    assert not alive() - before
