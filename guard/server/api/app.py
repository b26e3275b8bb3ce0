"""The routes, and who may use them. None of them decides a review."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from guard.audit.telemetry import continue_trace
from guard.enforcement import remote
from guard.errors import GuardError
from guard.runtime.scheduler import Scheduler
from guard.server.api import bodies, chat_completions, responses
from guard.server.api.exchange import Exchange, disconnected, unless_over
from guard.server.api.metrics import Metrics
from guard.server.api.refusals import AsciiJson, Refusal
from guard.server.api.responses_body import ResponsesBody
from guard.server.listening import KEY_ADVICE, bears_key, is_loopback


def create_app(
    scheduler: Scheduler, metrics: Metrics, stopping: asyncio.Event, names: Sequence[str], keys: Sequence[str]
) -> FastAPI:
    """The server's routes.

    Args:
        stopping: Setting it ends every wait for a reviewer.
        names: Those that clients may ask for. Replies give the first.
        keys: The API keys. With none, only requests that name a loopback address are served.
    """
    guard, limits, model = scheduler.guard, scheduler.capacity, names[0]
    listing = {"id": model, "object": "model", "created": int(time.time()), "owned_by": "depthguard"}

    async def admit(request: Request) -> None:
        _require_key(request, keys) if keys else _require_local(request)
        continue_trace(request.headers)

    def require_model(name: str | None) -> None:
        if name not in (None, *names):
            raise Refusal(404, "model_not_found", f"This server has only the model {model!r}.", "model")

    app, routes = FastAPI(openapi_url=None), APIRouter(dependencies=[Depends(admit)])

    @app.get("/health")
    async def health() -> Response:
        return AsciiJson({"status": "ok"})

    @routes.get("/metrics")
    async def measurements() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @routes.get("/v1/models")
    async def models() -> Response:
        return AsciiJson({"object": "list", "data": [listing]})

    @routes.get("/v1/models/{name:path}")
    async def one_model(name: str) -> Response:
        require_model(name)
        return AsciiJson(listing)

    async def accepted(request: Request, body: bodies.ChatBody) -> Exchange:
        wait = bodies.wait_seconds(request.headers.get("guard-wait"), "Guard-Wait")
        require_model(body.model)
        scheduler.require_room(body.n)
        exchange = Exchange(scheduler, metrics, stopping, wait)
        await exchange.accept(request, body)
        if body.stream and guard.model is None:
            await exchange.begun()
        return exchange

    @routes.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        body = await bodies.read(request, bodies.ChatBody, limits.body_bytes)
        exchange = await accepted(request, body)
        if body.stream:
            with_usage = bool(body.stream_options.include_usage)
            return _event_stream(chat_completions.stream(model, exchange, with_usage=with_usage))
        return AsciiJson(chat_completions.whole(model, await exchange.whole()))

    @routes.post("/v1/responses")
    async def respond(request: Request) -> Response:
        body = await bodies.read(request, ResponsesBody, limits.body_bytes)
        as_chat = body.as_chat()
        exchange = await accepted(request, as_chat)
        if as_chat.stream:
            return _event_stream(responses.stream(model, body, exchange))
        (answer,) = await exchange.whole()
        return AsciiJson(responses.whole(model, body, answer))

    @routes.get("/v1/reviews/{review_id}")
    async def fetch(request: Request, review_id: str) -> Response:
        wait, result = bodies.wait_seconds(request.query_params.get("wait"), "wait"), None
        if wait:
            gone = asyncio.create_task(disconnected(request))
            result = await unless_over(guard.aresume(review_id, wait), gone, stopping)
            if gone.done():
                raise ClientDisconnect
        result = result or await guard.aresume(review_id)
        return AsciiJson(chat_completions.resumed(model, result), headers={"Cache-Control": "no-store"})

    @routes.post("/v1/calls/{call_id}/claim")
    async def claim(request: Request, call_id: str) -> Response:
        body = await bodies.read(request, bodies.ClaimBody, limits.body_bytes)
        claimed = await asyncio.to_thread(guard.enforcer.claim, call_id, body.name, body.arguments)
        return AsciiJson(claimed.call.model_dump(include={"id", "name", "arguments"}))

    @routes.post("/v1/calls/{call_id}/outcome")
    async def outcome(request: Request, call_id: str) -> Response:
        body = await bodies.read(request, bodies.OutcomeBody, limits.body_bytes)
        await asyncio.to_thread(remote.report, guard.enforcer, call_id, succeeded=body.succeeded)
        return AsciiJson({"id": call_id, "succeeded": body.succeeded})

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, ClientDisconnect):
            return Response(status_code=400)
        if isinstance(error, HTTPException):
            error = _unknown_route(request, error.status_code, routes)
        refusal = Refusal.of(error)
        metrics.refusals.labels(refusal.code).inc()
        return refusal.response()

    for kind in (Refusal, GuardError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, refuse)
    app.include_router(routes)
    return app


def _event_stream(events: AsyncIterator[str]) -> Response:
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, media_type="text/event-stream", headers=headers)


def _unknown_route(request: Request, status: int, routes: APIRouter) -> Refusal:
    path = request.scope["path"]
    known = [route for route in routes.routes if isinstance(route, APIRoute)]
    listed = ", ".join(f"{min(route.methods or ())} {route.path_format}" for route in known)
    has_base = path.startswith("/v1/") and not path.startswith("/v1/v1/")
    advice = f"It has {listed}." if has_base else "The base URL ends in /v1, once."
    return Refusal(status, "unknown_url", f"This server has no {request.method} {path:.100}. {advice}")


def _require_key(request: Request, keys: Sequence[str]) -> None:
    if not bears_key(request.headers.get("authorization", ""), keys):
        raise Refusal(401, "invalid_api_key", KEY_ADVICE)


def _require_local(request: Request) -> None:
    """Any web page can make a browser post to loopback, or point a name of its own there. These headers show it."""
    try:
        names = [urlsplit(f"//{request.headers.get('host', '')}").hostname]
        names += [urlsplit(origin).hostname for origin in request.headers.getlist("origin")]
    except ValueError:
        names = [None]
    if not all(name and is_loopback(name) for name in names):
        raise Refusal(403, "not_local", "Without an API key, only loopback names are served. Set GUARD_API_KEY.")
