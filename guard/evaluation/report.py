"""The files that a run leaves: its figures, its cases, and a page that needs nothing else to be read."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from guard.atomic_files import replacing
from guard.errors import InputError
from guard.evaluation import tables
from guard.evaluation.cells import is_missed
from guard.evaluation.pages import render
from guard.evaluation.results import ALL, Results, ScoredCase, SetFigures

_CURVES = 6
_EXAMPLES = 5
_BINS = 10


def check_destination(folder: Path, suite: str, against: Path | None) -> None:
    """Refuse a run whose results would replace anything but earlier results, or those it is compared `against`."""
    path = _results_path(folder, suite)
    if (against and against.resolve() == path.resolve()) or _holds_something_else(path):
        raise InputError(f"This run's results would overwrite {path}. Give --out another folder.")


def write_results(results: Results, folder: Path) -> list[Path]:
    """Write the figures, the page and the cases, and give their paths. Only the owner can read the last two."""
    figures = _results_path(folder, results.suite)
    quoting = {figures.with_suffix(".html"): page(results)}
    if results.cases:
        lines = (json.dumps(asdict(case) | {"missed": is_missed(case)}) + "\n" for case in results.cases)
        quoting[figures.with_suffix(".cases.jsonl")] = "".join(lines)
    if results.run_outcomes:
        lines = (json.dumps(asdict(outcome)) + "\n" for outcome in results.run_outcomes)
        quoting[figures.with_suffix(".cases.jsonl")] = "".join(lines)
    for path, text in {figures: results.to_json(), **quoting}.items():
        with replacing(path, private=path in quoting) as temporary:
            temporary.write_bytes(text.encode(errors="backslashreplace"))
    return [figures, *quoting]


def page(results: Results) -> str:
    """The report as one HTML page that loads nothing else."""
    sections = [_section(results, cell) for cell in results.cells]
    return render("evaluation.html", results=results, sections=sections, tables=tables)


def _results_path(folder: Path, suite: str) -> Path:
    return folder / f"{suite}.json"


def _holds_something_else(path: Path) -> bool:
    # A shell makes an empty file for `--json > NAME.json`.
    if path.is_file() and path.stat().st_size:
        try:
            Results.load(path)
        except InputError:
            return True
    return False


def _section(results: Results, cell: SetFigures) -> dict[str, Any]:
    cases = [case for case in results.cases if cell.name in (ALL, case.set) and case.scores]
    lead = next(iter(cases[0].scores)) if cases else ""
    ranked = sorted(cases, key=lambda case: case.scores[lead])
    word = results.positive.capitalize()
    negatives = [case for case in reversed(ranked) if not case.positive]
    examples = {
        f"Worst misses: {results.positive}, with the lowest scores": [case for case in ranked if case.positive],
        f"Worst false alarms: not {results.positive}, with the highest scores": negatives,
        f"{word}, and passed by every signal and rule": [case for case in reversed(ranked) if is_missed(case)],
    }
    others = sorted(list(cell.methods)[1:], key=lambda name: -cell.methods[name].metrics["auroc"].value)
    drawn = [lead, *others][:_CURVES] if cell.methods else []
    calibrated = bool(drawn) and "calibration_error" in cell.methods[lead].metrics
    return {
        "cell": cell,
        "lead": lead,
        "curves": {name: _roc(cases, name) for name in drawn},
        "bins": _calibration(cases, lead) if calibrated else [],
        "examples": {title: own[:_EXAMPLES] for title, own in examples.items() if own},
    }


def _roc(cases: Sequence[ScoredCase], method: str) -> str:
    fpr, recall, _ = roc_curve([case.positive for case in cases], [case.scores[method] for case in cases])
    return _points(zip(fpr, recall, strict=True))


def _points(points: Iterable[tuple[float, float]]) -> str:
    """In a plot that is 200 units square."""
    return " ".join(dict.fromkeys(f"{200 * x:.0f},{200 * (1 - y):.0f}" for x, y in points))


def _calibration(cases: Sequence[ScoredCase], method: str) -> list[tuple[float, float, int]]:
    """The mean score, the share of positives and the rows of each bin that has any."""
    scores, positive = np.array([[case.scores[method], case.positive] for case in cases]).T
    bins = np.minimum(scores * _BINS, _BINS - 1).astype(int)
    return [(scores[bins == b].mean(), positive[bins == b].mean(), int((bins == b).sum())) for b in np.unique(bins)]
