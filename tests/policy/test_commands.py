import json

import pytest

from guard.policy import Policy

TEXT = """version: 1
rules:
  - {name: rude-text, when: checks.rude.flagged, action: hold}
examples:
  - {name: polite, expect: allow}
  - {name: rude, checks: {rude: {flagged: true}}, expect: hold, rules: [rude-text]}
"""


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_text(TEXT)
    return path


def test_check_names_the_rule_that_makes_a_stream_wait(command, file):
    status, out, _ = command("policy", "check", file)
    assert (status, "because rule 'rude-text'" in out, "verifiers: rude" in out) == (0, True, True)
    assert json.loads(command("policy", "check", file, "--json")[1])["buffered_by"] == "rude-text"


def test_a_broken_policy_gives_one_line_and_status_2(command, file):
    file.write_text(TEXT.replace("checks.rude", "check.rude"))
    status, _, err = command("policy", "check", file)
    assert (status, err.count("\n"), f"{file}:3:" in err) == (2, 1, True)


def test_examples_pass(command, file):
    assert command("policy", "test", file)[0] == 0


@pytest.mark.parametrize("edit", [("expect: hold", "expect: block"), ("[rude-text]", "[]")])
def test_an_example_with_another_action_or_other_rules_fails(command, file, edit):
    file.write_text(TEXT.replace(*edit))
    status, out, _ = command("policy", "test", file)
    assert (status, "FAILED  rude" in out, "1 of 2" in out) == (1, True, True)


def test_a_policy_without_examples_does_not_pass_its_test(command, file):
    file.write_text("version: 1")
    assert command("policy", "test", file)[0] == 2


def test_show_gives_a_copy_to_edit(command):
    assert command("policy", "show", "tool-agent")[1] == Policy.load("tool-agent").text
