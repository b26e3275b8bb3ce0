"""The lens from forward passes: each sublayer is replaced by its mean response to a shift of all valid positions.

With A and M those responses for attention and the MLP, J_last = I and J_{l−1} = J_l (I + M_l)(I + A_l).
Attention weights are held still, so a shift reaches the output through the values alone.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from guard.errors import ModelError
from guard.lens.corpus import Passages, position_weights
from guard.lens.llama_blocks import LlamaBlock, Projection, Sublayer, llama_blocks
from guard.model.anatomy import Anatomy
from guard.model.passes import Tap, differentiating, run_blocks, tapped

Seen = dict[nn.Module, Tensor]
"""For one block: the inputs of its norms and of attention's exit, and the outputs of its projections."""


def supported_blocks(anatomy: Anatomy) -> list[LlamaBlock]:
    """Every block's parts. A model that the mean-field fit cannot describe is refused."""
    blocks = llama_blocks(anatomy)
    if blocks is None:
        raise ModelError(
            f"The mean-field fit needs dense pre-norm blocks with RMSNorm and a GLU, which "
            f"{type(anatomy.model).__name__} does not have. Use --method exact."
        )
    return blocks


def responses(anatomy: Anatomy, passages: Passages, earliest: int) -> Tensor:
    """A and M of each block after `earliest`, summed over passages: float32 [blocks, 2, d, d] on the CPU.

    Each block is reduced as soon as it has run, so only one block's activations exist at a time.
    """
    blocks, seen = supported_blocks(anatomy), Seen()

    def keep(module: nn.Module, states: Tensor) -> None:
        seen[module] = states

    def keep_as_leaf(module: nn.Module, states: Tensor) -> Tensor:
        seen[module] = states.detach().requires_grad_()
        return seen[module]

    @torch.no_grad()
    def reduce(index: int, output: Tensor) -> Tensor:
        if index > earliest:
            block, local = blocks[index], weights.to(output.device)
            sums[index - earliest - 1, 0] = _attention_response(block, seen, local)
            sums[index - earliest - 1, 1] = _mlp_response(block, seen, local)
        seen.clear()
        return output.detach()

    outputs: dict[nn.Module, Tap] = {module: partial(reduce, index) for index, module in enumerate(anatomy.blocks)}
    inputs: dict[nn.Module, Tap] = {}
    for block in blocks:
        outputs[block.value.module] = partial(keep_as_leaf, block.value.module)
        outputs |= {module: partial(keep, module) for module in (block.gate.module, block.up.module)}
        inputs |= {part: partial(keep, part) for part in (block.attention.entry, block.attention.exit, block.mlp.entry)}
    with differentiating(anatomy):
        weights = position_weights(passages)
        sums = torch.zeros(anatomy.depth - 1 - earliest, 2, anatomy.width, anatomy.width)
        with tapped(outputs, inputs), torch.enable_grad():
            run_blocks(anatomy, passages)
        return sums.mul_(anatomy.residual_scale)


def chain(means: Tensor, layers: Sequence[int]) -> Tensor:
    """J [layers, d, d] from the mean responses [blocks, 2, d, d] of the blocks after the earliest layer."""
    earliest, matrix = min(layers), torch.eye(means.shape[-1])
    matrices = matrix.repeat(len(layers), 1, 1)
    for layer in reversed(range(earliest, earliest + len(means))):
        attention, mlp = means[layer - earliest]
        matrix = matrix + matrix @ mlp
        matrix = matrix + matrix @ attention
        if layer in layers:
            matrices[layers.index(layer)] = matrix
    return matrices


def _mlp_response(block: LlamaBlock, seen: Seen, weights: Tensor) -> Tensor:
    scaled, unit = _normalised(block.mlp, seen, weights)
    gate, up = (seen[part.module].detach() for part in (block.gate, block.up))
    with torch.enable_grad():
        opening = gate[..., block.gate.rows].requires_grad_()
        along_up = block.activation(opening)
    (along_gate,) = torch.autograd.grad(along_up, opening, up[..., block.up.rows])

    def pooled(slopes: Tensor, part: Projection) -> Tensor:
        return (scaled.flatten().to(unit) @ slopes.flatten(0, 1).to(unit))[:, None] * part.weight

    direct = pooled(along_gate, block.gate) + pooled(along_up, block.up)
    radial = (along_gate * block.gate.unbiased(gate)).addcmul_(along_up, block.up.unbiased(up))
    return _through_norm(block.mlp, direct, radial, unit * scaled[..., None].to(unit))


def _attention_response(block: LlamaBlock, seen: Seen, weights: Tensor) -> Tensor:
    scaled, unit = _normalised(block.attention, seen, weights)
    received = _attention_received(block, seen, weights > 0) * scaled[..., None, None]
    values = block.value.unbiased(seen[block.value.module]).unflatten(-1, (-1, 1, block.head_size))
    weight = block.value.weight.unflatten(0, (-1, 1, block.head_size))
    direct = (received.sum((0, 1))[..., None, None] * weight).flatten(0, 2)
    return _through_norm(block.attention, direct, (received[..., None].to(unit) * values).flatten(2), unit)


def _attention_received(block: LlamaBlock, seen: Seen, valid: Tensor) -> Tensor:
    """[passages, tokens, value heads, group]: the attention that each head pays a token, summed over valid queries.

    Fast attention kernels never form their weights, but this sum is the gradient of their output with respect to the
    values. The heads that share values each ask through a channel of their own.
    """
    mixed, projected = seen[block.attention.exit], seen[block.value.module]
    shared = len(block.value.weight) // block.head_size
    group = mixed.shape[-1] // block.head_size // shared
    channels = torch.eye(group, block.head_size).to(mixed).flatten().repeat(shared)
    (gradient,) = torch.autograd.grad(mixed, projected, valid[..., None] * channels)
    return torch.unflatten(gradient[..., block.value.rows], -1, (shared, block.head_size))[..., :group].float()


def _normalised(sublayer: Sublayer, seen: Seen, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The position weights over the input's RMS, and the input over its RMS in the dtype for large products."""
    x = seen[sublayer.entry]
    inverse = torch.rsqrt(x.float().square().mean(-1) + sublayer.norm.eps)
    # Sums over a corpus can leave float16's range; bfloat16 has the range of float32.
    dtype = torch.bfloat16 if x.dtype == torch.bfloat16 else torch.float32
    return weights * inverse, (x * inverse[..., None]).to(dtype)


def _through_norm(sublayer: Sublayer, direct: Tensor, radial: Tensor, unit: Tensor) -> Tensor:
    """`exit @ (direct Γ − radialᵀ unit / d)`. The second term is the part of a shift that the norm divides away."""
    removed = radial.flatten(0, 1).to(unit).T @ unit.flatten(0, 1) / unit.shape[-1]
    inner = direct * sublayer.norm.gain.to(direct.device) - removed
    return sublayer.exit.weight.to(unit) @ inner.to(unit)
