"""The files behind `runtime.model.head` and `runtime.model.table`."""

from pathlib import Path

import numpy as np

from edgecall.export.kernels import Kernels
from edgecall.quant import shortlist
from edgecall.quant.balance import column_power, evener, rotated
from edgecall.quant.int8 import to_int8
from edgecall.quant.rows import FINE_SHARE, Frame, Packed, to_int8_rows, to_packed_rows
from edgecall.quant.weights import Int8, block_sizes
from edgecall.runtime.model import bundle
from edgecall.runtime.model.arrays import Array, Floats, Ints
from edgecall.runtime.model.table import KEY


def write_head(
    folder: Path, embedding: Floats, head: Floats, states: Floats, controls: list[int], precision: str
) -> dict[str, str]:
    """`states` are the calibration text's final hidden states. Returns the file of each table."""
    ranking = shortlist.ranking(head, states, controls)
    tables = {"embedding": "embedding.npy", "head": "embedding.npy" if head is embedding else "head.npy"}
    for name, rows in dict(zip(tables.values(), (embedding, head), strict=True)).items():
        met = states if rows is head else None
        if precision == "fp32":
            _write_records(folder / name, rows, np.float32(1))
        elif precision == "int4" and block_sizes(rows.shape[1]):
            write_packed_table(folder / name, *to_packed_rows(rows, ranking[: len(rows) // FINE_SHARE], met))
        else:
            write_int8_table(folder / name, *to_int8_rows(rows, met))
    frequent = np.sort(ranking[: min(shortlist.FREQUENT, len(head) // 2)])
    write_glance(folder, head, states, frequent, exact=precision == "fp32")
    write_shortlist(folder, head, states, shortlist.rank_for(head.shape[1], frugal=precision == "int4"))
    return tables


def write_int8_table(path: Path, frame: Frame, rows: Int8) -> None:
    _write_records(path, rows.weight, rows.scales)
    _write_key(path, **vars(frame))


def write_packed_table(path: Path, frame: Frame, rows: Packed) -> None:
    """In the layout that `PackedTable` describes."""
    size, half = len(rows.codes), rows.codes.shape[1] // 2
    records = np.zeros(size + len(rows.fine), [("scale", "<f4", rows.scales.shape[1:]), ("codes", "u1", (half,))])
    records["scale"][:size] = rows.scales
    records["codes"][:size] = rows.codes[:, :half] | rows.codes[:, half:] << 4
    records["codes"][rows.fine], records["codes"][size:] = np.split(rows.values.view(np.uint8), 2, axis=1)
    np.save(path, records)
    _write_key(path, **vars(frame), levels=rows.levels, fine=rows.fine.astype(np.int32))


def _write_records(path: Path, values: Array, scales: Floats | np.float32) -> None:
    records = np.empty(len(values), [("scale", "<f4"), ("values", values.dtype, values.shape[1:])])
    records["scale"], records["values"] = scales, values
    np.save(path, records)


def _write_key(table: Path, **parts: Array) -> None:
    key = np.array(tuple(parts.values()), [(name, part.dtype, part.shape) for name, part in parts.items()])
    np.save(table.with_suffix(KEY), key)


def write_glance(folder: Path, head: Floats, states: Floats, tokens: Ints, *, exact: bool) -> None:
    np.save(folder / bundle.FREQUENT, tokens)
    k = Kernels()
    g, size = k.graph, head.shape[1]
    hidden, rows = g.input("hidden", np.float32, ["states", size]), g.input("rows", np.float32, ["rows", size])
    mean = head[tokens].mean(axis=0)  # what the rows share is kept out of the rounding
    centred = head[tokens] - mean
    even = evener(np.square(states).mean(axis=0), column_power(centred))
    linear = rotated(centred * even)
    usual = k.linear(g.op("Div", hidden, even), linear if exact else to_int8(linear))
    usual = g.op("Add", usual, g.op("MatMul", hidden, mean[:, None]))
    logits = g.op("Concat", usual, k.score(hidden, rows), axis=1)
    g.output("logits", logits)
    g.output("chance", g.op("ReduceMax", g.op("Softmax", logits), [1], keepdims=0))
    g.save(folder / bundle.GLANCE)


def write_shortlist(folder: Path, head: Floats, states: Floats, rank: int) -> None:
    factors = shortlist.low_rank(head, states, rank)
    k = Kernels()
    g = k.graph
    hidden = g.input("hidden", np.float32, ["states", head.shape[1]])
    reduced = g.op("MatMul", g.op("Sub", hidden, factors.mean), factors.projection)
    g.output("logits", k.packed_product(reduced, factors.rows, factors.bias))
    g.output("offset", g.op("MatMul", hidden, factors.offset))
    g.save(folder / bundle.SHORTLIST)
