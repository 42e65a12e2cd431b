"""A checkpoint in transformers, at fp32."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from edgecall.bench.encoder import Encoder
from edgecall.runtime.errors import Error
from edgecall.runtime.model.arrays import Floats
from edgecall.runtime.wire.formats import TRIGGER


class Reference(Encoder):
    """Under our agent it gets the token ids that `bundle` would."""

    version = f"transformers {transformers.__version__}"

    def __init__(self, checkpoint: Path, bundle: Path) -> None:
        super().__init__(bundle)
        transformers.logging.disable_progress_bar()
        try:
            self._theirs = transformers.AutoTokenizer.from_pretrained(checkpoint)
            self._model = transformers.AutoModelForCausalLM.from_pretrained(
                checkpoint, dtype=torch.float32, use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise Error(f"transformers cannot load {checkpoint}: {error} Give a whole checkpoint.") from error
        self._model.generation_config = transformers.GenerationConfig()  # greedy, whatever the checkpoint prefers
        self.vocabulary_size: int = self._model.config.vocab_size
        self.templated = self.native and bool(self._theirs.chat_template)  # other models' tool format is our own

    def template(self, request: str, tools: Sequence[dict[str, Any]]) -> str:
        """The prompt that the checkpoint's chat template renders."""
        messages = [{"role": "developer", "content": TRIGGER}, {"role": "user", "content": request}]
        return str(self._theirs.apply_chat_template(messages, tools=tools, add_generation_prompt=True, tokenize=False))

    def ids(self, text: str) -> list[int]:
        """By the checkpoint's own tokenizer."""
        return list(self._theirs.encode(text, add_special_tokens=False))

    def logits(self, ids: list[int]) -> Floats:
        """[tokens, vocabulary]"""
        with torch.inference_mode():
            logits: Floats = self._model(torch.tensor([ids])).logits[0].numpy()
        return logits

    def generate(self, ids: list[int], max_tokens: int, stops: list[int]) -> list[int]:
        given = torch.tensor([ids])
        settings = {"max_new_tokens": max_tokens, "eos_token_id": stops, "pad_token_id": stops[0]}
        written = self._model.generate(given, attention_mask=torch.ones_like(given), **settings)
        return list(written[0, len(ids) :].tolist())
