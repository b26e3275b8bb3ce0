"""A batch that rows join and leave between tokens, so that no answer waits for a longer one.

Each prompt is read on its own, and its cache is then put beside the others', padded on the left. Evidence is recorded
in stretches during which the batch keeps its rows, and a row's trace is its stretches end to end.
"""

import inspect
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer
from transformers.cache_utils import DynamicSlidingWindowLayer

from guard.model.capture import ActivationRecorder, Trace
from guard.model.generation import Generator, Job
from guard.model.observer import Observation
from guard.model.prefixes import Prefix, batch_cache, rescales, row_layers

Finished = list[tuple[Job, Observation | Exception]]

# A model that ships with one of these settings needs `generate` to apply it.
_LEFT_TO_GENERATE = (
    "bad_words_ids",
    "begin_suppress_tokens",
    "forced_bos_token_id",
    "forced_eos_token_id",
    "min_length",
    "min_new_tokens",
    "no_repeat_ngram_size",
    "sequence_bias",
    "suppress_tokens",
    "watermarking_config",
)
# Each job's own processor samples and penalises.
_GREEDY = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1, "repetition_penalty": 1.0}


def open_batch(generator: Generator) -> "ContinuousBatch | WholeBatch":
    """The best kind of batch that the model allows. In both, a row's next token is the one that scores highest."""
    observer = generator.observer
    model = observer.model
    can_join = (
        observer.is_plain({})
        and not any(observer.option(name, {}) for name in _LEFT_TO_GENERATE)
        and not rescales(model.config)
        and {"cache", "position_ids", "logits_to_keep"} <= inspect.signature(model.forward).parameters.keys()
        and {type(layer) for layer in DynamicCache(config=model.config).layers}
        <= {DynamicLayer, DynamicSlidingWindowLayer}
    )
    return ContinuousBatch(generator) if can_join else WholeBatch(generator)


@dataclass(eq=False)
class _Row:
    job: Job
    started: float = field(default_factory=perf_counter)
    answer: list[int] = field(default_factory=list)
    positions: list[Tensor] = field(default_factory=list)
    steps: list[dict[str, Tensor]] = field(default_factory=list)
    unread: bool = False
    """Whether a stretch of its evidence is missing."""
    guard_seconds: float = 0.0
    done: bool = False
    error: Exception | None = None

    @property
    def fed(self) -> int:
        return len(self.job.prompt) + len(self.answer) - 1


class ContinuousBatch:
    """The running batch. It is for one thread, which calls `pause` before it uses the model for anything else."""

    def __init__(self, generator: Generator) -> None:
        self._observer, self._prefixes = generator.observer, generator.prefixes
        self._model, self._hooks = self._observer.model, self._observer.hooks
        self._ends = self._observer.end_tokens({})
        self._rows: list[_Row] = []
        self._cache: Any = None
        self._recorder: ActivationRecorder | None = None
        self._stretch = 0
        """The steps that the recorder has seen."""

    def add(self, job: Job) -> Finished:
        """Read a prompt and choose its first token."""
        return self._enter(_Row(job))

    def step(self) -> Finished:
        """Give every row one more token."""
        rows = self._rows
        if not rows:
            return []
        logits = None
        # Handled outside, where the traceback no longer holds the failed pass's memory.
        with suppress(Exception):
            logits = self._next_logits()
        if logits is None:
            # There is no telling which row caused it, so each starts again alone from what it has written.
            self.pause()
            self._rows, self._cache = [], None
            return [finished for row in rows for finished in self._enter(row)]
        for row, scores in zip(rows, logits, strict=True):
            self._choose(row, scores)
        self._stretch += 1
        return self._leave() if any(row.done for row in rows) else []

    def pause(self) -> None:
        """End the current stretch, and take the hooks off the model."""
        if self._recorder:
            self._recorder.__exit__()
            _share(self._recorder, self._rows, [row.answer[-self._stretch - 1 :] for row in self._rows], self._model)
        self._recorder, self._stretch = None, 0

    def _enter(self, row: _Row) -> Finished:
        self.pause()
        prompt = row.job.prompt
        try:
            prefix = self._prefixes.find(prompt) if self._prefixes and row.job.keep_prefix else None
            cached = len(prefix.ids) if prefix else 0
            # Without a config, a sliding layer keeps every column too, and its mask alone makes the window.
            cache = batch_cache(None, [prefix], cached)
            row.positions = [prefix.positions] if prefix and prefix.positions is not None else []
            row.steps, row.unread = [], False
            recorder = self._new_recorder(len(prompt) - cached)
            with recorder or nullcontext():
                logits = self._forward([prompt[cached:] + row.answer], cache, logits_to_keep=len(row.answer) + 1)
            self._choose(row, logits[0])
            if recorder:
                _share(recorder, [row], [prompt[cached:] + row.answer], self._model)
            if row.done:
                return [self._finished(row, cache, 0)]
            self._cache = _joined(self._cache, cache) if self._rows else cache
        except Exception as error:
            return [(row.job, error)]
        self._rows.append(row)
        return []

    def _new_recorder(self, prompt_length: int) -> ActivationRecorder | None:
        return self._hooks and ActivationRecorder(*self._hooks, prompt_length)

    def _next_logits(self) -> Tensor:
        recorder = None if self._stretch else self._new_recorder(1)
        if recorder:
            self._recorder = recorder.__enter__()
        fed = torch.tensor([[row.fed] for row in self._rows], device=self._model.device)
        width, mask = self._cache.get_seq_length(), None
        if any(row.fed < width for row in self._rows):
            mask = torch.arange(width + 1, device=fed.device) >= width - fed
        ids = [row.answer[-1:] for row in self._rows]
        return self._forward(ids, self._cache, attention_mask=mask, position_ids=fed, logits_to_keep=1)

    def _forward(self, ids: list[list[int]], cache: Any, **inputs: Any) -> Tensor:
        """The logits [rows, vocabulary] after the last column."""
        tokens = torch.tensor(ids, device=self._model.device)
        with torch.inference_mode():
            logits: Tensor = self._model(input_ids=tokens, cache=cache, use_cache=True, **inputs).logits
        return logits[:, -1].to(tokens.device, torch.float32)

    def _choose(self, row: _Row, scores: Tensor) -> None:
        job, token = row.job, 0
        try:
            if job.process:
                scores = job.process(torch.tensor(row.answer, dtype=torch.long, device=scores.device), scores)
            token = int(scores.argmax())
            row.done = job.on_token is not None and job.on_token(token)
        except Exception as error:
            row.done, row.error = True, error
        row.answer.append(token)
        row.done = row.done or token in self._ends or len(row.answer) >= job.max_new_tokens

    def _leave(self) -> Finished:
        self.pause()
        rows, cache = self._rows, self._cache
        finished = [self._finished(row, cache, index) for index, row in enumerate(rows) if row.done]
        self._rows = [row for row in rows if not row.done]
        if not self._rows:
            self._cache = None
            return finished
        staying, width = [index for index, row in enumerate(rows) if not row.done], max(row.fed for row in self._rows)
        for layer in cache.layers:
            layer.keys, layer.values = layer.keys[staying, :, -width:], layer.values[staying, :, -width:]
        return finished

    def _finished(self, row: _Row, cache: Any, index: int) -> tuple[Job, Observation | Exception]:
        job, answer = row.job, row.answer
        if row.error:
            return job, row.error
        ended, seconds = answer[-1] in self._ends, perf_counter() - row.started - row.guard_seconds
        if row.unread or not row.steps:
            seen = self._observer.replay(job.prompt, answer, ended, seconds)
        else:
            steps = {name: torch.cat([stretch[name] for stretch in row.steps]) for name in row.steps[0]}
            trace = Trace(torch.cat(row.positions), steps)
            seen = Observation(
                job.prompt, answer, ended, "live", trace, "", seconds, row.guard_seconds, self._observer.extractor
            )
        if self._prefixes and job.keep_prefix and not seen.failure:
            layers = row_layers(cache, index, slice(-row.fed, None))
            positions = seen.trace.positions if seen.trace else None
            self._prefixes.keep(job.prompt, Prefix(job.prompt + answer[:-1], layers, positions))
        return job, seen


