import json

import pytest
from asked import declare
from click.testing import CliRunner
from scripted import FORMATS, Scripted

import edgecall
from edgecall.bench.cases import builtin
from edgecall.bench.check import check
from edgecall.cli import main
from edgecall.runtime.agent.tools import as_tools
from edgecall.runtime.model import session


def findings(*tools, model=None):
    return ["{level} {where}: {message}".format(**each) for each in check(as_tools(tools), model)["findings"]]


def value(type, description="A value.", **keywords):
    return {"type": type, "description": description, **keywords}


@pytest.mark.parametrize(
    ("tool", "finding"),
    [
        (declare(description=" ") | {"keywords": ["thing"]}, "warning f: It has no description"),
        (declare(x=value("array", items={"properties": {"y": {}}})), "warning f.x[].y: It has no description"),
        (declare(required=["romo"], room=value("string")), "warning f: 'romo' is required but not declared"),
        (declare(x=value("integer", maximun=5)), "warning f.x: Nothing enforces 'maximun'"),
        (declare(x=value("string", format="date-time")), "warning f.x: Nothing enforces the format 'date-time'"),
        (declare(x=value("integer", "From 10.", minimum=10, maximum=1)), "not shown to the model: maximum."),
        (declare(x=value("integer", enum=[3, 5])), "not shown to the model: enum."),
        (declare(x=value(["integer", "string"])), "note f.x: The model is shown only its first type, integer"),
    ],
)
def test_each_fault_is_found_once(tool, finding):
    (found,) = findings(tool)
    assert finding in found


def test_sound_tools_have_no_findings():
    stated = value("number", "From -1.5 to 100.", minimum=-1.5, maximum=100.0)
    assert findings(declare(x=stated, y=value(["string", "null"], format="date")), *builtin("tools12").tools) == []


def test_tools_in_the_same_words_are_easy_to_confuse():
    (found,) = findings(
        declare("getForecast", "Gets the weather forecast for a city."),
        declare("brew", "Makes coffee."),
        declare("weather_forecast", "Looks up a city's weather."),
    )
    assert "getForecast: It is easy to confuse with weather_forecast" in found


@pytest.mark.parametrize("format", FORMATS)
def test_the_cost_is_that_of_the_agents_prefix(format):
    model, tools = Scripted("Hi.", format=format), as_tools(builtin("tools12").tools)
    report = check(tools, model)
    assert report["total_tokens"] == edgecall.Agent(model, tools, guards=False).plan("Hello").usage.prefix_tokens
    assert 0 < report["tokens"]["turn_on_flashlight"] < report["tokens"]["get_current_weather"]
    assert sum(report["tokens"].values()) < report["total_tokens"]


def test_tools_that_overflow_the_context_are_reported():
    assert "overflow the context" in findings(*builtin("tools12").tools, model=Scripted(context=100))[0]


def test_what_an_agent_would_refuse_is_an_error():
    with pytest.raises(edgecall.Error, match="Two tools are named"):
        findings(declare(), declare())


def test_the_command_calls_no_tool_and_fails_only_when_strict(tmp_path):
    (tmp_path / "t.py").write_text("print('loading')\ndef f():\n    raise SystemExit(3)")
    plain, strict = (
        CliRunner().invoke(main, ["check", str(tmp_path / "t.py"), *o]) for o in ([], ["--strict", "--json"])
    )
    assert (plain.exit_code, strict.exit_code) == (0, 1)
    assert "warning  f: It has no description" in plain.stdout
    assert json.loads(strict.stdout)["estimated"]


def test_a_bundle_counts_tokens_on_a_machine_that_cannot_run_it(tiny_bundle, tmp_path, monkeypatch):
    exact = check(as_tools([declare()]), edgecall.load(tiny_bundle))
    monkeypatch.delattr(session.ort, "InferenceSession")
    (tmp_path / "t.json").write_text(json.dumps([declare()]))
    result = CliRunner().invoke(main, ["check", str(tmp_path / "t.json"), "--bundle", str(tiny_bundle), "--json"])
    assert json.loads(result.stdout) == exact
