"""Passing messages between a client and the server, in both directions, with no regard to what they say."""

from dataclasses import dataclass
from typing import Any, Protocol

from mcp.shared.dispatcher import CallOptions, DispatchContext, Outbound
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp.types import RequestId

from guard.server.mcp.upstream import Params, meta_of, routing_headers
from guard.strings import new_id

# Each connection handles these itself, since they name a request by the id that it has there.
_CANCELLED, _PROGRESS = "notifications/cancelled", "notifications/progress"
_TOOLS_CHANGED = "notifications/tools/list_changed"


class ReplyChannel(Outbound, Protocol):
    """The way back to the client for what belongs to one of its requests."""

    @property
    def request_id(self) -> RequestId | None:
        """The id that the client gave the request."""


@dataclass(eq=False)
class ClientRequest:
    """A request of the client's that has no answer yet."""

    channel: ReplyChannel
    method: str
    params: Params
    own_progress: int = 0
    """How much progress the proxy has reported. The server's counts on from there, since progress must grow."""

    @property
    def takes_progress(self) -> bool:
        """Whether the client asked to be told of progress."""
        return progress_token_from_params(self.params) is not None

    async def report_waiting(self, message: str) -> None:
        """Tell the client that the request is alive, so that it does not time out."""
        await self.report_progress(0, None, message)
        self.own_progress += 1

    async def report_progress(self, progress: float, total: float | None, message: str | None) -> None:
        """Pass on the server's progress."""
        if not self.takes_progress:
            return
        params = {
            "progressToken": progress_token_from_params(self.params),
            "progress": progress + self.own_progress,
            "total": None if total is None else total + self.own_progress,
            "message": message,
        }
        await self.channel.notify(_PROGRESS, {key: value for key, value in params.items() if value is not None})


class Passthrough:
    """Joins one connection to the server with the client, or clients, that use it.

    Args:
        client: The connection to the one client. None where each request is a connection of its own.
    """

    def __init__(self, server: Outbound, client: Outbound | None) -> None:
        self._server = server
        self._client = client
        self._negotiated: str | None = None
        self._under_way: list[ClientRequest] = []
        self._listening: dict[str, ClientRequest] = {}

    async def forward(
        self, request: ClientRequest, method: str, params: Params, schema: Params | None = None
    ) -> dict[str, Any]:
        """Send the server a request on behalf of the client's `request`. Cancelling it cancels it there.

        Args:
            schema: For a tool call, the schema of its arguments.
        """
        options: CallOptions = {"headers": routing_headers(method, params, self._negotiated, schema)}
        options["cancel_on_abandon"] = method not in ("initialize", "server/discover")
        if progress_token_from_params(params) is not None:
            options["on_progress"] = request.report_progress
        if method == "subscriptions/listen":
            return await self._listen(request, options)
        self._under_way.append(request)
        try:
            result = await self._server.send_raw_request(method, params, options)
        finally:
            self._under_way.remove(request)
        if method == "initialize":
            self._negotiated = result.get("protocolVersion")
        return result

    async def on_client_notification(self, _: DispatchContext[Any], method: str, params: Params | None) -> None:
        """Pass on a notification. A request with its id left out is none, and a lax server might run it."""
        if method.startswith("notifications/") and method != _CANCELLED:
            headers = routing_headers(method, params or {}, self._negotiated, None)
            await self._server.notify(method, params, {"headers": headers})

    async def on_server_request(self, _: DispatchContext[Any], method: str, params: Params | None) -> dict[str, Any]:
        """Ask the client what the server asks, such as sampling or elicitation."""
        channel = self._channel()
        if channel is None:
            raise NoBackChannelError(method)
        return await channel.send_raw_request(method, params)

    async def on_server_notification(self, _: DispatchContext[Any], method: str, params: Params | None) -> None:
        """Pass on a notification to the client that it is for."""
        subscription = meta_of(params or {}).get(SUBSCRIPTION_ID_META_KEY)
        if subscription is not None:
            listener = self._listening.get(str(subscription))
            if listener:
                await listener.channel.notify(method, _for_listener(listener, params or {}))
            return
        channel = self._channel()
        if channel and method not in (_CANCELLED, _PROGRESS):
            await channel.notify(method, params)

    async def announce_tools_changed(self) -> None:
        """Have clients list the tools again."""
        if self._client and self._negotiated:
            await self._client.notify(_TOOLS_CHANGED, None)
        for listener in list(self._listening.values()):
            match listener.params:
                case {"notifications": {"toolsListChanged": True}}:
                    await listener.channel.notify(_TOOLS_CHANGED, _for_listener(listener, {}))

    async def _listen(self, request: ClientRequest, options: CallOptions) -> dict[str, Any]:
        """A subscription is known by the id of its request, and two clients may choose the same."""
        subscription = new_id("listen")
        options["request_id"] = subscription
        self._listening[subscription] = request
        try:
            result = await self._server.send_raw_request(request.method, request.params, options)
        finally:
            del self._listening[subscription]
        return _for_listener(request, result)

    def _channel(self) -> Outbound | None:
        """Where to send a message of the server's that names no request.

        An HTTP client may have no stream open but that of a request. With many clients, a guess could be a leak.
        """
        if self._client is None:
            return self._under_way[0].channel if len(self._under_way) == 1 else None
        return self._under_way[-1].channel if self._under_way else self._client


def _for_listener(listener: ClientRequest, params: Params) -> dict[str, Any]:
    return {**params, "_meta": {**meta_of(params), SUBSCRIPTION_ID_META_KEY: listener.channel.request_id}}
