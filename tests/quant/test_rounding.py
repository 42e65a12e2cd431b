"""Each step of quantisation, on matrices alone."""

import ml_dtypes
import numpy as np
import pytest

from edgecall.export.head import write_int8_table, write_packed_table
from edgecall.export.kernels import Kernels
from edgecall.quant.balance import rotated
from edgecall.quant.error import kl_divergence
from edgecall.quant.grid import find_grid
from edgecall.quant.int4 import to_int4
from edgecall.quant.rotation import rotate
from edgecall.quant.rows import to_int8_rows, to_packed_rows
from edgecall.quant.shortlist import low_rank, rank_for, ranking
from edgecall.quant.weights import Dense, Int8
from edgecall.runtime.model.session import open_session
from edgecall.runtime.model.table import open_table


@pytest.fixture
def random():
    return np.random.default_rng(0)


def normal(random, *shape):
    return random.standard_normal(shape, np.float32)


def correlated(random, count, size):
    return normal(random, count, 24) @ normal(random, 24, size) + normal(random, count, size)


def restored(linear):
    size = linear.inputs // linear.scales.shape[1]
    zeros = 8 if linear.zeros is None else linear.zeros.repeat(size, axis=1)
    return (linear.codes.astype(np.float32) - zeros) * linear.scales.repeat(size, axis=1)


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def on_grid(random, block, lowest=-8, levels=16, shape=(130, 640)):
    blocks = shape[0], shape[1] // block, 1
    multiples = random.integers(0, levels, (*blocks[:2], block)) + lowest
    return (multiples * random.uniform(0.001, 0.1, blocks)).reshape(shape).astype(np.float32)


@pytest.mark.parametrize("prepare", [Dense, rotated])
def test_calibration_halves_the_error_on_inputs_that_it_never_saw(random, prepare):
    linear, (seen, unseen) = prepare(normal(random, 64, 256)), np.split(correlated(random, 2000, 256), 2)
    blind, calibrated = (restored(to_int4(linear, moments)) for moments in (np.eye(256), seen.T @ seen))
    x = rotate(unseen) if linear.rotated else unseen
    assert error(blind, linear.weight) < 0.11
    assert error(x @ calibrated.T, x @ linear.weight.T) < 0.6 * error(x @ blind.T, x @ linear.weight.T)


def test_rows_of_zeros_and_inputs_that_never_woke(random):
    weight = normal(random, 8, 64)
    weight[3] = 0
    found = restored(to_int4(Dense(weight), np.zeros((64, 64), np.float32)))
    assert not found[3].any()
    assert error(found, weight) < 0.11


def test_a_width_with_no_block_stays_at_8_bits(random):
    assert isinstance(to_int4(Dense(normal(random, 8, 72)), np.eye(72)), Int8)


@pytest.mark.parametrize(("dtype", "slack"), [(np.float32, 1e-6), (np.float16, 2**-10), (ml_dtypes.bfloat16, 2**-7)])
@pytest.mark.parametrize(
    ("block", "lowest", "levels"), [(32, -8, 16), (32, -7, 16), (16, -3, 16), (64, 0, 16), (128, -1, 3), (640, -7, 15)]
)
def test_a_grid_is_found_however_it_was_saved(random, dtype, slack, block, lowest, levels):
    weight = on_grid(random, block, lowest, levels)
    weight[5] = 0
    grid = find_grid(weight.astype(dtype).astype(np.float32))
    assert grid.inputs // grid.scales.shape[1] == min(block, 128)
    assert grid.codes.max() <= 15
    assert (grid.zeros is None) == (lowest in (-8, -7, -1))
    np.testing.assert_allclose(restored(grid), weight, rtol=slack)


def test_what_is_not_a_4_bit_grid_is_not_taken_for_one(random):
    nudged = on_grid(random, 32)
    nudged[-1, -1] += 0.03 * abs(nudged[-1, -32:]).max()
    assert not any(map(find_grid, (normal(random, 8, 64), on_grid(random, 32, -16, 32), nudged)))


@pytest.mark.parametrize("lowest", [-8, -3])
def test_the_kernel_reads_a_grid_as_it_was_meant(random, tmp_path, lowest):
    weight, k = on_grid(random, 128, lowest), Kernels()  # five blocks, so that the zero points need padding
    k.graph.output("y", k.linear(k.graph.input("x", np.float32, [640, 640]), find_grid(weight)))
    k.graph.save(tmp_path / "product.onnx")
    (found,) = open_session(tmp_path / "product.onnx", 1).run(None, {"x": np.eye(640, dtype=np.float32)})
    assert error(found.T, weight) < 2**-8  # KleidiAI rounds the scales to bf16


