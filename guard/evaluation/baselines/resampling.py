"""Several sampled answers to each prompt, from one reading of it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from guard.model.anatomy import Anatomy
from guard.model.generation import Generator, Job
from guard.model.observer import Observer
from guard.model.passes import context_length, neutral_options, tapped


@dataclass(frozen=True)
class Samples:
    """k answers to one prompt."""

    tokens: Tensor
    """[k, n], without end tokens and filled up with -1."""
    log_probability: Tensor
    """[k], the mean over each answer's tokens and its end, at temperature 1."""
    embedding: Tensor
    """[k, d], the middle block's output at the last token that was fed."""


def sample(anatomy: Anatomy, prompts: Sequence[list[int]], count: int, limit: int, temperature: float) -> list[Samples]:
    """`count` answers of at most `limit` tokens. A prompt seeds its own draws, whatever its batch mates."""
    generator = Generator(Observer(anatomy.model), context_length(anatomy))
    uniform = torch.cat([_uniform_draws(prompt, count, limit) for prompt in prompts])
    tokens, log_probability = torch.full(uniform.shape, -1), torch.full(uniform.shape, torch.nan)
    embedding = torch.zeros(len(uniform), anatomy.width)
    latest: dict[str, Tensor] = {}

    def draw(row: int, so_far: Tensor, logits: Tensor) -> Tensor:
        step = len(so_far)
        below = (logits.cpu() / temperature).softmax(-1).cumsum(-1)
        token = int(torch.searchsorted(below, uniform[row, step] * below[-1]))
        log_probability[row, step] = logits.log_softmax(-1)[token]
        embedding[row] = latest["middle"][row if in_one_batch else 0, -1]
        return torch.nn.functional.one_hot(so_far.new_tensor(token), len(logits)).to(logits)

    prefixes = [generator.prefill(prompt[:-1]) for prompt in prompts]
    # With a listener, the engine knows which rows have ended and stops calling `draw` for them.
    jobs = [
        Job(prompts[row // count], limit, lambda _: False, partial(draw, row), prefix=prefixes[row // count])
        for row in range(len(uniform))
    ]
    in_one_batch = generator.together(jobs)
    middle_block = anatomy.blocks[anatomy.depth // 2]
    with anatomy.inspecting(), tapped({middle_block: lambda states: latest.update(middle=states)}):
        observations = generator.run(jobs, neutral_options(anatomy.model))
    for row, seen in enumerate(observations):
        answer = seen.answer[:-1] if seen.ended else seen.answer
        tokens[row, : len(answer)] = torch.tensor(answer)
    fields = (tokens, log_probability.nanmean(-1), embedding)
    return [Samples(*own) for own in zip(*(field.split(count) for field in fields), strict=True)]


def _uniform_draws(prompt: list[int], count: int, limit: int) -> Tensor:
    seed = zlib.crc32(ascii(prompt).encode())
    return torch.rand(count, limit, generator=torch.Generator().manual_seed(seed))
