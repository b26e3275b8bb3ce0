"""Each message is stored once, and the chain vouches for it."""

import json
import random
import string
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from evaluations.benchmarks.store_crashes import small_answer, store_bytes
from guard.audit import parts, schema
from guard.audit.verification import verify
from guard.errors import StoreError
from guard.evidence import Message, Request, Tool, ToolCall
from tests.audit.records import answer, sql

values = st.sampled_from([1, 1.0, True, "1", None])
calls = st.builds(ToolCall, id=st.just("c"), name=st.just("f"), arguments=st.fixed_dictionaries({"x": values}))
messages = st.builds(
    Message,
    role=st.sampled_from(["user", "assistant", "tool"]),
    content=st.sampled_from(["", "a", "b", "L", "x" * 2000]),
    reasoning=st.sampled_from(["", "a"]),
    untrusted=st.just(()),
    tool_calls=st.lists(calls, max_size=1),
)


def with_messages(history, text="Done.", tools=()):
    return small_answer(text).model_copy(update={"request": Request(messages=history, tools=tools)})


def numbered(count):
    return [Message(role="user", content=f"Message {number}") for number in range(count)]


def stored_parts(store):
    with store.database.read() as connection:
        return connection.execute(select(func.count(), func.sum(func.length(schema.parts.c.body)))).one()


@settings(max_examples=15, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(messages, max_size=12), st.integers(1, 30), values)
def test_any_history_comes_back_exactly(guard, store, history, repeats, default):
    evidence = with_messages(history * repeats, tools=[Tool(name="f", parameters={"default": default})])
    record_id = guard.record(evidence).id
    parts._loaded.clear()
    assert store.record(record_id).evidence.request.model_dump_json() == evidence.request.model_dump_json()
    assert verify(store).problem is None


def test_a_long_conversation_takes_under_three_times_its_text_and_is_read_in_little_memory(guard, store):
    letters, history = random.Random(0), []
    for _ in range(200):
        question, reply = ("".join(letters.choices(string.ascii_lowercase + " ", k=2500)) for _ in range(2))
        history.append(Message(role="user", content=question))
        guard.record(with_messages(history, reply))
        history.append(Message(role="assistant", content=reply))
    store.close()
    assert store_bytes(store) < 3_000_000
    parts._loaded.clear()
    tracemalloc.start()
    lengths = [len(record.evidence.request.messages) for record in store.records(newest_first=True, limit=40)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lengths[:2] == [399, 397] and peak < 6_000_000


@pytest.mark.parametrize(
    "change",
    [
        lambda history: [*history, Message(role="user", content="New")],
        lambda history: [Message(role="system", content="It is noon."), *history],
        lambda history: [*history[2:], Message(role="user", content="New")],
        lambda history: [*history[:700], Message(role="user", content="Edited"), *history[701:]],
    ],
    ids=["added", "new system message", "sliding window", "edited"],
)
def test_a_changed_history_stores_little_however_long_it_is(guard, store, change):
    history = numbered(2000)
    guard.record(with_messages(history))
    rows, size = stored_parts(store)
    guard.record(with_messages(change(history)))
    assert stored_parts(store)[0] - rows < 15 and stored_parts(store)[1] - size < 5000


def test_a_streams_start_shares_the_messages_and_tools_of_its_record(guard, store):
    evidence = answer()
    record_id = guard.begin(evidence.request)
    before = stored_parts(store)
    guard.record(evidence, record_id=record_id)
    assert stored_parts(store) == before
    assert store.record(record_id).steps[0].content == {"request": json.loads(evidence.request.model_dump_json())}


@pytest.mark.parametrize("change", ["DELETE FROM guard_parts", "UPDATE guard_parts SET body = '{}'"])
def test_the_edit_or_loss_of_any_part_is_found(guard, store, change):
    record_id = guard.record(with_messages(numbered(40), tools=[Tool(name="f")])).id
    with store.database.read() as connection:
        rows = connection.execute(select(schema.parts)).all()
    for row in [row for row in rows if parts.is_list(row.body) or row.number % 10 == 0]:
        sql(store, f"{change} WHERE number = {row.number}")
        parts._loaded.clear()
        assert verify(store).record_id == record_id
        with pytest.raises(StoreError, match="damaged"):
            store.record(record_id)
        with store.database.write() as connection:
            connection.execute(schema.parts.delete().where(schema.parts.c.number == row.number))
            connection.execute(schema.parts.insert(), row._asdict())
    assert verify(store).problem is None
