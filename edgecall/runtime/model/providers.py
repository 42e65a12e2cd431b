"""Choosing the onnxruntime provider that runs the network. The embedding and the head always stay on the CPU."""

import gc
import os
import platform
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import onnxruntime as ort

from edgecall.runtime.errors import Error, needs_extra
from edgecall.runtime.model import bundle, session
from edgecall.runtime.model.manifest import Manifest
from edgecall.runtime.model.session import CPU
from edgecall.runtime.model.static import GRAPHS, StaticSession

EMULATOR = "qnn-emulator"
_SUFFIX = "ExecutionProvider"
_QNN = f"QNN{_SUFFIX}"
_SHARE = {"ep.share_ep_contexts": "1"}
_SHARING = threading.Lock()  # sessions that share weights find each other through the provider's global state
_EMULATING = threading.Lock()
_EMULATED = WeakKeyDictionary[Any, str]()  # the chip of each session that is open on the emulator


class Soc(NamedTuple):
    """A Qualcomm chip."""

    title: str
    model: int  # QNN's number for it
    hexagon: int  # its NPU's architecture
    fp16: bool


SOCS = {
    "SM8650": Soc("Snapdragon 8 Gen 3", 57, 75, fp16=True),
    "SM8750": Soc("Snapdragon 8 Elite", 69, 79, fp16=True),
    "QCS6490": Soc("Dragonwing QCS6490", 35, 68, fp16=False),
}


class Placement(NamedTuple):
    """Where a loaded network runs."""

    provider: str  # onnxruntime's name
    share: float = 1.0  # of the graph's nodes, as onnxruntime assigned them; the CPU runs the rest
    npu: str | None = None  # the chip
    emulated: bool = False

    def __str__(self) -> str:
        if self.provider == CPU:
            return self.provider
        where = f"the {'emulated ' * self.emulated}NPU of the {self.npu}" if self.npu else "that provider"
        return f"{self.provider} ({self.share:.0%} of the graph on {where}; embedding and head on the CPU)"


def open_body(folder: Path, manifest: Manifest, threads: int, provider: str | None) -> tuple[Any, Placement]:
    """The network's session. With no `provider`, it is on the hardware that the bundle was made for."""
    if not isinstance(provider, str | None):
        raise Error(f"provider is {provider!r}. Give a name, such as 'cpu' or 'qnn'.")
    name = _short(provider) if provider is not None else "qnn" if manifest.soc else "cpu"
    if manifest.soc:
        if name not in ("qnn", EMULATOR):
            raise Error(
                f"{folder} is compiled for the NPU of the {manifest.soc}, so the provider {provider!r} cannot run it. "
                "Use the provider 'qnn', or export the model again without --target."
            )
        return _on_npu(folder, manifest, manifest.soc, emulated=name == EMULATOR)
    if name == "cpu":
        return session.open_session(folder / bundle.BODY, threads), Placement(CPU)
    if name in ("qnn", EMULATOR):
        raise Error(f"{folder} was not compiled for an NPU. Export the model again with --target qnn --soc NAME.")
    return _on_other(folder / bundle.BODY, threads, name)


def is_emulator(provider: str | None) -> bool:
    return isinstance(provider, str) and _short(provider) == EMULATOR


def _short(provider: str) -> str:
    return provider.strip().lower().removesuffix(_SUFFIX.lower())


def _on_other(path: Path, threads: int, name: str) -> tuple[Any, Placement]:
    """A provider may leave the CPU small steps, such as those on shapes, but no matrix product."""
    if name.isidentifier() and find_spec(package := f"onnxruntime_ep_{name}"):  # as onnxruntime's plugins are named
        _register(import_module(package))
    plugins = [device for device in ort.get_ep_devices() if device.ep_name not in ort.get_available_providers()]
    installed = {_short(full): full for full in [*ort.get_available_providers(), *(each.ep_name for each in plugins)]}
    if name not in installed:
        raise Error(f"The provider {name!r} is not installed, or finds no device. Use one of: {', '.join(installed)}.")
    full, options = installed[name], _options(threads)
    if devices := [device for device in plugins if device.ep_name == full]:
        options.add_provider_for_devices(devices[:1], {})
    opened = session.create(path, options, full, None if devices else [full])
    left = _assigned(opened).get(CPU, Counter())
    if products := sum(count for operator, count in left.items() if "MatMul" in operator or "Gemm" in operator):
        raise Error(
            f"{full} does not take this graph: it leaves {products} matrix products to the CPU. "
            "Use the provider 'cpu', or try a bundle exported with --precision fp32."
        )
    return opened, Placement(full, _share(opened, full))


