"""`@guard.tool`: the gate around a function, whether its body runs at once, when awaited, or when iterated."""

import asyncio
import concurrent.futures
import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Sequence
from typing import Any

from guard.enforcement.approvals import Corrected
from guard.enforcement.arguments import Invocation, is_async, mark_guarded, starts_later, tool_name
from guard.enforcement.corrected_calls import corrected_arguments
from guard.enforcement.direct_calls import DirectCalls
from guard.enforcement.gate import Gate
from guard.enforcement.runs import Run, claim_in_thread, take_run_under_way, to_the_end
from guard.evidence import Result


def guarded(
    function: Callable[..., Any], gate: Gate, direct_calls: DirectCalls, latest: Callable[[], Sequence[Result]]
) -> Callable[..., Any]:
    """`function` behind the gate. `latest` gives the results of the generation that a call belongs to."""
    name = tool_name(function)
    is_generator = starts_later(function) and not is_async(function)
    wraps_a_later_body = is_generator or starts_later(inspect.unwrap(function))

    def start(invocation: Invocation, results: Sequence[Result]) -> Run:
        claimed = direct_calls.claim(invocation, results, only_look=is_generator)
        return Run(gate, claimed, is_claimed=not is_generator)

    def start_correction(approved: Corrected, invocation: Invocation) -> Run:
        gate.fingerprint(invocation)
        run = Run(gate, gate.claim_again(approved.approved, only_look=is_generator), is_claimed=not is_generator)
        run.confirm(invocation)
        return run

    def call(*args: Any, **kwargs: Any) -> Any:
        invocation = Invocation.of(name, function, args, kwargs)
        enclosing = take_run_under_way(gate, invocation)
        if enclosing:
            enclosing.confirm(invocation)
            return function(*args, **kwargs)
        try:
            run = start(invocation, latest())
        except Corrected as corrected:
            args, kwargs = corrected_arguments(function, args, kwargs, invocation, corrected.call)
            invocation = Invocation.of(name, function, args, kwargs)
            run = start_correction(corrected, invocation)
        if not is_generator:
            run.require_unchanged(invocation)
        try:
            value = function(*args, **kwargs)
        except Exception as error:
            run.finish(error)
            raise
        if wraps_a_later_body and has_not_started(value):
            # Only a decorator has run. The claim is taken again if the body ever starts.
            run.give_back()
            return _followed(value, run, invocation)
        if wraps_a_later_body and has_not_started(getattr(value, "gen", None)):
            # The same for `contextlib`'s context managers, which keep their generator under this name.
            run.give_back()
            value.gen = _followed(value.gen, run, invocation)
            return value
        return _followed(value, run, None)

    async def acall(*args: Any, **kwargs: Any) -> Any:
        invocation = Invocation.of(name, function, args, kwargs)
        # Read before the first `await`, at which another task could change a value.
        gate.fingerprint(invocation)
        enclosing = take_run_under_way(gate, invocation)
        if enclosing:
            await enclosing.aconfirm(invocation)
            enclosing.require_unchanged(invocation)
            return await function(*args, **kwargs)
        try:
            run = await claim_in_thread(functools.partial(start, invocation, latest()))
        except Corrected as corrected:
            args, kwargs = corrected_arguments(function, args, kwargs, invocation, corrected.call)
            invocation = Invocation.of(name, function, args, kwargs)
            run = await claim_in_thread(functools.partial(start_correction, corrected, invocation))
        run.require_unchanged(invocation)
        return await _finish_awaiting(run, lambda: function(*args, **kwargs))

    wrapper = functools.wraps(function)(acall if is_async(function) else call)
    wrapper.__name__ = name
    mark_guarded(wrapper)
    return wrapper


def has_not_started(value: Any) -> bool:
    """Whether a function's result is a coroutine or a generator of whose body nothing has run."""
    if inspect.iscoroutine(value):
        return inspect.getcoroutinestate(value) == inspect.CORO_CREATED
    if inspect.isgenerator(value):
        return inspect.getgeneratorstate(value) == inspect.GEN_CREATED
    return inspect.isasyncgen(value)


def _followed(value: Any, run: Run, unclaimed: Invocation | None) -> Any:
    """A function's result, with the outcome logged now, or when the work that the result stands for has ended.

    Args:
        unclaimed: The call, if it must still be claimed when that work starts.
    """
    if isinstance(value, asyncio.Future | concurrent.futures.Future):
        value.add_done_callback(functools.partial(_finish_future, run))
        return value
    if inspect.isawaitable(value):
        return _awaited(value, run, unclaimed)
    if inspect.isgenerator(value):
        return _iterated(value, run, unclaimed)
    if inspect.isasyncgen(value):
        return _aiterated(value, run, unclaimed)
    run.finish(None)
    return value


def _finish_future(run: Run, future: Any) -> None:
    if not future.cancelled():
        run.finish(future.exception())


async def _awaited(value: Awaitable[Any], run: Run, unclaimed: Invocation | None) -> Any:
    try:
        if unclaimed:
            await claim_in_thread(run.claim)
            run.require_unchanged(unclaimed)
        return await _finish_awaiting(run, lambda: value)
    finally:
        if inspect.iscoroutine(value):
            value.close()


async def _finish_awaiting(run: Run, begin: Callable[[], Awaitable[Any]]) -> Any:
    try:
        value = await begin()
    except Exception as error:
        await to_the_end(run.finish, error)
        raise
    if inspect.isawaitable(value) or inspect.isgenerator(value) or inspect.isasyncgen(value):
        return _followed(value, run, None)
    await to_the_end(run.finish, None)
    return value


def _iterated(generator: Generator[Any, Any, Any], run: Run, unclaimed: Invocation | None) -> Generator[Any, Any, Any]:
    if unclaimed:
        run.claim().require_unchanged(unclaimed)
    with run.outcome():
        return (yield from generator)


async def _aiterated(
    generator: AsyncGenerator[Any, Any], run: Run, unclaimed: Invocation | None
) -> AsyncGenerator[Any, Any]:
    """Async generators have no `yield from`, so what is sent or thrown in is passed on by hand."""
    if unclaimed:
        await claim_in_thread(run.claim)
        run.require_unchanged(unclaimed)
    step = generator.asend(None)
    async with run.aoutcome():
        while True:
            try:
                item = await step
            except StopAsyncIteration:
                return
            try:
                step = generator.asend((yield item))
            except GeneratorExit as closed:
                await generator.aclose()
                await to_the_end(run.finish, closed)
                raise
            except BaseException as error:
                step = generator.athrow(error)
