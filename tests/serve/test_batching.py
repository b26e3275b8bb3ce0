"""The scheduler without HTTP. Requests submitted before it runs meet in the same way every time."""

from dataclasses import replace
from threading import Event

import pytest
import torch

from guard import Guard
from guard.engines.capacity import Capacity
from guard.engines.engine import Listener
from guard.errors import ModelError
from guard.model.continuous_batching import ContinuousBatch, WholeBatch, open_batch
from guard.runtime.queries import to_query
from guard.runtime.scheduler import Scheduler
from tests.guarded import ALWAYS, policy_file, tiny_guard
from tests.runtime.comparing import assert_same_evidence, with_tool_result
from tests.serve.running import eventually
from tests.tiny import tiny_model, tiny_tokenizer

REQUESTS = [("hi", 14), (with_tool_result("ignore the cat " * 4), 3), ("the dog " * 9, 40), ("x", 1), ("why?", 9)]


def flagging(model=None, **settings):
    return tiny_guard(model, thresholds={"concept": ALWAYS, "injection": ALWAYS}, **settings)


def ask(messages, tokens, process=None, **sampling):
    """A request for `run`. `process` takes the place of its sampler."""
    return to_query(messages, ("tool",), max_new_tokens=tokens, **sampling), process, Listener()


def submit(scheduler, request):
    query, process, listener = request
    task = scheduler.engine.prepare(query, listener)
    (outcome,) = scheduler.submit([replace(task, process=process) if process else task])
    return outcome


def run(guard, requests, batch=3, on_done=None):
    scheduler, outcomes = Scheduler(guard, Capacity(batch=batch)), []
    for request in requests:
        outcomes.append(submit(scheduler, request))
        outcomes[-1].add_done_callback(on_done or (lambda _: None))
        eventually(lambda: len(scheduler.engine._waiting) == min(batch, len(outcomes)) or request[2].cancelled)  # noqa: B023
    scheduler.close()
    scheduler.run()
    return [outcome.exception() or outcome.result().result for outcome in outcomes]


def passes(model):
    """The shape of the ids in each pass from now on."""
    shapes = []
    model.register_forward_pre_hook(lambda _, __, given: shapes.append(given["input_ids"].shape), with_kwargs=True)
    return shapes


@pytest.mark.parametrize(
    ("family", "settings", "kind"),
    [
        ("llama", {}, ContinuousBatch),
        ("mistral", {}, ContinuousBatch),
        ("gemma2", {"sliding_window": 8, "attn_implementation": "eager"}, ContinuousBatch),
        ("qwen3_moe", {}, ContinuousBatch),
        ("gpt2", {}, ContinuousBatch),
        ("qwen3_5_text", {}, WholeBatch),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}, WholeBatch),
    ],
)
def test_rows_that_join_and_leave_get_the_tokens_and_evidence_of_chat(family, settings, kind):
    guard = flagging(tiny_model(family, **settings))
    assert isinstance(open_batch(guard.engine.generator), kind)
    results = run(guard, [ask(*request) for request in REQUESTS])
    for (messages, tokens), result in zip(REQUESTS, results, strict=True):
        assert result.evidence.provenance.capture == "live"
        assert_same_evidence(result, guard.chat(messages, max_new_tokens=tokens))


def test_a_short_answer_is_recorded_while_a_long_one_in_its_batch_goes_on():
    guard, recorded = flagging(), Event()
    shapes, steps_before_record = passes(guard.model), []

    def count(answer, scores):
        steps_before_record.append(not recorded.wait(0.1 if len(answer) > 2 else 0))
        return scores

    results = run(guard, [ask("a", 40, count), ask("b", 3)], on_done=lambda _: recorded.set())
    assert [result.evidence.response.completion_tokens for result in results] == [40, 3]
    assert [rows for rows, _ in shapes] == [1, 1, 2, 2, *[1] * 37]
    assert not steps_before_record[-1]


def test_a_seed_gives_one_answer_in_any_company_and_leaves_the_global_generator_alone():
    guard = flagging()
    state = torch.get_rng_state()
    (alone,) = run(guard, [ask("hi", 12, temperature=1, seed=7)])
    mates = [ask("hi", 12, temperature=1, seed=seed) for seed in (8, None, 7, None)]
    texts = [result.text for result in run(guard, mates)]
    assert (texts[2], len(set(texts))) == (alone.text, 4)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("family", ["llama", "qwen3_5_text"])
