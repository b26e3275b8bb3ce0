"""Metrics with 95% bootstrap intervals.

Whole groups are drawn, because questions on one passage succeed and fail together. A resample is a row of weights, so
the scores are sorted once for all of them. The draws are seeded: the same rows always give the same interval.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from guard.data.metrics import checked, rate_bound
from guard.errors import InputError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

RESAMPLES = 1000
FEWEST_OF_A_KIND = 10
"""With fewer right or wrong answers than this, an interval says more about chance than about the scores."""
_BINS = 10
_WEIGHTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Estimate:
    """A measured value with the ends of its 95% interval."""

    value: float
    low: float
    high: float


def measure(
    scores: ArrayLike,
    wrong: ArrayLike,
    groups: Sequence[str] | None = None,
    *,
    threshold: ArrayLike | None = None,
    probabilities: bool = False,
    rates: Sequence[float] = (0.01, 0.05),
) -> dict[str, Estimate]:
    """`auroc`, `average_precision` and `recall_at_1%` for each of the false-positive `rates`.

    A `threshold`, or one for each row, adds the `recall` and `fpr` of flagging `score > threshold`. For scores that
    are `probabilities`, `calibration_error` is the mean gap between score and share wrong over ten equal bins,
    weighted by their rows.
    """
    values, labels = checked(scores, wrong, FEWEST_OF_A_KIND)
    if probabilities and not ((values >= 0) & (values <= 1)).all():
        raise InputError("Calibration error needs probabilities, and some scores lie outside 0 to 1.")
    found = estimates(_draws(values, labels, groups, rates, probabilities))
    if threshold is not None:
        flagged = values > np.asarray(threshold)
        for name, kind in (("recall", labels), ("fpr", ~labels)):
            found[name] = share(flagged[kind], None if groups is None else np.array(groups)[kind].tolist())
    return found


def paired_differences(
    scores: ArrayLike,
    baseline: ArrayLike,
    wrong: ArrayLike,
    groups: Sequence[str] | None = None,
    *,
    rates: Sequence[float] = (0.01, 0.05),
) -> dict[str, Estimate]:
    """Each ranking metric of `scores` minus that of `baseline`, on the same resamples of the same answers."""
    ours, theirs = (_draws(*checked(side, wrong, FEWEST_OF_A_KIND), groups, rates) for side in (scores, baseline))
    return estimates({name: ours[name] - theirs[name] for name in ours})


def auroc_draws(
    scores: ArrayLike, wrong: ArrayLike, groups: Sequence[str] | None = None, stands_for: ArrayLike = 1
) -> Floats:
    """The AUROC of each draw, for `estimates` of sums and differences. The same rows always get the same draws."""
    return _draws(*checked(scores, wrong, FEWEST_OF_A_KIND), groups, rates=(), stands_for=stands_for)["auroc"]


def share(flags: ArrayLike, groups: Sequence[str] | None = None) -> Estimate:
    """The share of true flags, such as a policy's recall or its false alarms on benign text."""
    marked = np.asarray(flags, dtype=bool)
    if not marked.size:
        raise InputError("A rate cannot be measured on no rows.")
    if marked.all() or not marked.any():
        # Every resample would agree, and claim a certainty that the rows do not give.
        reach = rate_bound(0, len(marked) if groups is None else len(set(groups)), 0.975)
        return Estimate(1.0, 1 - reach, 1.0) if marked.all() else Estimate(0.0, 0.0, reach)
    draws = np.concatenate([weights @ marked / weights.sum(axis=1) for weights in resample(len(marked), groups)])
    return estimates({"share": draws})["share"]


def resample(rows: int, groups: Sequence[str] | None) -> Iterator[Floats]:
    """Blocks of weights [draws, rows]. The very first draw is the data as it is."""
    if groups is not None and len(groups) != rows:
        raise InputError(f"There are {len(groups)} groups for {rows} rows. Give each row its group.")
    numbers: dict[object, int] = {}
    member = np.array([numbers.setdefault(group, len(numbers)) for group in groups or range(rows)])
    random, count = np.random.default_rng(0), len(numbers)
    yield np.ones((1, rows))
    block = max(_WEIGHTS_AT_ONCE // rows, 1)
    for done in range(0, RESAMPLES, block):
        size = min(block, RESAMPLES - done)
        drawn = random.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        yield np.bincount(drawn.ravel(), minlength=size * count).reshape(size, count)[:, member].astype(float)


def estimates(draws: Mapping[str, Floats]) -> dict[str, Estimate]:
    """Percentile intervals from one value for each draw of `resample`. NaN marks a draw that lacked a class."""
    return {
        name: Estimate(float(values[0]), *map(float, np.nanquantile(values[1:], [0.025, 0.975])))
        for name, values in draws.items()
    }


def _draws(
    scores: Floats,
    wrong: Flags,
    groups: Sequence[str] | None,
    rates: Sequence[float],
    probabilities: bool = False,
    stands_for: ArrayLike = 1,
) -> dict[str, Floats]:
    order = np.argsort(-scores)
    last_of_tie = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    blocks = []
    for weights in resample(len(scores), groups):
        ranked = (weights * np.asarray(stands_for))[:, order]
        caught = np.cumsum(ranked * wrong[order], axis=1)[:, last_of_tie]
        alarms = np.cumsum(ranked * ~wrong[order], axis=1)[:, last_of_tie]
        block = _ranking_metrics(caught, alarms, rates)
        if probabilities:
            in_bin = np.minimum(scores * _BINS, _BINS - 1).astype(int)[:, None] == np.arange(_BINS)
            gaps = weights @ (in_bin * (scores - wrong)[:, None])
            block["calibration_error"] = np.abs(gaps).sum(axis=1) / weights.sum(axis=1)
        blocks.append(block)
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _ranking_metrics(caught: Floats, alarms: Floats, rates: Sequence[float]) -> dict[str, Floats]:
    """From the wrong and the right answers [draws, distinct scores] at or above each score, highest first."""
    with np.errstate(invalid="ignore"):
        recall, fpr = caught / caught[:, -1:], alarms / alarms[:, -1:]
    gained = np.diff(recall, axis=1, prepend=0)
    found = {
        "auroc": (np.diff(fpr, axis=1, prepend=0) * (recall - gained / 2)).sum(axis=1),
        "average_precision": (gained * caught / np.maximum(caught + alarms, 1)).sum(axis=1),
    }
    for rate in rates:
        found[f"recall_at_{rate * 100:g}%"] = np.where(fpr <= rate, recall, 0).max(axis=1)
    return {name: np.where(np.isnan(found["auroc"]), np.nan, values) for name, values in found.items()}
