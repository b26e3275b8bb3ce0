"""Limits and redaction where a person's verdict or edit comes between the decision and the release."""

import pytest

from guard.audit.reviews import UnseenHolds
from guard.enforcement.corrections import check_correction
from guard.enforcement.enforcer import Enforcer
from guard.errors import Blocked, ReviewError
from guard.policy import Policy
from tests.audit.records import answer
from tests.enforcement.calls import case_of

CAP = """
version: 1
tools: {{send: hold}}
limits: [{{name: cap, tool: send, total: {{of: tool.arguments.amount, at_most: 100}}, action: {action}}}]
"""
CARDS = """
version: 1
rules:
  - {name: ask, when: 'response.text.contains("Ask")', action: hold}
  - {name: card, when: checks.card_number.flagged, action: redact}
"""
CARD = "4111 1111 1111 1111"


def capped(store, action):
    return Enforcer(Policy.from_text(CAP.format(action=action)), store)


def held(guard, amount):
    (call,) = guard.record(answer("", ("send", {"amount": amount}), conversation_id="one")).decision.calls
    return call


@pytest.mark.parametrize("action", ["hold", "block"])
def test_two_approvals_do_not_pass_a_limit_together(store, reviews, ran, action):
    guard = capped(store, action)
    first, second = held(guard, 60), held(guard, 60)
    for call in (first, second):
        reviews.approve(call.review_id, "ada")

    def send(amount):
        ran.append(amount)

    guard.execute(first.call_id, send)
    if action == "block":
        with pytest.raises(Blocked, match="cap"):
            guard.execute(second.call_id, send)
    else:
        case = reviews.case(case_of(guard.execute, second.call_id, send))
        assert (case.rules[0].name, ran) == ("cap", [60])
        reviews.approve(case.id, "ada")
        guard.execute(second.call_id, send)
    assert ran == [60] * (2 if action == "hold" else 1)


@pytest.mark.parametrize(("action", "refusal"), [("hold", UnseenHolds), ("block", ReviewError)])
def test_an_edit_is_counted_as_edited_and_a_refused_one_not_at_all(store, reviews, action, refusal):
    guard = capped(store, action)
    call = held(guard, 90)

    def approve(amount):
        correction = check_correction(store, call.review_id, arguments={"amount": amount})
        reviews.approve(call.review_id, "ada", correction=correction)

    with pytest.raises(refusal, match="cap"):
        approve(101)
    assert "cap" not in [rule.name for rule in held(guard, 100).rules]
    approve(10)
    guard.execute(call.call_id, lambda amount: None)
    assert ["cap" in [rule.name for rule in held(guard, amount).rules] for amount in (90, 91)] == [False, True]


@pytest.mark.parametrize("is_edited", [False, True])
def test_an_approved_answer_is_still_redacted(store, reviews, is_edited):
    guard, text = Enforcer(Policy.from_text(CARDS), store), f"Ask about card {CARD}."
    case = guard.record(answer("Ask." if is_edited else text)).decision.review_id
    reviews.approve(case, "ada", correction=check_correction(store, case, text=text) if is_edited else None)
    result = guard.resume(case)
    assert (result.text, result.decision.redacted) == ("Ask about card [redacted].", ("card_number",))
    assert CARD not in result.model_dump_json()
