import pytest

from guard import Guard
from tests.gateway.mock_engine import MockEngine, Receiver, running


@pytest.fixture
def engine():
    with running(MockEngine()) as server:
        yield server


@pytest.fixture
def receiver():
    with running(Receiver()) as server:
        yield server


@pytest.fixture
def connect(engine, tmp_path):
    """Makes a guard in front of the mock engine. Its policy allows `search` and holds other tools."""
    policy = tmp_path / "allow-search.yaml"
    policy.write_text("version: 1\ntools: {search: allow}")

    def connected(url=engine.url, **options):
        defaults = {"model": "llama3.1:8b", "signals": False, "policy": policy, "store": tmp_path / "audit.db"}
        return Guard.from_endpoint(url, **defaults | options)

    return connected
