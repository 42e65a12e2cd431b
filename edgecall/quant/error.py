"""How far one model's predictions are from another's."""

import numpy as np

from edgecall.runtime.model.arrays import Floats


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    normalised: Floats = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return normalised


def kl_divergence(reference: Floats, other: Floats) -> Floats:
    """KL(reference ‖ other) in nats for each row of logits."""
    rows = ((log_softmax(p), log_softmax(q)) for p, q in zip(reference, other, strict=True))
    return np.array([max(0.0, (np.exp(p) * (p - q)).sum()) for p, q in rows])
