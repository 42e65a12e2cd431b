"""The network at each precision."""

import numpy as np

from edgecall.export.calibrate import Moments, Observer, Reference
from edgecall.export.samples import Passage
from edgecall.quant.balance import Power, balance, balance_keys
from edgecall.quant.grid import find_grid
from edgecall.quant.int4 import ACTIVATION_SHARE, to_int4
from edgecall.quant.int8 import to_int8
from edgecall.quant.weights import LINEARS, Body, Dense, Int4, Layer, Linear
from edgecall.runtime.model.arrays import Floats
from edgecall.runtime.model.manifest import Geometry

Rounded = tuple[Body[Linear], Floats]  # and the final hidden states of the calibration text


def quantise(precision: str, body: Body[Dense], reference: Reference, calibration: list[Passage]) -> Rounded:
    """`reference` runs `body`."""
    if precision == "int4":
        return _int4(body, reference, calibration)
    states = _run(reference, calibration, reference.add_power)
    return body if precision == "fp32" else _int8(body, reference), states


def _run(reference: Reference, passages: list[Passage], observe: Observer | None) -> Floats:
    return np.concatenate([reference.hidden(passage, observe) for passage in passages])


def _int8(body: Body[Dense], reference: Reference) -> Body[Linear]:
    balanced = (balance(layer, reference.power(index), reference.geometry) for index, layer in enumerate(body.layers))
    return Body(tuple(layer.map(lambda _, linear: to_int8(linear)) for layer in balanced), body.norm, int8_cache=True)


def _int4(body: Body[Dense], reference: Reference, calibration: list[Passage]) -> Rounded:
    _run(reference, calibration[::3], reference.add_power)  # a channel's power needs less text than its correlations
    layers = [_prepare(layer, reference.power(index), reference.geometry) for index, layer in enumerate(body.layers)]
    if all(isinstance(getattr(layer, name), Int4) for layer in layers for name in LINEARS):
        states = _run(reference, calibration, None)
    else:  # balancing has changed what each matrix is given, but not the final states
        moments = Moments()
        states = _run(reference.with_body(Body(tuple(layers), body.norm)), calibration, moments.add)
        layers = [_rounded(layer, moments, index) for index, layer in enumerate(layers)]
    return Body(tuple(layers), body.norm, int8_cache=True), states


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
