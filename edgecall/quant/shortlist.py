"""The two small stand-ins for the head that `runtime.model.head` uses."""

from dataclasses import dataclass

import numpy as np

from edgecall.quant.weights import Int4
from edgecall.runtime.model.arrays import Floats, Ints

RANK = 256
FREQUENT = 4096
_STEP = 0.335  # of the standard deviation: the best step for 16 levels of a bell curve


@dataclass(frozen=True)
class LowRank:
    """logits ≈ (hidden - mean) @ projection @ rows.T + bias + hidden @ offset"""

    mean: Floats
    projection: Floats  # [hidden, rank]
    rows: Int4  # [vocabulary, rank]
    bias: Floats
    offset: Floats  # [hidden]: the mean row, which moves all logits alike


def low_rank(head: Floats, states: Floats) -> LowRank:
    """The best approximation for hidden states that vary as `states` do."""
    rank = min(RANK, 1 << head.shape[1].bit_length() - 1)
    mean, offset = states.mean(axis=0), head.mean(axis=0)
    covariance = np.cov(states.T)
    variances, axes = np.linalg.eigh(covariance + np.diag(0.05 * covariance.diagonal() + 1e-8))
    colour = axes * np.sqrt(variances)  # turns white noise into hidden states
    scatter = (head.T @ head).astype(np.float64) - len(head) * np.outer(offset, offset)
    strengths, directions = (part[..., -rank:] for part in np.linalg.eigh(colour.T @ scatter @ colour))
    # Both factors are rounded, so they share the strengths, and a rotation makes their channels alike.
    share = np.maximum(strengths / strengths[-1], 1e-12) ** 0.25
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((rank, rank)))[0]
    to_rows = (colour @ directions / share @ rotation).astype(np.float32)
    projection = (axes / np.sqrt(variances) @ directions * share @ rotation).astype(np.float32)
    rows = head @ to_rows - offset @ to_rows
    scales = _STEP * rows.std(axis=1, keepdims=True) + np.float32(1e-30)
    codes = np.clip(np.rint(rows / scales) + 8, 0, 15).astype(np.uint8)
    return LowRank(mean, projection, Int4(codes, scales), head @ mean - offset @ mean, offset)


def ranking(head: Floats, states: Floats, always: list[int]) -> Ints:
    """All tokens: `always` first, then by how much probability the model gives them over `states`."""
    mass = np.zeros(len(head), np.float32)
    for batch in np.array_split(states[::4], len(states) // 1024 + 1):
        logits = batch @ head.T
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        mass += np.sqrt(chances / chances.sum(axis=1, keepdims=True)).sum(axis=0)  # the root favours breadth
    mass[always] = np.inf
    return mass.argsort(kind="stable")[::-1].astype(np.int32)
