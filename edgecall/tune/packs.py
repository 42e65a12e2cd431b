"""Which examples share a prefix, which tools it shows, and their token ids."""

import itertools
import random
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple, cast

from edgecall.runtime.agent import validation
from edgecall.runtime.agent.catalogue import SHOWN, Catalogue
from edgecall.runtime.agent.naming import Naming
from edgecall.runtime.agent.records import Options
from edgecall.runtime.agent.toolbox import Toolbox
from edgecall.runtime.contract import Decoder, Prompt
from edgecall.runtime.errors import Error
from edgecall.runtime.text import RESPONSE_START, TURN_END, to_wire
from edgecall.runtime.wire.formats import format_for
from edgecall.runtime.wire.records import Message
from edgecall.tune.examples import Example, Setting, refuse
from edgecall.tune.vocabulary import Reader

BATCH = 16  # examples in a step
LONGEST = 4096  # tokens of one example with its tools; a 270M model's gradients take about 2 MB a token

_PACK_TOKENS = 1024  # after the prefix, at which a pack takes no further example
_LOOKAHEAD = 256  # waiting examples that a pack is chosen from
_AS_THE_AGENT = 1 / 3  # the share of packs that show one of the agent's own groups
_FEWEST, _MOST = 3, 7  # tools in the others, whose prefixes are therefore short
_HIDDEN = 8  # a pack gets a request for a tool that it does not show, to refuse, for each so many examples


class Pack(NamedTuple):
    tools: tuple[str, ...]  # in the order shown
    examples: tuple[Example, ...]


class Row(NamedTuple):
    """The token ids of an example, after the prefix."""

    prompt: list[int]
    label: list[int]


class Encoded(NamedTuple):
    prefix: list[int]
    rows: list[Row]


