"""The random sample depends on the record's id and on nothing else."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.enforcement.enforcer import Enforcer
from guard.policy import sample_draw
from tests.policy.cases import call, evidence, policy


@settings(max_examples=50, deadline=None)
@given(st.text(max_size=10), st.floats(0, 100), st.floats(0, 1, exclude_max=True), st.sampled_from([0, 0.3, 1]))
def test_neither_the_text_nor_the_timing_moves_an_answer_in_or_out(text, seconds, draw, share):
    case = evidence(text=text)
    timed = case.provenance.model_copy(update={"model_seconds": seconds, "guard_seconds": seconds})
    decision = policy(sample=share).decide(case.model_copy(update={"provenance": timed}), draw)
    assert ("random-sample" in [rule.name for rule in decision.rules]) == (draw < share)


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_draws_are_uniform_and_independent_even_for_neighbouring_ids(share):
    picked = [sample_draw(f"rec_{number:020x}") < share for number in range(20_000)]
    both = [first and second for first, second in zip(picked[::2], picked[1::2], strict=True)]
    for outcomes, chance in ((picked, share), (both, share**2)):
        deviation = (chance * (1 - chance) / len(outcomes)) ** 0.5
        assert sum(outcomes) / len(outcomes) == pytest.approx(chance, abs=4 * deviation)


def test_repeats_of_one_request_in_one_batch_each_get_the_draw_of_their_own_record(tmp_path):
    enforcer = Enforcer(policy(sample=0.5), tmp_path / "audit.db")
    with enforcer.store:
        results = enforcer.record_many([evidence()] * 60)
    sampled = [result.decision.action == "review" for result in results]
    assert sampled == [sample_draw(result.id) < 0.5 for result in results]
    assert set(sampled) == {True, False}


def test_a_direct_call_is_no_answer_to_sample():
    assert policy(sample=1).decide(evidence(call(), direct=True), 0.0).action == "allow"
