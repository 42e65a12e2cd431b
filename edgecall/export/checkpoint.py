"""A checkpoint's tensors as the network's weights."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from edgecall.export.adapter import ADAPTER_CONFIG, Adapter, read_words
from edgecall.export.config import Config, read_config
from edgecall.export.source import locate, read_json
from edgecall.export.tensors import Tensors
from edgecall.export.vocabulary import Tokens, convert
from edgecall.quant.weights import Body, Dense, Layer
from edgecall.runtime.errors import Error
from edgecall.runtime.model.arrays import Floats
from edgecall.runtime.model.paths import as_path

EMBEDDING, HEAD = "embed_tokens", "lm_head"


def _settings(source: str) -> dict[str, Any]:
    folder = locate(source, ["config.json", ADAPTER_CONFIG])
    if (folder / ADAPTER_CONFIG).exists() and not (folder / "config.json").exists():
        raise Error(f"{source} is an adapter. Export its base model, and give the adapter's folder with --adapter.")
    return read_json(folder / "config.json")


class Checkpoint:
    """A Hugging Face checkpoint, with a LoRA adapter merged into whatever is read from it."""

    def __init__(self, source: str, adapter: Path | None = None) -> None:
        # The configs come first, so that an unsupported model is refused before its weights are downloaded.
        settings = _settings(source)
        self._adapter = Adapter(adapter) if adapter else None
        self.words = read_words(adapter) if adapter else {}
        if self._adapter and (rows := self._adapter.rows(EMBEDDING)):
            settings["vocab_size"] = rows  # it may have been resized for training
        self.config: Config = read_config(settings)
        self.folder = locate(source, ["*.json", "model*.safetensors", "LICENSE*"])
        self.name = self.folder.resolve().name if as_path(source).is_dir() else source
        self._tensors = Tensors(self._shards())
        if self._adapter:
            self._adapter.check_fits(self._tensors.modules | {HEAD})
        # An adapter that adds control tokens brings its own tokenizer.
        folder = adapter if adapter and (adapter / "tokenizer.json").exists() else self.folder
        tokenizer = folder / "tokenizer.json"
        generation = self.folder / "generation_config.json"
        stops = [file.get("eos_token_id") for file in (settings, read_json(generation) if generation.exists() else {})]
        ends = [token for stop in stops for token in (stop if isinstance(stop, list) else [stop]) if token is not None]
        try:
            self.tokens: Tokens = convert(read_json(tokenizer), self.config.geometry.vocabulary_size, ends)
        except (KeyError, TypeError, ValueError) as error:
            raise Error(f"{tokenizer} has a missing or wrong entry: {error!r}. Save the tokenizer again.") from None

    def _shards(self) -> Iterable[Path]:
        index = self.folder / "model.safetensors.index.json"
        if (single := self.folder / "model.safetensors").exists():
            return [single]
        if index.exists():
            if not isinstance(places := read_json(index).get("weight_map"), dict):
                raise Error(f"{index} has no weight_map. Save the checkpoint with `save_pretrained`.")
            return [self.folder / name for name in sorted(set(map(str, places.values())))]
        raise Error(f"{self.folder} has no model.safetensors. Save the checkpoint with `save_pretrained`.")

    def _read(self, module: str, *shape: int, stored_as: str | None = None) -> Floats:
        weight = self._tensors.read(f"{stored_as or module}.weight")
        if self._adapter:
            weight = self._adapter.merge(module, weight)
        if weight.shape != shape:
            raise Error(f"{module} has shape {weight.shape}, but config.json implies {shape}. Mend config.json.")
        return weight

    def tables(self) -> tuple[Floats, Floats]:
        """The embedding and the head, each [vocabulary, hidden]. They are one object where they are equal."""
        shape = self.config.geometry.vocabulary_size, self.config.geometry.hidden_size
        embedding = self._read(EMBEDDING, *shape)
        shared = self.config.tied and HEAD not in self._tensors.modules
        if shared and not (self._adapter and self._adapter.unties(EMBEDDING, HEAD)):
            return embedding, embedding
        head = self._read(HEAD, *shape, stored_as=EMBEDDING if shared else HEAD)
        return embedding, embedding if np.array_equal(head, embedding) else head

    def body(self) -> Body[Dense]:
        geometry = self.config.geometry
        layers = tuple(self._layer(f"layers.{index}.") for index in range(geometry.layers))
        return Body(layers, self._gain("norm", geometry.hidden_size))

    def _gain(self, module: str, size: int) -> Floats:
        return self._read(module, size) + np.float32(self.config.gemma)  # Gemma stores each gain less one

    def _layer(self, at: str) -> Layer[Dense]:
        config, geometry = self.config, self.config.geometry
        hidden, size, inner = geometry.hidden_size, geometry.head_size, config.intermediate_size
        heads = {"q": geometry.heads, "k": geometry.kv_heads, "v": geometry.kv_heads}
        qkv = {part: self._read(f"{at}self_attn.{part}_proj", count * size, hidden) for part, count in heads.items()}
        scale = np.float32(config.attention_scale)
        post_attention = self._gain(f"{at}post_attention_layernorm", hidden)
        if config.gemma:
            q, k = (np.tile(self._gain(f"{at}self_attn.{part}_norm", size), (heads[part], 1)) for part in "qk")
            gains = {
                "qk_norm": np.concatenate([q * scale, k]),
                "post_attention_layernorm": post_attention,
                "pre_feedforward_layernorm": self._gain(f"{at}pre_feedforward_layernorm", hidden),
                "post_feedforward_layernorm": self._gain(f"{at}post_feedforward_layernorm", hidden),
            }
        else:
            qkv["q"] *= scale
            gains = {"pre_feedforward_layernorm": post_attention}  # Llama's one norm between the blocks
        return Layer(
            input_layernorm=self._gain(f"{at}input_layernorm", hidden),
            qkv_proj=Dense(np.concatenate(list(qkv.values()))),
            o_proj=Dense(self._read(f"{at}self_attn.o_proj", hidden, geometry.heads * size)),
            gate_up_proj=Dense(
                np.concatenate([self._read(f"{at}mlp.{p}_proj", inner, hidden) for p in ("gate", "up")])
            ),
            down_proj=Dense(self._read(f"{at}mlp.down_proj", hidden, inner)),
            **gains,
        )
