"""How a new profile did on the rows that were set aside."""

from collections.abc import Sequence
from dataclasses import dataclass

from guard.data.bootstrap import Estimate, measure
from guard.data.examples import Example
from guard.errors import InputError
from guard.signals.profile import Manifest
from guard.signals.threshold import Threshold


@dataclass(frozen=True)
class Line:
    source: str
    rows: int
    wrong: int
    metrics: dict[str, Estimate]
    """Empty when there are too few right or wrong answers to measure on."""


@dataclass(frozen=True)
class Card:
    model: str
    trained_on: int
    empty_answers: int
    """Left out, since the signal does not apply to them."""
    tested: list[Line]
    thresholds: dict[str, Threshold]


def make_card(manifest: Manifest, tested: Sequence[tuple[Example, float, bool]], trained_on: int, empty: int) -> Card:
    """`tested` holds each set-aside example with its answer's score and label."""
    sources: dict[str, list[tuple[Example, float, bool]]] = {}
    for row in tested:
        sources.setdefault(row[0].source, []).append(row)
    if len(sources) > 1:
        sources["all together"] = list(tested)
    thresholds = {
        "hallucination": manifest.hallucination,
        **{f"injection ({use})": threshold for use, threshold in manifest.injection.items()},
        **{f"concepts.{name}": concept.threshold for name, concept in manifest.concepts.items()},
    }
    lines = [_line(source, rows, manifest.hallucination.value) for source, rows in sources.items()]
    return Card(manifest.model, trained_on, empty, lines, thresholds)


def _line(source: str, rows: Sequence[tuple[Example, float, bool]], threshold: float) -> Line:
    examples, scores, wrong = zip(*rows, strict=True)
    try:
        metrics = measure(scores, wrong, [example.group for example in examples], threshold=threshold)
    except InputError:
        metrics = {}
    return Line(source, len(rows), sum(wrong), metrics)
