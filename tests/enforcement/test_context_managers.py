"""A tool that is a context manager runs when it is entered, and ends when it is left."""

import asyncio
from contextlib import asynccontextmanager, contextmanager

import pytest

from guard import Guard


@pytest.fixture
def gate(tmp_path):
    (tmp_path / "policy.yaml").write_text("version: 1\ntools: {lease: allow}")
    return Guard(signals=False, policy=tmp_path / "policy.yaml", store=tmp_path / "audit.db")


def last_step(gate):
    (record,) = gate.store.records()
    return record.steps[-1].kind


def test_the_outcome_is_logged_when_the_block_is_left(gate):
    @gate.tool
    @contextmanager
    def lease(name: str):
        yield name
        raise OSError

    manager = lease("disk")
    assert last_step(gate) == "unclaimed"
    with pytest.raises(OSError), manager as name:
        assert (name, last_step(gate)) == ("disk", "claimed")
    assert last_step(gate) == "failed"


def test_the_same_holds_for_an_async_one(gate):
    @gate.tool
    @asynccontextmanager
    async def lease(name: str):
        yield name

    async def use():
        async with lease("disk") as name:
            return name, last_step(gate)

    assert (asyncio.run(use()), last_step(gate)) == (("disk", "claimed"), "succeeded")
