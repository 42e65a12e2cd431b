"""The official client and an agent framework, against `edgecall serve` on real weights."""

import asyncio
import json

import pytest
import serving
from serving import calls_of, declare, user

from edgecall.bench.cases import builtin

pytestmark = pytest.mark.weights
both_ways = pytest.mark.parametrize("stream", [False, True])

TOOLS = builtin().tools[:3]  # the weather, a light and a thermostat
ONE, TWO = "What is the weather in Tokyo?", "What is the weather in Oslo and in Madrid?"
NEXT = "Turn on the kitchen light"


@pytest.fixture(scope="module")
def client(standin_bundle):
    with serving.in_process(standin_bundle) as client:
        yield client


def exchange(client, messages, text, stream, result):
    """The calls for a request, and the answer to their results."""
    asked = client.say(messages, text, stream, tools=TOOLS)
    messages += [{"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)} for call in asked.tool_calls]
    return calls_of(asked), client.say(messages, None, stream, tools=TOOLS).content


@both_ways
def test_openai_makes_a_call_and_then_another_turn(client, stream):
    messages = []
    calls, answer = exchange(client, messages, ONE, stream, {"temperature": 23})
    assert (calls, "23" in answer) == ([("get_current_weather", {"location": "Tokyo"})], True)
    calls, answer = exchange(client, messages, NEXT, stream, {"status": "ok"})
    assert (calls, bool(answer)) == ([("set_light", {"room": "kitchen", "on": True})], True)


@both_ways
def test_openai_makes_parallel_calls(client, stream):
    calls, answer = exchange(client, [], TWO, stream, {"temperature": 23})
    assert ([arguments["location"] for _, arguments in calls], "23" in answer) == (["Oslo", "Madrid"], True)


def clock(now):
    return {"role": "system", "content": f"Current time is {now}. Today's date is 2027-01-06."}


def test_a_stateless_client_is_asked_for_a_missing_value_while_its_clock_runs(client):
    messages = [clock("07:15:02")]
    assert client.say(messages, "What's the weather like?", tools=TOOLS).tool_calls is None
    messages[0] = clock("07:15:09")
    assert calls_of(client.say(messages, "Lisbon", tools=TOOLS)) == [("get_current_weather", {"location": "Lisbon"})]


def test_a_stateless_client_gets_a_chain(client):
    tools = [tool for tool in builtin("tools40").tools if tool["function"]["name"] in ("roll_die", "is_prime")]
    messages = []
    first = client.say(messages, "Roll a d20 and tell me if it is prime", tools=tools)
    messages.append({"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": '{"result": 17}'})
    made = calls_of(first) + calls_of(client.say(messages, tools=tools))
    assert [(name, *arguments.values()) for name, arguments in made] == [("roll_die", 20), ("is_prime", 17)]


@both_ways
def test_home_assistants_probe(client, stream):
    messages = [{"role": "system", "content": "You are a helpful assistant."}, user("What is the capital of France?")]
    reply = client.ask(messages, tools=[declare("test_function", "Test function.")], max_tokens=3, stream=stream)
    assert (list(reply)[-1] if stream else reply).choices[0].finish_reason == "length"


def test_a_clock_in_the_system_prompt_leaves_the_tools_cached(client):
    for now in ("07:15:02", "07:15:49"):
        completion = client.ask([clock(now), user(NEXT)], tools=TOOLS, temperature=0.7)
        assert calls_of(completion.choices[0].message) == [("set_light", {"room": "kitchen", "on": True})]
    assert completion.usage.prompt_tokens - completion.usage.prompt_tokens_details.cached_tokens < 60


@both_ways
def test_pydantic_ai_makes_single_parallel_and_later_calls(client, stream):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    done = []

    def get_current_weather(location: str) -> dict:
        """Gets the current weather in a given location.

        Args:
            location: The city.
        """
        done.append(location)
        return {"temperature": 23}

    async def talk():
        model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=f"{client.url}/v1", api_key="none"))
        agent = Agent(model, tools=[get_current_weather])

        async def turn(text, history=None):
            if not stream:
                result = await agent.run(text, message_history=history)
                return result.output, result.all_messages()
            async with agent.run_stream(text, message_history=history) as result:
                return await result.get_output(), result.all_messages()

        async with agent:
            first, history = await turn(ONE)
            return [first, (await turn("What is the weather in Cairo?", history))[0], (await turn(TWO))[0]]

    assert ["23" in answer for answer in asyncio.run(talk())] == [True] * 3
    assert (done[:2], sorted(done[2:])) == (["Tokyo", "Cairo"], ["Madrid", "Oslo"])
