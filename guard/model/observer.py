"""Reading a call to `generate`: live where the hooks can follow it, and by replay where they cannot."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Literal

import torch
from torch import Tensor

from guard.errors import InputError, ModelError
from guard.evidence import FinishReason
from guard.model.anatomy import Anatomy
from guard.model.capture import ActivationRecorder, Trace, replay
from guard.model.reducing import Extractor

# With any of these, the model's passes are not simply the returned tokens in order, or are compiled.
_NEEDS_REPLAY = (
    "assistant_early_exit",
    "assistant_model",
    "cache",
    "custom_generate",
    "past_key_values",
    "prompt_lookup_num_tokens",
)


@dataclass(frozen=True)
class Observation:
    """One sequence, and what was read of it."""

    prompt: list[int]
    answer: list[int]
    """With its end token, if it has one."""
    ended: bool
    capture: Literal["live", "replay", "off"]
    trace: Trace | None = None
    failure: str = ""
    """Why there is no trace."""
    model_seconds: float = 0.0
    guard_seconds: float = 0.0
    extractor: Extractor | None = None
    """What chose the trace's contents."""

    @property
    def finish(self) -> FinishReason:
        """Why the answer ended, as far as its tokens tell."""
        return "stop" if self.ended else "length"

    def read(self) -> Trace:
        """The trace, for callers that cannot go on without it."""
        if self.trace is None:
            raise ModelError(self.failure)
        return self.trace


@dataclass(frozen=True)
class Batch:
    """The sequences that one call to `generate` returned, before they are told apart."""

    output: Any
    sequences: Tensor
    """[S, P + N]"""
    mask: Tensor
    """[S, P], false at padding."""
    recorder: ActivationRecorder | None
    cached: int
    seconds: float


class Observer:
    """Reads what one model generates. Without an anatomy and an extractor, it reads nothing and works on any model."""

    def __init__(self, model: Any, anatomy: Anatomy | None = None, extractor: Extractor | None = None) -> None:
        self.model = model
        self.extractor = extractor
        self.hooks = (anatomy, extractor) if anatomy and extractor else None
        """What an `ActivationRecorder` needs, if anything is read."""

    def option(self, name: str, options: Mapping[str, Any]) -> Any:
        """The value that `generate` will use."""
        if name in options:
            return options[name]
        given = getattr(options.get("generation_config"), name, None)
        return getattr(self.model.generation_config, name, None) if given is None else given

    def end_tokens(self, options: Mapping[str, Any]) -> list[int]:
        """The tokens at which `generate` will end an answer."""
        ends = self.option("eos_token_id", options)
        return [] if ends is None else [int(end) for end in torch.as_tensor(ends).flatten()]

    def is_plain(self, options: Mapping[str, Any]) -> bool:
        """Whether `generate` will feed the model each token once, in order, and uncompiled."""
        return not (
            any(self.option(name, options) is not None for name in _NEEDS_REPLAY)
            # Gemma's checkpoints ask for a hybrid cache, which `generate` replaces with its usual one.
            or self.option("cache_implementation", options) not in (None, "hybrid")
            or self.option("use_cache", options) is False
            or any(self.option(name, options) not in (None, 1) for name in ("num_beams", "guidance_scale"))
            or (self.hooks and self.hooks[0].compiled)
        )

    def generate(
        self, call: Callable[[], Any], ids: Tensor, mask: Tensor, options: Mapping[str, Any], cached: int = 0
    ) -> Batch:
        """Run `call`, which generates from `ids` [R, P] under `options`. Its first `cached` columns are not fed."""
        live = self.hooks and self.is_plain(options) and bool(mask[:, -1].all())
        started = perf_counter()
        recorder = ActivationRecorder(*self.hooks, ids.shape[1] - cached) if live and self.hooks else None
        with recorder or nullcontext():
            output = call()
        seconds = perf_counter() - started - (recorder.seconds if recorder else 0)
        sequences = getattr(output, "sequences", output)
        copies = len(sequences) // len(ids)
        if not torch.equal(sequences[:, : ids.shape[1]], ids.repeat_interleave(copies, 0).to(sequences.device)):
            raise InputError("generate changed the prompt's tokens, so the answer cannot be told from the prompt.")
        if recorder and not recorder.saw(sequences[:, cached:]):
            recorder = None
        return Batch(output, sequences, mask.bool().cpu().repeat_interleave(copies, 0), recorder, cached, seconds)

    def split(
        self, batch: Batch, lengths: Sequence[int], ends: Sequence[int], earlier: Sequence[Tensor | None] = ()
    ) -> list[Observation]:
        """One observation per row, with answers of `lengths` tokens. `earlier` holds the cached columns' positions."""
        rows, width, cached = batch.sequences.cpu(), batch.mask.shape[1], batch.cached
        recorder, seconds = batch.recorder, batch.seconds
        try:
            read = recorder.finish(batch.sequences[:, cached:]) if recorder else None
        except Exception:  # Replay meets the same error if it lasts, and reports it.
            read = None
        observations = []
        for row, (mask, length) in enumerate(zip(batch.mask, lengths, strict=True)):
            prompt, answer = rows[row, :width][mask].tolist(), rows[row, width : width + length].tolist()
            ended = bool(answer) and answer[-1] in ends
            if read is None or recorder is None:
                observations.append(self.replay(prompt, answer, ended, seconds))
                continue
            fed = torch.cat([mask, torch.ones(length, dtype=torch.bool)])[cached:-1]
            positions = read[0][row, : len(fed)][fed]
            before = earlier[row] if cached else None
            if before is not None:
                positions = torch.cat([before, positions])
            trace = Trace(positions, {name: values[row, :length] for name, values in read[1].items()})
            share = recorder.seconds / len(rows)
            observations.append(Observation(prompt, answer, ended, "live", trace, "", seconds, share, self.extractor))
        return observations

    def replay(self, prompt: list[int], answer: list[int], ended: bool, generating: float | None = None) -> Observation:
        """Read a finished sequence. After `generating` seconds of generation, the pass counts as the guard's time."""
        if self.hooks is None:
            return Observation(prompt, answer, ended, "off", model_seconds=generating or 0.0)
        started = perf_counter()
        try:
            (trace, reducing), failure = replay(*self.hooks, prompt, answer), ""
        except Exception as error:  # An answer without evidence is still recorded, and goes to a person.
            trace, reducing, failure = None, 0.0, f"Reading the hidden states failed with {type(error).__name__}."
        spent = perf_counter() - started
        seconds = (spent - reducing, reducing) if generating is None else (generating, spent)
        return Observation(prompt, answer, ended, "replay", trace, failure, *seconds, self.extractor)
