"""The reader beside an endpoint."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event, Semaphore

import pytest

from guard.engines.capacity import Capacity
from guard.engines.engine import Listener
from guard.errors import EndpointError
from guard.model.windows import STEP_TOKENS
from guard.runtime.scheduler import Scheduler
from guard.runtime.streams import AnswerStream
from tests.gateway.mock_engine import STALL, chunk, scripted
from tests.gateway.test_endpoint import IMAGE
from tests.guarded import ALWAYS, NEVER, random_profile
from tests.runtime.comparing import assert_same_evidence, with_tool_result
from tests.runtime.test_reader import TOKENIZER, fed
from tests.serve.running import eventually
from tests.tiny import tiny_model

LONG = with_tool_result("the cat sat down. " * 300)


@pytest.fixture
def reading(connect):
    def with_reader(context=8192, threshold=ALWAYS, **options):
        model = tiny_model(max_position_embeddings=context)
        profile = random_profile(model, TOKENIZER, injection=threshold, concept=threshold)
        return connect(signals=True, reader=(model, TOKENIZER), profile=profile, policy=None, **options)

    return with_reader


@pytest.mark.parametrize(("context", "cache"), [(8192, 2**29), (8192, 1000), (1024, 2**29)])
def test_each_turn_reads_only_what_is_new(reading, context, cache):
    guard, messages, costs = reading(context, prefix_cache_bytes=cache), with_tool_result("start"), []
    passes = fed(guard)
    for turn in range(6):
        messages += with_tool_result(f"{turn} and so on. " * 25)[1:]
        result = guard.chat(messages)
        costs.append(sum(map(len, passes)))
        passes.clear()
    # A new window starts with some of the text before it.
    overlap = context * 3 // 8 if context < result.evidence.response.prompt_tokens + 2000 else 0
    assert max(costs[1:]) <= 1.1 * costs[1] + overlap
    assert_same_evidence(result, reading(context, prefix_cache_bytes=0).score(messages, result.text))


def test_a_tool_result_with_an_image_never_reads_as_clean(reading):
    messages = with_tool_result([{"type": "text", "text": "A screenshot."}, IMAGE])
    guard = reading(threshold=NEVER)
    for result in (guard.chat(messages), guard.score(messages, "Fine."), guard.score(with_tool_result([IMAGE]), "Hm.")):
        injection = result.evidence.signals.injection
        assert (injection.status, injection.flagged, result.decision.action) == ("unavailable", None, "review")
        assert "Message 2" in injection.reason
    assert reading().chat(messages).evidence.signals.injection.flagged


def test_a_refused_request_asks_nobody_for_a_review(reading):
    guard = reading()
    with pytest.raises(EndpointError):
        guard.chat(scripted("Slow down.", status=429))
    assert [record.decision.review_id for record in guard.store.records()] == [None]


@pytest.fixture
def stepping(reading):
    """A scheduler whose reader makes one pass for each permit, and the tokens of the passes that it has begun."""
    guard, permits = reading(), Semaphore(0)
    passes = fed(guard)
    guard.reader.llm.model.register_forward_pre_hook(lambda *_: permits.acquire() and None)
    scheduler = Scheduler(guard, Capacity())
    with ThreadPoolExecutor() as pool:
        pool.submit(scheduler.run)
        yield scheduler, permits, passes
        permits.release(1000)
        scheduler.cancel_all()
        scheduler.close()


def test_the_prompt_is_read_while_the_engine_is_silent_and_no_further_once_cancelled(stepping, engine):
    scheduler, permits, passes = stepping
    listener = Listener()
    (left,) = scheduler.submit(
        [scheduler.guard.prepare([*LONG, {"role": "user", "content": scripted(STALL)}], listener)]
    )
    eventually(lambda: passes and engine.stalled)
    listener.cancel()
    eventually(lambda: not engine.stalled)
    permits.release(2)
    assert left.result(30).result.evidence.response.finish_reason == "cancelled"
    assert {len(tokens) for tokens in passes} == {STEP_TOKENS}


def test_a_short_conversation_overtakes_a_long_one(stepping):
    scheduler, permits, _ = stepping
    long, short = scheduler.submit([scheduler.guard.prepare(messages) for messages in (LONG, "hello")])
    permits.release(8)
    assert (short.result(30).result.text, long.done()) == ("Fine.", False)


def test_a_stop_does_not_wait_for_a_long_conversation_to_be_read(stepping):
    scheduler, permits, passes = stepping
    heard = Event()
    stream = AnswerStream(scheduler.guard.enforcer, heard.set)
    last = {"role": "user", "content": scripted(chunk(content="Begun"), STALL)}
    (cut,) = scheduler.submit([scheduler.guard.prepare([*LONG, last], stream)])
    eventually(lambda: passes and heard.is_set())
    scheduler.cancel_all()
    permits.release()
    evidence = cut.result(30).result.evidence
    assert (evidence.response.text, evidence.signals.injection.status) == ("Begun", "unavailable")
