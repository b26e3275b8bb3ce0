"""The way in to enforcement: recording answers, running tools under the policy, and resuming what was held."""

import asyncio
import functools
import json
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar, cast

from guard.audit.recording import append_start
from guard.audit.store import Store
from guard.enforcement.announcing import Announcer, Callback
from guard.enforcement.approvals import Claimed, Corrected
from guard.enforcement.arguments import Arguments, Invocation, default_values, is_async
from guard.enforcement.checks import Verifier
from guard.enforcement.corrected_calls import CorrectableCalls
from guard.enforcement.decorator import guarded
from guard.enforcement.executing import arun_function, run_function
from guard.enforcement.gate import Gate
from guard.enforcement.policy_in_force import PolicyInForce
from guard.enforcement.recorder import Recorder
from guard.enforcement.runs import Run, claim_in_thread
from guard.enforcement.values import as_json
from guard.errors import InputError
from guard.evidence import Decision, Evidence, Request, Result, ToolCall
from guard.policy import Policy

Function = TypeVar("Function", bound=Callable[..., Any])
CallLike = ToolCall | Mapping[str, Any] | str
"""A call, the same as an OpenAI-style or `{id, name, arguments}` dictionary, or only its id."""

_POLL_SECONDS = 0.2
_FOLLOWED: ContextVar[Mapping[object, Callable[[], Sequence[Result]]] | None] = ContextVar("guard_watch", default=None)


