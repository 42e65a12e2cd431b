"""The files that make a bundle's quality the same on every CPU. `runtime.model.session` says why, and uses them."""

from pathlib import Path

import numpy as np
import onnx_ir as ir

from edgecall.export.graph import Graph
from edgecall.quant.weights import Body, Int4, Linear
from edgecall.runtime.model.session import OUTLIERS, PROBE, UNSIGNED

_PRODUCT = "MatMulIntegerToFloat"
_MATRIX, _ITS_ZERO = 1, 5  # among that operator's inputs


def mark_outliers(graph: Path, body: Body[Linear]) -> None:
    """Marks a graph whose 4-bit matrices take their inputs unrotated, as those kept on a trained grid do."""
    linears = (linear for layer in body.layers for linear in (layer.qkv_proj, layer.gate_up_proj, layer.down_proj))
    if any(isinstance(linear, Int4) and not linear.rotated for linear in linears):
        graph.with_suffix(OUTLIERS).write_text("This graph's activations need a scale for each block.\n")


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
