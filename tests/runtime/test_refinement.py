from dataclasses import replace

import pytest
import torch

from guard import Guard
from guard.errors import PolicyError
from guard.flow.clamp import Clamp
from guard.model.generation import Job
from guard.model.resuming import around_blocks
from guard.runtime.refinement.plans import branch
from guard.runtime.refinement.retries import Original, Retrier
from guard.signals.hallucination.detector import Detectors
from guard.signals.profile import Fitted, Margin
from tests.guarded import ALWAYS, NEVER, policy_file, random_profile, saying
from tests.runtime.comparing import assert_same_evidence
from tests.tiny import tiny_model, tiny_tokenizer

ASKED = "Which ferry is older?"
PASSAGE = "The ferry Osprey was built in 1961 near the old harbour wall. A younger ferry, Heron, followed in 1984.\n"
SHORT = {"max_new_tokens": 6}


def refining(folder, policy="refine: true\n", *, margin=-1.0, threshold=ALWAYS, model=None, **settings):
    """A margin of -1 lets the best candidate through, whatever a random profile makes of it."""
    model, tokenizer = model or tiny_model(), tiny_tokenizer()
    margins = dict.fromkeys(("branch", "clamp"), Margin(value=margin, rows=0, fixed=0, broken=0))
    profile = random_profile(model, tokenizer, hallucination=threshold).revised(margins=margins)
    return Guard(model, tokenizer, policy=policy_file(folder, policy), profile=profile, **settings)


def test_the_best_candidate_replaces_the_answer_and_the_record_keeps_them_all(tmp_path):
    guard, plain = refining(tmp_path), refining(tmp_path, "").chat(ASKED, **SHORT)
    state = torch.get_rng_state()
    result = guard.chat(ASKED, **SHORT)
    tried = result.evidence.refinement
    assert torch.equal(state, torch.get_rng_state())
    assert (tried.outcome, tried.original, len(tried.attempts)) == ("replaced", plain.text, 4)
    assert tried.original_score == pytest.approx(plain.evidence.signals.hallucination.score)
    best = min(tried.attempts, key=lambda attempt: attempt.score)
    assert (result.text, result.evidence.signals.hallucination.score) == (best.text, best.score)
    start = plain.evidence.signals.hallucination.culprit.span[0]
    assert all(attempt.text[:start] == plain.text[:start] for attempt in tried.attempts)
    assert (result.decision.action, result.messages[0]["content"]) == ("review", best.text)
    assert guard.store.record(result.id).evidence.refinement == tried


def test_a_candidate_must_be_safer_by_the_margin(tmp_path):
    result = refining(tmp_path, margin=1.0).chat(ASKED, **SHORT)
    assert (result.evidence.refinement.outcome, result.text) == ("kept", result.evidence.refinement.original)
    assert result.decision.action == "review"


@pytest.mark.parametrize(
    ("policy", "threshold", "tried"),
    [
        ("", ALWAYS, False),
        ("refine: false\n", ALWAYS, False),
        ("refine: {}\n", NEVER, False),
        ("refine: {above: 0}\n", NEVER, True),
        ("refine: {above: 1}\n", ALWAYS, False),
        ("refine: true\nrules: [{name: all, when: true, action: hold}]", ALWAYS, False),
        ("refine: true\nrules: [{name: all, when: true, action: block}]", ALWAYS, False),
    ],
)
def test_only_released_answers_that_the_policy_names_are_refined(tmp_path, policy, threshold, tried):
    guard = refining(tmp_path, policy, threshold=threshold)
    assert (guard.store.record(guard.chat(ASKED, **SHORT).id).evidence.refinement is not None) == tried


def test_a_candidate_that_would_be_blocked_reaches_only_the_log(tmp_path):
    original = refining(tmp_path, "").chat(ASKED, **SHORT).text

    def changed(_request, response):
        return None if response.text == original else "changed"

    rule = "refine: true\nrules: [{name: same, when: checks.changed.flagged, action: block}]"
    guard = refining(tmp_path, rule, verifiers=[changed])
    result = guard.chat(ASKED, **SHORT)
    assert (result.text, result.decision.action) == (original, "review")
    logged = guard.store.record(result.id).evidence.refinement.attempts
    assert any(attempt.withheld for attempt in logged)
    for shown, kept in zip(result.evidence.refinement.attempts, logged, strict=True):
        assert shown.text == ("" if kept.withheld else original)
        assert kept.text


def test_a_stream_gives_only_the_answer_that_stands(tmp_path):
    *pieces, result = refining(tmp_path).stream(ASKED, **SHORT)
    assert result.evidence.refinement.outcome == "replaced"
    assert "".join(pieces) == result.text


def test_an_answer_shaped_by_the_callers_code_is_left_alone(tmp_path):
    guard = refining(tmp_path)
    assert guard.chat(ASKED, **saying(guard, '{"a": 1}')).evidence.refinement is None


def test_a_failed_retry_loses_neither_the_answer_nor_its_record(tmp_path, monkeypatch):
    monkeypatch.setattr(Retrier, "run", lambda *_: 1 / 0)
    tried = refining(tmp_path).chat(ASKED, **SHORT).evidence.refinement
    assert (tried.outcome, tried.reason) == ("kept", "Refinement failed with ZeroDivisionError.")


