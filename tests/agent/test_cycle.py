import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scripted import Prefers, Scripted, Unruly, Unsure, call

from edgecall import Agent, Call, Error, Result, Sampling, TooLong, tool
from edgecall.runtime.agent import limits, validation
from edgecall.runtime.text import CALL_START, TURN_END
from edgecall.runtime.wire.formats import TRIGGER

OSLO = call("weather", city="Oslo")


def test_a_request_goes_through_call_result_and_answer(home, format):
    model = Scripted(OSLO, "It is 15 degrees.", format=format)
    reply = Agent(model, home.tools).run("Is it cold in Oslo?")
    assert (reply.kind, reply.text, reply.confidence) == ("call", "It is 15 degrees.", 1.0)
    assert reply.calls == (Call("weather", {"city": "Oslo"}, "call_0"),)
    assert (home.done, reply.awaiting) == ([("weather", "Oslo", "celsius")], ())
    assert ("response:weather{temperature:15}" if model.native else '{"temperature": 15}') in model.last_prompt
    assert model.prompts[0].prefix == model.prompts[1].prefix
    usage = reply.usage
    assert usage.prompt_tokens == sum(len(model.encode(part)) for prompt in model.prompts for part in prompt)
    assert 0 < usage.first_token_seconds <= usage.decision_seconds <= usage.seconds
    assert json.loads(json.dumps(reply.to_dict()))["usage"]["output_tokens"] > 10


