"""The files behind `runtime.model.head` and `runtime.model.table`."""

from pathlib import Path

import numpy as np

from edgecall.export.kernels import Kernels
from edgecall.quant import shortlist
from edgecall.quant.balance import column_power, evener, rotated
from edgecall.quant.int8 import to_int8
from edgecall.quant.weights import Dense
from edgecall.runtime.model import bundle
from edgecall.runtime.model.arrays import Floats


def write_table(path: Path, rows: Floats, *, exact: bool) -> None:
    values, scales = (rows, 1) if exact else ((rounded := to_int8(Dense(rows))).weight, rounded.scales)
    records = np.empty(len(rows), [("scale", "<f4"), ("values", values.dtype, rows.shape[1:])])
    records["scale"], records["values"] = scales, values
    np.save(path, records)


def write_glance(folder: Path, head: Floats, states: Floats, controls: list[int], *, exact: bool) -> None:
    tokens = shortlist.frequent(head, states, controls)
    np.save(folder / bundle.FREQUENT, tokens)
    k = Kernels()
    g, size = k.graph, head.shape[1]
    hidden, rows = g.input("hidden", np.float32, ["states", size]), g.input("rows", np.float32, ["rows", size])
    even = evener(np.square(states).mean(axis=0), column_power(head[tokens]))
    linear = rotated(head[tokens] * even)
    usual = k.linear(g.op("Div", hidden, even), linear if exact else to_int8(linear))
    logits = g.op("Concat", usual, k.score(hidden, rows), axis=1)
    g.output("logits", logits)
    g.output("chance", g.op("ReduceMax", g.op("Softmax", logits), [1], keepdims=0))
    g.save(folder / bundle.GLANCE)


def write_shortlist(folder: Path, head: Floats, states: Floats) -> None:
    factors = shortlist.low_rank(head, states)
    k = Kernels()
    g = k.graph
    hidden = g.input("hidden", np.float32, ["states", head.shape[1]])
    reduced = g.op("MatMul", g.op("Sub", hidden, factors.mean), factors.projection)
    g.output("logits", k.packed_product(reduced, factors.rows, factors.bias))
    g.output("offset", g.op("MatMul", hidden, factors.offset))
    g.save(folder / bundle.SHORTLIST)
