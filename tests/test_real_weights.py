"""The whole cycle, and how often it is right, on real weights."""

import json
from collections import Counter

import pytest
from click.testing import CliRunner
from reference.network import Network, assert_greedy

import edgecall
from edgecall.bench.cases import builtin
from edgecall.bench.scoring import score
from edgecall.cli import main
from edgecall.runtime.model import prefixes, storage

pytestmark = pytest.mark.weights

TOOLS = '''
from typing import Literal

def get_current_weather(location: str, unit: Literal["celsius", "fahrenheit"] = "celsius") -> dict:
    """Gets the current weather in a location.

    Args:
        location: The city.
        unit: The unit of the temperature.
    """
    return {"temperature": {"Tokyo": 15, "Oslo": -3, "Madrid": 28}[location], "weather": "sunny"}
'''
CYCLES = {
    "What's the weather in Tokyo?": {"Tokyo": 15},
    "What's the weather in Oslo and in Madrid?": {"Oslo": -3, "Madrid": 28},
}


@pytest.fixture
def tools_file(tmp_path):
    (file := tmp_path / "weather.py").write_text(TOOLS)
    return file


def assert_cycle(reply, temperatures):
    assert reply["kind"] == "call"
    assert [call["arguments"]["location"] for call in reply["calls"]] == list(temperatures)
    assert [result["value"]["temperature"] for result in reply["results"]] == list(temperatures.values())
    assert all(str(abs(degrees)) in reply["text"] for degrees in temperatures.values()), reply["text"]


@pytest.mark.parametrize("words", CYCLES)
def test_the_cycle_through_the_api(standin, tools_file, words):
    events = []
    reply = edgecall.Agent(standin, edgecall.load_tools(tools_file)).run(words, on_event=events.append)
    assert_cycle(reply.to_dict(), CYCLES[words])
    assert "".join(event for event in events if isinstance(event, str)) == reply.text


@pytest.mark.parametrize("words", CYCLES)
def test_the_cycle_through_the_command(standin_bundle, tools_file, words):
    result = CliRunner().invoke(main, ["run", str(standin_bundle), words, "--tools", str(tools_file), "--json"])
    assert result.exit_code == 0, result.output
    assert_cycle(json.loads(result.stdout), CYCLES[words])


@pytest.mark.parametrize("bundle", ["standin_bundle", "smollm_bundle"])
def test_the_demo_runs_real_calls(request, bundle):
    result = CliRunner().invoke(main, ["demo", str(request.getfixturevalue(bundle))])
    assert result.exit_code == 0, result.output
    assert all(words in result.output for words in ("get_current_weather(", "sunny", "set_light(", "decided in"))


def test_a_reply_does_not_depend_on_the_caches(standin_bundle, monkeypatch, tmp_path):
    tools, cases = builtin()

    def replies(model, order=1):
        agent = edgecall.Agent(model, tools)
        return [agent.plan(case.request) for case in cases[::26][::order]][::order]

    monkeypatch.setenv("EDGECALL_CACHE_DIR", str(tmp_path))
    cold = replies(model := edgecall.load(standin_bundle))
    assert replies(model, order=-1) == cold
    assert replies(edgecall.load(standin_bundle)) == cold
    monkeypatch.setattr(prefixes, "MEMORY", 0)
    monkeypatch.setattr(storage, "LIMIT", 0)
    monkeypatch.setenv("EDGECALL_CACHE_DIR", str(tmp_path / "evicted"))
    edgecall.Agent(model, tools[:1]).plan("Hello")
    assert replies(model) == cold


class Recorder:
    """A model that keeps what it wrote, and does not write it twice."""

    def __init__(self, model):
        self._model = model
        self.outputs = {}

    def __getattr__(self, name):
        return getattr(self._model, name)

    def decode(self, prompt, *, constraint, **options):
        if (prompt, constraint) not in self.outputs:
            self.outputs[prompt, constraint] = list(self._model.decode(prompt, constraint=constraint, **options))
        yield from self.outputs[prompt, constraint]


@pytest.mark.parametrize(("bundle", "guards", "least"), [("standin_bundle", False, 74), ("smollm_bundle", True, 45)])
def test_right_actions_on_the_call_workload(request, bundle, guards, least):
    model, (tools, cases) = edgecall.load(request.getfixturevalue(bundle)), builtin()
    assert len(cases) == 130
    agent = edgecall.Agent(model, tools, guards=guards)
    verdicts = Counter(score(case, agent.plan(case.request, tool_choice="auto").calls) for case in cases)
    print(f"{model.manifest.source}, guards={guards}: {dict(verdicts)}")
    assert verdicts["right"] >= least


@pytest.mark.parametrize("stride", [8, pytest.param(1, marks=pytest.mark.slow)])
def test_the_fast_path_is_plain_constrained_decoding_at_fp32(standin_fp32_bundle, stride):
    """If each token is the best allowed after those before it, by the whole head, plain decoding writes the same."""
    model, (tools, cases) = Recorder(edgecall.load(standin_fp32_bundle)), builtin()
    agent = edgecall.Agent(model, tools, guards=False)
    assert sum(len(agent.plan(case.request).calls) for case in cases[::stride]) > len(cases[::stride]) / 2
    network, (prefix,) = Network(standin_fp32_bundle), {prompt.prefix for prompt, _ in model.outputs}
    network.feed(cache := network.empty_cache(), model.encode(prefix))
    outputs = list(model.outputs.items())
    for batch in (outputs[start : start + 20] for start in range(0, len(outputs), 20)):
        states = []
        for (prompt, _), tokens in batch:
            ids = model.encode(prompt.rest) + [token.id for token in tokens[:-1]]
            states += list(network.feed(cache.copy(), ids)[-len(tokens) :])
        logits = iter(network.logits(states))
        for (_, constraint), tokens in batch:
            assert_greedy(network, [next(logits) for _ in tokens], tokens, constraint)
