"""Generating answers to a batch of prompts with the model's own `generate`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteriaList

from guard.errors import InputError
from guard.model.endings import Endings
from guard.model.observer import Batch, Observation, Observer
from guard.model.prefixes import Prefix, Prefixes, batch_cache, can_reuse, row_layers, steady_length

GREEDY = {"do_sample": False, "num_beams": 1}


@dataclass(frozen=True)
class Job:
    """One row of a batch."""

    prompt: list[int]
    max_new_tokens: int
    on_token: Callable[[int], bool] | None = None
    """Sees each token as it is chosen, and ends the answer there by returning true."""
    process: Callable[[Tensor, Tensor], Tensor] | None = None
    """This row's own logits processor: the answer so far [n] and the scores [vocabulary] to new scores."""
    keep_prefix: bool = False
    """Whether a next turn is likely."""
    prefix: Prefix | None = None
    """The cached start of the prompt, where the caller has it."""
    on_cache: Callable[[Prefix], None] | None = None
    """Receives the cache of the prompt and the answer, where the model has one that can be reused."""


class Generator:
    """Answers batches of prompts with `generate`, and reuses the attention cache of a conversation's last turn.

    Args:
        observer: Holds the model, and reads it while it writes.
        context_length: The most tokens that the model can read, if that is known.
        prefix_bytes: The memory for earlier turns; 0 keeps none.
    """

    def __init__(self, observer: Observer, context_length: int | None, prefix_bytes: int = 0) -> None:
        self.observer = observer
        self._model = observer.model
        self._context_length = context_length
        self._shared_length = min(filter(None, (context_length, steady_length(self._model.config))), default=None)
        self._reusable = can_reuse(self._model.config)
        self.prefixes = Prefixes(prefix_bytes) if prefix_bytes and self._reusable else None

    def together(self, jobs: Sequence[Job]) -> bool:
        """Whether `jobs` can share a batch and each still get the answer that it would alone.

        Padding must not use up the room that a shorter prompt has, and a rotary embedding rescales by the longest row.
        """
        if len(jobs) < 2 or self._shared_length is None:
            return True
        return max(len(job.prompt) for job in jobs) + max(job.max_new_tokens for job in jobs) <= self._shared_length

    def run(self, jobs: Sequence[Job], options: Mapping[str, Any]) -> list[Observation]:
        """Answer `jobs` in one left-padded batch, or else one by one. `options` are those of `generate`."""
        if not self.together(jobs):
            return [self.run([job], options)[0] for job in jobs]
        observer = self.observer
        width, longest = max(len(job.prompt) for job in jobs), max(job.max_new_tokens for job in jobs)
        if self._context_length:
            longest = min(longest, self._context_length - width)
        endings = Endings(observer, options, len(jobs))
        ends, pad, options = endings.ends, endings.pad, {**options, **endings.changes}
        padding = [width - len(job.prompt) for job in jobs]
        device = self._model.device
        ids = torch.tensor([[pad] * n + job.prompt for n, job in zip(padding, jobs, strict=True)], device=device)
        mask = (torch.arange(width) >= torch.tensor(padding)[:, None]).long().to(device)

        rows = _Rows(jobs, width, ends)
        ours = {"max_new_tokens": longest, "pad_token_id": pad, **rows.options(observer, options)}
        prefixes, cached = self._cached(jobs, padding) if observer.is_plain(options) else ([], 0)
        if prefixes:
            ours["cache"] = batch_cache(self._model.config, prefixes, cached)

        def call() -> Any:
            try:
                return self._model.generate(ids, attention_mask=mask, **{**options, **ours})
            except ValueError as error:
                raise InputError(f"generate refused its options: {error}") from error

        batch = observer.generate(call, ids, mask, options, cached)
        lengths = [
            min(length, stopped or length)
            for stopped, length in zip(rows.lengths, endings.lengths(batch.sequences, width), strict=True)
        ]
        observations = observer.split(batch, lengths, ends, [p.positions if p else None for p in prefixes])
        if prefixes:
            self._keep(jobs, observations, batch, ours["cache"])
        return observations

    def prefill(self, ids: list[int], start: Prefix | None = None) -> Prefix | None:
        """The cache of `ids`, going on from that of their `start`. None where the model's cache cannot be reused."""
        found: list[Prefix] = []
        if start and len(start.ids) == len(ids):
            return start
        if self._reusable and ids:
            self.run([Job(ids, 1, prefix=start, on_cache=found.append)], GREEDY)
        return found[0] if found else None

    def _cached(self, jobs: Sequence[Job], padding: Sequence[int]) -> tuple[list[Prefix | None], int]:
        """Each row's prefix, cut to the columns that every row can skip; nothing where no cache is wanted."""
        earlier = self.prefixes if any(job.keep_prefix for job in jobs) else None
        if not (earlier or (self._reusable and any(job.prefix or job.on_cache for job in jobs))):
            return [], 0
        found = [job.prefix or (earlier.find(job.prompt) if earlier else None) for job in jobs]
        columns = min(n + len(prefix.ids if prefix else ()) for n, prefix in zip(padding, found, strict=True))
        return [prefix and prefix.first(max(0, columns - n)) for n, prefix in zip(padding, found, strict=True)], columns

    def _keep(self, jobs: Sequence[Job], observations: Sequence[Observation], batch: Batch, cache: Any) -> None:
        if cache.get_seq_length() < batch.sequences.shape[1] - 1:
            return
        for row, (job, seen) in enumerate(zip(jobs, observations, strict=True)):
            kept = self.prefixes if job.keep_prefix else None
            if (kept or job.on_cache) and not seen.failure:
                ids, start = seen.prompt + seen.answer[:-1], batch.mask.shape[1] - len(seen.prompt)
                layers = row_layers(cache, row, slice(start, start + len(ids)))
                prefix = Prefix(ids, layers, seen.trace.positions if seen.trace else None)
                if kept:
                    kept.keep(seen.prompt, prefix)
                if job.on_cache:
                    job.on_cache(prefix)


