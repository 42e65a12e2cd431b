"""Opening graphs in onnxruntime."""

import os
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when onnxruntime is imported

import onnxruntime

ort = onnxruntime  # other modules take it from here, so that the switch above is always set first

ort.disable_telemetry_events()  # for a process that had already imported it

VERSION: str = ort.__version__
OUTLIERS = ".outliers"  # the suffix of a note beside a graph whose activations were not evened out


def open_session(path: Path, threads: int, *, arena: bool = True) -> Any:
    """An `arena` makes a graph of many operators quicker, and keeps the most memory that any run took."""
    options = default_options(threads)
    options.enable_cpu_mem_arena = arena
    if path.with_suffix(OUTLIERS).exists():  # Arm's quick 4-bit kernels give a whole row of activations one scale
        options.add_session_config_entry("mlas.disable_kleidiai", "1")
    return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def default_options(threads: int) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # the export chose every kernel
    options.enable_mem_pattern = False  # shapes change from pass to pass
    options.add_session_config_entry("session.force_spinning_stop", "1")  # no CPU is used between passes
    return options
