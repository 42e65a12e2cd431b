"""llama.cpp through its C API, set up as llama-server would be. Python adds two calls and one argmax a token."""

import ctypes
import os
from collections.abc import Iterator, Sequence

import llama_cpp as lib
import numpy as np

from edgecall.bench.peers.base import Peer
from edgecall.runtime.errors import Error

_BATCH = 2048
_silence = lib.llama_log_callback(lambda level, text, data: None)


class Runtime(Peer):
    def __init__(self, model: str, threads: int, context: int, rewinds: bool) -> None:
        super().__init__()
        lib.llama_log_set(_silence, None)
        lib.llama_backend_init()
        loading = lib.llama_model_default_params()
        loading.n_gpu_layers = 0
        weights = lib.llama_model_load_from_file(os.fsencode(model), loading)
        if not weights:
            raise Error(f"It cannot load {model}. Convert the model to GGUF again.")
        params = lib.llama_context_default_params()
        params.n_ctx, params.n_batch = context, _BATCH
        params.n_threads = params.n_threads_batch = threads
        params.flash_attn_type = lib.LLAMA_FLASH_ATTN_TYPE_ENABLED
        params.swa_full = rewinds  # a cache cut to the window cannot go back to the end of the tools
        params.no_perf = True
        self._context = lib.llama_init_from_model(weights, params)
        if not self._context:
            raise Error(f"It cannot make a context of {context} tokens. Free some memory.")
        self._vocabulary = lib.llama_vocab_n_tokens(lib.llama_model_get_vocab(weights))
        self.version = f"llama-cpp-python {lib.__version__}"
        self.build = lib.llama_print_system_info().decode().strip(" |")

    def resume(self, kept: int, ids: Sequence[int]) -> Iterator[int]:
        lib.llama_memory_seq_rm(lib.llama_get_memory(self._context), 0, kept, -1)
        while True:
            for start in range(0, len(ids), _BATCH):
                batch = _array(ids[start : start + _BATCH])
                if status := lib.llama_decode(self._context, lib.llama_batch_get_one(batch, len(batch))):
                    raise Error(f"llama_decode returned {status}. Check that the GGUF file is of the bundle's model.")
            logits = np.ctypeslib.as_array(lib.llama_get_logits_ith(self._context, -1), (self._vocabulary,))  # a view
            ids = [int(logits.argmax())]
            yield ids[0]

    def save(self, path: str) -> None:
        lib.llama_state_seq_save_file(self._context, os.fsencode(path), 0, _array(self.cached), len(self.cached))

    def restore(self, path: str) -> None:
        ids, count = (ctypes.c_int32 * lib.llama_n_ctx(self._context))(), ctypes.c_size_t()
        lib.llama_state_seq_load_file(self._context, os.fsencode(path), 0, ids, len(ids), ctypes.byref(count))
        self.cached = ids[: count.value]


def _array(ids: Sequence[int]) -> ctypes.Array[ctypes.c_int32]:
    return (ctypes.c_int32 * len(ids))(*ids)
