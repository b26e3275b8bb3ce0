"""From labelled answers to the hallucination signal's detectors and thresholds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from guard.calibration.answers import ExampleAnswer
from guard.calibration.detector import MAX_ROWS, fit_detector
from guard.data.entailment import Entailment
from guard.data.labellers import AskJudge, label_response, without_reasoning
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
    """An answer, and whether it is wrong."""

    answer: ExampleAnswer
    wrong: bool

    @classmethod
    def of(cls, answer: ExampleAnswer, nli: Entailment | None = None, judge: AskJudge | None = None) -> "Labelled":
        """Label an answer by its example's labeller, which may need `nli` or `judge`."""
        return cls(answer, label_response(answer.example, answer.response, nli=nli, judge=judge))

    @property
    def group(self) -> str:
        """Its passage or question. Answers that share one stay on the same side of every split."""
        return self.answer.example.group

    @property
    def empty(self) -> bool:
        """Whether it has neither text nor a call to score. Reasoning alone is no answer."""
        return not without_reasoning(self.answer.response).strip()

    @cached_property
    def tokens(self) -> AnswerTokens:
        """What the detectors read of each of its tokens."""
        return AnswerTokens.of(self.answer.reading, self.answer.prompt, self.answer.written)

    @property
    def kind(self) -> Kind:
        """Which of a profile's detectors is meant for it."""
        return self.tokens.kind

    def score(self, detectors: Detectors) -> float:
        """The probability that it is wrong, by these detectors."""
        return detectors.score(self.answer.reading, self.answer.prompt, self.answer.written)

    def signal(self, profile: Profile) -> Hallucination:
        """Its hallucination finding under `profile`, as a live guard gives it."""
        answer = self.answer
        return profile.hallucinations([Read(answer.reading, answer.prompt, answer.written, answer.response)])[0]


@dataclass(frozen=True)
class Fitted:
    """The hallucination signal's part of a new profile."""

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
    """Train a detector for each kind of answer, and set its threshold to a false-positive rate of `fpr`.

    Only the `fair` rows, which are a random draw from the traffic, set a threshold. `weights` says how much traffic
    each row stands for. `made` are further answers to some of the rows: they are trained on, and stand for no traffic.
    """
    kinds = by_kind(rows, fair, rows_needed(fpr))
    fits, negatives, set_aside = {}, {}, []
    for kind, own in kinds.items():
        negatives[kind] = _threshold_rows([row for row in own if fair(row)], fpr)
        # Groups with no right answer leave training too, in the same proportion, or it would overrate the share wrong.
        last = max(position(row.group) for row in negatives[kind])
        set_aside += [row for row in own if position(row.group) <= last]
        training = [row for row in teaching(kinds, kind) if position(row.group) > last]
        known = {(row.group, row.kind) for row in training}
        extra = [row for row in made if (row.group, row.kind) in known]
        del extra[max(0, MAX_ROWS - len(training)) :]
        stands_for = [*weights(training), *[0] * len(extra)]
        taught = training + extra
        fits[kind] = fit_detector([row.answer for row in taught], [row.wrong for row in taught], stands_for)
    detectors, thresholds = Detectors(fits), {}
    for kind, own in negatives.items():
        sources = ", ".join(sorted({row.answer.example.source for row in own}))
        thresholds[kind] = Threshold.bounding([row.score(detectors) for row in own], fpr, f"right answers to {sources}")
    return Fitted(detectors, {"hallucination": thresholds.pop("general"), "kinds": thresholds}, set_aside)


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


def _threshold_rows(rows: Sequence[Labelled], fpr: float) -> list[Labelled]:
    """The bound needs independent rows, so each group gives one right answer."""
    right = {row.group: row for row in rows if not row.wrong}
    count = max(rows_needed(fpr), math.ceil(_THRESHOLD_SHARE * len(right)))
    if len(right) <= count:
        raise too_few(f"Outside the test part, {len(right)} distinct passages or questions have a right answer", fpr)
    return [right[group] for group in sorted(right, key=position)[:count]]


def too_few(found: str, fpr: float) -> InputError:
    """The error for data that cannot bound false positives by `fpr`. `found` says what there was."""
    needed = rows_needed(fpr)
    return InputError(
        f"{found}. Bounding false positives by {fpr:g} takes {needed} right answers for the threshold alone, besides "
        f"those for training, and {TEST_SHARE:.0%} of rows are kept for testing: about "
        f"{math.ceil(2 * needed / (1 - TEST_SHARE))} right answers in all. Add rows, or raise --fpr."
    )
