"""Limits, counted in each store and in memory."""

import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluations.benchmarks.limit_race import WAYS, race
from guard.audit.purging import purge
from guard.audit.store import Filter
from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from guard.enforcement.offline import OfflineDecider
from guard.enforcement.replay import replay
from guard.errors import Blocked, Held, PolicyError
from tests.audit.conftest import reviews, store, url
from tests.audit.records import on_disk, sql
from tests.policy.cases import call, evidence, policy

__all__ = ["reviews", "store", "url"]

CAP = {"name": "cap", "tool": "refund", "per": "request.metadata.customer"}
TOTAL = {"total": {"of": "tool.arguments.amount", "at_most": 500}}
LARGE = ("has(tool.arguments.large)", "hold")


def capped(*rules, **limit):
    return policy(*rules, limits=[CAP | TOTAL | limit])


def refunds(*amounts, customer="ada", **arguments):
    calls = [call("refund", amount=amount, **arguments) for amount in amounts]
    return evidence(*calls, text="", metadata={"customer": customer})


def actions(result):
    return [call.action for call in result.decision.calls]


def names(decision):
    return [rule.name for rule in decision.rules]


def pay(**arguments):
    return "paid"


@pytest.fixture
def later(monkeypatch):
    """Moves the store's clock on."""

    def move(**duration):
        now, nanoseconds = time.time_ns, int(timedelta(**duration).total_seconds() * 1e9)
        monkeypatch.setattr(time, "time_ns", lambda: now() + nanoseconds)

    return move


@pytest.mark.parametrize("action", ["review", "hold", "block"])
def test_the_calls_of_one_answer_count_in_order(store, action):
    result = Enforcer(capped(action=action), store).record(refunds(*[99] * 6))
    assert actions(result) == ["allow"] * 5 + [action]


def test_the_answers_of_one_batch_count_in_order_and_each_key_has_its_own_count(store):
    batch = [refunds(300), refunds(300, customer="bob"), refunds(300), refunds(200)]
    results = Enforcer(capped(), store).record_many(batch)
    assert [result.decision.action for result in results] == ["allow", "allow", "hold", "allow"]


def test_money_adds_up_exactly(store):
    guard = Enforcer(capped(total={"of": "tool.arguments.amount", "at_most": 0.3}), store)
    assert [actions(guard.record(refunds(amount))) for amount in (0.1, 0.2, 1e-300)] == [["allow"], ["allow"], ["hold"]]


@pytest.mark.parametrize("action", ["review", "block"])
@pytest.mark.parametrize(
    "case",
    [*(refunds(amount) for amount in (-1, "99", True, None, [1], 10**400)), evidence(call("refund"))]
    + [refunds(1, customer=key) for key in (None, "", " ", True, {}, [])],
)
def test_a_missing_key_or_a_bad_amount_holds(case, action):
    _, decision = OfflineDecider(capped(action=action)).decide(case)
    assert (decision.action, names(decision)) == ("hold", ["cap"])


def test_a_number_and_its_text_are_one_key():
    decider = OfflineDecider(capped(calls=3))
    decisions = [decider.decide(refunds(1, customer=key))[1].action for key in (7, 7.0, "7", " 7")]
    assert decisions == ["allow"] * 3 + ["hold"]


def test_by_default_the_conversation_is_the_key_and_it_must_have_an_id(store):
    guard = Enforcer(policy(limits=[{"name": "cap", "tool": "refund", "calls": 1}]), store)

    def action(conversation_id):
        case = refunds(1)
        request = case.request.model_copy(update={"conversation_id": conversation_id})
        return guard.record(case.model_copy(update={"request": request})).decision.action

    assert [action(conversation) for conversation in ("a", "b", "a", None)] == ["allow", "allow", "hold", "hold"]


