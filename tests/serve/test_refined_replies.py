"""What the server and the adapters hand over when refinement has replaced an answer, or kept it."""

import pytest

from guard.integrations.langchain import ChatGuard
from guard.integrations.smolagents import GuardModel
from guard.signals.profile import Manifest
from tests.guarded import ALWAYS, policy_file, tiny_guard
from tests.serve.calls import streamed, whole
from tests.serve.running import serving


@pytest.fixture(params=["replaced", "kept"])
def outcome(request, monkeypatch):
    """Random weights give no say in which answer scores lower, so the margin dictates it."""
    monkeypatch.setattr(Manifest, "margin", lambda *_: -2 if request.param == "replaced" else 2)
    return request.param


@pytest.fixture
def guard(tmp_path):
    policy = policy_file(tmp_path, "refine: {attempts: 2}")
    return tiny_guard(thresholds={"hallucination": ALWAYS}, policy=policy, store=tmp_path / "audit.db")


def final_response(guard, record_id, outcome):
    evidence = guard.store.record(record_id).evidence
    assert evidence.refinement.outcome == outcome
    assert (evidence.response.text == evidence.refinement.original) == (outcome == "kept")
    return evidence.response


@pytest.mark.parametrize("ask", [whole, streamed])
def test_a_served_reply_describes_the_final_answer_alone(guard, outcome, ask):
    with serving(guard) as served:
        completion = ask(served, "Who?", logprobs=True, max_tokens=8)
    (choice,), final = completion.choices, final_response(guard, completion.id, outcome)
    assert (choice.message.content, completion.usage.completion_tokens) == (final.text, final.completion_tokens)
    assert (choice.logprobs is None) == (outcome == "replaced")


def test_the_adapters_give_the_final_answer_alone(guard, outcome):
    model = ChatGuard(guard, max_new_tokens=8)
    first, *rest = model.stream("Who?")
    for message in (sum(rest, first), model.invoke("Who?")):
        final = final_response(guard, message.response_metadata["guard"]["record_id"], outcome)
        assert (message.text, message.usage_metadata["output_tokens"]) == (final.text, final.completion_tokens)
    message = GuardModel(guard, max_new_tokens=8).generate([{"role": "user", "content": "Who?"}])
    final = final_response(guard, message.raw.id, outcome)
    assert (message.content, message.token_usage.output_tokens) == (final.text, final.completion_tokens)
