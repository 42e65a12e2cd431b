"""Symmetric 8-bit rounding, with a scale for each row."""

import numpy as np

from edgecall.quant.weights import Dense, Int8


def to_int8(linear: Dense) -> Int8:
    weight = linear.weight
    scales = np.maximum(weight.max(axis=1), -weight.min(axis=1)) / 127 + np.float32(1e-30)
    rounded = weight / scales[:, None]
    return Int8(np.rint(rounded, out=rounded).astype(np.int8), scales, linear.rotated)
