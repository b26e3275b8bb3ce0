"""Reducing the states of answer steps, in groups that stay in the processor's cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Protocol

import torch
from torch import Tensor

from guard.model.anatomy import Anatomy

GROUP = 16
"""Steps reduced together: enough to spread the cost of each tensor call, few enough to stay in the cache."""
_PASSES = 4
"""A pass of the model empties the cache, so a large batch's groups wait for each other."""
_CONCLUDED = 256
"""What is left of a step is small, so more of it goes together."""


@dataclass(frozen=True)
class Steps:
    """n steps, with the states in float32. Their memory is used again, so an extractor copies what it keeps."""

    residuals: Tensor
    """[B + 1, n, d], at each boundary."""
    attention: Tensor
    """[B, n, d]"""
    mlp: Tensor
    """[B, n, d]"""
    logits: Tensor
    """[n, vocabulary], before any penalty or temperature."""
    tokens: Tensor
    """[n], the token that followed each step."""


class StepExtractor(Protocol):
    """Says what to keep of the steps of an answer, at which every block is read."""

    def steps(self, steps: Steps) -> dict[str, Tensor]:
        """Named tensors with one row for each of a few steps."""

    def conclude(self, kept: dict[str, Tensor]) -> dict[str, Tensor]:
        """Finish what `steps` gave for many steps, where that costs less than for a few at a time."""


class Extractor(StepExtractor, Protocol):
    """Says what to keep of a model's hidden states: of the steps, and of a few layers at every position."""

    @property
    def layers(self) -> Sequence[int]:
        """The blocks whose output is read at every position."""

    def positions(self, layer: int, states: Tensor) -> Tensor:
        """Reduce the output [..., d] of one of `layers` to [..., c]."""


class Reducer:
    """Hands answer steps to an extractor in groups: from passes of one step each or, in a replay, one pass of many.

    A pass gives its parts in the order that the model computes them: the first residual, then each block's attention
    and MLP outputs.
    """

    def __init__(self, anatomy: Anatomy, extractor: Extractor) -> None:
        self.parts: list[Tensor] = []
        """Each [S, 1, d]."""
        self.logits: list[Tensor] = []
        """One [S, steps, vocabulary] for each pass that waits."""
        self.positions: list[list[Tensor]] = [[] for _ in extractor.layers]
        """For each layer, pieces [S, columns, c]."""
        self.steps: list[dict[str, Tensor]] = []
        self._anatomy, self._extractor = anatomy, extractor
        self._order = (*range(1, 2 * anatomy.depth, 2), *range(2, 2 * anatomy.depth + 1, 2), 0)
        self._many: Tensor | None = None
        """[2B + 1, S, steps, d], in that order."""
        self._places: Iterator[Tensor] = iter(())
        self._memory = torch.empty(0)
        self._groups: list[dict[str, Tensor]] = []
        self._reduced = 0

    @property
    def due(self) -> bool:
        """Whether enough steps wait to be worth reducing."""
        return len(self.logits) >= _PASSES and len(self.logits) * len(self.logits[0]) >= GROUP

    def keep_many(self, part: Tensor) -> None:
        """Take the next part [S, steps, d] of a pass over many steps."""
        if self._many is None:
            self._many = part.new_empty(len(self._order), *part.shape, device=self._anatomy.device)
            self._places = iter([place for _, place in sorted(zip(self._order, self._many.unbind(), strict=True))])
        next(self._places).copy_(part)

    @torch.inference_mode()
    def reduce(self, answers: Tensor, *, last: bool) -> None:
        """Reduce what waits. `answers` [S, n] are the tokens that followed all steps so far."""
        try:
            self._reduce_waiting(answers[:, self._reduced :])
        finally:
            self.parts.clear()
            self.logits.clear()
            self._many, self._places = None, iter(())
        if last and self._groups:
            self._conclude()

    def _reduce_waiting(self, tokens: Tensor) -> None:
        anatomy, parts = self._anatomy, len(self._order)
        # Some devices run one step past the end; it has no token.
        count = min(sum(logits.shape[1] for logits in self.logits), tokens.shape[1])
        columns = max(1, GROUP // len(tokens))
        for start in range(0, count, columns):
            stop = min(start + columns, count)
            wide = self._room(parts + anatomy.depth, len(tokens), stop - start, anatomy.width)
            if self._many is None:
                passes = self.parts[start * parts : stop * parts]
                if any(part.device != anatomy.device for part in passes[:parts]):
                    passes = [part.to(anatomy.device) for part in passes]
                pieces = [piece for at in self._order for piece in passes[at::parts]]
                wide[:parts] = torch.cat(pieces).view(parts, stop - start, len(tokens), -1).transpose(1, 2)
                logits = torch.cat(self.logits[start:stop], 1) if stop - start > 1 else self.logits[start]
            else:
                wide[:parts], logits = self._many[:, :, start:stop], self.logits[0][:, start:stop]
            self._reduce_group(wide.flatten(1, 2), logits.to(anatomy.device), tokens[:, start:stop].to(anatomy.device))
        self._reduced += count

    def _room(self, *shape: int) -> Tensor:
        """The same memory for every group. Freed, it would go back to the system, and come again page by page."""
        size = prod(shape)
        if len(self._memory) < size:
            self._memory = torch.empty(size, dtype=torch.float32, device=self._anatomy.device)
        return self._memory[:size].view(shape)

    def _reduce_group(self, wide: Tensor, logits: Tensor, tokens: Tensor) -> None:
        """`wide` [3B + 1, S × steps, d] holds the attention outputs, the MLP outputs and the first residual."""
        depth = self._anatomy.depth
        if self._anatomy.residual_scale != 1:
            wide[: 2 * depth] *= self._anatomy.residual_scale
        attention, mlp, residuals = wide.tensor_split((depth, 2 * depth))
        torch.add(attention, mlp, out=residuals[1:])
        boundaries = residuals.unbind()
        for before, after in pairwise(boundaries):
            after.add_(before)
        steps = Steps(residuals, attention, mlp, logits.flatten(0, 1), tokens.flatten())
        self._groups.append(
            {name: rows.unflatten(0, tokens.shape) for name, rows in self._extractor.steps(steps).items()}
        )
        if len(self._groups) * tokens.numel() >= _CONCLUDED:
            self._conclude()
        for slot, layer in enumerate(self._extractor.layers):
            read = self._extractor.positions(layer, boundaries[layer + 1])
            self.positions[slot].append(read.unflatten(0, tokens.shape))

    def _conclude(self) -> None:
        kept = joined(self._groups)
        self._groups.clear()
        rows = len(next(iter(kept.values())))
        concluded = self._extractor.conclude({name: values.flatten(0, 1) for name, values in kept.items()})
        self.steps.append({name: values.unflatten(0, (rows, -1)) for name, values in concluded.items()})


def joined(groups: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Named tensors [S, n, ...], end to end."""
    return {name: torch.cat([group[name] for group in groups], 1) for name in groups[0]}
