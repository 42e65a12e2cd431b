"""One bundle on every CPU: the real wheels under emulation, against the true results and against this machine's."""

import sys
from functools import cache

import numpy as np
import pytest
from arm import products
from arm.emulated import on, run

from edgecall.export.bundle import PRECISIONS
from edgecall.quant.error import kl_divergence
from edgecall.runtime.model.session import OUTLIERS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="counts page faults as Linux does")

FEATURES = {"cortex-a53": [], "cortex-a72": [], "cortex-a76": ["dot"], "i8mm": ["dot", "i8mm"], "avx2": None}
CPUS = list(FEATURES)
KINDS = ["native", "llama"]  # with one key head and with several
QUANTISED = [precision for precision in PRECISIONS if precision != "fp32"]
IDS = np.random.RandomState(0).randint(300, 1200, 48).tolist()


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    return products.write(tmp_path_factory.mktemp("products"))


@pytest.fixture(scope="module")
def seen(graphs, tiny_bundles):
    """From a guest to all that it saw, in one process, since starting Python is most of the cost."""
    job = {name: ("multiply", product.graph, product.calls) for name, product in graphs.items()}
    for kind in KINDS:
        job |= {(kind, precision): ("predict", tiny_bundles(kind, precision), IDS) for precision in PRECISIONS}
    return cache(lambda guest: run(guest, job))


def worst_error(results, expected):
    """Over all rows, relative to the row's size. A row of zeros is held to the size of a single weight."""
    found, wanted = (np.concatenate(arrays, axis=-2) for arrays in (results, expected))
    errors, sizes = (np.sqrt(np.square(rows).mean(axis=-1)) for rows in (found - wanted, wanted))
    return (errors / np.where(sizes, sizes, 1)).max()


@on(*CPUS)
def test_the_guest_is_what_it_should_be(seen, guest):
    cpu, age = guest
    assert seen(guest)["arm"] == FEATURES[cpu]
    assert seen(guest)["onnxruntime"].startswith("1.27.") == (age == "oldest")


@on("host", *CPUS)
def test_each_product_is_right(seen, graphs, guest):
    """Rounding the activations to 8 bits accounts for just under 0.01."""
    for name in products.INTEGER | products.PACKED:
        assert worst_error(seen(guest)[name]["results"], graphs[name].expected) < 0.012, name


@on(*CPUS)
def test_integer_products_are_the_same_to_the_bit(seen, guest):
    for name in products.INTEGER:
        for found, here in zip(seen(guest)[name]["results"], seen("host")[name]["results"], strict=True):
            np.testing.assert_array_equal(found, here, name)


@on("avx2")
def test_avx2_clips_weights_that_were_not_paired(seen, graphs, guest):
    assert worst_error(seen(guest)["unpaired"]["results"], graphs["unpaired"].expected) > 0.1


@on(*CPUS)
def test_an_outlier_does_no_more_harm_than_here(seen, graphs, guest):
    def error(cpu, name):  # of the single row
        return worst_error(seen(cpu)[name]["results"][:1], graphs[name].expected[:1])

    assert error(guest, "outlier") < 1.2 * error("host", "outlier")
    kleidiai = guest[0] in ("cortex-a76", "i8mm")
    assert (error(guest, "unmarked outlier") > 2 * error("host", "outlier")) == kleidiai


def test_a_calibrated_bundle_keeps_kleidiai(tiny_bundles):
    assert not list(tiny_bundles("native", "int4").glob(f"*{OUTLIERS}"))


@on("host", *CPUS)
def test_no_product_dequantises_its_matrix(seen, guest):
    for name in products.INTEGER | products.PACKED:
        assert seen(guest)[name]["touched"] / products.WEIGHTS < 1, name


@on("cortex-a53", "cortex-a72")
def test_the_measure_catches_a_kernel_that_does(seen, guest):
    assert seen(guest)["control"]["touched"] / products.WEIGHTS > 4  # fp32 takes 4 bytes a weight


@pytest.mark.parametrize("precision", QUANTISED)
def test_bundles_hold_only_the_products_tested_here(tiny_bundles, graphs, precision):
    tested = products.readers(graphs[name].graph for name in products.INTEGER | products.PACKED)
    for kind in KINDS:
        assert set() < products.readers(tiny_bundles(kind, precision).glob("*.onnx")) <= tested


@on(*CPUS)
def test_fp32_gives_the_same_tokens(seen, guest):
    for kind in KINDS:
        found, here = seen(guest)[kind, "fp32"], seen("host")[kind, "fp32"]
        np.testing.assert_allclose(found["logits"], here["logits"], atol=1e-3)
        assert found["tokens"] == here["tokens"]


@on("cortex-a53")
def test_an_agent_plans_the_same_on_the_oldest_core(tiny_bundles, guest):
    options = {"tool_choice": "required", "max_tokens": 12}
    job = {"plan": ("plan", tiny_bundles("native", "fp32"), "Is it cold in Tromsø?", options)}
    assert run(guest, job)["plan"] == run("host", job)["plan"]


@on(*CPUS)
@pytest.mark.parametrize("precision", QUANTISED)
def test_quality_does_not_depend_on_the_cpu(seen, guest, precision):
    for kind in KINDS:
        exact = seen("host")[kind, "fp32"]["logits"]
        found, here = (seen(cpu)[kind, precision]["logits"] for cpu in (guest, "host"))
        error = kl_divergence(exact, here).mean()
        assert kl_divergence(exact, found).mean() < 1.1 * error, kind
        assert kl_divergence(here, found).mean() < 0.1 * error, kind
