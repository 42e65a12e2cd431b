"""Opening graphs in onnxruntime."""

import os
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when onnxruntime is imported

import onnxruntime as ort

ort.disable_telemetry_events()  # for a process that had already imported it

VERSION: str = ort.__version__


def open_session(path: Path, threads: int) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # the export chose every kernel
    options.enable_mem_pattern = False  # shapes change from pass to pass
    options.add_session_config_entry("session.force_spinning_stop", "1")  # no CPU is used between passes
    return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
