"""The calls that count against limits. A purge leaves them, so they hold keys only as keyed digests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, Literal

from sqlalchemy import Connection, Select, bindparam, exists, func, select

from guard.audit.chain import TEXT, KeyedDigest, Writer
from guard.audit.schema import cases, items, limit_counts

CountState = Literal["released", "held", "over"]
"""A `released` call counts, whatever becomes of it. The others count while they are neither held nor refused.

A `held` one fitted when it was held, and is checked again before it runs. One that is `over` is known not to fit.
"""


@dataclass(frozen=True)
class CountRow:
    """One call under one limit."""

    id: str
    call_id: str
    key_digest: str
    """Of the limit's name and the call's key."""
    state: CountState
    at: int
    amount: str
    """A decimal number, as text so that it stays exact."""


def _queries() -> tuple[Select[Any, Any], Select[Any, Any], Select[Any, Any], Select[Any]]:
    counts, earlier = limit_counts.c, items.alias().c
    # As an expression, the state cannot lead SQLite to an index by state, which would read the whole queue.
    state = cases.c.state + ""
    is_waiting = exists().where(
        earlier.record_id == items.c.record_id,
        earlier.position.between(TEXT + 1, items.c.position),
        cases.c.id == earlier.case_id,
        cases.c.held,
        state == "pending",
    )
    approved = (cases.c.record_id == items.c.record_id, state == "approved", cases.c.decided_at > bindparam("since"))
    is_approved_since = exists().where(cases.c.held, *approved)
    is_recent = counts.at > bindparam("since")

    amounts = select(counts.amount, func.count()).group_by(counts.amount)
    amounts = amounts.where(counts.key_digest == bindparam("key_digest"), counts.id != bindparam("own"))
    released = amounts.where(counts.state == "released", is_recent)
    once_held = amounts.join(items, items.c.id == counts.call_id).where(
        counts.state.in_(["held", "over"]),
        items.c.state.not_in(["blocked", "cancelled"]),
        (items.c.state != "ready") | ~is_waiting,
        is_recent | is_approved_since,
    )
    checked = once_held.where((counts.state == "over") | (items.c.state != "ready"))
    return released, once_held, checked, select(items.c.id).where(items.c.id == bindparam("call"), is_approved_since)


_RELEASED, _ONCE_HELD, _ONCE_HELD_AND_CHECKED, _APPROVED_SINCE = _queries()


def counted_amounts(
    connection: Connection, key_digest: str, since: int, own_id: str, *, with_unchecked: bool
) -> Iterator[tuple[Decimal, int]]:
    """Each amount that counts under a key, with the number of its calls.

    Args:
        since: Only calls that were released or approved after this time, in microseconds.
        own_id: A row to leave out.
        with_unchecked: Whether to count approved calls that are still to be checked against the limit again.
    """
    for query in (_RELEASED, _ONCE_HELD if with_unchecked else _ONCE_HELD_AND_CHECKED):
        for amount, calls in connection.execute(query, {"key_digest": key_digest, "since": since, "own": own_id}):
            yield Decimal(amount), calls


def stored_count(connection: Connection, row_id: str) -> CountRow | None:
    """The row with this id, if there is one."""
    row = connection.execute(select(limit_counts).where(limit_counts.c.id == row_id)).first()
    return CountRow(*row[:-1]) if row else None


def is_approved_since(connection: Connection, row: CountRow) -> bool:
    """Whether a hold in the call's record was approved after the row was written."""
    return connection.scalar(_APPROVED_SINCE, {"call": row.call_id, "since": row.at}) is not None


def save_counts(writer: Writer, rows: Sequence[CountRow]) -> None:
    """Add or replace rows, with an entry in the chain that vouches for them."""
    if not rows:
        return
    values = [asdict(row) for row in rows]
    seq = writer.append("counted", "limits", {"counts": {row["id"]: row_digest(writer.digest, row) for row in values}})
    writer.connection.execute(limit_counts.delete().where(limit_counts.c.id.in_([row.id for row in rows])))
    writer.connection.execute(limit_counts.insert(), [row | {"seq": seq} for row in values])


def row_digest(digest: KeyedDigest, row: Mapping[str, Any]) -> str:
    """What the chain holds of a row."""
    return digest("count", [str(value) for name, value in row.items() if name != "seq"])[:32]
