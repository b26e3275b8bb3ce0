"""The model as calibration and evaluation load it and run it, here or on Ray workers."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

from guard.model.cache_keys import digest
from guard.model.language_model import LanguageModel
from guard.model.loading import load_model
from guard.model.worker_copies import copy_loader
from guard.ray_workers import Workers, map_shards

Piece = TypeVar("Piece")
Done = TypeVar("Done")

_NAME = "guard_grouped_sdpa"


def offline_model(name: str) -> LanguageModel:
    """A model loaded for calibration or evaluation."""
    model, tokenizer = load_model(name)
    speed_up_decoding(model)
    return LanguageModel(model, tokenizer)


def generation_key(llm: LanguageModel) -> str:
    """Names in a cache all that decides a model's answer to given tokens: its weights and its generation config."""
    return digest([llm.identity, llm.model.generation_config.to_diff_dict()])


def map_with_model(
    llm: LanguageModel,
    prepare: Callable[[LanguageModel], Callable[[Piece], Done]],
    shards: Sequence[Piece],
    workers: Workers | None,
) -> Generator[tuple[int, Done], None, None]:
    """Each shard's index and `prepare(model)(shard)`, as they finish. Workers need share no disk with the caller."""
    if workers:
        load_copy = copy_loader(llm.anatomy)

        def load() -> Callable[[Piece], Done]:
            copy = load_copy()
            speed_up_decoding(copy.model)
            return prepare(copy)

        yield from map_shards(load, lambda work, shard: work(shard), shards, workers)
    elif shards:
        yield from enumerate(map(prepare(llm), shards))


def speed_up_decoding(model: Any) -> None:
    """Make batched decoding faster on a CPU. It changes the rounding, so it is never applied to a user's model."""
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
