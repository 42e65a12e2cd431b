"""onnxruntime-genai, with one generator that is rewound to the shared prefix."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai as og

from edgecall.bench.peers.base import Peer

og.disable_telemetry_events()


class Runtime(Peer):
    version = f"onnxruntime-genai {og.__version__}"

    def __init__(self, model: str, threads: int, context: int, rewinds: bool) -> None:
        super().__init__()
        decoder: dict[str, Any] = {"session_options": {"intra_op_num_threads": threads}}
        window = json.loads(Path(model, "genai_config.json").read_bytes())["model"]["decoder"].get("sliding_window")
        if window:
            context = max(context, window["window_size"])  # it refuses a cache that is smaller
        if window and rewinds:
            decoder["sliding_window"] = window | {"cache_slack": context}
        config = og.Config(model)
        # The caller decides where to stop, so only padding ends a sequence.
        config.overlay(json.dumps({"model": {"decoder": decoder, "eos_token_id": [0]}}))
        self._model = og.Model(config)
        self._params = og.GeneratorParams(self._model)
        self._params.set_search_options(do_sample=False, max_length=context)
        self._generator: Any = None

    def resume(self, kept: int, ids: Sequence[int]) -> Iterator[int]:
        if kept:
            self._generator.rewind_to(kept)
        else:  # a cache cut to the window cannot be rewound, even to nothing
            self._generator = og.Generator(self._model, self._params)
        return self._tokens(ids)

    def _tokens(self, ids: Sequence[int]) -> Iterator[int]:
        self._generator.append_tokens(np.array(ids, np.int32))
        while True:
            self._generator.generate_next_token()
            yield int(self._generator.get_next_tokens()[0])
