"""Prefill and plain decoding, in tokens a second."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from edgecall.bench.arena import OURS, Arena
from edgecall.bench.stepper import Data
from edgecall.runtime.contract import Decoder
from edgecall.runtime.text import BOS, SPELLINGS

# Over 1,000 tokens: a model that meets a text again copies it, and sure tokens are the cheapest for our head.
PROSE = " ".join((Path(__file__).parent / "prose.txt").read_text(encoding="utf-8").split()) + " "
BURSTS, STEPS = 4, 12  # after each prefill, the engines take this many turns of this many tokens
ROOM = BURSTS * STEPS + 2
_STRIDE = 61  # tokens between the starts of two texts, so that none was seen before


def prose(model: Decoder, length: int, start: int = 0) -> list[int]:
    """A text of so many tokens."""
    opening = model.encode(BOS) if BOS in SPELLINGS[model.layout] else []
    return [*opening, *islice(cycle(model.encode(PROSE.encode())), start, start + length - len(opening))]


def measure(arena: Arena, depths: Sequence[int], rounds: int) -> Data:
    """Per depth and engine: the median rates, with their samples and, for a peer, our ratio to it."""
    rates: dict[int, Data] = {depth: {name: {"prefill": [], "decode": []} for name in arena.names} for depth in depths}
    with arena.team(max(depths) + ROOM, rewinds=False) as team:
        team.each("prefill", prose(arena.encoder, max(depths)))  # touches the weights and sizes the buffers
        team.each("steps", 2)
        for number, depth in enumerate(list(depths) * rounds, 1):
            arena.progress(f"speed: {number} of {len(depths) * rounds}")
            for name, reply in team.each("prefill", prose(arena.encoder, depth, number * _STRIDE)).items():
                rates[depth][name]["prefill"].append(depth / reply["seconds"])
            for _ in range(BURSTS):
                for name, reply in team.each("steps", STEPS).items():
                    rates[depth][name]["decode"].append(len(reply["tokens"]) / reply["seconds"])
    # What one plain step reads when it searches the whole vocabulary.
    weights = sum(file.size for name, file in arena.encoder.manifest.files.items() if ".onnx" in name)
    return {str(depth): _summary(rates[depth], weights) for depth in depths}


def sweep(arena: Arena, counts: Sequence[int], depth: int, rounds: int) -> Data:
    """The rates at one depth, per number of threads."""
    arenas = {count: replace(arena, options=arena.options | {"threads": count}) for count in counts}
    return {str(count): measure(each, [depth], rounds)[str(depth)] for count, each in arenas.items()}


def _summary(rates: Data, bytes_per_token: int) -> Data:
    figures = {
        name: {f"{kind}_tokens_per_second": median(samples) for kind, samples in kinds.items()} | {"samples": kinds}
        for name, kinds in rates.items()
    }
    figures[OURS]["gb_per_second"] = figures[OURS]["decode_tokens_per_second"] * bytes_per_token / 1e9
    for name in rates.keys() - {OURS}:
        for kind, samples in rates[name].items():  # neighbours in time share the machine's mood
            pairs = zip(rates[OURS][kind], samples, strict=True)
            figures[name][f"{kind}_ratio"] = median(ours / theirs for ours, theirs in pairs)
    return figures
