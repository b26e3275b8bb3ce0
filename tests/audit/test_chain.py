"""Verifying and purging."""

import threading
from datetime import UTC, datetime

import pytest

from guard.audit.overview import overview
from guard.audit.purging import purge
from guard.audit.store import Filter, Store
from guard.audit.verification import verify
from guard.errors import Held, InputError, ReviewError, StoreError
from tests.audit.records import KEY, answer, on_disk, sql


@pytest.fixture
def log(guard, reviews):
    """Entry 1 is the policy, 2 to 5 are these records, and 6 rejects the call of record 4."""
    results = [guard.record(evidence) for evidence in (answer(), answer(), answer("", ("send", {})), answer())]
    reviews.reject(results[2].decision.review_id, "ada", note="No.")
    return dict(enumerate((result.id for result in results), 2))


def tamper(store, *statements):
    sqlite = [f"DROP TRIGGER guard_entries_no_{change}" for change in ("update", "delete")]
    sql(store, *(sqlite if store.database.is_sqlite else ["DROP FUNCTION guard_append_only CASCADE"]), *statements)


def test_a_sound_log_verifies_against_any_earlier_head(log, guard, store):
    earlier = verify(store)
    guard.record(answer())
    later = verify(store, earlier.head)
    assert (earlier.entries, earlier.records, later.entries, later.problem) == (6, 4, 7, None)
    assert later.head != earlier.head


@pytest.mark.parametrize("statement", ["UPDATE guard_entries SET at = 0", "DELETE FROM guard_entries"])
def test_the_database_itself_refuses_to_change_an_entry(log, store, statement):
    with pytest.raises(StoreError, match="append-only"):
        sql(store, statement)


SWAP = [f"UPDATE guard_entries SET seq = {new} WHERE seq = {old}" for old, new in ((3, 99), (5, 3), (99, 5))]


@pytest.mark.parametrize(
    ("statements", "seq", "said"),
    [
        (["UPDATE guard_entries SET at = at + 1 WHERE seq >= 3"], 3, "edited or reordered"),
        (["UPDATE guard_entries SET facts = replace(facts, 'ada', 'bob')"], 6, "edited or reordered"),
        (["UPDATE guard_contents SET body = 'other' WHERE seq = 4"], 4, "edited content"),
        (["UPDATE guard_contents SET salt = NULL WHERE seq = 6"], 6, "edited content"),
        (["UPDATE guard_contents SET body = NULL, purged_by = 6 WHERE seq = 2"], 2, "no purge accounts"),
        (["DELETE FROM guard_contents WHERE seq = 1"], 1, "no purge accounts"),
        (["DELETE FROM guard_entries WHERE seq = 3"], 3, "removed"),
        (SWAP, 3, "reordered"),
        (["UPDATE guard_cases SET state = 'approved'"], 6, "guard_cases"),
        (["UPDATE guard_cases SET state = 'approved', seq = 50"], None, "guard_cases"),
        (["UPDATE guard_items SET state = 'ready'"], 6, "guard_items"),
        (["DELETE FROM guard_cases"], 4, "guard_cases"),
        (["DELETE FROM guard_labels WHERE facet = 'tool'"], None, "guard_labels"),
    ],
)
def test_the_first_change_is_named(log, store, statements, seq, said):
    tamper(store, *statements)
    found = verify(store)
    assert found.seq == seq and said in found.problem


def test_an_edited_record_is_named_by_its_id(log, store):
    tamper(store, "UPDATE guard_contents SET body = 'other' WHERE seq = 3")
    assert verify(store).record_id == log[3]
    with pytest.raises(StoreError, match="guard log verify"):
        store.record(log[3])


def test_a_cut_tail_shows_only_against_an_earlier_head(log, guard, store):
    guard.record(answer())
    head = verify(store).head
    tamper(store, *(f"DELETE FROM guard_{table} WHERE seq = 7" for table in ("entries", "contents", "labels")))
    guard.record(answer())
    assert verify(store).problem is None
    assert "tail was cut" in verify(store, head).problem


