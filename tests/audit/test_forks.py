"""Forks and file copies at the worst moments. `test_failures.py` tries them at random ones."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from guard.audit.store import Store
from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from guard.errors import StoreError
from tests.audit.records import answer, policy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has locks that a process cannot lose.")
FORK = multiprocessing.get_context("fork")
on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def in_child(work):
    """Start `work` in a forked child. Calling what is returned waits for its result."""
    ours, theirs = FORK.Pipe()
    child = FORK.Process(target=lambda: theirs.send(work()), daemon=True)
    child.start()
    theirs.close()

    def result():
        assert ours.poll(60)
        value = ours.recv()
        child.join()
        return value

    return result


def copy_files(store, folder):
    file = store.database.file
    for path in file.parent.glob(f"{file.name}*") if file else ():
        shutil.copy(path, folder / f"copy-of-{path.name}")


@contextmanager
def in_another_thread(transaction):
    entered, leave = threading.Event(), threading.Event()

    def hold():
        with transaction():
            entered.set()
            leave.wait(60)

    thread = threading.Thread(target=hold)
    thread.start()
    assert entered.wait(60)
    try:
        yield
    finally:
        leave.set()
        thread.join()


def ids_in(url):
    def read():
        with Store(url) as store:
            return {record.id for record in store.records()}, verify(store).problem

    return in_child(read)()


@settings(max_examples=8, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["write", "close", "copy", "look", "child", "child closes"]), min_size=3, max_size=8))
def test_no_order_of_forks_copies_and_closes_loses_a_record(guard, store, url, tmp_path, steps):
    acknowledged = {guard.record(answer()).id}
    for step in steps:
        if step == "write":
            acknowledged.add(guard.record(answer()).id)
        elif step == "child":
            acknowledged.add(in_child(lambda: guard.record(answer()).id)())
        elif step == "child closes":
            in_child(store.close)()
        elif step == "close":
            store.close()
        elif step == "copy":
            copy_files(store, tmp_path)
        else:
            ids_in(url)
    acknowledged.add(guard.record(answer()).id)
    stored, problem = ids_in(url)
    assert (acknowledged - stored, problem) == (set(), None)


@pytest.mark.parametrize("own_store", [False, True])
@pytest.mark.parametrize("busy_with", ["writing", "reading"])
def test_a_child_forked_during_a_transaction_is_not_locked_out(guard, store, url, own_store, busy_with):
    @contextmanager
    def writing():
        with store.writing() as writer:
            # More than SQLite's cache holds, so that part of the transaction is in the journal already.
            writer.append("policy", "policy:large", {}, b'{"text":"%s"}' % (b"x" * 3_000_000))
            writer.flush()
            yield

    @contextmanager
    def reading():
        with store.database.read() as connection:
            connection.exec_driver_sql("SELECT * FROM guard_entries").first()
            yield

    first = guard.record(answer()).id
    with in_another_thread(writing if busy_with == "writing" else reading):
        written = in_child(lambda: (Enforcer(policy(), url) if own_store else guard).record(answer()).id)
    expected = {first, written(), guard.record(answer()).id}
    assert ids_in(url) == (expected, None)
    assert verify(store).entries == 4 + (busy_with == "writing")


def test_a_child_outlives_a_parent_that_is_killed_in_mid_write(url):
    ours, theirs = FORK.Pipe()

    def parent():
        guard = Enforcer(policy(), Store(url, timeout=10))
        with in_another_thread(guard.store.writing):
            if os.fork() == 0:
                try:
                    theirs.send(guard.record(answer()).id)
                finally:
                    os._exit(0)
            signal.raise_signal(signal.SIGKILL)

    process = FORK.Process(target=parent)
    process.start()
    theirs.close()
    written = ours.recv()
    process.join()
    assert ids_in(url) == ({written}, None)


def test_a_copy_in_mid_write_lets_no_other_writer_in(guard, store, url, tmp_path):
    ours, theirs = FORK.Pipe()

    def intrude():
        with Store(url, timeout=0.1) as other:
            theirs.send("ready")
            theirs.recv()
            with pytest.raises(StoreError, match="write lock"), other.writing():
                pass

    kept_out = in_child(intrude)
    ours.recv()
    with in_another_thread(store.writing):
        copy_files(store, tmp_path)
        ours.send("go")
        kept_out()


@on_sqlite
def test_a_copy_in_mid_read_leaves_the_view_as_it_was(guard, store, url, tmp_path):
    guard.record_many([answer(f"Answer {number}.") for number in range(20)])

    def write_past_the_journals_limit():
        for _ in range(3):
            guard.record(answer(prompt=os.urandom(700_000).hex()))

    with store.database.read() as connection:
        connection.exec_driver_sql("SELECT * FROM guard_settings").all()
        copy_files(store, tmp_path)
        in_child(write_past_the_journals_limit)()
        assert connection.exec_driver_sql("SELECT count(*) FROM guard_contents").scalar() == 21
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


@on_sqlite
def test_after_a_copy_another_sqlite_program_leaves_the_journal_alone(guard, store, url, tmp_path):
    first = guard.record(answer()).id
    copy_files(store, tmp_path)
    look = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('SELECT * FROM guard_entries'); c.close()"
    subprocess.run([sys.executable, "-c", look, store.database.file], check=True)
    second = guard.record(answer()).id
    assert ids_in(url) == ({first, second}, None)


@on_sqlite
def test_the_journal_stays_small_and_the_last_to_close_removes_it(guard, store, tmp_path):
    for _ in range(20):
        guard.record(answer(prompt=os.urandom(150_000).hex()))
    assert (tmp_path / "audit.db-wal").stat().st_size < 1_500_000 < (tmp_path / "audit.db").stat().st_size
    store.close()
    assert [path.name for path in tmp_path.iterdir()] == ["audit.db"]