def test_gemma_3_has_no_system_role_and_its_turns_alternate(home):
    model = Scripted(OSLO, "Cold.", format="gemma")
    Agent(model, home.tools, instructions="Be brief.").run("Is it cold in Oslo?")
    before, *turns = model.last_prompt.split("<start_of_turn>")
    assert before == "<bos>"
    assert [turn.split("\n")[0] for turn in turns] == ["user", "model"] * (len(turns) // 2)
    assert turns[0].startswith("user\nBe brief.\n\n")
    assert turns[-3].startswith('model\n```tool_call\n{"name": "weather"')
    assert TRIGGER not in model.last_prompt


def test_plan_runs_nothing_and_prompt_is_what_the_model_gets(home, format):
    model = Scripted(OSLO, format=format)
    agent = Agent(model, home.tools, facts="It is noon.")
    reply = agent.plan("Oslo?")
    assert (reply.kind, reply.calls[0].arguments, home.done) == ("call", {"city": "Oslo"}, [])
    assert agent.prompt("Oslo?") == model.last_prompt


@pytest.mark.parametrize("instructions", ["", "Be brief.", f"Be brief. {TRIGGER}."])
def test_the_trigger_sentence_is_there_once(home, instructions):
    assert Agent(Scripted(), home.tools, instructions=instructions).prompt("Hi").count(TRIGGER) == 1


def test_facts_change_without_changing_the_prefix_and_requests_stay_apart(home, format):
    model, times = Scripted("Noon.", "One.", format=format), iter(["It is 12:00.", "It is 13:00."])
    agent = Agent(model, home.tools, facts=lambda: next(times))
    agent.run("First?")
    agent.run("Second?")
    assert model.prompts[0].prefix == model.prompts[1].prefix
    place = "<end_function_declaration>\nIt is 13:00.<end_of_turn>" if model.native else "It is 13:00.\n\nSecond?"
    assert place in model.last_prompt
    assert "First?" not in model.last_prompt


def test_in_a_chat_the_facts_stand_before_the_latest_turn(home):
    model = Scripted("One.", "Two.")
    chat = Agent(model, home.tools, facts="It is noon.").chat()
    chat.send("First?")
    chat.send("Second?")
    assert model.prompts[0].prefix == model.prompts[1].prefix
    assert model.last_prompt.count("It is noon.") == 1
    assert "developer\nIt is noon.<end_of_turn>\n<start_of_turn>user\nSecond?" in model.last_prompt


def test_parallel_calls_run_in_order(home):
    both = [OSLO, call("light", room="hall")]
    reply = Agent(Scripted(both, "Done."), home.tools).run("The weather in Oslo, and the hall light")
    assert [each[0] for each in home.done] == ["weather", "light"]
    assert [each.id for each in reply.calls] == ["call_0", "call_1"]
    assert (
        len(
            Agent(Scripted(Prefers(both, OSLO)), home.tools)
            .plan("Weather in Oslo, and the hall light", parallel=False)
            .calls
        )
        == 1
    )


@pytest.mark.parametrize(
    ("choice", "wishes", "names"),
    [
        ("none", [OSLO, "No."], []),
        ("required", ["No.", OSLO], ["weather"]),
        ("roll", ["No.", OSLO, call("roll", sides=6)], ["roll"]),
    ],
)
def test_tool_choice_binds_the_first_step(home, format, choice, wishes, names):
    agent = Agent(Scripted(Prefers(*wishes), "Done.", format=format), home.tools, guards=False)
    reply = agent.run("Go", tool_choice=choice)
    assert ([each.name for each in reply.calls], reply.text) == (names, "Done." if names else "No.")


def test_a_named_tool_is_the_only_one_that_runs(home):
    model = Scripted(call("roll", sides=6), Prefers(OSLO, "17."))
    assert Agent(model, home.tools).run("A d6", tool_choice="roll").text == "17."


@pytest.mark.parametrize(
    ("wish", "text"),
    [
        (call("weather"), "What should I use for “city”? (The city)"),
        (call("weather", city=None), "What should I use for “city”? (The city)"),
        (call("weather", city=" "), "What should I use for “city”? (The city)"),
        (
            call("light", room="hall", brightness=150),
            "I cannot use 150: it must be at least 0 and at most 100. What should I use for “brightness”?",
        ),
        (call("roll", sides=2.5), "I cannot use 2.5. What should I use for “sides”?"),
    ],
)
def test_a_missing_or_unusable_value_is_asked_for(home, format, wish, text):
    request = {"weather": "The weather", "light": "Hall light to 150", "roll": "Roll 2.5"}[wish.name]
    reply = Agent(Scripted(wish, format=format), home.tools).run(request)
    assert (reply.kind, reply.text, reply.calls, home.done) == ("ask", text, (), [])
    assert reply.held[0].name == wish.name


def test_the_application_can_word_the_question(home):
    weather = tool(home.weather, questions={"city": "Where?"})
    assert Agent(Scripted(call("weather")), [weather]).run("Weather").text == "Where?"


@pytest.mark.parametrize(
    ("bad", "kind"),
    [(call("roll"), "ask"), (call("explode"), "declined"), (call("roll", sides=6, loaded=True), "declined")],
)
def test_an_invalid_call_holds_back_its_whole_turn(home, bad, kind):
    reply = Agent(Unruly([OSLO, bad]), home.tools, guards=False).run("Go")
    assert (reply.kind, reply.calls, home.done, len(reply.held)) == (kind, (), [], 2)


def test_no_cut_off_output_runs(home):
    both = [OSLO, call("light", room="hall")]
    length = Agent(Scripted(both), home.tools).plan("Go").usage.output_tokens
    for max_tokens in range(1, length):
        reply = Agent(Scripted(both), home.tools).run("Go", max_tokens=max_tokens)
        assert (reply.kind, reply.truncated, home.done) == ("declined", True, [])


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "number", "maximum": 5}, 5, float("nan")),
        ({"type": "number"}, 1e300, 10**400),
        ({"type": "number", "multipleOf": 0.1}, 0.3, 0.35),
        ({"type": "string", "format": "date"}, "2031-02-28", "2031-02-30"),
        ({"type": "array", "items": {"type": "object", "required": ["n"]}}, [{"n": 1}], [{}]),
    ],
)
def test_values_are_validated(schema, good, bad):
    checked = tool({"name": "f", "parameters": {"properties": {"x": schema}}})
    assert validation.objections(checked, call("f", x=good)) == []
    assert [each.argument for each in validation.objections(checked, call("f", x=bad))] == ["x"]


def test_null_stays_where_it_is_a_required_value():
    def park(slot: int | None, note: str | None = "none"):
        return slot, note

    reply = Agent(Scripted(call("park", slot=None, note=None), "Done."), [park]).run("Park")
    assert (reply.calls[0].arguments, reply.results[0].value) == ({"slot": None}, (None, "none"))


def test_confidence_is_the_probability_of_the_calls(home):
    assert Agent(Scripted(Unsure(OSLO, 0.4)), home.tools).plan("Oslo?").confidence == 0.4
    assert Agent(Scripted(Unsure(["Sure", OSLO], 0.4)), home.tools).plan("Oslo?").confidence == 1.0
    for guards, kind in ((True, "declined"), (False, "call")):
        assert Agent(Scripted(Unsure(OSLO, 0.4)), home.tools, guards=guards, threshold=0.5).plan("Oslo?").kind == kind


