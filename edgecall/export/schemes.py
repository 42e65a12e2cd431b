"""The network at each precision."""

from edgecall.export.calibrate import Moments, Reference
from edgecall.export.samples import Passage
from edgecall.quant.balance import Power, balance, balance_keys
from edgecall.quant.grid import find_grid
from edgecall.quant.int4 import ACTIVATION_SHARE, to_int4
from edgecall.quant.int8 import to_int8
from edgecall.quant.weights import LINEARS, Body, Dense, Int4, Layer, Linear
from edgecall.runtime.model.manifest import Geometry


def quantise(precision: str, body: Body[Dense], reference: Reference, calibration: list[Passage]) -> Body[Linear]:
    """`reference` has observed `body` on the `calibration` text."""
    if precision == "fp32":
        return body
    layers = _int8(body, reference) if precision == "int8" else _int4(body, reference, calibration)
    return Body(tuple(layers), body.norm, int8_cache=True)


def _int8(body: Body[Dense], reference: Reference) -> list[Layer[Linear]]:
    balanced = (balance(layer, reference.power(index), reference.geometry) for index, layer in enumerate(body.layers))
    return [layer.map(lambda _, linear: to_int8(linear)) for layer in balanced]


def _int4(body: Body[Dense], reference: Reference, calibration: list[Passage]) -> list[Layer[Linear]]:
    layers = [_prepare(layer, reference.power(index), reference.geometry) for index, layer in enumerate(body.layers)]
    if all(isinstance(getattr(layer, name), Int4) for layer in layers for name in LINEARS):
        return layers
    # Balancing has changed what each matrix is given, so the text is run again.
    moments = _moments(reference.with_body(Body(tuple(layers), body.norm)), calibration)
    return [_rounded(layer, moments, index) for index, layer in enumerate(layers)]


def _moments(reference: Reference, calibration: list[Passage]) -> Moments:
    moments = Moments()
    for passage in calibration:
        reference.hidden(passage, moments.add)
    return moments


def _prepare(layer: Layer[Dense], power: Power, geometry: Geometry) -> Layer[Linear]:
    """Scaling or rotating columns would take a matrix off its grid. Balancing the keys scales only whole rows."""
    kept = balance_keys(layer, power, geometry).map(lambda _, linear: find_grid(linear.weight) or linear)
    if any(isinstance(getattr(kept, name), Int4) for name in LINEARS):
        return kept
    return balance(layer, power, geometry, ACTIVATION_SHARE)


def _rounded(layer: Layer[Linear], moments: Moments, index: int) -> Layer[Linear]:
    return layer.map(
        lambda name, linear: to_int4(linear, moments.take((index, name))) if isinstance(linear, Dense) else linear
    )
