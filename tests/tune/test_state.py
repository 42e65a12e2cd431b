"""Whatever stops a run while it writes, the next one goes on from the last state or finds the adapter whole."""

import resource

import cuts
import pytest

import edgecall

torch = pytest.importorskip("torch", reason="needs the `tune` extra: make test-tune")

from edgecall.tune import network  # noqa: E402
from edgecall.tune.state import STATE, State, claimed  # noqa: E402

EXTRAS = {"words.json": {"heat": {"cold": 1}}}


@pytest.fixture
def output(tmp_path):
    return tmp_path / "adapter"


@pytest.fixture
def state(tiny_checkpoint, output):
    model = network.load(tiny_checkpoint, 2, [])
    return State(output, "run", model, torch.optim.AdamW(each for each in model.parameters() if each.requires_grad))


def test_a_kill_at_any_point(state, output, tiny_checkpoint):
    with cuts.recorded(output.parent) as states, claimed(output):
        state.save(1)
        state.save(2)
        state.finish(str(tiny_checkpoint), EXTRAS)
    whole, resumed = cuts.contents(output), []
    for found in states:
        cuts.restore(output.parent, found)
        if (output / "adapter_config.json").exists():
            assert whole.items() <= cuts.contents(output).items()
            if not (output / STATE).exists():
                continue
        for work in output.glob(".*/"):
            (work / ".tmpAb12Cd").write_text("cut")  # safetensors writes through such a file, where Python cannot see
        with claimed(output):
            resumed.append(state.restore())
            state.save(2)
            state.finish(str(tiny_checkpoint), EXTRAS)
        assert cuts.contents(output) == whole
    assert resumed == sorted(resumed) and set(resumed) == {0, 1, 2}


@pytest.mark.parametrize("step", ["save", "finish"])
def test_a_full_disk_changes_nothing(state, output, tiny_checkpoint, step):
    state.save(1)
    before, limits = cuts.contents(output.parent), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(edgecall.Error, match="Cannot write"), claimed(output):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        try:
            state.save(2) if step == "save" else state.finish(str(tiny_checkpoint), EXTRAS)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert cuts.contents(output.parent) == before


def test_an_altered_state_is_not_resumed(state, output):
    state.save(1)
    good = (output / STATE).read_bytes()
    for damaged in (b"", good[:-1], good[:-9] + b"x" + good[-8:], good.replace(b'"steps":"1"', b'"steps":"7"')):
        (output / STATE).write_bytes(damaged)
        with pytest.raises(edgecall.Error, match="is damaged"):
            state.restore()
