"""Times training with a shared prefix against one sequence per example: python scripts/measure_tune.py SOURCE"""

import sys
import time
from pathlib import Path

from accelerate import Accelerator

from edgecall.bench.cases import builtin, read_cases
from edgecall.export.checkpoint import Checkpoint
from edgecall.runtime.agent.tools import as_tools
from edgecall.tune import network
from edgecall.tune.examples import gather
from edgecall.tune.packs import Pack, Packer
from edgecall.tune.train import Trainer
from edgecall.tune.vocabulary import Reader


def main(source: str) -> None:
    checkpoint = Checkpoint(source)
    cases = read_cases(Path(__file__).parents[1] / "examples/tuning/train.jsonl")
    examples = gather(cases, as_tools(builtin("tools40").tools), "")
    (packer := Packer(Reader(checkpoint))).check(examples)
    packs = [pack for step in packer.schedule(examples, 1) for pack in step]
    prefixes = {pack: len(packer.encode(pack).prefix) for pack in packs}
    mean = sum(prefixes.values()) / len(packs)
    pack = min(packs, key=lambda pack: abs(prefixes[pack] - mean))
    accelerator = Accelerator()
    trainer = Trainer(network.load(checkpoint.folder, 16, []).to(accelerator.device), packer, accelerator, 0)

    def seconds(part: Pack) -> float:
        start = time.perf_counter()
        trainer.step([part], 0)
        return (time.perf_counter() - start) / len(part.examples)

    singles = [pack._replace(examples=(example,)) for example in pack.examples]
    seconds(singles[0])  # warms up
    first, shared, second = seconds(singles[1]), seconds(pack), seconds(singles[2])
    alone = (first + second) / 2
    print(f"{len(pack.examples)} examples behind {prefixes[pack]} tokens of tools; the mean prefix has {mean:.0f}")
    print(f"Seconds per example: {shared:.2f} shared, {alone:.2f} alone, which is {alone / shared:.1f} times as long")


if __name__ == "__main__":
    main(sys.argv[1])