class Enforcer:
    """Decides and records answers, and runs each allowed or approved call at most once. Threads can share it.

    Args:
        policy: The rules. Assign to `policy` to replace them.
        store: A store, or its URL or file. By default `GUARD_STORE`, or a file in the user's data folder.
        verifiers: Deterministic checks of your own.
        callbacks: Each is called with every `Result`, after it is recorded.
        signals: False when evidence comes without signals. A policy that needs them is then refused.
        deployment: Replicas that give the same name and store keep to one current policy.
    """

    def __init__(
        self,
        policy: Policy,
        store: str | Path | Store | None = None,
        *,
        verifiers: Sequence[Verifier] = (),
        callbacks: Sequence[Callback] = (),
        signals: bool = True,
        deployment: str | None = None,
    ) -> None:
        policy = Policy.load(policy, signals=signals)
        self.verifiers = tuple(verifiers)
        self.signals = signals
        self.deployment = deployment
        self.store = store if isinstance(store, Store) else Store(store)
        self.tools: dict[str, Callable[..., Any]] = {}
        """The decorated functions, by name."""
        announce = Announcer(self.store, tuple(callbacks))
        self._policies = PolicyInForce(policy, self.store, deployment)
        shared = self.store, self._policies, self.verifiers, announce
        self.recorder = Recorder(*shared, self.tools)
        self.gate = Gate(*shared)
        self._direct_calls = CorrectableCalls(*shared, self.gate, signals=signals)

    @property
    def policy(self) -> Policy:
        """The policy in force. Assigning one that cannot be used raises, and changes nothing."""
        return self._policies.current

    @policy.setter
    def policy(self, policy: Policy) -> None:
        self._policies.replace(Policy.load(policy, signals=self.signals))

    def begin(self, request: Request) -> str:
        """Make a stream's start durable. The id is the `record_id` of its record."""
        return append_start(self.store, request)

    def foresee(self, evidence: Evidence) -> Decision:
        """What `record` would decide. Nothing is written."""
        return self.recorder.foresee(evidence)

    def record(self, evidence: Evidence, *, record_id: str | None = None) -> Result:
        """Check, decide and write one answer. The result holds only what the decision releases."""
        return self.recorder.record(self.recorder.decide([evidence], self.policy, record_id))[0]

    def record_many(self, evidences: Sequence[Evidence]) -> list[Result]:
        """Like `record`, in one transaction: all are written, or none."""
        return self.recorder.record(self.recorder.decide(evidences, self.policy))

    def tool(self, function: Function) -> Function:
        """Enforce the policy on every call of `function`, raising `Held` or `Blocked` in place of running it."""
        wrapper = guarded(function, self.gate, self._direct_calls, self._latest)
        self.tools[wrapper.__name__] = wrapper
        return cast(Function, wrapper)

    def execute(self, call: CallLike, function: Callable[..., Any] | None = None) -> dict[str, Any]:
        """Run a released call with `function`, by default the decorated one of its name, and give the tool message."""
        function = self._function_for(call, function)
        if is_async(function):
            raise InputError("This tool is async. Run it with: await guard.aexecute(call)")
        return run_function(self.start(call, function, or_correction=True), function)

    async def aexecute(self, call: CallLike, function: Callable[..., Any] | None = None) -> dict[str, Any]:
        """Like `execute`, in a task. A function that is not async runs in a thread."""
        function = await asyncio.to_thread(self._function_for, call, function)
        return await arun_function(await self.astart(call, function, or_correction=True), function)

    @contextmanager
    def running(self, call: CallLike, function: Callable[..., Any] | None = None) -> Iterator[ToolCall]:
        """Claim a call for the block, which runs it with the arguments given here. An exception marks it failed.

        A version of the call that a reviewer has replaced raises `Corrected`, whose `call` is the one to pass.

        Args:
            function: What the block will call, so that the policy sees its defaults. Not needed for a decorated one.
        """
        run = self.start(call, function)
        with run.outcome(), run.under_way():
            yield run.call

    @asynccontextmanager
    async def arunning(self, call: CallLike, function: Callable[..., Any] | None = None) -> AsyncIterator[ToolCall]:
        """Like `running`, in a task. One that is cancelled before the block starts keeps its approval."""
        run = await self.astart(call, function)
        async with run.aoutcome():
            with run.under_way():
                yield run.call

    @contextmanager
    def invoking(
        self, name: str, arguments: Mapping[str, Any], source: Result, function: Callable[..., Any] | None = None
    ) -> Iterator[ToolCall]:
        """Like `running`, for a call with no id that `source` led to, such as one in code that the model wrote.

        After `Corrected`, invoke it again with the arguments of the exception's `call`.
        """
        function = function or self.tools.get(name)
        invocation = Invocation(name, arguments, default_values(function) if function else None)
        run = Run(self.gate, self._direct_calls.claim(invocation, [source]))
        run.require_unchanged(invocation)
        with run.outcome(), run.under_way():
            yield run.call

    def start(self, call: CallLike, function: Callable[..., Any] | None = None, *, or_correction: bool = False) -> Run:
        """Claim a call for an adapter that needs more than `running`. It must finish the run, or give it back.

        Args:
            or_correction: If a reviewer has replaced this version, claim theirs. The adapter must use `Run.call`.
        """
        call_id, name, arguments = _parts(call)
        # Described before the claim, so that a function that does not fit uses up no approval.
        invocation = None if function is None else self._invocation(call, function)
        try:
            run = Run(self.gate, self.gate.claim(call_id, name, arguments, invocation))
        except Corrected as corrected:
            if not or_correction:
                raise
            run = self.start(corrected.call, function)
            run.replaces_callers_version = True
            return run
        if invocation:
            run.confirm(invocation)
        return run

    async def astart(
        self, call: CallLike, function: Callable[..., Any] | None = None, *, or_correction: bool = False
    ) -> Run:
        """Like `start`, in a task."""
        return await claim_in_thread(functools.partial(self.start, call, function, or_correction=or_correction))

    def claim(self, call_id: str, name: str | None, arguments: Arguments | None) -> Claimed:
        """Take the one right to run a recorded call, for another program. None stands for what was recorded."""
        return self.gate.claim(call_id, name, arguments)

    def resume(self, review_id: str, timeout: float | None = 0) -> Result:
        """What was held in a case's record and has been decided since, waiting up to `timeout` seconds, or for good.

        After a timeout the case is still pending and the result's action is `hold`.
        """
        deadline = _deadline(timeout)
        while True:
            result = self.gate.look(review_id, deadline)
            if result is not None:
                return result
            time.sleep(_pause(deadline))

    async def aresume(self, review_id: str, timeout: float | None = 0) -> Result:
        """Like `resume`, in a task."""
        deadline = _deadline(timeout)
        while True:
            result = await asyncio.to_thread(self.gate.look, review_id, deadline)
            if result is not None:
                return result
            await asyncio.sleep(_pause(deadline))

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
        if function is not None:
            return function
        call_id, name, _ = _parts(call)
        name = name or self.gate.stored_call(call_id).name
        if name not in self.tools:
            raise InputError(f"No function is known for the tool {name!r}. Decorate it with @guard.tool.")
        return self.tools[name]

    def _invocation(self, call: CallLike, function: Callable[..., Any]) -> Invocation:
        call_id, name, arguments = _parts(call)
        if name is None or arguments is None:
            stored = self.gate.stored_call(call_id)
            name, arguments = stored.name, stored.arguments
        try:
            return Invocation.of(name, function, (), arguments)
        except TypeError:
            # The cause is left out: it names arguments of a call that may be withheld.
            raise InputError(
                f"The arguments of call {call_id} do not fit its function. Pass one that takes them by name."
            ) from None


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


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _pause(deadline: float) -> float:
    return max(0.0, min(_POLL_SECONDS, deadline - time.monotonic()))
