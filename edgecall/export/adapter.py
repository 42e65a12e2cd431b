"""Merging a PEFT LoRA folder into a checkpoint's weights."""

import re
from collections import defaultdict
from collections.abc import Set
from pathlib import Path
from typing import Any

from edgecall.export.source import positive, read_json
from edgecall.export.tensors import Tensors
from edgecall.runtime.errors import Error
from edgecall.runtime.model.arrays import Floats
from edgecall.runtime.model.bundle import WORDS

ADAPTER_CONFIG = "adapter_config.json"

_MUST_BE_OFF = (
    "alora_invocation_tokens",
    "arrow_config",
    "fan_in_fan_out",
    "kasa_config",
    "layer_replication",
    "lora_bias",
    "target_parameters",
    "use_bdlora",
    "use_dora",
    "use_qalora",
)
# Other starts, such as PiSSA, rewrite the base weights, so that the adapter does not fit the original checkpoint.
_PLAIN_STARTS = (None, True, False, "eva", "gaussian", "mica", "nora", "orthogonal")
# A tensor's name: its module, then its part. A plain `weight` replaces the checkpoint's.
_NAME = re.compile(
    r"(?P<module>.+?)(\.token_adapter)?(\.base_layer)?\."
    r"(?P<part>lora_[AB](?=\.weight)|lora_embedding_[AB]|trainable_tokens_delta|weight)(\.weight)?"
)


class Adapter:
    def __init__(self, folder: Path) -> None:
        self._config = read_json(folder / ADAPTER_CONFIG)
        if (kind := self._config.get("peft_type")) != "LORA":
            raise Error(f"The adapter type {kind!r} is not supported. Use 'LORA', or merge it with PEFT first.")
        refused = [key for key in _MUST_BE_OFF if self._config.get(key)]
        if self._config.get("init_lora_weights") not in _PLAIN_STARTS:
            refused.append("init_lora_weights")
        if self._config.get("use_rslora") not in (None, True, False):  # "false", in quotes, would count as true
            refused.append("use_rslora")
        if refused:
            setting = f"{refused[0]}={self._config[refused[0]]!r:.60}"
            raise Error(f"The adapter setting {setting} is not supported. Merge the adapter with PEFT first.")
        self._tensors = Tensors([folder / "adapter_model.safetensors"])
        self._parts: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for name in self._tensors.names:
            if not (match := _NAME.fullmatch(name)):
                raise Error(f"The adapter's tensor {name} is not supported. Merge the adapter with PEFT first.")
            self._parts[match["module"]][match["part"]] = name

    def check_fits(self, modules: Set[str]) -> None:
        if strays := sorted(self._parts.keys() - modules):
            raise Error(f"The adapter changes {strays[0]}, which the checkpoint lacks. Export its own base model.")

    def rows(self, module: str) -> int | None:
        """How many rows the adapter's own copy of a weight has, if it brings one."""
        name = self._parts[module].get("weight")
        return len(self._tensors.read(name)) if name else None

    def unties(self, embedding: str, head: str) -> bool:
        """Whether the two may differ after merging. PEFT keeps trained token rows tied, and nothing else."""
        changed = self._parts[embedding].keys() | self._parts[head].keys()
        return bool(changed) and "trainable_tokens_delta" not in changed

    def merge(self, module: str, weight: Floats) -> Floats:
        parts = {part: self._tensors.read(name) for part, name in self._parts[module].items()}
        weight = parts.pop("weight", weight)
        try:
            if "trainable_tokens_delta" in parts:
                rows = self._config["trainable_token_indices"]
                weight[rows if isinstance(rows, list) else _for(module, rows, None)] = parts["trainable_tokens_delta"]
            if parts.keys() & {"lora_A", "lora_B"}:
                weight += self._scale(module, len(parts["lora_A"])) * parts["lora_B"] @ parts["lora_A"]
            if parts.keys() & {"lora_embedding_A", "lora_embedding_B"}:
                a, b = parts["lora_embedding_A"], parts["lora_embedding_B"]
                weight += a.T @ (self._scale(module, len(a)) * b.T)
        except (AttributeError, LookupError, ValueError, re.PatternError) as error:
            raise Error(f"The adapter does not fit {module} ({error!r}). Export its own base model.") from None
        return weight

    def _scale(self, module: str, rank: int) -> float:
        alpha = _for(module, self._config.get("alpha_pattern") or {}, self._config.get("lora_alpha"))
        divisor: float = rank**0.5 if self._config.get("use_rslora") else rank
        return positive(alpha, "lora_alpha", ADAPTER_CONFIG) / divisor


def read_words(folder: Path) -> dict[str, dict[str, float]]:
    """Those that `edgecall tune` found for each tool. Other trainers write none."""
    words = read_json(path) if (path := folder / WORDS).exists() else {}
    for tool, own in words.items():
        if not (
            isinstance(own, dict) and all(isinstance(each, int | float) and 0 <= each <= 1 for each in own.values())
        ):
            raise Error(f"In {path}, {tool!r:.60} must map words to weights from 0 to 1. Mend the file, or remove it.")
    return words


def _for(module: str, patterns: dict[str, Any], default: Any) -> Any:
    """The value of the first pattern that matches the end of the module's full name, as PEFT chooses it."""
    return next(
        (value for key, value in patterns.items() if re.fullmatch(rf"(.*\.)?({key})", f"model.{module}")), default
    )
