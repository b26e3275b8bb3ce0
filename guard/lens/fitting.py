"""Fitting lenses, and keeping them in the cache by the weights, corpus and layers that they came from."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from guard.atomic_files import discard_leftovers
from guard.errors import ModelError, ProfileError
from guard.lens.band import middle_band
from guard.lens.checking import checked
from guard.lens.corpus import Corpus, passage_digest, sample_corpus
from guard.lens.exact import check_layers, pull_back
from guard.lens.files import read_lens, write_lens
from guard.lens.llama_blocks import llama_blocks
from guard.lens.matrices import FitMethod, LensOrigin, Matrices
from guard.lens.mean_field import chain
from guard.lens.shards import Shard, Terms, accumulate, compute, plan
from guard.model.anatomy import Anatomy
from guard.model.cache_keys import cache_path
from guard.model.fingerprint import weights_fingerprint
from guard.model.tensor_files import remembered
from guard.model.worker_copies import copy_loader
from guard.progress import Progress, silent
from guard.ray_workers import Workers, map_shards

SAMPLED_PASSAGES = 32


def own_corpus(
    anatomy: Anatomy, tokenizer: Any, *, key: str, count: int = SAMPLED_PASSAGES, progress: Progress = silent
) -> Corpus:
    """`count` passages that the model samples itself, cached under `key`, which names its weights.

    They are kept because rounding could lead a second sampling elsewhere.
    """
    # Whole batches, so that a smaller corpus is the start of a larger one.
    sampled = -(-count // SAMPLED_PASSAGES) * SAMPLED_PASSAGES

    def sample() -> dict[str, Tensor]:
        progress("Sampling text", 0, 1)
        passages = torch.tensor(sample_corpus(anatomy, tokenizer, sampled))
        progress("Sampling text", 1, 1)
        return {"passages": passages}

    return Corpus("sampled by the model", remembered("lenses", (key, sampled), sample)["passages"][:count].tolist())


@dataclass(frozen=True)
class Fit:
    """The fitting of one model's lens on one corpus, by either method."""

    anatomy: Anatomy
    corpus: Corpus
    key: str
    """Names the weights in the cache."""
    layers: Sequence[int] | None = None
    """By default all but the last, whose lens is the identity."""
    workers: Workers | None = None
    progress: Progress = silent

    def path(self, method: FitMethod) -> Path:
        """Where the lens by `method` is cached."""
        inputs = (self.key, method, str(self.anatomy.model.dtype), self._layers(), self.corpus.name, self._digests())
        return cache_path("lenses", Fit, inputs).with_suffix(".safetensors")

    def cached(self, method: FitMethod) -> Matrices | None:
        """The lens by `method`, if the cache holds it whole."""
        with suppress(ProfileError):
            return read_lens(self.path(method))
        return None

    def run(self, method: FitMethod) -> Matrices:
        """The lens by `method`: from the cache, or fitted from where an earlier attempt stopped."""
        lens = self.cached(method)
        if lens is None:
            path, started = self.path(method), time.time()
            checkpoint = path.with_suffix(".partial")
            lens = replace(self._fit(method, checkpoint), path=path)
            write_lens(lens, path)
            checkpoint.unlink(missing_ok=True)
            for written in (path, checkpoint):
                discard_leftovers(written, started)
        return lens

    def quick(self) -> Matrices | None:
        """The mean-field lens, if the model's structure allows one and it passes its check."""
        if llama_blocks(self.anatomy) is None:
            return None
        lens = self.run("mean-field")
        return lens if lens.origin.agreement and lens.origin.agreement.passed else None

    def _layers(self) -> tuple[int, ...]:
        layers = range(max(1, self.anatomy.depth - 1)) if self.layers is None else self.layers
        check_layers(self.anatomy, layers)
        return tuple(sorted(set(layers)))

    def _digests(self) -> tuple[str, ...]:
        return tuple(map(passage_digest, self.corpus.passages))

    def _fit(self, method: FitMethod, checkpoint: Path) -> Matrices:
        anatomy, passages, layers = self.anatomy, self.corpus.passages, self._layers()
        shards = plan(method, passages, layers, anatomy.width)
        mean = accumulate(shards, self._terms, checkpoint, self.progress).div_(len(passages))
        if not mean.isfinite().all():
            checkpoint.unlink(missing_ok=True)
            raise ModelError(f"The fit overflowed in {anatomy.model.dtype}. Use --dtype float32.")
        origin = LensOrigin(
            passages=len(passages),
            method=method,
            model=anatomy.model.name_or_path or type(anatomy.model).__name__,
            fingerprint=weights_fingerprint(anatomy),
            corpus=self.corpus.name,
            passage_digests=self._digests(),
            too_short=self.corpus.too_short,
            band=tuple(middle_band(anatomy, passages)) if method == "exact" else (),
        )
        if method == "exact":
            return Matrices(layers, mean, origin)
        self.progress("Checking", 0, 1)
        lens = checked(Matrices(layers, chain(mean, layers), origin), anatomy, passages)
        self.progress("Checking", 1, 1)
        return lens

    def _terms(self, shards: Sequence[Shard]) -> Terms:
        if self.workers is None:
            return ((index, compute(self.anatomy, shard)) for index, shard in enumerate(shards))
        load = copy_loader(self.anatomy)
        return map_shards(lambda: load().anatomy, compute, shards, self.workers)


def watch_vectors(anatomy: Anatomy, tokenizer: Any, directions: Tensor, layers: Sequence[int], *, key: str) -> Tensor:
    """`directions [c, d] @ J_l` as [layers, c, d]: from the cached mean-field lens where it holds, otherwise exact."""
    check_layers(anatomy, layers)
    corpus = own_corpus(anatomy, tokenizer, key=key)
    lens = Fit(anatomy, corpus, key).quick()
    if lens is None:
        return pull_back(anatomy, corpus.passages, directions, layers)
    directions = directions.detach().float().to(anatomy.device)
    # The only layer that the lens leaves out is the last, where J = I.
    return torch.stack([lens.rows(directions, [layer])[0] if layer in lens.layers else directions for layer in layers])
