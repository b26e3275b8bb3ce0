import csv
import io
import json
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from guard.audit import schema
from guard.audit.export import write_csv
from guard.audit.migrations import upgrade
from guard.audit.store import Filter, Store
from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from guard.errors import Blocked, InputError, StoreError
from guard.evidence import CustomFinding, Signals
from tests.audit.records import KEY, answer, on_disk, policy, sql


def test_a_record_comes_back_as_it_was_decided(guard, url):
    result = guard.record(answer("Hello.", ("search", {"q": [1, 2.5, None, 10**30]})))
    with Store(url) as reopened:
        record = reopened.record(result.id)
    assert (record.evidence, record.decision, record.created_at) == (
        result.evidence,
        result.decision,
        result.created_at,
    )


@pytest.mark.parametrize("text", ["nul\0here", "😀 שלום 漢字", "'; DROP TABLE guard_entries; -- %s :x", "x" * 9000])
def test_any_text_is_stored_and_can_be_searched_for(guard, store, text):
    result = guard.record(answer(text, (text, {text: text}), prompt=text, conversation_id=text))
    (record,) = store.records(Filter(conversation=text, tool=text))
    assert (record.id, record.evidence.response.tool_calls[0].arguments) == (result.id, {text: text})
    assert verify(store).problem is None


def test_a_lone_surrogate_is_replaced_in_the_log_and_kept_in_what_runs(guard, store, reviews, ran):
    result = guard.record(answer("a\ud800", ("send", {"to": "\udfff"}), conversation_id="\ud800"))
    assert store.record(result.id).evidence.response.text == "a\ufffd"
    reviews.approve(result.decision.review_id, "ada \ud800\0", note="\ud800\0")
    guard.execute(result.decision.calls[0].call_id)
    assert ran == [("send", {"to": "\udfff"})]


def test_deeply_nested_arguments_are_stored_and_exported(guard, store):
    nested = json.loads("[" * 150 + "]" * 150)
    record = store.record(guard.record(answer("", ("search", {"q": nested}))).id)
    assert record.model_dump(mode="json")["evidence"]["response"]["tool_calls"][0]["arguments"] == {"q": nested}


def test_credentials_reach_no_file_wherever_they_occur(guard, store, reviews):
    evidence = answer(KEY, (KEY, {KEY: [KEY]}), prompt=KEY, risk=0.9, metadata={KEY: KEY}, conversation_id=KEY)
    result = guard.record(evidence, record_id=guard.begin(evidence.request))
    reviews.approve(result.decision.review_id, KEY, note=f"It leaked {KEY}")
    logged = store.record(result.id).evidence
    assert (result.text, logged.response.text) == (KEY, "*" * len(KEY))
    assert "".join(token.text for token in logged.signals.hallucination.tokens) == logged.response.raw
    assert KEY.encode() not in on_disk(store)
    assert [record.id for record in store.records(Filter(conversation=KEY))] == [result.id]


def test_masking_can_be_turned_off(url):
    with Store(url, redact=False) as store:
        assert store.record(Enforcer(policy(), store).record(answer(KEY)).id).evidence.response.text == KEY


def test_filters_combine(guard, store):
    first = guard.record(answer(conversation_id="a"))
    doubtful = guard.record(answer(risk=0.9, conversation_id="b"))
    held = guard.record(answer("", ("send", {}), risk=0.9, conversation_id="a"))

    def ids(**where):
        return [record.id for record in store.records(Filter(**where))]

    assert ids() == [first.id, doubtful.id, held.id]
    assert ids(action="review") == [doubtful.id]
    assert ids(rule="likely-wrong") == ids(signal="hallucination") == [doubtful.id, held.id]
    assert ids(tool="send") == ids(conversation="a", signal="hallucination") == [held.id]
    assert ids(since=doubtful.created_at, until=held.created_at) == [doubtful.id]
    assert ids(conversation="a", until=held.created_at) == [first.id]
    assert ids(signal="injection") == ids(since=datetime.now(UTC) + timedelta(hours=1)) == []
    with pytest.raises(InputError, match="no signal 'halucination'"):
        ids(signal="halucination")


@pytest.mark.parametrize("where", [None, Filter(action="allow")])
def test_iteration_crosses_pages_of_records_made_at_one_instant(guard, store, where):
    ids = [result.id for result in guard.record_many([answer("a")] * 205)]
    assert [record.id for record in store.records(where)] == ids
    assert [record.id for record in store.records(where, newest_first=True, limit=120)] == ids[::-1][:120]
    assert (verify(store).records, verify(store).problem) == (205, None)


def test_the_text_of_each_policy_version_is_kept_once(guard, store):
    versions = [policy(), policy(("more", "false", "hold")), policy()]
    for version in versions:
        Enforcer(version, store).record(answer())
    assert [store.policy_text(record.policy_digest) for record in store.records()] == [one.text for one in versions]
    assert verify(store).entries == 5


def test_a_streams_start_is_durable_and_joins_its_record(guard, store):
    evidence = answer(conversation_id="a")
    record_id, cut_off = guard.begin(evidence.request), guard.begin(evidence.request)
    assert guard.record(evidence, record_id=record_id).id == record_id
    assert [step.kind for step in store.record(record_id).steps] == ["start"]
    assert list(store.unfinished()) == list(store.unfinished(Filter(conversation="a"))) == [cut_off]
    with pytest.raises(InputError, match="already decided"):
        guard.record(evidence, record_id=record_id)


