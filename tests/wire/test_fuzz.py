"""Generated schemas, some of them wrong, and random outputs that their grammars accept."""

import json
import random

import pytest
from scripted import Scripted
from wire.spelling import CHATML, NATIVE, walk

from edgecall import Agent, Error, tool
from edgecall.runtime.wire.drafts import Drafts
from edgecall.runtime.wire.records import Message

KEYS = ["a", "A", "ab", "a b", " a", "", "a:b", "a,", '"', "\\", "\0", "é", "天", "type", "properties", "1", "None"]
VALUES = [*KEYS, None, True, 0, -1, 2.5, 1e300, 10**30, [], ["a"], [[]], {}, {"a": 1}, "<escape>", "```"]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object", "any", "STRING", "dict"]
KEYWORDS = """type enum const default description format pattern minimum exclusiveMaximum multipleOf minLength maxItems
minContains uniqueItems required dependentRequired dependencies nullable items properties anyOf $ref $dynamicRef"""


def schema(rng, depth):
    def inner():
        return schema(rng, depth - 1)

    def some(choices):
        return rng.sample(choices, rng.randint(1, 3))

    flat = [
        lambda: {"type": rng.choice(TYPES)},
        lambda: {"type": some(TYPES)},
        lambda: {"enum": some(VALUES)},
        lambda: {"$ref": "#/$defs/shared"},
        lambda: {rng.choice(KEYWORDS.split()): rng.choice([*VALUES, float("nan")])} if rng.random() < 0.5 else {},
    ]
    deep = [
        lambda: {"properties": {key: inner() for key in some(KEYS)}, "required": some(KEYS)[1:]},
        lambda: {rng.choice(["items", "additionalProperties", "contains", "not"]): inner()},
        lambda: {rng.choice(["anyOf", "oneOf", "allOf", "prefixItems"]): [inner(), inner()]},
        lambda: {"patternProperties": {"^a": inner()}, "additionalProperties": False},
    ]
    if rng.random() < 0.05:
        return rng.random() < 0.5
    parts = [make() for make in rng.choices(flat + deep * (depth > 0), k=rng.randint(1, 2))]
    return parts[0] | parts[-1]


def check(form, seed):
    """Whether the seed's schema was usable. If so, nothing fails on it."""
    rng = random.Random(seed)
    parameters = {"properties": {key: schema(rng, 3) for key in rng.sample(KEYS, 2)}}
    parameters |= {"$defs": {"shared": {"type": rng.choice(TYPES)}}}
    parameters |= {rng.choice(["anyOf", "allOf"]): [schema(rng, 2)]} if rng.random() < 0.2 else {}
    source = tool({"name": "set", "parameters": parameters})
    model = Scripted(format="native" if form is NATIVE else "chatml", repeat=True, context=10**6)
    try:
        agent = Agent(model, [source], guards=seed % 2 == 0)
    except Error:
        return False
    tools, request = [source.declaration], "set a to 1 and ab to é"
    for attempt in range(3):
        output = walk(form, tools, "required", seed + attempt)
        turn = form.parse(output, tools)
        assert turn.calls, (parameters, output, turn.error)
        for call in turn.calls:
            assert all(map(tools[0].shape.member, call.arguments)), (parameters, output)
        drafter = Drafts(form.syntax, tools).drafter([Message("user", request)])
        for end in range(0, len(output), 5):
            assert all(0 <= chance <= 1.0001 for chance, _ in drafter.guess(output[:end]))
        model.script = [output]
        json.dumps(agent.plan(request, tool_choice="set", max_tokens=10**5).to_dict(), allow_nan=False).encode()
    return True


@pytest.mark.parametrize("form", [NATIVE, CHATML], ids=["native", "prompted"])
def test_whatever_a_generated_schemas_grammar_accepts_is_parsed_and_judged(form):
    assert sum(check(form, seed) for seed in range(60)) > 30
