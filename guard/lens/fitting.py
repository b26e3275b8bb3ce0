"""Fitting lenses, and keeping them in the cache by the weights, corpus and settings that they came from."""

import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from guard.atomic_files import discard_drafts, replacing
from guard.errors import InputError, ModelError, ProfileError
from guard.lens.band import middle_band
from guard.lens.checking import checked
from guard.lens.corpus import Corpus, passage_digest, sample_corpus
from guard.lens.exact import check_layers, pull_back
from guard.lens.files import read_lens, write_lens
from guard.lens.llama_blocks import llama_blocks
from guard.lens.matrices import Matrices, Method, Origin
from guard.lens.mean_field import chain
from guard.lens.shards import Shard, Terms, accumulate, compute, plan
from guard.locations import cache_dir
from guard.model.anatomy import Anatomy
from guard.model.families import Layout
from guard.model.fingerprint import weights_fingerprint
from guard.model.loading import load_model
from guard.progress import Progress, silent
from guard.ray_workers import Workers, map_shards

SAMPLED_PASSAGES = 32


def own_corpus(
    anatomy: Anatomy, tokenizer: Any, *, key: str, count: int = SAMPLED_PASSAGES, progress: Progress = silent
) -> Corpus:
    """The model's own sampled text. It is kept, since rounding could lead a second sampling elsewhere."""
    # Whole batches, so that a smaller corpus is the start of a larger one.
    sampled = -(-count // SAMPLED_PASSAGES) * SAMPLED_PASSAGES
    path = _folder(key) / f"sampled-{sampled}.json"
    try:
        passages = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        progress("Sampling text", 0, 1)
        passages = sample_corpus(anatomy, tokenizer, sampled)
        with replacing(path) as draft:
            draft.write_text(json.dumps(passages))
        progress("Sampling text", 1, 1)
    return Corpus("sampled by the model", passages[:count])


@dataclass(frozen=True)
class Fit:
    """Everything but the method that decides what a lens will be."""

    anatomy: Anatomy
    corpus: Corpus
    key: str
    """Names the weights in the cache."""
    layers: Sequence[int] | None = None
    """By default all but the last, whose lens is the identity."""
    workers: Workers | None = None
    progress: Progress = silent

    def path(self, method: Method) -> Path:
        job = [str(self.anatomy.model.dtype), self._layers(), self.corpus.name, self._digests()]
        return _folder(self.key) / f"{method}-{hashlib.sha256(json.dumps(job).encode()).hexdigest()[:16]}.safetensors"

    def cached(self, method: Method) -> Matrices | None:
        with suppress(ProfileError):
            return read_lens(self.path(method))
        return None

    def run(self, method: Method) -> Matrices:
        """From the cache, or fitted from where an earlier attempt stopped."""
        if (lens := self.cached(method)) is None:
            path, started = self.path(method), time.time()
            checkpoint = path.with_suffix(".partial")
            lens = replace(self._fit(method, checkpoint), path=path)
            write_lens(lens, path)
            checkpoint.unlink(missing_ok=True)
            for written in (path, checkpoint):
                discard_drafts(written, started)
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

    def _fit(self, method: Method, checkpoint: Path) -> Matrices:
        anatomy, passages, layers = self.anatomy, self.corpus.passages, self._layers()
        shards = plan(method, passages, layers, anatomy.width)
        mean = accumulate(shards, self._terms, checkpoint, self.progress).div_(len(passages))
        if not mean.isfinite().all():
            checkpoint.unlink(missing_ok=True)
            raise ModelError(f"The fit overflowed in {anatomy.model.dtype}. Use --dtype float32.")
        origin = Origin(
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
        model = self.anatomy.model
        if not model.name_or_path:
            raise InputError("Workers load the model by name, and this one has none. Load it with from_pretrained.")
        name = str(Path(model.name_or_path).resolve()) if Path(model.name_or_path).is_dir() else model.name_or_path
        load = partial(_load_copy, name, model.dtype, self.anatomy.layout, weights_fingerprint(self.anatomy))
        return map_shards(load, compute, shards, self.workers)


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


def _folder(key: str) -> Path:
    return cache_dir() / "lenses" / hashlib.sha256(key.encode()).hexdigest()[:16]


def _load_copy(name: str, dtype: torch.dtype, layout: Layout, fingerprint: str) -> Anatomy:
    anatomy = Anatomy(load_model(name, dtype=dtype)[0], layout)
    if weights_fingerprint(anatomy) != fingerprint:
        raise ModelError(f"A worker found other weights under {name}. Give every machine the same copy.")
    return anatomy
