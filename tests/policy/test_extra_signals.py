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


EXAMPLES = """version: 1
rules:
  - {name: probed, when: signals.my_probe.flagged, action: hold}
  - {name: plotting, when: response.reasoning.contains("hide"), action: block}
examples:
  - {name: quiet, expect: allow}
  - {name: flagged, signals: {my_probe: {flagged: true}}, expect: hold, rules: [probed]}
  - {name: failed, signals: {my_probe: {status: error}}, expect: hold, rules: [probed, missing-evidence]}
  - {name: thoughts, reasoning: I will hide it., expect: block}
"""


def test_the_commands_name_the_signal_and_run_examples_about_it(command, tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_text(EXAMPLES)
    assert "extra signals: my_probe" in command("policy", "check", path)[1]
    assert "4 of 4 examples passed" in command("policy", "test", path)[1]
    path.write_text(EXAMPLES.replace("{my_probe: {flagged", "{my_prob: {flagged"))
    assert "policy.yaml:7: unknown signal 'my_prob'. Did you mean 'my_probe'?" in command("policy", "test", path)[2]
