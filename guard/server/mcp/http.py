"""Serving clients over streamable HTTP."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import anyio
import uvicorn
from anyio.abc import TaskGroup, TaskStatus
from mcp import types
from mcp.server.context import CallNext, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, StreamableHTTPServerTransport
from mcp.server.streamable_http_manager import DEFAULT_SESSION_IDLE_TIMEOUT, StreamableHTTPSessionManager
from mcp.server.transport_security import (
    DEFAULT_MAX_REQUEST_BODY_SIZE,
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from guard.server.listening import KEY_ADVICE, address, bears_key, listen, require_safe_keys
from guard.server.mcp.passthrough import ClientRequest
from guard.server.mcp.sessions import GuardedConnection, connect, run_session
from guard.server.mcp.tools import ServerGuard
from guard.server.mcp.upstream import Params, UpstreamServer

PATH = "/mcp"
MAX_SESSIONS = 100
"""Each may have a process of its own."""


class McpHttpServer:
    """Takes its port when it is made, and answers in `run`.

    A client that opens a session gets its own connection to the server. Requests of protocol 2026-07-28 have no
    session, and all use one connection.
    """

    def __init__(self, server: UpstreamServer, guard: ServerGuard, host: str, port: int, keys: Sequence[str]) -> None:
        require_safe_keys(host, keys)
        self._server = server
        self._guard = guard
        self._keys = keys
        self._socket = listen(host, port)
        self.url = address(host, self._socket) + PATH
        self._local_only = _local_only(host)
        self._sessions: dict[str, StreamableHTTPServerTransport] = {}
        self._common: GuardedConnection | None = None
        self._connecting = anyio.Lock()
        sessionless: Server[Any] = Server("depthguard")
        sessionless.middleware = [self._answer_sessionless]
        self._sessionless = StreamableHTTPSessionManager(sessionless)
        self._tasks: TaskGroup

    async def run(self) -> None:
        """Answer until SIGTERM or SIGINT."""
        config = uvicorn.Config(
            self._admit,
            interface="asgi3",
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            timeout_graceful_shutdown=5,
            timeout_keep_alive=75,
        )
        async with self._sessionless.run(), anyio.create_task_group() as self._tasks:
            await uvicorn.Server(config).serve([self._socket])
            self._tasks.cancel_scope.cancel()

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await self._refusal(Request(scope))
        app = refusal or RequestBodyLimitMiddleware(self._route, DEFAULT_MAX_REQUEST_BODY_SIZE)
        await app(scope, receive, send)

    async def _refusal(self, request: Request) -> Response | None:
        if request.url.path.rstrip("/") != PATH:
            return _error(404, f"The MCP endpoint is at {PATH}.")
        if not self._keys:
            return await self._local_only.validate_request(request)
        if bears_key(request.headers.get("authorization", ""), self._keys):
            return None
        return _error(401, KEY_ADVICE)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Request(scope).headers
        version, session_id = headers.get(MCP_PROTOCOL_VERSION_HEADER), headers.get(MCP_SESSION_ID_HEADER)
        if version is not None and version not in HANDSHAKE_PROTOCOL_VERSIONS:
            await self._sessionless.handle_request(scope, receive, send)
        elif session_id in self._sessions:
            await self._sessions[session_id].handle_request(scope, receive, send)
        elif session_id is not None:
            await _error(404, "Session not found")(scope, receive, send)
        elif len(self._sessions) >= MAX_SESSIONS:
            await _error(503, f"There are {MAX_SESSIONS} open sessions. Close one first.")(scope, receive, send)
        else:
            await self._open_session(scope, receive, send)

    async def _open_session(self, scope: Scope, receive: Receive, send: Send) -> None:
        session_id = secrets.token_hex(16)
        transport = StreamableHTTPServerTransport(session_id, idle_timeout=DEFAULT_SESSION_IDLE_TIMEOUT)
        self._sessions[session_id] = transport
        # Set once the transport accepts the request as a handshake. No other request may start a process.
        answered = anyio.Event()

        async def serve(*, task_status: TaskStatus[None]) -> None:
            try:
                async with transport.connect() as streams:
                    task_status.started()
                    await answered.wait()
                    with transport.idle_scope or anyio.CancelScope():
                        if not transport.is_terminated:
                            await run_session(self._server, self._guard, JSONRPCDispatcher(*streams))
            except Exception:
                logging.getLogger("guard").exception("An MCP session has failed.")
            finally:
                del self._sessions[session_id]
                with anyio.CancelScope(shield=True):
                    await transport.terminate()

        async def send_and_watch(message: Any) -> None:
            if message["type"] == "http.response.start" and message["status"] < 400:
                answered.set()
            await send(message)

        await self._tasks.start(serve)
        try:
            await transport.handle_request(scope, receive, send_and_watch)
        finally:
            if not answered.is_set():
                await transport.terminate()
                answered.set()

    async def _answer_sessionless(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> dict[str, Any]:
        """The SDK's server checks the HTTP request and streams the reply. As its middleware, this gives the answer."""
        async with self._connecting:
            if self._common is None or self._common.lost.is_set():
                self._common = await self._tasks.start(self._keep_common_connection)
            tools = self._common.tools
        return await tools.answer(ClientRequest(_ResponseStream(ctx), ctx.method, ctx.params or {}))

    async def _keep_common_connection(self, *, task_status: TaskStatus[GuardedConnection]) -> None:
        async with connect(self._server, self._guard, None) as connection:
            task_status.started(connection)
            await connection.lost.wait()


@dataclass(frozen=True)
class _ResponseStream:
    """The way back to the client for a request that has no session. It takes notifications only."""

    context: ServerRequestContext[Any, Any]

    @property
    def request_id(self) -> types.RequestId | None:
        return self.context.request_id

    async def notify(self, method: str, params: Params | None, opts: CallOptions | None = None) -> None:
        notification: Any = types.JSONRPCNotification(jsonrpc="2.0", method=method, params=dict(params or {}))
        await self.context.session.send_notification(notification, related_request_id=self.request_id)

    async def send_raw_request(
        self, method: str, params: Params | None, opts: CallOptions | None = None
    ) -> dict[str, Any]:
        raise NoBackChannelError(method)


def _local_only(host: str) -> TransportSecurityMiddleware:
    """Any web page can make a browser post to loopback, or point a name of its own there. Host and Origin show it."""
    hosts = [f"{name}:*" for name in (host, "127.0.0.1", "localhost", "[::1]")]
    origins = [f"http://{each}" for each in hosts]
    return TransportSecurityMiddleware(TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins))


def _error(status: int, message: str) -> Response:
    error = {"code": types.INVALID_REQUEST, "message": message}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status)
