"""The two small stand-ins for the head that `runtime.model.head` uses."""

from dataclasses import dataclass

import numpy as np

from edgecall.quant.weights import Int4
from edgecall.runtime.model.arrays import Floats, Ints

RANK = 256
FREQUENT = 4096
_NARROW = 640  # the widest hidden state that half the rank is known to serve
_STEP = 0.335  # of the standard deviation: the best step for 16 levels of a bell curve


@dataclass(frozen=True)
class LowRank:
    """logits ≈ (hidden - mean) @ projection @ rows.T + bias + hidden @ offset"""

    mean: Floats
    projection: Floats  # [hidden, rank]
    rows: Int4  # [vocabulary, rank]
    bias: Floats
    offset: Floats  # [hidden]: the mean row, which moves all logits alike


def rank_for(hidden_size: int, *, frugal: bool) -> int:
    """Beside a small network at 4 bits, the full rank would be a third of the weights in memory, so it is halved."""
    most = RANK // 2 if frugal and hidden_size <= _NARROW else RANK
    return min(most, 1 << hidden_size.bit_length() - 1)


def low_rank(head: Floats, states: Floats, rank: int) -> LowRank:
    """The best approximation for hidden states that vary as `states` do."""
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
    rows = head @ to_rows
    rows -= offset @ to_rows
    scales = _STEP * np.sqrt(np.vecdot(rows, rows) / rank)[:, None] + np.float32(1e-30)
    rows /= scales  # in place: these are the export's largest arrays
    codes = (np.rint(rows, out=rows).clip(-8, 7, out=rows).astype(np.int8) + 8).view(np.uint8)
    return LowRank(mean, projection, Int4(codes, scales), head @ mean - offset @ mean, offset)


def ranking(head: Floats, states: Floats, always: list[int]) -> Ints:
    """All tokens: `always` first, then by how much probability the model gives them over `states`."""
    mass = np.zeros(len(head), np.float32)
    for batch in np.array_split(states[::4], len(states) // 1024 + 1):
        for logits in batch @ head.T:
            roots = np.exp((logits - logits.max()) / 2)  # of the chances: the root favours breadth
            mass += roots / np.linalg.norm(roots)
    mass[always] = np.inf
    return mass.argsort(kind="stable")[::-1].astype(np.int32)
