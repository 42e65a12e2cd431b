"""What transformers and PEFT compute, as `make.py` recorded it."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import tiny
from safetensors.numpy import save_file

LENGTHS = (1, 511, 512, 513, 1100)
TINY_IDS = np.random.RandomState(0).randint(0, tiny.VOCABULARY, max(LENGTHS)).tolist()
ADAPTER_IDS = list(range(2, 40))  # these include the tokens whose rows an adapter trains
FOLDER = Path(__file__).parent


@cache
def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_bytes())


def summary(logits):
    """What is kept of one position: its best token, the log of the sum that softmax divides by, and some logits."""
    logits = np.asarray(logits, np.float64)
    some = [logits.max(), np.logaddexp.reduce(logits), *logits[:8], *logits[8 :: len(logits) // 16]]
    return [int(logits.argmax()), *np.round(some, 4).tolist()]


def assert_matches(logits, expected):
    best, *values = summary(logits)
    np.testing.assert_allclose(values, expected[1:], atol=2e-3, rtol=0)
    assert best == expected[0]


def write_adapter(folder, name, **settings):
    """The folder that PEFT saved for a recorded adapter, with its config changed by `settings`."""
    adapter = recorded("adapters")[name]
    base = tiny.weights(tiny.CONFIGS[adapter["base"]])
    tensors = {}
    for saved, (origin, shape, transposed) in adapter["tensors"].items():
        values = base[origin] if origin in base else trained(origin, shape)
        tensors[saved] = np.ascontiguousarray(values.T if transposed else values)
    folder.mkdir()
    (folder / "adapter_config.json").write_text(json.dumps(adapter["config"] | settings))
    save_file(tensors, folder / "adapter_model.safetensors")
    return folder


def trained(name, shape):
    """Stands for what training left in a parameter."""
    return tiny.seeded(name, shape, 1 / 4)