def test_a_quotation_has_the_evidence_of_the_same_words_scored_alone(tmp_path):
    guard = refining(tmp_path)
    words = guard.tokenizer.encode('Osprey"', add_special_tokens=False)

    def quote(_module, _inputs, logits):
        """The batch of retries writes a word and closes the quotation."""
        if logits.shape[:2] == (4, 1):
            return logits.index_fill(-1, torch.tensor(words.pop(0)), 50.0) if words else None

    with guard.model.lm_head.register_forward_hook(quote):
        result = guard.chat(PASSAGE + ASKED, max_new_tokens=9)
    tried = result.evidence.refinement
    assert {attempt.method for attempt in tried.attempts} == {"quote"}
    assert tried.attempts[0].text == "Osprey"
    assert_same_evidence(result, guard.score(PASSAGE + ASKED, result.text))


@pytest.mark.parametrize(
    ("prompt", "answer", "method"),
    [
        (PASSAGE + ASKED, "Heron is.", "quote"),
        (PASSAGE + ASKED, '{"ferry": "Heron"}', "branch"),
        (PASSAGE + ASKED, "Heron is. " * 40, "branch"),
        (PASSAGE + "Summarise.", "Two ferries.", "branch"),
        (ASKED, "Heron is.", "branch"),
    ],
)
def test_only_a_short_answer_in_prose_to_a_question_about_material_is_quoted(tmp_path, prompt, answer, method):
    guard = refining(tmp_path)
    codec, signal = guard.reader.llm.chat.codec, guard.score(prompt, answer).evidence.signals.hallucination
    plan = branch(codec, Original(guard.prepare(prompt).prompt, codec.ids(answer), signal, 500), 3)
    assert [retry.method for retry in plan] == [method] * 3


def test_retries_read_the_prompt_from_the_cache(tmp_path):
    guard, fed = refining(tmp_path, "refine: {attempts: 2}"), []
    with guard.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: fed.append(ids[0].numel())):
        result = guard.chat("Tell me more. " * 20, **SHORT)
    assert result.evidence.refinement.attempts
    assert sum(fed) < 1.2 * result.evidence.response.prompt_tokens


def test_a_batch_refines_each_answer_as_it_would_alone(tmp_path):
    guard, prompts = refining(tmp_path), [ASKED, "And which of the two is faster in winter?"]
    for prompt, result in zip(prompts, guard.chat_batch(prompts, **SHORT), strict=True):
        assert_same_evidence(result, guard.chat(prompt, **SHORT))


def test_a_model_whose_cache_forgets_is_refined_by_reading_again(tmp_path):
    tried = refining(tmp_path, model=tiny_model("gemma2")).chat(ASKED, **SHORT).evidence.refinement
    assert (tried.reason, len(tried.attempts)) == ("", 4)


def test_an_edit_at_the_culprit_block_changes_the_answer_and_leaves_no_hook(tmp_path, monkeypatch):
    monkeypatch.setattr(Clamp, "__call__", lambda self, before, after: -after)
    guard = refining(tmp_path, "refine: {method: clamp, attempts: 2}")
    tried = guard.chat(ASKED, **SHORT).evidence.refinement
    assert {attempt.method for attempt in tried.attempts} == {"clamp"}
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in guard.model.modules())


def test_the_clamp_shortens_only_a_long_step_and_only_within_its_frame(tmp_path):
    anatomy = refining(tmp_path).reader.llm.anatomy
    before, after = around_blocks(anatomy, list(range(40, 140)), 65, [1], None)[1]
    clamp = Clamp.fit(anatomy, 1, before, after, ())
    steps = (after - before) @ clamp.frame
    assert float(clamp.limit) == pytest.approx(1.15 * float(steps[:-1].norm(dim=-1).median()))
    long, short = (before[-1] + size * (after[-1] - before[-1]) for size in (100, 0.01))
    torch.testing.assert_close(clamp(before[-1], short), short)
    step = (clamp(before[-1], long) - before[-1]) @ clamp.frame
    torch.testing.assert_close(step, steps[-1] * clamp.limit / steps[-1].norm(), atol=1e-4, rtol=1e-2)
    moved = clamp(before[-1], long) - long
    torch.testing.assert_close(moved, moved @ clamp.frame @ clamp.frame.T, atol=1e-4, rtol=1e-3)


def test_refinement_needs_signals(tmp_path):
    with pytest.raises(PolicyError, match="refinement needs signals"):
        Guard(tiny_model(), tiny_tokenizer(), policy=policy_file(tmp_path, "refine: true"), signals=False)


def test_a_candidate_does_not_win_by_passing_to_a_milder_detector(tmp_path, monkeypatch):
    guard = refining(tmp_path, margin=0.2)
    general = Detectors.of(guard.profile).serving("general")
    mild = replace(general, combination=general.combination - torch.tensor([0, 0, 0, 9]))
    profile = guard.profile.revised(Fitted(Detectors({"general": general, "long": mild}).groups(), {"margins": {}}))
    guard = Guard(guard.model, guard.tokenizer, policy=guard.policy, profile=profile)
    first = guard.engine.generator.run([Job(guard.prepare(ASKED).prompt.ids, 4)], {})[0].answer
    monkeypatch.setattr("guard.signals.hallucination.summaries.LONG_ANSWER", 4)
    tried = guard.chat(ASKED, max_new_tokens=12, eos_token_id=first[-1]).evidence.refinement
    longer = [attempt for attempt in tried.attempts if attempt.score < 0.01]
    assert longer
    assert tried.outcome == "kept"


def test_an_answer_by_prompt_lookup_is_refined_too(tmp_path):
    assert refining(tmp_path).chat(ASKED, prompt_lookup_num_tokens=2, **SHORT).evidence.refinement.outcome == "replaced"
