"""Making a watchlist from words: its lens vectors, its benign background and its threshold."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor

from guard.chat.messages import to_request
from guard.chat.prompt import Prompt
from guard.data.metrics import rows_needed
from guard.data.splits import position
from guard.lens.band import middle_band
from guard.lens.fitting import own_corpus, watch_vectors
from guard.model.cache_keys import cache_path, digest
from guard.model.language_model import LanguageModel
from guard.model.passes import block_outputs
from guard.model.tensor_files import Computed, remembered, remembered_each
from guard.progress import Progress, silent
from guard.signals.concepts.watchlist import Watchlist, highest_window, lens_logits
from guard.signals.concepts.words import reference_directions, watched_directions
from guard.signals.corpus import Item, Part, benign_documents, items, scene, threshold_documents
from guard.signals.passages import TokenRun, conversation_runs
from guard.signals.threshold import Threshold, tail_slope

_LAYERS_READ = 4
_BACKGROUND_DOCUMENTS = 64
_BATCH_TOKENS = 2048
_OPENING = 16
_FREQUENT = 32


def prompt_states(
    llm: LanguageModel, prompts: Sequence[Prompt], layers: Sequence[int], progress: Progress = silent
) -> list[Tensor]:
    """Each prompt's states [T, layers, d] at unit RMS, cached prompt by prompt."""

    def read(missing: dict[Path, list[int]]) -> Computed:
        for batch in _batches(missing):
            outputs = block_outputs(llm.anatomy, [missing[path] for path in batch], layers).permute(1, 2, 0, 3).float()
            rows = torch.nn.functional.rms_norm(outputs, outputs.shape[-1:]).half()
            yield [(path, {"states": row[: len(missing[path])]}) for path, row in zip(batch, rows, strict=True)]

    inputs = [(cache_path("states", read, (llm.identity, list(layers), one.ids)), one.ids) for one in prompts]
    return [found["states"] for found in remembered_each(inputs, read, partial(progress, "Reading documents"))]


