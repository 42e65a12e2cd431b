"""The files that keep a bundle exact on x86 without VNNI. `runtime.model.session` says why, and uses them."""

from pathlib import Path

import numpy as np
import onnx_ir as ir

from edgecall.export.graph import Graph
from edgecall.runtime.model.session import PROBE, UNSIGNED

_PRODUCT = "MatMulIntegerToFloat"
_MATRIX, _ITS_ZERO = 1, 5  # among that operator's inputs


def write_unsigned(folder: Path) -> None:
    """Adds a twin of each graph that has integer products, and the probe. A twin shares its graph's weights."""
    for path in sorted(folder.glob("*.onnx")):
        model = ir.load(path)
        if products := [node for node in model.graph if node.op_type == _PRODUCT]:
            for product in products:
                _unsign(model.graph, product)
            ir.save(model, path.with_suffix(UNSIGNED), format="protobuf")
            _write_probe(folder / PROBE)


def _unsign(graph: ir.Graph, product: ir.Node) -> None:
    """Moves a cache, and its zero, up by 128. onnxruntime moves the weights; 1.27 aborts if they have no zero."""
    matrix = product.inputs[_MATRIX]
    constant = matrix is not None and matrix.is_initializer()
    zero = ir.val(f"{product.name}.zero", const_value=ir.tensor(np.array(np.int8(0) if constant else np.uint8(128))))
    graph.register_initializer(zero)
    product.resize_inputs(max(len(product.inputs), _ITS_ZERO + 1))
    product.replace_input_with(_ITS_ZERO, zero)
    if not constant:
        cast = ir.node("Cast", [matrix], {"to": ir.DataType.UINT8})
        shift = ir.node("Add", [cast.outputs[0], zero])  # both steps wrap around
        for node in cast, shift:
            node.name = node.outputs[0].name = f"{product.name}.{node.op_type}"
            graph.insert_before(product, node)
        product.replace_input_with(_MATRIX, shift.outputs[0])


def _write_probe(path: Path) -> None:
    """A graph that multiplies the largest numbers, and tells whether the result fell short."""
    g, size = Graph(), 16
    factors = np.full((size, size), 255, np.uint8), np.full((size, size), 127, np.int8)
    product = g.op(f"com.microsoft.{_PRODUCT}", *factors, 1.0, 1.0)
    g.output("saturates", g.op("Less", product, 255.0 * 127 * size), np.bool_)
    g.save(path)
    path.with_name(f"{path.name}.data").unlink(missing_ok=True)  # empty
