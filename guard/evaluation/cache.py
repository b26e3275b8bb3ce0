"""Model work that is cached by content, together with the time that it took."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial
from pathlib import Path
from time import process_time
from typing import Any

import torch
from torch import Tensor

from guard.calibration.offline_model import generation_key, map_with_model
from guard.evaluation.nli import NliModel
from guard.evaluation.run_config import RunConfig
from guard.model.cache_keys import cache_path, digest
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import read_cached, write_cached

Tensors = dict[str, Tensor]
Work = Callable[[Sequence[Any]], list[Tensors]]
"""From a batch of inputs to the outcome of each."""


class TimedCache:
    """Keeps the outcome of model work with its CPU time, so that a second run still reports what a method costs."""

    def __init__(self, config: RunConfig) -> None:
        self._config = config
        self._correction = 0.0

    def clock(self) -> float:
        """CPU seconds, on which cached work always takes as long as it did when it was done."""
        return process_time() + self._correction

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """A context whose time is charged to no method, such as that of loading a model."""
        started = self.clock()
        try:
            yield
        finally:
            self._correction -= self.clock() - started

    def one(self, code: Callable[..., Any], inputs: object, compute: Callable[[], Tensors]) -> Tensors:
        """What `compute` gives, cached by the `code` that does its work and by all the `inputs` that it depends on."""
        with self.off_the_clock():
            path = cache_path("evaluation", code, inputs)
            kept = read_cached(path)
            if kept is None:
                started = self.clock()
                kept = compute() | {"seconds": torch.tensor(self.clock() - started)}
                write_cached(path, kept)
        return self._charged(kept)

    def each(
        self,
        stage: str,
        prepare: Callable[..., Work],
        inputs: Sequence[Any],
        *arguments: object,
        batches: Callable[[list[Any]], list[list[Any]]] | None = None,
    ) -> list[Tensors]:
        """The outcome of `prepare(model, *arguments)` for each input, with progress shown as `stage`.

        What the cache lacks is done on the workers, if there are any, in the given `batches` or else one by one.
        """
        config, scope = self._config, digest((generation_key(self._config.llm), stage, arguments))

        def path(one: object) -> Path:
            return cache_path("evaluation", prepare, (scope, one))

        with self.off_the_clock():
            distinct = {path(one): one for one in inputs}
            kept = {file: read_cached(file) for file in distinct}
            missing = [one for file, one in distinct.items() if kept[file] is None]
            shards, done = batches(missing) if batches else [[one] for one in missing], 0
            timed = partial(_timed, prepare, arguments)
            with closing(map_with_model(config.llm, timed, shards, config.workers)) as finished:
                for index, outcomes in finished:
                    for one, tensors in zip(shards[index], outcomes, strict=True):
                        write_cached(path(one), tensors)
                        kept[path(one)] = tensors
                    done += len(outcomes)
                    config.progress(stage, done, len(missing))
        return [self._charged(kept[path(one)] or {}) for one in inputs]

    def _charged(self, kept: Tensors) -> Tensors:
        self._correction += float(kept["seconds"])
        return {name: tensor for name, tensor in kept.items() if name != "seconds"}


class CachedNli:
    """An NLI model that is loaded only if some pair is new."""

    def __init__(self, name: str, cache: TimedCache) -> None:
        self.name, self._cache = name, cache

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], list[float]]:
        """For each pair, the probabilities of entailment and of contradiction."""
        distinct = list(dict.fromkeys(pairs))
        if not distinct:
            return {}
        found = self._cache.one(NliModel, (self.name, distinct), lambda: {"probabilities": self._model(distinct)})
        return dict(zip(distinct, found["probabilities"].tolist(), strict=True))

    def entailment(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For each pair, the probability of entailment alone, as the labeller takes it."""
        found = self(pairs)
        return [found[pair][0] for pair in pairs]

    @cached_property
    def _model(self) -> NliModel:
        with self._cache.off_the_clock():
            return NliModel(self.name)


def _timed(prepare: Callable[..., Work], arguments: Sequence[object], llm: LanguageModel) -> Work:
    work = prepare(llm, *arguments)

    def run(batch: Sequence[Any]) -> list[Tensors]:
        started = process_time()
        outcomes = work(batch)
        seconds = torch.tensor((process_time() - started) / len(batch))
        return [outcome | {"seconds": seconds} for outcome in outcomes]

    return run
