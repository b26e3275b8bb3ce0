"""Hooks that reduce hidden states to evidence while the model runs.

Two kinds of rows are read. A *position* is any token that the model is fed, read at a few layers and reduced at once,
so memory does not grow with prompt length times depth. A *step* is a position that predicts an answer token, read at
every block and reduced in small groups.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from threading import get_ident
from time import perf_counter
from typing import Any, Self

import torch
from torch import Tensor, nn

from guard.model.anatomy import Anatomy, main_output
from guard.model.reducing import Extractor, Reducer, joined


@dataclass(frozen=True)
class Trace:
    """What was read of one sequence of P prompt and N answer tokens, on the CPU."""

    positions: Tensor
    """[P + N - 1, c], the layers side by side. The last token is never fed to the model."""
    steps: dict[str, Tensor]
    """Each [N, ...]."""


class ActivationRecorder:
    """Records the calling thread's forward passes over one batch, of which the first `prompt_length` columns are given.

    Nothing that goes wrong in here reaches the model's caller: it is kept in `failure`.
    """

    def __init__(self, anatomy: Anatomy, extractor: Extractor, prompt_length: int) -> None:
        self.failure: Exception | None = None
        self.seconds = 0.0
        """Spent on reducing, inside the model's own passes or after them."""
        self._anatomy, self._extractor = anatomy, extractor
        self._thread = get_ident()
        self._before_steps = prompt_length - 1
        self._fed: list[Tensor] = []
        self._columns = 0
        self._leading = self._trailing = 0
        """The columns of the current pass that come before the steps, and those that are steps."""
        self._reducer = Reducer(anatomy, extractor)

    def __enter__(self) -> Self:
        anatomy, thread, append = self._anatomy, self._thread, self._reducer.parts.append

        # This runs twice per block and token, so the usual case does as little as it can.
        def keep(_module: nn.Module, _arguments: Any, output: Any) -> None:
            if get_ident() == thread and self._trailing:
                states = output[0] if type(output) is tuple else output
                if self._trailing > 1:
                    self._reducer.keep_many(states[:, self._leading :])
                else:
                    append(states[:, self._leading :].clone() if self._leading else states)

        with ExitStack() as hooks, ExitStack() as prompt_hooks:
            hooks.enter_context(anatomy.model.register_forward_pre_hook(self._before_pass, with_kwargs=True))
            hooks.enter_context(anatomy.model.register_forward_hook(self._after_pass))
            hooks.enter_context(anatomy.blocks[0].register_forward_pre_hook(lambda block, x: keep(block, None, x)))
            for module in (*anatomy.attention, *anatomy.mlp):
                hooks.enter_context(module.register_forward_hook(keep))
            for slot, layer in enumerate(self._extractor.layers):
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
        """The positions [S, T - 1, c] and steps [S, N, ...] of `sequences` [S, T]."""
        self._reduce(sequences, last=True)
        if self.failure:
            raise self.failure
        layers = [torch.cat(pieces, 1).cpu() for pieces in self._reducer.positions]
        positions = torch.cat(layers, 2) if layers else torch.zeros(len(sequences), sequences.shape[1] - 1, 0)
        return positions, {name: values.cpu() for name, values in joined(self._reducer.steps).items()}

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
        if self._reducer.due:
            self._fed[:] = [torch.cat(self._fed, 1)]
            self._reduce(self._fed[0])
        self._leading = min(ids.shape[1], max(0, self._before_steps - self._columns))
        self._trailing = ids.shape[1] - self._leading
        self._columns += ids.shape[1]

    def _on_prompt(self, slot: int, _block: nn.Module, _arguments: Any, output: Any) -> None:
        if get_ident() != self._thread or not self._leading:
            return
        started = perf_counter()
        try:
            states = main_output(output)[:, : self._leading].to(self._anatomy.device)
            self._reducer.positions[slot].append(self._extractor.positions(self._extractor.layers[slot], states))
        except Exception as error:
            self.failure = error
        self.seconds += perf_counter() - started

    def _after_pass(self, _model: nn.Module, _arguments: Any, output: Any) -> None:
        if get_ident() == self._thread and self._trailing:
            logits = output.logits
            own = logits[:, -self._trailing :].clone() if logits.shape[1] > self._trailing else logits
            self._reducer.logits.append(own)
            self._prompt_hooks.close()

    def _reduce(self, sequences: Tensor, *, last: bool = False) -> None:
        started = perf_counter()
        try:
            self._reducer.reduce(sequences[:, self._before_steps + 1 :], last=last)
        except Exception as error:
            self.failure = error
        self.seconds += perf_counter() - started


@torch.no_grad()
def replay(
    anatomy: Anatomy, extractor: Extractor, prompt: Sequence[int], answer: Sequence[int], cache: Any = None
) -> tuple[Trace, float]:
    """The trace of a finished sequence from one forward pass, and the seconds spent on reducing it.

    With a `cache`, the pass extends it, and `prompt` and the trace begin where it ended.
    """
    sequence = torch.tensor([[*prompt, *answer]], device=anatomy.model.device)
    with anatomy.inspecting(), ActivationRecorder(anatomy, extractor, len(prompt)) as recorder:
        anatomy.model(input_ids=sequence[:, :-1], cache=cache, use_cache=cache is not None, logits_to_keep=len(answer))
    positions, steps = recorder.finish(sequence)
    return Trace(positions[0], {name: rows[0] for name, rows in steps.items()}), recorder.seconds
