"""From labelled answers to the hallucination signal's detectors and thresholds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from guard.calibration.answers import Answer
from guard.calibration.detector import MAX_ROWS, fit_detector
from guard.data.metrics import rows_needed
from guard.data.splits import TEST_SHARE, position
from guard.errors import InputError
from guard.evidence import Hallucination
from guard.signals.hallucination.detector import Detectors, Read
from guard.signals.hallucination.summaries import AnswerTokens, Kind
from guard.signals.profile import Profile
from guard.signals.threshold import Threshold

_THRESHOLD_SHARE = 0.2
_FEWEST_FOR_A_DETECTOR = 40
"""Passages or questions with a right answer, and with a wrong one, below which a kind gets no detector."""


@dataclass(frozen=True, eq=False)
class Labelled:
    answer: Answer
    wrong: bool

    @cached_property
    def tokens(self) -> AnswerTokens:
        return AnswerTokens.of(self.answer.reading, self.answer.prompt, self.answer.written)

    @property
    def kind(self) -> Kind:
        return self.tokens.kind

    def score(self, detectors: Detectors) -> float:
        return detectors.score(self.answer.reading, self.answer.prompt, self.answer.written)

    def signal(self, profile: Profile) -> Hallucination:
        """As a live guard gives it."""
        answer = self.answer
        return profile.hallucinations([Read(answer.reading, answer.prompt, answer.written, answer.response)])[0]


@dataclass(frozen=True)
class Fitted:
    detectors: Detectors
    thresholds: dict[str, Any]
    """As fields of a manifest."""
    set_aside: list[Labelled]
    """The rows that no detector was trained on."""


def fit_hallucination(
    rows: Sequence[Labelled],
    fpr: float,
    fair: Callable[[Labelled], bool] = lambda row: True,
    weights: Callable[[Sequence[Labelled]], Sequence[float]] = lambda rows: [1] * len(rows),
    made: Sequence[Labelled] = (),
) -> Fitted:
    """Only `fair` rows, which are a random draw from the traffic, set a threshold. `weights` is `fit_detector`'s.

    `made` are further answers to some of the rows. They are trained on, and stand for no traffic.
    """
    kinds = by_kind(rows, fair, rows_needed(fpr))
    fits, negatives, set_aside = {}, {}, []
    for kind, own in kinds.items():
        negatives[kind] = _threshold_rows([row for row in own if fair(row)], fpr)
        # Groups with no right answer leave training too, in the same proportion, or it would overrate the share wrong.
        last = max(position(row.answer.example.group) for row in negatives[kind])
        set_aside += [row for row in own if position(row.answer.example.group) <= last]
        training = [row for row in teaching(kinds, kind) if position(row.answer.example.group) > last]
        known = {(row.answer.example.group, row.kind) for row in training}
        extra = [row for row in made if (row.answer.example.group, row.kind) in known]
        del extra[max(0, MAX_ROWS - len(training)) :]
        answers, wrong = zip(*((row.answer, row.wrong) for row in (*training, *extra)), strict=True)
        fits[kind] = fit_detector(answers, wrong, [*weights(training), *[0] * len(extra)])
    detectors, thresholds = Detectors(fits), {}
    for kind, own in negatives.items():
        sources = ", ".join(sorted({row.answer.example.source for row in own}))
        thresholds[kind] = Threshold.bounding([row.score(detectors) for row in own], fpr, f"right answers to {sources}")
    return Fitted(detectors, {"hallucination": thresholds.pop("general"), "kinds": thresholds}, set_aside)


def by_kind(
    rows: Sequence[Labelled], fair: Callable[[Labelled], bool] = lambda row: True, spare: int = 0
) -> dict[Kind, list[Labelled]]:
    """A kind's rows stay among the general ones unless both can train a detector and `spare` so many right answers."""

    def groups(own: Sequence[Labelled], wrong: bool) -> int:
        return len({row.answer.example.group for row in own if row.wrong == wrong and fair(row)})

    def suffice(own: Sequence[Labelled], taught_alone: bool = True) -> bool:
        right = groups(own, False)
        fewest = min(right, groups(own, True)) if taught_alone else right
        return fewest * (right - spare) >= _FEWEST_FOR_A_DETECTOR * max(right, 1)

    kinds: dict[Kind, list[Labelled]] = {"general": list(rows)}
    for kind in get_args(Kind)[1:]:
        own, others = ([row for row in kinds["general"] if (row.kind == kind) == side] for side in (True, False))
        if suffice(own, taught_alone=kind != "long") and suffice(others):
            kinds |= {"general": others, kind: own}
    return kinds


def teaching(kinds: Mapping[Kind, list[Labelled]], kind: Kind) -> list[Labelled]:
    """Short answers teach the detector for long ones. Long ones, whose doubts are many, would dull that for short."""
    return kinds[kind] + kinds["general"] if kind == "long" else kinds[kind]


def _threshold_rows(rows: Sequence[Labelled], fpr: float) -> list[Labelled]:
    """The bound needs independent rows, so each group gives one right answer."""
    right = {row.answer.example.group: row for row in rows if not row.wrong}
    count = max(rows_needed(fpr), math.ceil(_THRESHOLD_SHARE * len(right)))
    if len(right) <= count:
        raise too_few(f"Outside the test part, {len(right)} distinct passages or questions have a right answer", fpr)
    return [right[group] for group in sorted(right, key=position)[:count]]


def too_few(found: str, fpr: float) -> InputError:
    needed = rows_needed(fpr)
    return InputError(
        f"{found}. Bounding false positives by {fpr:g} takes {needed} right answers for the threshold alone, besides "
        f"those for training, and {TEST_SHARE:.0%} of rows are kept for testing: about "
        f"{math.ceil(2 * needed / (1 - TEST_SHARE))} right answers in all. Add rows, or raise --fpr."
    )