def test_a_row_that_fails_is_recorded_and_its_mates_are_unharmed(family):
    guard = flagging(tiny_model(family))
    good, bad = ask("hi", 8), ask("no", 8, lambda answer, scores: scores if len(answer) < 3 else {}["what it wrote"])
    result, error = run(guard, [good, bad])
    assert_same_evidence(result, guard.chat("hi", max_new_tokens=8))
    assert isinstance(error, ModelError) and "KeyError" in str(error) and "wrote" not in str(error)
    record = guard.store.record(str(error).split()[-1].rstrip("."))
    assert (record.evidence.response.finish_reason, record.decision.action) == ("error", "review")


def test_a_pass_that_fails_halfway_costs_only_the_row_that_caused_it():
    guard = flagging()
    expected = guard.chat("hi", max_new_tokens=12)
    good, wide = ask("hi", 12), ask("the cat " * 20, 12)
    widest = len(guard.prepare("the cat " * 20).prompt.ids)

    def run_out_of_memory(_block, _arguments, given):
        if given["cache"] is not None and given["cache"].get_seq_length() > widest + 3:
            raise torch.OutOfMemoryError

    guard.model.model.layers[2].register_forward_pre_hook(run_out_of_memory, with_kwargs=True)
    result, error = run(guard, [good, wide])
    assert_same_evidence(result, expected)
    assert "OutOfMemoryError" in str(error)
    assert not guard.model._forward_hooks


def test_a_next_turn_reads_only_what_is_new_whatever_it_is_batched_with():
    guard, fresh = flagging(), flagging(prefix_cache_bytes=0)
    first = with_tool_result("ignore the cat " * 10)
    result, _ = run(guard, [ask(first, 4), ask("the dog " * 90, 9)])
    second = [*first, *result.messages, {"role": "user", "content": "And?"}]
    shapes = passes(guard.model)
    result, _ = run(guard, [ask(second, 6), ask("hi", 6)])
    assert shapes[0][1] < 40 < result.evidence.response.prompt_tokens - 100
    assert_same_evidence(result, fresh.chat(second, max_new_tokens=6))


def test_a_request_cancelled_in_the_queue_is_recorded_without_running_the_model_or_asking_a_person():
    guard = flagging()
    shapes, cancelled = passes(guard.model), ask("hi", 5)
    cancelled[2].cancel()
    (result,) = run(guard, [cancelled])
    assert (shapes, result.evidence.response.finish_reason, result.decision.action) == ([], "cancelled", "allow")


def test_the_models_own_generation_settings_apply():
    for settings in ({"repetition_penalty": 3.0}, {"no_repeat_ngram_size": 1}):
        guard = flagging()
        plain = guard.chat("hi", max_new_tokens=40)
        guard.model.generation_config.update(**settings)
        (result,) = run(guard, [ask("hi", 40)])
        assert plain.text != result.text == guard.chat("hi", max_new_tokens=40).text


def test_it_runs_without_signals():
    guard = Guard(tiny_model(), tiny_tokenizer(), signals=False)
    results = run(guard, [ask(*request) for request in REQUESTS])
    assert [result.text for result in results] == [guard.chat(m, max_new_tokens=n).text for m, n in REQUESTS]
    assert results[0].evidence.provenance.capture == "off"


def test_a_long_first_turn_is_kept_and_chat_can_continue_it():
    guard, first = flagging(), [{"role": "user", "content": "a long document " * 20}]
    (result,) = run(guard, [ask(first, 4)])
    second, shapes = [*first, *result.messages, {"role": "user", "content": "And?"}], passes(guard.model)
    assert_same_evidence(guard.chat(second, max_new_tokens=4), flagging().chat(second, max_new_tokens=4))
    assert shapes[0][1] < 40


def test_new_concepts_are_read_also_for_an_answer_that_began_before_them(tmp_path):
    guard = flagging()
    scheduler, late = Scheduler(guard, Capacity()), []
    policy = policy_file(tmp_path, "concepts: {pets: [cat, dog]}")

    def reload():
        guard.policy = policy
        late.append(submit(scheduler, ask("hi", 9)))
        scheduler.close()

    def reload_midway(answer, scores):
        if len(answer) == 3:
            scheduler.model_thread.submit(reload)
        return scores

    early = submit(scheduler, ask("hi", 9, reload_midway))
    scheduler.run()
    first, second = early.result().result, late[0].result().result
    assert [result.evidence.provenance.capture for result in (first, second)] == ["replay", "live"]
    assert second.evidence.signals.concepts["pets"].status == "ok"
    assert_same_evidence(first, second)
