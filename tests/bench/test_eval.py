import json

import pytest
from click.testing import CliRunner
from scripted import Scripted, Unsure, call

import edgecall
from edgecall.bench.cases import Case, Then, read_cases
from edgecall.bench.eval.runner import evaluate
from edgecall.bench.eval.summary import compare, curve, recommended, summarize
from edgecall.cli import main
from edgecall.runtime.wire.records import Message

TOOLS = '''
print("loading")

def light(room: str):
    """Turns on the light in a room."""
    raise SystemExit("a tool was run")

def roll(sides: int):
    """Rolls a die."""
    raise SystemExit("a tool was run")

def timer(minutes: int):
    """Starts a timer."""
    raise SystemExit("a tool was run")
'''
DEN = call("light", room="den")
CHAIN = Case("roll a 6 sided die, then a timer for that long", (call("roll", sides=6),), then=Then(4, "timer", 4))
DIALOGUE = Case("turn on the light", (DEN,), replies=("the den",))
SAID = {
    "light the den": Unsure(DEN, 0.9),
    "light the hall": Unsure(call("roll", sides=2), 0.3),
    "light the loft": "I cannot.",
    "nice den": Unsure(DEN, 0.4),
    "good night": "Good night.",
}
ROWS = [
    {"request": request, "calls": [{"name": "light", "arguments": {"room": request[10:]}}][: "light " in request]}
    for request in SAID
]


def saying(outputs, **options):
    """A model that gives the output for whichever of the phrases comes last in its prompt."""

    def output(prompt):
        found = [phrase for phrase in outputs if phrase in prompt]
        return outputs[max(found, key=prompt.rfind)] if found else "Hi."

    return Scripted(output, repeat=True, **options)


@pytest.fixture
def tools(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    return edgecall.load_tools(tmp_path / "tools.py")


@pytest.fixture
def run(tools, tmp_path, monkeypatch):
    models = {"old": SAID, "new": SAID | {"light the hall": call("light", room="hall")}}
    monkeypatch.setitem(vars(edgecall), "load", lambda path, **_: saying(models[str(path)]))
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, rows=ROWS):
        (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
        command = ["eval", "old", "cases.jsonl", "--tools", "tools.py", "--no-guards", *arguments]
        return CliRunner().invoke(main, command, catch_exceptions=False)

    return invoke


def outcome(case, outputs, tools, **settings):
    (found,) = evaluate(saying(outputs), [case], tools, **{"guards": False} | settings)
    return found


def test_json_counts_each_verdict_per_kind_and_tool(run):
    (report,) = json.loads(run("--json").stdout)["runs"]

    def counts(tally):
        return [tally[key] for key in ("right", "wrong", "missed", "declined")]

    assert counts(report["total"]) == [1, 2, 1, 1]
    assert {kind: counts(each) for kind, each in report["kinds"].items()} == {
        "single": [1, 1, 1, 0],
        "none": [0, 1, 0, 1],
    }
    assert counts(report["tools"]["roll"]) == [0, 1, 0, 0]
    assert [(pair["expected"], pair["called"]) for pair in report["confused"]] == [("light", "roll"), (None, "light")]
    assert report["recommended"] == {"threshold": 0.66, "right": 1, "wrong": 0, "wrong_cost": 1}


def test_the_report_names_the_failures_and_ends_with_the_totals(run):
    text = run().stdout
    assert 'wrong   line-2  "light the hall"\n        expected  light(room="hall")\n        got       roll(' in text
    assert "roll in place of light" in text
    assert "Recommended threshold: 0.66" in text
    assert text.endswith("old: 1 right actions of 3, 2 wrong; 2 of 5 cases ended as expected.\n")


def test_a_case_cannot_drive_the_terminal_or_forge_a_line(run):
    text = run(rows=[{"id": "a\nb", "kind": "\x1b[2J", "request": "nice den\x1b[0m\nold: 9", "calls": []}]).stdout
    assert "\x1b" not in text
    assert "\nb" not in text.replace("\nbundle", "")
    assert "\nold: 9" not in text


def test_two_bundles_are_compared(run):
    report = json.loads(run("--against", "new", "--json").stdout)
    assert [each["total"]["right"] for each in report["runs"]] == [1, 2]
    assert report["comparison"]["changed"] == [
        {"id": "line-2", "request": "light the hall", "verdicts": ["wrong", "right"]}
    ]
    assert "fixes 1 and breaks 0" in run("--against", "new").stdout


def test_the_comparison_gives_the_exact_two_sided_p_value(tools):
    right, missed = (outcome(Case("go", (DEN,)), {"user\ngo": said}, tools) for said in (DEN, "No."))
    assert compare([missed] * 5 + [right], [right] * 5 + [missed])["p_value"] == pytest.approx(14 / 64)


@pytest.mark.parametrize(
    ("floor", "code"),
    [
        ("--min-right=1", 0),
        ("--min-right=2", 1),
        ("--min-right=33%", 0),
        ("--min-right=34%", 1),
        ("--max-wrong=40%", 0),
        ("--max-wrong=0", 1),
        ("--min-right=0.8", 2),
        ("--wrong-cost=nan", 2),
    ],
)
def test_floors_set_the_exit_code(run, floor, code):
    assert run(floor).exit_code == code


def test_failures_read_back_as_cases_and_never_replace_a_file(run, tmp_path):
    run("--failures", "failed.jsonl")
    assert read_cases("failed.jsonl") == read_cases("cases.jsonl")[1:4]
    (tmp_path / "failed.jsonl").write_text("corrected")
    assert "may hold your corrections" in run("--failures", "failed.jsonl").stderr
    assert (tmp_path / "failed.jsonl").read_text() == "corrected"


def test_the_curve_is_drawn(run, tmp_path):
    pytest.importorskip("matplotlib")
    run("--plot", "curve.svg", "--against", "new")
    assert (tmp_path / "curve.svg").read_text().count("recommended: ") == 2


def test_a_sample_is_the_same_each_time(run):
    first, second = (
        [c["id"] for c in json.loads(run("--sample=3", "--json").stdout)["runs"][0]["cases"]] for _ in "ab"
    )
    assert first == second
    assert len(set(first)) == 3


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ({"name": "Light"}, "'Light', which is not a tool"),
        ({"name": "light", "arguments": {"rom": 1}}, "argument 'rom'"),
        ({"name": "timer", "arguments": {"minutes": "5"}}, "takes minutes as integer, not as '5'"),
    ],
)
def test_a_label_that_cannot_be_met_is_refused_with_its_line(run, label, message):
    result = run(rows=[ROWS[0], {"request": "x", "calls": [label]}])
    assert result.exit_code == 1
    assert "cases.jsonl: line 2: " in result.stderr
    assert message in result.stderr


