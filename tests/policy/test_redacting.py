"""The checks for personal data, rules that redact, and the wording of a blocked answer."""

import pytest

from guard import Guard
from guard.enforcement.enforcer import Enforcer
from guard.enforcement.redacting import BLOCKED_REPLY
from guard.enforcement.replay import replay
from guard.errors import PolicyError
from guard.evidence import Attempt, Refinement
from guard.policy import Policy
from tests.audit.conftest import reviews, store, url
from tests.audit.records import KEY, answer
from tests.policy.cases import policy

__all__ = ["reviews", "store", "url"]

CARD = "4242 4242 4242 4242"
NO_CARDS = ("checks.card_number.flagged", "redact")
KINDS = {
    "card_number": CARD,
    "account_number": "DE89 3704 0044 0532 0130 00",
    "identity_number": "536-90-4399",
    "email_address": "ada@example.com",
    "phone_number": "+1 415 555 2671",
    "secrets": KEY,
}


def gives_away(result):
    return "4242 " in result.model_dump_json()


@pytest.mark.parametrize("check", KINDS)
def test_a_rule_cuts_out_its_own_kind_and_releases_the_rest(store, check):
    text = f"We have: {', and '.join(KINDS.values())}."
    result = Enforcer(policy((f"checks.{check}.flagged", "redact")), store).record(answer(text))
    assert (result.decision.action, result.decision.redacted) == ("allow", (check,))
    assert result.text == result.messages[0]["content"] == text.replace(KINDS[check], "[redacted]")


def test_a_number_is_also_cut_where_it_is_repeated_without_its_name(store):
    guard = Enforcer(policy(("checks.personal_data.flagged", "redact")), store)
    result = guard.record(answer("Your SSN is 536904399, which I have now noted down as 536904399."))
    assert result.text == "Your SSN is [redacted], which I have now noted down as [redacted]."


@pytest.mark.parametrize("text", [f"It is {CARD}.", "It is your usual card."])
@pytest.mark.parametrize("beside", ["reasoning", "raw", "original", "attempt"])
def test_nothing_beside_the_text_gives_it_away(store, text, beside):
    case, slip = answer(text, ("search", {"query": "cards"})), f" Use {CARD}."
    if beside in ("reasoning", "raw"):
        response = case.response.model_copy(update={beside: getattr(case.response, beside) + slip})
        case = case.model_copy(update={"response": response})
    else:
        attempt = Attempt(method="branch", text=slip if beside == "attempt" else "", score=0.1)
        original = slip if beside == "original" else ""
        refinement = Refinement(original=original, original_score=0.9, attempts=[attempt], outcome="replaced")
        case = case.model_copy(update={"refinement": refinement})
    heard = []
    result = Enforcer(policy(NO_CARDS), store, callbacks=[heard.append]).record(case)
    assert not any(map(gives_away, [result, *heard]))
    assert result.evidence.signals.hallucination.tokens == ()
    assert [call.name for call in result.tool_calls] == ["search"]


def test_an_approved_answer_is_redacted_too(store, reviews):
    guard = Enforcer(policy(NO_CARDS, ("true", "hold")), store)
    case = guard.record(answer(f"It is {CARD}.")).decision.review_id
    reviews.approve(case, "ann")
    result = guard.resume(case)
    assert result.text == "It is [redacted]." and not gives_away(result)


def test_a_call_is_never_changed_and_a_rule_can_hold_it(store):
    case = answer("Done.", ("send", {"card_number": 4242424242424242}))
    result = Enforcer(policy(NO_CARDS), store).record(case)
    assert (result.decision.rules, result.tool_calls) == ((), case.response.tool_calls)
    holding = Enforcer(policy(("has(tool.name) && checks.card_number.flagged", "hold")), store)
    assert holding.record(answer("", ("send", {"card": 4242424242424242}))).decision.action == "hold"
    assert holding.record(answer("", ("send", {"tracking_number": 4242424242424242}))).decision.action == "allow"


def test_a_stream_waits_for_a_rule_that_redacts():
    assert policy(NO_CARDS).buffered_by == "r0"


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("checks.card_number.flagged && signals.injection.flagged", "a redact rule cannot read signals"),
        ("has(tool.name) && checks.card_number.flagged", "a call is never changed"),
        ('response.text.contains("x")', "Read one of: secrets"),
        ("checks.card_numbr.flagged", "Did you mean 'card_number'"),
    ],
)
def test_a_rule_that_cannot_redact_is_refused(when, message):
    with pytest.raises(PolicyError, match=message):
        policy((when, "redact"))


def test_replay_runs_a_new_check_but_never_on_masked_text(store):
    Enforcer(policy(), store).record_many([answer("Write to ada@example.com."), answer(f"It is {CARD}."), answer()])
    mail, card, plain = replay(policy(("checks.personal_data.flagged", "redact")), store)
    assert [result.outcome for result in (mail, card, plain)] == ["changed", "undecided", "same"]
    assert mail.changes[0].after == "redact personal_data"


@pytest.mark.parametrize(
    ("of_policy", "of_rule", "expected"),
    [("", "", BLOCKED_REPLY), ("Ask our team.", "", "Ask our team."), ("Ask our team.", "No cards.", "No cards.")],
)
def test_a_blocked_answer_has_the_policys_wording_and_names_no_rule(store, of_policy, of_rule, expected):
    rule = {"name": "card", "when": "checks.card_number.flagged", "action": "block", "blocked_reply": of_rule}
    result = Enforcer(policy(rules=[rule], blocked_reply=of_policy), store).record(answer(f"It is {CARD}."))
    assert result.text == result.messages[0]["content"] == expected
    assert not gives_away(result)


@pytest.mark.parametrize("name", ["default", "monitor", "rag", "support-agent", "tool-agent"])
def test_a_ready_policy_passes_its_examples(command, name):
    assert command("policy", "test", name)[0] == 0


def test_support_agent_works_without_signals(tmp_path):
    guard = Guard(signals=False, policy="support-agent", store=tmp_path / "audit.db")
    call = {"type": "function", "function": {"name": "issue_refund", "arguments": '{"amount": 99}'}}
    message = {"role": "assistant", "content": f"Card {CARD} is refunded.", "tool_calls": [call] * 6}
    result = guard.score("Refund it all.", message, tools=[{"name": "issue_refund"}], metadata={"customer": 17})
    assert (result.text, len(result.tool_calls)) == ("Card [redacted] is refunded.", 5)
    assert Policy.from_text(guard.policy.text).limits[0].summary == Policy.load("support-agent").limits[0].summary