def test_an_exception_goes_back_as_a_result_and_the_call_is_not_retried(format):
    tries = []

    def pay(amount: int):
        tries.append(amount)
        raise ValueError("no funds")

    model = Scripted(call("pay", amount=5), call("pay", amount=5), "It failed.", format=format)
    reply = Agent(model, [tool(pay, reply="Paid.")]).run("Pay 5")
    assert (tries, reply.text, reply.results[0].outcome) == ([5], "It failed.", "failed")
    assert "ValueError: no funds" in model.last_prompt


def test_a_repeat_is_dropped_however_it_is_spelled(home):
    again = call("weather", city="oslo ", unit="celsius")
    reply = Agent(Scripted(OSLO, [again, call("roll", sides=6)], again, "Done."), home.tools, guards=False).run("Go")
    assert [each.name for each in reply.calls] == [each[0] for each in home.done] == ["weather", "roll"]
    assert reply.text == "Done."


def test_the_loop_is_bounded(home, format):
    model = Scripted(*(Prefers(call("roll", sides=n), "Enough.") for n in range(1, 50)), format=format)
    reply = Agent(model, home.tools, guards=False).run("Roll for ever")
    assert (len(home.done), reply.text) == (limits.STEPS, "Enough.")


def test_calls_that_ran_survive_a_later_step(home):
    reply = Agent(Scripted(OSLO, call("roll")), home.tools, guards=False).run("Go")
    assert (reply.kind, len(reply.calls), reply.held[0].name) == ("ask", 1, "roll")
    reply = Agent(Scripted(OSLO, TooLong("No room.")), home.tools).run("Oslo?")
    assert (reply.kind, reply.results[0].value, str(reply.error)) == ("call", {"temperature": 15}, "No room.")


NEAR_MISS = b'```tool_call\n{"name": "weather", "arguments": {city: Oslo}}\n```' + TURN_END


def test_the_prompted_format_tries_once_more_and_then_falls_back(home, caplog):
    model = Unruly(NEAR_MISS, OSLO, "Cold.", format="gemma")
    assert Agent(model, home.tools).run("Oslo?").text == "Cold."
    assert b"malformed" in model.prompts[1].rest
    assert b"malformed" not in model.prompts[2].rest

    model = Unruly(NEAR_MISS, call("explode"), format="gemma")
    reply = Agent(model, home.tools, fallback=lambda request, reply: f"Passing on: {request}").run("My secret")
    assert (reply.kind, reply.text) == ("declined", "Passing on: My secret")
    assert "fallback" in caplog.text
    assert "secret" not in caplog.text


def test_the_fallback_gets_only_answers_and_declines(home):
    seen = []
    model = Unruly("No.", CALL_START + b"call:", OSLO, "Cold.", call("roll"), "No.")
    agent = Agent(model, home.tools, fallback=lambda request, reply: seen.append(reply.kind))
    assert [agent.run(words).kind for words in ("Go", "Go", "Oslo?", "Roll")] == ["answer", "declined", "call", "ask"]
    assert agent.plan("Go").text == "No."
    assert seen == ["answer", "declined"]


def test_a_veto_stops_the_whole_turn(home):
    def veto(call):
        return call.name == "unlock" and "Not at night."

    unlock = call("unlock", door="front")
    reply = Agent(Scripted([OSLO, unlock]), home.tools, veto=veto, guards=False).run("Go")
    assert (reply.kind, reply.text, home.done) == ("declined", "Not at night.", [])
    reply = Agent(Scripted(OSLO, unlock, "Cold."), home.tools, veto=veto, guards=False).run("Go")
    assert (reply.kind, reply.text, len(home.done), reply.held[0].name) == ("call", "Cold. Not at night.", 1, "unlock")
    with pytest.raises(ZeroDivisionError):
        Agent(Scripted(unlock), home.tools, veto=lambda call: 1 / 0).run("Unlock the front")
    assert len(home.done) == 1