def test_a_batch_is_written_whole_or_not_at_all(guard, store):
    evidence = answer("", ("search", {}))
    with pytest.raises(StoreError):
        guard.record_many([answer(), evidence, evidence])
    assert list(store.records()) == []
    assert store.policy_text(guard.record(answer()).decision.policy_digest)


def test_threads_that_create_and_share_a_store_lose_nothing(url):
    def work(_):
        with Store(url) as store:
            enforcer = Enforcer(policy(), store)
            return [enforcer.record(answer()).id for _ in range(5)]

    with ThreadPoolExecutor(6) as pool:
        ids = {record_id for batch in pool.map(work, range(6)) for record_id in batch}
    with Store(url) as store:
        assert {record.id for record in store.records()} == ids
        assert (verify(store).problem, len(ids)) == (None, 30)


def test_a_signal_of_ones_own_is_ranked_filtered_and_exported(guard, store, reviews):
    evidence = answer(risk=0.6)
    findings = evidence.signals.named() | {
        "tone": CustomFinding(status="ok", score=3.0, threshold=1.0, flagged=True),
        "calm": CustomFinding(status="ok", score=0.5, threshold=1.0, flagged=False),
    }
    record_id = guard.record(evidence.model_copy(update={"signals": Signals.from_named(findings)})).id
    assert [case.risk for case in reviews.queue()] == [1.0]
    assert [record.id for record in store.records(Filter(signal="tone"))] == [record_id]
    assert (
        list(store.records(Filter(signal="calm"))) == list(store.records(Filter(signal="concepts.manipulation"))) == []
    )
    for misspelt in ("tonne", "concepts.manipulaton"):
        with pytest.raises(InputError, match="calm"):
            list(store.records(Filter(signal=misspelt)))
    table = io.StringIO()
    write_csv(store.records(), table)
    assert json.loads(next(csv.DictReader(table.getvalue().splitlines()))["scores"])["tone"] == 3.0


def test_the_migrations_make_the_same_store_as_creating_one_does(store):
    def protections(connection):
        queries = ["SELECT sql FROM sqlite_master WHERE type = 'trigger' ORDER BY name"]
        if not store.database.is_sqlite:
            mine = "JOIN pg_class c ON c.oid = {} AND relnamespace = current_schema()::regnamespace"
            queries = [
                f"SELECT pg_get_triggerdef(t.oid) FROM pg_trigger t {mine.format('tgrelid')}",
                f"SELECT relname, attname FROM pg_attribute {mine.format('attrelid')} "
                "WHERE attstattarget = 0 AND attnum > 0 AND relkind = 'r' ORDER BY 1, 2",
            ]
        return [connection.exec_driver_sql(query).all() for query in queries]

    with store.database.write() as connection:
        created = protections(connection)
        schema.metadata.drop_all(connection, checkfirst=False)
        connection.exec_driver_sql(f"DROP TABLE {schema.VERSION_TABLE}")
        if not store.database.is_sqlite:
            connection.exec_driver_sql("DROP FUNCTION guard_append_only")
        upgrade(connection)
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION
        assert protections(connection) == created and all(created)


def test_a_new_store_has_every_table_and_needs_no_alembic(tmp_path):
    create = "import sys; from guard.audit.store import Store; Store(sys.argv[1]); assert 'alembic' not in sys.modules"
    subprocess.run([sys.executable, "-c", create, tmp_path / "a.db"], check=True)
    with Store(tmp_path / "a.db") as store, store.database.read() as connection:
        assert set(inspect(connection).get_table_names()) == {*schema.metadata.tables, schema.VERSION_TABLE}


def test_a_store_from_a_newer_version_is_refused(store, url):
    sql(store, "UPDATE guard_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer depthguard"):
        Store(url)


def test_listing_a_current_store_imports_neither_alembic_nor_torch(tmp_path):
    Store(tmp_path / "a.db").close()
    command = [sys.executable, "-X", "importtime", "-c", "from guard.cli.app import main; main()", "log", "list"]
    done = subprocess.run([*command, "--store", tmp_path / "a.db"], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlalchemy" in imported and not {"alembic", "torch", "structlog"} & imported


def test_files_are_readable_by_their_owner_only(tmp_path):
    previous = os.umask(0)
    try:
        with Store(tmp_path / "new" / "audit.db") as store:
            Enforcer(policy(), store).record(answer())
            modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    finally:
        os.umask(previous)
    assert modes == {"new": 0o700, "audit.db": 0o600, "audit.db-wal": 0o600, "audit.db-shm": 0o600}


@pytest.mark.parametrize("location", ["sqlite://", "sqlite:///:memory:", "mysql://me@127.0.0.1/db", "://"])
def test_a_store_that_would_not_last_or_is_unknown_is_refused(location):
    with pytest.raises(StoreError, match="A store is a file"):
        Store(location)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(StoreError, match="Cannot open the audit store"):
        Store(tmp_path)


def test_another_kind_of_file_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Store(path)
    assert path.read_text() == "notes " * 100


def test_a_direct_call_is_stored_up_to_the_limit_on_nesting_and_refused_beyond(store):
    enforcer = Enforcer(policy(), store)

    @enforcer.tool
    def wipe(what):
        raise AssertionError("It is blocked.")

    deepest = json.loads("[" * 200 + "1" + "]" * 200)
    with pytest.raises(Blocked):
        wipe(deepest)
    with pytest.raises(InputError, match="nested more than 200 levels"):
        wipe([deepest])
    (record,) = store.records()
    assert record.model_dump(mode="json")["evidence"]["response"]["tool_calls"][0]["arguments"] == {"what": deepest}
