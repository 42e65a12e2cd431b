"""What the guards learn from the rows of a fine-tune."""

import json

import pytest
from asked import made
from scripted import Prefers, Scripted, call

from edgecall import Agent
from edgecall.bench.cases import builtin, call_row, read_cases
from edgecall.runtime.agent.tools import as_tools
from edgecall.tune.examples import gather
from edgecall.tune.words import learn

TOOLS = as_tools(builtin("tools40").tools)
SELFIE = call("take_photo", camera="front")
ROWS = {
    "kibble, 30 grams": [call("feed_pet", grams=30)],
    "selfie time": [SELFIE],
    "I want a selfie": [SELFIE],
    "a tenner on my oyster": [call("top_up_transit_card", amount=10)],
    "text Ann that the gate sticks, it's for Dr Okafor": [
        call("send_message", recipient="Ann", body="the gate sticks")
    ],
    "what a time to be alive": [],
}


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    rows = (json.dumps({"request": text, "calls": list(map(call_row, calls))}) for text, calls in ROWS.items())
    (file := tmp_path_factory.mktemp("words") / "rows.jsonl").write_text("\n".join(rows))
    return learn(gather(read_cases(file), TOOLS, ""))


def agent(words, wish):
    model = Scripted(Prefers(wish, "No."), repeat=True)
    model.words = words
    return Agent(model, TOOLS)


def test_a_learnt_word_chooses_the_tools_that_are_shown(words):
    before, after = (agent(each, SELFIE).prompt("Some kibble") for each in ({}, words))
    assert "feed_pet" in after and "feed_pet" not in before


def test_the_groups_stay_those_of_training(words):
    assert agent(words, SELFIE).prompt("Start the vacuum") == agent({}, SELFIE).prompt("Start the vacuum")


@pytest.mark.parametrize(
    ("request_", "arguments"),
    [("Take a selfie", {"camera": "front"}), ("A selfie with the rear camera", {"camera": "rear"}), ("A photo", {})],
)
def test_a_learnt_word_is_evidence_unless_a_value_is_named(words, request_, arguments):
    assert made(agent(words, SELFIE).plan(request_)) == [("take_photo", arguments)]


def test_one_row_does_not_make_a_word_stand_for_a_value(words):
    assert agent(words, call("top_up_transit_card", amount=10)).plan("Top up my oyster").kind == "ask"


def test_values_and_names_are_not_kept(words):
    kept = {word for own in words.values() for word in own}
    assert "kibble" in kept and kept.isdisjoint(["ann", "gate", "sticks", "okafor"])