def test_a_held_call_counts_from_its_approval_until_that_is_revoked(store, reviews, later):
    guard = Enforcer(capped(LARGE, within="1h"), store)
    case = guard.record(refunds(400, large=True)).decision.review_id
    assert actions(guard.record(refunds(500))) == ["allow"]
    later(hours=2)
    reviews.approve(case, "ann")
    assert actions(guard.record(refunds(101))) == ["hold"]
    reviews.revoke(case, "ann")
    assert actions(guard.record(refunds(500))) == ["allow"]


def test_a_call_stops_counting_when_its_time_is_up(store, later):
    guard = Enforcer(capped(within="1h"), store)
    guard.record(refunds(500))
    later(minutes=59)
    assert actions(guard.record(refunds(1))) == ["hold"]
    later(minutes=2)
    assert actions(guard.record(refunds(500))) == ["allow"]


def test_purging_resets_no_cap_and_leaves_no_key(store):
    guard = Enforcer(capped(), store)
    first = guard.record(refunds(500, customer="ada-lovelace"))
    assert purge(store, [first.id], by="ann").is_complete
    assert b"ada-lovelace" not in on_disk(store)
    assert actions(guard.record(refunds(1, customer="ada-lovelace"))) == ["hold"]
    assert verify(store).problem is None


@pytest.mark.parametrize("change", ["DELETE FROM guard_limit_counts", "UPDATE guard_limit_counts SET amount = '1'"])
def test_a_changed_count_is_found(store, change):
    Enforcer(capped(), store).record(refunds(500))
    sql(store, change)
    assert "guard_limit_counts" in verify(store).problem


def test_direct_calls_count_with_those_of_answers_and_run_once_approved(store, reviews):
    guard = Enforcer(capped(per="tool.arguments.to"), store)
    guard.record(refunds(300, to="ada"))

    @guard.tool
    def refund(to, amount):
        return "paid"

    assert refund("ada", 200) == "paid"
    with pytest.raises(Held) as held:
        refund("ada", 1)
    reviews.approve(held.value.review_id, "ann")
    assert refund("ada", 1) == "paid"
    with pytest.raises(Held):
        refund("ada", 1)


@pytest.mark.parametrize("fetched", [True, False])
def test_a_call_that_is_approved_after_the_room_has_gone_is_held_again(store, reviews, fetched):
    guard, large = Enforcer(capped(LARGE), store), refunds(400, large=True)
    first_case = guard.record(large).decision.review_id
    guard.record(refunds(200))
    reviews.approve(first_case, "ann")
    if fetched:
        assert guard.resume(first_case).tool_calls == ()
    with pytest.raises(Held) as held:
        guard.execute(large.response.tool_calls[0], pay)
    assert "cap" in names(held.value.result.decision)
    reviews.approve(held.value.review_id, "ann")
    assert guard.execute(large.response.tool_calls[0], pay)["content"] == "paid"
    assert verify(store).problem is None


def test_of_two_approved_calls_that_do_not_both_fit_the_first_to_be_claimed_runs(store, reviews):
    guard, cases = Enforcer(capped(LARGE, action="block"), store), [refunds(400, large=True) for _ in range(2)]
    for result in guard.record_many(cases):
        reviews.approve(result.decision.review_id, "ann")
    guard.execute(cases[1].response.tool_calls[0], pay)
    with pytest.raises(Blocked, match="cap"):
        guard.execute(cases[0].response.tool_calls[0], pay)


def test_calls_that_waited_for_a_held_one_are_counted_again_too(store, reviews):
    guard = Enforcer(capped(("tool.arguments.amount == 150", "hold")), store)
    case = guard.record(refunds(150, 100, 100)).decision.review_id
    guard.record(refunds(200))
    reviews.approve(case, "ann")
    assert actions(guard.resume(case)) == ["allow", "allow", "hold"]


@pytest.mark.parametrize("was_shown", [True, False])
def test_an_approved_call_passes_a_review_limit_only_if_its_reviewer_was_shown_that(store, reviews, was_shown):
    guard = Enforcer(capped(LARGE, action="review"), store)
    guard.record(refunds(200 if was_shown else 0))
    case = guard.record(refunds(400, large=True)).decision.review_id
    guard.record(refunds(200 if not was_shown else 0))
    reviews.approve(case, "ann")
    result = guard.resume(case)
    assert (bool(result.tool_calls), "cap" in names(result.decision)) == (was_shown, True)
    if not was_shown:
        reviews.approve(result.decision.review_id, "ann")
        assert guard.resume(result.decision.review_id).tool_calls


