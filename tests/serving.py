"""A real server on a loopback port, and the ways to talk to it."""

import json
import os
import re
import ssl
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import openai
from asked import parameters

from edgecall.serve import listening
from edgecall.serve.app import create_app

PATH = "/v1/chat/completions"
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the certificates would be most of a test's time


def declare(name, description, /, **types):
    function = {"name": name, "description": description, "parameters": parameters(types, required=types)}
    return {"type": "function", "function": function}


WEATHER = declare("weather", "Gets the weather in a city.", city="string")
LIGHT = declare("light", "Turns on the light in a room.", room="string")


def user(text):
    return {"role": "user", "content": text}


def calls_of(message):
    return [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


class Client:
    def __init__(self, url, key=None):
        self.url = url
        self.address = ("127.0.0.1", int(url.rpartition(":")[2]))
        self.http = httpx2.Client(base_url=url, verify=_NO_TLS, trust_env=False, timeout=120)
        self.openai = openai.OpenAI(base_url=f"{url}/v1", api_key=key or "none", max_retries=0, http_client=self.http)

    def post(self, messages, headers=None, **body):
        messages = [user(messages)] if isinstance(messages, str) else messages
        return self.http.post(PATH, json={"messages": messages, **body}, headers=headers)

    def ask(self, messages, **body):
        messages = [user(messages)] if isinstance(messages, str) else messages
        return self.openai.chat.completions.create(model="any", messages=messages, **body)

    def say(self, messages, text=None, stream=False, **body):
        """Adds the user's words and the reply to `messages`, as an application would, and returns the reply."""
        messages += [user(text)] if text else []
        if stream:
            from openai.lib.streaming.chat import ChatCompletionStreamState

            state = ChatCompletionStreamState()
            for chunk in self.ask(messages, stream=True, **body):
                state.handle_chunk(chunk)
            completion = state.current_completion_snapshot
        else:
            completion = self.ask(messages, **body)
        messages.append(completion.choices[0].message)
        return messages[-1]

    @property
    def in_hand(self):
        return self.http.get("/health").json()["requests"]


@contextmanager
def in_thread(model, tools=(), **settings):
    app = create_app(model, tools, **settings)
    listener, server = listening.listen("127.0.0.1", 0, None), listening.web_server(app)
    client = Client(listening.url(listener), settings.get("api_key"))
    threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
    try:
        yield client
    finally:
        client.http.close()
        server.should_exit = True


@contextmanager
def in_process(bundle, *options, main=("-m", "edgecall")):
    """`edgecall serve`, as a user starts it."""
    command = [sys.executable, *main, "serve", str(bundle), "--port", "0", *map(str, options)]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            line = process.stdout.readline()
            found = re.search(r"at (http://\S+)", line)
            assert found, line
            client = Client(found[1])
            client.process = process
            with client.http:
                yield client
        finally:
            process.kill()
