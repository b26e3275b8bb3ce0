"""A fit as a sum over small pieces of work, which can be interrupted, resumed and spread over workers."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from guard.lens.corpus import Passages
from guard.lens.exact import pull_back
from guard.lens.files import replacing
from guard.lens.matrices import Method
from guard.lens.mean_field import responses
from guard.model.anatomy import Anatomy

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps finished and the steps in all."""

_EXACT_ROWS = 192
_MEAN_FIELD_PASSAGES = 32
_SAVE_SECONDS = 20.0


@dataclass(frozen=True)
class Shard:
    method: Method
    passages: Passages
    layers: Sequence[int]
    rows: range
    """The rows of the d × d matrices that this shard adds to."""


def plan(method: Method, passages: Passages, layers: Sequence[int], width: int) -> list[Shard]:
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
    shards: Sequence[Shard],
    run: Callable[[Sequence[Shard]], Iterable[tuple[int, Tensor]]],
    checkpoint: Path,
    progress: Progress,
) -> Tensor:
    """The sum of all shards. `run` gives the index and the term of each shard that it is handed, in any order."""
    state = {"done": torch.zeros(len(shards), dtype=torch.bool)}
    with suppress(FileNotFoundError, SafetensorError):
        state = {name: tensor.clone() for name, tensor in load_file(checkpoint).items()}
    waiting = (~state["done"]).nonzero()[:, 0].tolist()
    due = time.monotonic() + _SAVE_SECONDS
    progress("Fitting", len(shards) - len(waiting), len(shards))
    for index, term in run([shards[number] for number in waiting]):
        rows, width = shards[waiting[index]].rows, term.shape[-1]
        if "sum" not in state:
            state["sum"] = torch.zeros(*term.shape[:-2], width, width)
        state["sum"][..., rows.start : rows.stop, :] += term
        state["done"][waiting[index]] = True
        if (started := time.monotonic()) >= due and not state["done"].all():
            with replacing(checkpoint) as draft:
                save_file(state, draft)
            # A large model's sum takes seconds to write, and saving must stay a small part of the fit.
            due = time.monotonic() + _SAVE_SECONDS * max(1.0, time.monotonic() - started)
        progress("Fitting", int(state["done"].sum()), len(shards))
    return state["sum"]
