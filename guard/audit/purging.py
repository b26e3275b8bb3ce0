"""Erasing the content of records while the chain stays verifiable, and saying where any of their text remains."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, select

from guard.audit import bodies, parts, pieces, schema
from guard.audit.approval_state import ApprovalState
from guard.audit.case_index import case_labels
from guard.audit.chain import PURGED_TOOL, TEXT, Writer, key_text
from guard.audit.copies import CopySearch
from guard.audit.database import pages_of
from guard.audit.recording import is_made_up
from guard.audit.reviews import reviewer_name
from guard.audit.schema import cases, contents, entries, items, payloads, repeats
from guard.audit.scrubbing import scrub
from guard.audit.store import Filter, Store
from guard.audit.stored import ENTRIES, content_of
from guard.errors import InputError, StoreError
from guard.evidence import Record

_BATCH = 200
_SCAN = 2000


class Purged(Record):
    """What a purge erased, and where the chosen records' text still is."""

    records: int
    skipped: int
    """Records left whole because they have an open case."""
    skipped_ids: tuple[str, ...] = ()
    copies: tuple[str, ...] = ()
    """Other records that hold some of the text, such as later turns."""
    names_in_chain: tuple[str, ...] = ()
    """Records of format 1 whose entry holds, for good, a tool name that the model made up."""
    is_complete: bool = True
    """Whether the text is gone, so that the three lists are empty."""


def purge(
    store: Store,
    ids: Sequence[str] = (),
    *,
    by: str,
    before: datetime | None = None,
    conversation: str | None = None,
    force: bool = False,
) -> Purged:
    """Erase the records named in `ids`, or those older than `before`, of one `conversation`, or both.

    Check `is_complete` in the result. Raises `StoreError` if erased bytes stay on disk. An interrupted or incomplete
    purge is finished by running it again.

    Args:
        by: the person's name, for the log.
        force: also erase a record with a pending case, an unused approval or a claim with no outcome. The first two
            are cancelled.
    """
    if bool(ids) == (before is not None or conversation is not None):
        raise InputError("Say what to purge: either record ids, or --before, --conversation or both.")
    by = reviewer_name(by)
    chosen = _existing(store, ids) if ids else _matching(store, before, conversation)
    by_age_alone = not ids and conversation is None
    holders = _holders(store, chosen, anywhere=not by_age_alone)
    erased = 0
    skipped: list[str] = []
    in_chain: list[str] = []
    for batch in _batches(chosen):
        with store.writing() as writer:
            still_open = set() if force else _open(writer.connection, batch)
            erasable = [record_id for record_id in batch if record_id not in still_open]
            in_chain += _note_remains(writer, erasable, holders)
            erased += _erase(writer, erasable, by)
        skipped += [record_id for record_id in batch if record_id in still_open]
    with store.database.write() as connection:
        _delete_unused_parts(connection)
    place = scrub(store.database)
    if place:
        raise StoreError(f"The records are purged, but their bytes are still on disk, {place}.")
    copies, ever_in_chain = _remains(store, chosen)
    # A regular purge by age meets the same old records each time, and must not fail for good over them.
    in_chain = in_chain if by_age_alone else ever_in_chain
    return Purged(
        records=erased,
        skipped=len(skipped),
        skipped_ids=tuple(skipped),
        copies=tuple(copies),
        names_in_chain=tuple(in_chain),
        is_complete=not (skipped or copies or in_chain),
    )


def _batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    for start in range(0, len(ids), _BATCH):
        yield ids[start : start + _BATCH]


def _existing(store: Store, ids: Sequence[str]) -> list[str]:
    with store.database.read() as connection:
        for record_id in ids:
            kinds = connection.scalars(select(entries.c.kind).where(entries.c.subject == key_text(record_id))).all()
            if not {"start", "decision"} & set(kinds):
                raise InputError(f"There is no record {record_id!r} in {store.url}, so nothing was purged.")
    return list(dict.fromkeys(ids))


def _matching(store: Store, before: datetime | None, conversation: str | None) -> list[str]:
    where = Filter(until=before, conversation=conversation)
    # Streams first: one that is decided between the two searches is then found by at least one.
    pages = [*store.pages(where, unfinished=True), *store.pages(where)]
    return list(dict.fromkeys(record_id for page in pages for record_id in page))


