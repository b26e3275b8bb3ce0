"""The model as calibration and evaluation load it and run it, here or on Ray workers."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

from guard.model.cache_keys import digest
from guard.model.language_model import LanguageModel
from guard.model.loading import load_model
from guard.model.tensor_files import Computed, Tensors
from guard.model.worker_copies import copy_loader
from guard.ray_workers import Workers, map_shards

Work = Callable[[Sequence[Any]], list[Tensors]]
"""From a batch of inputs to the result of each."""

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
    prepare: Callable[[LanguageModel], Work],
    inputs: Mapping[Path, Any],
    batches: Sequence[Sequence[Path]],
    workers: Workers | None,
) -> Computed:
    """Run `prepare(model)` on `batches` of the `inputs`, here or on workers, which need share no disk with us."""
    shards = [[inputs[path] for path in batch] for batch in batches]
    if workers:
        load_copy = copy_loader(llm.anatomy)

        def load() -> Work:
            copy = load_copy()
            speed_up_decoding(copy.model)
            return prepare(copy)

        with closing(map_shards(load, operator.call, shards, workers)) as finished:
            yield from (zip(batches[index], found, strict=True) for index, found in finished)
    elif shards:
        yield from map(zip, batches, map(prepare(llm), shards))


def batched(sizes: Mapping[Path, tuple[int, int]], tokens: int, most_rows: int) -> Iterator[list[Path]]:
    """Cut prompts, in the given order, into batches of about so many `tokens` in which all have one answer limit.

    `sizes` holds each prompt's length and its limit on new tokens.
    """
    batch: list[Path] = []
    for path, (length, limit) in sizes.items():
        if batch and (len(batch) >= min(most_rows, tokens / (length + limit)) or limit != sizes[batch[0]][1]):
            yield batch
            batch = []
        batch.append(path)
    if batch:
        yield batch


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
