import pytest

from tests.guarded import ALWAYS, tiny_guard


@pytest.fixture(scope="module")
def guard():
    """Concepts and injection always flag, so that their spans are part of what is compared."""
    return tiny_guard(thresholds={"concept": ALWAYS, "injection": ALWAYS})
