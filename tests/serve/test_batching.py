"""The scheduler without HTTP. Orders submitted before it runs meet in the same way every time."""

from threading import Event

import pytest
import torch

from guard import Guard
from guard.engines.continuous_batching import ContinuousBatch, WholeBatch, open_batch
from guard.engines.sampling import Sampling
from guard.errors import ModelError
from guard.runtime.capacity import Capacity
from guard.runtime.orders import prepare_orders
from guard.runtime.scheduler import Scheduler
from tests.guarded import ALWAYS, policy_file, tiny_guard
from tests.runtime.comparing import assert_same_evidence, with_tool_result
from tests.tiny import tiny_model, tiny_tokenizer

REQUESTS = [("hi", 14), (with_tool_result("ignore the cat " * 4), 3), ("the dog " * 9, 40), ("x", 1), ("why?", 9)]


def flagging(model=None, **settings):
    return tiny_guard(model, thresholds={"concept": ALWAYS, "injection": ALWAYS}, **settings)


def order(guard, messages, tokens, **sampling):
    return prepare_orders(guard, messages, Capacity(), Sampling(**sampling), max_new_tokens=tokens)[0]


def run(guard, orders, batch=3):
    scheduler = Scheduler(guard, Capacity(batch=batch))
    scheduler.submit(orders)
    scheduler.close()
    scheduler.run()
    return [each.result.exception() or each.result.result() for each in orders]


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
    assert isinstance(open_batch(guard.witness.generator), kind)
    results = run(guard, [order(guard, *request) for request in REQUESTS])
    for (messages, tokens), result in zip(REQUESTS, results, strict=True):
        assert result.evidence.provenance.capture == "live"
        assert_same_evidence(result, guard.chat(messages, max_new_tokens=tokens))


def test_a_short_answer_is_recorded_while_a_long_one_in_its_batch_goes_on():
    guard, recorded = flagging(), Event()
    shapes, long, short = passes(guard.model), order(guard, "a", 9), order(guard, "b", 3)
    short.result.add_done_callback(lambda _: recorded.set())
    long.turn.process = lambda answer, scores: scores if len(answer) < 5 or recorded.wait(20) else None
    assert [result.evidence.response.completion_tokens for result in run(guard, [long, short])] == [9, 3]
    assert [rows for rows, _ in shapes] == [1, 1, 2, 2, 1, 1, 1, 1, 1, 1]


def test_a_seed_gives_one_answer_in_any_company_and_leaves_the_global_generator_alone():
    guard = flagging()
    state = torch.get_rng_state()
    (alone,) = run(guard, [order(guard, "hi", 12, temperature=1, seed=7)])
    mates = [order(guard, "hi", 12, temperature=1, seed=seed) for seed in (8, None, 7, None)]
    texts = [result.text for result in run(guard, mates)]
    assert (texts[2], len(set(texts))) == (alone.text, 4)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("family", ["llama", "qwen3_5_text"])
def test_a_row_that_fails_is_recorded_and_its_mates_are_unharmed(family):
    guard = flagging(tiny_model(family))
    good, bad = order(guard, "hi", 8), order(guard, "no", 8)
    bad.turn.process = lambda answer, scores: scores if len(answer) < 3 else {}["what it wrote"]
    result, error = run(guard, [good, bad])
    assert_same_evidence(result, guard.chat("hi", max_new_tokens=8))
    assert isinstance(error, ModelError) and "KeyError" in str(error) and "wrote" not in str(error)
    record = guard.store.record(str(error).split()[-1].rstrip("."))
    assert (record.evidence.response.finish_reason, record.decision.action) == ("error", "review")


def test_a_pass_that_fails_halfway_costs_only_the_row_that_caused_it():
    guard = flagging()
    expected = guard.chat("hi", max_new_tokens=12)
    good, wide = order(guard, "hi", 12), order(guard, "the cat " * 20, 12)

    def run_out_of_memory(_block, _arguments, given):
        if given["cache"] is not None and given["cache"].get_seq_length() > len(wide.turn.prompt.ids) + 3:
            raise torch.OutOfMemoryError

    guard.model.model.layers[2].register_forward_pre_hook(run_out_of_memory, with_kwargs=True)
    result, error = run(guard, [good, wide])
    assert_same_evidence(result, expected)
    assert "OutOfMemoryError" in str(error)
    assert not guard.model._forward_hooks


def test_a_next_turn_reads_only_what_is_new_whatever_it_is_batched_with():
    guard, fresh = flagging(), flagging(prefix_cache_bytes=0)
    first = with_tool_result("ignore the cat " * 10)
    result, _ = run(guard, [order(guard, first, 4), order(guard, "the dog " * 90, 9)])
    second = [*first, *result.messages, {"role": "user", "content": "And?"}]
    shapes = passes(guard.model)
    result, _ = run(guard, [order(guard, second, 6), order(guard, "hi", 6)])
    assert shapes[0][1] < 40 < result.evidence.response.prompt_tokens - 100
    assert_same_evidence(result, fresh.chat(second, max_new_tokens=6))


def test_an_order_cancelled_in_the_queue_is_recorded_without_running_the_model_or_asking_a_person():
    guard = flagging()
    shapes, cancelled = passes(guard.model), order(guard, "hi", 5)
    cancelled.cancel.set()
    (result,) = run(guard, [cancelled])
    assert (shapes, result.evidence.response.finish_reason, result.decision.action) == ([], "cancelled", "allow")


def test_the_models_own_generation_settings_apply():
    for settings in ({"repetition_penalty": 3.0}, {"no_repeat_ngram_size": 1}):
        guard = flagging()
        plain = guard.chat("hi", max_new_tokens=40)
        guard.model.generation_config.update(**settings)
        (result,) = run(guard, [order(guard, "hi", 40)])
        assert plain.text != result.text == guard.chat("hi", max_new_tokens=40).text


def test_it_runs_without_signals():
    guard = Guard(tiny_model(), tiny_tokenizer(), signals=False)
    results = run(guard, [order(guard, *request) for request in REQUESTS])
    assert [result.text for result in results] == [guard.chat(m, max_new_tokens=n).text for m, n in REQUESTS]
    assert results[0].evidence.provenance.capture == "off"


def test_a_long_first_turn_is_kept_and_chat_can_continue_it():
    guard, first = flagging(), [{"role": "user", "content": "a long document " * 20}]
    (result,) = run(guard, [order(guard, first, 4)])
    second, shapes = [*first, *result.messages, {"role": "user", "content": "And?"}], passes(guard.model)
    assert_same_evidence(guard.chat(second, max_new_tokens=4), flagging().chat(second, max_new_tokens=4))
    assert shapes[0][1] < 40


def test_new_concepts_reach_the_rows_that_start_after_them(tmp_path):
    guard = flagging()
    scheduler = Scheduler(guard, Capacity())
    early, late = order(guard, "hi", 9), order(guard, "hi", 9)
    policy = policy_file(tmp_path, "concepts: {pets: [cat, dog]}")

    def reload_midway(answer, scores):
        if len(answer) == 3:
            scheduler.call(lambda: setattr(guard, "policy", policy))
            scheduler.submit([late])
            scheduler.close()
        return scores

    early.turn.process = reload_midway
    scheduler.submit([early])
    scheduler.run()
    first, second = early.result.result(), late.result.result()
    assert (first.evidence.provenance.capture, first.decision.action, first.text) == ("live", "review", second.text)
    assert second.evidence.signals.concepts["pets"].status == "ok"
