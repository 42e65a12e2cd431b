"""Training, on tiny models. `make test-tune` installs what it needs."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import tiny
from click.testing import CliRunner
from filelock import FileLock
from safetensors.numpy import load_file

import edgecall
from edgecall.bench.cases import read_cases
from edgecall.cli import main
from edgecall.export.bundle import export
from edgecall.tune.examples import gather
from edgecall.tune.packs import Encoded, Row

torch = pytest.importorskip("torch", reason="needs the `tune` extra: make test-tune")

import peft  # noqa: E402

from edgecall.tune import network, train  # noqa: E402
from edgecall.tune.state import STATE  # noqa: E402

TOOLS = [{"name": "heat", "description": "Heats."}, {"name": "water", "description": "Waters."}]
WORDS = {"heat": "cold", "water": "dry", "": "good"}
ROWS = [
    {"request": f"{who} {how}{word}", "calls": [{"name": name, "arguments": {}}] if name else []}
    for name, word in WORDS.items()
    for who in ("it is", "that is", "this is", "all is", "we are")
    for how in ("", "so ", "too ", "very ")
]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps(TOOLS))
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    return tmp_path / "tools.json", tmp_path / "rows.jsonl"


@pytest.fixture
def run(files, tiny_checkpoint):
    examples = gather(read_cases(files[1]), edgecall.load_tools(files[0]), "")

    def start(output, say=lambda line: None, rate=0.01):
        return train.tune(str(tiny_checkpoint), examples, output, train.Recipe(2, 4, rate), say)

    return start


def cli(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def weights(adapter):
    return load_file(adapter / "adapter_model.safetensors")


@pytest.mark.parametrize("kind", tiny.CONFIGS)
def test_a_pack_gives_the_losses_and_gradients_of_its_rows_alone(kind, tiny_checkpoints):
    """Against transformers' own attention and masks. The prefix and some rows are longer than the window."""
    model = network.load(tiny_checkpoints(kind), 4, []).to(device := "cuda" if torch.cuda.is_available() else "cpu")
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    for weight in trained:
        torch.nn.init.normal_(weight, std=0.02)

    def ids(count):
        return torch.randint(tiny.VOCABULARY, [count]).tolist()

    pack = Encoded(ids(530), [Row(ids(a), ids(b)) for a, b in [(1, 1), (40, 9), (5, 150), (12, 20)]])
    packed = network.predict(model, pack).losses
    gradients = torch.autograd.grad(packed.sum(), trained)

    model.set_attn_implementation("eager")
    alone = []
    for prompt, label in pack.rows:
        whole = torch.tensor(pack.prefix + prompt + label, device=device)
        logits = model(whole[None]).logits[0, -len(label) - 1 : -1]
        alone.append(torch.nn.functional.cross_entropy(logits, whole[-len(label) :], reduction="none"))
    torch.testing.assert_close(packed, torch.cat(alone), atol=1e-3, rtol=0)
    for ours, theirs in zip(gradients, torch.autograd.grad(torch.cat(alone).sum(), trained), strict=True):
        assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_the_tokens_left_out_of_the_loss_do_not_matter():
    torch.manual_seed(0)
    states, head, targets = torch.randn(8, 64), torch.randn(20000, 64), torch.randint(20000, [8])
    tokens, logits = network._contenders(states, head, targets), states @ head.T
    assert {*targets.tolist(), *logits.argmax(-1).tolist()} <= {*tokens.tolist()} and len(tokens) < len(head) / 4
    assert logits.softmax(-1)[:, tokens].sum(-1).min() > 0.999