def _with_content(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Those of these records of which anything can still be erased."""
    whole = select(entries.c.subject).join(contents, contents.c.seq == entries.c.seq)
    found = set(connection.scalars(whole.where(entries.c.subject.in_(ids), contents.c.purged_by.is_(None))))
    for table in (payloads, schema.streams):
        found.update(connection.scalars(select(table.c.record_id).where(table.c.record_id.in_(ids))))
    return found


def _holders(store: Store, ids: Sequence[str], *, anywhere: bool) -> dict[str, list[str]]:
    search = CopySearch(anywhere=anywhere)
    with store.database.read() as connection:
        for batch in _batches(ids):
            for record_id in _with_content(connection, batch):
                search.add(connection, record_id)
        return search.holders(connection)


def _open(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Those of these records that wait for a verdict, an outcome, or someone to fetch what was approved."""
    handed_over = set()
    steps = select(entries.c.kind, entries.c.facts).where(entries.c.subject.in_(ids))
    for kind, facts in connection.execute(steps).all():
        if kind == "handed-over":
            handed_over.update(json.loads(facts)["calls"])
    unused = cases.c.held & (cases.c.state == "approved") & (items.c.state == "ready") & items.c.id.not_in(handed_over)
    is_open = (cases.c.state == "pending") | unused | (items.c.state == "claimed")
    query = select(items.c.record_id).outerjoin(cases, cases.c.id == items.c.case_id)
    return _with_content(connection, connection.scalars(query.where(items.c.record_id.in_(ids), is_open)).all())


def _note_remains(writer: Writer, ids: Sequence[str], holders: dict[str, list[str]]) -> list[str]:
    """Log what will outlast these records, since it cannot be searched for once they are erased.

    Gives those whose chain entry has a made-up tool name. Such names are erased from the other tables.
    """
    connection = writer.connection
    with_calls = select(items.c.record_id).where(items.c.record_id.in_(ids), items.c.position != TEXT)
    rows = connection.execute(ENTRIES.where(entries.c.subject.in_(connection.scalars(with_calls).all()))).all()
    in_chain = []
    for row in rows:
        if row.kind != "decision" or row.body is None:
            continue
        labelled = {value for facet, value in json.loads(row.facts)["labels"] if facet == "tool"}
        try:
            content = content_of(connection, row)
        except StoreError:
            # A damaged record can be purged too. The names of real tools are among its labels.
            _erase_tool_names(connection, row.subject, items.c.tool.not_in(labelled))
            continue
        assert content is not None
        request = content.evidence.request
        made_up = {key_text(call.tool) for call in content.decision.calls if is_made_up(call, request)}
        if made_up:
            _erase_tool_names(connection, row.subject, items.c.tool.in_(made_up))
        if request and made_up & labelled:
            in_chain.append(row.subject)
    for record_id in ids:
        if record_id in holders or record_id in in_chain:
            writer.append("remains", record_id, {"copies": holders.get(record_id, []), "name": record_id in in_chain})
    return in_chain


def _erase_tool_names(connection: Connection, record_id: str, which: ColumnElement[bool]) -> None:
    chosen = (items.c.record_id == record_id, items.c.position != TEXT, which)
    their_cases = select(cases.c.id).join(items, items.c.id == cases.c.item_id)
    their_cases = their_cases.where(cases.c.record_id == record_id, *chosen)
    connection.execute(
        case_labels.delete().where(case_labels.c.case_id.in_(their_cases), case_labels.c.facet == "tool")
    )
    connection.execute(items.update().where(*chosen).values(tool=PURGED_TOOL))


def _remains(store: Store, ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """The records that still hold these records' text, and those of these with a made-up name in the chain."""
    holders: list[str] = []
    in_chain = []
    with store.database.read() as connection:
        for batch in _batches(ids):
            query = select(entries.c.subject, entries.c.kind, entries.c.facts).where(entries.c.subject.in_(batch))
            for row in connection.execute(query.order_by(entries.c.seq)).all():
                if row.kind == "remains":
                    facts = json.loads(row.facts)
                    holders += facts["copies"]
                    in_chain += [row.subject] if facts["name"] else []
        holders = list(dict.fromkeys(holders))
        whole = {record_id for batch in _batches(holders) for record_id in _with_content(connection, batch)}
    return [record_id for record_id in holders if record_id in whole], list(dict.fromkeys(in_chain))


def _erase(writer: Writer, ids: Sequence[str], by: str) -> int:
    connection = writer.connection
    erased = _with_content(connection, ids)
    for record_id in sorted(_open(connection, ids)):
        _cancel(writer, record_id, by)
    whole = select(entries.c.seq).join(contents, contents.c.seq == entries.c.seq)
    numbers = sorted(connection.scalars(whole.where(entries.c.subject.in_(ids), contents.c.purged_by.is_(None))))
    if erased:
        seq = writer.append("purge", "purge", {"reviewer": by, "entries": numbers})
        emptied = contents.update().values(salt=None, body=None, purged_by=seq)
        connection.execute(emptied.where(contents.c.seq.in_(numbers)))
    for table in (payloads, repeats):
        connection.execute(table.delete().where(table.c.record_id.in_(ids)))
    pieces.discard(connection, ids)
    return len(erased)


def _cancel(writer: Writer, record_id: str, by: str) -> None:
    approval = ApprovalState(writer.connection, record_id)
    for item_id in list(approval.items):
        approval.refuse(approval.items[item_id])
    for review in list(approval.cases.values()):
        if review.state == "pending":
            approval.put(review, state="cancelled")
    approval.commit(writer, "cancelled", {"reviewer": by})


def _delete_unused_parts(connection: Connection) -> None:
    """Delete the messages, tools and lists that no record reaches any more."""
    used: set[bytes] = set()
    for rows in pages_of(connection, contents, bodies.HEADER, size=_SCAN):
        used.update(root for row in rows for root in bodies.roots_of(row.header))
    table = schema.parts
    newest_first = select(table.c.number, table.c.digest, parts.LIST_BODY).order_by(table.c.number.desc()).limit(_SCAN)
    rows = connection.execute(newest_first).all()
    while rows:
        unused = []
        # A list is newer than its members, so all that use a part come before it.
        for number, digest, body in rows:
            if digest in used:
                used.remove(digest)
                used.update(parts.members_of(body or b""))
            else:
                unused.append(number)
        connection.execute(table.delete().where(table.c.number.in_(unused)))
        rows = connection.execute(newest_first.where(table.c.number < rows[-1].number)).all()
