"""Hooks that reduce hidden states to evidence while the model runs.

Two kinds of rows are read. A *position* is any token that the model is fed, read at a few layers and reduced at once,
so memory does not grow with prompt length times depth. A *step* is a position that predicts an answer token, read at
every block and reduced in small groups.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import prod
from threading import get_ident
from time import perf_counter
from typing import Any, Protocol, Self

import torch
from torch import Tensor, nn

from guard.model.anatomy import Anatomy, main_output

# Steps reduced together: enough to spread the cost of each tensor call, few enough to stay in the processor's cache.
GROUP = 16
# A pass of the model empties that cache, so a large batch's groups wait for each other.
_PASSES = 4
# What is left of them is small, so more of it goes together.
_CONCLUDED = 256


@dataclass(frozen=True)
class Steps:
    """n steps, with the states in float32. Their memory is used again, so a reader copies what it keeps."""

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


class Reader(Protocol):
    @property
    def layers(self) -> Sequence[int]:
        """The blocks whose output is read at every position."""

    def positions(self, slot: int, states: Tensor) -> Tensor:
        """[..., d] at `layers[slot]` to [..., c]."""

    def steps(self, steps: Steps) -> dict[str, Tensor]:
        """Named tensors with one row per step."""

    def conclude(self, kept: dict[str, Tensor]) -> dict[str, Tensor]:
        """The same, from what `steps` gave for several groups."""


@dataclass(frozen=True)
class Trace:
    """What was read of one sequence of P prompt and N answer tokens, on the CPU."""

    positions: Tensor
    """[P + N - 1, layers, c]. The last token is never fed to the model."""
    steps: dict[str, Tensor]
    """Each [N, ...]."""


class Recorder:
    """Records the calling thread's forward passes over one batch, of which the first `prompt_length` columns are given.

    Nothing that goes wrong in here reaches the model's caller: it is kept in `failure`.
    """

    def __init__(self, anatomy: Anatomy, reader: Reader, prompt_length: int) -> None:
        self.failure: Exception | None = None
        self.seconds = 0.0
        """Spent on reducing, inside the model's own passes or after them."""
        self._anatomy, self._reader = anatomy, reader
        self._thread = get_ident()
        self._before_steps = prompt_length - 1
        self._fed: list[Tensor] = []
        self._columns = 0
        self._leading = self._trailing = 0
        """The columns of the current pass that come before the steps, and those that are steps."""
        self._parts: list[Tensor] = []
        self._many: Tensor | None = None
        """[2B + 1, S, steps, d] in the order of `_order`: the parts of a pass over many steps, as in a replay."""
        self._places: Iterator[Tensor] = iter(())
        self._logits: list[Tensor] = []
        parts = 2 * anatomy.depth + 1
        self._order = (*range(1, parts, 2), *range(2, parts, 2), 0)
        self._reduced = 0
        self._memory = torch.empty(0)
        self._positions: list[list[Tensor]] = [[] for _ in reader.layers]
        self._groups: list[dict[str, Tensor]] = []
        self._steps: list[dict[str, Tensor]] = []

    def __enter__(self) -> Self:
        anatomy, thread, append = self._anatomy, self._thread, self._parts.append

        # This runs twice per block and token, so the usual case does as little as it can.
        def keep(_module: nn.Module, _arguments: Any, output: Any) -> None:
            if get_ident() == thread and self._trailing:
                states = output[0] if type(output) is tuple else output
                if self._trailing > 1:
                    self._keep_many(states[:, self._leading :])
                else:
                    append(states[:, self._leading :].clone() if self._leading else states)

        with ExitStack() as hooks, ExitStack() as prompt_hooks:
            hooks.enter_context(anatomy.model.register_forward_pre_hook(self._before_pass, with_kwargs=True))
            hooks.enter_context(anatomy.model.register_forward_hook(self._after_pass))
            hooks.enter_context(anatomy.blocks[0].register_forward_pre_hook(lambda block, x: keep(block, None, x)))
            for module in (*anatomy.attention, *anatomy.mlp):
                hooks.enter_context(module.register_forward_hook(keep))
            for slot, layer in enumerate(self._reader.layers):
                prompt_hooks.enter_context(anatomy.blocks[layer].register_forward_hook(partial(self._on_prompt, slot)))
            self._hooks, self._prompt_hooks = hooks.pop_all(), prompt_hooks.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._prompt_hooks.close()
        self._hooks.close()

    def saw(self, sequences: Tensor) -> bool:
        """Whether the model was fed exactly `sequences` [S, T], up to the last token."""
        if self.failure or not self._fed:
            return False
        fed = torch.cat(self._fed, 1).to(sequences.device)
        return torch.equal(fed[:, : sequences.shape[1] - 1], sequences[:, :-1])

    def finish(self, sequences: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The positions [S, T - 1, layers, c] and steps [S, N, ...] of `sequences` [S, T]."""
        self._reduce(sequences, last=True)
        if self.failure:
            raise self.failure
        layers = [torch.cat(pieces, 1).cpu() for pieces in self._positions]
        positions = torch.stack(layers, 2) if layers else torch.zeros(len(sequences), sequences.shape[1] - 1, 0, 0)
        return positions, {name: values.cpu() for name, values in _joined(self._steps).items()}

    # `keywords` has a default because torch omits it when another thread's pass races with the hook's removal.
    def _before_pass(self, _model: nn.Module, arguments: Any, keywords: dict[str, Any] | None = None) -> None:
        if get_ident() != self._thread or keywords is None:
            return
        ids: Any = keywords.get("input_ids", arguments[0] if arguments else None)
        self._leading = self._trailing = 0
        after_steps = self._columns > self._before_steps
        if ids is None or (self._fed and len(ids) != len(self._fed[0])) or (after_steps and ids.shape[1] > 1):
            self.failure = RuntimeError("the model's passes do not continue one batch of tokens")
        if self.failure or ids is None:
            return
        self._fed.append(ids)
        if len(self._logits) >= max(_PASSES, GROUP / len(ids)):
            self._fed[:] = [torch.cat(self._fed, 1)]
            self._reduce(self._fed[0])
        self._leading = min(ids.shape[1], max(0, self._before_steps - self._columns))
        self._trailing = ids.shape[1] - self._leading
        self._columns += ids.shape[1]

    def _keep_many(self, states: Tensor) -> None:
        if self._many is None:
            self._many = states.new_empty(len(self._order), *states.shape, device=self._anatomy.device)
            self._places = iter([place for _, place in sorted(zip(self._order, self._many.unbind(), strict=True))])
        next(self._places).copy_(states)

    def _on_prompt(self, slot: int, _block: nn.Module, _arguments: Any, output: Any) -> None:
        if get_ident() != self._thread or not self._leading:
            return
        started = perf_counter()
        try:
            states = main_output(output)[:, : self._leading].to(self._anatomy.device)
            self._positions[slot].append(self._reader.positions(slot, states))
        except Exception as error:
            self.failure = error
        self.seconds += perf_counter() - started

    def _after_pass(self, _model: nn.Module, _arguments: Any, output: Any) -> None:
        if get_ident() == self._thread and self._trailing:
            logits = output.logits
            self._logits.append(logits[:, -self._trailing :].clone() if logits.shape[1] > self._trailing else logits)
            self._prompt_hooks.close()

    @torch.inference_mode()
    def _reduce(self, sequences: Tensor, *, last: bool = False) -> None:
        """Reduce the waiting steps; `sequences` holds the tokens that followed them."""
        started = perf_counter()
        try:
            if self._logits:
                self._reduce_waiting(sequences[:, self._before_steps + 1 + self._reduced :])
            if last and self._groups:
                self._conclude()
        except Exception as error:
            self.failure = error
        self._parts.clear()
        self._logits.clear()
        self._many, self._places = None, iter(())
        self.seconds += perf_counter() - started

    def _reduce_waiting(self, tokens: Tensor) -> None:
        """What waits is several passes of one step each or, in a replay, one pass of many."""
        anatomy, parts = self._anatomy, len(self._order)
        # Some devices run one step past the end; it has no token.
        count = min(sum(logits.shape[1] for logits in self._logits), tokens.shape[1])
        columns = max(1, GROUP // len(tokens))
        for start in range(0, count, columns):
            stop = min(start + columns, count)
            wide = self._room(parts + anatomy.depth, len(tokens), stop - start, anatomy.width)
            if self._many is None:
                passes = self._parts[start * parts : stop * parts]
                if any(part.device != anatomy.device for part in passes[:parts]):
                    passes = [part.to(anatomy.device) for part in passes]
                pieces = [piece for at in self._order for piece in passes[at::parts]]
                wide[:parts] = torch.cat(pieces).view(parts, stop - start, len(tokens), -1).transpose(1, 2)
                logits = torch.cat(self._logits[start:stop], 1) if stop - start > 1 else self._logits[start]
            else:
                wide[:parts], logits = self._many[:, :, start:stop], self._logits[0][:, start:stop]
            self._reduce_group(wide.flatten(1, 2), logits.to(anatomy.device), tokens[:, start:stop].to(anatomy.device))
        self._reduced += count

    def _room(self, *shape: int) -> Tensor:
        """The same memory for every group. Freed, it would go back to the system, and come again page by page."""
        if len(self._memory) < (size := prod(shape)):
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
        self._groups.append({name: rows.unflatten(0, tokens.shape) for name, rows in self._reader.steps(steps).items()})
        if len(self._groups) * tokens.numel() >= _CONCLUDED:
            self._conclude()
        for slot, layer in enumerate(self._reader.layers):
            read = self._reader.positions(slot, boundaries[layer + 1])
            self._positions[slot].append(read.unflatten(0, tokens.shape))

    def _conclude(self) -> None:
        kept = _joined(self._groups)
        self._groups.clear()
        rows = len(next(iter(kept.values())))
        concluded = self._reader.conclude({name: values.flatten(0, 1) for name, values in kept.items()})
        self._steps.append({name: values.unflatten(0, (rows, -1)) for name, values in concluded.items()})


def _joined(groups: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {name: torch.cat([group[name] for group in groups], 1) for name in groups[0]}


@torch.no_grad()
def replay(anatomy: Anatomy, reader: Reader, prompt: Sequence[int], answer: Sequence[int]) -> tuple[Trace, float]:
    """The trace of a finished sequence from one forward pass, and the seconds spent on reducing it."""
    sequence = torch.tensor([[*prompt, *answer]], device=anatomy.model.device)
    with anatomy.inspecting(), Recorder(anatomy, reader, len(prompt)) as recorder:
        anatomy.model(input_ids=sequence[:, :-1], use_cache=False, logits_to_keep=len(answer))
    positions, steps = recorder.finish(sequence)
    return Trace(positions[0], {name: rows[0] for name, rows in steps.items()}), recorder.seconds