def test_an_approval_that_is_used_late_counts_from_its_use(store, reviews, later):
    guard = Enforcer(capped(LARGE, within="1h"), store)
    case = guard.record(refunds(400, large=True)).decision.review_id
    reviews.approve(case, "ann")
    later(hours=2)
    guard.execute(guard.resume(case).tool_calls[0], pay)
    assert actions(guard.record(refunds(200))) == ["hold"]


def test_a_released_call_keeps_its_place_even_if_its_key_is_masked(store, reviews):
    guard, card = Enforcer(capped(), store), "4111111111111111"
    released = guard.record(refunds(400, customer=card))
    reviews.approve(guard.record(refunds(400, customer=card)).decision.review_id, "ann")
    assert guard.execute(released.tool_calls[0], pay)["content"] == "paid"


def test_a_default_that_only_the_function_has_is_counted(store):
    guard = Enforcer(capped(total={"of": "has(tool.arguments.fee) ? tool.arguments.fee : 0", "at_most": 5}), store)
    with pytest.raises(Held):
        guard.execute(guard.record(refunds(1)).tool_calls[0], lambda amount, fee=6: "paid")


def test_racing_processes_never_pass_a_limit(url):
    outcome = race(url, WAYS, processes=4, calls=48)
    assert 300 < outcome["paid"] <= 500
    assert (outcome["processes_failed"], outcome["log_is_sound"]) == (0, True)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 30_000)), max_size=12))
def test_offline_a_call_is_allowed_exactly_when_it_fits_its_hour(calls):
    decider, at, allowed = OfflineDecider(capped(within="1h", calls=3)), datetime.now(UTC), []
    for minutes, cents in calls:
        at += timedelta(minutes=minutes)
        recent = [amount for then, amount in allowed if at - then < timedelta(hours=1)]
        fits = len(recent) < 3 and sum(recent) + Decimal(cents) / 100 <= 500
        assert decider.decide(refunds(cents / 100), at)[1].action == ("allow" if fits else "hold")
        allowed += [(at, Decimal(cents) / 100)] if fits else []


def test_replay_counts_approved_calls_and_those_before_its_period(store, reviews):
    guard = Enforcer(policy(LARGE), store)
    reviews.approve(guard.record(refunds(300, large=True)).decision.review_id, "ann")
    guard.record(refunds(300, large=True))
    since = guard.record(refunds(200)).created_at
    guard.record(refunds(1))
    assert [result.outcome for result in replay(capped(LARGE), store)] == ["same", "same", "same", "changed"]
    assert [result.outcome for result in replay(capped(LARGE), store, Filter(since=since))] == ["same", "changed"]


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"within": "1 hour"}, "Write it as 90s"),
        ({"within": 60}, "Write it as 90s"),
        ({"total": None}, "limits nothing"),
        ({"total": {"of": "tool.name", "at_most": 1}}, "where a number is needed"),
        ({"total": {"of": "1", "at_most": "$500"}}, "must be a number"),
        ({"total": {"of": "1", "atmost": 5}}, "Did you mean 'at_most'"),
        ({"per": "signals.injection.score"}, "cannot read signals"),
        ({"per": "request.metdata.x"}, "Did you mean 'metadata'"),
        ({"tool": "refnud"}, "Did you mean 'refund'"),
        ({"tool": "refund_*"}, "is not one tool"),
        ({"name": "unlisted-tool"}, "names a built-in rule"),
    ],
)
def test_a_mistake_in_a_limit_is_refused_with_its_fix(limit, message):
    with pytest.raises(PolicyError, match=message):
        policy(tools={"refund": "allow"}, limits=[CAP | TOTAL | limit])
