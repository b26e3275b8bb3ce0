"""A secret of a held record stays neither in SQLite's files nor in what reviewers write about it."""

import random

import pytest

from guard.audit import approval_state
from guard.enforcement.corrections import check_correction
from tests.audit.records import answer, on_disk, raw_bytes

PASSWORD = "Zq8v" + "Lm2Xr7Tk"
on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def hold(guard, password=PASSWORD, text=""):
    return guard.record(answer(text, ("send", {"password": password}))).decision.review_id


@on_sqlite
@pytest.mark.parametrize("ending", ["rejected", "revoked", "run", "expired"])
def test_a_deleted_copy_leaves_the_files_at_once(guard, store, reviews, ending, monkeypatch):
    case = hold(guard)
    if ending != "rejected":
        reviews.approve(case, "ann")
    assert PASSWORD.encode() in raw_bytes(store)
    if ending == "rejected":
        reviews.reject(case, "ann")
    elif ending == "revoked":
        reviews.revoke(case, "ann")
    elif ending == "run":
        guard.execute(guard.resume(case).tool_calls[0])
    else:
        guard.resume(case)
        monkeypatch.setattr(approval_state, "HANDED_OVER_SECONDS", 0)
        with store.writing() as writer:
            approval_state.erase_expired_copies(writer)
    assert PASSWORD.encode() not in on_disk(store)


@on_sqlite
def test_an_answer_that_is_handed_over_leaves_the_files_at_once(guard, store, reviews):
    case = guard.record(answer(f"SENSITIVE password={PASSWORD}")).decision.review_id
    reviews.approve(case, "ann")
    assert PASSWORD in guard.resume(case).text
    assert PASSWORD.encode() not in on_disk(store)


@on_sqlite
def test_a_copy_that_a_reader_kept_in_the_journal_goes_with_the_next_write(guard, store, reviews):
    case = hold(guard)
    with store.database.read():
        reviews.reject(case, "ann")
    assert PASSWORD.encode() in raw_bytes(store)
    guard.record(answer())
    assert PASSWORD.encode() not in raw_bytes(store)


@on_sqlite
@pytest.mark.parametrize("seed", range(3))
def test_copies_that_were_moved_between_pages_leave_nothing_behind(guard, store, reviews, seed):
    draw = random.Random(seed)
    held = {}
    for number in range(100):
        password = f"{PASSWORD}{number:03}"
        evidence = answer("word " * draw.randrange(60), ("send", {"password": password}), prompt=f"password={password}")
        held[password] = guard.record(evidence.model_copy(update={"signals": None})).decision.review_id
    for password in draw.sample(sorted(held), len(held)):
        reviews.reject(held[password], "ann")
        is_left = password.encode() in raw_bytes(store)
        assert not is_left


@pytest.mark.parametrize("step", ["approve", "reject", "reason", "add_note", "revoke", "settle", "correct"])
def test_what_a_reviewer_writes_is_masked_where_it_repeats_a_secret(guard, store, reviews, step):
    note = f"I tried {PASSWORD} myself"
    case = hold(guard, "Other7Secret" if step == "correct" else PASSWORD)
    if step in ("revoke", "settle"):
        reviews.approve(case, "ann")
    if step == "reason":
        reviews.reject(case, "ann", reason=note)
    elif step == "settle":
        with guard.running(guard.resume(case).tool_calls[0]):
            reviews.settle(case, "ann", "retry", note=note)
    elif step == "correct":
        correction = check_correction(store, case, arguments={"password": PASSWORD})
        reviews.approve(case, "ann", note=note, correction=correction)
    else:
        getattr(reviews, step)(case, "ann", note=note)
    (record,) = store.records()
    assert "I tried ************ myself" in record.model_dump_json()
    assert PASSWORD not in record.model_dump_json()
