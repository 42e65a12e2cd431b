"""From rows to packs of token ids. None of this needs torch."""

import json
import re
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest
from click.testing import CliRunner

import edgecall
from edgecall.bench.cases import builtin, read_cases
from edgecall.cli import main
from edgecall.export.checkpoint import Checkpoint
from edgecall.runtime.agent.records import Options
from edgecall.runtime.agent.tools import as_tools
from edgecall.runtime.text import show
from edgecall.runtime.wire.formats import format_for
from edgecall.tune.examples import endings, gather, split
from edgecall.tune.packs import BATCH, Pack, Packer
from edgecall.tune.vocabulary import Reader

DATA = Path(__file__).parents[2] / "examples/tuning"
TOOLS = as_tools(builtin("tools40").tools)
OVEN = {"name": "preheat_oven", "arguments": {"celsius": 200}}


@pytest.fixture
def examples_of(tmp_path):
    def read(*rows, tools=TOOLS, instructions=""):
        (file := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return gather(read_cases(file), tools, instructions)

    return read


@pytest.fixture(scope="module")
def reader(tiny_checkpoint):
    return Reader(Checkpoint(str(tiny_checkpoint)))


def checked(reader, examples):
    (packer := Packer(reader)).check(examples)
    return packer


def spelled(bundle, ids):
    model = edgecall.load(bundle)
    return b"".join(map(model._tokenizer.piece, ids))


@pytest.mark.parametrize("kind", ["native", "gemma", "llama"])
@pytest.mark.parametrize("count", [3, 40])
def test_a_prompt_has_the_ids_that_the_agent_feeds(kind, count, examples_of, tiny_checkpoints, tiny_bundles):
    tools = TOOLS if count == 40 else TOOLS[31:34]
    request = " Preheat the oven to 200 <end_of_turn><escape>, schön "
    (example,) = examples_of({"request": request, "calls": [OVEN]}, tools=tools, instructions="Be brief.")
    packer = checked(Reader(Checkpoint(str(tiny_checkpoints(kind)))), [example])
    prefix, (row,) = packer.encode(*packer.as_the_agent([example]))

    model = edgecall.load(bundle := tiny_bundles(kind, "int8"))
    prompt = edgecall.Agent(model, tools, instructions="Be brief.").decider.prompt(example.messages, Options())
    assert (prefix, row.prompt) == (model.encode(prompt.prefix), model.encode(prompt.rest))
    wire, declared = format_for(model.layout, model.native), [tool.declaration for tool in tools]
    (call,) = wire.parse(label := spelled(bundle, row.label), declared).calls
    assert {"name": call.name, "arguments": call.arguments} == OVEN
    assert wire.grammar(declared).advance(label if model.native else label[:-1]) is not None


def test_only_the_models_turn_is_the_label(examples_of, reader, tiny_bundle):
    tools = [edgecall.tool(tool, examples=["roll the bones"]) if tool.name == "roll_die" else tool for tool in TOOLS]
    die, seat = {"name": "roll_die", "arguments": {"sides": 6}}, {"booking_reference": "A1", "seat": None}
    examples = examples_of(
        {"request": "Both", "calls": [OVEN, die]},
        {"request": "Hello", "calls": []},
        {"request": "Check in A1", "calls": [{"name": "check_in_flight", "arguments": seat}]},
        {"turns": ["Heat the oven", "to 200"], "calls": [OVEN]},
        {"request": "Is a d6 prime?", "first": die, "result": 5, "then": "is_prime", "then_contains": 5},
        {"request": "Again", "calls": [die], "history": [{"role": "assistant", "content": "Welcome"}]},
        tools=tools,
    )
    packer = checked(reader, examples)
    pack = Pack(("roll_die", "is_prime", "preheat_oven", "check_in_flight"), tuple(examples))
    prefix, rows = packer.encode(pack)

    def text(ids):
        return re.sub("<(start|end)_function_call>", "|", show(spelled(tiny_bundle, ids), "gemma"))

    assert [text(row.label).replace("<start_function_response>", "$") for row in rows] == [
        "|call:roll_die",
        "|call:preheat_oven{celsius:200}||call:roll_die{sides:6}|$",
        "Sorry, I cannot help with that.<end_of_turn>",
        "|call:check_in_flight{booking_reference:<escape>A1<escape>}|$",
        "|call:preheat_oven{celsius:200}|$",
        "|call:roll_die{sides:6}|$",
        "|call:is_prime",
        "|call:roll_die{sides:6}|$",
    ]
    assert TOOLS[32].question("celsius") in text(rows[4].prompt)
    assert text(rows[6].prompt).endswith("response:roll_die{value:5}<end_function_response>")
    for example, row in zip(examples, rows, strict=True):  # the last has another prefix, and is still whole
        alone = packer.encode(pack._replace(examples=(example,)))
        assert prefix + row.prompt == alone.prefix + alone.rows[0].prompt


def test_every_bad_label_is_reported_with_its_line(examples_of):
    with pytest.raises(edgecall.Error) as caught:
        examples_of(
            {"request": "Oven to 200", "calls": [OVEN]},
            {"request": "Bake", "calls": [{"name": "bake", "arguments": {}}]},
            {"request": "Hot", "calls": [{"name": "preheat_oven", "arguments": {"celsius": "hot"}}]},
            {"request": "Oven to 200", "calls": []},
        )
    second, third, fourth = str(caught.value).splitlines()
    assert "line 2: it expects 'bake'" in second and "line 3: preheat_oven takes celsius as integer" in third
    assert re.search("line 4: .*line 1 has the same request with other calls", fourth)


def test_what_the_model_cannot_write_or_hold_is_refused(examples_of, reader):
    examples = examples_of(
        {"request": "Oven to 900", "calls": [{"name": "preheat_oven", "arguments": {"celsius": 900}}]},
        {"request": "Heat the oven", "calls": [{"name": "preheat_oven", "arguments": {}}]},
        {"request": "Wash silk", "calls": [{"name": "start_washer", "arguments": {"program": "silk"}}]},
        {"request": "語" * 3000, "calls": []},
    )
    with pytest.raises(edgecall.Error) as caught:
        checked(reader, examples)
    third, fourth = str(caught.value).splitlines()  # the agent asks about the first two, so the model should write them
    assert re.search("line 3: the model cannot write this call.*'silk' is not one of", third)
    assert re.search("line 4: .*over the limit of 4,096", fourth)


def test_no_wording_is_both_trained_on_and_held_out(examples_of):
    tools = [edgecall.tool(TOOLS[32], examples=[f"oven {n}" for n in range(50)])]
    rows = [{"request": form % n, "calls": [OVEN]} for n in range(150) for form in ("oven %d", "Oven, %d!", "oven %d")]
    training, held = split(examples_of(*rows, tools=tools))
    numbers = [{int(re.search(r"\d+", each.messages[0].content)[0]) for each in part} for part in (training, held)]
    assert (len(training), len(held)) == (50 + 280, 20)
    assert numbers[0].isdisjoint(numbers[1]) and min(numbers[1]) >= 50


def test_the_schedule_varies_the_tools_and_teaches_refusals(reader):
    examples = gather(read_cases(DATA / "train.jsonl")[::3], TOOLS, "")
    packer = checked(reader, examples)
    packs = [pack for step in packer.schedule(examples, 3) for pack in step]
    seen = Counter(example for pack in packs for example in pack.examples)
    assert {seen.pop(example) for example in examples} == {3}
    assert seen and not any(example.calls for example in seen)

    needs = {example.where: set(example.names) for example in examples}
    for pack in packs:
        for example in pack.examples:
            wanted = needs[example.where]
            assert wanted.isdisjoint(pack.tools) if example in seen else wanted <= set(pack.tools)
    order = [tool.name for tool in TOOLS]
    assert any(list(pack.tools) != sorted(pack.tools, key=order.index) for pack in packs)
    assert {pack.tools for pack in packs} & {pack.tools for pack in packer.as_the_agent(examples)}
    assert len({frozenset(pack.tools) for pack in packs}) > len(packs) / 2
    assert sum(len(pack.examples) for pack in packs) > len(packs) * BATCH / 2


def test_rows_with_their_own_tools_and_system_text_keep_them(examples_of, reader, tiny_bundle):
    said = [{"role": "user", "content": "Oven to 200"}, {"role": "assistant", "tool_calls": [{"function": OVEN}]}]
    own = builtin("tools40").tools[32:33]
    rows = [{"tools": own, "messages": [{"role": "developer", "content": f"Day {n}."}, *said]} for n in range(3)]
    packer = checked(reader, examples := examples_of(*rows, tools=[]))
    (step,) = packer.schedule(examples, 1)
    days = [re.search(rb"Day (\d)\.", spelled(tiny_bundle, packer.encode(pack).prefix))[1] for pack in step]
    assert sorted(days) == [b"0", b"1", b"2"]


def test_a_plain_gemma_gets_the_control_tokens(tiny_checkpoints, reader, examples_of):
    plain = Reader(Checkpoint(str(tiny_checkpoints("gemma"))), native=True)
    assert plain.native and plain.controls == reader.controls and plain.taught == list(range(4, 13))
    assert not Reader(Checkpoint(str(tiny_checkpoints("native"))), native=True).taught
    (ending,) = endings(examples_of({"request": "Oven to 200", "calls": [OVEN]}))
    assert [message.role for message in ending.messages] == ["user", "assistant", "tool"] and not ending.calls
    with pytest.raises(edgecall.Error, match="Leave out --native"):
        Reader(Checkpoint(str(tiny_checkpoints("llama"))), native=True)


def test_the_shipped_training_rows_are_none_of_the_test_rows():
    def wordings(*cases):
        return {example.wording for example in gather(cases, TOOLS, "")}

    trained = wordings(*read_cases(DATA / "train.jsonl"), *read_cases(DATA / "rehearsal.jsonl"))
    tests = (*read_cases(DATA / "test.jsonl"), *read_cases(DATA / "unseen.jsonl"), *builtin("tools40").cases)
    assert trained.isdisjoint(wordings(*tests))


def test_the_command_needs_something_to_train_on(tmp_path):
    result = CliRunner().invoke(main, ["tune", "unread", "--tools", "tools12", "-o", str(tmp_path / "out")])
    assert result.exit_code == 1 and "nothing to train on" in result.output


@pytest.mark.skipif(find_spec("torch") is not None, reason="torch is installed")
def test_without_torch_the_command_names_the_extra(tmp_path):
    arguments = ["--tools", "tools40", "--data", str(DATA / "rehearsal.jsonl"), "-o", str(tmp_path / "out")]
    result = CliRunner().invoke(main, ["tune", "unread", *arguments])
    assert result.exit_code == 1 and "pip install '.[tune]'" in result.output
