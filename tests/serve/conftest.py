import pytest

from guard.audit.reviews import Reviews
from tests.guarded import ALWAYS, policy_file, tiny_guard
from tests.serve.running import parrot, script, serving

POLICY = """
tools: {search: allow, delete_file: block}
rules:
  - {name: outsider, action: block, when: "tool.name == 'send_email' && tool.arguments.to == 'outsider'"}
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """It answers `say TEXT` with TEXT. Concepts and injection always flag, so that their spans can be compared."""
    folder = tmp_path_factory.mktemp("served")
    thresholds = {"concept": ALWAYS, "injection": ALWAYS}
    guard = tiny_guard(thresholds=thresholds, policy=policy_file(folder, POLICY), store=folder / "audit.db")
    with serving(script(guard, parrot)) as served:
        yield served


@pytest.fixture(scope="module")
def reviews(served):
    return Reviews(served.guard.store)
