"""From labelled answers to the hallucination signal's detectors and thresholds."""

from collections.abc import Callable, Mapping, Sequence
from typing import get_args

from guard.data.metrics import rows_needed
from guard.data.splits import position
from guard.signals.hallucination.detector import Detectors
from guard.signals.hallucination.detector_fitting import MAX_ROWS, fit_detector
from guard.signals.hallucination.summaries import Kind
from guard.signals.labelled import Labelled
from guard.signals.profile import Fitted
from guard.signals.training import Split

_FEWEST_FOR_A_DETECTOR = 40
"""Passages or questions with a right answer, and with a wrong one, below which a kind gets no detector."""


def fit_hallucination(
    rows: Sequence[Labelled],
    fpr: float,
    fair: Callable[[Labelled], bool] = lambda row: True,
    weights: Callable[[Sequence[Labelled]], Sequence[float]] = lambda rows: [1] * len(rows),
    made: Sequence[Labelled] = (),
) -> Fitted:
    """Train a detector for each kind of answer, and set its threshold to a false-positive rate of `fpr`.

    Only the `fair` rows, which are a random draw from the traffic, set a threshold. `weights` says how much traffic
    each row stands for. `made` are further answers to some of the rows: they are trained on, and stand for no traffic.
    """
    kinds = by_kind(rows, fair, rows_needed(fpr))
    splits = {kind: Split.of(own, fpr, fair) for kind, own in kinds.items()}
    fits = {}
    for kind, split in splits.items():
        training = [row for row in teaching(kinds, kind) if position(row.group) > split.boundary]
        known = {(row.group, row.kind) for row in training}
        extra = [row for row in made if (row.group, row.kind) in known]
        del extra[max(0, MAX_ROWS - len(training)) :]
        fits[kind] = fit_detector(training + extra, [*weights(training), *[0] * len(extra)])
    detectors = Detectors(fits)
    thresholds = {
        kind: split.threshold([row.score(detectors) for row in split.right]) for kind, split in splits.items()
    }
    # The margins of refinement were set on other detectors' scores.
    return Fitted(detectors.groups(), {"hallucination": thresholds.pop("general"), "kinds": thresholds, "margins": {}})


def set_aside(rows: Sequence[Labelled], fpr: float) -> list[Labelled]:
    """The rows that `fit_hallucination` trains no detector on."""
    aside = []
    for own in by_kind(rows, spare=rows_needed(fpr)).values():
        boundary = Split.of(own, fpr).boundary
        aside += [row for row in own if position(row.group) <= boundary]
    return aside


def by_kind(
    rows: Sequence[Labelled], fair: Callable[[Labelled], bool] = lambda row: True, spare: int = 0
) -> dict[Kind, list[Labelled]]:
    """Sort rows by the kind of detector that they will train.

    A kind's rows stay among the general ones unless both have enough `fair` rows to train a detector, with `spare`
    right answers left for a threshold.
    """

    def groups(own: Sequence[Labelled], *, wrong: bool) -> int:
        return len({row.group for row in own if row.wrong == wrong and fair(row)})

    def suffice(own: Sequence[Labelled], taught_alone: bool = True) -> bool:
        right = groups(own, wrong=False)
        fewest = min(right, groups(own, wrong=True)) if taught_alone else right
        return fewest * (right - spare) >= _FEWEST_FOR_A_DETECTOR * max(right, 1)

    kinds: dict[Kind, list[Labelled]] = {"general": list(rows)}
    for kind in get_args(Kind)[1:]:
        own = [row for row in kinds["general"] if row.kind == kind]
        others = [row for row in kinds["general"] if row.kind != kind]
        if suffice(own, taught_alone=kind != "long") and suffice(others):
            kinds |= {"general": others, kind: own}
    return kinds


def teaching(kinds: Mapping[Kind, list[Labelled]], kind: Kind) -> list[Labelled]:
    """The rows that train the detector for `kind`.

    Short answers teach the detector for long ones. Long ones, whose doubts are many, would dull that for short.
    """
    return kinds[kind] + kinds["general"] if kind == "long" else kinds[kind]