class _Rows:
    """Gives each row of a batch its own limit, listener and logits processor."""

    def __init__(self, jobs: Sequence[Job], width: int, ends: Sequence[int]) -> None:
        self._jobs, self._width, self._ends = jobs, width, ends
        self._seen = 0
        self.lengths: list[int | None] = [None] * len(jobs)

    def options(self, observer: Observer, given: Mapping[str, Any]) -> dict[str, Any]:
        """What `generate` needs for that. Following tokens waits for the device, so it is done only when needed."""
        if observer.option("num_return_sequences", given) not in (None, 1):
            raise InputError("chat gives one answer. For several, repeat the prompt in chat_batch, or use watch().")
        options = {}
        if any(job.on_token or job.max_new_tokens != self._jobs[0].max_new_tokens for job in self._jobs):
            options["stopping_criteria"] = StoppingCriteriaList([*(given.get("stopping_criteria") or ()), self._stop])
        if any(job.process for job in self._jobs):
            options["logits_processor"] = LogitsProcessorList([*(given.get("logits_processor") or ()), self._process])
        if options and observer.option("num_beams", given) not in (None, 1):
            raise InputError("Beam search cannot be streamed or stopped by text. Use chat without stop, or one beam.")
        return options

    def _stop(self, ids: Tensor, _scores: Any, **_: Any) -> Tensor:
        for column in ids[:, self._width + self._seen :].T.tolist():
            self._seen += 1
            for row, (job, token) in enumerate(zip(self._jobs, column, strict=True)):
                if self.lengths[row] is None:
                    stop = job.on_token is not None and job.on_token(token)
                    if stop or token in self._ends or self._seen >= job.max_new_tokens:
                        self.lengths[row] = self._seen
        return torch.tensor([length is not None for length in self.lengths], device=ids.device)

    def _process(self, ids: Tensor, scores: Tensor) -> Tensor:
        rows = zip(self._jobs, self.lengths, ids[:, self._width :], scores, strict=True)
        return torch.stack(
            [job.process(so_far, row) if job.process and not done else row for job, done, so_far, row in rows]
        )
