import pytest


@pytest.fixture
def ran():
    """What the tools did, in order."""
    return []
