"""Model work that is cached by content, together with the time that it took."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from time import process_time
from typing import Any

import torch

from guard.calibration.offline_model import Work, generation_key, map_with_model
from guard.evaluation.nli import NliModel
from guard.evaluation.run_config import RunConfig
from guard.model.cache_keys import cache_path, digest
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import Computed, Tensors, remembered, remembered_each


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

        def timed() -> Tensors:
            started = self.clock()
            return compute() | {"seconds": torch.tensor(self.clock() - started)}

        with self.off_the_clock():
            kept = remembered("evaluation", inputs, timed, code)
        return self._charged(kept)

    def each(
        self,
        stage: str,
        prepare: Callable[..., Work],
        inputs: Sequence[Any],
        *arguments: object,
        batches: Callable[[dict[Path, Any]], list[list[Path]]] | None = None,
    ) -> list[Tensors]:
        """The outcome of `prepare(model, *arguments)` for each input, with progress shown as `stage`.

        What the cache lacks is done on the workers, if there are any, in the given `batches` or else one by one.
        """
        config, scope = self._config, digest((generation_key(self._config.llm), stage, arguments))

        def compute(missing: dict[Path, Any]) -> Computed:
            timed = partial(_timed, prepare, arguments)
            groups = batches(missing) if batches else [[path] for path in missing]
            return map_with_model(config.llm, timed, missing, groups, config.workers)

        with self.off_the_clock():
            keyed = [(cache_path("evaluation", prepare, (scope, one)), one) for one in inputs]
            found = remembered_each(keyed, compute, partial(config.progress, stage))
        return list(map(self._charged, found))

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
