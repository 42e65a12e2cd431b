"""The text that an export calibrates on, and the text that it is measured on. What ships is model-written."""

import json
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple

from edgecall.runtime.contract import Prompt
from edgecall.runtime.errors import Error
from edgecall.runtime.model.tokenizer import Tokenizer
from edgecall.runtime.text import BOS
from edgecall.runtime.wire.formats import TRIGGER, Format
from edgecall.runtime.wire.records import Call, Declaration, Message

REPLY_TOKENS = 64  # how much of the reply to a held-out request is compared
_HELD_OUT = 20  # the most requests
_BUDGET = 8000  # tokens of conversations to calibrate on, and as many to measure on
_TEXT = files("edgecall.quant") / "text"
_PARAGRAPHS_PER_SAMPLE = 3


class Conversation(NamedTuple):
    """A request with whatever came before it, and the reply if that is known."""

    tools: Sequence[Declaration]
    messages: Sequence[Message]

    def until_reply(self) -> Conversation:
        last = max(index for index, message in enumerate(self.messages) if message.role == "user")
        return Conversation(self.tools, self.messages[: last + 1])


class Passage(NamedTuple):
    """A text and its token ids. Passages that follow one another with the same prefix share the work on it."""

    text: Prompt
    prefix: list[int]
    rest: list[int]


@dataclass(frozen=True)
class Samples:
    calibration: list[Passage]
    prose: list[Passage]  # held out, as are the requests
    requests: list[Passage]


@dataclass(frozen=True)
class Sampler:
    """Spells text as one model reads it."""

    tokenizer: Tokenizer
    wire: Format
    context: int

    def gather(self, own: Sequence[Conversation], *, thorough: bool) -> Samples:
        """The user's `own` conversations replace ours. Prose stays, or the head would learn only their few words."""
        calibration = self._prose("calibration.txt", _PARAGRAPHS_PER_SAMPLE)
        if thorough:
            calibration += self._prose("prose.txt", _PARAGRAPHS_PER_SAMPLE)
        seen, unseen = _split(own)
        if not own:
            calibration += self._chats()
            seen = _conversations("requests.json") if thorough else []
        calibration += (short := self._within_budget(seen))
        if own and not short:
            raise Error(f"No request to calibrate on fits the context of {self.context:,} tokens. Give fewer tools.")
        requests = self._within_budget(one.until_reply() for one in unseen or _conversations("held_out.json"))
        return Samples(calibration, self._prose("held_out.txt", 1), requests)

    def _whole(self, text: bytes) -> Passage:
        return Passage(Prompt(b"", text), [], self.tokenizer.encode(text)[: self.context])

    def _prose(self, name: str, together: int) -> list[Passage]:
        paragraphs = (_TEXT / name).read_text("utf-8").split("\n\n")
        texts = ("\n\n".join(paragraphs[start : start + together]) for start in range(0, len(paragraphs), together))
        return [self._whole((BOS if self.wire.layout == "gemma" else b"") + text.encode()) for text in texts]

    def _chats(self) -> Iterator[Passage]:
        """Two long ones, with results and answers."""
        turns = _conversations("conversations.json")
        for part in turns[::2], turns[1::2]:
            chat = Conversation(turns[0].tools, [message for turn in part for message in turn.messages])
            yield self._whole(b"".join(self._render(chat)))

    def _render(self, conversation: Conversation) -> Prompt:
        tools, messages = conversation
        opening = [Message("system", TRIGGER)] if self.wire.syntax.native else []
        return self.wire.render([*opening, *messages], tools, generation=messages[-1].role == "user")

    def _within_budget(self, conversations: Iterable[Conversation]) -> list[Passage]:
        """The first of them that fit the context. A prefix counts once."""
        passages, prefixes, spent = list[Passage](), dict[bytes, list[int]](), 0
        for text in map(self._render, conversations):
            if text.prefix not in prefixes:
                prefixes[text.prefix] = self.tokenizer.encode(text.prefix)
                spent += len(prefixes[text.prefix]) if passages else 0
            passage = Passage(text, prefixes[text.prefix], self.tokenizer.encode(text.rest))
            if len(passage.prefix) + len(passage.rest) + REPLY_TOKENS <= self.context:
                passages.append(passage)
            if (spent := spent + len(passage.rest)) > _BUDGET:
                break
        return sorted(passages, key=lambda passage: passage.text.prefix)


def _split(own: Sequence[Conversation]) -> tuple[list[Conversation], list[Conversation]]:
    """Those to calibrate on and those held out, in an order that owes nothing to how the user sorted them."""
    distinct = list({repr(one.until_reply().messages): one for one in own}.values())
    random.Random(0).shuffle(distinct)
    count = min(_HELD_OUT, len(distinct) // 4)
    return distinct[count:], distinct[:count]


def _conversations(name: str) -> list[Conversation]:
    content = json.loads((_TEXT / name).read_bytes())
    tools = [Declaration(**tool) for tool in content["tools"]]
    return [Conversation(tools, list(_messages(**entry))) for entry in content["conversations"]]


def _messages(request: str, calls: Sequence[dict[str, Any]] = (), answer: str = "") -> Iterator[Message]:
    yield Message("user", request)
    if calls:
        yield Message("assistant", calls=tuple(Call(call["name"], call["arguments"]) for call in calls))
    if answer:
        yield from (Message("tool", call["result"], name=call["name"]) for call in calls)
        yield Message("assistant", answer)
