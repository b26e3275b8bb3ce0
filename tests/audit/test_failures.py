"""Killed processes, a full disk and a locked store."""

import secrets
import subprocess
import sys

import pytest

from evaluations.benchmarks.store_crashes import (
    copied_files,
    forked_workers,
    killed_claimants,
    killed_streams,
    killed_writers,
)
from guard.audit.store import Store
from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from guard.errors import StoreError
from tests.audit.records import answer, policy, sql


def test_killed_writers_lose_no_acknowledged_record(url):
    found = killed_writers(url, writers=3, records=60, kill_every=12)
    assert (found["lost"], found["problem"]) == (0, None)
    assert found["acknowledged"] >= 60 and found["kills"]


def test_racing_and_killed_claimants_never_run_a_call_twice(url):
    found = killed_claimants(url, claimants=3, calls=16, kill_every=4)
    assert (found["ran_twice"], found["problem"], found["states"].keys() - {"succeeded", "unknown"}) == (0, None, set())
    assert found["kills"] and found["ran"] >= found["states"]["succeeded"] > 0


def test_forked_workers_lose_nothing_and_run_nothing_twice(url):
    found = forked_workers(url, parents=2, calls=6)
    assert (found["lost"], found["ran_twice"], found["problem"]) == (0, 0, None)
    assert found["acknowledged"] >= 32 and found["ran"]


def test_copying_the_files_or_backing_up_during_writes_loses_nothing(url):
    found = copied_files(url, writers=2, records=40, calls=6, kill_every=15)
    assert (found["lost"], found["ran_twice"], found["problem"], found["whole_backups"]) == (0, 0, None, 3)


def test_killed_streams_released_nothing_that_the_log_lacks(url):
    found = killed_streams(url, streamers=2, pieces=100, kill_every=27)
    assert (found["lost"], found["problem"]) == (0, None)
    assert found["kills"] and found["unfinished"]


def test_a_locked_store_gives_a_clear_error_and_releases_nothing(guard, store, url):
    (call,) = guard.record(answer("", ("search", {}))).tool_calls
    seen = []
    with Store(url, timeout=0.05) as impatient:
        other = Enforcer(policy(), impatient, callbacks=[seen.append])
        with store.writing():
            for attempt in (lambda: other.record(answer("zebra")), lambda: other.execute(call, lambda: seen.append(1))):
                with pytest.raises(StoreError, match="holds its write lock") as failure:
                    attempt()
                assert "zebra" not in str(failure.value)
            assert (seen, len(list(impatient.records()))) == ([], 1)
        assert other.execute(call, lambda: "ran")["content"] == "ran"


def test_a_full_store_gives_a_clear_error_releases_nothing_and_recovers(tmp_path):
    seen = []
    guard = Enforcer(policy(), tmp_path / "audit.db", callbacks=[seen.append])
    with guard.store.database.connect() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
    with pytest.raises(StoreError, match=r"disk is full\. Free some space") as failure:
        guard.record(answer("zebra", prompt=secrets.token_hex(25_000)))
    assert (seen, "zebra" in str(failure.value), failure.value.__cause__) == ([], False, None)
    sql(guard.store, "PRAGMA max_page_count = 100000")
    guard.record(answer())
    assert (verify(guard.store).problem, verify(guard.store).records) == (None, 1)


FILL = """
import resource, sys
from guard.enforcement.enforcer import Enforcer
from guard.errors import StoreError
from tests.audit.records import answer, policy
guard = Enforcer(policy(), sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
try:
    while True:
        (call,) = guard.record(answer("", ("search", {}))).tool_calls
        guard.execute(call, lambda: print(call.id))
except StoreError as error:
    sys.exit(str(error))
"""


def test_when_the_system_refuses_a_write_every_call_that_ran_has_its_claim_on_disk(tmp_path):
    with Store(tmp_path / "audit.db"):
        pass
    done = subprocess.run(
        [sys.executable, "-B", "-c", FILL, tmp_path / "audit.db"],
        capture_output=True,
        text=True,
    )
    assert "Cannot write the audit store" in done.stderr and "Free some space" in done.stderr
    with Store(tmp_path / "audit.db") as store:
        claimed = [step.facts["item"] for record in store.records() for step in record.steps if step.kind == "claimed"]
        assert claimed == done.stdout.split() != []
        assert verify(store).problem is None


FILL_WITH_A_STREAM = """
import resource, sys
from guard.audit.store import Store
from guard.audit.streams import StreamLog
from guard.errors import StoreError
from tests.audit.records import answer
log = StreamLog(Store(sys.argv[1]), answer().request)
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
try:
    while True:
        log.append("some words " * 20)
        print("some words " * 20, end="")
except StoreError as error:
    sys.exit(str(error))
"""


def test_when_the_system_refuses_a_write_a_stream_has_released_just_what_is_on_disk(tmp_path):
    with Store(tmp_path / "audit.db"):
        pass
    command = [sys.executable, "-B", "-c", FILL_WITH_A_STREAM, tmp_path / "audit.db"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Free some space" in done.stderr
    with Store(tmp_path / "audit.db") as store:
        (start,) = store.unfinished().values()
        assert start.content["released"] == done.stdout != ""
        assert verify(store).problem is None
