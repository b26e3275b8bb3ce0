"""The ways to run a tool under the policy: the decorator, `execute`, `running` and `resume`."""

import asyncio
import functools
import inspect
import json
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from pydantic_core import to_jsonable_python

from guard.enforcement.approvals import Claimed, append_outcome
from guard.enforcement.arguments import Arguments, Invocation, as_json, invocation
from guard.enforcement.gate import Gate
from guard.enforcement.release import tool_message
from guard.errors import InputError, StoreError
from guard.evidence import Result, ToolCall

Function = TypeVar("Function", bound=Callable[..., Any])
CallLike = ToolCall | Mapping[str, Any] | str
"""A call, the same as an OpenAI-style or `{id, name, arguments}` dictionary, or only its id."""

_POLL_SECONDS = 0.2
# A claimed call, in a list so that it is taken at most once even by threads that share a copy of the context.
_UNDER_WAY: ContextVar[tuple[object, list[ToolCall]] | None] = ContextVar("guard_call", default=None)
_FOLLOWED: ContextVar[Mapping[object, Callable[[], Sequence[Result]]] | None] = ContextVar("guard_watch", default=None)


class Enforcer(Gate):
    """Decides and records answers, and runs each allowed or approved call at most once. See `Recorder`."""

    @functools.cached_property
    def tools(self) -> dict[str, Callable[..., Any]]:
        """The decorated functions, by name."""
        return {}

    def tool(self, function: Function) -> Function:
        """Enforce the policy on every call of `function`, raising `Held` or `Blocked` in place of running it."""
        name = function.__name__

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            asked = invocation(name, function, args, kwargs)
            if self._is_under_way(asked):
                return function(*args, **kwargs)
            with self._outcome_of(self._claim_invocation(asked, self._latest())):
                return function(*args, **kwargs)

        @functools.wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            asked = invocation(name, function, args, kwargs)
            if self._is_under_way(asked):
                return await function(*args, **kwargs)
            async with self._aoutcome_of(await asyncio.to_thread(self._claim_invocation, asked, self._latest())):
                return await function(*args, **kwargs)

        self.tools[name] = guarded_async if inspect.iscoroutinefunction(function) else guarded
        return cast(Function, self.tools[name])

    def execute(self, call: CallLike, function: Callable[..., Any] | None = None) -> dict[str, Any]:
        """Run a released call with `function`, by default the decorated one of its name, and give the tool message."""
        function = self._function_for(call, function)
        if inspect.iscoroutinefunction(function):
            raise InputError("This tool is async. Run it with: await guard.aexecute(call)")
        with self.running(call) as claimed:
            value = function(**claimed.arguments)
            if inspect.iscoroutine(value):
                value.close()
                raise InputError(f"{claimed.name} gave a coroutine and did not run. Use: await guard.aexecute(call)")
        return _reply(claimed, value)

    async def aexecute(self, call: CallLike, function: Callable[..., Any] | None = None) -> dict[str, Any]:
        """Like `execute`. A function that is not async runs in a thread."""
        function = await asyncio.to_thread(self._function_for, call, function)
        async with self.arunning(call) as claimed:
            if inspect.iscoroutinefunction(function):
                value = function(**claimed.arguments)
            else:
                value = await asyncio.to_thread(functools.partial(function, **claimed.arguments))
            value = await value if inspect.isawaitable(value) else value
        return _reply(claimed, value)

    @contextmanager
    def running(self, call: CallLike) -> Iterator[ToolCall]:
        """Claim a call for the block, which runs it with the arguments given here. An exception marks it failed."""
        claimed = self.claim(*_parts(call))
        with self._outcome_of(claimed), self._under_way(claimed.call):
            yield claimed.call

    @asynccontextmanager
    async def arunning(self, call: CallLike) -> AsyncIterator[ToolCall]:
        claimed = await asyncio.to_thread(self.claim, *_parts(call))
        async with self._aoutcome_of(claimed):
            with self._under_way(claimed.call):
                yield claimed.call

    @contextmanager
    def invoking(self, name: str, arguments: Mapping[str, Any], source: Result) -> Iterator[ToolCall]:
        """Like `running`, for a call with no id that `source` led to, such as one in code that the model wrote."""
        asked = Invocation(name, as_json(dict(arguments), f"An argument of {name}"), {})
        claimed = self._claim_invocation(asked, [source])
        with self._outcome_of(claimed), self._under_way(claimed.call):
            yield claimed.call

    def resume(self, review_id: str, timeout: float | None = 0) -> Result:
        """What was held in a case's record and has been decided since, waiting up to `timeout` seconds, or for good.

        After a timeout the case is still pending and the result's action is `hold`.
        """
        deadline = _deadline(timeout)
        while (result := self._look(review_id, deadline)) is None:
            time.sleep(_pause(deadline))
        return result

    async def aresume(self, review_id: str, timeout: float | None = 0) -> Result:
        deadline = _deadline(timeout)
        while (result := await asyncio.to_thread(self._look, review_id, deadline)) is None:
            await asyncio.sleep(_pause(deadline))
        return result

    @contextmanager
    def following(self, get_latest: Callable[[], Sequence[Result]]) -> Iterator[None]:
        """In the block, a decorated tool's call belongs to the generation whose results `get_latest` gives."""
        token = _FOLLOWED.set({**(_FOLLOWED.get() or {}), self: get_latest})
        try:
            yield
        finally:
            _FOLLOWED.reset(token)

    def _latest(self) -> Sequence[Result]:
        get_latest = (_FOLLOWED.get() or {}).get(self)
        return get_latest() if get_latest else ()

    def _function_for(self, call: CallLike, function: Callable[..., Any] | None) -> Callable[..., Any]:
        """Settled before the claim, so that a mistake here does not use up an approval."""
        call_id, name, arguments = _parts(call)
        if name is None or arguments is None:
            stored = self._stored_call(call_id)
            name, arguments = stored.name, stored.arguments
        function = function or self.tools.get(name)
        if function is None:
            raise InputError(f"No function is known for the tool {name!r}. Decorate it with @guard.tool.")
        try:
            # Some built-in functions have no signature to check.
            with suppress(ValueError):
                inspect.signature(function).bind(**arguments)
        except TypeError:
            # The cause is left out: it names arguments of a call that may be withheld.
            raise InputError(
                f"The arguments of call {call_id} do not fit its function. Pass one that takes them by name."
            ) from None
        return function

    @contextmanager
    def _under_way(self, call: ToolCall) -> Iterator[None]:
        """Lets the decorated function through once for a call that is already claimed."""
        ticket = [call.model_copy(deep=True)]
        token = _UNDER_WAY.set((self, ticket))
        try:
            yield
        finally:
            ticket.clear()
            _UNDER_WAY.reset(token)

    def _is_under_way(self, asked: Invocation) -> bool:
        owner, ticket = _UNDER_WAY.get() or (None, [])
        try:
            return owner is self and asked.matches(ticket[0].name, ticket[0].arguments) and bool(ticket.pop())
        except IndexError:
            return False

    @contextmanager
    def _outcome_of(self, claimed: Claimed) -> Iterator[None]:
        """An interrupt or a cancellation leaves the outcome unknown, which is the truth."""
        try:
            yield
        except Exception as error:
            self._finish(claimed, error)
            raise
        self._finish(claimed, None)

    @asynccontextmanager
    async def _aoutcome_of(self, claimed: Claimed) -> AsyncIterator[None]:
        try:
            yield
        except Exception as error:
            await asyncio.to_thread(self._finish, claimed, error)
            raise
        await asyncio.to_thread(self._finish, claimed, None)

    def _finish(self, claimed: Claimed, error: Exception | None) -> None:
        try:
            append_outcome(self.store, claimed, error)
        except StoreError as failure:
            raise StoreError(f"Call {claimed.call.id} ran, but its outcome is not recorded. {failure}") from None


def _parts(call: CallLike) -> tuple[str, str | None, Arguments | None]:
    """A call's id, and its name and a private copy of its arguments where they are given."""
    if isinstance(call, str):
        return call, None, None
    if isinstance(call, ToolCall):
        return call.id, call.name, as_json(call.arguments, "An argument")
    try:
        described = call.get("function", call)
        given = described["arguments"]
        arguments = {**(json.loads(given) if isinstance(given, str) else given)}
        call_id, name = str(call["id"]), str(described["name"])
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError("A call is one of result.tool_calls, an OpenAI-style dictionary, or a call id.") from None
    return call_id, name, as_json(arguments, "An argument")


def _reply(call: ToolCall, value: Any) -> dict[str, Any]:
    if not isinstance(value, str):
        plain = functools.partial(to_jsonable_python, serialize_unknown=True, bytes_mode="base64")
        try:
            value = json.dumps(value, ensure_ascii=False, default=plain)
        except (TypeError, ValueError):
            # The call has run and cannot be run again, so its result must not be lost to its type.
            value = str(value)
    return tool_message(call.id, call.name, value)


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _pause(deadline: float) -> float:
    return max(0.0, min(_POLL_SECONDS, deadline - time.monotonic()))
