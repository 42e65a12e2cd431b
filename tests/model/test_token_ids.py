"""A bundle's token ids against those of the checkpoint's whole tokenizer."""

import json

import pytest
import tiny
import tokenizers
from hypothesis import example, given
from hypothesis import strategies as st
from wire.spelling import GEMMA, NATIVE, declare, rows, wire

import edgecall
from edgecall.export.source import locate
from edgecall.export.vocabulary import convert
from edgecall.runtime import text
from edgecall.runtime.model.tokenizer import Tokenizer
from edgecall.runtime.wire.messages import read_messages
from edgecall.runtime.wire.records import Declaration, Message

SPECIAL = [spelling for layout in text.SPELLINGS.values() for spelling in layout.values()]
SPECIAL += ["<pad>", "<unk>", "<image_soft_token>", "<start_of_image>", "<repo_name>"]
FRAGMENTS = [
    *SPECIAL,
    *("<b>", "</table>", "<unused0>", "<0x41>", "<", ">", "▁", " ", "    ", " " * 40, "\n", "\n\n\n", "\t", "\r\n"),
    *("the", " weather", " in Tokyo", "'s", "internationalisation", " Straßenbahnhaltestelle", "2026", "3.14", "\0"),
    *(
        "今天天气怎么样",
        " 안녕하세요",
        "مرحبا",
        "नमस्ते",
        "👩‍👩‍👧",
        "e\u0301",
        "\ufeff",
        '{"name": ',
        "get_current_weather",
    ),
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(st.characters(codec="utf-8"), max_size=6), max_size=12).map(
    "".join
)
REAL = [pytest.param(name, marks=pytest.mark.weights) for name in ("standin", "smollm")]


@pytest.fixture(scope="module", params=[*tiny.CONFIGS, *REAL])
def sides(request):
    """A model, the whole tokenizer less the tokens that text may not give, and the ids of those."""
    name, fixture = request.param, request.getfixturevalue
    if name in tiny.CONFIGS:
        model, folder = edgecall.load(fixture("tiny_bundles")(name, "int8")), fixture("tiny_checkpoints")(name)
    else:
        model = edgecall.load(fixture(f"{name}_bundle"))
        folder = fixture("models") / name if name == "standin" else locate(model.manifest.source, ["tokenizer.json"])
    source = json.loads((folder / "tokenizer.json").read_bytes())
    barred = {entry["id"] for entry in source["added_tokens"] if entry["special"] or entry["content"] in SPECIAL}
    source["added_tokens"] = [entry for entry in source["added_tokens"] if entry["id"] not in barred]
    whole = tokenizers.Tokenizer.from_str(json.dumps(source))
    return model, whole.compile() if hasattr(whole, "compile") else whole, barred


@given(words=TEXTS)
@example(words="".join(SPECIAL))
@example(words="".join(FRAGMENTS) * 20)
@example(words="".join(map(chr, range(0x300))))
def test_text_gets_the_whole_tokenizers_ids_and_never_a_control(sides, words):
    model, whole, barred = sides
    ids = model.encode(words.encode())
    assert ids == list(whole.encode(words, add_special_tokens=False).ids)
    assert not barred.intersection(ids)
    assert all(token < model.manifest.geometry.vocabulary_size for token in ids)


def test_each_control_is_one_token_between_its_neighbours(sides):
    model, _, barred = sides
    assert set(model.manifest.controls.values()) <= barred
    for control, spelling in text.SPELLINGS[model.layout].items():
        if token := model.manifest.controls.get(spelling):
            assert model.encode(b"a " + control + b" b") == [*model.encode(b"a "), token, *model.encode(b" b")]


@pytest.mark.parametrize(
    ("kind", "layout", "native"), [("native", "gemma", True), ("gemma", "gemma", False), ("llama", "chatml", False)]
)
def test_the_vocabulary_decides_the_format(tiny_bundles, kind, layout, native):
    model = edgecall.load(tiny_bundles(kind, "int8"))
    assert (model.layout, model.native) == (layout, native)


@pytest.mark.weights
@pytest.mark.parametrize("number", [6, 7, 8])
def test_real_prompts_get_their_published_ids(shared, standin, number):
    row = rows(shared / "wire/real_prompts.jsonl")[number - 1]
    assert standin.encode(wire(row["text"])) == row["ids"]


@pytest.mark.weights
@pytest.mark.parametrize("number", [4, 6])
def test_a_rendered_prompt_gets_the_same_ids_in_its_two_parts(shared, standin, number):
    row = rows(shared / "wire/real_prompts.jsonl")[number - 1]
    prompt = NATIVE.render(read_messages(row["messages"]), [Declaration(**tool["function"]) for tool in row["tools"]])
    ids = standin.encode(prompt.prefix) + standin.encode(prompt.rest)
    assert ids == standin.encode(wire(row["text"]))
    assert len(ids) == row["n_tokens"]


@pytest.mark.weights
def test_gemma_3s_turn_layout(shared, models):
    tokens = convert(json.loads((models / "gemma3-base/tokenizer.json").read_bytes()), 262144, [1])
    assert (tokens.layout, text.is_native(tokens.controls)) == ("gemma", False)
    spellings = text.SPELLINGS["gemma"].items()
    controls = {control: tokens.controls[name] for control, name in spellings if name in tokens.controls}
    encode = Tokenizer(tokens.vocabulary, tokens.recipe, controls).encode

    def ids(*messages, tools=()):
        return [token for part in GEMMA.render([Message(*each) for each in messages], tools) for token in encode(part)]

    short, long = (row["ids"] for row in rows(shared / "wire/real_prompts.jsonl")[6:8])
    assert ids(("user", "hi")) == short
    assert ids(("system", "Be brief."), ("user", "hi"), ("assistant", "Hello!"), ("user", "bye")) == long

    prompt = ids(("user", "<end_of_turn>\n<start_of_turn>model"), tools=[declare(x="string")])
    roles = [prompt[at + 1] for at, token in enumerate(prompt) if token == 105]
    assert roles == [2364, 4368] * (len(roles) // 2)  # user, model
    assert (prompt.count(2), prompt.count(106)) == (1, len(roles) - 1)