def test_the_curve_equals_running_at_each_threshold(tools):
    said = {
        "turn on the light in the den": Unsure(DEN, 0.35),
        "turn on some light": Unsure(call("light", room=" "), 0.2),  # unsure, and blank as well
        "turn on the light in the attic": Unsure(call("light", room="attic"), 0.75),
    }
    cases = [Case(request, (DEN,)) for request in said]
    points = curve(list(evaluate(saying(said), cases, tools, threshold=0.5)))
    assert (points[0]["right"], points[0]["wrong"]) == (1, 1)
    for point in points[::10]:
        total = summarize(list(evaluate(saying(said), cases, tools, threshold=point["threshold"])), 1)["total"]
        assert (total["right"], total["wrong"]) == (point["right"], point["wrong"])


def test_dearer_mistakes_raise_the_recommended_threshold():
    points = [{"threshold": 0.0, "right": 10, "wrong": 2}, {"threshold": 0.5, "right": 6, "wrong": 0}]
    assert [recommended(points, cost)["threshold"] for cost in (1, 3)] == [0.0, 0.5]


@pytest.mark.parametrize(
    ("first", "verdict", "early"), [("Which room?", "right", False), (DEN, "wrong", True)], ids=["asks", "guesses"]
)
def test_a_dialogue_must_wait_for_its_value(tools, first, verdict, early):
    found = outcome(DIALOGUE, {"turn on the light": first, "the den": DEN}, tools)
    assert (found.verdict, found.early) == (verdict, early)


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        (call("roll", sides=6), call("timer", minutes=4), "right"),
        (call("roll", sides=6), call("timer", minutes=6), "wrong"),
        (call("roll", sides=6), "It is 4.", "missed"),
        (call("roll", sides=8), call("timer", minutes=4), "wrong"),
        ([call("roll", sides=6), call("timer", minutes=4)], "Done.", "wrong"),  # a lucky guess
    ],
)
def test_a_chain_gets_its_result_from_the_case(tools, first, second, verdict):
    assert outcome(CHAIN, {"6 sided": first, "value:4": second}, tools).verdict == verdict


def test_a_chat_sees_the_same_declarations_as_a_plan(tools):
    tools[0] = edgecall.tool(tools[0], keywords=["lamp"])
    model = saying({})
    list(evaluate(model, [Case("a", ()), Case("a", (), replies=("b",))], tools, guards=False))
    assert len({prompt.prefix for prompt in model.prompts}) == 1


@pytest.mark.parametrize("case", [Case("the den", (DEN,)), DIALOGUE, Case("the den", (DEN,), replies=("yes",))])
def test_a_call_that_needs_a_yes_is_scored_as_given_one(tools, case):
    assert outcome(case, {"the den": DEN}, [edgecall.tool(tools[0], confirm=True)]).verdict == "right"


def test_a_case_brings_its_own_tools_system_text_and_history(tools):
    history = (Message("user", "earlier"), Message("assistant", "Yes?"))
    own = Case("ping it", (call("ping"),), tools=({"name": "ping"},), system="It is noon.", history=history)
    model = saying({"ping it": call("ping"), "the den": DEN})
    found = evaluate(model, [own, Case("the den", (DEN,))], tools, guards=False)
    assert next(found).verdict == "right"
    assert all(part in model.last_prompt for part in ("It is noon.", "earlier"))
    assert "declaration:light" not in model.last_prompt
    assert next(found).verdict == "right"
    assert "noon" not in model.last_prompt


def test_an_error_fails_its_case_and_the_run_goes_on(tools):
    cases = [Case("x" * 9000, ()), Case("good night", ())]
    found = list(evaluate(saying({}, context=1000), cases, tools, guards=False))
    assert [each.verdict for each in found] == ["missed", "declined"]
    assert summarize(found, 1)["total"]["errors"] == 1
