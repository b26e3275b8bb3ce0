"""Sending a claimed call to the server, and logging how it ended."""

import json
import logging
from dataclasses import dataclass
from typing import Any

import anyio
from cachetools import TTLCache
from mcp import types
from mcp.shared.exceptions import MCPError

from guard.enforcement.arguments import Arguments
from guard.enforcement.remote import ReportedFailure
from guard.enforcement.runs import Run
from guard.enforcement.values import same
from guard.errors import GuardError, InputError
from guard.evidence import Tool, ToolCall
from guard.server.mcp.history import SessionHistory
from guard.server.mcp.passthrough import ClientRequest, Passthrough
from guard.server.mcp.upstream import meta_of
from guard.strings import new_id

INPUT_SECONDS = 3600
"""How long a call that asked the client for input can be continued."""

# No other key is passed on: a server that ignores letter case might read `Arguments` in the place of what was decided.
_PASSED_ON = ("_meta", "task", "inputResponses")


@dataclass
class RunningCall:
    """A call from its claim to its outcome."""

    run: Run
    tool: Tool
    arguments: Arguments
    """What the server gets. A reviewer may have corrected what was `written`."""
    written: Arguments
    server_state: str | None = None
    """What the server wants back with the input that it asked for."""

    @property
    def call(self) -> ToolCall:
        """The call under the server's name for its tool."""
        return ToolCall(id=self.run.call.id, name=self.tool.name, arguments=self.arguments)


class RunningCalls:
    """Runs claimed calls on one connection.

    Since 2026-07-28 a server asks for input by ending the request, which the client repeats with the answers and the
    server's `requestState`. All those requests are one call. The client gets a state of the proxy's, good for one use.
    """

    def __init__(self, link: Passthrough, history: SessionHistory) -> None:
        self._link = link
        self._history = history
        self._awaiting_input: TTLCache[str, RunningCall] = TTLCache(10_000, INPUT_SECONDS)

    async def resume(self, request: ClientRequest) -> dict[str, Any]:
        """Continue the call that a request's `requestState` names."""
        running = self._awaiting_input.pop(str(request.params["requestState"]), None)
        if running is None:
            raise InputError("This requestState was already used or has expired. Make the call again without it.")
        return await self.send(request, running)

    async def send(self, request: ClientRequest, running: RunningCall) -> dict[str, Any]:
        """Run a call and give its result. If it is cancelled or the connection is lost, its outcome stays unknown."""
        params = {key: request.params[key] for key in _PASSED_ON if key in request.params}
        params |= {"name": running.tool.name, "arguments": running.arguments}
        if running.server_state is not None:
            params["requestState"] = running.server_state
        try:
            result = await self._link.forward(request, "tools/call", params, running.tool.parameters)
        except MCPError as error:
            if _is_the_servers(error):
                self._history.add_result(running.call, {"content": [_text(error.error.message)]})
                await _finish(running.run, succeeded=False)
            raise

        if result.get("resultType") == "input_required":
            state = new_id("state")
            running.server_state = result.get("requestState")
            self._awaiting_input[state] = running
            return result | {"requestState": state}
        if result.get("resultType", "complete") != "complete" or "task" in result:
            # The work goes on as a task, whose end the proxy does not follow.
            self._history.add_result(running.call, {"content": [{"type": "task"}]})
            return result
        return await self._completed(running, result)

    async def _completed(self, running: RunningCall, result: dict[str, Any]) -> dict[str, Any]:
        notes = []
        if not await _finish(running.run, succeeded=not result.get("isError")):
            notes.append("The call ran, but the guard could not record its outcome.")
        self._history.add_result(running.call, result)
        if not same(running.arguments, running.written):
            arguments = json.dumps(running.arguments, ensure_ascii=False)
            notes.append(f"A reviewer corrected the call. It ran with these arguments: {arguments}")
        if notes:
            result["content"] = [*(result.get("content") or ()), *map(_text, notes)]
        return result


def error_result(request: ClientRequest, message: str) -> dict[str, Any]:
    """The result of a call that did not run. Clients show this to the model, where a protocol error may end the run."""
    result = {"content": [_text(message)], "isError": True}
    if types.PROTOCOL_VERSION_META_KEY in meta_of(request.params):
        result["resultType"] = "complete"
    return result


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _is_the_servers(error: MCPError) -> bool:
    """Whether an error is the server's answer. The SDK makes up one when none came, or only an HTTP status did."""
    is_bare_status = error.error.message == "Server returned an error response"
    return not is_bare_status and error.code not in (types.CONNECTION_CLOSED, types.PARSE_ERROR, types.INVALID_REQUEST)


async def _finish(run: Run, *, succeeded: bool) -> bool:
    """Log an outcome, even if the request is cancelled meanwhile. False if the store failed."""
    try:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(run.finish, None if succeeded else ReportedFailure())
    except GuardError as error:
        logging.getLogger("guard").error("%s", error)
        return False
    return True
