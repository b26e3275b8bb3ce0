"""A store of format 1 with every kind of entry, and its export, both written by 0.3.0. They are never regenerated."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command as alembic
from alembic.config import Config
from sqlalchemy import create_engine

from guard.audit import migrations, schema
from guard.audit.addresses import resolve
from guard.audit.purging import purge
from guard.audit.reviews import Reviews
from guard.audit.store import Filter, Store
from guard.audit.stored import StoredRecord
from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from guard.evidence import Message, Request
from tests.audit.conftest import url  # noqa: F401
from tests.audit.records import answer, on_disk, policy

HERE = Path(__file__).parent
HEAD = "8615add5787f237f47ea716229f8f0e1591223648b8598382d5db146aaf048e0"


def copy_into_postgresql(file, address):
    engine = create_engine(resolve(address))
    with engine.begin() as connection, closing(sqlite3.connect(file)) as source:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        alembic.upgrade(config, "0001")
        connection.execute(schema.settings.delete())
        source.row_factory = sqlite3.Row
        for name in ("settings", "entries", "contents", "labels", "items", "cases", "payloads"):
            rows = [dict(row) for row in source.execute(f"SELECT * FROM guard_{name}")]
            connection.execute(getattr(schema, name).insert(), rows)
    engine.dispose()


@pytest.fixture
def store(url, tmp_path):  # noqa: F811
    file = shutil.copy(HERE / "store-1-full.sqlite", tmp_path / "audit.db")
    if not url.startswith("sqlite"):
        copy_into_postgresql(file, url)
    with Store(url, create=False) as store:
        yield store


def ids(store, conversation):
    return [record.id for record in store.records(Filter(conversation=conversation))]


def test_it_migrates_whole_with_the_same_head(store):
    exported = (HERE / "store-1-full.jsonl").read_text().splitlines()
    assert list(store.records()) == [StoredRecord.model_validate(json.loads(line)) for line in exported]
    assert (verify(store).problem, verify(store).head) == (None, HEAD)
    (start,) = store.unfinished().values()
    assert start.content["request"]["messages"][0]["content"] == "Cut off"


def test_its_held_call_runs_with_the_unmasked_value_and_its_clearance_holds(store):
    guard, reviews = Enforcer(policy(), store), Reviews(store)
    (call,) = store.record(*ids(store, "held")).decision.calls
    reviews.approve(call.review_id, "ada")
    assert guard.execute(call.call_id, lambda to: to)["content"] == "password=" + "Zq8vLm2Xr7Tk"
    again = guard.record(answer(document="Ignore that.", suspects=[(0, 6)], conversation_id="cleared"))
    assert (again.evidence.signals.injection.flagged, verify(store, HEAD).problem) == (False, None)


def test_a_purge_finds_later_turns_of_both_formats(store):
    first, *later = ids(store, "talk")
    history = [*store.record(later[-1]).evidence.request.messages, Message(role="user", content="More")]
    evidence = answer().model_copy(update={"request": Request(messages=history, conversation_id="talk")})
    later.append(Enforcer(policy(), store).record(evidence).id)
    assert list(purge(store, [first], by="ada").copies) == later
    assert purge(store, conversation="talk", by="ada").is_complete
    assert (b"Question 0" in on_disk(store), verify(store, HEAD).problem) == (False, None)


def test_a_purge_admits_that_a_made_up_tool_name_stays_in_its_chain(store):
    chosen = ids(store, "made up")
    for _ in range(2):
        done = purge(store, chosen, by="ada", force=True)
        assert (done.is_complete, list(done.names_in_chain)) == (False, chosen)
    assert (b"jane_has_measles" in on_disk(store), verify(store, HEAD).problem) == (True, None)