def test_a_purge_outlasts_an_older_reader_or_says_that_traces_remain(guard, store, url):
    record, reading, done = guard.record(answer()).id, threading.Event(), threading.Event()
    with store.database.read() as connection:
        salt = connection.exec_driver_sql("SELECT salt FROM guard_contents WHERE seq = 2").scalar()

    def read():
        with store.database.read() as connection:
            connection.exec_driver_sql("SELECT count(*) FROM guard_entries").all()
            reading.set()
            done.wait(60)

    threading.Thread(target=read).start()
    reading.wait(60)
    try:
        with Store(url, timeout=0.5) as impatient, pytest.raises(StoreError, match="Purge again"):
            purge(impatient, [record], by="ada")
        assert salt in on_disk(store)
    finally:
        threading.Timer(0.5, done.set).start()
    purge(store, [record], by="ada")
    assert salt not in on_disk(store)


def test_a_purge_leaves_no_trace_of_content_and_a_sound_chain(guard, store, reviews):
    evidence = answer("xyzzy-answer", ("send", {"to": KEY}), prompt="xyzzy-prompt", conversation_id="xyzzy-talk")
    result = guard.record(evidence, record_id=guard.begin(evidence.request))
    reviews.approve(result.decision.review_id, "ada", note="xyzzy-note")
    kept, head = guard.record(answer("Stays.")), verify(store).head
    with store.database.read() as connection:
        salt = connection.exec_driver_sql("SELECT salt FROM guard_contents WHERE seq = 3").scalar()
    traces = [b"xyzzy-prompt", b"xyzzy-note", b"xyzzy-talk", salt]
    assert all(trace in on_disk(store) for trace in traces)

    assert purge(store, [result.id], by="ada", force=True).records == 1

    assert not any(trace in on_disk(store) for trace in (*traces, b"xyzzy", KEY.encode()))
    assert (verify(store, head).problem, verify(store).purged) == (None, 1)
    record = store.record(result.id)
    assert (record.purged, record.evidence, record.action, record.steps[1].facts["reviewer"]) == (
        True,
        None,
        "hold",
        "ada",
    )
    assert store.record(kept.id).evidence.response.text == "Stays."
    assert overview(store).records == 2


def test_open_cases_are_skipped_unless_forced(guard, store, reviews, ran):
    pending, approved, claimed = (guard.record(answer("", ("send", {}))).decision for _ in range(3))
    guard.record(answer("", ("search", {})))
    for decision in (approved, claimed):
        reviews.approve(decision.review_id, "ada")
    with pytest.raises(KeyboardInterrupt), guard.running(claimed.calls[0].call_id):
        raise KeyboardInterrupt

    now = datetime.now(UTC)
    gentle, forced = (purge(store, by="ada", before=now, force=force) for force in (False, True))
    assert (gentle.records, gentle.skipped, gentle.is_complete) == (1, 3, False)
    assert (forced.records, forced.skipped, forced.is_complete) == (3, 0, True)
    assert (reviews.queue(), reviews.case(pending.review_id).state) == ([], "cancelled")
    with pytest.raises(ReviewError, match="purged"):
        guard.execute(approved.calls[0].call_id)
    assert (ran, verify(store).problem) == ([], None)


def test_a_purge_by_age_or_conversation_takes_unfinished_streams_too(guard, store):
    old, mine, other = (answer(conversation_id=name) for name in ("old", "mine", "other"))
    for evidence in (old, mine, other):
        guard.begin(evidence.request)
        guard.record(evidence)
    cutoff = next(store.records(Filter(conversation="mine"))).created_at
    assert purge(store, by="ada", conversation="other").records == 2
    assert purge(store, by="ada", before=cutoff).records == 3
    assert [record.purged for record in store.records()] == [True, False, True]
    assert [start.content for start in store.unfinished().values()] == [{}, {}, {}]


def test_a_direct_call_is_asked_anew_once_its_case_is_purged(guard, store):
    with pytest.raises(Held) as first:
        guard.tools["send"](to="a")
    purge(store, [first.value.result.id], by="ada", force=True)
    with pytest.raises(Held) as second:
        guard.tools["send"](to="a")
    assert second.value.review_id != first.value.review_id


def test_a_purge_with_an_unknown_id_or_no_choice_erases_nothing(log, store):
    for ids in ([log[2], "rec_typo"], []):
        with pytest.raises(InputError):
            purge(store, ids, by="ada")
    assert verify(store).purged == 0
