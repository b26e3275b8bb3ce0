"""A claimed call from its claim to its outcome, in threads and in tasks that may be cancelled at any moment."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

from guard.enforcement.approvals import Claimed, fits
from guard.enforcement.arguments import Invocation
from guard.enforcement.gate import Gate
from guard.errors import Blocked, Withheld
from guard.evidence import ToolCall

Value = TypeVar("Value")

# The run is in a list so that it is taken at most once, even by threads that share a copy of the context.
_UNDER_WAY: ContextVar["tuple[Gate, list[Run]] | None"] = ContextVar("guard_call", default=None)


class Run:
    """One claim on one call. It ends with an outcome, or is given back if the function never started.

    Args:
        is_claimed: False for a claim that was only looked at, and that `claim` takes later.
    """

    def __init__(self, gate: Gate, claimed: Claimed, *, is_claimed: bool = True) -> None:
        self._gate = gate
        self._claimed = claimed
        self._is_claimed = is_claimed
        self.call: ToolCall = claimed.call.model_copy(deep=True)
        """What to run. It is a copy, so changing it does not change what was claimed."""
        self.replaces_callers_version = claimed.correction is not None and claimed.was_released
        """Whether `call` is a reviewer's correction of one that the caller has, so that the agent must be told."""

    def confirm(self, invocation: Invocation) -> None:
        """Have the policy see the values that the function is about to get. A refusal undoes the claim, and raises."""
        try:
            self._claimed = self._gate.confirm(self._claimed, invocation)
        except Withheld:
            self._is_claimed = False
            raise

    async def aconfirm(self, invocation: Invocation) -> None:
        """`confirm` for a task. The function has not started, so a cancellation gives the claim back."""

        def confirmed() -> Run:
            self.confirm(invocation)
            return self

        await claim_in_thread(confirmed)

    def claim(self) -> "Run":
        """Take the claim, unless this run has it."""
        if not self._is_claimed:
            self._claimed = self._gate.claim_again(self._claimed)
            self._is_claimed = True
        return self

    def give_back(self) -> None:
        """Undo the claim. Only for a call whose function has not started."""
        if self._is_claimed:
            self._is_claimed = False
            self._gate.give_back(self._claimed)

    def require_unchanged(self, invocation: Invocation) -> None:
        """Refuse to start a direct call whose values another thread or task changed after they were decided."""
        if invocation.has_changed(with_callee=self._claimed.is_approved):
            self.give_back()
            raise Blocked(f"A value of the call to {invocation.name} changed after it was decided. It did not run.")
        # The receiver of an allowed call may be busy with others. The rules get to see it as it is now.
        if invocation.receiver_has_changed():
            self.confirm(invocation.as_it_is_now())

    def finish(self, error: BaseException | None) -> None:
        """Log the outcome: failed with `error`, or else succeeded."""
        if self._is_claimed:
            self._is_claimed = False
            self._gate.finish(self.call.id, self._claimed.seq, error)

    @contextmanager
    def outcome(self) -> Iterator[None]:
        """Log how the block ends. An interrupt or a cancellation leaves the outcome unknown, which is the truth."""
        try:
            yield
        except (Exception, GeneratorExit) as error:
            self.finish(error)
            raise
        self.finish(None)

    @asynccontextmanager
    async def aoutcome(self) -> AsyncIterator[None]:
        """`outcome` for a task."""
        try:
            yield
        except Exception as error:
            await to_the_end(self.finish, error)
            raise
        await to_the_end(self.finish, None)

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """In the block, the decorated function of this call is let through once with no claim of its own."""
        ticket = [self]
        token = _UNDER_WAY.set((self._gate, ticket))
        try:
            yield
        finally:
            ticket.clear()
            _UNDER_WAY.reset(token)

    def is_for(self, invocation: Invocation) -> bool:
        """Whether a Python call is the one that this run has claimed."""
        claimed = self._claimed
        if not fits(claimed.fingerprint, partial(self._gate.fingerprint, invocation)):
            return False
        return self._is_claimed and invocation.is_call(claimed.call.name, claimed.call.arguments, claimed.decided)


def take_run_under_way(gate: Gate, invocation: Invocation) -> Run | None:
    """The run of an enclosing `under_way` block, if it is for this very call and nobody has taken it yet."""
    owner, ticket = _UNDER_WAY.get() or (None, [])
    with suppress(IndexError):
        if owner is gate and ticket[0].is_for(invocation):
            return ticket.pop()
    return None


async def claim_in_thread(claim: Callable[[], Run]) -> Run:
    """Claim without blocking the event loop. If the task is cancelled meanwhile, the claim is given back."""
    runs: list[Run] = []
    try:
        await to_the_end(lambda: runs.append(claim()))
    except asyncio.CancelledError:
        if runs:
            await to_the_end(runs[0].give_back)
        raise
    return runs[0]


async def to_the_end(function: Callable[..., Value], *args: Any) -> Value:
    """Run a short step in a thread. A thread cannot be stopped, so a cancellation is raised once the step has ended."""
    future = asyncio.get_running_loop().run_in_executor(None, copy_context().run, function, *args)
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation is not None:
        raise cancellation from future.exception()
    return future.result()
