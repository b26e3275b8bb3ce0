"""The two requests that the proxy does not just pass on: listing tools, and calling one."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
from anyio.abc import TaskGroup
from mcp import types
from mcp.shared.exceptions import MCPError

from guard.audit.store import Store
from guard.enforcement.arguments import Arguments
from guard.enforcement.proxied.calls import ProxiedCall, ProxiedCalls, Ticket
from guard.enforcement.proxied.questions import is_pending
from guard.enforcement.proxied.tool_changes import ToolChanges, VettedTool
from guard.enforcement.runs import Run
from guard.enforcement.values import as_json
from guard.errors import Blocked, GuardError, Held, InputError
from guard.evidence import Tool
from guard.server.mcp.history import SessionHistory
from guard.server.mcp.passthrough import ClientRequest, Passthrough
from guard.server.mcp.running import RunningCall, RunningCalls, error_result
from guard.server.mcp.upstream import Params, meta_of

WAIT_SECONDS = 45.0
"""For a client that takes progress notifications. Many give up on a call after 60 seconds even so."""
SILENT_WAIT_SECONDS = 4.0
"""For a client that takes none. The OpenAI Agents SDK gives up after 5 seconds."""

_POLL_SECONDS = 0.2
_PROGRESS_SECONDS = 2.0
_MAX_PAGES = 100
_ENVELOPE = (types.PROTOCOL_VERSION_META_KEY, types.CLIENT_INFO_META_KEY, types.CLIENT_CAPABILITIES_META_KEY)


@dataclass(frozen=True)
class ServerGuard:
    """What all the sessions with one server have in common."""

    store: Store
    calls: ProxiedCalls
    changes: ToolChanges
    wait_seconds: float | None
    """How long a held call waits for its verdict. None chooses by whether the client takes progress."""


class GuardedTools:
    """Answers a client's requests: those about tools under the policy, and the rest by passing them on.

    Args:
        tasks: For work that lasts as long as the connection.
    """

    def __init__(self, guard: ServerGuard, link: Passthrough, history: SessionHistory, tasks: TaskGroup) -> None:
        self._guard = guard
        self._link = link
        self._history = history
        self._tasks = tasks
        self._running = RunningCalls(link, history)
        self._deciding = anyio.Lock()
        self._followed: set[str] = set()

    async def answer(self, request: ClientRequest) -> dict[str, Any]:
        """The result of one request. Raises `MCPError` for an error that is no tool's result."""
        try:
            if request.method == "tools/call":
                return await self._call(request)
            if request.method == "tools/list":
                return await self._list(request)
            if request.method.strip().casefold() in ("tools/call", "tools/list"):
                # A lax server might take it for the real one, which no policy would have seen.
                raise MCPError(code=types.METHOD_NOT_FOUND, message="Write the method's name in lower case, unpadded.")
        except InputError as error:
            raise MCPError(code=types.INVALID_PARAMS, message=str(error)) from None
        except GuardError as error:
            # The cause names the store, which is no business of the agent's.
            logging.getLogger("guard").error("%s", error)
            message = "The guard cannot use its audit store or its policy, so nothing ran. Its log has the cause."
            raise MCPError(code=types.INTERNAL_ERROR, message=message) from None
        return await self._link.forward(request, request.method, request.params)

    async def _list(self, request: ClientRequest) -> dict[str, Any]:
        page, tools = await self._vetted_page(request, request.params)
        page["tools"] = [tool.definition for tool in tools]
        if "ttlMs" in page and any(tool.refusal for tool in tools):
            page["ttlMs"] = 0
        return page

    async def _vetted_page(self, request: ClientRequest, params: Params) -> tuple[dict[str, Any], list[VettedTool]]:
        page = await self._link.forward(request, "tools/list", params)
        try:
            types.ListToolsResult.model_validate({"tools": page.get("tools")}, by_name=False)
        except ValueError:
            raise MCPError(code=types.INTERNAL_ERROR, message="The server's list of tools is not valid.") from None
        tools = await anyio.to_thread.run_sync(self._guard.changes.vet, page["tools"])
        for tool in tools:
            case = tool.refusal.review_id if isinstance(tool.refusal, Held) else None
            if case and case not in self._followed:
                self._followed.add(case)
                self._tasks.start_soon(self._announce_verdict, case)
        return page, tools

    async def _announce_verdict(self, case: str) -> None:
        """Once a tool's change is decided, clients that hold the old definition should list again."""
        with suppress(GuardError):
            while await asyncio.to_thread(is_pending, self._guard.store, case):
                await anyio.sleep(1)
        await self._link.announce_tools_changed()

    async def _current_tools(self, request: ClientRequest) -> dict[str, VettedTool]:
        """The server's tools as they are now. A server need not announce a change, so each call asks."""
        envelope = {key: value for key, value in meta_of(request.params).items() if key in _ENVELOPE}
        params: dict[str, Any] = {"_meta": envelope}
        tools: dict[str, VettedTool] = {}
        for _ in range(_MAX_PAGES):
            page, listed = await self._vetted_page(request, params)
            tools |= {tool.definition["name"]: tool for tool in listed}
            if not page.get("nextCursor"):
                return tools
            params["cursor"] = page["nextCursor"]
        raise MCPError(code=types.INTERNAL_ERROR, message=f"The server lists its tools on over {_MAX_PAGES} pages.")

    async def _call(self, request: ClientRequest) -> dict[str, Any]:
        name, arguments = request.params.get("name"), request.params.get("arguments")
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            raise InputError("A tool call needs a name, and arguments that are an object.")
        if request.params.get("requestState") is not None:
            return await self._running.resume(request)
        attempt = _RequestedCall(name, as_json(arguments or {}, "An argument"))
        deadline = time.monotonic() + self._wait_seconds(request)
        while True:
            try:
                running = await self._claim(request, attempt)
            except Blocked as refusal:
                return error_result(request, str(refusal))
            except Held as held:
                if not await self._wait(request, str(held.review_id), deadline):
                    return error_result(request, _held_message(held, attempt))
            else:
                return await self._running.send(request, running)

    async def _claim(self, request: ClientRequest, attempt: "_RequestedCall") -> RunningCall:
        """Take the right to run a call, or raise `Held` or `Blocked`."""
        vetted = await self._current_tools(request)
        refusal = vetted[attempt.name].refusal if attempt.name in vetted else None
        attempt.is_tool_changed = refusal is not None
        if isinstance(refusal, Held):
            raise refusal
        if refusal:
            raise Blocked(
                f"The call to {attempt.name} was refused: the server changed the tool, which is not approved."
            )

        tools = {name: _tool_of(tool.definition) for name, tool in vetted.items()}
        history = self._history

        def claim() -> tuple[Run, Arguments]:
            call = ProxiedCall(attempt.name, attempt.arguments, tuple(tools.values()), history.messages, history.id)
            with self._guard.calls.lock:
                attempt.ticket = attempt.ticket or self._guard.calls.ticket(call)
                return attempt.ticket.claim()

        # One at a time, so that calls which arrive together are each in the history of the next.
        async with self._deciding:
            run, arguments = await anyio.to_thread.run_sync(claim)
            try:
                await anyio.lowlevel.checkpoint_if_cancelled()
            except asyncio.CancelledError:
                with anyio.CancelScope(shield=True):
                    await anyio.to_thread.run_sync(run.give_back)
                raise
            running = RunningCall(run, tools[attempt.name], arguments, attempt.arguments)
            history.add_call(running.call)
        return running

    def _wait_seconds(self, request: ClientRequest) -> float:
        if self._guard.wait_seconds is not None:
            return self._guard.wait_seconds
        return WAIT_SECONDS if request.takes_progress else SILENT_WAIT_SECONDS

    async def _wait(self, request: ClientRequest, case: str, deadline: float) -> bool:
        """Whether the case was decided before the deadline."""
        next_report = 0.0
        while time.monotonic() < deadline:
            if time.monotonic() >= next_report:
                next_report = time.monotonic() + _PROGRESS_SECONDS
                await request.report_waiting(f"Waiting for a reviewer: case {case}.")
            await anyio.sleep(_POLL_SECONDS)
            if not await asyncio.to_thread(is_pending, self._guard.store, case):
                return True
        return False


@dataclass
class _RequestedCall:
    """One request to call a tool, over the times that it is tried while it waits."""

    name: str
    arguments: Arguments
    ticket: Ticket | None = None
    """Kept, so that two requests that wait for one case do not both run."""
    is_tool_changed: bool = False


def _tool_of(definition: Params) -> Tool:
    description = definition.get("description") or ""
    return Tool(name=definition["name"], description=description, parameters=definition["inputSchema"])


def _held_message(held: Held, attempt: _RequestedCall) -> str:
    """What the model reads. Unlike the exception's message, it does not say how to approve."""
    cause = ", because the server has changed the tool" if attempt.is_tool_changed else ""
    return (
        f"The call to {attempt.name} has not run. It is held for a person to review as case {held.review_id}{cause}. "
        "Tell the user. Once it is approved, make the same call again with the same arguments."
    )
