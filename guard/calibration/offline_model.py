"""Faster batched decoding on a CPU, for models that the guard loads for its own offline work.

It rounds differently from the model's own attention, so it is never applied to a user's model.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

from guard.model.language_model import LanguageModel
from guard.model.loading import load_model

_NAME = "guard_grouped_sdpa"


def offline_model(name: str) -> LanguageModel:
    """A model loaded for calibration or evaluation."""
    model, tokenizer = load_model(name)
    speed_up_decoding(model)
    return LanguageModel(model, tokenizer)


def speed_up_decoding(model: Any) -> None:
    if model.device.type == "cpu" and model.config._attn_implementation == "sdpa":
        AttentionInterface.register(_NAME, _attention)
        AttentionMaskInterface.register(_NAME, AttentionMaskInterface()["sdpa"])
        model.set_attn_implementation(_NAME)


def _attention(module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **rest: Any) -> Any:
    """The heads that share keys go in as so many queries of one head, which reads the cache once and copies nothing."""
    rows, heads, queries, _ = query.shape
    if queries > 1 or heads == key.shape[1] or (mask is not None and mask.shape[1] > 1):
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **rest)
    grouped = query.reshape(rows, key.shape[1], heads // key.shape[1], -1)
    output = torch.nn.functional.scaled_dot_product_attention(grouped, key, value, mask, scale=rest.get("scaling"))
    return output.reshape(rows, 1, heads, -1), None
