"""An outcome is logged when a tool's body has ended, and an approval is spent only if the body started."""

import asyncio
import functools
import inspect
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.audit.reviews import Reviews
from guard.audit.verification import verify
from guard.errors import Blocked, InputError
from tests.enforcement.calls import HOLD_ALL, case_of, model_call, plain_guard


def plainly(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


BODY = {}
"""What the tools below do, as `BODY["do"](number)`."""


async def coroutine(number):
    return BODY["do"](number)


def generator(number):
    yield BODY["do"](number)


async def async_generator(number):
    yield BODY["do"](number)


class AsyncObject:
    async def __call__(self, number):
        return BODY["do"](number)


LATER = {
    "async": coroutine,
    "async behind a decorator": plainly(coroutine),
    "generator": generator,
    "generator behind a decorator": plainly(generator),
    "async generator": async_generator,
    "async object": AsyncObject(),
}
KINDS = LATER | {
    "gives an awaitable": lambda number: coroutine(number),
    "gives a generator": lambda number: generator(number),
    "plain": lambda number: BODY["do"](number),
}


async def finish(tool, number):
    value = tool(number)
    if inspect.isasyncgen(value):
        return [item async for item in value]
    if inspect.isgenerator(value):
        return list(value)
    return await value if inspect.isawaitable(value) else value


def approved(guard, function, number, by_model):
    """A case, and what makes a coroutine that runs its call."""
    tool = guard.tool(function)
    if by_model:
        (call,) = model_call(guard, tool.__name__, {"number": number}).decision.calls
        review_id, run = call.review_id, lambda: guard.aexecute(call.call_id)
    else:
        review_id, run = case_of(asyncio.run, finish(tool, number)), lambda: finish(tool, number)
    Reviews(guard.store).approve(review_id, "ada")
    return review_id, run


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("by_model", [False, True])
def test_the_outcome_is_that_of_the_body(store, reviews, kind, by_model):
    guard, during = plain_guard(store, HOLD_ALL), []
    BODY["do"] = lambda number: during.append(reviews.case(review_id).state) or 1 / number
    review_id, run = approved(guard, KINDS[kind], 1, by_model)
    assert "1.0" in str(asyncio.run(run()))
    assert reviews.case(review_id).state == "succeeded"
    review_id, run = approved(guard, KINDS[kind], 0, by_model)
    with pytest.raises(ZeroDivisionError):
        asyncio.run(run())
    assert (during, reviews.case(review_id).state) == (["unknown"] * 2, "failed")


def test_a_cancelled_task_has_either_run_its_call_or_kept_the_approval(tmp_path):
    guard, numbers, ran, kept = plain_guard(tmp_path / "audit.db", HOLD_ALL), count(), [], []
    BODY["do"] = ran.append

    async def cancel(run, turns, pause):
        task = asyncio.ensure_future(run())
        for _ in range(turns):
            await asyncio.sleep(pause)
        while not task.done():
            task.cancel()
            await asyncio.sleep(0.001)

    kinds = st.sampled_from(["async", "async behind a decorator", "async generator", "async object", "plain"])

    @settings(max_examples=50, derandomize=True)
    @given(kinds, st.booleans(), st.integers(0, 6), st.sampled_from([0, 0.002]))
    def check(kind, by_model, turns, pause):
        number = next(numbers)
        review_id, run = approved(guard, KINDS[kind], number, by_model)
        asyncio.run(cancel(run, turns, pause))
        if number not in ran:
            kept.append(number)
            assert Reviews(guard.store).case(review_id).state == "approved"
            asyncio.run(run())
        assert ran.count(number) == 1

    check()
    assert kept and verify(guard.store).problem is None


@pytest.mark.parametrize("kind", ["generator", "generator behind a decorator"])
def test_one_approval_starts_one_generator_and_only_when_it_is_read(store, reviews, kind):
    BODY["do"] = str
    tool = plain_guard(store, HOLD_ALL).tool(LATER[kind])
    review_id = reviews.approve(case_of(tool, 1), "ada").id
    first, second = tool(1), tool(1)
    assert reviews.case(review_id).state == "approved"
    assert next(first) == "1"
    with pytest.raises(Blocked):
        next(second)
    first.close()
    assert reviews.case(review_id).state == "failed"


def test_an_async_generator_gets_what_is_sent_and_thrown(store):
    @plain_guard(store).tool
    async def echo():
        try:
            yield (yield "ready")
        except KeyError:
            yield "caught"

    async def talk():
        generator = echo()
        said = [await anext(generator), await generator.asend("hello"), await generator.athrow(KeyError())]
        return said + [item async for item in generator]

    assert asyncio.run(talk()) == ["ready", "hello", "caught"]
    assert next(store.records()).steps[-1].kind == "succeeded"


def test_a_task_that_a_tool_returns_stays_a_task_and_ends_the_call(store):
    BODY["do"] = lambda number: 1 / number
    tool = plain_guard(store).tool(lambda: asyncio.ensure_future(coroutine(0)))

    async def main():
        await asyncio.wait([tool()])

    asyncio.run(main())
    assert next(store.records()).steps[-1].kind == "failed"


@pytest.mark.parametrize("kind", ["async behind a decorator", "async generator", "async object"])
def test_execute_refuses_an_async_tool_and_keeps_its_approval(store, reviews, kind):
    guard = plain_guard(store, HOLD_ALL)
    review_id, _ = approved(guard, LATER[kind], 1, by_model=True)
    with pytest.raises(InputError, match="aexecute"):
        guard.execute(reviews.case(review_id).call)
    assert reviews.case(review_id).state == "approved"


def test_execute_reads_a_generator_to_its_end(store):
    BODY["do"], guard = str, plain_guard(store)
    assert guard.execute(model_call(guard, "rows", {"number": 1}).tool_calls[0], generator)["content"] == '["1"]'
