"""Rounding a matrix column by column, so that later columns make up for the errors of earlier ones (GPTQ)."""

from collections.abc import Callable

import numpy as np

from edgecall.quant.rotation import rotate
from edgecall.runtime.model.arrays import Floats

_RUN = 16  # columns that are corrected with one matrix product
_FLOOR = 1 / 15  # of the mean power, for a channel that calibration hardly saw


def feedback(moments: Floats, damping: float, *, rotated: bool = False) -> Floats:
    """[inputs, inputs], lower triangular: how much of each earlier column's error to add to each column.

    `moments` is the summed outer product of the inputs, before any rotation. A little text shows correlations that are
    only chance, so each channel is given noise of its own: `damping` times its power.
    """
    power = moments.diagonal().astype(np.float64)
    damped = moments + np.diag(damping * (power + _FLOOR * power.mean()) + 1e-30)
    if rotated:
        damped = rotate(rotate(damped).T)
    factor = np.linalg.cholesky(damped[::-1, ::-1])[::-1, ::-1]
    return np.tril((factor / factor.diagonal()).T, -1).astype(np.float32, order="C")


def round_columns(columns: Floats, carried: Floats, shares: Floats, nearest: Callable[[Floats], Floats]) -> Floats:
    """`columns`, [inputs, outputs], rounded by `nearest`. `carried` is the feedback from any columns before these."""
    rounded, errors = np.empty_like(columns), np.empty_like(columns)
    for start in range(0, len(columns), _RUN):
        run = slice(start, start + _RUN)
        wanted = columns[run] + carried[run] + shares[run, :start] @ errors[:start]
        for index, column in enumerate(wanted, start):
            rounded[index] = nearest(column + shares[index, start:index] @ errors[start:index])
            errors[index] = columns[index] - rounded[index]
    return rounded
