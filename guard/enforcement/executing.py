"""Running a claimed call's function to its very end, and writing the result as a tool message."""

import asyncio
import concurrent.futures
import functools
import inspect
import json
import threading
from collections.abc import Callable
from typing import Any

from pydantic_core import to_jsonable_python

from guard.enforcement.arguments import is_async, starts_later
from guard.enforcement.corrected_calls import correction_notice
from guard.enforcement.decorator import has_not_started
from guard.enforcement.release import tool_message
from guard.enforcement.runs import Run, to_the_end
from guard.errors import InputError


def run_function(run: Run, function: Callable[..., Any]) -> dict[str, Any]:
    """Call `function` with a claimed call's arguments. A generator's result is the list of what it yields."""
    with run.outcome(), run.under_way():
        value = _finished(function, run)
        if inspect.isawaitable(value) or inspect.isasyncgen(value):
            if starts_later(inspect.unwrap(function)) and has_not_started(value):
                run.give_back()
            if inspect.iscoroutine(value):
                value.close()
            raise InputError(f"{run.call.name} is async and did not run. Use: await guard.aexecute(call)")
    return _reply(run, value)


async def arun_function(run: Run, function: Callable[..., Any]) -> dict[str, Any]:
    """Like `run_function`, for any kind of function. One that is not async runs in a thread."""
    async with run.aoutcome():
        with run.under_way():
            # A plain decorator around an async function belongs on the event loop too.
            on_loop = is_async(function) or is_async(inspect.unwrap(function))
            value = function(**run.call.arguments) if on_loop else await _in_thread(function, run)
            while inspect.isawaitable(value):
                value = await value
            if inspect.isasyncgen(value):
                value = [item async for item in value]
            elif inspect.isgenerator(value):
                value = await asyncio.to_thread(functools.partial(list, value))
    return _reply(run, value)


def _finished(function: Callable[..., Any], run: Run) -> Any:
    value = function(**run.call.arguments)
    if isinstance(value, concurrent.futures.Future):
        return value.result()
    return list(value) if inspect.isgenerator(value) else value


async def _in_thread(function: Callable[..., Any], run: Run) -> Any:
    # Whoever gets this first decides: the thread starts the function, or a cancellation gives the claim back.
    first = threading.Lock()

    def work() -> Any:
        return _finished(function, run) if first.acquire(blocking=False) else None

    try:
        return await asyncio.to_thread(work)
    except asyncio.CancelledError:
        if first.acquire(blocking=False):
            await to_the_end(run.give_back)
        raise


def _reply(run: Run, value: Any) -> dict[str, Any]:
    if not isinstance(value, str):
        plain = functools.partial(to_jsonable_python, serialize_unknown=True, bytes_mode="base64")
        try:
            value = json.dumps(value, ensure_ascii=False, default=plain)
        except (TypeError, ValueError):
            # The call has run and cannot be run again, so its result must not be lost to its type.
            value = str(value)
    if run.replaces_callers_version:
        value = f"{correction_notice(run.call)}\n\n{value}"
    return tool_message(run.call.id, run.call.name, value)