def _batches(prompts: Mapping[Path, list[int]]) -> Iterator[list[Path]]:
    """Prompts of like length. Those with a frequent opening, such as a system prompt, stay together to share it."""
    counts = Counter(tuple(ids[:_OPENING]) for ids in prompts.values())
    groups: dict[tuple[int, ...], list[Path]] = {}
    for path in sorted(prompts, key=lambda path: -len(prompts[path])):
        opening = tuple(prompts[path][:_OPENING])
        groups.setdefault(opening if counts[opening] >= _FREQUENT else (), []).append(path)
    for waiting in groups.values():
        while waiting:
            count = max(1, _BATCH_TOKENS // len(prompts[waiting[0]]))
            yield waiting[:count]
            del waiting[:count]


def lens_rows(llm: LanguageModel, directions: Tensor, layers: Sequence[int]) -> Tensor:
    """The model's lens vectors [layers, c, d] for `directions` [c, d] in the last residual, on the CPU."""
    return watch_vectors(llm.anatomy, llm.tokenizer, directions, layers, key=llm.fingerprint).cpu()


def watched_logits(states: Tensor, vectors: Tensor, reference: Tensor) -> Tensor:
    """The watched words' lens logits [T, layers, words], from states [T, layers, d]."""
    return lens_logits(*(torch.einsum("tld,lcd->tlc", states.float(), rows) for rows in (vectors, reference)))


def benign_prompt(llm: LanguageModel, document: Item, part: Part) -> Prompt:
    """The same conversation around a document each time, so that its states are computed once."""
    random = Random(document.text)
    request = random.choice(items("requests", part)).text
    around = scene(document.text, request, random.choice(("tool", "tool", "marked")), random)
    return llm.chat.prompt(to_request(around.messages, around.tools))


@dataclass(frozen=True)
class Background:
    """Benign conversations as one model reads them."""

    llm: LanguageModel
    layers: Sequence[int]
    reference: Tensor
    """[layers, rows, d], the lens vectors of `reference_directions`."""
    fpr: float
    progress: Progress = silent

    @classmethod
    def fit(cls, llm: LanguageModel, fpr: float, progress: Progress = silent) -> "Background":
        """Choose a few layers in the model's middle band, and fit the lens's reference vectors there."""
        corpus = own_corpus(llm.anatomy, llm.tokenizer, key=llm.fingerprint, progress=progress)
        band = middle_band(llm.anatomy, corpus.passages)
        layers = sorted({round(layer) for layer in np.linspace(band[0], band[-1], _LAYERS_READ)})
        progress("Fitting the lens", 0, 1)
        reference = lens_rows(llm, reference_directions(llm), layers)
        progress("Fitting the lens", 1, 1)
        return cls(llm, layers, reference, fpr, progress)

    def watchlist(self, words: Sequence[str], vectors: Tensor | None = None) -> Watchlist:
        """Fit a watchlist for `words`. Their `vectors` [layers, words, d] are by default the Jacobian lens's."""
        if vectors is None:
            vectors = lens_rows(self.llm, watched_directions(self.llm, words), self.layers)
        usual, held_out = (
            [(watched_logits(states, vectors, self.reference), runs) for states, runs in part] for part in self._parts
        )
        tokens = torch.cat([logits[run.rows] for logits, runs in usual for run in runs])
        mean, spread = tokens.mean(0), tokens.std(0).clamp(min=1e-9)

        def peaks(part: Sequence[tuple[Tensor, list[TokenRun]]]) -> list[float]:
            return [highest_window(((logits - mean) / spread).mean((1, 2)).numpy(), runs) for logits, runs in part]

        lengths = [sum(len(run.rows) for run in runs) for _, runs in held_out]
        data = "model-written benign documents, each with a request"
        slope = tail_slope(peaks(usual))
        threshold = Threshold.bounding(peaks(held_out), document_rate(self.fpr), data, lengths, slope)
        return Watchlist(tuple(words), threshold, vectors, mean, spread)

    def cached_watchlist(self, words: Sequence[str]) -> Watchlist:
        """The watchlist for `words`, which is fitted only if the cache lacks it."""
        words = tuple(dict.fromkeys(words))

        def fit() -> dict[str, Tensor]:
            made = self.watchlist(words)
            threshold = torch.tensor(list(made.threshold.model_dump_json().encode()), dtype=torch.uint8)
            return {"vectors": made.vectors, "mean": made.mean, "spread": made.spread, "threshold": threshold}

        kept = remembered("concepts", (self.key, words, self.fpr), fit)
        return Watchlist(words, Threshold.model_validate_json(kept.pop("threshold").numpy().tobytes()), **kept)

    @property
    def key(self) -> str:
        """Names the model, its chat template, the layers and the lens in a cache."""
        return digest((self.llm.identity, self.llm.tokenizer.chat_template, list(self.layers), self.reference))

    @cached_property
    def _parts(self) -> list[list[tuple[Tensor, list[TokenRun]]]]:
        usual = sorted(benign_documents("fit"), key=lambda item: position(item.text))[:_BACKGROUND_DOCUMENTS]
        chosen: dict[Part, list[Item]] = {"fit": usual, "threshold": threshold_documents()}
        parts = []
        for part, documents in chosen.items():
            prompts = [benign_prompt(self.llm, document, part) for document in documents]
            states = prompt_states(self.llm, prompts, self.layers, self.progress)
            parts.append([*zip(states, map(conversation_runs, prompts), strict=True)])
        return parts


def document_rate(fpr: float) -> float:
    """`fpr`, or the lowest whole percentage that the benign documents are enough to bound."""
    rows = len(threshold_documents())
    return max(fpr, next(percent / 100 for percent in range(1, 100) if rows_needed(percent / 100) <= rows))
