"""Rotations that spread an outlier over many channels, so that one scale suits them all."""

import numpy as np

from edgecall.runtime.model.arrays import Floats


def hadamard(size: int) -> Floats:
    """The symmetric, orthogonal Hadamard matrix of a size that is a power of two."""
    index = np.arange(size)
    signs = np.where(np.bitwise_count(index[:, None] & index) % 2, -1, 1)
    matrix: Floats = (signs / size**0.5).astype(np.float32)
    return matrix


BLOCK = hadamard(32)  # applied at run time; a wider one costs more than it saves


def rotate(x: Floats, block: Floats = BLOCK) -> Floats:
    """`x` with each run of `len(block)` channels of its last axis rotated."""
    turned: Floats = (x.reshape(-1, len(block)) @ block).reshape(x.shape)
    return turned
