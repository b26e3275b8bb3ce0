"""Figures about the log as a whole, counted from its labels, so purged records are included."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime

from sqlalchemy import BigInteger, Connection, func, literal_column, select

from guard.audit.chain import from_micros, to_micros
from guard.audit.schema import cases, entries, items, labels
from guard.audit.store import Store
from guard.evidence import ACTIONS, Action, Record

_DAY_MICROS = 86_400_000_000


class Escalation(Record):
    """How often one rule matched."""

    records: int
    rate: float
    """Of all records in the period."""


class Agreement(Record):
    """For how many answers reviewers marked one signal right, and wrong.

    An answer counts once, by its latest mark, however many cases it has. Reviewers see a biased sample, so this is no
    estimate of a signal's accuracy on all traffic.
    """

    right: int
    wrong: int
    rate: float


class Overview(Record):
    """The volume and the escalations of a period, and the state of the queue now."""

    records: int
    actions: dict[Action, int]
    days: dict[date, dict[Action, int]]
    """Records by action on each day of the period, in UTC, that has any. They add up to `records`."""
    rules: dict[str, Escalation]
    """Most frequent first."""
    agreement: dict[str, Agreement]
    """By signal."""
    pending: int
    """Now, like the figures below, whatever the period."""
    held: int
    unknown: int
    """Claims with no outcome."""
    oldest_seconds: float | None
    """The age of the oldest pending case."""


def overview(store: Store, since: datetime | None = None) -> Overview:
    """Count what the store recorded from `since` on, or ever."""
    start = to_micros(since) if since else 0
    waiting = select(func.count(), func.count().filter(cases.c.held), func.min(cases.c.opened_at))
    by_rule = select(labels.c.value, func.count()).where(labels.c.facet == "rule", labels.c.at >= start)
    with store.database.read() as connection:
        days = _days(connection, start)
        rules = connection.execute(by_rule.group_by(labels.c.value).order_by(func.count().desc())).all()
        agreement = _agreement(connection, start)
        pending, held, oldest = connection.execute(waiting.where(cases.c.state == "pending")).one()
        unknown = connection.execute(select(func.count()).where(items.c.state == "claimed")).scalar_one()
    actions = {action: sum(day[action] for day in days.values()) for action in ACTIONS}
    records = sum(actions.values())
    return Overview(
        records=records,
        days=days,
        actions=actions,
        rules={name: Escalation(records=count, rate=count / records) for name, count in rules},
        agreement=agreement,
        pending=pending,
        held=held,
        unknown=unknown,
        oldest_seconds=None if oldest is None else (datetime.now(UTC) - from_micros(oldest)).total_seconds(),
    )


def _days(connection: Connection, start: int) -> dict[date, dict[Action, int]]:
    day = labels.c.at // literal_column(str(_DAY_MICROS), BigInteger)
    query = select(day, labels.c.value, func.count()).group_by(day, labels.c.value).order_by(day)
    query = query.where(labels.c.facet == "action", labels.c.value.in_(ACTIONS), labels.c.at >= start)
    days: dict[date, dict[Action, int]] = defaultdict(lambda: dict.fromkeys(ACTIONS, 0))
    for number, action, count in connection.execute(query):
        days[from_micros(number * _DAY_MICROS).date()][action] = count
    return days


def _agreement(connection: Connection, start: int) -> dict[str, Agreement]:
    query = select(entries.c.subject, labels.c.value, labels.c.facet).join(entries, entries.c.seq == labels.c.seq)
    query = query.where(labels.c.facet.in_(("right", "wrong")), labels.c.at >= start).order_by(labels.c.seq)
    latest = {(record_id, signal): mark for record_id, signal, mark in connection.execute(query)}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for (_, signal), mark in latest.items():
        counts[signal][mark] += 1
    return {
        signal: Agreement(right=marks["right"], wrong=marks["wrong"], rate=marks["right"] / marks.total())
        for signal, marks in sorted(counts.items())
    }
