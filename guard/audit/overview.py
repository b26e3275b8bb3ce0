"""Figures about the log as a whole, counted from its labels, so purged records are included."""

from collections import defaultdict
from datetime import UTC, datetime

from sqlalchemy import func, select

from guard.audit.chain import from_micros, to_micros
from guard.audit.schema import cases, items, labels
from guard.audit.store import Store
from guard.evidence import ACTIONS, Action, Record


class Escalation(Record):
    records: int
    rate: float
    """Of all records in the period."""


class Agreement(Record):
    """Reviewers see a biased sample, so this is no estimate of a signal's accuracy on all traffic."""

    right: int
    wrong: int
    rate: float


class Overview(Record):
    records: int
    actions: dict[Action, int]
    rules: dict[str, Escalation]
    """Most frequent first."""
    agreement: dict[str, Agreement]
    pending: int
    """Now, like the figures below, whatever the period."""
    held: int
    unknown: int
    """Claims with no outcome."""
    oldest_seconds: float | None
    """The age of the oldest pending case."""


def overview(store: Store, since: datetime | None = None) -> Overview:
    facet, value = labels.c.facet, labels.c.value
    query = select(facet, value, func.count()).where(facet.in_(("action", "rule", "right", "wrong")))
    if since:
        query = query.where(labels.c.at >= to_micros(since))
    waiting = select(func.count(), func.count().filter(cases.c.held), func.min(cases.c.opened_at))
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    with store.database.read() as connection:
        for kind, name, count in connection.execute(query.group_by(facet, value)):
            counts[kind][name] = count
        pending, held, oldest = connection.execute(waiting.where(cases.c.state == "pending")).one()
        unknown = connection.execute(select(func.count()).where(items.c.state == "claimed")).scalar_one()
    records = sum(counts["action"].values())
    marks = {
        name: (counts["right"].get(name, 0), counts["wrong"].get(name, 0)) for name in counts["right"] | counts["wrong"]
    }
    return Overview(
        records=records,
        actions={action: counts["action"].get(action, 0) for action in ACTIONS},
        rules={
            name: Escalation(records=count, rate=count / records)
            for name, count in sorted(counts["rule"].items(), key=lambda pair: -pair[1])
        },
        agreement={
            name: Agreement(right=right, wrong=wrong, rate=right / (right + wrong))
            for name, (right, wrong) in sorted(marks.items())
        },
        pending=pending,
        held=held,
        unknown=unknown,
        oldest_seconds=None if oldest is None else (datetime.now(UTC) - from_micros(oldest)).total_seconds(),
    )
