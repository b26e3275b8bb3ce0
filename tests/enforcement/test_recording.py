"""What a caller gets back, and what the application is told."""

import logging

import pytest
import structlog

from guard.enforcement.enforcer import Enforcer
from guard.enforcement.redacting import BLOCKED_REPLY
from guard.errors import Held, PolicyError
from guard.evidence import CustomFinding, Place, Signals
from guard.policy import Policy
from tests.audit.records import KEY, answer, policy


def quoting(request, response):
    return f"It says {response.raw}"


def test_an_allowed_answer_comes_back_whole(guard):
    evidence = answer("Hello.", ("search", {"q": "é"}))
    result = guard.record(evidence)
    assert (result.evidence.response, result.evidence.signals) == (evidence.response, evidence.signals)
    (call,) = result.tool_calls
    written = {"id": call.id, "type": "function", "function": {"name": "search", "arguments": '{"q": "é"}'}}
    assert result.messages == [{"role": "assistant", "content": "Hello.", "tool_calls": [written]}]


@pytest.mark.parametrize(
    ("text", "tool"),
    [("SENSITIVE ¤", "search"), ("FORBIDDEN ¤", "search"), ("Fine.", "send"), ("Fine.", "wipe"), ("", "new")],
)
def test_withheld_content_is_nowhere_in_a_result_or_a_callback(store, text, tool):
    seen = []
    guard = Enforcer(policy(), store, verifiers=[quoting], callbacks=[seen.append])
    result = guard.record(answer(text, (tool, {"¤": 987654})))
    assert seen == [result]
    assert "¤" not in result.model_dump_json() and "987654" not in repr((result.evidence, result.messages))
    signals = result.evidence.signals
    assert (signals.hallucination.tokens, signals.hallucination.culprit) == ((), None)
    assert [hit.message_index for hit in signals.concepts["manipulation"].hits] == [0]
    assert store.record(result.id).evidence.response.tool_calls[0].arguments == {"¤": 987654}


def test_a_hold_gives_a_review_id_and_a_block_names_its_rule(guard):
    held, blocked = guard.record(answer("SENSITIVE")), guard.record(answer("FORBIDDEN"))
    assert (held.text, held.messages, held.decision.review_id[:4]) == ("", [], "rev_")
    assert (blocked.text, blocked.decision.rules[0].name) == (BLOCKED_REPLY, "forbidden")
    assert blocked.decision.review_id is None


def test_a_malformed_call_is_logged_and_never_released(guard, store):
    evidence = answer("", ("search", {}))
    call = evidence.response.tool_calls[0].model_copy(update={"malformed": "Cut off."})
    result = guard.record(
        evidence.model_copy(update={"response": evidence.response.model_copy(update={"tool_calls": (call,)})})
    )
    assert (result.tool_calls, result.decision.action) == ((), "block")
    assert store.record(result.id).evidence.response.tool_calls == (call,)


def test_decisions_are_made_on_the_original_text(store):
    guard = Enforcer(policy(("key", 'response.text.contains("AKIA")', "block")), store)
    assert guard.record(answer(KEY)).decision.action == "block"


def test_a_callback_runs_after_the_write_and_its_failure_loses_nothing(store, caplog):
    seen = []

    def failing(result):
        raise ValueError(result.text)

    result = Enforcer(policy(), store, callbacks=[failing, lambda one: seen.append(store.record(one.id))]).record(
        answer("Hi.")
    )
    assert [record.id for record in seen] == [result.id]
    assert "ValueError" in caplog.text and "Hi." not in caplog.text


def test_each_decision_is_one_event_without_text_and_not_on_standard_output(guard, caplog, capsys):
    with caplog.at_level(logging.INFO, "guard"):
        result = guard.record(answer("zebra", ("search", {"q": "zebra"}), ("zebra", {}), prompt="zebra"))
    (event,) = (record.getMessage() for record in caplog.records if record.name == "guard")
    assert result.id in event and "action=block" in event and "zebra" not in event
    assert capsys.readouterr().out == ""


def test_an_application_that_configured_structlog_gets_the_event_there(guard):
    try:
        with structlog.testing.capture_logs() as events:
            result = guard.record(answer())
    finally:
        structlog.reset_defaults()
    assert [(event["event"], event["record_id"]) for event in events] == [("guard.decision", result.id)]


def test_the_first_hold_of_a_tool_prints_how_to_approve_and_allow_it(guard, capsys):
    first = guard.record(answer("", ("send", {}), ("search", {})))
    said = capsys.readouterr().err
    assert f"guard review approve {first.decision.review_id} --store " in said
    assert "\n  send: allow\n" in said and "to search" not in said
    guard.record(answer("", ("send", {})))
    assert capsys.readouterr().err == ""


def test_without_signals_a_policy_that_needs_them_is_refused_and_the_old_one_stays(store):
    guard = Enforcer(Policy.load(), store, signals=False)
    before = guard.policy
    with pytest.raises(PolicyError, match="needs signals"):
        guard.policy = policy()
    assert guard.policy is before


def reasoned(text, *calls, reasoning="I think ¤."):
    evidence = answer(text, *calls)
    return evidence.model_copy(update={"response": evidence.response.model_copy(update={"reasoning": reasoning})})


def test_reasoning_comes_with_a_released_answer_and_trips_no_check_of_the_text(guard, store):
    result = guard.record(reasoned("Hello.", reasoning=f"SENSITIVE {KEY}"))
    assert result.messages == [{"role": "assistant", "content": "Hello.", "reasoning_content": result.reasoning}]
    assert (result.reasoning, any(check.flagged for check in result.evidence.checks)) == (f"SENSITIVE {KEY}", False)
    assert KEY not in store.record(result.id).model_dump_json()


@pytest.mark.parametrize("evidence", [reasoned("SENSITIVE"), reasoned("Fine.", ("send", {}))])
@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_reasoning_is_withheld_until_all_of_its_answer_is_released(guard, reviews, evidence, verdict):
    result = guard.record(evidence)
    assert "¤" not in result.model_dump_json()
    getattr(reviews, verdict)(result.decision.review_id, "ada")
    resumed = guard.resume(result.decision.review_id)
    assert ("¤" in resumed.model_dump_json(), resumed.reasoning) == (
        (True, "I think ¤.") if verdict == "approve" else (False, "")
    )


def test_a_signal_of_ones_own_is_withheld_and_unavailable_like_any_other(store):
    guard = Enforcer(policy(("tone", "has(tool.name) && signals.tone.flagged", "hold")), store)
    tone = CustomFinding(
        status="ok", score=0, threshold=1, flagged=False, reason="¤", places=[Place(span=(0, 1), score=0)]
    )
    evidence = answer("SENSITIVE")
    signals = Signals.from_named(evidence.signals.named() | {"tone": tone})
    released = guard.record(evidence.model_copy(update={"signals": signals})).evidence.signals.named()["tone"]
    assert (released.places, released.reason) == ((), "")
    with pytest.raises(Held) as held:
        guard.tool(lambda: None)()
    assert held.value.result.evidence.signals.named()["tone"].status == "unavailable"
