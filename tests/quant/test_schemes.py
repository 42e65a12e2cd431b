"""Whole exports of tiny checkpoints."""

import ml_dtypes
import numpy as np
import onnx
import pytest
import tiny
from safetensors.numpy import load_file, save_file

import edgecall
from edgecall.export import schemes
from edgecall.export.bundle import export
from edgecall.export.checkpoint import Checkpoint
from edgecall.quant.error import kl_divergence
from edgecall.quant.weights import LINEARS
from edgecall.runtime.model.table import open_table

IDS = np.random.default_rng(0).integers(300, tiny.VOCABULARY, 100).tolist()


def snap(folder, which=lambda name: True, dtype=np.float32):
    """Leaves matrices on Q4_0's grid, as quantisation-aware training does."""
    tensors = load_file(folder / "model.safetensors")
    for name, weight in tensors.items():
        if weight.ndim == 2 and which(name):
            blocks = weight.astype(np.float32).reshape(-1, 32)
            step = np.take_along_axis(blocks, abs(blocks).argmax(axis=1)[:, None], axis=1) / -8
            tensors[name] = (np.rint(blocks / step).clip(-8, 7) * step).reshape(weight.shape).astype(dtype)
    save_file(tensors, folder / "model.safetensors")
    return folder


def matrices(bundle):
    """Those of the network, in order, as onnxruntime is given them."""
    graph = onnx.load(bundle / "body.onnx").graph
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in (node for node in graph.node if node.op_type == "MatMulNBits"):
        packed, scales = values[node.input[1]], values[node.input[2]]
        codes = np.stack([packed & 15, packed >> 4], axis=-1).reshape(*scales.shape, -1)
        yield ((codes - 8.0) * scales[..., None]).reshape(len(codes), -1)


def linears(source):
    return [getattr(layer, name).weight for layer in Checkpoint(str(source)).body().layers for name in LINEARS]


@pytest.mark.parametrize("kind", tiny.CONFIGS)
def test_int4_is_smaller_and_follows_fp32(tiny_bundles, kind):
    exact, int8, int4 = (edgecall.load(tiny_bundles(kind, precision)) for precision in ("fp32", "int8", "int4"))
    assert int4.manifest.size < 0.8 * int8.manifest.size
    assert len(list(matrices(tiny_bundles(kind, "int4")))) == 4 * int4.manifest.geometry.layers
    # Random weights magnify every error, so the yardstick is a model that tells nothing about the next token.
    expected = exact.logits(IDS)
    assert kl_divergence(expected, int4.logits(IDS)).mean() < 0.4 * kl_divergence(expected, expected[::-1]).mean()
    assert exact.manifest.quality.mean_kl < 1e-6 < int8.manifest.quality.mean_kl < int4.manifest.quality.mean_kl


def test_int4_decodes_the_best_token_of_its_whole_head(tiny_bundles):
    model = edgecall.load(tiny_bundles("native", "int4"))
    for end in range(5, 60, 5):
        assert next(model.tokens(IDS[:end], max_tokens=1)).id == model.logits(IDS[:end])[-1].argmax()


def test_calibration_lowers_the_error(tiny_checkpoint, tiny_bundles, tmp_path, monkeypatch):
    calibrated = edgecall.load(tiny_bundles("native", "int4")).manifest.quality
    to_int4 = schemes.to_int4
    monkeypatch.setattr(schemes, "to_int4", lambda linear, moments: to_int4(linear, np.eye(len(moments))))
    assert calibrated.mean_kl < 0.9 * export(tiny_checkpoint, tmp_path / "blind", precision="int4").quality.mean_kl


@pytest.mark.parametrize(
    ("kind", "dtype", "slack"), [("gemma", np.float32, 1e-6), ("native", ml_dtypes.bfloat16, 2**-7)]
)
def test_a_trained_grid_is_kept(tmp_path, kind, dtype, slack):
    source = snap(tiny.checkpoint(tmp_path / "source", kind), dtype=dtype)
    assert export(source, tmp_path / "bundle", precision="int4").quality.mean_kl < 0.005
    for found, expected in zip(matrices(tmp_path / "bundle"), linears(source), strict=True):
        np.testing.assert_allclose(found, expected, rtol=slack)
    table = open_table(tmp_path / "bundle/embedding.npy").rows(range(tiny.VOCABULARY))
    np.testing.assert_allclose(table, Checkpoint(str(source)).tables()[0], rtol=slack)


def test_a_grid_is_kept_beside_matrices_that_have_none(tmp_path):
    source = snap(tiny.checkpoint(tmp_path / "source", "llama"), lambda name: "layers.0" in name or "down" in name)
    export(source, tmp_path / "bundle", precision="int4")
    # Queries and keys trade a factor for each row, which leaves the codes as they were.
    kept = [
        np.allclose(*(each / abs(each).max(axis=1, keepdims=True) for each in pair), atol=1e-6)
        for pair in zip(matrices(tmp_path / "bundle"), linears(source), strict=True)
    ]
    assert kept == [True] * 4 + [False, False, False, True] * 2


def test_a_short_context_leaves_the_requests_out(tmp_path):
    source = tiny.checkpoint(tmp_path / "source", max_position_embeddings=128)
    quality = export(source, tmp_path / "bundle", precision="int4").quality
    assert quality.tokens and not quality.requests