@pytest.mark.parametrize("kind", ["native", "gemma"])
def test_eval_tune_export_eval(kind, files, tiny_checkpoints, tiny_bundles, tmp_path):
    """The plain Gemma is taught the native format too."""
    (tools, rows), source = files, tiny_checkpoints(kind)
    failures, adapter, bundle = tmp_path / "failures.jsonl", tmp_path / "adapter", tmp_path / "bundle"

    def total(bundle, *more):
        return json.loads(cli("eval", bundle, rows, "--tools", tools, "--json", *more).stdout)["runs"][0]["total"]

    assert total(tiny_bundles("native", "int8"), "--sample", 3, "--failures", failures)["right"] == 0
    assert read_cases(failures)
    settings = ["--epochs", 30, "--learning-rate", 0.004, *(["--native"] if kind == "gemma" else [])]
    tuned = cli("tune", source, "--tools", tools, "--data", failures, "--data", rows, "-o", adapter, *settings)
    assert "with 6 held out" in tuned.stderr
    assert re.search(r"Step (\d+)/\1: loss", tuned.stderr)
    assert re.search(r"exact calls +0/(\d) +\1/\1", tuned.stdout), tuned.stdout

    cli("export", source, "--adapter", adapter, "-o", bundle)
    assert edgecall.load(bundle).native and "dry" in edgecall.load(bundle).words["water"]
    after = total(bundle, "--no-guards")
    assert after["right"] >= 38 and after["wrong"] <= 2

    export(source, bundle, adapter=adapter, precision="fp32")
    ids = list(range(2, 60))
    standard = peft.AutoPeftModelForCausalLM.from_pretrained(adapter, dtype=torch.float32)
    with torch.no_grad():
        expected = standard(torch.tensor([ids])).logits[0].numpy()
    np.testing.assert_allclose(edgecall.load(bundle).logits(ids), expected, atol=2e-3)


def test_an_interrupted_run_resumes_to_the_same_adapter(run, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "SAVE_SECONDS", 0)
    monkeypatch.setattr(train, "REPORT_SECONDS", 0)
    scores = run(tmp_path / "whole")

    def interrupt(line):
        if line.startswith("Step 3/"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(output := tmp_path / "resumed", interrupt)
    with pytest.raises(edgecall.Error, match="unfinished run with another model, other data or other settings"):
        run(output, rate=0.02)
    assert run(output, (lines := []).append) == scores
    assert "Resuming after step 3" in lines and not (output / STATE).exists()
    np.testing.assert_equal(weights(output), weights(tmp_path / "whole"))


def test_nothing_is_overwritten(run, tmp_path):
    (output := tmp_path / "mine").mkdir()
    (output / "adapter_config.json").write_text("mine")
    for taken in (output, output / "adapter_config.json"):
        with pytest.raises(edgecall.Error, match="left alone"):
            run(taken)
    assert [path.read_text() for path in output.iterdir()] == ["mine"]
    with FileLock(tmp_path / ".busy.lock"), pytest.raises(edgecall.Error, match="Another run"):
        run(tmp_path / "busy")
    (output / STATE).write_text("cut short")
    with pytest.raises(edgecall.Error, match="is damaged"):
        run(output)


def test_a_run_that_diverges_writes_no_adapter(run, tmp_path):
    with pytest.raises(edgecall.Error, match="diverged"):
        run(tmp_path / "out", rate=1e30)
    assert not list(tmp_path.glob("out/adapter_*"))


def test_two_processes_share_the_steps(files, tiny_checkpoint, tmp_path):
    """On the CPU, by the launcher that `accelerate launch --multi_gpu` uses."""
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    tune = ["tune", tiny_checkpoint, "--tools", files[0], "--data", files[1], "-o", tmp_path / "out", "--epochs=4"]
    environment = os.environ | {"ACCELERATE_USE_CPU": "1", "OMP_NUM_THREADS": "1"}
    command = [*launch, "--nproc-per-node=2", "-m", "edgecall", *tune]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote") == 1 and "Step 7/7" in done.stderr
    before, after = map(float, re.search(r"loss on calls +(\S+) +(\S+)", done.stdout).groups())
    assert after < before and weights(tmp_path / "out")
