"""Opening graphs in onnxruntime."""

from pathlib import Path
from typing import Any

import onnxruntime as ort

from edgecall.runtime.errors import Error

ort.disable_telemetry_events()  # for a process that imported it before `edgecall` could switch that off

VERSION: str = ort.__version__
CPU = "CPUExecutionProvider"
OUTLIERS = ".outliers"  # the suffix of a note beside a graph whose activations were not evened out


def open_session(path: Path, threads: int, *, arena: bool = True) -> Any:
    """An `arena` makes a graph of many operators quicker, and keeps the most memory that any run took."""
    options = default_options(threads)
    options.enable_cpu_mem_arena = arena
    if path.with_suffix(OUTLIERS).exists():  # Arm's quick 4-bit kernels give a whole row of activations one scale
        options.add_session_config_entry("mlas.disable_kleidiai", "1")
    return create(path, options, f"onnxruntime {VERSION}", [CPU])


def create(path: Path, options: Any, title: str, providers: list[str] | None = None) -> Any:
    try:  # by default, onnxruntime's Python layer tries again on the CPU
        return ort.InferenceSession(str(path), options, providers=providers, enable_fallback=0)
    except Exception as error:  # its errors have no other common base
        raise Error(
            f"{title} does not take {path.name}: {str(error).strip()} Check that memory is free, that the bundle "
            "holds files and not links, that it was exported for this device, and that the provider is up to date."
        ) from error


def default_options(threads: int) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # the export chose every kernel
    options.enable_mem_pattern = False  # shapes change from pass to pass
    options.add_session_config_entry("session.force_spinning_stop", "1")  # no CPU is used between passes
    return options
