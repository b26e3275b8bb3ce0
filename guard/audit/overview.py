"""Figures about the log as a whole, counted from its labels, so purged records are included."""

from collections import defaultdict
from datetime import UTC, date, datetime

from sqlalchemy import BigInteger, func, literal_column, select

from guard.audit.chain import from_micros, to_micros
from guard.audit.schema import cases, items, labels
from guard.audit.store import Store
from guard.evidence import ACTIONS, Action, Record

_DAY = 86_400_000_000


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
    days: dict[date, dict[Action, int]]
    """Records by action on each of the last 30 days, in UTC, that has any."""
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
    day = labels.c.at // literal_column(str(_DAY), BigInteger)
    start = max((to_micros(datetime.now(UTC)) // _DAY - 29) * _DAY, to_micros(since) if since else 0)
    daily = select(day, value, func.count()).where(facet == "action", value.in_(ACTIONS), labels.c.at >= start)
    days: dict[date, dict[Action, int]] = defaultdict(lambda: dict.fromkeys(ACTIONS, 0))
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    with store.database.read() as connection:
        for kind, name, count in connection.execute(query.group_by(facet, value)):
            counts[kind][name] = count
        for number, action, count in connection.execute(daily.group_by(day, value).order_by(day)):
            days[from_micros(number * _DAY).date()][action] = count
        pending, held, oldest = connection.execute(waiting.where(cases.c.state == "pending")).one()
        unknown = connection.execute(select(func.count()).where(items.c.state == "claimed")).scalar_one()
    records = sum(counts["action"].values())
    marks = {
        name: (counts["right"].get(name, 0), counts["wrong"].get(name, 0)) for name in counts["right"] | counts["wrong"]
    }
    return Overview(
        records=records,
        days=days,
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
