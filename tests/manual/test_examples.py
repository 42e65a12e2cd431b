"""Every example in the README and the docs, taken from the Markdown itself."""

import os
import re
import socket
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
from asked import made
from manual.pages import PAGES, PROJECT, Block, anchors, blocks, inline
from manual.reader import Reader, Wishful, furnish
from scripted import Scripted, call

import edgecall
from edgecall.cli import COMMANDS, main

STATED = re.compile(r"# (call|ask|confirm|answer|declined): (.*)")  # a reply's kind, and its call or its text


@pytest.fixture
def reader(tiny_checkpoint, tiny_bundle, tmp_path, monkeypatch):
    """Its hub has a tiny checkpoint under every name, and it can connect only to its own servers."""
    furnish(tmp_path, tiny_checkpoint, tiny_bundle)
    monkeypatch.chdir(tmp_path)
    # First: the hub client reads the environment once, on import, and later tests must not inherit this one.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: tiny_checkpoint)
    connect = socket.socket.connect

    def guarded(self, address):
        assert address in reader.servers, f"An example connects to {address}."
        connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", guarded)
    with Reader() as reader:
        yield reader


def load_through(monkeypatch, change):
    load = edgecall.load
    monkeypatch.setitem(vars(edgecall), "load", lambda *arguments, **options: change(load(*arguments, **options)))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_run(page, reader, monkeypatch):
    if not find_spec("torch") and any(w[:2] == ["edgecall", "tune"] for b in blocks(page) for w in b.commands):
        pytest.skip("`make test-tune` runs it")
    load_through(monkeypatch, Wishful)
    for block in blocks(page):
        print(block.where)  # shown if it fails
        reader.assert_works(block)


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("", "frobnicate --all", "Nothing runs `frobnicate`"),
        ("", "edgecall check tools.py && edgecall run BUNDLE Hello --tool tools.py", "No such option"),
        ("ruby", "puts 1", "Nothing runs this language"),
        ("text", "edgecall run BUNDLE", "tagged as text"),
        ("python", "agent.rum('Hello')", "no attribute 'rum'"),
        ("json", '{"request": "Hello", "calls": 5}', "write each call"),
    ],
)
def test_a_broken_or_unknown_example_fails(reader, language, text, complaint):
    with pytest.raises(Exception, match=complaint):
        reader.assert_works(Block("here", language, text))


@pytest.mark.weights
def test_the_model_says_what_the_examples_state(reader, standin, monkeypatch):
    load_through(monkeypatch, lambda _: standin)
    for block in (block for page in PAGES for block in blocks(page) if STATED.search(block.text)):
        values = reader.python(block)
        for number, line in enumerate(block.text.splitlines(), 1):
            if stated := STATED.search(line):
                reply = values[number]
                calls = {call.name: call.arguments for call in reply.calls}
                named = {name: lambda name=name, **arguments: {name: arguments} for name in calls}
                assert (reply.kind, calls or reply.text) == (stated[1], eval(stated[2], named) if calls else stated[2])


def test_the_transcripts_are_those_of_the_formats():
    def get_weather(city: str):
        """Gets the weather.

        Args:
            city: The city.
        """
        return {"celsius": 4}

    native, prompted = (block.text for block in blocks("docs/formats.md"))
    model = Scripted(call("get_weather", city="Oslo"), answer := "It is 4 degrees in Oslo.")
    edgecall.Agent(model, [get_weather], guards=False).run("Weather in Oslo?")
    assert f"{model.last_prompt}{answer}<end_of_turn>".replace("\n", "") == native.replace("\n", "")
    agent = edgecall.Agent(Scripted(prompted.strip(), format="gemma"), [get_weather], guards=False)
    assert made(agent.plan("Weather in Oslo?")) == [("get_weather", {"city": "Oslo"})]


@pytest.mark.parametrize("page", PAGES)
def test_commands_name_what_exists(page):
    """Those that are not run too, and those inside a sentence, which may be partial."""
    extras = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    targets = re.findall(r"^([\w-]+):", (PROJECT / "Makefile").read_text(), re.MULTILINE)
    whole = [words for block in blocks(page) for words in block.commands]
    for words in whole + [code.content.split() for code in inline(page, "code_inline")]:
        line = " ".join(words)
        for named in re.findall(r"pip install '?\.\[(.*?)\]", line):
            assert set(named.split(",")) <= extras.keys(), line
        for file in re.findall(r"(?:^| )((?:android_demo|deploy|examples|scripts|tests)/[\w/]+\.\w+)", line):
            assert (PROJECT / file).exists(), line
        if found := re.search(r"(?:^| )make ([\w-]+)", line):
            assert found[1] in targets, line
        if found := re.search(r"(?:^|-m )edgecall ([a-z]+)(.*)", line):
            assert found[1] in COMMANDS, line
            command = main.get_command(None, found[1])
            options = {name for option in command.params for name in option.opts + option.secondary_opts}
            assert set(re.findall(r" \[?(--?[a-z][\w-]*)", found[2])) <= options | {"--help"}, line
            if words in whole and "..." not in words:
                command.make_context(found[1], words[words.index("edgecall") + 2 :])


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    links = [link.attrs["href"] for link in inline(page, "link_open")] + [i.attrs["src"] for i in inline(page, "image")]
    for link in (link for link in links if "://" not in link):
        file, _, anchor = link.partition("#")
        target = (PROJECT / page).parent / (file or Path(page).name)
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {link.attrs["href"] for link in inline("README.md", "link_open")}
