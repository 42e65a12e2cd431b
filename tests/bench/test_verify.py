"""`edgecall verify` on tiny checkpoints. `make test-tune` runs the tests that need torch."""

import json
import zipfile
from importlib.util import find_spec

import pytest
import tiny
from click.testing import CliRunner

import edgecall
from edgecall.bench.cases import Case
from edgecall.bench.eval.runner import Outcome
from edgecall.bench.verify import leaderboard, parity
from edgecall.cli import main
from edgecall.runtime.agent.records import Options

needs_torch = pytest.mark.skipif(not find_spec("transformers"), reason="make test-tune runs it")
TEMPLATE = (
    "<bos><start_of_turn>developer\n{{ messages[0].content }}{% for tool in tools %}<start_function_declaration>"
    "declaration:{{ tool.name }}{description:<escape>{{ tool.description }}<escape>}<end_function_declaration>"
    "{% endfor %}<end_of_turn>\n<start_of_turn>user\n{{ messages[1].content }}<end_of_turn>\n"
    "<start_of_turn>model{{ '\\n' }}"
)
RING = {"name": "ring", "description": "Rings."}


def verify(*arguments):
    return CliRunner().invoke(main, ["verify", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def wheel(tmp_path):
    with zipfile.ZipFile(tmp_path / "bfcl.whl", "w") as archive:
        for category in leaderboard.CATEGORIES:
            ids, name = [f"{category}_{number}" for number in range(3)], f"BFCL_v4_{category}.json"
            rows = [{"id": id, "question": [[{"role": "user", "content": id}]], "function": [RING]} for id in ids]
            archive.writestr(f"bfcl_eval/data/{name}", json.dumps(rows))
            truths = [{"id": id, "ground_truth": [{"ring": {}}]} for id in ids]
            archive.writestr(f"bfcl_eval/data/possible_answer/{name}", json.dumps(truths))
    return tmp_path / "bfcl.whl"


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    """Writes the checkpoint of `tiny_bundle`, with a chat template."""
    monkeypatch.setattr(parity, "builtin", lambda: ([RING], [Case("Ring", ()), Case("Café 7", ())]))

    def write(template=TEMPLATE, **settings):
        folder = tiny.checkpoint(tmp_path / "checkpoint", **settings)
        config = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
        return folder

    return write


def test_bfcl_is_read_from_its_wheel_or_a_folder(wheel, tmp_path):
    cases = leaderboard.questions(wheel, 2)
    assert [case.kind for case in cases] == [category for category in leaderboard.CATEGORIES for _ in range(2)]
    zipfile.ZipFile(wheel).extractall(tmp_path / "bfcl")
    assert leaderboard.questions(tmp_path / "bfcl", 2) == cases
    assert leaderboard.questions(tmp_path / "bfcl/bfcl_eval/data", 2) == cases
    with pytest.raises(edgecall.Error, match="pip download"):
        leaderboard.questions(tmp_path / "nowhere", 2)


@pytest.mark.parametrize(("ours", "theirs", "passed"), [(9, 10, True), (2, 10, False), (10, 2, True)])
def test_only_a_loss_beyond_chance_fails(ours, theirs, passed):
    def run(good):
        return [Outcome(Case("Hi", ()), error="" if number < good else "Too long.") for number in range(10)]

    assert leaderboard.no_worse(run(ours), run(theirs)).passed == passed


@needs_torch
def test_a_checkpoint_is_exported_compared_and_scored(checkpoint, wheel, monkeypatch):
    monkeypatch.setattr("edgecall.runtime.agent.agent.Options", lambda **given: Options(**{"max_tokens": 4} | given))
    result = verify(checkpoint(), "--bfcl", wheel, "--sample", 1)
    assert result.exit_code == 0, result.output
    assert "ok      fp32: 2 of 2 prompts have the ids of the checkpoint's chat template" in result.stdout
    assert "same best token 100.0%" in result.stdout
    rows = {line.split()[0]: line.split()[1:] for line in result.stdout.splitlines() if line}
    assert (rows["irrelevance"], rows["multiple"]) == (["1", *["100.0%"] * 5], ["1", *["0.0%"] * 5])
    assert "PASSED:" in rows


@needs_torch
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rope_theta": 100.0}, "On 600 tokens of prose"),
        ({"template": TEMPLATE.replace("developer", "system")}, "where it writes 'system"),
        ({"vocab_size": tiny.VOCABULARY + 8}, "another vocabulary"),
    ],
)
def test_another_checkpoint_fails(checkpoint, tiny_bundle, change, message):
    result = verify(checkpoint(**change), tiny_bundle)
    assert result.exit_code == 1
    assert [line for line in result.output.splitlines() if message in line and line.startswith(("FAILED", "Error"))]
