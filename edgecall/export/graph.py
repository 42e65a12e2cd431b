"""Writing an ONNX graph as calls that take values and return values."""

import gc
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import DTypeLike

from edgecall.runtime.model.cpu import default_threads
from edgecall.runtime.model.session import open_session

Value = ir.Value
_OPSETS = {"": 23, "com.microsoft": 1}
_IR_VERSION = 11  # onnx's default is newer than onnxruntime reads


class Graph:
    def __init__(self) -> None:
        self._graph = ir.Graph([], [], nodes=[], opset_imports=_OPSETS, name="edgecall")
        self.inputs: dict[str, Value] = {}
        self._numbers = count()
        self._small: dict[tuple[object, ...], Value] = {}

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> Value:
        value = self.inputs[name] = ir.val(name, ir.DataType.from_numpy(np.dtype(dtype)), ir.Shape(shape))
        self._graph.inputs.append(value)
        return value

    def output(self, name: str, value: Value, dtype: DTypeLike = np.float32) -> None:
        value.name, value.dtype = name, ir.DataType.from_numpy(np.dtype(dtype))
        self._graph.outputs.append(value)

    def constant(self, given: Any) -> Value:
        """An initializer. A Python float is float32, and a list of ints is int64."""
        array = np.asarray(given, np.float32 if isinstance(given, float) else None, order="C")
        key = (array.dtype, array.shape, array.tobytes()) if array.size <= 8 else None
        if key in self._small:
            return self._small[key]
        value = ir.val(f"c{next(self._numbers)}", const_value=ir.tensor(array))
        self._graph.register_initializer(value)
        if key:
            self._small[key] = value
        return value

    def many(self, operator: str, outputs: int, *inputs: Any, **attributes: Any) -> Sequence[Value]:
        """Adds a node. `operator` may begin with a domain; an input that is not a value or None becomes a constant."""
        domain, _, name = operator.rpartition(".")
        values = [given if given is None or isinstance(given, Value) else self.constant(given) for given in inputs]
        node = ir.node(name, values, attributes, domain=domain, num_outputs=outputs)
        self._graph.append(node)
        return node.outputs

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self.many(operator, 1, *inputs, **attributes)[0]

    def reshape(self, value: Value, *shape: int) -> Value:
        return self.op("Reshape", value, shape)

    def split(self, value: Value, axis: int, *sizes: int) -> Sequence[Value]:
        return self.many("Split", len(sizes), value, sizes, axis=axis)

    def save(self, path: Path) -> None:
        """Writes the graph to `path`, and its weights beside it, where onnxruntime can map them."""
        model = ir.Model(self._graph, ir_version=_IR_VERSION, producer_name="edgecall")
        ir.save(model, path, external_data=f"{path.name}.data", size_threshold_bytes=1 << 15)


def trial_session(build: Callable[[], Graph], scratch: Path) -> Any:
    """A session for a graph that serves only the export. Its files are in `scratch` for a moment."""
    with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        build().save(path := Path(folder, "trial.onnx"))
        gc.collect()  # a graph is full of cycles, and holds a copy of every matrix
        return open_session(path, default_threads())
