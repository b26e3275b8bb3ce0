"""The weights of pre-norm blocks with RMSNorm, softmax attention and a GLU, as in Llama, Qwen, Phi-3 and Granite."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor, nn

from guard.model.anatomy import Anatomy, Norm

_FUSED_MLP = ("gate_up_proj", "input_linear")


@dataclass(frozen=True)
class Projection:
    """A linear map. It is only some of a module's `rows` where a family fuses several maps into one."""

    module: nn.Linear
    rows: slice

    @property
    def weight(self) -> Tensor:
        """This map's rows of the module's weight."""
        return self.module.weight[self.rows]

    def unbiased(self, output: Tensor) -> Tensor:
        """This map's share of the module's output, without its bias."""
        share = output[..., self.rows]
        return share if self.module.bias is None else share - self.module.bias[self.rows]


@dataclass(frozen=True)
class Sublayer:
    """The norm that attention or an MLP starts with, and the linear map that it ends with."""

    entry: nn.Module
    """The norm module, whose input is the residual."""
    norm: Norm
    exit: nn.Linear


@dataclass(frozen=True)
class LlamaBlock:
    """The parts of one block that the mean-field fit reads."""

    attention: Sublayer
    value: Projection
    head_size: int
    mlp: Sublayer
    gate: Projection
    up: Projection
    activation: Callable[[Tensor], Tensor]


def llama_blocks(anatomy: Anatomy) -> list[LlamaBlock] | None:
    """Every block's parts, or None if any block is built otherwise."""
    try:
        return [_describe(anatomy, index) for index in range(anatomy.depth)]
    except _Differs:
        return None


class _Differs(Exception):
    pass


def _part(parent: nn.Module, *names: str) -> Any:
    for name in names:
        if hasattr(parent, name):
            return getattr(parent, name)
    raise _Differs


def _linear(parent: nn.Module, *names: str) -> nn.Linear:
    # Adapters and quantised layers are subclasses or wrappers, whose `weight` is not the map that they apply.
    module = _part(parent, *names)
    if type(module) is not nn.Linear:
        raise _Differs
    return module


def _describe(anatomy: Anatomy, index: int) -> LlamaBlock:
    block, attention, mlp = anatomy.blocks[index], anatomy.attention[index], anatomy.mlp[index]
    first, second = _part(block, "input_layernorm"), _part(block, "post_attention_layernorm")
    norm = anatomy.norms[index]
    if norm.centred:
        raise _Differs
    head_size, down = _part(attention, "head_dim"), _linear(mlp, "down_proj", "output_linear")
    gain = second.weight.detach().to(norm.gain) + anatomy.layout.gain_offset
    # Fused modules put the values after the queries and keys, and the gate before the up projection.
    values = slice(-_part(anatomy.config, "num_key_value_heads") * head_size, None)
    return LlamaBlock(
        attention=Sublayer(first, norm, _linear(attention, "o_proj")),
        value=Projection(_linear(attention, "v_proj", "qkv_proj"), values),
        head_size=head_size,
        mlp=Sublayer(second, replace(norm, gain=gain), down),
        gate=Projection(_linear(mlp, "gate_proj", *_FUSED_MLP), slice(down.in_features)),
        up=Projection(_linear(mlp, "up_proj", *_FUSED_MLP), slice(-down.in_features, None)),
        activation=_part(mlp, "act_fn", "activation_fn", "activation"),
    )