def test_a_template_answers_without_the_model_and_results_stay_text():
    def look(items: list[str], unit: str = "kg"):
        return {"note": "{unit} {0.__class__}", "weight": 2.345}

    template = "{items}: {weight:.1f} {unit}, {result[note]}"
    reply = Agent(Scripted(call("look", items=["x", "y"])), [tool(look, reply=template)]).run("Look at x, y")
    assert reply.text == "x, y: 2.3 kg, {unit} {0.__class__}"
    assert Agent(Scripted(call("look", items=["x"]), "Hm."), [tool(look, reply="{absent}")]).run("Look x").text == "Hm."


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        pytest.param("x" * 1_000_000, "x [cut: 996000 more characters]", id="huge"),
        ({"when": Path("a"), "n": np.float32(1.5), "tags": {1}}, "{n:1.5,tags:[1],when:<escape>a<escape>}"),
        (float("nan"), "NaN"),
        ("half \ud800", "half ?"),
        ({(1, 2): 3}, "<escape>1,2<escape>:3"),
        (CYCLE, "[[["),
        (nested(200), "[[["),
        (None, "{value:None}"),
    ],
)
def test_any_result_reaches_the_model(value, shown):
    model = Scripted(call("get"), "Done.")
    reply = Agent(model, [tool(lambda: value, name="get")]).run("Get")
    assert (reply.text, reply.results[0].value is value) == ("Done.", True)
    assert shown in model.last_prompt


def test_events_come_in_order_and_never_split_a_character(home, format):
    events, answer = [], "オスロは 15°C です 🥶 {ok} `x`"
    Agent(Scripted(OSLO, f" {answer}\n", format=format), home.tools).run("Oslo?", on_event=events.append)
    assert [type(event) for event in events[:2]] == [Call, Result]
    assert "".join(events[2:]) == answer
    assert len(events) > 6


@pytest.mark.parametrize("entry", [call("roll"), "No idea."])
def test_text_that_the_model_did_not_write_is_streamed_too(home, entry):
    events = []
    reply = Agent(Scripted(entry), home.tools, fallback=lambda *_: "Ask staff.").run("Go", on_event=events.append)
    assert events == [reply.text]


def test_prose_that_runs_out_of_tokens_ends_on_a_whole_character():
    reply = Agent(Scripted("日本語")).run("Hi", max_tokens=2)
    assert (reply.kind, reply.text, reply.truncated) == ("answer", "日本", True)


def test_sampling_is_only_on_request():
    model = Scripted("a", "b")
    Agent(model).run("Hi")
    Agent(model).run("Hi", sampling=Sampling(seed=1))
    assert model.samplings == [None, Sampling(seed=1)]


@pytest.mark.parametrize(
    ("request_", "options", "message"),
    [
        (" \n", {}, "empty"),
        (None, {}, "must be text"),
        ("\ud800", {}, "half a character"),
        pytest.param("x" * 20_001, {}, "20,000", id="long"),
        pytest.param("x" * 19_000, {}, "does not fit", id="past the context"),
        ("Hi", {"tool_choice": "wether"}, "names no tool"),
        ("Hi", {"temperature": 1}, "no option 'temperature'"),
        ("Hi", {"max_tokens": 0}, "max_tokens"),
    ],
)
def test_a_bad_request_is_refused_by_name(home, request_, options, message):
    with pytest.raises(Error, match=message):
        Agent(Scripted(context=2048), home.tools).run(request_, **options)


def test_slow_libraries_load_only_when_needed():
    program = """
import sys, edgecall, scripted
slow = lambda: sorted({"pydantic", "docstring_parser", "asyncio", "jsonschema", "numpy"} & set(sys.modules))
agent = edgecall.Agent(scripted.Scripted("Hi.", scripted.call("f")), [{"name": "f"}])
agent.run("Hi")
print(slow(), end=" ")
agent.run("Go")
print(slow())
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert done.stdout.strip() == "[] ['jsonschema']", done.stderr


def test_calls_that_go_round_in_a_loop_are_cut_off():
    def tokens(text):
        model = Scripted(call("note", text=text), repeat=True)
        reply = Agent(model, [{"name": "note", "parameters": {"properties": {"text": {}}}}], guards=False).plan("Note")
        return reply.kind, reply.usage.output_tokens

    kind, count = tokens("I cannot help with that. " * 100)
    assert kind == "declined" and count < 200
    assert tokens(" ".join(map(str, range(600))))[0] == "call"
