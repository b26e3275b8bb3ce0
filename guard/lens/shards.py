"""A fit as a sum over small pieces of work, which can be interrupted, resumed and spread over workers."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from guard.atomic_files import replacing
from guard.lens.corpus import Passages
from guard.lens.exact import pull_back
from guard.lens.matrices import FitMethod
from guard.lens.mean_field import responses
from guard.model.anatomy import Anatomy
from guard.progress import Progress

Terms = Generator[tuple[int, Tensor], None, None]
"""The index and the term of each shard, in any order."""

_EXACT_ROWS = 192
_MEAN_FIELD_PASSAGES = 32
_SAVE_SECONDS = 20.0


@dataclass(frozen=True)
class Shard:
    """One piece of a fit: some passages, and some rows of the matrices."""

    method: FitMethod
    passages: Passages
    layers: Sequence[int]
    rows: range
    """The rows of the d × d matrices that this shard adds to."""


def plan(method: FitMethod, passages: Passages, layers: Sequence[int], width: int) -> list[Shard]:
    """Cut a fit into shards that are each short enough to lose to an interruption."""
    count, rows = (1, _EXACT_ROWS) if method == "exact" else (_MEAN_FIELD_PASSAGES, width)
    return [
        Shard(method, passages[start : start + count], layers, range(width)[first : first + rows])
        for start in range(0, len(passages), count)
        for first in range(0, width, rows)
    ]


def compute(anatomy: Anatomy, shard: Shard) -> Tensor:
    """The shard's term of the sum over passages: [..., rows, d] on the CPU."""
    if shard.method == "mean-field":
        return responses(anatomy, shard.passages, min(shard.layers))
    return pull_back(anatomy, shard.passages, torch.eye(anatomy.width)[list(shard.rows)], shard.layers).cpu()


def accumulate(
    shards: Sequence[Shard], run: Callable[[Sequence[Shard]], Terms], checkpoint: Path, progress: Progress
) -> Tensor:
    """The sum of all shards, of which `run` is handed those that the checkpoint does not hold yet."""
    state, stage = _restored(checkpoint, len(shards)), f"Fitting ({shards[0].method})"
    waiting = (~state["done"]).nonzero()[:, 0].tolist()
    due = time.monotonic() + _SAVE_SECONDS
    progress(stage, len(shards) - len(waiting), len(shards))
    with closing(run([shards[number] for number in waiting])) as terms:
        for index, term in terms:
            rows, width = shards[waiting[index]].rows, term.shape[-1]
            if "sum" not in state:
                state["sum"] = torch.zeros(*term.shape[:-2], width, width)
            state["sum"][..., rows.start : rows.stop, :] += term
            state["done"][waiting[index]] = True
            started = time.monotonic()
            if started >= due and not state["done"].all():
                with replacing(checkpoint) as temporary:
                    save_file(state, temporary)
                # A large model's sum takes seconds to write, and saving must stay a small part of the fit.
                due = time.monotonic() + _SAVE_SECONDS * max(1.0, time.monotonic() - started)
            progress(stage, int(state["done"].sum()), len(shards))
    return state["sum"]


def _restored(checkpoint: Path, count: int) -> dict[str, Tensor]:
    """Which of `count` shards are `done`, and their `sum` if any are."""
    with suppress(FileNotFoundError, SafetensorError):
        saved = load_file(checkpoint)
        if len(saved["done"]) == count:
            return {name: tensor.clone() for name, tensor in saved.items()}
    return {"done": torch.zeros(count, dtype=torch.bool)}
