"""Providers and targets that cannot be had. No emulator is needed."""

import shutil
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

import edgecall
from edgecall.cli import main
from edgecall.runtime.model import providers
from edgecall.runtime.model.manifest import MANIFEST, read_manifest


@pytest.fixture
def npu_bundle(tiny_bundle, tmp_path):
    """Only its manifest is that of an NPU's bundle."""
    folder = shutil.copytree(tiny_bundle, tmp_path / "npu")
    (folder / MANIFEST).write_bytes(replace(read_manifest(folder), soc="SM8650").dump())
    return folder


@pytest.mark.parametrize("name", [None, "cpu", "CPU", "CPUExecutionProvider"])
def test_the_cpu_is_reported_as_the_cpu(tiny_bundle, name):
    model = edgecall.load(tiny_bundle, provider=name)
    assert (model.provider, model.placement.npu, model.placement.emulated) == ("CPUExecutionProvider", None, False)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cuda", "'cuda' is not installed.*one of:.*cpu"),
        ("", "not installed"),
        ("a.b", "not installed"),
        (["cpu"], "Give a name"),
        ("qnn", "not compiled for an NPU.*--target qnn"),
        ("qnn-emulator", "not compiled for an NPU"),
    ],
)
def test_a_provider_that_cannot_be_had(tiny_bundle, name, message):
    with pytest.raises(edgecall.Error, match=message):
        edgecall.load(tiny_bundle, provider=name)


def test_a_provider_that_leaves_the_work_to_the_cpu(tiny_bundle):
    if "AzureExecutionProvider" not in providers.ort.get_available_providers():
        pytest.skip("this onnxruntime lacks the provider that takes no ordinary operator")
    with pytest.raises(edgecall.Error, match=r"does not take this graph: it leaves \d+ matrix products"):
        edgecall.load(tiny_bundle, provider="azure")


def test_the_cpu_does_not_run_an_npus_bundle(npu_bundle):
    with pytest.raises(edgecall.Error, match="compiled for the NPU of the SM8650"):
        edgecall.load(npu_bundle, provider="cpu")


def test_without_the_extra(npu_bundle, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime_qnn", None)
    with pytest.raises(edgecall.Error, match="`npu` extra"):
        edgecall.load(npu_bundle)


@pytest.mark.parametrize(
    "words",
    [["run", "Hi"], ["chat"], ["demo"], ["serve", "--port", "0"], ["eval", "tools12"], ["bench"]],
    ids=lambda words: words[0],
)
def test_each_command_takes_a_provider(tiny_bundle, words, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    result = CliRunner().invoke(main, [words[0], str(tiny_bundle), *words[1:], "--provider", "nosuch"])
    assert result.exit_code == 1
    assert "'nosuch' is not installed" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target qnn", "Name it with --soc"),
        ("--soc SM8650", "Add --target qnn"),
        ("--context 1024", "Add --target qnn"),
        ("--target qnn --soc SM1", "SM8650 (Snapdragon 8 Gen 3), SM8750"),
        ("--target qnn --soc SM8650 --context 0", "from 512 to 8,192"),
    ],
)
def test_a_bad_target_is_refused_before_any_work(tmp_path, options, message):
    result = CliRunner().invoke(main, ["export", "no-such-model", "-o", str(tmp_path / "out"), *options.split()])
    assert result.exit_code == 1
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", ["--only speed", "--against llama.cpp", "--plot chart.png"])
def test_the_emulator_is_not_timed(npu_bundle, options):
    result = CliRunner().invoke(main, ["bench", str(npu_bundle), "--provider", "qnn-emulator", *options.split()])
    assert result.exit_code == 1
    assert "emulated NPU gives no speed" in result.stderr
