"""Writing records as JSON Lines or CSV, one at a time."""

import csv
import json
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from guard.atomic_files import discard_drafts, replacing
from guard.audit.printing import printable
from guard.audit.store import Store
from guard.audit.stored import StoredRecord
from guard.errors import InputError

COLUMNS = (
    *("id", "created_at", "action", "rules", "signals", "tools", "purged", "policy_digest", "digest"),
    *("conversation_id", "model", "hallucination", "injection", "prompt", "answer", "tool_calls", "steps"),
)
# Also after a semicolon, tab or line break, where a spreadsheet set to another separator would start a cell.
_FORMULA = re.compile(r"""(^|[;\t\n])(?=[ "]{0,64}+[=+\-@＝＋－＠])|^(?=\s)""")


def write_jsonl(records: Iterable[StoredRecord], file: TextIO) -> int:
    """Whole records with their steps, in ASCII. Gives their number."""
    count = 0
    for record in records:
        file.write(json.dumps(record.model_dump(mode="json"), separators=(",", ":")) + "\n")
        count += 1
    return count


def write_csv(records: Iterable[StoredRecord], file: TextIO) -> int:
    """A row a record, for spreadsheets: what could be read as a formula gets an apostrophe in front."""
    writer = csv.DictWriter(file, COLUMNS)
    writer.writeheader()
    count = 0
    for record in records:
        writer.writerow({name: _cell(value) for name, value in _row(record).items()})
        count += 1
    return count


WRITERS = {"jsonl": write_jsonl, "csv": write_csv}


def write_file(store: Store, records: Iterable[StoredRecord], path: Path, kind: str) -> int:
    """Write a file that only its owner can read. It replaces `path` once it is complete."""
    path = path.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"{path} is not a file in an existing folder. Name one with --out.")
    if store.database.file and re.sub("-(wal|shm)$", "", str(path)) == str(store.database.file.resolve()):
        raise InputError(f"{path} is the audit store itself. Name another file with --out.")
    started = time.time()
    # Spreadsheets take a CSV file for UTF-8 only if it has a byte order mark.
    encoding = "utf-8-sig" if kind == "csv" else "ascii"
    with replacing(path, private=True) as draft, draft.open("w", encoding=encoding, newline="") as file:
        count = WRITERS[kind](records, file)
        # An export is often followed by a purge, after which it is the only copy.
        file.flush()
        os.fsync(file.fileno())
    discard_drafts(path, started)
    return count


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    return _FORMULA.sub(r"\1'", printable(value.replace("\r\n", "\n")))


def _row(record: StoredRecord) -> dict[str, object]:
    steps = [step.model_dump(mode="json") for step in record.steps if step.kind != "start"]
    row: dict[str, object] = {
        name: getattr(record, name) for name in ("id", "action", "purged", "policy_digest", "digest")
    }
    row |= {name: " ".join(getattr(record, name)) for name in ("rules", "signals", "tools")}
    row |= {
        "created_at": record.created_at.isoformat(),
        "steps": json.dumps(steps, ensure_ascii=False) if steps else "",
    }
    if (evidence := record.evidence) is None:
        return row
    calls = [{"name": call.name, "arguments": call.arguments} for call in evidence.response.tool_calls]
    row |= {"model": evidence.provenance.model, "answer": evidence.response.text, "prompt": record.prompt}
    row |= {"tool_calls": json.dumps(calls, ensure_ascii=False) if calls else ""}
    if evidence.request:
        row["conversation_id"] = evidence.request.conversation_id
    if signals := evidence.signals:
        row |= {"hallucination": signals.hallucination.score, "injection": signals.injection.score}
    return row
