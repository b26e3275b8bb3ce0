"""How a new profile did on the rows that were set aside."""

from collections.abc import Sequence
from dataclasses import dataclass

from guard.calibration.hallucination import Labelled
from guard.data.bootstrap import Estimate, measure
from guard.errors import InputError
from guard.signals.profile import Profile
from guard.signals.threshold import Threshold


@dataclass(frozen=True)
class Line:
    """The hallucination signal's figures on the test rows of one source."""

    source: str
    rows: int
    wrong: int
    metrics: dict[str, Estimate]
    """Empty when there are too few right or wrong answers to measure on."""


@dataclass(frozen=True)
class Card:
    """What `guard calibrate` reports of a new profile."""

    model: str
    trained_on: int
    empty_answers: int
    """Left out, since the signal does not apply to them."""
    tested: list[Line]
    thresholds: dict[str, Threshold]


def make_card(profile: Profile, tested: Sequence[Labelled], trained_on: int, empty: int) -> Card:
    """Measure `profile` on the `tested` answers. `trained_on` and `empty` are counts of answers, to report."""
    manifest, scores = profile.manifest, {row: row.score(profile.detectors) for row in tested}

    def line(source: str, rows: Sequence[Labelled]) -> Line:
        wrong, groups = [row.wrong for row in rows], [row.group for row in rows]
        limits = [manifest.threshold(row.kind).value for row in rows]
        try:
            metrics = measure([scores[row] for row in rows], wrong, groups, threshold=limits)
        except InputError:
            metrics = {}
        return Line(source, len(rows), sum(wrong), metrics)

    sources: dict[str, list[Labelled]] = {}
    for row in tested:
        sources.setdefault(row.answer.example.source, []).append(row)
    if len(sources) > 1:
        sources["all together"] = list(tested)
    thresholds = {
        "hallucination": manifest.hallucination,
        **{f"hallucination ({kind})": threshold for kind, threshold in manifest.kinds.items()},
        **{f"injection ({use})": threshold for use, threshold in manifest.injection.items()},
        **{f"concepts.{name}": concept.threshold for name, concept in manifest.concepts.items()},
    }
    return Card(manifest.model, trained_on, empty, [line(*each) for each in sources.items()], thresholds)
