"""The steps of a fine-tune."""

import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate import Accelerator

from edgecall.export.checkpoint import Checkpoint
from edgecall.runtime.errors import Error
from edgecall.runtime.model.bundle import WORDS, describe
from edgecall.tune import network, words
from edgecall.tune.examples import Example, endings, split
from edgecall.tune.packs import Pack, Packer
from edgecall.tune.state import State, claimed
from edgecall.tune.vocabulary import Reader

SAVE_SECONDS = 30  # the most work that an interruption loses
REPORT_SECONDS = 10

_WARM_UP = 0.08  # the share of the steps over which the learning rate rises; then it falls to zero
_ROW_RATE = 10  # embedding rows start from nothing, so they learn that much faster


@dataclass(frozen=True)
class Recipe:
    epochs: int
    rank: int
    learning_rate: float
    native: bool = False  # teach FunctionGemma's format to a model that lacks it


class Score(NamedTuple):
    """Of the held-out examples, without the grammar and the guards."""

    right: int  # greedy decoding writes the label exactly
    calls: int
    declined: int  # it begins no call where none is due
    declines: int
    loss: float  # per token of the calls


def tune(
    source: str, examples: Sequence[Example], output: Path, recipe: Recipe, say: Callable[[str], None]
) -> tuple[Score, Score] | None:
    """Writes a PEFT folder, or finishes the one that an interruption left. Gives the scores before and after.

    Under `accelerate launch`, only the first process speaks, writes and has scores.
    """
    accelerator = Accelerator(mixed_precision="no")
    first, output = accelerator.is_main_process, output.expanduser().resolve()
    say = say if first else lambda line: None
    with claimed(output) if first else nullcontext():
        checkpoint = Checkpoint(source)
        checkpoint.body(), checkpoint.tables()  # refuses now the weights that the export would refuse afterwards
        reader = Reader(checkpoint, recipe.native)
        training, held = split(examples)
        training += endings(training) if reader.taught else []
        packer = Packer(reader)
        packer.check([*training, *held])
        steps, exam = packer.schedule(training, recipe.epochs), packer.as_the_agent(held)
        say(f"Training on {len(training):,} examples, with {len(held):,} held out, on {accelerator.device}")

        model = network.load(checkpoint.folder, recipe.rank, reader.taught).to(accelerator.device)
        trainer = Trainer(model, packer, accelerator, recipe.learning_rate)
        run = _identity(checkpoint, steps, recipe, accelerator.num_processes)
        state = State(output, run, model, trainer.optimizer)
        try:
            before = trainer.score(exam) if first else None
            trainer.train(steps, state, say)
        except torch.OutOfMemoryError:
            raise Error("The GPU ran out of memory. Shorten the tools, or set ACCELERATE_USE_CPU=1.") from None
        if first:
            tokenizer = {"tokenizer.json": reader.new_tokenizer} if reader.new_tokenizer else {}
            state.finish(source, tokenizer | {WORDS: words.learn(training)})
        accelerator.end_training()
        return (before, trainer.score(exam)) if before else None


class Trainer:
    def __init__(self, model: Any, packer: Packer, accelerator: Any, learning_rate: float) -> None:
        self._model = model
        self._packer = packer
        self._accelerator = accelerator
        # Gemma's activations overflow in fp16, and most CPUs are slow at bf16.
        self._bf16 = accelerator.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        named = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self._weights = list(named.values())
        groups = [
            {"params": [weight for name, weight in named.items() if ("lora_" in name) == lora], "peak": rate}
            for lora, rate in ((True, learning_rate), (False, learning_rate * _ROW_RATE))
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0)

    def train(self, steps: Sequence[Sequence[Pack]], state: State, say: Callable[[str], None]) -> None:
        """Each process takes one of `steps` at a time, and their gradients are averaged."""
        processes, own = self._accelerator.num_processes, self._accelerator.process_index
        total, first = -(-len(steps) // processes), state.restore()
        self._accelerator.wait_for_everyone()  # all have read the state before it changes
        if first:
            say(f"Resuming after step {first}")
        started = saved = told = time.monotonic()
        losses = []
        for step in range(first, total):
            pace = min((step + 1) / (_WARM_UP * total), 1) * (1 - step / total)
            losses.append(self.step(steps[(step * processes + own) % len(steps)], pace))
            done, now = step + 1, time.monotonic()
            if self._accelerator.is_main_process and (now - saved >= SAVE_SECONDS or done == total):
                state.save(done)
                saved = now
            if now - told >= REPORT_SECONDS or done in (first + 1, total):
                minutes, seconds = divmod(round((now - started) / (done - first) * (total - done)), 60)
                say(f"Step {done}/{total}: loss {sum(losses) / len(losses):.3f}, {minutes}:{seconds:02} left")
                told, losses = now, []

    def step(self, packs: Sequence[Pack], pace: float) -> float:
        """One update, at that share of the learning rate. Gives the loss per label token."""
        encoded = [self._packer.encode(pack) for pack in packs]
        tokens, total = sum(len(row.label) for pack in encoded for row in pack.rows), 0.0
        for pack in encoded:
            with torch.autocast("cuda", torch.bfloat16, enabled=self._bf16):
                loss = network.predict(self._model, pack).losses.sum() / tokens
            loss.backward()
            total += loss.item()
        for weight in self._weights if self._accelerator.num_processes > 1 else ():
            weight.grad = self._accelerator.reduce(weight.grad, "mean")
        if not torch.nn.utils.clip_grad_norm_(self._weights, 1.0).isfinite():
            raise Error("Training diverged. Start again in another folder, with a lower --learning-rate.")
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * pace
        self.optimizer.step()
        self.optimizer.zero_grad()
        return total

    def score(self, packs: Sequence[Pack]) -> Score:
        """Greedy decoding writes a label exactly if it prefers each of its tokens, so one pass tells."""
        right, declined, losses = [], [], []
        for pack in packs:
            encoded = self._packer.encode(pack)
            with torch.no_grad():
                prediction = network.predict(self._model, encoded)
            parts = (each.split([len(row.label) for row in encoded.rows]) for each in prediction)
            for example, row, loss, best in zip(pack.examples, encoded.rows, *parts, strict=True):
                if example.calls:
                    right.append(best.tolist() == row.label)
                    losses += loss.tolist()
                else:
                    declined.append(best[0].item() != self._packer.call_start)
        return Score(sum(right), len(right), sum(declined), len(declined), sum(losses) / max(len(losses), 1))


def _identity(checkpoint: Checkpoint, steps: Sequence[Sequence[Pack]], *settings: object) -> str:
    weights = [describe(path) for path in sorted(checkpoint.folder.glob("model*.safetensors"))]
    digest = hashlib.sha256(repr((weights, settings)).encode())
    for tools, examples in (pack for step in steps for pack in step):
        setting = examples[0].setting
        shown = [setting.tools[name].declaration for name in tools]
        digest.update(repr((setting.instructions, shown, [(each.messages, each.calls) for each in examples])).encode())
    return digest.hexdigest()
