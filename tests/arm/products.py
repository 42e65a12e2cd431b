"""Each kind of quantised product that a bundle holds, as a graph of its own, with inputs and the true results."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from edgecall.export.kernels import Kernels
from edgecall.export.portable import mark_outliers
from edgecall.quant.int8 import to_int8
from edgecall.quant.shortlist import RANK
from edgecall.quant.weights import Body, Dense, Int4, Layer, block_sizes
from edgecall.runtime.model.session import open_session

INPUTS, OUTPUTS = 640, 3072  # an odd number of the largest blocks, whose zeros then need padding
WEIGHTS = INPUTS * OUTPUTS


class Product(NamedTuple):
    graph: Path
    calls: list[dict]
    expected: list[np.ndarray]


def activations(random):
    """One row, for a kernel of its own; then several, with a row of zeros, one at full range, and unlike sizes."""
    many = random.standard_normal((5, INPUTS), np.float32) * np.float32([[1], [0], [1], [1e4], [1e-4]])
    many[2] = 3
    return [random.standard_normal((1, INPUTS), np.float32), many]


def signed(random, *shape):
    return random.integers(-127, 128, shape, np.int8)


def scales_of(random, *shape):
    return random.uniform(0.5, 1.5, shape).astype(np.float32)


def int8(k, x, random, paired=True):
    linear = to_int8(Dense(signed(random, OUTPUTS, INPUTS) * scales_of(random, OUTPUTS, 1)), paired=paired)
    return k.linear(x, linear), {}, lambda rows: rows @ linear.weight.T * linear.scales


def int4(k, x, random, block, inputs=INPUTS, zeros=False, bias=None):
    codes, scales = random.integers(0, 16, (OUTPUTS, inputs), np.uint8), scales_of(random, OUTPUTS, inputs // block)
    scales *= random.choice([-1, 1], scales.shape)
    linear = Int4(codes, scales, zeros=random.integers(5, 11, scales.shape, np.uint8) if zeros else None)
    weight = (codes - (linear.zeros.repeat(block, axis=1) * 1.0 if zeros else 8.0)) * scales.repeat(block, axis=1)
    return (
        k.packed_product(x, linear, bias),
        {},
        lambda rows: rows[:, :inputs] @ weight.T + (bias if bias is not None else 0),
    )


def shortlist(k, x, random):
    x = k.graph.split(x, 1, RANK, INPUTS - RANK)[0]
    return int4(k, x, random, RANK, RANK, bias=100 * scales_of(random, OUTPUTS))


def outlier(k, x, random):
    """The first channel is huge and the weights ignore it, so all that it does is to coarsen the rounding."""
    codes, gains = random.integers(0, 16, (OUTPUTS, INPUTS), np.uint8), np.ones(INPUTS, np.float32)
    codes[:, 0], gains[0] = 8, 300
    linear = Int4(codes, np.ones((OUTPUTS, INPUTS // 32), np.float32))
    return k.linear(k.graph.op("Mul", x, gains), linear), {}, lambda rows: rows @ (codes - 8.0).T


def cached(k, random, is_key):
    """A cache as the network's own rounding leaves it, from entries that fill their range."""
    rounding, shape = Kernels(), (1, OUTPUTS, INPUTS) if is_key else (1, INPUTS, OUTPUTS)
    codes, _ = rounding.to_int8(rounding.graph.input("x", np.float32, shape), np.array([is_key]))
    rounding.graph.output("codes", codes, np.int8)
    with TemporaryDirectory() as folder:
        rounding.graph.save(path := Path(folder, "rounding.onnx"))
        (codes,) = open_session(path, 1).run(None, {"x": signed(random, *shape).astype(np.float32)})
    feeds = {"cache": codes.swapaxes(1, 2).copy() if is_key else codes, "scales": scales_of(random, 1, 1, shape[1])}
    return feeds, [k.graph.input(name, array.dtype, array.shape) for name, array in feeds.items()]


def keys(k, x, random):
    feeds, inputs = cached(k, random, is_key=True)
    scores = k.score_cache(k.graph.reshape(x, 1, -1, INPUTS), *inputs)
    return scores, feeds, lambda rows: rows @ feeds["cache"] * feeds["scales"]


def values(k, x, random):
    feeds, inputs = cached(k, random, is_key=False)
    mixed = k.mix_cache(k.graph.reshape(k.graph.op("Abs", x), 1, -1, INPUTS), *inputs)
    return mixed, feeds, lambda rows: abs(rows) * feeds["scales"] @ feeds["cache"]


def control(k, x, random):
    """8-bit MatMulNBits, which no bundle uses, since a CPU without dot products has no kernel for it."""
    codes = random.integers(0, 256, (OUTPUTS, INPUTS // 32, 32), np.uint8)
    scales = scales_of(random, *codes.shape[:2])
    sizes = {"K": INPUTS, "N": OUTPUTS, "block_size": 32}
    product = k.graph.op("com.microsoft.MatMulNBits", x, codes, scales, bits=8, accuracy_level=4, **sizes)
    return product, {}, lambda rows: rows @ ((codes - 128.0) * scales[..., None]).reshape(OUTPUTS, -1).T


INTEGER = {"int8": int8, "keys": keys, "values": values}
PACKED = {
    **{f"int4 by {block}": partial(int4, block=block) for block in block_sizes(INPUTS)},
    "int4 with zeros": partial(int4, block=128, zeros=True),
    "shortlist": shortlist,
}
OTHERS = {"control": control, "outlier": outlier, "unmarked outlier": outlier, "unpaired": partial(int8, paired=False)}


def product(make, graph):
    k, random = Kernels(), np.random.default_rng(0)
    result, feeds, truth = make(k, k.graph.input("x", np.float32, ["rows", INPUTS]), random)
    k.graph.output("y", result)
    k.graph.save(graph)
    rows = activations(random)
    return Product(graph, [feeds | {"x": x} for x in rows], [truth(x.astype(float)) for x in rows])


def write(folder):
    kinds = INTEGER | PACKED | OTHERS
    products = {name: product(make, folder / f"{name}.onnx") for name, make in kinds.items()}
    unrotated = Int4(None, None)
    mark_outliers(
        products["outlier"].graph, Body((Layer(None, unrotated, unrotated, None, unrotated, unrotated),), None)
    )
    return products


def readers(graphs):
    """Each way in which these graphs read a quantised matrix."""
    return {
        (node.op_type, place, *map(node.attributes.get_int, ("bits", "block_size", "accuracy_level")))
        for graph in graphs
        for node in ir.load(graph).graph
        for place, value in enumerate(node.inputs)
        if value and value.dtype and value.dtype.is_integer() and value.dtype.bitwidth <= 8
        if value.shape and len(value.shape) > 1
    }
