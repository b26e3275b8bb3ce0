"""Several sampled answers to each prompt, from one reading of it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from guard.model.anatomy import Anatomy
from guard.model.observer import Observer
from guard.model.passes import context_length, tapped
from guard.model.prefixes import can_reuse


@dataclass(frozen=True)
class Samples:
    """k answers to one prompt."""

    tokens: Tensor
    """[k, n], without end tokens and filled up with -1."""
    log_probability: Tensor
    """[k], the mean over each answer's tokens and its end, at temperature 1."""
    embedding: Tensor
    """[k, d], the middle block's output at the last token that was fed."""


@torch.no_grad()
def sample(
    anatomy: Anatomy, prompts: Sequence[Sequence[int]], count: int, limit: int, temperature: float
) -> list[Samples]:
    """`count` answers of at most `limit` tokens. A prompt seeds its own draws, whatever its batch mates."""
    width = max(map(len, prompts))
    if (room := context_length(anatomy)) and width + limit > room:
        if len(prompts) > 1:
            return [sample(anatomy, [prompt], count, limit, temperature)[0] for prompt in prompts]
        limit = room - width
    # A prompt's answers grow side by side in one row, masked from each other, so its keys are never copied. Sliding
    # and recurrent layers would not obey that mask; there each answer gets a row.
    lanes = count if can_reuse(anatomy.model.config) else 1
    draws = torch.cat([_draws(prompt, count, limit) for prompt in prompts]).unflatten(0, (-1, lanes))
    found = _grow(anatomy, [prompt for prompt in prompts for _ in range(count // lanes)], draws, temperature)
    return [Samples(*own) for own in zip(*(part.flatten(0, 1).split(count) for part in found), strict=True)]


def _grow(
    anatomy: Anatomy, prompts: Sequence[Sequence[int]], draws: Tensor, temperature: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The fields of `Samples`, each [rows, lanes, ...], from uniform `draws` [rows, lanes, limit]."""
    (rows, lanes, limit), width = draws.shape, max(map(len, prompts))
    ends = torch.tensor(Observer(anatomy.model).end_tokens({}), dtype=torch.long)
    ids = torch.tensor([[0] * (width - len(prompt)) + list(prompt) for prompt in prompts])
    mask = torch.tensor([[False] * (width - len(prompt)) + [True] * len(prompt) for prompt in prompts])
    positions, visible, cache = (mask.cumsum(1) - 1).clamp(min=0), mask[:, None].expand(-1, lanes, -1), None

    tokens, log_probability = torch.full(draws.shape, -1), torch.full(draws.shape, torch.nan)
    embedding, going = torch.zeros(rows, lanes, anatomy.width), torch.ones(rows, lanes, dtype=torch.bool)
    middle: list[Tensor] = []
    with anatomy.inspecting(), tapped({anatomy.blocks[anatomy.depth // 2]: middle.append}):
        for step in range(limit):
            inputs = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
            moved = {name: tensor.to(anatomy.model.device) for name, tensor in inputs.items()}
            output = anatomy.decoder(**moved, cache=cache, use_cache=True)
            last, halfway = (
                x[:, -lanes if step else -1 :].expand(-1, lanes, -1)[going.to(x.device)]
                for x in (output.last_hidden_state, middle.pop())
            )
            logits = anatomy.logits(last).cpu()
            below = (logits / temperature).softmax(-1).cumsum(-1)
            chosen = torch.searchsorted(below, draws[..., step][going][:, None] * below[:, -1:])
            log_probability[..., step][going] = logits.log_softmax(-1).gather(1, chosen)[:, 0]
            embedding[going] = halfway.float().cpu()
            tokens[..., step][going] = chosen[:, 0].masked_fill(torch.isin(chosen[:, 0], ends), -1)

            going = tokens[..., step] >= 0
            if not going.any():
                break
            ids, cache = tokens[..., step].clamp(min=0), output.cache
            positions = positions[:, -1:].expand(-1, lanes) + 1
            visible = torch.cat([visible, torch.eye(lanes, dtype=torch.bool).expand(rows, -1, -1)], -1)
            mask = _additive(visible, anatomy.model.dtype) if lanes > 1 else visible[:, 0]
    return tokens, log_probability.nanmean(-1), embedding


def _additive(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """[rows, 1, queries, keys], the form in which transformers takes a mask as it is."""
    return torch.zeros(visible.shape, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)[:, None]


def _draws(prompt: Sequence[int], count: int, limit: int) -> Tensor:
    seed = zlib.crc32(ascii(list(prompt)).encode())
    return torch.rand(count, limit, generator=torch.Generator().manual_seed(seed))
