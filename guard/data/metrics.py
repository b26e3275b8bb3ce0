"""How well scores separate wrong answers from right ones, and thresholds with a guaranteed false-positive rate."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, betaincinv

from guard.errors import InputError


def checked(scores: ArrayLike, wrong: ArrayLike, fewest: int = 1) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Scores and labels as arrays, if they pair up and hold at least `fewest` right and `fewest` wrong answers."""
    values, labels = np.asarray(scores, dtype=float), np.asarray(wrong, dtype=bool)
    if values.ndim != 1 or values.shape != labels.shape:
        raise InputError(f"Each answer needs one score and one label; the shapes are {values.shape}, {labels.shape}.")
    if not np.isfinite(values).all():
        raise InputError("Some scores are not finite, so they cannot be ranked. Check the model's dtype.")
    if min(labels.sum(), (~labels).sum()) < fewest:
        raise InputError(
            f"Too few to measure: {(~labels).sum()} right and {labels.sum()} wrong answers. Each needs {fewest}."
        )
    return values, labels


def auroc(scores: ArrayLike, wrong: ArrayLike) -> float:
    """The chance that a wrong answer scores above a right one, ties counting half."""
    values, labels = checked(scores, wrong)
    right = np.sort(values[~labels])
    below = np.searchsorted(right, values[labels], "left") + np.searchsorted(right, values[labels], "right")
    return float(below.mean() / (2 * len(right)))


def rate_bound(flagged: int, rows: int, confidence: float = 0.95) -> float:
    """The upper end of the one-sided Clopper-Pearson interval for `flagged` of `rows`."""
    return 1.0 if flagged >= rows else float(betaincinv(flagged + 1, rows - flagged, confidence))


def rows_needed(rate: float, confidence: float = 0.95) -> int:
    """The fewest negative rows that can bound a false-positive rate by `rate`, with none of them flagged."""
    if not (0 < rate < 1 and 0 < confidence < 1):
        raise InputError(f"A rate and its confidence lie between 0 and 1, such as 0.05 and 0.95: {rate}, {confidence}.")
    return math.ceil(math.log1p(-confidence) / math.log1p(-rate))


def bounded_threshold(negative_scores: ArrayLike, rate: float, confidence: float = 0.95) -> float:
    """The lowest threshold at which `score > threshold` flags at most `rate` of negatives, with that confidence.

    The rows must be independent and used for nothing else. Ties with the threshold are not flagged, so they only make
    the bound safer.
    """
    scores = np.sort(np.asarray(negative_scores, dtype=float))
    if not np.isfinite(scores).all():
        raise InputError("A threshold cannot be set on scores that are not finite. Check the model's dtype.")
    rows, needed = len(scores), rows_needed(rate, confidence)
    if rows < needed:
        raise InputError(
            f"A false-positive rate of at most {rate:g} with {confidence * 100:g}% confidence needs {needed} right or "
            f"benign rows set aside for the threshold, and there are {rows}. Add data or allow a higher rate."
        )
    allowed = np.count_nonzero(bdtr(np.arange(1, rows), rows, rate) <= 1 - confidence)
    return float(scores[rows - 1 - allowed])
