"""The sets of tools that the model is ever shown. They depend on the tools alone, so each prefix is computed once."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from edgecall.runtime.agent.toolbox import Toolbox
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.contract import Decoder

SHOWN = 12  # the most tools in one prompt. With more, a small model picks the wrong one
_AKIN = 0.3  # the likeness from which two tools are kept in one group


class Catalogue:
    """`weights` has the words of each tool. Without them, the tools stay in one group."""

    def __init__(
        self, model: Decoder, tools: Sequence[Tool], instructions: str, weights: Mapping[str, Mapping[str, float]]
    ) -> None:
        declared = {tool.name: tool.declaration for tool in tools}
        self._toolbox = cache(lambda names: Toolbox(model, [declared[name] for name in names], instructions))
        self._groups = grouped(weights) if weights else [tuple(declared)]
        self._group_of = {name: group for group in self._groups for name in group}
        self._singly = bool(weights) and model.native  # a prompted model's examples make every prefix large

    def __iter__(self) -> Iterator[Toolbox]:
        """Every set. The groups come last, so that they are the last to leave a cache."""
        singles = [(name,) for name in self._group_of if self._singly]
        return map(self._toolbox, dict.fromkeys([*singles, *reversed(self._groups)]))

    def ranked(self, scores: Mapping[str, float]) -> list[Toolbox]:
        """The groups, by the score of their best tool."""
        best = sorted(self._groups, key=lambda group: -max((scores.get(name, 0) for name in group), default=0))
        return [self._toolbox(group) for group in best]

    def among_others(self, name: str) -> Toolbox:
        return self._toolbox(self._group_of.get(name, self._groups[0]))

    def by_itself(self, name: str) -> Toolbox:
        return self._toolbox((name,)) if self._singly else self.among_others(name)


def likeness(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    """The cosine of two tools' words."""
    product = sum(first[word] * second[word] for word in sorted(first.keys() & second.keys()))
    return product and product / (math.hypot(*first.values()) * math.hypot(*second.values()))


def grouped(weights: Mapping[str, Mapping[str, float]]) -> list[tuple[str, ...]]:
    """Tools that are alike stay together, since only the model can tell them apart. Otherwise they keep their order."""
    if len(weights) <= SHOWN:
        return [tuple(weights)]
    order = {name: index for index, name in enumerate(weights)}
    family = {name: [name] for name in weights}
    pairs = [(likeness(weights[a], weights[b]), a, b) for a, b in itertools.combinations(weights, 2)]
    for alike, a, b in sorted(pairs, key=lambda pair: -pair[0]):
        if alike >= _AKIN and family[a] is not family[b] and len(joined := family[a] + family[b]) <= SHOWN // 2:
            family |= dict.fromkeys(joined, joined)
    size = math.ceil(len(weights) / math.ceil(len(weights) / SHOWN))
    groups: list[list[str]] = []
    for members in dict.fromkeys(map(tuple, family.values())):
        if group := next((group for group in groups if len(group) < size and len(group) + len(members) <= SHOWN), None):
            group += members
        else:
            groups.append(list(members))
    return [tuple(sorted(group, key=order.__getitem__)) for group in groups]
