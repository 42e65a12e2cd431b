"""The files that keep a bundle exact on x86 without VNNI. `runtime.model.session` says why, and uses them."""

from pathlib import Path

import numpy as np
import onnx_ir as ir

from edgecall.export.graph import Graph
from edgecall.runtime.model.session import PROBE, UNSIGNED

_PRODUCT = "MatMulIntegerToFloat"
_MATRIX, _ITS_ZERO = 1, 5  # among that operator's inputs


def write_unsigned(folder: Path) -> None:
    """Adds the probe, and a twin of each graph that multiplies by an int8 cache. A twin shares its graph's weights."""
    for path in sorted(folder.glob("*.onnx")):
        model = ir.load(path)
        products = [node for node in model.graph if node.op_type == _PRODUCT]
        if products and not (folder / PROBE).exists():
            _write_probe(folder / PROBE)
        if on_inputs := [node for node in products if _varies(node.inputs[_MATRIX])]:
            _unsign(model.graph, on_inputs)
            ir.save(model, path.with_suffix(UNSIGNED), format="protobuf")


def _varies(value: ir.Value | None) -> bool:
    return value is not None and not value.is_initializer()


def _unsign(graph: ir.Graph, products: list[ir.Node]) -> None:
    """Moves each product's matrix, and its zero, up by 128."""
    middle = ir.val("middle", const_value=ir.tensor(np.array(128, np.uint8)))
    graph.register_initializer(middle)
    for product in products:
        cast = ir.node("Cast", [product.inputs[_MATRIX]], {"to": ir.DataType.UINT8})
        shift = ir.node("Add", [cast.outputs[0], middle])  # both steps wrap around
        for node in cast, shift:
            node.name = node.outputs[0].name = f"{product.name}.{node.op_type}"
            graph.insert_before(product, node)
        product.resize_inputs(max(len(product.inputs), _ITS_ZERO + 1))
        product.replace_input_with(_MATRIX, shift.outputs[0])
        product.replace_input_with(_ITS_ZERO, middle)


def _write_probe(path: Path) -> None:
    """A graph that multiplies the largest numbers, and tells whether the result fell short."""
    g, size = Graph(), 16
    factors = np.full((size, size), 255, np.uint8), np.full((size, size), 127, np.int8)
    product = g.op(f"com.microsoft.{_PRODUCT}", *factors, 1.0, 1.0)
    g.output("saturates", g.op("Less", product, 255.0 * 127 * size), np.bool_)
    g.save(path)
    path.with_name(f"{path.name}.data").unlink(missing_ok=True)  # empty
