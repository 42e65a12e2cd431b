"""Who is let in, what is refused, and what a client can hold on to."""

import json
import logging
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from click.testing import CliRunner
from scripted import Scripted, call
from serving import PATH, WEATHER, declare, user, wait_until

import edgecall
from edgecall.cli import main
from edgecall.runtime.agent.patterns import found
from edgecall.serve import limits
from edgecall.serve.app import create_app

JSON = {"Content-Type": "application/json"}


class Held(Scripted):
    """Writes nothing until it is released or cancelled."""

    def __init__(self):
        super().__init__("Done.", repeat=True)
        self.release = threading.Event()
        self.begun = []

    def decode(self, prompt, *, cancel, **options):
        self.begun.append(cancel)
        wait_until(lambda: self.release.is_set() or cancel.is_set())
        yield from super().decode(prompt, cancel=cancel, **options)


def begin(client, body, length=None):
    """A connection that has sent a request, or the start of one."""
    connection = socket.create_connection(client.address, timeout=60)
    head = f"POST {PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n{body}".encode())
    return connection


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "kiosk.example"])
def test_only_loopback_goes_without_a_key(host):
    result = CliRunner().invoke(main, ["serve", "bundle", "--host", host], env={"EDGECALL_API_KEY": " "})
    assert (result.exit_code, "needs an API key" in result.output) == (1, True)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(main, ["serve", "bundle", "--port", str(taken.getsockname()[1])])
    assert (result.exit_code, "Choose another host or port" in result.output) == (1, True)


def test_the_key_guards_all_but_the_page_and_the_health_check(serve):
    client = serve(Scripted("Hi.", "Hi."), api_key="secret")
    for headers in ({}, {"Authorization": "Bearer secre"}, {"Authorization": "Bearer sécret".encode()}):
        assert client.post("Hi", headers).json()["error"]["code"] == "invalid_api_key"
    statuses = [client.http.get(path).status_code for path in ("/v1/models", "/v1/tools", "/health", "/")]
    assert statuses == [401, 401, 200, 200]
    assert client.say([], "Hi").content == "Hi."
    assert client.post("Hi", {"Authorization": "Bearer secret", "Host": "kiosk.example"}).status_code == 200


def test_another_origin_cannot_trigger_a_tool(serve, house):
    client = serve(Scripted(call("light", room="hall"), "On."), house.tools)
    for headers, status in [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ]:
        response = client.post("Turn on the hall light", headers)
        assert (response.status_code, "access-control-allow-origin" in response.headers) == (status, False)
    assert house.done == []
    assert client.post("Turn on the hall light", {"Origin": client.url}).status_code == 200


def test_cors_is_opt_in(serve):
    client, kiosk = serve(Scripted("Hi."), allow_origins=["http://Kiosk.example/"]), {"Origin": "http://kiosk.example"}
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for response in (client.http.options(PATH, headers=kiosk | asks), client.post("Hi", kiosk)):
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, kiosk["Origin"])
    assert client.post("Hi", {"Origin": "http://other.example"}).status_code == 403
    for origin, message in [("*", "API key"), ("null", "API key"), ("kiosk.example", "not an origin")]:
        with pytest.raises(edgecall.Error, match=message):
            create_app(Scripted(), allow_origins=[origin])


def with_value(schema):
    return {"tools": [declare("f", "", x=schema)]}


def nested(levels):
    return {"type": "array", "items": nested(levels - 1)} if levels else {}


ONE_CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "weather", "arguments": "{}"}}]}
DEEP_CALL = {"role": "assistant", "tool_calls": [{"name": "weather", "arguments": '{"a":' * 600 + "1" + "}" * 600}]}
COPIED = {
    "properties": {f"p{i}": {"$ref": "#/$defs/a"} for i in range(500)},
    "$defs": {"a": {"description": "x" * 999}},
}
BAD = {
    "messages: List should have at least 1": {"messages": []},
    "at most 2000": {"messages": [user("Hi")] * 2001},
    "over 256 tool calls": {"messages": [user("Hi"), ONE_CALL | {"tool_calls": ONE_CALL["tool_calls"] * 257}]},
    "Message 1": {"messages": [7]},
    "text parts": {"messages": [user([{"type": "image_url", "image_url": {"url": "x"}}])]},
    "must hold the user's request": {"messages": [user("Hi"), {"role": "assistant", "content": "Hi"}]},
    "is empty": {"messages": [user(" ")]},
    "Shorten it": {"messages": [user("x" * 20_001)]},
    "answers no open call": {"messages": [user("Hi"), ONE_CALL, {"role": "tool", "tool_call_id": "b"}]},
    "nested": {"messages": [user("Hi"), DEEP_CALL, {"role": "tool"}]},
    "lone surrogate": {"messages": [user("\ud800")]},
    "JSON in UTF-8": {"temperature": float("nan")},
    "max_tokens": {"max_tokens": 0},
    "stream": {"stream": "maybe"},
    "n is not supported": {"n": 2},
    "response_format": {"response_format": {"type": "json_object"}},
    "tool_choice must be": {"tool_choice": "all"},
    "names no tool": {"tools": [WEATHER], "tool_choice": {"type": "function", "function": {"name": "g"}}},
    "Two tools": {"tools": [WEATHER, WEATHER]},
    "at most 256": {"tools": [declare(f"f{i}", "") for i in range(257)]},
    "levels deep": with_value(nested(40)),
    "recursion limit": with_value(nested(300)),
    "not a path inside": with_value({"$ref": "other.json"}),
    "written out": {"tools": [{"name": "f", "parameters": COPIED}]},
    "could take too long": with_value({"anyOf": [{"pattern": r"^a(?=(a+)+b)"}]}),
    "4,000 characters": with_value({"pattern": "(" * 4001}),  # reading it would give another error
    "over 4,000": with_value({"patternProperties": {"(" * 4001: {}}}),
    "for a long count": with_value({"anyOf": [{"pattern": rf"\w{{{count}}}"} for count in range(150, 180)]}),
    "32 classes and ranges": with_value({"pattern": "(?i)" + r"[\S]" * 33}),
    "16 fields": {"tools": [WEATHER | {"reply": "{result}" * 17}]},
    "100,000 characters": {"messages": [{"role": "system", "content": "x" * 100_000}, user("Hi")]},
    "patternProperties": with_value({"patternProperties": {"(a+)+b": {}}}),
    "cannot format": {"tools": [WEATHER | {"reply": "{city:9999999999}"}]},
}


