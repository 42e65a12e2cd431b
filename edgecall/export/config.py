"""A transformers 4 or 5 config.json as the few facts that shape the network."""

from dataclasses import dataclass
from typing import Any

from edgecall.export.source import positive
from edgecall.runtime.errors import Error
from edgecall.runtime.model.manifest import Attention, Geometry

# What transformers assumes for a key that the file leaves out.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "gemma3_text": {
        "hidden_activation": "gelu_pytorch_tanh",
        "head_dim": 256,
        "max_position_embeddings": 131072,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "query_pre_attn_scalar": 256,
        "rope_local_base_freq": 1e4,
        "rope_theta": 1e6,
        "sliding_window": 4096,
        "sliding_window_pattern": 6,
        "tie_word_embeddings": True,
        "vocab_size": 262208,
    },
    "llama": {"hidden_act": "silu", "max_position_embeddings": 2048, "rope_theta": 1e4, "tie_word_embeddings": False},
}
_MUST_BE_OFF = (
    "attention_bias",
    "attn_logit_softcapping",
    "final_logit_softcapping",
    "mlp_bias",
    "quantization_config",
    "rope_interleaved",
    "use_bidirectional_attention",
)
_SLIDING, _FULL = "sliding_attention", "full_attention"


@dataclass(frozen=True)
class Config:
    geometry: Geometry
    gemma: bool  # else Llama
    intermediate_size: int
    epsilon: float
    attention_scale: float
    tied: bool


def read_config(given: dict[str, Any]) -> Config:
    kind = given.get("model_type")
    if not isinstance(kind, str) or kind not in _DEFAULTS:
        raise Error(f"The architecture {kind!r} is not supported. Use a {' or '.join(_DEFAULTS)} checkpoint.")
    values = _DEFAULTS[kind] | {key: value for key, value in given.items() if value is not None}
    gemma = kind == "gemma3_text"
    activation = "hidden_activation" if gemma else "hidden_act"
    for key, wanted in (dict.fromkeys(_MUST_BE_OFF, False) | {activation: _DEFAULTS[kind][activation]}).items():
        if (values.get(key) or False) != wanted:
            raise _unsupported(key, values[key])
    try:
        geometry = _geometry(values, gemma)
        return Config(
            geometry,
            gemma,
            _size(values, "intermediate_size"),
            _number(values, "rms_norm_eps", 1e-6),
            (_number(values, "query_pre_attn_scalar") if gemma else geometry.head_size) ** -0.5,
            bool(values["tie_word_embeddings"]),
        )
    except (AttributeError, KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        raise Error(f"config.json has a missing or wrong setting: {error!r}. Save the checkpoint again.") from None


def _unsupported(key: str, value: object) -> Error:
    return Error(f"The setting {key}={value!r} in config.json is not supported. Use a checkpoint without it.")


def _number(values: dict[str, Any], key: str, default: float | None = None) -> float:
    return float(positive(values.get(key, default), key, "config.json"))


def _size(values: dict[str, Any], key: str, default: int | None = None) -> int:
    if not (size := _number(values, key, default)).is_integer():
        raise _unsupported(key, size)
    return int(size)


def _geometry(values: dict[str, Any], gemma: bool) -> Geometry:
    count, heads, hidden = (_size(values, key) for key in ("num_hidden_layers", "num_attention_heads", "hidden_size"))
    if heads % (kv_heads := _size(values, "num_key_value_heads", heads)):
        raise _unsupported("num_key_value_heads", kv_heads)
    types = [_FULL] * count
    if gemma:
        period = values.get("_sliding_window_pattern", values["sliding_window_pattern"])
        types = values.get("layer_types") or [_SLIDING if (i + 1) % period else _FULL for i in range(count)]
    if len(types) != count or set(types) - {_SLIDING, _FULL}:
        raise _unsupported("layer_types", types)
    attention = tuple(
        Attention(
            layers=tuple(index for index, other in enumerate(types) if other == kind),
            window=_size(values, "sliding_window") if kind == _SLIDING else None,
            rope_base=_rope_base(values, kind),
        )
        for kind in dict.fromkeys(types)
    )
    return Geometry(
        vocabulary_size=_size(values, "vocab_size"),
        hidden_size=hidden,
        heads=heads,
        kv_heads=kv_heads,
        head_size=_size(values, "head_dim", hidden // heads),
        context=_size(values, "max_position_embeddings"),
        attention=attention,
    )


def _rope_base(values: dict[str, Any], kind: str) -> float:
    base = _number(values, "rope_local_base_freq" if kind == _SLIDING else "rope_theta")
    for key in ("rope_parameters", "rope_scaling"):  # transformers 5 reads both
        rope = values.get(key, {})
        rope = rope.get(kind, rope if kind == _FULL else {})  # settings that name no kind are the full layers'
        if rope.get("rope_type", rope.get("type", "default")) != "default" or rope.get("partial_rotary_factor", 1) != 1:
            raise _unsupported(key, rope)
        base = _number(rope, "rope_theta", base)
    return base
