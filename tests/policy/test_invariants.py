"""A signal never blocks and never permits; missing evidence never reads as clean."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.errors import PolicyError
from guard.evidence import ACTIONS, Check
from tests.policy.cases import call, evidence, policy, signals

FACTS = [
    "true",
    "false",
    'tool.name == "pay"',
    "tool.arguments.amount > 100",
    'response.text.contains("refund")',
    "request.has_untrusted",
    "checks.secrets.flagged",
]
READINGS = [
    "signals.hallucination.flagged",
    "signals.hallucination.score > 0.3",
    "signals.injection.flagged == false",
    'signals["injection"].score >= signals.injection.threshold',
    "signals.concepts.exists(c, signals.concepts[c].flagged)",
]
FAILURES = st.sampled_from(["unavailable", "error"])
VALUES = st.floats(0, 1) | st.just("not_applicable")
SIGNALS = st.builds(signals, *[VALUES | FAILURES] * 3)


def conditions(atoms):
    def compound(inner):
        return (
            st.builds("!({})".format, inner)
            | st.builds("({} {} {})".format, inner, st.sampled_from(["&&", "||", "=="]), inner)
            | st.builds("({} ? {} : {})".format, inner, inner, inner)
        )

    return st.recursive(st.sampled_from(atoms).map("({})".format), compound, max_leaves=4)


DETERMINISTIC = st.lists(st.tuples(conditions(FACTS), st.sampled_from(ACTIONS[1:])), max_size=3)
FALLIBLE = st.lists(st.tuples(conditions(FACTS + READINGS * 2), st.sampled_from(["review", "hold"])), max_size=3)
CALLS = st.lists(st.sampled_from([call("pay", amount=5), call("pay", amount=500), call("search")]), max_size=2)
CASES = st.builds(
    lambda calls, text, direct: evidence(*calls, text=text, direct=direct),
    CALLS,
    st.sampled_from(["Hello.", "A refund."]),
    st.booleans(),
)


def strictness(rules, case, **changes):
    decision = rules.decide(case.model_copy(update=changes))
    actions = [decision.action, decision.text_action, *(call.action for call in decision.calls)]
    return [ACTIONS.index(action) for action in actions]


@given(DETERMINISTIC, FALLIBLE, CASES, SIGNALS)
def test_no_signal_changes_what_is_blocked_or_makes_a_decision_milder(deterministic, fallible, case, readings):
    alone = strictness(policy(*deterministic), case, signals=None)
    together = strictness(policy(*deterministic, *fallible), case, signals=readings)
    block = ACTIONS.index("block")
    assert [level == block for level in together] == [level == block for level in alone]
    assert all(level >= floor for level, floor in zip(together, alone, strict=True))


@given(FALLIBLE, CASES, st.lists(VALUES, min_size=3, max_size=3), st.integers(0, 2), FAILURES)
def test_a_failed_signal_is_reviewed_and_never_milder_than_any_value_of_it(fallible, case, values, which, failure):
    rules = policy(*fallible)
    known = strictness(rules, case, signals=signals(*values))
    failed = strictness(rules, case, signals=signals(*values[:which], failure, *values[which + 1 :]))
    assert all(level >= max(floor, ACTIONS.index("review")) for level, floor in zip(failed, known, strict=True))


@settings(max_examples=40)
@given(DETERMINISTIC, CASES, FAILURES, st.booleans())
def test_a_failed_check_is_reviewed_and_releases_nothing_that_a_value_would_withhold(rules, case, failure, flagged):
    others = tuple(check for check in case.checks if check.name != "secrets")
    known = strictness(policy(*rules), case, checks=(*others, Check(name="secrets", status="ok", flagged=flagged)))
    failed = strictness(policy(*rules), case, checks=(*others, Check(name="secrets", status=failure)))
    review, hold = ACTIONS.index("review"), ACTIONS.index("hold")
    assert all(level >= max(min(floor, hold), review) for level, floor in zip(failed, known, strict=True))


@settings(max_examples=40)
@given(DETERMINISTIC, FALLIBLE, CASES, SIGNALS, st.randoms())
def test_the_order_of_rules_does_not_matter(deterministic, fallible, case, readings, random):
    rules = deterministic + fallible
    shuffled = random.sample(rules, len(rules))
    assert strictness(policy(*rules), case, signals=readings) == strictness(policy(*shuffled), case, signals=readings)


@pytest.mark.parametrize(
    "when",
    [
        "signals.injection.flagged",
        'signals["injection"]["flagged"]',
        "has(signals.injection.score)",
        "false && signals.injection.flagged",
        "[signals].exists(s, s.injection.flagged)",
        '{"s": signals}.s.injection.flagged',
        "[1].map(x, signals.injection).exists(s, s.flagged)",
        "size(signals.concepts) > 0",
        ".signals.injection.flagged",
        "dyn(signals).injection.flagged",
        'r"\\" == "" || signals.injection.flagged // "',
        "[1].exists(signals, signals == 1)",
        'refinement.outcome == "kept"',
        "provenance.guard_seconds > 1.0",
    ],
)
def test_a_block_rule_has_no_route_to_a_signal(when):
    with pytest.raises(PolicyError):
        policy((when, "block"))


def test_a_block_rule_may_contain_the_word():
    rules = policy(('response.text.contains("signals") || has(request.metadata.signals) // signals', "block"))
    assert rules.decide(evidence(text="signals")).action == "block"
