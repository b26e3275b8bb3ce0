"""An index of review cases by rule, signal, tool and conversation, so that a filtered list costs no more than a page.

The index is derived from the cases, and is brought up to date when it is read, so recording a decision pays nothing for
it. Nothing is decided from it. If its rows are deleted, it is built again.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    Select,
    Table,
    Text,
    exists,
    func,
    select,
    tuple_,
)

from guard.audit.approval_state import rules_of
from guard.audit.chain import CaseRow, CaseState, Label, key_text, to_micros
from guard.audit.outlines import Outline, read_outlines
from guard.audit.schema import cases, items, metadata
from guard.audit.store import Store

# One row for each label of each case. The key keeps every list in order; `seq` is the case's latest change.
case_labels = Table(
    "guard_case_labels",
    metadata,
    Column("facet", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("state", Text, primary_key=True),
    Column("urgency", Double, primary_key=True),
    Column("turn", BigInteger, primary_key=True),
    Column("case_id", Text, primary_key=True),
    Column("held", Boolean, nullable=False),
    Column("opened_at", BigInteger, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Index("guard_case_labels_by_case", "case_id"),
    Index("guard_case_labels_by_change", "seq"),
    sqlite_with_rowid=False,
)

_EVERY_CASE: Label = ("all", "")
_ENTRIES_AT_ONCE = 2000
_ORDER = (case_labels.c.urgency, case_labels.c.turn, case_labels.c.case_id)
# Naming every state lets the database find changes through its index by state and entry.
_ANY_STATE = cases.c.state.in_(get_args(CaseState))

ListPosition = tuple[float, int, str]
"""Sorts a case among the others of its list."""


@dataclass(frozen=True)
class CaseFilter:
    """Cases that meet every condition given. A time without a zone is local."""

    rule: str | None = None
    """A rule that opened the case."""
    signal: str | None = None
    """A signal that flagged the case's record."""
    tool: str | None = None
    conversation: str | None = None
    held: bool | None = None
    """Whether the answer or the call was kept back for the verdict."""
    since: datetime | None = None
    """When the case was opened, like `until`, which is exclusive."""
    until: datetime | None = None


def position_of(case: CaseRow, state: str) -> ListPosition:
    """Where a case stands, or would stand, in the list of one state.

    Pending cases: those held first, then by falling risk, then the oldest. Others: the last changed first.
    """
    if state == "pending":
        return -(2 * case.held + case.risk), case.opened_at, case.id
    return 0.0, -case.seq, case.id


class CaseIndex:
    """Finds the ids of cases. Call `catch_up` first, outside any transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def catch_up(self) -> None:
        """Index the cases that were opened or changed since the last time. It writes only if there are any."""
        with self._store.database.read() as connection:
            indexed = connection.scalar(select(func.max(case_labels.c.seq))) or 0
            changes = select(func.min(cases.c.seq), func.max(cases.c.seq)).where(_ANY_STATE, cases.c.seq > indexed)
            first, last = connection.execute(changes).one()
        if first is not None:
            for start in range(first, last + 1, _ENTRIES_AT_ONCE):
                self._index_changes(start, min(last, start + _ENTRIES_AT_ONCE - 1))

    def ids(self, state: CaseState, where: CaseFilter, after: ListPosition | None = None) -> Select[str]:
        """The query for the ids of one list, in order; with `after`, only those past that position."""
        query = select(case_labels.c.case_id).where(*self._conditions(state, where)).order_by(*_ORDER)
        return query.where(tuple_(*_ORDER) > after) if after else query

    def count(self, state: CaseState, where: CaseFilter) -> Select[int]:
        """The query for the length of one list."""
        return select(func.count()).select_from(case_labels).where(*self._conditions(state, where))

    def _conditions(self, state: CaseState, where: CaseFilter) -> list[ColumnElement[bool]]:
        """The label that is likely to be rarest leads the search, and the others are looked up beside it."""
        wanted = [] if where.conversation is None else [self._store.conversation_label(where.conversation)]
        named = {"tool": where.tool, "rule": where.rule, "signal": where.signal}
        wanted += [(facet, key_text(value)) for facet, value in named.items() if value is not None]
        (facet, value), *others = wanted or [_EVERY_CASE]
        own = case_labels.c
        conditions = [own.facet == facet, own.value == value, own.state == state]
        for facet, value in others:
            also = case_labels.alias().c
            same_case = [also[column.name] == column for column in _ORDER]
            conditions.append(exists().where(also.facet == facet, also.value == value, also.state == state, *same_case))
        if where.held is not None:
            conditions.append(own.held == where.held)
        if where.since:
            conditions.append(own.opened_at >= to_micros(where.since))
        if where.until:
            conditions.append(own.opened_at < to_micros(where.until))
        return conditions

    def _index_changes(self, first: int, last: int) -> None:
        """Index the cases whose latest change is one of the entries from `first` to `last`."""
        changed = select(cases).where(_ANY_STATE, cases.c.seq.between(first, last))
        # Reading the records is the slow part, so it is done before the write lock is taken.
        with self._store.database.read() as connection:
            labels = _labels_of(connection, [CaseRow(**row._mapping) for row in connection.execute(changed)])
        if not labels:
            return
        with self._store.database.write() as connection:
            # Read again, so that of two programs that index at once the slower cannot put back an older state.
            present = [CaseRow(**row._mapping) for row in connection.execute(changed)]
            connection.execute(case_labels.delete().where(case_labels.c.case_id.in_([case.id for case in present])))
            # A purge can erase a tool's name, so that too is read under the lock.
            named = select(items.c.id, items.c.tool).where(items.c.id.in_([case.item_id for case in present]))
            tools = {item_id: [("tool", tool)] for item_id, tool in connection.execute(named) if tool is not None}
            rows = [
                _index_row(case, label)
                for case in present
                for label in (*labels[case.id], *tools.get(case.item_id, ()))
            ]
            if rows:
                connection.execute(case_labels.insert(), rows)


def label_values(connection: Connection, facet: str, limit: int = 100) -> list[str]:
    """The rules, signals or tools that any case has, sorted. One seek finds each, however many cases there are."""
    own = case_labels.c
    values: list[str] = []
    while len(values) < limit:
        following = select(func.min(own.value)).where(own.facet == facet, own.value > (values[-1] if values else ""))
        value = connection.scalar(following)
        if value is None:
            break
        values.append(value)
    return values


def _labels_of(connection: Connection, changed: Sequence[CaseRow]) -> dict[str, set[Label]]:
    outlines = read_outlines(connection, list({case.record_id for case in changed}))
    labels: dict[str, set[Label]] = defaultdict(lambda: {_EVERY_CASE})
    for case in changed:
        outline = outlines[case.record_id]
        labels[case.id] |= {label for label in outline.labels if label[0] in ("signal", "conversation")}
        labels[case.id] |= _rule_labels(case, outline)
    return labels


def _rule_labels(case: CaseRow, outline: Outline) -> set[Label]:
    """The case's own rules. After a purge, only those of the whole record are known."""
    if outline.decision is None:
        return {label for label in outline.labels if label[0] == "rule"}
    return {("rule", key_text(rule.name)) for rule in rules_of(case, outline.decision, outline.steps)}


def _index_row(case: CaseRow, label: Label) -> dict[str, Any]:
    urgency, turn, case_id = position_of(case, case.state)
    key = {"facet": label[0], "value": label[1], "state": case.state, "urgency": urgency, "turn": turn}
    return key | {"case_id": case_id, "held": case.held, "opened_at": case.opened_at, "seq": case.seq}
