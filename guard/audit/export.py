"""Writing records as JSON Lines or CSV, one at a time."""

import csv
import heapq
import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from guard.atomic_files import discard_leftovers, replacing
from guard.audit.printing import printable
from guard.audit.store import Filter, Store
from guard.audit.stored import StoredRecord, UnfinishedStream, last_prompt
from guard.errors import InputError
from guard.evidence import BUILT_IN_FINDINGS

Exported = StoredRecord | UnfinishedStream

COLUMNS = (
    *("id", "created_at", "action", "rules", "signals", "tools", "purged", "policy_digest", "digest"),
    *("conversation_id", "model", *BUILT_IN_FINDINGS, "prompt", "answer", "tool_calls", "steps"),
    *("scores", "reasoning", "unfinished"),
)
# An unfinished stream's line has a record's keys too, so that a reader of records need not know of it.
_UNDECIDED = dict.fromkeys(StoredRecord.model_fields) | {
    "purged": False,
    "unfinished": True,
    **dict.fromkeys(("rules", "signals", "tools", "masked", "steps"), ()),
}
# Also after a semicolon, tab or line break, where a spreadsheet set to another separator would start a cell.
_FORMULA = re.compile(r"""(^|[;\t\n])(?=[ "]{0,64}+[=+\-@＝＋－＠])|^(?=\s)""")


def to_export(store: Store, where: Filter) -> Iterator[Exported]:
    """The matching records, and the streams that released text and have no decision, oldest first."""
    streams = (UnfinishedStream.of(record_id, start) for record_id, start in store.all_unfinished(where))
    with_text = (stream for stream in streams if stream.released)
    return heapq.merge(store.records(where), with_text, key=lambda one: one.created_at)


def write_jsonl(records: Iterable[Exported], file: TextIO) -> int:
    """Whole records with their steps, in ASCII. Gives their number."""
    count = 0
    for record in records:
        line = record.model_dump(mode="json")
        if isinstance(record, UnfinishedStream):
            line = _UNDECIDED | line
        file.write(json.dumps(line, separators=(",", ":")) + "\n")
        count += 1
    return count


def write_csv(records: Iterable[Exported], file: TextIO) -> int:
    """A row a record, for spreadsheets: what could be read as a formula gets an apostrophe in front."""
    writer = csv.DictWriter(file, COLUMNS)
    writer.writeheader()
    count = 0
    for record in records:
        writer.writerow({name: _cell(value) for name, value in _row(record).items()})
        count += 1
    return count


WRITERS = {"jsonl": write_jsonl, "csv": write_csv}


def write_file(store: Store, records: Iterable[Exported], path: Path, kind: str) -> int:
    """Write a file that only its owner can read. It replaces `path` once complete. `kind` is a key of `WRITERS`."""
    path = path.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"{path} is not a file in an existing folder. Name one with --out.")
    if store.database.file and re.sub("-(wal|shm)$", "", str(path)) == str(store.database.file.resolve()):
        raise InputError(f"{path} is the audit store itself. Name another file with --out.")
    started = time.time()
    # Spreadsheets take a CSV file for UTF-8 only if it has a byte order mark.
    encoding = "utf-8-sig" if kind == "csv" else "ascii"
    with replacing(path, private=True) as partial, partial.open("w", encoding=encoding, newline="") as file:
        count = WRITERS[kind](records, file)
        # An export is often followed by a purge, after which it is the only copy.
        file.flush()
        os.fsync(file.fileno())
    discard_leftovers(path, started)
    return count


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    return _FORMULA.sub(r"\1'", printable(value.replace("\r\n", "\n")))


def _row(record: Exported) -> dict[str, object]:
    row: dict[str, object] = {"id": record.id, "created_at": record.created_at.isoformat()}
    if isinstance(record, UnfinishedStream):
        conversation_id = record.request and record.request.conversation_id
        row |= {"conversation_id": conversation_id, "prompt": last_prompt(record.request)}
        return row | {"purged": False, "answer": record.released, "unfinished": True}
    steps = [step.model_dump(mode="json") for step in record.steps if step.kind != "start"]
    row |= {name: getattr(record, name) for name in ("action", "purged", "policy_digest", "digest")}
    row |= {name: " ".join(getattr(record, name)) for name in ("rules", "signals", "tools")}
    row |= {"steps": _json_cell(steps), "unfinished": False}
    evidence = record.evidence
    if evidence is None:
        return row
    response = evidence.response
    calls = [{"name": call.name, "arguments": call.arguments} for call in response.tool_calls]
    row |= {"model": evidence.provenance.model, "prompt": record.prompt}
    row |= {"answer": response.text, "reasoning": response.reasoning, "tool_calls": _json_cell(calls)}
    if evidence.request:
        row["conversation_id"] = evidence.request.conversation_id
    if evidence.signals:
        scores = {name: finding.score for name, finding in evidence.signals.named().items()}
        row |= {name: scores[name] for name in BUILT_IN_FINDINGS}
        row["scores"] = _json_cell(scores)
    return row


def _json_cell(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if value else ""
