"""Rows of the Jacobian lens by backward passes. Layer l is the output of block l."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from guard.errors import InputError
from guard.lens.corpus import Passages, position_weights
from guard.model.anatomy import Anatomy, weight_of
from guard.model.passes import differentiating, run_blocks, tapped

_GRAPH_STATES = 2**24
"""Tokens × width × blocks that one graph may span, which keeps it to about 2 GB."""


def word_directions(anatomy: Anatomy, token_ids: Sequence[int] | Tensor) -> Tensor:
    """[c, d]: the directions in the last residual that raise these tokens' logits, before the norm's division."""
    norm = anatomy.norms[-1]
    ids = torch.as_tensor(token_ids, dtype=torch.long, device=anatomy.device)
    directions = weight_of(anatomy.head)[ids].float() * norm.gain
    return directions - directions.mean(-1, keepdim=True) if norm.centred else directions


def check_layers(anatomy: Anatomy, layers: Sequence[int]) -> None:
    """Refuse an empty list of layers, or one that the model does not have."""
    if not layers or not all(0 <= layer < anatomy.depth for layer in layers):
        raise InputError(f"This model's layers are 0 to {anatomy.depth - 1}, not {list(layers)}. Choose among them.")


def pull_back(anatomy: Anatomy, passages: Passages, directions: Tensor, layers: Sequence[int]) -> Tensor:
    """`directions [c, d] @ J_l` for each layer, as float32 [layers, c, d]: c backward passes a passage."""
    check_layers(anatomy, layers)
    tokens = position_weights(passages).shape[1]
    rows = max(1, min(16, _GRAPH_STATES // (tokens * anatomy.width * (anatomy.depth - min(layers)))))
    with differentiating(anatomy):
        directions = directions.detach().float().to(anatomy.device)
        # Unit length keeps gradients within float16's range.
        lengths: Tensor = directions.norm(dim=-1, keepdim=True).clamp_min(1e-30)
        total: Tensor = directions.new_zeros(len(layers), *directions.shape)
        for start in range(0, len(passages) if len(directions) else 0, rows):
            total += _summed(anatomy, passages[start : start + rows], directions / lengths, layers, rows)
        return total * lengths / len(passages)


def _summed(anatomy: Anatomy, passages: Passages, directions: Tensor, layers: Sequence[int], rows: int) -> Tensor:
    """The same, summed over passages that share one graph of at most `rows` rows."""
    # Spare rows hold copies that each take another direction. A copy costs a forward pass, so it must serve several.
    copies = max(1, min(rows // len(passages), len(directions) // 8))
    states = _traced(anatomy, list(passages) * copies, layers)
    last, sources = states[anatomy.depth - 1], [states[layer] for layer in layers]
    weights = position_weights(passages).to(anatomy.device)
    sums = []
    for chunk in directions.split(copies):
        full = torch.cat([chunk, chunk.new_zeros(copies - len(chunk), anatomy.width)])
        seeds = (full[:, None, None, :] * (weights > 0)[None, :, :, None]).flatten(0, 1)
        gradients = torch.autograd.grad(last, sources, seeds.to(last), retain_graph=True)
        means = [weights.flatten() @ g.to(weights).reshape(copies, -1, anatomy.width) for g in gradients]
        sums.append(torch.stack(means)[:, : len(chunk)])
    return torch.cat(sums, 1)


def _traced(anatomy: Anatomy, passages: Passages, layers: Sequence[int]) -> dict[int, Tensor]:
    """The outputs of `layers` and of the last block, in a graph that starts at the earliest of them."""
    states: dict[int, Tensor] = {}

    def keep(layer: int, output: Tensor) -> Tensor:
        states[layer] = output.detach().requires_grad_() if layer == min(layers) else output
        return states[layer]

    taps = {anatomy.blocks[layer]: partial(keep, layer) for layer in {*layers, anatomy.depth - 1}}
    with tapped(taps), torch.enable_grad():
        run_blocks(anatomy, passages)
    return states
