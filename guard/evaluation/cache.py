"""Model work that is cached by content, together with the time that it took."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial
from pathlib import Path
from time import process_time
from typing import Any

import torch
from torch import Tensor

from guard.calibration.model_workers import spread
from guard.evaluation.nli import NliModel
from guard.evaluation.run_config import RunConfig
from guard.locations import cache_dir
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import read_cached, write_cached

Tensors = dict[str, Tensor]
Work = Callable[[Sequence[Any]], list[Tensors]]
"""From a batch of inputs to the outcome of each."""


class Cache:
    def __init__(self, setting: RunConfig) -> None:
        self._setting = setting
        self._correction = 0.0

    def clock(self) -> float:
        """CPU seconds, on which cached work always takes as long as it did when it was done."""
        return process_time() + self._correction

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        started = self.clock()
        try:
            yield
        finally:
            self._correction -= self.clock() - started

    def one(self, key: object, compute: Callable[[], Tensors]) -> Tensors:
        """`key` must name, in plain values, all that the outcome depends on."""
        with self.off_the_clock():
            if (kept := read_cached(path := _path(key))) is None:
                started = self.clock()
                kept = compute() | {"seconds": torch.tensor(self.clock() - started)}
                write_cached(path, kept)
        return self._charged(kept)

    def each(
        self,
        stage: str,
        prepare: Callable[[LanguageModel], Work],
        inputs: Sequence[Any],
        *,
        variant: object = None,
        batches: Callable[[list[Any]], list[list[Any]]] | None = None,
    ) -> list[Tensors]:
        """The outcome for each input, which is made of plain values. What is missing is spread over the workers."""
        setting = self._setting

        def path(one: object) -> Path:
            return _path((setting.llm.identity, stage, variant, one))

        with self.off_the_clock():
            kept = {path(one): read_cached(path(one)) for one in inputs}
            missing = list({path(one): one for one in inputs if kept[path(one)] is None}.values())
            shards, done = batches(missing) if batches else [[one] for one in missing], 0
            with closing(spread(setting.llm, partial(_timed, prepare), shards, setting.workers)) as finished:
                for index, outcomes in finished:
                    for one, tensors in zip(shards[index], outcomes, strict=True):
                        write_cached(path(one), tensors)
                        kept[path(one)] = tensors
                    setting.progress(stage, done := done + len(outcomes), len(missing))
        return [self._charged(kept[path(one)] or {}) for one in inputs]

    def _charged(self, kept: Tensors) -> Tensors:
        self._correction += float(kept["seconds"])
        return {name: tensor for name, tensor in kept.items() if name != "seconds"}


class CachedNli:
    """An NLI model that is loaded only if some pair is new."""

    def __init__(self, name: str, cache: Cache) -> None:
        self.name, self._cache = name, cache

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], list[float]]:
        """For each pair, the probabilities of entailment and of contradiction."""
        if not (distinct := list(dict.fromkeys(pairs))):
            return {}
        found = self._cache.one(("nli", self.name, distinct), lambda: {"probabilities": self._model(distinct)})
        return dict(zip(distinct, found["probabilities"].tolist(), strict=True))

    def entailment(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        found = self(pairs)
        return [found[pair][0] for pair in pairs]

    @cached_property
    def _model(self) -> NliModel:
        with self._cache.off_the_clock():
            return NliModel(self.name)


def _path(key: object) -> Path:
    return cache_dir() / "evaluation" / hashlib.sha256(ascii(key).encode()).hexdigest()[:32]


def _timed(prepare: Callable[[LanguageModel], Work], llm: LanguageModel) -> Work:
    work = prepare(llm)

    def run(batch: Sequence[Any]) -> list[Tensors]:
        started = process_time()
        outcomes = work(batch)
        seconds = torch.tensor((process_time() - started) / len(batch))
        return [outcome | {"seconds": seconds} for outcome in outcomes]

    return run
