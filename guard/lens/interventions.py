"""Edits of the residual along lens vectors. States are [..., d], and vectors [d] or [c, d]."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from guard.errors import ModelError
from guard.model.anatomy import Anatomy
from guard.model.passes import tapped

Edit = Callable[[Tensor], Tensor]


def steering(vector: Tensor, strength: float) -> Edit:
    """`x + α v`, with α such that the step is `strength` times as long as x. States grow manyfold with depth."""
    step = strength * vector / vector.norm()
    return lambda x: x + x.norm(dim=-1, keepdim=True) * step


def ablation(vectors: Tensor) -> Edit:
    """The edit that removes a state's projection on the span of `vectors`."""
    dual = _dual(vectors)
    return lambda x: x - x @ dual @ vectors


def swapping(source: Tensor, target: Tensor, *, mutual: bool) -> Edit:
    """`x + V(σ(c) − c)` with `V = [source target]` and `c = V⁺x`; unless `mutual`, only where the source leads."""
    dual = _dual(torch.stack([source, target]))

    def edit(x: Tensor) -> Tensor:
        lead = (x @ (dual[:, 0] - dual[:, 1]))[..., None]
        return x + (lead if mutual else lead.clamp_min(0)) * (target - source)

    return edit


@contextmanager
def editing(anatomy: Anatomy, edits: Mapping[int, Edit]) -> Iterator[None]:
    """Apply each layer's edit, in float32, at every position of every pass that this thread makes."""
    if anatomy.compiled:
        raise ModelError("A compiled model would ignore the intervention. Use the model without torch.compile.")

    def apply(edit: Edit, states: Tensor) -> Tensor:
        return edit(states.to(anatomy.device, torch.float32)).to(states)

    with tapped({anatomy.blocks[layer]: partial(apply, edit) for layer, edit in edits.items()}, first=True):
        yield


def _dual(vectors: Tensor) -> Tensor:
    """[d, c], which gives a state's coordinates along the vectors."""
    dual: Tensor = torch.linalg.pinv(vectors.cpu(), rtol=1e-4)
    return dual.to(vectors.device)
