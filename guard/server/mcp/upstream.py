"""The connection to the real server, over stdio or streamable HTTP."""

import os
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.types import PROTOCOL_VERSION_META_KEY

from guard.errors import InputError

Params = Mapping[str, Any]

_MAX_EVENT_BYTES = 64 * 2**20


@dataclass(frozen=True)
class UpstreamServer:
    """Where the real server is: a command to start, or one URL."""

    words: Sequence[str]

    def __post_init__(self) -> None:
        if self.url and len(self.words) > 1:
            raise InputError("Nothing can follow the server's URL. Put guard's options before it.")
        if not self.url and shutil.which(self.words[0]) is None:
            raise InputError(f"There is no program {self.words[0]!r}. Give the server's command, or its http(s) URL.")

    @property
    def url(self) -> str | None:
        """None for a command."""
        return self.words[0] if self.words[0].startswith(("http://", "https://")) else None

    @property
    def label(self) -> str:
        """The server for reviewers to read, without the parts of a URL that may hold a key."""
        return urlsplit(self.url).netloc.rpartition("@")[2] if self.url else " ".join(self.words)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[JSONRPCDispatcher[Any]]:
        """Open a connection, which the block must run. A command's process is stopped when the block ends."""
        if self.url is None:
            # A client's configuration sets the server's variables on the proxy. The guard's own hold its keys.
            variables = {name: value for name, value in os.environ.items() if not name.startswith("GUARD_")}
            command = StdioServerParameters(command=self.words[0], args=list(self.words[1:]), env=variables)
            async with stdio_client(command) as streams:
                yield JSONRPCDispatcher(*streams)
            return
        key = os.environ.get("GUARD_MCP_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # How long a tool may take is for the agent's client to say, and it cancels.
        timeout = httpx2.Timeout(30, read=None)
        limits = httpx2.Limits(max_connections=None)
        async with (
            # Calls go to the address that the user named, and not to a proxy that the environment does.
            httpx2.AsyncClient(headers=headers, timeout=timeout, limits=limits, trust_env=False) as http,
            streamable_http_client(
                self.url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES, keep_open_on_network_error=True
            ) as streams,
        ):
            yield JSONRPCDispatcher(*streams)


def meta_of(params: Params) -> Params:
    """The `_meta` of a request, a notification or a result."""
    meta = params.get("_meta")
    return meta if isinstance(meta, dict) else {}


def routing_headers(method: str, params: Params, negotiated: str | None, schema: Params | None) -> dict[str, str]:
    """The HTTP headers that must mirror a request. Since 2026-07-28 each request names its own protocol version.

    Args:
        negotiated: The version that the handshake settled on, if there was one.
        schema: For a tool call, the schema of its arguments.
    """
    version = meta_of(params).get(PROTOCOL_VERSION_META_KEY)
    if not isinstance(version, str):
        return {inbound.MCP_PROTOCOL_VERSION_HEADER: negotiated} if negotiated else {}
    headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: method}
    name = params.get(inbound.NAME_BEARING_METHODS.get(method, ""))
    if isinstance(name, str):
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
    if schema:
        headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), params.get("arguments", {}))
    return headers
