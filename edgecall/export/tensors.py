"""Reading safetensors files as float32."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (importing it teaches numpy, and so safetensors, bfloat16)
import numpy as np
from safetensors import SafetensorError, safe_open

from edgecall.runtime.errors import Error
from edgecall.runtime.model.arrays import Floats

_WRAPPERS = re.compile(r"^(base_model\.)?(model\.)*")


class Tensors:
    """The tensors of some files, named without the `model.` and `base_model.` that wrapping classes add."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._places: dict[str, tuple[Path, str]] = {}
        for path in paths:
            stored = _open(path).keys()
            self._places |= {_WRAPPERS.sub("", name): (path, name) for name in stored}
        self.names = frozenset(self._places)
        self.modules = frozenset(name.removesuffix(".weight") for name in self.names)

    def read(self, name: str) -> Floats:
        if name not in self._places:
            raise Error(f"The tensor {name} is missing. Check that the folder is whole and matches its config.")
        path, stored = self._places[name]
        file = _open(path)
        if (kind := file.get_slice(stored).get_dtype()) not in ("BF16", "F16", "F32"):
            raise Error(f"{stored} is {kind}, which is not supported. Save the weights as bf16, fp16 or fp32.")
        values: Floats = file.get_tensor(stored).astype(np.float32, copy=False)
        if not np.isfinite(values.sum()):
            raise Error(f"{stored} holds NaN or infinity, as training in fp16 leaves it. Train in bf16 or fp32.")
        return values


def _open(path: Path) -> Any:
    try:
        return safe_open(path, "numpy")
    except (OSError, SafetensorError) as error:
        raise Error(f"Cannot read {path}: {error}. Copy or download it again.") from None
