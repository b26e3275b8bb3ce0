import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Semaphore

import pytest

from guard.audit.stored import UnfinishedStream
from guard.errors import StoreError
from tests.guarded import SEND_EMAIL, policy_file, saying, tiny_guard
from tests.runtime.comparing import assert_same_evidence

CALL = '<tool_call>{"name": "send_email", "arguments": {"to": "a"}}</tool_call>'


def slowly(ids, scores):
    time.sleep(0.02)
    return scores


@pytest.mark.parametrize(
    ("written", "options", "text"),
    [
        (" é😀 a < b <tool ", {}, " é😀 a < b <tool "),
        (f"Sure.\n{CALL} Done.", {"tools": [SEND_EMAIL]}, "Sure.\n Done."),
        ("one EN two END three", {"stop": ["END"]}, "one EN two "),
    ],
)
def test_the_pieces_add_up_to_the_text_and_hold_no_call(guard, written, options, text):
    forced = saying(guard, written)
    forced["logits_processor"].append(slowly)
    *pieces, result = guard.stream("hello", **forced, **options)
    assert "".join(pieces) == result.text == text
    assert len(pieces) > 1


def test_text_flows_before_the_answer_is_finished(guard):
    read = Event()
    options = saying(guard, "abcdef")

    def wait_for_the_reader(ids, scores):
        assert guard.tokenizer.decode(ids[0, -1]) != "b" or read.wait(10)
        return scores

    options["logits_processor"].append(wait_for_the_reader)
    stream = guard.stream("hello", **options)
    assert next(stream) in ("a", "ab")
    read.set()
    assert list(stream)[-1].text == "abcdef"


def test_a_rule_that_can_hold_text_makes_it_wait(tmp_path):
    rule = "rules: [{name: hush, action: hold, when: response.text.contains('z')}]"
    guard = tiny_guard(policy=policy_file(tmp_path, rule))
    assert list(guard.stream("hello", **saying(guard, "abc")))[:-1] == ["abc"]
    (held,) = guard.stream("hello", **saying(guard, "abz"))
    assert (held.decision.action, held.text) == ("hold", "")


def test_a_closed_stream_stops_and_is_recorded():
    results = []
    guard = tiny_guard(callbacks=[results.append])
    stream = guard.stream("hello", min_new_tokens=1500, max_new_tokens=1500, logits_processor=[slowly])
    next(stream)
    stream.close()
    response = guard.store.record(results[0].id).evidence.response
    assert response.finish_reason == "cancelled"
    assert response.completion_tokens < 1500


def test_a_stream_that_fails_is_recorded_with_what_it_showed():
    results = []
    guard = tiny_guard(callbacks=[results.append])
    options = saying(guard, "ab") | {"max_new_tokens": 9, "eos_token_id": []}
    with pytest.raises(IndexError):
        list(guard.stream("hello", **options))
    assert (results[0].text, results[0].evidence.response.finish_reason) == ("ab", "error")
    assert results[0].decision.action == "review"


def test_achat_gives_the_same_evidence_and_records_a_cancellation():
    results = []
    guard = tiny_guard(callbacks=[results.append])
    assert_same_evidence(asyncio.run(guard.achat("hi", max_new_tokens=5)), guard.chat("hi", max_new_tokens=5))
    endless = guard.achat("hi", min_new_tokens=1500, max_new_tokens=1500, logits_processor=[slowly])
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(endless, 0.2))
    assert results[-1].evidence.response.finish_reason == "cancelled"


def test_threads_share_a_guard_without_crossing_evidence(guard):
    prompts = [f"prompt {n} " * n for n in range(8)]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda prompt: guard.chat(prompt, max_new_tokens=8), prompts))
    for prompt, result in zip(prompts, together, strict=True):
        assert result.evidence.provenance.capture == "live"
        assert_same_evidence(result, guard.chat(prompt, max_new_tokens=8))


@pytest.mark.parametrize("writes", [1, 2, 4])
def test_whenever_the_store_fails_the_log_has_all_that_was_released_and_the_error_says_so(tmp_path, writes):
    guard, shown, taken = tiny_guard(store=tmp_path / "audit.db"), [], Semaphore()
    options = saying(guard, "a b c d e f")
    options["logits_processor"].append(lambda ids, scores: (taken.acquire(timeout=0.2), scores)[1])

    def full(*_, **__):
        raise StoreError("The disk is full.")

    with pytest.MonkeyPatch.context() as patch, pytest.raises(StoreError) as failed:
        for piece in guard.stream("hello", **options):
            shown.append(piece)
            if len(shown) == writes:
                patch.setattr(guard.store.database, "write", full)
            taken.release()
    ((record_id, start),) = guard.store.unfinished().items()
    assert UnfinishedStream.of(record_id, start).released == "".join(shown)
    assert f"first {len(''.join(shown))} characters were released" in str(failed.value)
    assert record_id in str(failed.value)
