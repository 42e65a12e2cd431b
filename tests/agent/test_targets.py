"""How often the guarded agent is right on real weights, under default settings."""

from collections import Counter
from pathlib import Path

import pytest

from edgecall.bench.cases import builtin, read_cases
from edgecall.bench.eval.runner import evaluate

pytestmark = pytest.mark.weights

FRESH = Path(__file__).parents[1] / "data"
SOURCES = ["built-in", pytest.param("fresh", marks=pytest.mark.slow)]


def outcomes(model, workload, source, file):
    tools, cases = builtin(workload)
    if source == "fresh":
        names = {tool["function"]["name"] for tool in tools}
        cases = [case for case in read_cases(FRESH / f"{file}.jsonl") if names.issuperset(case.names)]
    found = list(evaluate(model, cases, tools))
    print(workload, source, dict(Counter(each.verdict for each in found)))
    return found


@pytest.mark.parametrize(
    ("workload", "source", "right", "wrong"),
    [
        ("tools12", "built-in", 74, 14),
        ("tools40", "built-in", 70, 20),
        pytest.param("tools12", "fresh", 74, 14, marks=pytest.mark.slow),
        pytest.param("tools40", "fresh", 70, 20, marks=pytest.mark.slow),
    ],
)
def test_requests(standin, workload, source, right, wrong):
    verdicts = Counter(each.verdict for each in outcomes(standin, workload, source, "requests"))
    assert verdicts["right"] >= right
    assert verdicts["wrong"] <= wrong


@pytest.mark.parametrize("source", SOURCES)
def test_dialogues(standin, source):
    found = outcomes(standin, "dialogues", source, "dialogues")
    assert sum(each.as_expected for each in found) >= 16
    assert not any(each.early for each in found)


@pytest.mark.parametrize("source", SOURCES)
def test_chains(standin, source):
    assert sum(each.as_expected for each in outcomes(standin, "chains", source, "chains")) >= 14
