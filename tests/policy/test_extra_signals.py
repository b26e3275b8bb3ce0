import pytest

from guard.errors import PolicyError
from guard.evidence import CustomFinding, Signals
from tests.policy.cases import evidence, policy, signal, signals


def with_probe(state):
    return evidence(signals=Signals.from_named({**signals().named(), "my_probe": signal(CustomFinding, state)}))


@pytest.mark.parametrize("when", ["signals.my_probe.flagged", 'signals["my_probe"].score > 0.5'])
def test_a_rule_reads_a_signal_of_the_users_own_and_an_absent_one_is_not_clean(when):
    rules = policy((when, "hold"))
    assert rules.extra_signals == {"my_probe"}
    actions = [rules.decide(with_probe(state)).action for state in (0.1, "not_applicable", 0.9, "error")]
    assert actions == ["allow", "allow", "hold", "hold"]
    absent = rules.decide(evidence())
    assert [(rule.name, rule.action) for rule in absent.rules] == [("r0", "hold"), ("missing-evidence", "review")]


def test_a_failed_signal_that_no_rule_reads_is_missing_evidence():
    assert "signals.my_probe (error)" in policy().decide(with_probe("error")).rules[0].reason


@pytest.mark.parametrize(
    ("when", "action", "says"),
    [
        ("signals.my_probe.flagged", "block", "Use 'action: hold'"),
        ("signals.my_probe.flaged", "hold", "Did you mean 'flagged'?"),
        ("signals.injected.flagged", "hold", "Did you mean 'injection'?"),
        ("signals.Hallucination.flagged", "hold", "Did you mean 'hallucination'?"),
        ("signals.concept.manipulation.flagged", "hold", "Did you mean 'concepts'?"),
        ("signals.manipulation.flagged", "hold", "Write signals.concepts.manipulation"),
    ],
)
def test_a_mistake_about_a_signal_is_refused(when, action, says):
    with pytest.raises(PolicyError) as error:
        policy((when, action))
    assert says in str(error.value)


def test_a_name_may_contain_a_built_in_one():
    rules = policy(("signals.sql_injection.flagged || signals.injection.flagged", "hold"))
    assert rules.extra_signals == {"sql_injection"}
