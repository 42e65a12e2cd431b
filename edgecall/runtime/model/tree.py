"""Guesses at the next tokens, merged into the tree that one pass verifies."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

WORTH_FEEDING = 0.22  # a token's chance, below which it costs a pass more time than it is likely to save
MOST_GUESSED = 48


class Tree:
    """Node 0 is the last token that is known. Node n, from 1, guesses `tokens[n - 1]` after node `parents[n - 1]`."""

    def __init__(self, guesses: Iterable[tuple[float, Sequence[int]]], depth: int) -> None:
        nodes: dict[tuple[int, int], int] = {}
        chances: defaultdict[int, float] = defaultdict(float)
        for chance, tokens in guesses:
            node = 0
            for token in tokens[:depth]:
                node = nodes.setdefault((node, token), len(nodes) + 1)
                chances[node] += chance
        # No node is likelier than its parent, and the sort is stable, so parents come first.
        likeliest = sorted(nodes.items(), key=lambda entry: -chances[entry[1]])[:MOST_GUESSED]
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        kept = {0: 0}
        for (parent, token), node in likeliest:
            if chances[node] >= WORTH_FEEDING:
                self.tokens.append(token)
                self.parents.append(kept[parent])
                self._children[kept[parent], token] = kept[node] = len(self.tokens)

    def child(self, node: int, token: int) -> int | None:
        return self._children.get((node, token))

    def path(self, node: int | None, choices: Sequence[int]) -> list[int]:
        """The nodes visited from `node` on, if each node's choice is taken."""
        visited = []
        while node is not None:
            visited.append(node)
            node = self.child(node, choices[node])
        return visited
