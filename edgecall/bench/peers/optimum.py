"""optimum's ONNX export, stepped by hand: `generate` adds Python's time to each token and keeps no prompt cache."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

import onnxruntime as ort
import torch
from optimum.onnxruntime import ORTModelForCausalLM

from edgecall.bench.peers.base import Peer

_CHUNK = 512  # the graph gives logits for every token: 1 MB each with Gemma's vocabulary


class Runtime(Peer):
    version = f"optimum-onnx {version('optimum-onnx')}, onnxruntime {ort.__version__}"

    def __init__(self, model: str, threads: int, context: int, rewinds: bool) -> None:
        super().__init__()
        torch.set_num_threads(1)  # its idle threads would spin against onnxruntime's
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        self._model = ORTModelForCausalLM.from_pretrained(model, session_options=options, use_io_binding=False)
        self._past: Any = None

    def resume(self, kept: int, ids: Sequence[int]) -> Iterator[int]:
        layers = self._past if kept else ()
        self._past = tuple(tuple(part[:, :, :kept].contiguous() for part in layer) for layer in layers) or None
        while True:
            for chunk in torch.tensor([ids]).split(_CHUNK, dim=1):
                kept += chunk.shape[1]
                output = self._model(chunk, torch.ones(1, kept, dtype=torch.long), self._past, use_cache=True)
                self._past = output.past_key_values
            ids = [int(output.logits[0, -1].numpy().argmax())]
            yield ids[0]