def _on_npu(folder: Path, manifest: Manifest, soc: str, *, emulated: bool) -> tuple[StaticSession, Placement]:
    """The emulator cannot load a binary whose graphs share weights, so it compiles the same graphs again."""
    if emulated:
        sessions = [open_on_qnn(folder / f"{name}.onnx", soc, emulated=True) for name in GRAPHS]
    else:
        with _SHARING:
            sessions = [open_on_qnn(folder / f"{name}_ctx.onnx", soc, _SHARE, emulated=False) for name in GRAPHS]
    share = min(_share(each, _QNN) for each in sessions)
    return StaticSession(sessions, manifest.geometry), Placement(_QNN, share, soc, emulated)


def compile_for(soc: str, folder: Path) -> None:
    """Adds to a bundle one binary that holds all its graphs and their weights, and a small NAME_ctx.onnx for each."""
    with _SHARING:
        for name in GRAPHS:
            entries = {"ep.context_enable": "1", "ep.stop_share_ep_contexts": str(int(name == GRAPHS[-1]))}
            open_on_qnn(folder / f"{name}.onnx", soc, _SHARE | entries, emulated=True)


def open_on_qnn(path: Path, soc: str, entries: dict[str, str] | None = None, *, emulated: bool) -> Any:
    """A session that leaves nothing to the CPU."""
    device, options = qnn_device(emulated=emulated), _options(1)
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    for key, value in {"session.disable_cpu_ep_fallback": "1", **(entries or {})}.items():
        options.add_session_config_entry(key, value)
    settings = {"backend_path": _qnn().get_qnn_htp_path(), "offload_graph_io_quantization": "0"}
    if emulated:
        settings |= {"soc_model": str(SOCS[soc].model), "htp_arch": str(SOCS[soc].hexagon)}
    else:
        settings["htp_performance_mode"] = "burst"
    options.add_provider_for_devices([device], settings)
    if not emulated:
        return session.create(path, options, f"{_QNN} for the {soc}")
    with _EMULATING, _stdout_to_stderr():
        _check_alone(soc)
        _EMULATED[opened := session.create(path, options, f"{_QNN} for the {soc}")] = soc
    return opened


def _check_alone(soc: str) -> None:
    """The emulator has one state for the whole process: a session crashes once another chip's has been opened."""
    if set(_EMULATED.values()) - {soc}:
        gc.collect()
    if others := set(_EMULATED.values()) - {soc}:
        raise Error(f"This process is emulating the {min(others)}. Let go of that model before using the {soc}.")


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """The emulator prints a line as it starts, which would spoil a command's JSON."""
    import ctypes

    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)


def qnn_device(*, emulated: bool) -> Any:
    """On x86 the provider offers the CPU as a device, and there it emulates an NPU without a word."""
    _qnn()
    if emulated and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise Error("Qualcomm's NPU compiler and emulator are not on this machine. Use an x86-64 Linux machine.")
    wanted = ort.OrtHardwareDeviceType.CPU if emulated else ort.OrtHardwareDeviceType.NPU
    for each in ort.get_ep_devices():
        if each.ep_name == _QNN and each.device.type == wanted and each.device.metadata.get("is_virtual") != "1":
            return each
    raise Error(
        "This machine has no Qualcomm NPU that onnxruntime can see. Run the bundle on its device, or check it on "
        f"x86-64 Linux with the provider {EMULATOR!r}, which takes minutes a request."
    )


def _qnn() -> Any:
    with needs_extra("npu"):
        import onnxruntime_qnn
    _register(onnxruntime_qnn)
    return onnxruntime_qnn


@cache
def _register(plugin: Any) -> None:
    """`plugin` is a provider's Python package. The application may have registered it already."""
    name = plugin.get_ep_name()
    if all(device.ep_name != name for device in ort.get_ep_devices()):
        try:
            ort.register_execution_provider_library(name, plugin.get_library_path())
        except Exception as error:
            raise Error(f"Cannot load {name}: {str(error).strip()} Install its package and drivers again.") from error


def _options(threads: int) -> Any:
    options = session.default_options(threads)
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return options


def _assigned(opened: Any) -> dict[str, Counter[str]]:
    """Each provider's operators."""
    operators: dict[str, Counter[str]] = {}
    for part in opened.get_provider_graph_assignment_info():
        operators.setdefault(part.ep_name, Counter()).update(node.op_type for node in part.get_nodes())
    return operators


def _share(opened: Any, provider: str) -> float:
    counts = Counter({name: operators.total() for name, operators in _assigned(opened).items()})
    return counts[provider] / counts.total()