def packed(folder, table, fine=(), states=None):
    write_packed_table(folder / "table.npy", *to_packed_rows(table, np.array(fine, np.int32), states))
    return open_table(folder / "table.npy")


def test_a_packed_table_gives_the_same_rows_every_way(random, tmp_path):
    table = normal(random, 9000, 64) * np.geomspace(0.1, 10, 64, dtype=np.float32) + 3
    fine, hidden = [8999, 0, 17], normal(random, 2, 64)
    read = packed(tmp_path, table, fine)
    rows = read.rows(range(9000))
    assert read.size == 9000
    assert error(rows - 3, table - 3) < 0.11
    assert error(rows[fine] - 3, table[fine] - 3) < 0.01
    assert read.rows([]).shape == (0, 64)
    assert read.logits(hidden[0], []).shape == (0,)
    assert error(read.all_logits(hidden), hidden @ rows.T) < 1e-5
    assert error(read.logits(hidden[0], [17, 5, 17, 8998]), rows[[17, 5, 17, 8998]] @ hidden[0]) < 1e-5


def test_an_int8_table_is_not_coarsened_by_its_mean_or_by_wide_columns(random, tmp_path):
    widths = np.geomspace(0.1, 10, 64, dtype=np.float32)
    table, hidden = normal(random, 5000, 64) * widths + 30, normal(random, 50, 64) / widths
    write_int8_table(tmp_path / "table.npy", *to_int8_rows(table, hidden))
    read = open_table(tmp_path / "table.npy")
    rows = read.rows(range(5000))
    assert error((rows - 30) / widths, (table - 30) / widths) < 0.01
    assert error(read.all_logits(hidden), hidden @ rows.T) < 1e-5
    assert error(read.logits(hidden[0], [17, 4999]), rows[[17, 4999]] @ hidden[0]) < 1e-5


def test_a_head_steers_its_errors_away_from_the_logits(random, tmp_path):
    table, (seen, unseen) = normal(random, 500, 128), np.split(correlated(random, 2000, 128), 2)
    blind = error(packed(tmp_path, table).all_logits(unseen), unseen @ table.T)
    assert error(packed(tmp_path, table, states=seen).all_logits(unseen), unseen @ table.T) < 0.6 * blind


def test_a_table_keeps_its_grid(random, tmp_path):
    table = np.concatenate([on_grid(random, 32), on_grid(random, 32, lowest=-2)])
    read = packed(tmp_path, table, fine=[1], states=normal(random, 9, 640))
    np.testing.assert_allclose(read.rows(range(len(table))), table, rtol=1e-6)
    assert error(read.logits(table[0], range(len(table))), table @ table[0]) < 1e-5


@pytest.mark.parametrize(
    ("hidden_size", "frugal", "rank"), [(640, False, 256), (640, True, 128), (1152, True, 256), (72, False, 64)]
)
def test_the_shortlists_rank(hidden_size, frugal, rank):
    assert rank_for(hidden_size, frugal=frugal) == rank


def test_a_shortlist_keeps_the_directions_in_which_states_vary(random):
    head, (seen, unseen) = normal(random, 3000, 256) + 2, np.split(correlated(random, 2000, 256) + 5, 2)
    factors, exact = low_rank(head, seen, 32), unseen @ head.T
    rough = (unseen - factors.mean) @ factors.projection @ restored(factors.rows).T + factors.bias
    shared = (unseen @ factors.offset)[:, None] + factors.bias
    assert error(rough - factors.bias, exact - shared) < 0.25


def test_tokens_are_ranked_by_how_widely_they_are_likely():
    head = np.eye(4, dtype=np.float32)
    states = np.log(np.array([[1e-9, 0.8, 0.2, 1e-6], [1e-9, 1e-6, 0.3, 0.7]], np.float32)).repeat(4, axis=0)
    assert ranking(head, states, always=[0]).tolist() == [0, 2, 1, 3]


def test_kl_divergence():
    p, q = np.log([[0.5, 0.5]]), np.log([[0.9, 0.1]]) + 7
    assert kl_divergence(p, q) == pytest.approx([np.log(5 / 3)])
    assert kl_divergence(q, q) == pytest.approx([0])