class Packer:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._model = cast(Decoder, reader)  # writing a prompt decodes nothing
        self._format = format_for(reader.layout, reader.native)
        self._toolbox = lru_cache(64)(self._new_toolbox)
        self._groups = cache(self._new_groups)
        self._lengths: dict[Example, int] = {}
        self._prefix = lru_cache(64)(reader.encode)
        self.call_start = reader.encode(self._format.syntax.call_open)[0]

    def check(self, examples: Iterable[Example]) -> None:
        """Refuses those that the model could never write, or that are too long. It must come before any packing."""
        faults = []
        for example in examples:
            try:
                self._check(example)
            except Error as error:
                faults.append(f"{example.where}: {error}")
        refuse(faults)

    def schedule(self, examples: Sequence[Example], epochs: int) -> list[list[Pack]]:
        """The packs of each step. Each example is in `epochs` of them."""
        rng, placed = random.Random(0), []
        for own in _by_setting(examples):
            waiting = deque(example for _ in range(epochs) for example in rng.sample(own, len(own)))
            packs = list(self._varied(waiting, own, rng))
            placed += [((at + rng.random()) / len(packs), pack) for at, pack in enumerate(packs)]
        steps: list[list[Pack]] = []
        for _, pack in sorted(placed, key=lambda pair: pair[0]):
            if not steps or sum(len(each.examples) for each in steps[-1]) > BATCH // 2:
                steps.append([])
            steps[-1].append(pack)
        return steps

    def as_the_agent(self, examples: Sequence[Example]) -> list[Pack]:
        """Each example once, among the tools that an agent shows with its tool."""
        packs = []
        for own in _by_setting(examples):
            views = defaultdict(list)
            for example in own:
                views[self._view(example)].append(example)
            for tools, waiting in views.items():
                while waiting:
                    packs.append(Pack(tools, self._take(waiting, tools)))
        return packs

    def encode(self, pack: Pack) -> Encoded:
        toolbox = self._toolbox(pack.examples[0].setting, pack.tools)
        spelled = [self._spell(toolbox, example) for example in pack.examples]
        # The prefix, the rest and the label are tokenised apart, as the runtime meets them.
        first = self._prefix(spelled[0][0].prefix)
        prompts = [self._prefix(prompt.prefix) + self._reader.encode(prompt.rest) for prompt, _ in spelled]
        # A history that opens with the assistant's or a system message has another prefix, and shares less.
        shared = min(_common(first, prompt[:-1]) for prompt in prompts)
        labels = [self._reader.encode(label) for _, label in spelled]
        return Encoded(first[:shared], [Row(ids[shared:], label) for ids, label in zip(prompts, labels, strict=True)])

    def _spell(self, toolbox: Toolbox, example: Example) -> tuple[Prompt, bytes]:
        """The prompt, and what the model should write: the renderer's next message, up to its stop token."""
        shown = toolbox.shown(example.messages, Options())
        prompt = toolbox.prompt(shown)
        if example.name_only:
            return prompt, self._format.syntax.call_open + to_wire(example.calls[0].name)
        calls = example.calls if self._reader.native else example.calls[:1]  # the prompted format has one a turn
        reply = Message("assistant", "" if calls else example.text, calls)
        written = toolbox.prompt([*shown, reply]).rest.removeprefix(prompt.rest)
        stop = RESPONSE_START if calls and self._reader.native else TURN_END
        return prompt, written[: written.index(stop) + 1]

    def _check(self, example: Example) -> None:
        setting, tools = example.setting, self._view(example)
        prefix, (row,) = self.encode(Pack(tools, (example,)))
        self._lengths[example] = len(row.prompt) + len(row.label)
        if (length := len(prefix) + self._lengths[example]) > (most := min(LONGEST, self._reader.context)):
            raise Error(f"with its tools it has {length:,} tokens, over the limit of {most:,}. Shorten either.")
        for call in () if example.name_only else example.calls:
            tool = setting.tools[call.name]
            written = self._format.syntax.call(call.name, call.arguments)
            if self._format.grammar([tool.declaration]).advance(written) is None:
                reasons = [each.reason for each in validation.objections(tool, call)]
                raise Error(f"the model cannot write this call. {'; '.join(reasons)}. Correct the label.")

    def _varied(self, waiting: deque[Example], own: Sequence[Example], rng: random.Random) -> Iterator[Pack]:
        plain = [example for example in own if example.calls and not example.messages[1:] and not example.name_only]
        while waiting:
            window = [waiting.popleft() for _ in range(min(_LOOKAHEAD, len(waiting)))]
            tools = self._view(window[0], rng) if rng.random() < _AS_THE_AGENT else _some_tools(window, rng)
            taken = self._take(window, tools)
            waiting.extendleft(reversed(window))
            others = rng.sample(plain, min(len(plain), BATCH))
            hidden = [replace(other, calls=()) for other in others if set(tools).isdisjoint(other.names)]
            yield Pack(tools, (*taken, *hidden[: len(taken) // _HIDDEN]))

    def _take(self, waiting: list[Example], tools: tuple[str, ...]) -> tuple[Example, ...]:
        """Removes and returns the first examples that these tools serve."""
        places: dict[Example, int] = {}
        tokens, shown = 0, set(tools)
        for at, example in enumerate(waiting):
            if len(places) < BATCH and tokens < _PACK_TOKENS and example not in places and shown >= {*example.names}:
                places[example] = at
                tokens += self._lengths[example]
        for at in reversed(places.values()):
            del waiting[at]
        return tuple(places)

    def _view(self, example: Example, rng: random.Random | None = None) -> tuple[str, ...]:
        """The agent's group for an example's first tool, and any others that it needs."""
        groups = self._groups(example.setting)
        if not example.names:
            return (rng or random.Random(example.wording)).choice(groups)
        group = next(group for group in groups if example.names[0] in group)
        return tuple(dict.fromkeys([*group, *example.names]))

    def _new_groups(self, setting: Setting) -> list[tuple[str, ...]]:
        tools = list(setting.tools.values())
        if len(tools) <= SHOWN:
            return [tuple(setting.tools)]
        catalogue = Catalogue(self._model, tools, setting.instructions, Naming(tools).weights)
        groups = defaultdict(list)
        for name in setting.tools:
            groups[catalogue.among_others(name)].append(name)
        return [tuple(group) for group in groups.values()]

    def _new_toolbox(self, setting: Setting, tools: tuple[str, ...]) -> Toolbox:
        return Toolbox(self._model, [setting.tools[name].declaration for name in tools], setting.instructions)


def _by_setting(examples: Iterable[Example]) -> Iterable[list[Example]]:
    sorted_out = defaultdict(list)
    for example in examples:
        sorted_out[example.setting].append(example)
    return sorted_out.values()


def _some_tools(window: Sequence[Example], rng: random.Random) -> tuple[str, ...]:
    """The tools of the examples that have waited longest and one more, shuffled."""
    offered, size = list(window[0].setting.tools), rng.randint(_FEWEST, _MOST)
    tools: dict[str, None] = {}
    for example in window:
        if len(tools) < size - 1:
            tools |= dict.fromkeys(example.names)
    spare = [name for name in offered if name not in tools]
    chosen = [*tools, *rng.sample(spare, min(len(spare), max(1, size - len(tools))))]
    return tuple(rng.sample(chosen, len(chosen)))


def _common(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of their common start."""
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))
