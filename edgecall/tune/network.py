"""A transformers model with a LoRA adapter, run on many examples behind one prefix."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import peft
import torch
import transformers
from torch import Tensor

from edgecall.tune.packs import Encoded

_ATTENTION = "edgecall_packed"
_ALPHA = 32  # fixed, so that the best learning rate hardly depends on the rank
_CPU_BLOCK = 128  # queries that attend together
_HEAD_ROWS = 2048  # scored together, so that their logits stay in the CPU's cache
_MARGIN = 12  # logits below the best token, at which another is 160,000 times less likely


class Prediction(NamedTuple):
    """For each label token of a pack, row after row."""

    losses: Tensor
    best: Tensor  # the token that the model prefers there


def load(folder: Path, rank: int, taught: Sequence[int]) -> Any:
    """The checkpoint with a fresh adapter on every linear layer of its body, and on the embedding rows `taught`."""
    transformers.AttentionInterface.register(_ATTENTION, _attend)
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation=_ATTENTION, use_safetensors=True
    )
    config = peft.LoraConfig(
        task_type="CAUSAL_LM",
        r=rank,
        lora_alpha=_ALPHA,
        target_modules="all-linear",
        trainable_token_indices=list(taught) or None,
    )
    torch.manual_seed(0)
    return peft.get_peft_model(model, config)


def predict(model: Any, pack: Encoded) -> Prediction:
    """Each row sees the prefix and itself, at the positions that it would have alone."""
    ids, positions, owners = list(pack.prefix), list(range(len(pack.prefix))), [0] * len(pack.prefix)
    scored: list[int] = []
    for owner, (prompt, label) in enumerate(pack.rows, 1):
        fed = prompt + label[:-1]
        ids += fed
        positions += range(len(pack.prefix), len(pack.prefix) + len(fed))
        owners += [owner] * len(fed)
        scored += range(len(ids) - len(label), len(ids))
    labels = [token for row in pack.rows for token in row.label]
    places, rows, targets = (torch.tensor(values, device=model.device) for values in (positions, owners, labels))
    hidden = model.get_decoder()(
        input_ids=torch.tensor([ids], device=model.device),
        position_ids=places[None],
        use_cache=False,
        blocks=cache(lambda window: _blocks(places, rows, window)),
    ).last_hidden_state
    states, head = hidden[0, scored], model.get_output_embeddings().weight
    tokens = _contenders(states.detach(), head.detach(), targets)
    logits = (states @ head[tokens].T).float()
    losses = torch.nn.functional.cross_entropy(logits, torch.searchsorted(tokens, targets), reduction="none")
    return Prediction(losses, tokens[logits.argmax(-1)])


def _contenders(states: Tensor, head: Tensor, targets: Tensor) -> Tensor:
    """The labels, and the tokens that come near the best one anywhere, sorted. The rest add nothing to a gradient.

    The head is most of a small model's weights, and this way only the forward pass reads all of it.
    """
    best, near = (states * head[targets]).sum(-1, keepdim=True), []
    for rows in head.split(_HEAD_ROWS):
        logits = (states @ rows.T).float()
        best = torch.maximum(best, logits.amax(-1, keepdim=True))
        near.append(logits.sub_(best).amax(0) > -_MARGIN)
    return torch.cat(near).index_fill(0, targets, True).nonzero()[:, 0]


def _blocks(positions: Tensor, owners: Tensor, window: int | None) -> list[tuple[Tensor, Tensor]]:
    """For each run of queries, the keys that any of them sees, and its mask over those: [queries, keys].

    Most of the whole mask is empty, and a CPU would spend as long on that as on all the linear layers.
    """
    behind = positions[:, None] - positions
    visible = (behind >= 0) & ((owners == 0) | (owners == owners[:, None]))
    if window:
        visible &= behind < window
    masks = visible.split(_CPU_BLOCK if visible.is_cpu else len(visible))
    return [(keys := mask.any(0).nonzero()[:, 0], mask[:, keys]) for mask in masks]


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, blocks: Any, scaling: float, **options: Any
) -> tuple[Tensor, None]:
    """From [1, heads, tokens, size] to [1, tokens, heads, size], as transformers calls an attention function."""
    _, heads, _, size = query.shape
    kv_heads, outputs, runs = key.shape[1], [], blocks(options.get("sliding_window"))
    for part, (keys, visible) in zip(query.split([len(visible) for _, visible in runs], 2), runs, strict=True):
        output = torch.nn.functional.scaled_dot_product_attention(
            part.reshape(1, kv_heads, -1, size),  # the heads that share keys become more rows
            key.index_select(2, keys),
            value.index_select(2, keys),
            visible.repeat(heads // kv_heads, 1),
            scale=scaling,
        )
        outputs.append(output.reshape(1, heads, -1, size).transpose(1, 2))
    return torch.cat(outputs, 1), None
