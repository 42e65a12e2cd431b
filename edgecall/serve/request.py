"""The body of a chat completion request, read into the agent's terms."""

from bisect import bisect_left
from dataclasses import replace
from functools import cached_property
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import from_json

from edgecall.runtime.agent import transcript
from edgecall.runtime.agent.language import clock
from edgecall.runtime.agent.limits import RESULT_CHARACTERS, TOOLS, TURNS
from edgecall.runtime.agent.records import Options
from edgecall.runtime.agent.results import Result, from_text
from edgecall.runtime.contract import Sampling
from edgecall.runtime.errors import Error, TooLong
from edgecall.runtime.wire.messages import read_messages
from edgecall.runtime.wire.records import Call, Message
from edgecall.serve import limits

# Ignoring these would give the client something other than what it asked for. Each has the value that asks for nothing.
_UNSUPPORTED = {
    "n": (1, "Send a request for each choice."),
    "response_format": ({"type": "text"}, "For JSON, give a tool with that schema and name it in tool_choice."),
    "functions": (None, "Use tools."),
    "function_call": (None, "Use tool_choice."),
    "logprobs": (False, "The reply has edgecall.confidence."),
    "logit_bias": (None, "Leave it out."),
    "modalities": (["text"], "The model writes only text."),
}
_MAX_TOKENS = ("max_completion_tokens", "max_tokens")


class Body(BaseModel):
    """The fields that we act on. Forms and shortcuts send a number as 150.0 or "150", so those are read too."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    messages: list[Any] = Field(min_length=1, max_length=limits.MESSAGES)
    tools: list[dict[str, Any]] = Field([], max_length=TOOLS)
    tool_choice: Any = "auto"
    parallel_tool_calls: bool = True
    max_tokens: int = Field(Options.max_tokens, ge=1, validation_alias=AliasChoices(*_MAX_TOKENS))
    temperature: float = Field(0, ge=0, le=2)
    top_p: float = Field(1, ge=0, le=1)
    seed: int | None = None
    stop: list[str] = Field([], max_length=limits.STOPS)
    stream: bool = False
    stream_options: dict[str, Any] = {}
    user: str = Field("", validation_alias=AliasChoices("user", "safety_identifier"))

    @field_validator("stop", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @cached_property
    def conversation(self) -> tuple[list[Message], str]:
        """The transcript, and the facts: what the system messages say that may change from request to request."""
        lists = [each.get("tool_calls") for each in self.messages if isinstance(each, dict)]
        if any(isinstance(calls, list) and len(calls) > limits.CALLS for calls in lists):
            raise Error(f"A message has over {limits.CALLS} tool calls. Drop it, with its results.")
        given = read_messages(self.messages)
        start = next((index for index, message in enumerate(given) if message.role != "system"), len(given))
        said = [message for message in given if message.role != "system"]
        turns = transcript.turn_starts(said)
        if not turns or said[-1].role == "assistant":
            raise Error("The messages must hold the user's request, and end with it or with the results of tool calls.")
        if waiting := transcript.unanswered(said):
            raise Error(f"The tool call {waiting[0].id or waiting[0].name!r:.80} has no result. Send one for each.")
        transcript.user_message(said[turns[-1]].content)
        if _size([*(each for each in given if each.role == "system"), *said[turns[-1] :]]) > limits.PROMPT_CHARACTERS:
            raise TooLong(f"The system text and the last turn pass {limits.PROMPT_CHARACTERS:,} characters. Cut them.")
        fixed, dated = clock.split("\n\n".join(message.content for message in given[:start]))
        later = (message.content for message in given[start:] if message.role == "system")
        return [Message("system", fixed), *said], "\n".join(filter(None, (dated, *later)))

    def options(self, has_tools: bool) -> Options:
        choice = _choice(self.tool_choice)
        # Clients send a temperature out of habit, and chance must not pick the door that is unlocked.
        greedy = (has_tools and choice != "none") or not (self.temperature and self.top_p)
        seed = self.seed and self.seed % 2**64  # numpy takes no negative one
        return Options(
            tool_choice=choice,
            parallel=self.parallel_tool_calls,
            facts=self.conversation[1],
            max_tokens=self.max_tokens,
            sampling=None if greedy else Sampling(self.temperature, top_p=self.top_p, seed=seed),
        )


def read_body(raw: bytes) -> Body:
    try:
        document = from_json(raw.decode("utf-8-sig"), allow_inf_nan=False)  # it also refuses 200 levels of nesting
    except ValueError as error:
        half = any(sign in str(error) for sign in ("hex escape", "surrogate"))
        advice = " It holds half a character (a lone surrogate): do not cut text inside an emoji." if half else ""
        raise Error(f"The body is not valid JSON in UTF-8: {error}.{advice}") from None
    if not isinstance(document, dict) or "messages" not in document:
        raise Error('The body must be a JSON object such as {"messages": [{"role": "user", "content": "Hello"}]}.')
    for key, (neutral, advice) in _UNSUPPORTED.items():
        if document.get(key) and document[key] != neutral:
            raise Error(f"{key} is not supported. {advice}")
    unset = {key for key in _MAX_TOKENS if document.get(key) == -1}  # as llama.cpp's clients say it
    try:
        return Body.model_validate({k: value for k, value in document.items() if value is not None and k not in unset})
    except ValidationError as error:
        first = error.errors()[0]
        raise Error(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.") from None


def within_reach(messages: list[Message]) -> list[Message]:
    """The system text, which is the first message, and the turns that the model could be shown."""
    starts = transcript.turn_starts(messages)[-TURNS:]
    first = bisect_left(starts, -limits.HISTORY_CHARACTERS, key=lambda start: -_size(messages[start : starts[-1]]))
    return [messages[0], *messages[starts[first] :]]


def _size(messages: list[Message]) -> int:
    """In characters, of which the model sees only so many of a result."""
    said = sum(len(each.content) for each in messages if each.role != "tool")
    results = sum(min(len(str(each.content)), RESULT_CHARACTERS) for each in messages if each.role == "tool")
    return said + results + sum(len(str(call.arguments)) for each in messages for call in each.calls)


def _choice(given: Any) -> str:
    match given:
        case "auto" | "required" | "none":
            return str(given)
        case "any":  # Mistral's, Anthropic's and Gemini's word
            return "required"
        case {"function": {"name": str(name)}} | {"name": str(name)} if name not in ("auto", "required", "none"):
            return name
    raise Error(
        'tool_choice must be "auto", "required", "none", or {"type": "function", "function": {"name": ...}} '
        "with a name that is none of those three."
    )


def as_shown(message: Message) -> Message:
    """OpenAI's clients send a result's JSON as a string, and the model was trained on the value."""
    if message.role != "tool":
        return message
    value = from_text(message.content) if isinstance(message.content, str) else message.content
    return replace(message, content=Result(Call(message.name, {}), value).message.content)
