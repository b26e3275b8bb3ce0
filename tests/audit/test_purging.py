"""After a purge the text is gone, or the purge says where it remains."""

import json
import secrets
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from guard.audit.purging import purge
from guard.audit.store import Filter
from guard.audit.streams import StreamLog
from guard.audit.verification import verify
from guard.evidence import Message, Request
from tests.audit.records import KEY, answer, on_disk, sql

PLACES = ["question", "document", "answer", "reasoning", "argument"]


def converse(guard, turns, conversation_id=None, window=100):
    """Record a conversation. Each turn is a dictionary of its texts by place. Gives the records' ids."""
    history, ids = [], []
    for number, texts in enumerate(turns):
        history.append(Message(role="user", content=texts.get("question", f"Go {number}")))
        if "document" in texts:
            history.append(Message(role="tool", content=texts["document"]))
        calls = [("search", {"q": [texts["argument"]]})] if "argument" in texts else []
        evidence = answer(texts.get("answer", f"OK {number}"), *calls)
        response = evidence.response.model_copy(update={"reasoning": texts.get("reasoning", "")})
        system = Message(role="system", content=f"You are helpful. It is {number} o'clock.")
        messages = [system, *history[-window:]]
        request = Request(messages=messages, tools=evidence.request.tools, conversation_id=conversation_id)
        ids.append(guard.record(evidence.model_copy(update={"request": request, "response": response})).id)
        said = {"content": response.text, "reasoning": response.reasoning, "tool_calls": response.tool_calls}
        history.append(Message(role="assistant", **said))
    return ids


@settings(
    max_examples=10, phases=[Phase.generate], deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.sampled_from(PLACES), st.integers(0, 2), st.booleans(), st.sampled_from([4, 100]), st.sampled_from([4, 12]))
def test_text_is_gone_exactly_when_the_purge_says_so(guard, store, place, turn, has_id, window, length):
    secret, tag = secrets.token_hex(length), secrets.token_hex(2)
    turns = [{"question": f"Go {tag}{number}", "answer": f"OK {tag}{number}"} for number in range(3)]
    turns[turn][place] = secret
    ids = converse(guard, turns, tag if has_id else None, window)
    done = purge(store, [ids[turn]], by="ada")
    assert done.is_complete == (secret.encode() not in on_disk(store)) == (turn == 2)
    if done.copies:
        assert purge(store, [ids[turn]], by="ada").copies == done.copies
        purge(store, done.copies, by="ada")
        assert secret.encode() not in on_disk(store)
    assert purge(store, [ids[turn]], by="ada").is_complete
    assert not any(store.record(earlier).purged for earlier in ids[:turn])
    assert verify(store).problem is None


def test_the_command_fails_and_names_the_later_turns(guard, command, url):
    first, *later = converse(guard, [{"question": "My PIN: 4821"}, {}, {}])
    status, out, _ = command("log", "purge", first, "--store", url, "--reviewer", "ada")
    assert (status, out.split()[-2:]) == (1, later)
    assert command("log", "purge", *later, "--store", url, "--reviewer", "ada")[0] == 0


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_a_quotation_is_found_through_json_escapes(guard, store, ensure_ascii):
    secret = 'Dear René,\nthe "merger" closes on Friday'
    (mine,) = converse(guard, [{"answer": secret}], "mine")
    (quoting,) = converse(guard, [{"document": json.dumps({"memo": secret}, ensure_ascii=ensure_ascii)}], "other")
    assert purge(store, [mine], by="ada").copies == (quoting,)


def test_a_quotation_is_found_in_another_conversation_a_note_and_a_stream(guard, store, reviews):
    secret = "The merger closes on Friday"
    (mine,) = converse(guard, [{"answer": secret}], "mine")
    (quoting,) = converse(guard, [{"document": f'{{"memo": "{secret}."}}'}], "other")
    noted = guard.record(answer(risk=0.9))
    reviews.approve(noted.decision.review_id, "ada", note=f"Like '{secret}'")
    log = StreamLog(store, answer().request)
    for word in secret.split():
        log.append(word + " ")
    assert purge(store, conversation="mine", by="ada").copies == (quoting, noted.id, log.record_id)
    assert store.record(mine).purged


def test_a_purge_by_age_minds_later_turns_but_not_others_who_ask_the_same(guard, store):
    question = {"question": "What are your opening hours?"}
    converse(guard, [question], "old")
    _, later = converse(guard, [question, {}], "goes on")
    (same,) = converse(guard, [question], "new")
    assert purge(store, by="ada", before=store.record(later).created_at).copies == (later,)
    assert store.record(same).prompt == question["question"]


def test_a_skipped_record_fails_the_command_until_its_unmasked_copy_is_gone(guard, store, reviews, command, url):
    result = guard.record(answer("", ("send", {"to": KEY})))
    reviews.approve(result.decision.review_id, "ada")
    words = ("log", "purge", result.id, "--store", url, "--reviewer", "ada", "--json")
    status, out, _ = command(*words)
    assert (status, json.loads(out)["skipped_ids"], KEY.encode() in on_disk(store)) == (1, [result.id], True)
    assert (command(*words, "--force")[0], KEY.encode() in on_disk(store)) == (0, False)


def test_a_call_that_was_handed_over_is_purged_with_its_unmasked_copy(guard, store, reviews):
    result = guard.record(answer("", ("send", {"to": KEY})))
    reviews.approve(result.decision.review_id, "ada")
    assert guard.resume(result.decision.review_id).tool_calls[0].arguments == {"to": KEY}
    assert purge(store, [result.id], by="ada").is_complete
    assert KEY.encode() not in on_disk(store)


def test_an_unmasked_copy_that_outlived_its_record_is_erased(guard, store):
    record_id = guard.record(answer()).id
    purge(store, [record_id], by="ada")
    sql(store, f"INSERT INTO guard_payloads VALUES ('{record_id}', '{KEY}')")
    assert purge(store, [record_id], by="ada").records == 1
    assert KEY.encode() not in on_disk(store)


@pytest.mark.parametrize("offers_tools", [True, False])
def test_a_made_up_tool_name_can_be_found_until_it_is_purged(guard, store, reviews, offers_tools):
    evidence = answer("", ("send", {}), ("jane_has_measles", {}))
    if not offers_tools:
        evidence = evidence.model_copy(update={"request": evidence.request.model_copy(update={"tools": ()})})
    record_id = guard.record(evidence).id
    reviews.queue()
    assert [record.tools for record in store.records(Filter(tool="jane_has_measles"))] == [("send", "jane_has_measles")]
    assert purge(store, before=datetime.now(UTC), by="ada", force=True).is_complete
    assert (b"measles" in on_disk(store), verify(store).problem) == (False, None)
    assert ("send" in store.record(record_id).tools) == offers_tools


@pytest.mark.parametrize("name", ["(purged)", "search"])
def test_a_changed_tool_name_is_found(guard, store, name):
    guard.record(answer("", ("send", {})))
    sql(store, f"UPDATE guard_items SET tool = '{name}'")
    assert "guard_items" in verify(store).problem


def test_a_damaged_record_can_be_purged(guard, store):
    record_id = guard.record(answer("", ("made_up", {}), prompt="xyzzy")).id
    sql(store, "UPDATE guard_contents SET body = '[' WHERE seq = 2")
    assert purge(store, [record_id], by="ada").records == 1
    assert (b"xyzzy" in on_disk(store), b"made_up" in on_disk(store), verify(store).problem) == (False, False, None)