def _share(recorder: ActivationRecorder, rows: list[_Row], sequences: list[list[int]], model: Any) -> None:
    """Give each row its part of a stretch, in which the model was fed `sequences` up to their last token."""
    try:
        positions, steps = recorder.finish(torch.tensor(sequences, device=model.device))
    except Exception:  # Replay meets the same error if it lasts, and reports it.
        for row in rows:
            row.unread = True
        return
    for index, row in enumerate(rows):
        row.positions.append(positions[index])
        row.steps.append({name: values[index] for name, values in steps.items()})
        row.guard_seconds += recorder.seconds / len(rows)


def _joined(first: Any, second: Any) -> Any:
    """A new cache with the rows of both, so that running out of memory here leaves `first` whole."""
    joined, width = DynamicCache(), max(first.get_seq_length(), second.get_seq_length())

    def stacked(upper: Tensor, lower: Tensor) -> Tensor:
        both = upper.new_zeros(len(upper) + len(lower), upper.shape[1], width, upper.shape[3])
        both[: len(upper), :, -upper.shape[2] :], both[len(upper) :, :, -lower.shape[2] :] = upper, lower
        return both

    for index, (upper, lower) in enumerate(zip(first.layers, second.layers, strict=True)):
        joined.update(stacked(upper.keys, lower.keys), stacked(upper.values, lower.values), index)
    return joined


class WholeBatch:
    """For the models that only `generate` can drive: the rows that are waiting start together and end together."""

    def __init__(self, generator: Generator) -> None:
        self._generator = generator
        self._jobs: list[Job] = []

    def add(self, job: Job) -> Finished:
        """Queue a job for the next step."""
        self._jobs.append(job)
        return []

    def pause(self) -> None:
        """Nothing stays on the model between steps."""

    def step(self) -> Finished:
        """Write the whole answers of all queued jobs."""
        jobs, self._jobs = self._jobs, []
        # What would run one by one anyway also fails one by one.
        groups = [jobs] if self._generator.together(jobs) else [[job] for job in jobs]
        return [finished for group in groups if group for finished in self._run(group)]

    def _run(self, jobs: list[Job]) -> Finished:
        errors: dict[int, Exception] = {}
        chosen = 0

        def apart(job: Job) -> Job:
            """The job, made to end on an error of its own and leave the others running."""

            def process(answer: Tensor, scores: Tensor) -> Tensor:
                nonlocal chosen
                chosen += 1
                try:
                    return job.process(answer, scores) if job.process else scores
                except Exception as error:
                    errors[id(job)] = error
                    return scores

            def on_token(token: int) -> bool:
                return id(job) in errors or (job.on_token is not None and job.on_token(token))

            return Job(job.prompt, job.max_new_tokens, on_token, process, job.keep_prefix)

        try:
            observations = self._generator.run([apart(job) for job in jobs], _GREEDY)
        except Exception as error:
            if len(jobs) > 1 and not chosen:
                return [finished for job in jobs for finished in self._run([job])]
            return [(job, error) for job in jobs]
        return [(job, errors.get(id(job), seen)) for job, seen in zip(jobs, observations, strict=True)]
