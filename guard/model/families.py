"""Where each family of models keeps the parts that the guard reads."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Layout:
    """Module paths of a decoder. The defaults describe Llama and its many relatives.

    A tuple lists alternatives, of which each block uses the first that it has.
    """

    decoder: str = "model"
    blocks: str = "layers"
    final_norm: str = "norm"
    attention: tuple[str, ...] = ("self_attn", "linear_attn")
    """The module whose output is added to the residual for attention."""
    mlp: tuple[str, ...] = ("mlp", "block_sparse_moe")
    """The same for the MLP."""
    shared_mlp: str | None = None
    """A second module, beside a mixture of experts, whose output is added to the MLP's."""
    input_norm: str | None = "input_layernorm"
    """None where a block reads the residual without a norm."""
    gain_offset: float = 0.0
    """1 where a norm multiplies by `1 + weight`."""
    residual_scale: str | None = None
    """The configuration field that scales both contributions."""
    logit_divisor: str | None = None
    """The configuration field that divides the logits."""


_NORMED_AFTER = Layout(attention=("post_attention_layernorm",), mlp=("post_feedforward_layernorm",))
_GEMMA = replace(_NORMED_AFTER, gain_offset=1.0)
_GRANITE = Layout(residual_scale="residual_multiplier", logit_divisor="logits_scaling")
_GRANITE_4 = replace(
    _GRANITE, attention=("self_attn", "mamba"), mlp=("block_sparse_moe", "shared_mlp"), shared_mlp="shared_mlp"
)
_OFFSET_GAIN = Layout(gain_offset=1.0)
_OFFSET_GAIN_MULTIMODAL = replace(_OFFSET_GAIN, decoder="model.language_model")

FAMILIES: dict[str, Layout] = {
    "gemma": _OFFSET_GAIN,
    "gemma2": _GEMMA,
    "gemma3": replace(_GEMMA, decoder="model.language_model"),
    "gemma3_text": _GEMMA,
    "gpt2": Layout(decoder="transformer", blocks="h", final_norm="ln_f", attention=("attn",), input_norm="ln_1"),
    "gpt_neox": Layout(decoder="gpt_neox", final_norm="final_layer_norm", attention=("attention",)),
    "granite": _GRANITE,
    "granitemoe": _GRANITE,
    "granitemoehybrid": _GRANITE_4,
    "granitemoeshared": _GRANITE_4,
    "mistral3": Layout(decoder="model.language_model"),
    "olmo2": replace(_NORMED_AFTER, input_norm=None),
    "phi": Layout(final_norm="final_layernorm"),
    "qwen3_5": _OFFSET_GAIN_MULTIMODAL,
    "qwen3_5_moe": _OFFSET_GAIN_MULTIMODAL,
    "qwen3_5_moe_text": _OFFSET_GAIN,
    "qwen3_5_text": _OFFSET_GAIN,
    "qwen3_next": _OFFSET_GAIN,
}
"""By `config.model_type`. Any other type is tried with the default layout, and the check at load has the last word."""
