"""Tiny models, compiled for each chip and run on its emulated NPU."""

import json
import shutil
import subprocess
import sys

import numpy as np
import onnx_ir as ir
import pytest

import edgecall
from edgecall.bench import caller
from edgecall.bench.cases import builtin
from edgecall.bench.run import Settings, benchmark
from edgecall.bench.table import lines
from edgecall.export.bundle import export
from edgecall.export.graph import Graph
from edgecall.export.qnn.target import Npu
from edgecall.quant.error import kl_divergence
from edgecall.runtime.contract import Prompt
from edgecall.runtime.model import providers
from edgecall.runtime.model.static import GRAPHS

USUAL = "gemma", "SM8650"
EVERY = [USUAL, ("llama", "SM8750"), ("gemma", "QCS6490")]
IDS = np.random.default_rng(0).integers(20, 1280, 80).tolist()  # both graphs, and past the window of 24


@pytest.mark.parametrize(("kind", "soc"), EVERY)
def test_it_stays_close_to_fp32(npu_models, tiny_bundles, kind, soc):
    model = npu_models(kind, soc)
    assert model.placement == ("QNNExecutionProvider", 1.0, soc, True)
    assert kl_divergence(edgecall.load(tiny_bundles(kind, "fp32")).logits(IDS), model.logits(IDS)).mean() < 0.05


@pytest.mark.parametrize(("kind", "soc"), EVERY)
def test_both_graphs_are_compiled_whole_into_one_binary(npu_bundles, kind, soc):
    folder = npu_bundles(kind, soc)
    (binary,) = folder.glob("*.bin")
    for name in GRAPHS:
        (node,) = ir.load(folder / f"{name}_ctx.onnx").graph
        assert (node.op_type, node.attributes["ep_cache_context"].value) == ("EPContext", binary.name)


def test_the_way_that_a_device_loads(npu_bundles, npu_models, tmp_path, monkeypatch):
    """With a binary for each graph, since the emulator cannot load a shared one."""
    folder, real = shutil.copytree(npu_bundles(*USUAL), tmp_path / "bundle"), providers.open_on_qnn
    model = npu_models(*USUAL)
    manifest, expected = model.manifest, model.logits(IDS)
    for compiled in [*folder.glob("*_ctx.onnx"), *folder.glob("*.bin")]:
        compiled.unlink()
    for name in GRAPHS:
        real(folder / f"{name}.onnx", manifest.soc, {"ep.context_enable": "1"}, emulated=True)
        (folder / f"{name}.onnx").unlink()
    monkeypatch.setattr(providers, "open_on_qnn", lambda *given, emulated: real(*given, emulated=True))
    np.testing.assert_array_equal(edgecall.Model(folder, manifest, 1, "qnn").logits(IDS), expected)


@pytest.mark.parametrize("provider", [None, "qnn"])
def test_emulation_is_never_chosen_unasked(npu_bundles, provider):
    with pytest.raises(edgecall.Error, match=r"no Qualcomm NPU.*'qnn-emulator'"):
        edgecall.load(npu_bundles(*USUAL), provider=provider)


def test_a_second_chip_is_refused_while_the_first_is_in_use(npu_models, npu_bundles):
    npu_bundles("gemma", "QCS6490")
    first = npu_models(*USUAL)
    with pytest.raises(edgecall.Error, match="is emulating the SM8650"):
        npu_models("gemma", "QCS6490")
    assert np.isfinite(first.logits(IDS[:4])).all()


def test_no_operator_falls_back_to_the_cpu(emulator, tmp_path):
    g = Graph()
    g.output("y", g.op("Det", g.op("Sigmoid", g.input("x", np.float32, [4, 4]))))
    g.save(tmp_path / "partly.onnx")
    with pytest.raises(edgecall.Error, match=r"does not take partly\.onnx.*fallback"):
        providers.open_on_qnn(tmp_path / "partly.onnx", "SM8650", emulated=True)


def test_drafts_and_the_prefix_cache_change_nothing(npu_models):
    model, prompt = npu_models("gemma", "QCS6490"), Prompt(b"The weather in the city today. " * 4, b"Is it cold?")

    class Knowing:
        def guess(self, output):
            return [(0.9, b"".join(token.piece for token in plain).removeprefix(output)), (0.5, b"no")]

    fed = model.fed
    plain = list(model.decode(prompt, max_tokens=4))
    cold, fed = model.fed - fed, model.fed
    assert list(model.decode(prompt, max_tokens=4)) == plain
    assert cold - (model.fed - fed) == len(model.encode(prompt.prefix))
    drafted = model.decode(prompt, max_tokens=4, drafter=Knowing())
    assert [token.id for token in drafted] == [token.id for token in plain]


def test_the_context_is_fixed(npu_models):
    with pytest.raises(edgecall.TooLong, match="context of 1,024"):
        npu_models(*USUAL).tokens([5] * 1024, max_tokens=1)


def test_only_int8_is_compiled(emulator, tiny_checkpoint, tmp_path):
    with pytest.raises(edgecall.Error, match="cannot be int4"):
        export(tiny_checkpoint, tmp_path / "out", precision="int4", npu=Npu("SM8650"))


def test_the_benchmark_says_where_it_ran_and_gives_no_speed(npu_bundles, emulator, monkeypatch):
    monkeypatch.setattr(caller, "MAX_TOKENS", 2)  # a random model never stops
    monkeypatch.setattr(caller.Caller, "warm", lambda self: self.call("Hi"))
    settings = Settings(provider=emulator, limit=1, guards=False, in_process=True)
    report = benchmark(npu_bundles("gemma", "QCS6490"), settings, ([{"name": "stop"}], builtin().cases))
    assert report["placement"] == {"provider": "QNNExecutionProvider", "share": 1, "npu": "QCS6490", "emulated": True}
    assert report["calls"]["engines"]["edgecall"]["passes"] >= 1
    assert not [word for word in ('seconds"', '_ms"', "per_second", "rss") if word in json.dumps(report)]
    text = "\n".join(lines(report))
    assert "100% of the graph on the emulated NPU of the QCS6490" in text
    assert "no speed or memory is given" in text


def test_the_emulator_prints_nothing_among_a_commands_output(npu_bundles):
    script = "import edgecall, sys; edgecall.load(sys.argv[1], provider='qnn-emulator').logits([5])"
    run = subprocess.run([sys.executable, "-c", script, npu_bundles("gemma", "QCS6490")], capture_output=True)
    assert (run.returncode, run.stdout) == (0, b"")
