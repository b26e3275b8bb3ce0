"""A connection to the server with the guard on it, and a client's session over such a connection."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.dispatcher import DispatchContext, Outbound
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

from guard.errors import GuardError
from guard.server.mcp.history import SessionHistory
from guard.server.mcp.passthrough import ClientRequest, Passthrough
from guard.server.mcp.tools import GuardedTools, ServerGuard
from guard.server.mcp.upstream import Params, UpstreamServer


@dataclass(frozen=True)
class GuardedConnection:
    """An open connection to the server."""

    link: Passthrough
    tools: GuardedTools
    lost: anyio.Event
    """Set when the server has closed it."""


@asynccontextmanager
async def connect(
    server: UpstreamServer, guard: ServerGuard, client: Outbound | None
) -> AsyncIterator[GuardedConnection]:
    """Connect to the server for one `client`, or with None for requests that belong to no session."""
    async with server.connect() as upstream, anyio.create_task_group() as tasks:
        link, lost = Passthrough(upstream, client), anyio.Event()

        async def read_from_server(*, task_status: Any) -> None:
            await upstream.run(link.on_server_request, link.on_server_notification, task_status=task_status)
            lost.set()

        await tasks.start(read_from_server)
        history = SessionHistory(has_session=client is not None)
        yield GuardedConnection(link, GuardedTools(guard, link, history, tasks), lost)
        tasks.cancel_scope.cancel()


async def run_session(server: UpstreamServer, guard: ServerGuard, client: JSONRPCDispatcher[Any]) -> bool:
    """Serve one client until either side leaves. False if the server left first."""
    async with connect(server, guard, client) as connection, anyio.create_task_group() as tasks:

        async def on_request(channel: DispatchContext[Any], method: str, params: Params | None) -> dict[str, Any]:
            try:
                return await connection.tools.answer(ClientRequest(channel, method, params or {}))
            except SessionNotFoundError:
                # Only the client can open another session, and the end of its own tells it to.
                connection.lost.set()
                raise

        async def end_with_the_server() -> None:
            await connection.lost.wait()
            tasks.cancel_scope.cancel()

        tasks.start_soon(end_with_the_server)
        await client.run(on_request, connection.link.on_client_notification)
        tasks.cancel_scope.cancel()
    return not connection.lost.is_set()


class _InterruptibleInput(anyio.AsyncFile[str]):
    """Standard input whose reader can be left behind, so that the proxy can exit while its client is silent."""

    async def readline(self) -> str:
        return await anyio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


async def serve_stdio(server: UpstreamServer, guard: ServerGuard) -> None:
    """Serve the client that started this process."""
    # It stays open, since closing it would wait for that reader.
    stdin = open(sys.stdin.fileno(), encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    with anyio.CancelScope() as reading:
        async with stdio_server(stdin=_InterruptibleInput(stdin)) as streams:
            if await run_session(server, guard, JSONRPCDispatcher(*streams)):
                return
            # The answers that are on their way out get a moment.
            reading.deadline = anyio.current_time() + 0.5
    raise GuardError("The MCP server has ended the session. Run it alone to see why.")
