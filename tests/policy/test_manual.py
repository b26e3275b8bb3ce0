import re
from pathlib import Path

from guard.enforcement.examples import run_examples
from guard.policy import Policy


def test_every_policy_in_the_manual_loads_and_passes_its_examples():
    page = (Path(__file__).parents[2] / "docs" / "policies.md").read_text()
    policies = [Policy.from_text(text) for text in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)]
    assert {result.passed for policy in policies for result in run_examples(policy)} == {True}
