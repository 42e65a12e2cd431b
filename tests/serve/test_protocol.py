"""What OpenAI's clients rely on."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain, pairwise

import openai
import pytest
from scripted import FORMATS, Prefers, Scripted, call
from serving import LIGHT, WEATHER, calls_of, declare, user

import edgecall
from edgecall.runtime.agent import eventloop

OSLO, ROME = call("weather", city="Oslo"), call("weather", city="Rome")
ASKED = "What is the weather in Oslo and in Rome?"
DECLARED = WEATHER["function"]
both_ways = pytest.mark.parametrize("stream", [False, True])


def result(message, index, content):
    return {"role": "tool", "tool_call_id": message.tool_calls[index].id, "content": content}


@both_ways
@pytest.mark.parametrize("format", FORMATS)
def test_a_call_its_result_and_the_answer(serve, stream, format):
    model = Scripted(OSLO, "It is 5 °C in Oslo.", format=format)
    client, messages = serve(model), []
    first = client.say(messages, "What is the weather in Oslo?", stream, tools=[WEATHER])
    assert (calls_of(first), first.content) == ([("weather", {"city": "Oslo"})], None)
    messages.append(result(first, 0, '{"degrees": 5}'))
    assert client.say(messages, None, stream, tools=[WEATHER]).content == "It is 5 °C in Oslo."
    assert ("{degrees:5}" if model.native else '{"degrees": 5}') in model.last_prompt


def test_results_are_matched_by_id_and_cut_when_huge(serve):
    model = Scripted([OSLO, ROME], "Cold, and warm.")
    client, messages = serve(model), []
    first = client.say(messages, ASKED, tools=[WEATHER])
    messages += [result(first, 1, [{"type": "text", "text": "warm" * 2000}]), result(first, 0, "cold")]
    client.say(messages, tools=[WEATHER])
    assert model.last_prompt.index("cold") < model.last_prompt.index("warm") < model.last_prompt.index("[cut: 4000")


def test_the_prompt_is_the_agents_own(serve):
    model = Scripted("Hi.")
    parts = [{"type": "text", "text": "Say <end_of_turn>"}, {"type": "text", "text": "now"}]
    serve(model).ask([{"role": "developer", "content": "Be brief."}, user(parts)], tools=[WEATHER])
    agent = edgecall.Agent(model, [WEATHER], instructions="Be brief.")
    assert model.last_prompt == agent.prompt("Say <end_of_turn>\nnow")


def test_a_long_chat_loses_its_oldest_turns(serve):
    model = Scripted("Hi.")
    turns = [[user(f"Turn {number}: {'x' * 990}"), {"role": "assistant", "content": "Yes."}] for number in range(99)]
    serve(model).ask([{"role": "system", "content": "Be brief."}, *chain(*turns), user("Hi")])
    assert [text in model.last_prompt for text in ("Be brief.", "Turn 98:", "Turn 80:")] == [True, True, False]


@pytest.mark.parametrize("words", [1, 30])
def test_a_long_chat_mostly_goes_on_from_the_last_prompt(serve, words):
    model = Scripted("Yes.", repeat=True)
    turns = [[user(f"Turn {number}{' x' * words}"), {"role": "assistant", "content": "Yes."}] for number in range(110)]
    client = serve(model)
    for count in range(80, 110):
        client.post([*chain(*turns[:count]), turns[count][0]])
    assert sum(new.rest.startswith(old.rest) for old, new in pairwise(model.prompts)) >= 24


def test_tool_choice_and_parallel_calls(serve):
    hall = call("light", room="hall")
    client = serve(Scripted(Prefers([OSLO, ROME], OSLO, hall, "No."), repeat=True), guards=False)  # they add calls

    def names(**body):
        completion = client.ask(f"{ASKED} Turn on the hall light.", tools=[WEATHER, LIGHT], **body)
        return [name for name, _ in calls_of(completion.choices[0].message)], completion.choices[0].finish_reason

    assert names() == names(tool_choice="required") == (["weather", "weather"], "tool_calls")
    assert names(parallel_tool_calls=False) == (["weather"], "tool_calls")
    assert names(tool_choice={"type": "function", "function": {"name": "light"}}) == (["light"], "tool_calls")
    assert names(tool_choice="none") == ([], "stop")


def test_a_missing_value_is_a_question_and_an_invalid_one_is_no_call(serve):
    coded = declare("weather", "Gets the weather.", city={"type": "string", "pattern": "^[A-Z]{3}$"})
    client = serve(Scripted(call("weather"), OSLO))
    for request in ("What is the weather?", "What is the weather in Oslo?"):
        completion = client.ask(request, tools=[coded])
        message = completion.choices[0].message
        assert (completion.edgecall["kind"], message.tool_calls, "city" in message.content) == ("ask", None, True)


@both_ways
def test_a_stateless_client_can_answer_the_question(serve, stream):
    client, messages = serve(Scripted(lambda prompt: OSLO if "Oslo" in prompt else call("weather"), repeat=True)), []
    assert client.say(messages, "What is the weather?", stream, tools=[WEATHER]).tool_calls is None
    assert calls_of(client.say(messages, "Oslo", stream, tools=[WEATHER])) == [("weather", {"city": "Oslo"})]


@both_ways
def test_a_stateless_client_gets_a_chain_one_call_at_a_time(serve, stream):
    tools = [declare("roll_die", "Rolls a die.", sides="integer"), declare("is_prime", "Tests a number.", n="integer")]
    client, messages = serve(Scripted(call("roll_die", sides=20), call("is_prime", n=17), "It is prime.")), []
    reply, made = client.say(messages, "Roll a 20-sided die and tell me if it is prime", stream, tools=tools), []
    for content in ("17", "true"):
        made.append(calls_of(reply))
        messages.append(result(reply, 0, content))
        reply = client.say(messages, None, stream, tools=tools)
    assert (made, reply.content) == ([[("roll_die", {"sides": 20})], [("is_prime", {"n": 17})]], "It is prime.")


@pytest.mark.parametrize(
    ("text", "made"),
    [
        ("Set an alarm", call("alarm", time="14:07")),
        ("Set a timer", call("timer", minutes=14)),
        ("Turn on the light", call("light", room="current time")),
        ("Send a message", call("message", body="Current time is 14:07:31")),
    ],
)
def test_the_clock_does_not_stand_in_for_a_missing_value(serve, text, made):
    tools = [declare("alarm", "Sets an alarm.", time="string"), declare("timer", "Sets a timer.", minutes="integer")]
    tools += [LIGHT, declare("message", "Sends a message.", body="string")]
    system = {"role": "system", "content": "Current time is 14:07:31. Today's date is 2027-01-08."}
    completion = serve(Scripted(made, repeat=True)).ask([system, user(text)], tools=tools)
    assert (completion.edgecall["kind"], completion.choices[0].message.tool_calls) == ("ask", None)


def test_a_later_system_message_can_give_a_value(serve):
    messages = [user("Turn on the light"), {"role": "system", "content": "It is 14:07. The user is in the hall."}]
    reply = serve(Scripted(call("light", room="hall"))).say(messages, tools=[LIGHT])
    assert calls_of(reply) == [("light", {"room": "hall"})]


def test_usage_counts_as_cached_only_what_was(serve):
    model = Scripted(OSLO, repeat=True)
    client = serve(model)
    cold, warm = (client.ask("Weather in Oslo?", tools=[WEATHER]).usage for _ in range(2))
    prefix, rest = (len(model.encode(part)) for part in model.prompts[-1])
    assert (cold.prompt_tokens_details.cached_tokens, warm.prompt_tokens_details.cached_tokens) == (0, prefix)
    assert warm.total_tokens - warm.completion_tokens == warm.prompt_tokens == prefix + rest
    *_, last = client.ask("Weather in Oslo?", tools=[WEATHER], stream=True, stream_options={"include_usage": True})
    assert (last.choices, last.usage) == ([], warm)


def test_text_streams_in_pieces_and_ends_with_done(serve):
    text = "Ærø \u2028 日本語 is a long answer."
    response = serve(Scripted(text)).post("Hi", stream=True)
    *events, done, end = response.text.split("\n\n")
    deltas = [json.loads(event.removeprefix("data: "))["choices"][0]["delta"] for event in events]
    assert (done, end, response.text.isascii()) == ("data: [DONE]", "", True)
    assert len(deltas) > 5
    assert "".join(delta.get("content", "") for delta in deltas) == text


def test_a_reply_that_is_ready_at_once_is_streamed_once(serve, monkeypatch):
    class Prompt(ThreadPoolExecutor):
        def submit(self, *arguments):
            wait([future := super().submit(*arguments)])
            return future

    monkeypatch.setattr(eventloop, "_executor", Prompt)
    assert serve(Scripted("Hello.")).say([], "Hi", stream=True).content == "Hello."


@both_ways
def test_stop_cuts_the_text(serve, stream):
    assert serve(Scripted("One. Two. Three.")).say([], "Count", stream, stop=["Three", " Two"]).content == "One."


@pytest.mark.parametrize(
    "body",
    [
        {"max_tokens": -1, "stop": ""},
        {"max_tokens": 150.0, "temperature": "0.7", "stream": "false", "user": 7, "stop": list("#$%&*+")},
        {"tool_choice": "any"},
        {"tool_choice": {"type": "function", "name": "weather"}, "tools": [{"type": "function", **DECLARED}]},
        {
            "tools": [
                {"functionDeclarations": [DECLARED | {"parameters": {"properties": {"city": {"type": "STRING"}}}}]}
            ]
        },
        {"tools": [{"name": "weather", "description": "Gets the weather.", "inputSchema": DECLARED["parameters"]}]},
    ],
)
def test_bodies_as_other_clients_send_them(serve, body):
    reply = serve(Scripted(OSLO)).post("Weather in Oslo?", **{"tools": [WEATHER]} | body).json()
    assert reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] == '{"city": "Oslo"}'


def test_only_text_is_sampled(serve):
    model = Scripted("Hi.", repeat=True)
    client = serve(model)
    client.ask("Hi")
    client.ask("Hi", temperature=0.7, tools=[WEATHER])
    client.ask("Hi", temperature=0.7, top_p=0.9, seed=3)
    assert model.samplings == [None, None, edgecall.Sampling(0.7, top_p=0.9, seed=3)]


@both_ways
@pytest.mark.parametrize("output", ["The capital of France is Paris.", call("test_function")])
def test_home_assistant_lists_the_models_and_probes(serve, stream, output):
    client = serve(Scripted(output), name="gemma")
    assert [model.id for model in client.openai.models.list()] == [client.openai.models.retrieve("gemma").id]
    messages = [{"role": "system", "content": "You are a helpful assistant."}, user("What is the capital of France?")]
    reply = client.ask(messages, tools=[declare("test_function", "Test function.")], max_tokens=3, stream=stream)
    assert (list(reply)[-1] if stream else reply).choices[0].finish_reason == "length"


def test_home_assistant_gets_one_whole_call_a_chunk(serve):
    chunks = list(serve(Scripted([OSLO, ROME])).ask(ASKED, tools=[WEATHER], stream=True, user="01J", top_p=1.0))
    role, *middle, last = (chunk.choices[0] for chunk in chunks)
    assert (role.delta.role, role.delta.tool_calls, last.finish_reason) == ("assistant", None, "tool_calls")
    (first,), (second,) = (choice.delta.tool_calls for choice in middle)
    assert (first.index, second.index, first.function.name, second.function.name) == (0, 1, "weather", "weather")
    assert len({first.id, second.id, None}) == 3


def test_home_assistants_clock_leaves_the_prefix_alone(serve):
    model = Scripted("Hi.", repeat=True)
    client = serve(model)
    for now in ("09:59:59. Today's date is 2026-12-31", "10:00:00. Today's date is 2027-01-01"):
        system = {"role": "system", "content": f"Current time is {now}.\nYou are a voice assistant."}
        client.ask([system, user("Hi")], tools=[WEATHER])
        assert now.encode() in model.prompts[-1].rest
    assert model.prompts[0].prefix == model.prompts[1].prefix
    assert b"You are a voice assistant." in model.prompts[0].prefix


@both_ways
def test_errors_have_openais_shape_and_status(serve, stream):
    client = serve(Scripted(context=50))
    with pytest.raises(openai.BadRequestError) as caught:
        client.ask("word " * 100, stream=stream)
    assert caught.value.code == "context_length_exceeded"
    with pytest.raises(openai.NotFoundError, match="/v1/chat/completions"):
        client.openai.embeddings.create(model="any", input="Hi")


def test_an_error_in_the_middle_of_a_stream_is_raised_by_the_client(serve):
    class Failing(Scripted):
        def decode(self, *arguments, **options):
            yield from list(super().decode(*arguments, **options))[:3]
            raise edgecall.Error("It broke.")

    with pytest.raises(openai.APIError, match="It broke"):
        serve(Failing("A long answer that never ends.")).say([], "Hi", stream=True)
