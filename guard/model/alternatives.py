"""Several sampled answers to each prompt, from one reading of it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from guard.model.anatomy import Anatomy
from guard.model.observer import Observer
from guard.model.passes import context_length, tapped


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
    device, width = anatomy.model.device, max(map(len, prompts))
    if (room := context_length(anatomy)) and width + limit > room:
        if len(prompts) > 1:
            return [sample(anatomy, [prompt], count, limit, temperature)[0] for prompt in prompts]
        limit = room - width
    ends = torch.tensor(Observer(anatomy.model).end_tokens({}), dtype=torch.long)
    draws = torch.cat([_draws(prompt, count, limit) for prompt in prompts])
    ids = torch.tensor([[0] * (width - len(prompt)) + list(prompt) for prompt in prompts])
    mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts])

    tokens = torch.full((len(draws), limit), -1)
    log_probability = torch.full((len(draws), limit), torch.nan)
    embedding = torch.zeros(len(draws), anatomy.width)
    middle: list[Tensor] = []
    # `going` names the unfinished answers, and `source` the row of the last pass that each continues.
    going, cache = torch.arange(len(draws)), None
    source = going // count
    with anatomy.inspecting(), tapped({anatomy.blocks[anatomy.depth // 2]: lambda x: middle.append(x[:, -1].float())}):
        for step in range(limit):
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            inputs = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
            output = anatomy.decoder(**{k: v.to(device) for k, v in inputs.items()}, cache=cache, use_cache=True)
            logits = anatomy.logits(output.last_hidden_state[:, -1]).cpu()[source]
            below = (logits / temperature).softmax(-1).cumsum(-1)
            chosen = torch.searchsorted(below, draws[going, step, None] * below[:, -1:])
            log_probability[going, step] = logits.log_softmax(-1).gather(1, chosen)[:, 0]
            embedding[going] = middle.pop().cpu()[source]

            continues = ~torch.isin(chosen[:, 0], ends)
            going, ids, source = going[continues], chosen[continues], source[continues]
            tokens[going, step] = ids[:, 0]
            if not len(going):
                break
            cache = output.cache
            if not torch.equal(source, torch.arange(len(mask))):
                cache.reorder_cache(source.to(device))
            mask, source = torch.cat([mask[source], torch.ones_like(ids)], 1), torch.arange(len(going))
    parts = (part.split(count) for part in (tokens, log_probability.nanmean(1), embedding))
    return [Samples(*own) for own in zip(*parts, strict=True)]


def _draws(prompt: Sequence[int], count: int, limit: int) -> Tensor:
    seed = zlib.crc32(ascii(list(prompt)).encode())
    return torch.rand(count, limit, generator=torch.Generator().manual_seed(seed))
