"""Reading many records quickly, by leaving out their conversations and their signals until those are asked for."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import Connection

from guard.audit.chain import Label, from_micros
from guard.audit.schema import entries
from guard.audit.stored import ENTRIES, Step, step_of
from guard.errors import StoreError
from guard.evidence import Decision, Response, Signals


@dataclass
class Outline:
    """One record's answer, decision and steps. Once it is purged, `response` and `decision` are None."""

    id: str
    created_at: datetime
    labels: list[Label]
    steps: list[Step]
    response: Response | None = None
    decision: Decision | None = None
    body: Any = None
    """The entry's content, as plain JSON values."""

    @property
    def conversation_id(self) -> str | None:
        """The caller's id for the conversation, as logged."""
        request = self.body and self.body["evidence"]["request"]
        return request.get("conversation_id") if request else None

    @cached_property
    def signals(self) -> Signals | None:
        """What the signals read."""
        found = self.body and self.body["evidence"]["signals"]
        return Signals.model_validate(found) if found else None


def read_outlines(connection: Connection, ids: Sequence[str]) -> dict[str, Outline]:
    """The outlines of the records with these ids, oldest first."""
    outlines = {}
    steps: dict[str, list[Step]] = defaultdict(list)
    for row in connection.execute(ENTRIES.where(entries.c.subject.in_(ids)).order_by(entries.c.seq)).all():
        if row.kind != "decision":
            steps[row.subject].append(step_of(row))
            continue
        try:
            labels = [(facet, value) for facet, value in json.loads(row.facts)["labels"]]
            outline = Outline(row.subject, from_micros(row.at), labels, steps[row.subject])
            if row.body is not None:
                outline.body = json.loads(row.body)
                outline.response = Response.model_validate(outline.body["evidence"]["response"])
                outline.decision = Decision.model_validate(outline.body["decision"])
        except (ValueError, LookupError, TypeError):
            raise StoreError(f"Record {row.subject} is damaged. Run: guard log verify") from None
        outlines[outline.id] = outline
    return outlines
