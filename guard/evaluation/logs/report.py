"""The files that an audit leaves: its summary, a line for each turn, and a page that loads nothing else."""

import json
from collections.abc import Sequence
from pathlib import Path

from guard.atomic_files import replacing
from guard.errors import InputError
from guard.evaluation.logs.summary import LogSummary, TurnLine
from guard.evaluation.pages import Table, render
from guard.evidence import ACTIONS

_FILE_NAMES = ("audit.json", "audit.html", "audit.turns.jsonl")
_SIGNAL_OUTCOMES = {
    "flagged": "Flagged",
    "ok": "Not flagged",
    "not_applicable": "Nothing to read",
    "unavailable": "Unavailable",
    "error": "Failed",
}


def report_paths(folder: Path) -> list[Path]:
    """Where the report will go. A folder in which it would replace anything but an earlier report is refused."""
    paths = [folder / name for name in _FILE_NAMES]
    summary = paths[0]
    # A shell makes an empty file for `--json > audit.json`.
    taken = [path for path in paths if path.exists() and path.stat().st_size]
    if taken and not (summary.is_file() and _is_summary(summary)):
        raise InputError(f"The report would overwrite {taken[0]}. Give --out another folder.")
    return paths


def write_report(summary: LogSummary, lines: Sequence[TurnLine], paths: Sequence[Path]) -> None:
    """Write the three files, which only their owner can read."""
    texts = (
        summary.model_dump_json(indent=1) + "\n",
        render("audit.html", summary=summary, tables=summary_tables(summary), json=json),
        "".join(line.model_dump_json() + "\n" for line in lines),
    )
    for path, text in zip(paths, texts, strict=True):
        with replacing(path, private=True) as temporary:
            temporary.write_text(text, "utf-8")


def summary_tables(summary: LogSummary) -> list[Table]:
    """The figures as tables, for the terminal and the page alike."""

    def shares(counts: Sequence[tuple[str, int]]) -> list[list[str]]:
        return [[name, f"{count:,}", f"{count / summary.turns:.1%}"] for name, count in counts]

    actions: list[tuple[str, int]] = list(summary.actions.items())
    if summary.redacted:
        actions.append(("of these, redacted", summary.redacted))
    calls = [[tool, *(f"{count:,}" for count in counts.values())] for tool, counts in summary.tools.items()]
    signals = [
        [name, *(f"{found.get(outcome, 0):,}" for outcome in _SIGNAL_OUTCOMES)]
        for name, found in summary.signals.items()
    ]
    return [
        Table("What the policy would have done", ["Action", "Turns", "Share"], shares(actions)),
        Table("Rules that matched", ["Rule", "Turns", "Share"], shares(list(summary.rules.items()))),
        Table("Calls", ["Tool", *map(str.capitalize, ACTIONS)], calls),
        Table("Signals", ["Signal", *_SIGNAL_OUTCOMES.values()], signals),
    ]


def _is_summary(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"audit_format"' in file.read(40)
