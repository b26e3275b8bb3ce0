import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.enforcement.examples import run_examples
from guard.errors import PolicyError
from guard.policy import Policy
from tests.policy.cases import LAUGHS, call, evidence, policy

READY = ["default", "monitor", "tool-agent", "rag"]
RULE = "version: 1\nrules:\n  - name: a\n    when: {}\n    action: {}\n"


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("", 1, "version: 1"),
        ("tools: {}", 1, "add the line 'version: 1'"),
        ("version: 2", 1, "only 'version: 1'"),
        ("version: 1\nrule: []", 2, "Did you mean 'rules'?"),
        ("version: 1\nrefine: {method: clamp, attemps: 2}", 2, "unknown key 'attemps'"),
        ("version: 1\ntools:\n  a: block\n  a: allow", 4, "already set on line 3"),
        ('version: 1\ntools:\n  a: block\n  "a ": allow', 4, "already set on line 3"),
        ("version: 1\ntools:\n  a: alow", 3, "Did you mean 'allow'?"),
        ("version: 1\ntools:\n  delete_*: block", 3, "not one tool"),
        ("version: 1\ntools:\n  a:", 3, "allow, review, hold, block"),
        ("version: 1\ntools:\n  *: allow", 3, '"*" in quotes'),
        ("version: 1\ntools:\n\ta: allow", 3, "not tabs"),
        ("version:\xa01\ntools: {}", 1, "no-break spaces"),
        ("```yaml\nversion: 1\n```", 1, "backticks"),
        ("version: 1\nconcepts:\n  a: scam, fake", 3, "must be a list"),
        ("version: 1\nconcepts:\n  a: []", 3, "must not be empty"),
        ("version: 1\nuntrusted: [users]", 2, "Did you mean 'user'?"),
        ("version: 1\n\n\x00", 3, "U+0000"),
        ("version: 1\nrules:\n  - name: a\n    wen: x\n    action: hold", 4, "Did you mean 'when'?"),
        ("version: 1\nrules:\n  - name: a\n    action: hold", 3, "'when' is missing"),
        (RULE.format("true", "allow"), 5, "list it under 'tools'"),
        (RULE.format("! checks.secrets.flagged", "hold"), 4, "leading '!'"),
        (RULE.format("!checks.secrets.flagged", "hold"), 4, "leading '!'"),
        (RULE.format('"a" in request.tools_called', "hold"), 4, "single quotes"),
        (RULE.format("signals.injection.flagged", "block"), 4, "Use 'action: hold'"),
        (RULE.format("true", "hold") + "  - {name: a, when: true, action: hold}", 6, "an earlier rule"),
        ("version: 1\nrules: [{name: unlisted-tool, when: true, action: hold}]", 2, "a built-in rule"),
        ("version: 1\nexamples:\n- name: a\n  expect: hold\n  rules: [unlisted]", 5, "'unlisted-tool'?"),
        ("version: 1\nexamples:\n- name: a\n  expect: hold\n  signals: {injection: {flaged: true}}", 5, "'flagged'?"),
        ("version: 1\nx: " + "[" * 5000, 2, "levels deep"),
        ('version: 1\nx: "\\ud800"', 2, "half of a character"),
        ('version: 1\nx: "\\UFFFFFFFF"', 1, "cannot be read"),
        ("version: 1\nx: &x [*x]", 2, "expands to"),
        (LAUGHS, 1, "expands to"),
        ("#" * 300_000, 1, "256 KB"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_in_the_file_gives_its_line_and_a_fix(text, line, says):
    with pytest.raises(PolicyError) as error:
        Policy.from_text(text, origin="p.yaml")
    assert str(error.value).startswith(f"p.yaml:{line}: ")
    assert says in str(error.value)


@pytest.mark.parametrize(
    ("when", "says"),
    [
        ("signal.injection.flagged", "Did you mean 'signals'?"),
        ("signals.halucination.flagged", "Did you mean 'hallucination'?"),
        ('signals["injection"].flaged', "Did you mean 'flagged'?"),
        ("signals.concepts.fraud.flagged", "unknown concept 'fraud'"),
        ("checks.secret.flagged", "Did you mean 'secrets'?"),
        ('request.messages.exists(m, m.rol == "tool")', "Did you mean 'role'?"),
        ('request.messages.exists(m, m.role in ["user", "tools"])', "Did you mean 'tool'?"),
        ("request.messages.exists(tool, true)", "loop variable"),
        ("signals.injection", "Write signals.injection.flagged"),
        ("true && checks.secrets", "Write checks.secrets.flagged"),
        ("signals.injection.score", "not true or false"),
        ('signals.injection.flagged == "true"', "Check the quotes"),
        ("request.conversation_id == null", "has("),
        ("request.messages[0] == request.messages[1]", "only by its fields"),
        ("signals.injection.flagged == True", "Write true"),
        ("true and false", "Write '&&'"),
        ('tool.name = "a"', "Write '=='"),
        ("tool.name == “a”", "straight quotes"),
        ('"a" in response.text', 'response.text.contains("a")'),
        ('response.text.startswith("a")', "Did you mean 'startsWith'?"),
        ('response.text.lower() == "a"', "(?i)"),
        ("len(response.text) > 1", "size("),
        ('response.text.matches("(a")', "missing )"),
        ('response.text.matches("\\d")', 'r"..."'),
        ("true &&", "ends too early"),
        ("(" * 400 + "true" + ")" * 400, "levels deep"),
        ("1+" * 400 + "1 > 0", "in a row"),
        ("[1].all(a, [1].all(b, [1].all(c, [1].all(d, true))))", "loops"),
        ("true || " * 600 + "true", "longer than"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_in_a_condition_is_refused_at_load(when, says):
    with pytest.raises(PolicyError) as error:
        policy((when, "hold"))
    assert "rule 'r0'" in str(error.value)
    assert says in str(error.value)


PIECES = [*"()[]{}.,:?!-", "&&", "==", " in ", "tool", ".arguments", ".name", ".exists(x,", "x", '"a"', "1", "has("]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=20))
def test_any_condition_is_refused_with_its_line_or_can_be_decided(when):
    try:
        rules = policy((when, "review"))
    except PolicyError as error:
        assert str(error).startswith("policy:")
    else:
        assert rules.decide(evidence(call())).action in ("allow", "review")


def test_yaml_reads_words_and_dates_as_text_and_follows_aliases():
    rules = Policy.from_text("version: 1\ntools:\nconcepts:\n  a: &words [no, On, 2020-01-01]\n  b: *words")
    assert rules.concepts == dict.fromkeys("ab", ("no", "On", "2020-01-01"))


def test_a_policy_written_as_json_keeps_its_emoji():
    rule = {"name": "smile", "when": 'response.text.contains("😀")', "action": "hold", "reason": "😀"}
    decision = Policy.from_text(json.dumps({"version": 1, "rules": [rule]})).decide(evidence(text="a 😀"))
    assert (decision.action, decision.rules[0].reason) == ("hold", "😀")


def test_a_file_saved_on_windows_is_the_same_policy(tmp_path):
    path = tmp_path / "p.yaml"
    path.write_text(Policy.load().text, encoding="utf-8-sig", newline="\r\n")
    assert (Policy.load(path).digest, Policy.load(path).path) == (Policy.load().digest, path)
    path.write_text("version: 1", encoding="utf-16")
    with pytest.raises(PolicyError, match="Save it as UTF-8"):
        Policy.load(path)


def test_an_unknown_name_lists_the_ready_policies():
    with pytest.raises(PolicyError, match="default, monitor, rag, support-agent, tool-agent"):
        Policy.load("monitr")


def test_without_signals_the_default_drops_their_rules_and_its_text_says_so():
    reduced = Policy.load(signals=False)
    assert [rule.match.name for rule in reduced.rules] == ["secret-in-output", "control-token", "call-in-text"]
    assert reduced.digest == Policy.load(Policy.load(), signals=False).digest != Policy.load().digest
    case = evidence(call(), signals=None)
    assert Policy.from_text(reduced.text).decide(case) == reduced.decide(case)


def test_without_signals_any_other_policy_that_needs_them_is_refused():
    with pytest.raises(PolicyError, match=r"monitor:\d+: rule 'likely-wrong' needs signals"):
        Policy.load("monitor", signals=False)


@pytest.mark.parametrize("name", READY)
def test_a_ready_policy_streams_and_passes_its_examples(name):
    rules = Policy.load(name)
    assert rules.buffered_by is None
    assert {result.passed for result in run_examples(rules)} == {True}
