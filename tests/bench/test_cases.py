import json
from pathlib import Path

import pytest
from scripted import Scripted, call

import edgecall
from edgecall.bench import rows
from edgecall.bench.cases import WORKLOADS, builtin, read_cases
from edgecall.bench.scoring import score
from edgecall.runtime.agent import validation

DATA = Path(__file__).parents[1] / "data"
EXPECTED = [
    ("Café, then; the den", (call("light", room="den", on=True), call("ping"))),
    ("thanks", ()),
]
LINES = [
    '{"request": "Café, then; the den", "calls": [{"name": "light", "arguments": {"room": "den", "on": true}},'
    ' {"name": "ping"}]}',
    '{"request": "thanks", "calls": []}',
]
ARGUMENTS = '"{""room"": ""den"", ""on"": true}"'
TABLE = ["request~tool~arguments", f'"Café, then; the den"~light~{ARGUMENTS}', "~ping~", "thanks~~"]
FUNCTION = {"name": "area", "parameters": {"type": "dict", "properties": {"side": {"type": "float"}}}}


@pytest.fixture
def read(tmp_path):
    def read(text, name="cases.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_cases(tmp_path / name)

    return read


def table(separator, lines=TABLE, end="\n"):
    return end.join(lines).replace("~", separator)


def question(id, *messages):
    return json.dumps({"id": id, "question": [[*messages, {"role": "user", "content": "Go"}]], "function": [FUNCTION]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", "\n".join(LINES)),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(LINES).replace('"request"', '"Request"') + "\r\n"),
        ("a.json", json.dumps([json.loads(line) for line in LINES], indent=2)),
        ("a.csv", table(",")),
        ("mes cas é.CSV", "\ufeff" + table(";", ["sep=;", "My cases~~", "", *TABLE, "~~"], "\r\n")),
        ("a.tsv", table("\t", [" Utterance ~Expected tool~ARGS~Notes", *TABLE[1:3], "thanks~None~-~polite"])),
        ("a.csv", table(", ", [*TABLE[:3], TABLE[0], "thanks~"], "\r")),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, name, text):
    assert [(case.request, case.calls) for case in read(text, name)] == EXPECTED


def test_a_table_may_hold_the_calls_as_json(read):
    (case,) = read('request,calls,kind\nping,"[{""name"": ""ping""}]",Mine', "a.csv")
    assert (case.calls, case.kind, case.id) == ((call("ping"),), "mine", "line-2")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", "\n", "has no cases"),
        ("a.jsonl", LINES[1] + "\n\n{oops", "line 3: it is not valid JSON"),
        ("a.txt", table(","), "line 1: a case starts with .*end the file's name in .csv"),
        ("a.jsonl", '{"request": "x", "calls": [], "calls": [{"name": "f"}]}', "line 1: .*'calls'"),
        ("a.jsonl", '{"request": "x", "Request": "y", "calls": []}', "two spellings"),
        ("a.jsonl", '{"request": "x", "calls": [], "system": "\\ud800"}', "half a character"),
        ("a.csv", 'request,tool,arguments\nx,f,{"a": 1e999}', "line 2: .*infinite"),
        ("a.csv", "\ufeff\r\n", "has no cases"),
        ("a.jsonl", '{"request": "x"}', 'line 1: give the expected "calls"'),
        ("a.jsonl", '{"request": " ", "calls": []}', "request is empty"),
        ("a.jsonl", '{"request": "\\ud800", "calls": []}', "half a character"),
        ("a.jsonl", '{"request": "x", "calls": [{"name": "f", "args": {"a": 1}}]}', "write each call as"),
        ("a.jsonl", '{"request": "x", "calls": [{"name": "f", "arguments": {"a": NaN}}]}', "NaN"),
        ("a.jsonl", '{"request": "x", "calls": [], "tools": "f"}', "list of declarations"),
        ("a.jsonl", '{"request": "x", "first": {"name": "f"}, "then": "g"}', "a chain has"),
        ("a.jsonl", '{"messages": [{"role": "user", "content": "x"}]}', "then the assistant's"),
        ("a.jsonl", '{"a":' * 200 + "1" + "}" * 200, "nested over"),
        ("a.jsonl", question("simple_java_1"), "categories for Python"),
        ("a.jsonl", '{"id": "multi_turn_base_0", "question": [[], []]}', "single-turn"),
        ("a.jsonl", question("live_simple_1"), "possible_answer"),
        ("a.csv", table(",").encode("cp1252"), "CSV UTF-8"),
        ("a.csv", "request,tool,room\nx,light,den", "no header"),
        ("a.csv", "request,query,tool,arguments\n", "two columns could be the request"),
        ("a.csv", "request,tool,arguments\nx,light,room=den", "line 2: 'room=den' is not JSON"),
        ("a.csv", "request,tool,arguments\nwell, go,ping,{}", "line 2: it has more cells"),
        ("a.csv", 'request,tool,arguments\n"x,,\ny,,', "line 2: unexpected end"),
        ("a.csv", "request,tool,arguments\nthanks,,\nExported today", "line 3: it has one cell"),
        ("a.csv", "request,tool,arguments\nthanks,,\n,ping,", "line 3: its request is empty"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(read, name, text, message):
    with pytest.raises(edgecall.Error, match=message):
        read(text, name)


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_BYTES", 10)
    with pytest.raises(edgecall.Error, match="over the limit"):
        read(LINES[1])


def test_rows_of_messages_bring_their_tools_and_system_text(read):
    messages = [
        {"role": "developer", "content": "It is noon."},
        {"role": "user", "content": "Area of 2"},
        {"role": "assistant", "tool_calls": [{"function": {"name": "area", "arguments": {"side": 2}}}]},
    ]
    (case,) = read(json.dumps({"messages": messages, "tools": [{"function": FUNCTION}], "metadata": "eval"}))
    assert (case.system, case.request, case.calls) == ("It is noon.", "Area of 2", (call("area", side=2),))
    assert case.tools == ({"function": FUNCTION},)


def test_googles_mobile_actions_rows_are_read(shared):
    cases = read_cases(shared / "workloads" / "mobile_actions_sample.jsonl")
    assert [case.kind for case in cases] == ["single", "single", "single", "parallel", "single"]
    assert all(len(edgecall.Agent(Scripted(), case.tools).decider.tools) == 7 for case in cases)


def test_bfcl_questions_find_their_answers(read, tmp_path):
    (tmp_path / "possible_answer").mkdir()
    truth = {"id": "live_simple_3-1-0", "ground_truth": [{"area": {"side": [2.0, 3.0]}}]}
    (tmp_path / "possible_answer" / "q.json").write_text(json.dumps(truth))
    ids = ("live_simple_3-1-0", "irrelevance_7", "live_relevance_1-1-0")
    cases = read("\n".join(map(question, ids)), "q.json")
    assert [case.kind for case in cases] == ["live_simple", "irrelevance", "live_relevance"]
    assert [score(case, [call("area", side=3)]) for case in cases] == ["right", "wrong", "right"]
    assert [score(case, []) for case in cases] == ["missed", "declined", "missed"]
    assert cases[0].to_row()["calls"] == [{"name": "area", "arguments": {"side": 2.0}}]


def test_every_shape_of_case_survives_being_written(read):
    earlier = [{"role": role, "content": role} for role in ("system", "user", "assistant")]
    cases = [*builtin("dialogues").cases, *builtin("chains").cases, *read(question("irrelevance_1", *earlier))]
    assert len(cases[-1].history) == 2
    assert read("\n".join(json.dumps(case.to_row()) for case in cases)) == cases


def test_the_workloads_have_their_stated_sizes():
    assert {name: tuple(map(len, builtin(name))) for name in WORKLOADS} == {
        "tools12": (12, 130),
        "tools40": (40, 150),
        "tools120": (120, 150),
        "second12": (12, 80),
        "dialogues": (12, 20),
        "chains": (20, 20),
    }


def test_every_label_that_we_ship_is_a_valid_call():
    tools = edgecall.Agent(Scripted(), builtin("tools120").tools).decider.tools
    cases = [case for name in WORKLOADS for case in builtin(name).cases]
    cases += [case for name in ("requests", "dialogues", "chains") for case in read_cases(DATA / f"{name}.jsonl")]
    assert {name for case in cases for name in case.names} <= tools.keys()
    assert not [each for case in cases for call in case.calls for each in validation.objections(tools[call.name], call)]
