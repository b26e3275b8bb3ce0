"""Recorded calls: their order, their cases, and running each at most once."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product, takewhile

import pytest

from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from guard.enforcement.remote import decided
from guard.errors import Blocked, Held, InputError, PolicyError, ReviewError
from tests.audit.records import KEY, RULES, answer, policy

SEND = ("send", {"to": "a"})
SEARCH = ("search", {"q": "x"})
NO_SENDING = ("no-sending", 'tool.name == "send"', "block")
LOOSER = RULES.replace("search: allow", "search: allow, send: allow")


@pytest.fixture(autouse=True)
def the_chain_holds(store):
    yield
    assert verify(store).problem is None


def held(guard, *calls):
    """The review id and call id of the first call."""
    call = guard.record(answer("", *(calls or [SEND]))).decision.calls[0]
    return call.review_id, call.call_id


def payloads(store):
    with store.database.read() as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM guard_payloads").scalar()


def test_each_call_has_its_own_decision_and_review(guard):
    decision = guard.record(answer("", SEARCH, ("note", {}), SEND, SEND)).decision
    assert [call.action for call in decision.calls] == ["allow", "review", "hold", "hold"]
    assert len({call.review_id for call in decision.calls}) == 4
    assert decision.review_id == decision.calls[2].review_id


def test_a_released_call_runs_once_and_gives_a_tool_message(guard, ran):
    (call,) = guard.record(answer("", SEARCH)).tool_calls
    assert guard.execute(call) == {"role": "tool", "tool_call_id": call.id, "name": "search", "content": "done"}
    with pytest.raises(Blocked, match="at most once"):
        guard.execute(call)
    assert ran == [SEARCH]


def test_calls_after_a_held_one_wait_for_it(guard, reviews, ran):
    result = guard.record(answer("Working.", ("search", {}), SEND, SEARCH))
    review_id = result.decision.review_id
    assert [call.arguments for call in result.tool_calls] == [{}]
    with pytest.raises(Held) as waiting:
        guard.execute(result.decision.calls[2].call_id)
    assert (waiting.value.review_id, reviews.count()) == (review_id, 1)

    history = [*result.messages, guard.execute(result.tool_calls[0])]
    reviews.approve(review_id, "ada")
    resumed = guard.resume(review_id)
    history += [*resumed.messages, *map(guard.execute, resumed.tool_calls)]
    assert ran == [("search", {}), SEND, SEARCH]
    asked = [call["id"] for message in history for call in message.get("tool_calls", ())]
    assert asked == [message["tool_call_id"] for message in history if message["role"] == "tool"]
    assert [message["content"] for message in history if message["role"] == "assistant"] == ["Working.", ""]


def test_calls_after_a_blocked_one_are_cancelled_with_a_reply_each(guard, reviews, ran):
    result = guard.record(answer("", ("wipe", {}), SEARCH, SEND))
    ids = [call.call_id for call in result.decision.calls]
    assert [message["tool_call_id"] for message in result.messages[1:]] == ids
    for call_id in ids:
        with pytest.raises(Blocked):
            guard.execute(call_id)
    assert (result.tool_calls, ran, reviews.queue()) == ((), [], [])


def test_calls_after_a_rejected_one_are_cancelled_even_if_approved(guard, reviews, ran):
    calls = guard.record(answer("", SEND, SEARCH, SEND)).decision.calls
    reviews.approve(calls[2].review_id, "ada")
    assert guard.resume(calls[2].review_id).decision.review_id == calls[0].review_id
    reviews.reject(calls[0].review_id, "bob")
    resumed = guard.resume(calls[0].review_id)
    assert [message["tool_call_id"] for message in resumed.messages[1:]] == [call.call_id for call in calls]
    assert "rejected" in resumed.messages[1]["content"]
    for call in calls:
        with pytest.raises(Blocked):
            guard.execute(call.call_id)
    assert (resumed.tool_calls, ran, reviews.case(calls[2].review_id).state) == ((), [], "cancelled")


def test_a_call_rejected_in_review_before_it_ran_does_not_run(guard, reviews):
    result = guard.record(answer("", ("note", {})))
    reviews.reject(result.decision.review_id, "ada")
    with pytest.raises(Blocked, match="rejected"):
        guard.execute(result.tool_calls[0])


def test_a_case_goes_from_pending_to_succeeded_and_nobody_is_asked_twice(guard, reviews, store):
    review_id, call_id = held(guard)
    for _ in range(2):
        with pytest.raises(Held, match=f"guard review approve {review_id}"):
            guard.execute(call_id)
    assert reviews.approve(review_id, "ada").state == "approved"
    with guard.running(call_id) as call:
        assert reviews.case(review_id).state == "unknown"
        guard.tools["send"](**call.arguments)
    case = reviews.case(review_id)
    assert [step.kind for step in case.record.steps] == ["approved", "claimed", "succeeded"]
    assert (case.state, len(list(store.records())), guard.resume(review_id).tool_calls) == ("succeeded", 1, ())


def test_a_call_that_raises_has_failed_and_is_not_retried(guard, reviews):
    review_id, call_id = held(guard)
    reviews.approve(review_id, "ada")
    with pytest.raises(ZeroDivisionError):
        guard.execute(call_id, lambda to: 1 / 0)
    with pytest.raises(Blocked, match="failed"):
        guard.execute(call_id)
    assert reviews.case(review_id).state == "failed"


def test_a_claim_with_no_outcome_is_retried_only_on_a_persons_word(guard, reviews, ran):
    review_id, call_id = held(guard, ("send", {"key": KEY}))
    reviews.approve(review_id, "ada")
    with pytest.raises(KeyboardInterrupt), guard.running(call_id):
        raise KeyboardInterrupt
    with pytest.raises(Blocked, match=f"guard review settle {call_id}"):
        guard.execute(call_id)
    assert [claim.call_id for claim in reviews.unknown()] == [call_id]
    reviews.settle(review_id, "ada", "retry")
    guard.execute(call_id)
    assert (ran, reviews.unknown()) == ([("send", {"key": KEY})], [])
    with pytest.raises(ReviewError):
        reviews.settle(call_id, "ada", "retry")


def test_racing_threads_run_an_approved_call_once(guard, reviews, ran):
    review_id, call_id = held(guard)
    reviews.approve(review_id, "ada")
    with ThreadPoolExecutor(8) as pool:
        errors = [future.exception() for future in [pool.submit(guard.execute, call_id) for _ in range(8)]]
    assert (ran, sum(isinstance(error, Blocked) for error in errors)) == ([SEND], 7)


def test_only_an_unused_approval_can_be_revoked(guard, reviews, ran):
    (unused, first), (used, second) = held(guard), held(guard)
    with pytest.raises(ReviewError, match="pending"):
        reviews.revoke(unused, "bob")
    for review_id in (unused, used):
        reviews.approve(review_id, "ada")
    guard.execute(second)
    assert reviews.revoke(unused, "bob").state == "revoked"
    with pytest.raises(Blocked, match="revoked"):
        guard.execute(first)
    with pytest.raises(ReviewError, match="already used"):
        reviews.revoke(used, "bob")
    assert ran == [SEND]


@pytest.mark.parametrize(
    "change",
    [{"name": "search"}, {"arguments": {"to": "b", "n": 1}}, {"arguments": {"to": "a", "n": True}}, {"arguments": {}}],
)
def test_an_approval_is_for_exactly_that_tool_and_those_arguments(guard, reviews, ran, change):
    review_id, call_id = held(guard, ("send", {"to": "a", "n": 1}))
    reviews.approve(review_id, "ada")
    (call,) = guard.resume(review_id).tool_calls
    with pytest.raises(Blocked, match="other arguments"):
        guard.execute(call.model_copy(update=change))
    assert ran == []
    guard.execute({"id": call_id, "function": {"name": "send", "arguments": '{"n": 1.0, "to": "a"}'}})
    assert ran == [("send", {"to": "a", "n": 1})]


def test_an_approval_survives_a_restart_and_is_found_by_id_alone(guard, reviews, url):
    review_id, call_id = held(guard)
    reviews.approve(review_id, "ada")
    other = Enforcer(policy(), url)
    assert other.execute(call_id, lambda to: {"sent": to})["content"] == '{"sent": "a"}'
    with pytest.raises(Blocked, match="No call 'call_forged'"):
        other.execute({"id": "call_forged", "name": "send", "arguments": {}}, dict)
    other.store.close()


def test_a_call_with_no_function_keeps_its_approval(guard, reviews, store, ran):
    review_id, call_id = held(guard)
    reviews.approve(review_id, "ada")
    with pytest.raises(InputError, match=r"@guard\.tool"):
        Enforcer(policy(), store).execute(call_id)
    with pytest.raises(InputError, match="do not fit"):
        guard.execute(call_id, lambda recipient: None)
    guard.execute(call_id)
    assert ran == [SEND]


def test_at_the_claim_a_block_beats_an_approval(guard, reviews, ran):
    review_id, call_id = held(guard, SEND, SEARCH)
    reviews.approve(review_id, "ada")
    guard.policy = policy(NO_SENDING)
    with pytest.raises(Blocked, match="no-sending"):
        guard.execute(call_id)
    guard.policy = policy()
    assert ([call.action for call in guard.resume(review_id).decision.calls], ran) == (["block", "block"], [])


def test_at_the_claim_a_new_hold_needs_a_new_approval(guard, reviews, ran):
    review_id, call_id = held(guard)
    reviews.approve(review_id, "ada")
    guard.policy = policy(("recipient", 'tool.arguments.to == "a"', "hold"))
    with pytest.raises(Held) as again:
        guard.execute(call_id)
    new = again.value.review_id
    assert (reviews.case(review_id).state, guard.resume(review_id).decision.review_id) == ("superseded", new)
    assert "recipient" in [rule.name for rule in reviews.approve(new, "bob").rules]
    guard.execute(call_id)
    assert ran == [SEND]


def test_a_policy_change_that_adds_no_hold_keeps_the_approval(guard, reviews, ran):
    review_id, call_id = held(guard)
    reviews.approve(review_id, "ada")
    guard.policy = policy(("other", 'tool.name == "search"', "hold"))
    guard.execute(call_id)
    assert ran == [SEND]


def test_the_policy_in_force_also_applies_to_allowed_calls_and_at_resume(guard, reviews):
    (call,) = guard.record(answer("", SEARCH)).tool_calls
    text_case = guard.record(answer("SENSITIVE")).decision.review_id
    reviews.approve(text_case, "ada")
    guard.policy = policy(("nothing", "true", "block"))
    with pytest.raises(Blocked, match="nothing"):
        guard.execute(call)
    resumed = guard.resume(text_case)
    assert resumed.decision.rules[0].name == "nothing" and "SENSITIVE" not in resumed.model_dump_json()


def test_a_released_call_that_a_later_policy_held_does_not_enter_the_history_twice(guard, reviews):
    (call,) = guard.record(answer("Looking.", SEARCH)).tool_calls
    guard.policy = policy(("all", "has(tool.name)", "hold"))
    with pytest.raises(Held) as stopped:
        guard.execute(call)
    reviews.approve(stopped.value.review_id, "ada")
    resumed = guard.resume(stopped.value.review_id)
    assert (resumed.tool_calls, resumed.messages) == ((call,), [])


def test_loosening_the_policy_releases_nothing_that_is_pending(guard):
    review_id, call_id = held(guard)
    guard.policy = policy(text=LOOSER)
    with pytest.raises(Held):
        guard.execute(call_id)
    assert guard.resume(review_id).tool_calls == ()


def test_waiting_out_a_timeout_leaves_the_case_pending(guard, reviews):
    review_id = guard.record(answer("SENSITIVE")).decision.review_id
    result = guard.resume(review_id, timeout=0.05)
    assert (result.text, result.decision.action, reviews.case(review_id).state) == ("", "hold", "pending")


@pytest.mark.parametrize("is_async", [False, True])
def test_an_agent_can_wait_for_the_verdict(guard, reviews, is_async):
    review_id = guard.record(answer("SENSITIVE")).decision.review_id
    threading.Timer(0.05, reviews.approve, [review_id, "ada"]).start()
    result = asyncio.run(guard.aresume(review_id, timeout=30)) if is_async else guard.resume(review_id, timeout=30)
    assert (result.decision.action, result.messages) == ("allow", [{"role": "assistant", "content": "SENSITIVE"}])
    assert (guard.resume(review_id).text, guard.resume(review_id).messages) == ("SENSITIVE", [])


def test_approving_a_call_does_not_release_the_held_text_beside_it(guard, reviews):
    decision = guard.record(answer("SENSITIVE", SEARCH)).decision
    reviews.approve(decision.calls[0].review_id, "ada")
    resumed = guard.resume(decision.calls[0].review_id)
    assert len(resumed.tool_calls) == 1 and "SENSITIVE" not in resumed.model_dump_json()


def test_a_held_credential_runs_unmasked_and_is_then_erased(guard, reviews, store, ran):
    review_id, call_id = held(guard, ("send", {"key": KEY}))
    assert KEY not in reviews.approve(review_id, "ada").model_dump_json()
    assert (guard.resume(review_id).tool_calls[0].arguments, payloads(store)) == ({"key": KEY}, 1)
    guard.execute(call_id)
    assert (ran, payloads(store)) == ([("send", {"key": KEY})], 0)


def test_a_masked_answer_is_never_delivered(guard, reviews, store):
    review_id = guard.record(answer(f"SENSITIVE {KEY}")).decision.review_id
    reviews.approve(review_id, "ada")
    assert (guard.resume(review_id).text, payloads(store)) == (f"SENSITIVE {KEY}", 0)
    with pytest.raises(ReviewError, match="masked copy"):
        guard.resume(review_id)


def test_masked_arguments_are_never_executed(guard, store, ran):
    (call,) = guard.record(answer("", ("search", {"key": KEY}))).tool_calls
    for masked in (call.id, store.record(next(store.records()).id).evidence.response.tool_calls[0]):
        with pytest.raises(Blocked):
            guard.execute(masked)
    guard.execute(call)
    assert (ran, payloads(store)) == ([("search", {"key": KEY})], 0)


def test_a_new_rule_that_would_read_masked_text_asks_a_person(guard):
    (call,) = guard.record(answer("", SEARCH, prompt=KEY)).tool_calls
    guard.policy = policy(("key", 'request.messages.exists(m, m.content.contains("AKIA"))', "block"))
    with pytest.raises(Held) as stopped:
        guard.execute(call)
    assert "masked-evidence" in [rule.name for rule in stopped.value.result.decision.rules]


def test_a_replica_whose_policy_is_out_of_date_runs_nothing(guard, reviews, store):
    old, new = policy(), policy(("other", "false", "block"))
    replica = Enforcer(old, store, deployment="shop")
    review_id, call_id = held(replica)
    reviews.approve(review_id, "ada")
    Enforcer(new, store, deployment="shop")
    for stale in (replica, Enforcer(old, store, deployment="shop")):
        with pytest.raises(PolicyError, match="out of date"):
            stale.execute(call_id, lambda to: "sent")
        with pytest.raises(PolicyError, match="out of date"):
            stale.resume(review_id)
    for unrelated in (guard, Enforcer(old, store, deployment="other")):
        assert unrelated.resume(review_id).tool_calls
    replica.policy = new
    assert replica.execute(call_id, lambda to: "sent")["content"] == "sent"


def test_a_resumed_call_that_nobody_claims_loses_its_unmasked_copy_but_can_still_run(
    guard, reviews, store, monkeypatch
):
    (resumed, _), (waiting, _) = (held(guard, ("send", {"key": KEY})) for _ in range(2))
    for review_id in (resumed, waiting):
        reviews.approve(review_id, "ada")
    (call,) = guard.resume(resumed).tool_calls
    monkeypatch.setattr("guard.audit.approval_state.HANDED_OVER_SECONDS", 0)
    Enforcer(policy(), store).record(answer())
    assert (payloads(store), reviews.unmasked(resumed)) == (1, None)
    assert guard.execute(call, lambda key: key)["content"] == KEY
    assert guard.resume(waiting).tool_calls[0].arguments == {"key": KEY}


@pytest.mark.parametrize("verdicts", list(product(["approve", "reject", None], repeat=2)))
def test_after_a_wait_an_unmasked_copy_is_left_only_for_what_is_still_held(guard, reviews, store, verdicts):
    result = guard.record(answer("", ("send", {"key": KEY}), ("send", {"key": KEY, "n": 2})))
    for verdict, call in reversed(list(zip(verdicts, result.decision.calls, strict=True))):
        if verdict:
            getattr(reviews, verdict)(call.review_id, "ada")
    delivered = asyncio.run(decided(guard, result, 0.05)).tool_calls
    assert len(delivered) == len(list(takewhile(lambda verdict: verdict == "approve", verdicts)))
    assert payloads(store) == bool(reviews.count())
    assert [guard.execute(call, lambda key, n=1: key)["content"] for call in delivered] == [KEY] * len(delivered)
