"""Symmetric 8-bit rounding, with a scale for each row."""

import numpy as np

from edgecall.quant.weights import Dense, Int8


def to_int8(linear: Dense, *, paired: bool = True) -> Int8:
    """With `paired`, each two neighbours also sum to at most 128, which costs under half a bit.

    x86 without VNNI adds two neighbouring products in 16 bits, and clips the sum. 255 * 128 still fits, so such a
    matrix gives the exact result on every CPU. A table that is only read row by row has no need of it.
    """
    weight = linear.weight
    parts = [weight, np.add.reduceat(weight, range(0, linear.inputs, 2), axis=1)] if paired else [weight]
    scales = np.max([(part.max(axis=1), -part.min(axis=1)) for part in parts], axis=(0, 1)) / 127 + np.float32(1e-30)
    rounded = weight / scales[:, None]
    return Int8(np.rint(rounded, out=rounded).astype(np.int8), scales, linear.rotated)