def test_bad_requests_are_refused_by_name(serve):
    client = serve(Scripted("Still here."))
    for message, body in BAD.items():
        response = client.http.post(PATH, content=json.dumps({"messages": [user("Hi")]} | body), headers=JSON)
        assert (response.status_code, message in response.text) == (400, True), (message, response.text)
    for content in (b"", b"[]", b"\xff", b"{"):
        assert client.http.post(PATH, content=content, headers=JSON).status_code == 400
    assert "compressed" in client.post("Hi", {"Content-Encoding": "gzip"}).text
    assert client.post("Hi", tools=None, n=1, seed=-1, temperature=1, store=True).status_code == 200


@pytest.mark.parametrize("pattern", ["^(a+)+$", "^(?=(a+)+$)a"])
def test_a_pattern_cannot_backtrack(serve, pattern):
    text = "a" * 80 + "!"
    completion = serve(Scripted(call("f", x=text))).ask(text, **with_value({"type": "string", "pattern": pattern}))
    assert "does not match" in completion.edgecall["reason"]


def test_look_aheads_mean_what_they_do_in_python():
    heads = ["", "(?!a)", "(?=.*b)", r"(?!.*\))(?=[)a])", "(?=a|b)", "(?!(a)a)", "(?!a)?", "(?!^[]|]*$)"]
    tails = ["", "a", ".b$", "a|b", "(a|b)$", "[|]", "a(?!b)"]
    texts = ["".join(letters) for letters in product(["a", "b", ")", "|", ""], repeat=3)]
    for pattern in (f"^{head}{tail}" for head, tail in product(heads, tails)):
        assert [found(pattern, text) for text in texts] == [bool(re.search(pattern, text)) for text in texts], pattern


def test_a_huge_or_stalled_body_is_not_waited_for(serve, monkeypatch):
    client = serve(Scripted())
    with begin(client, "{", length=10**12) as connection:
        assert b" 413 " in connection.recv(100)
    assert client.http.post(PATH, content=(b" " * 100_000 for _ in range(11)), headers=JSON).status_code == 413
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.01)
    with begin(client, "{", length=100) as connection:
        assert b" 408 " in connection.recv(100)


def test_a_full_queue_answers_503_and_recovers(serve):
    client, room = serve(model := Held()), limits.RUNNING + limits.WAITING
    with ThreadPoolExecutor(room) as pool:
        responses = [pool.submit(client.post, "Hi") for _ in range(room)]
        wait_until(lambda: client.in_hand == room and len(model.begun) == limits.RUNNING)
        refused = client.post("Hi", stream=True)
        model.release.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert {each.result().status_code for each in responses} == {client.post("Hi").status_code} == {200}


def test_a_retry_runs_nothing_even_if_its_first_try_was_still_waiting(serve, house):
    client = serve(model := Held(), house.tools)
    with ThreadPoolExecutor(limits.RUNNING + 2) as pool:
        tries = []
        for text, count in [*[("Hi", "0")] * limits.RUNNING, ("Light", "0"), ("Light", "1")]:
            tries.append(pool.submit(client.post, text, {"x-stainless-retry-count": count}))
            wait_until(lambda: client.in_hand == len(tries))
        model.release.set()
    assert [each.result().status_code for each in tries[-2:]] == [200, 409]


@pytest.mark.parametrize("stream", [False, True])
def test_clients_that_leave_free_the_model_and_the_queue(serve, stream):
    client = serve(model := Held())
    body = json.dumps({"messages": [user("Hi")], "stream": stream})
    running = [begin(client, body) for _ in range(limits.RUNNING)]
    wait_until(lambda: len(model.begun) == limits.RUNNING)
    with begin(client, body):
        wait_until(lambda: client.in_hand == limits.RUNNING + 1)
    wait_until(lambda: client.in_hand == limits.RUNNING)
    for connection in running:
        connection.close()
    wait_until(lambda: client.in_hand == 0)
    assert [cancel.is_set() for cancel in model.begun] == [True] * limits.RUNNING


def test_a_client_that_leaves_in_the_middle_of_a_stream_frees_the_model(serve):
    class Endless(Scripted):
        def decode(self, prompt, *, cancel, **options):
            yield from list(super().decode(prompt, **options))[:3]
            assert cancel.wait(60)
            raise edgecall.Cancelled

    client = serve(Endless("A long answer that never ends."))
    with begin(client, json.dumps({"messages": [user("Hi")], "stream": True})) as connection:
        assert (b" 200 " in connection.recv(100), client.in_hand) == (True, 1)
    wait_until(lambda: client.in_hand == 0)


def test_requests_are_not_logged_even_when_they_fail(serve, caplog, capfd):
    caplog.set_level(logging.INFO, "edgecall")
    words = "my pin is 4711"
    client = serve(Scripted(words, RuntimeError(words)))
    assert [client.post(words).status_code for _ in range(2)] == [200, 500]
    assert "RuntimeError" in caplog.text
    assert "4711" not in caplog.text + "".join(capfd.readouterr())
