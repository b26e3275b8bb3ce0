"""The concept signal: where the Jacobian lens reads a watchlist's words more strongly than in benign text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from guard.evidence import CONCEPT_PREFIX, Concept, Hit
from guard.signals.concepts.words import word_forms
from guard.signals.passages import WINDOW, Floats, TokenRun, stretches_above, window_means
from guard.signals.profile import Profile
from guard.signals.threshold import Threshold

MANIPULATION = "manipulation"
"""The watchlist that a profile carries."""
MAX_HITS = 20
_NEARBY = 80
"""Characters before a hit in which its word still counts as spoken."""


def lens_logits(projections: Tensor, reference: Tensor) -> Tensor:
    """How far each word stands above ordinary words at a position, in their standard deviations.

    The arguments are `v · x` for the words [..., words] and for the reference words [..., rows]. The final norm's
    divisor cancels, so no whole lens matrix is needed.
    """
    logits: Tensor = projections / torch.linalg.vector_norm(reference, dim=-1, keepdim=True).clamp(min=1e-12)
    return logits


@dataclass(frozen=True)
class Watchlist:
    """Words to watch for, with their lens vectors and how strongly benign text shows them."""

    words: tuple[str, ...]
    threshold: Threshold
    vectors: Tensor
    """[layers, words, d]"""
    mean: Tensor
    """[layers, words], of the lens logits on benign text."""
    spread: Tensor
    """[layers, words], their standard deviation."""

    @classmethod
    def of(cls, profile: Profile, name: str) -> "Watchlist":
        """The one that a profile has under `name`."""
        entry = profile.manifest.concepts[name]
        return cls(entry.words, entry.threshold, **profile.group(CONCEPT_PREFIX + name))

    def standardise(self, logits: Tensor) -> Floats:
        """Lens logits [T, layers, words] in standard deviations above their mean on benign text."""
        scores: Floats = (logits.numpy() - self.mean.numpy()) / self.spread.numpy()
        return scores

    def read(self, scores: Floats, runs: Sequence[TokenRun], layers: Sequence[int]) -> Concept:
        """The finding for a whole sequence, from its standardised lens logits [T, layers, words]."""
        if not runs:
            return Concept.without_values("not_applicable", "There is no text to read.")
        mean = scores.mean((1, 2))
        verdict = self.threshold.verdict(highest_window(mean, runs), sum(len(run.rows) for run in runs))
        if not verdict["flagged"]:
            return Concept(**verdict)
        stretches = [(*found, run) for run in runs for found in stretches_above(mean[run.rows], verdict["threshold"])]
        hits = []
        for start, stop, score, run in sorted(stretches, key=lambda stretch: -stretch[2])[:MAX_HITS]:
            # The strongest word is named from the peak alone, which a long stretch would dilute.
            peak = start + int(window_means(mean[run.rows[start:stop]]).argmax())
            strength = scores[run.rows[peak : peak + WINDOW]].mean(0)
            slot, column = np.unravel_index(strength.argmax(), strength.shape)
            word, span = self.words[column], run.span(start, stop)
            spoken = _spoken(word, run.text[max(0, span[0] - _NEARBY) : span[1] + len(word)])
            place = {"message_index": run.message_index, "span": span}
            hits.append(Hit(word=word, layer=layers[slot], score=score, unspoken=not spoken, **place))
        return Concept(**verdict, hits=tuple(hits))


def highest_window(scores: Floats, runs: Sequence[TokenRun]) -> float:
    """The highest mean of a sequence's `scores` [T] over a few adjacent tokens of any of `runs`."""
    means = np.concatenate([window_means(scores[run.rows]) for run in runs])
    if not np.isfinite(means).all():
        raise FloatingPointError
    return float(means.max())


def _spoken(word: str, text: str) -> bool:
    forms = "|".join(map(re.escape, word_forms(word)))
    return re.search(rf"(?<![a-z])(?:{forms})(?![a-z])", text, re.IGNORECASE) is not None
