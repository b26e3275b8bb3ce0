"""How a new profile did on the rows that were set aside."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from guard.data.bootstrap import Estimate, measure
from guard.errors import InputError
from guard.evidence import Finding
from guard.signals.labelled import Labelled
from guard.signals.profile import Profile
from guard.signals.threshold import Threshold


@dataclass(frozen=True)
class Line:
    """One signal's figures on the test rows of one source."""

    signal: str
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


def make_card(
    profile: Profile, tested: Sequence[Labelled], findings: Mapping[str, Sequence[Finding]], trained_on: int, empty: int
) -> Card:
    """Measure each signal by its `findings` for the `tested` answers. `trained_on` and `empty` are counts to report."""
    manifest, lines = profile.manifest, []
    for signal, own in findings.items():
        scored = [(row, finding) for row, finding in zip(tested, own, strict=True) if finding.status == "ok"]
        sources: dict[str, list[tuple[Labelled, Finding]]] = {}
        for pair in scored:
            sources.setdefault(pair[0].answer.example.source, []).append(pair)
        if len(sources) > 1:
            sources["all together"] = scored
        lines += [_line(signal, source, pairs) for source, pairs in sources.items()]
    thresholds = {
        "hallucination": manifest.hallucination,
        **{f"hallucination ({kind})": threshold for kind, threshold in manifest.kinds.items()},
        **{f"injection ({use})": threshold for use, threshold in manifest.injection.items()},
        **{f"concepts.{name}": concept.threshold for name, concept in manifest.concepts.items()},
        **manifest.custom,
    }
    return Card(manifest.model, trained_on, empty, lines, thresholds)


def _line(signal: str, source: str, scored: Sequence[tuple[Labelled, Finding]]) -> Line:
    wrong, groups = [row.wrong for row, _ in scored], [row.group for row, _ in scored]
    scores, limits = [one.score or 0.0 for _, one in scored], [one.threshold or 0.0 for _, one in scored]
    try:
        metrics = measure(scores, wrong, groups, threshold=limits)
    except InputError:
        metrics = {}
    return Line(signal, source, len(scored), sum(wrong), metrics)
