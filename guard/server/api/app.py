"""The routes, and who may use them. None of them decides a review."""

import asyncio
import hmac
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from guard.enforcement import remote
from guard.errors import GuardError
from guard.runtime.scheduler import Scheduler
from guard.server.api import bodies, replies
from guard.server.api.exchange import Exchange, disconnected, unless_over
from guard.server.api.metrics import Metrics
from guard.server.api.refusals import AsciiJson, Refusal
from guard.server.listening import is_loopback


def create_app(
    scheduler: Scheduler, metrics: Metrics, stopping: asyncio.Event, model: str, keys: Sequence[str]
) -> FastAPI:
    """`model` is the name that clients ask for. Setting `stopping` ends every wait for a reviewer."""
    guard, limits = scheduler.guard, scheduler.capacity
    listing = {"id": model, "object": "model", "created": int(time.time()), "owned_by": "depthguard"}

    async def admit(request: Request) -> None:
        _require_key(request, keys) if keys else _require_local(request)

    def require_model(name: str | None) -> None:
        if name not in (None, model):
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

    @routes.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        body = await bodies.read(request, bodies.ChatBody, limits.body_bytes)
        wait = bodies.wait_seconds(request.headers.get("guard-wait"), "Guard-Wait")
        require_model(body.model)
        scheduler.require_room(body.n)
        exchange = Exchange(scheduler, metrics, stopping, wait)
        await exchange.accept(request, body)
        if not body.stream:
            return AsciiJson(await exchange.whole(model))
        chunks = exchange.chunks(model, with_usage=bool(body.stream_options.include_usage))
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(chunks, media_type="text/event-stream", headers=headers)

    @routes.get("/v1/reviews/{review_id}")
    async def fetch(request: Request, review_id: str) -> Response:
        wait, result = bodies.wait_seconds(request.query_params.get("wait"), "wait"), None
        if wait:
            gone = asyncio.create_task(disconnected(request))
            result = await unless_over(guard.aresume(review_id, wait), gone, stopping)
            if gone.done():
                raise ClientDisconnect
        result = result or await guard.aresume(review_id)
        completion = replies.completion(model, [result], [replies.choice(0, result)])
        return AsciiJson(completion, headers={"Cache-Control": "no-store"})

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

    async def refuse(_request: Request, error: Exception) -> Response:
        if isinstance(error, ClientDisconnect):
            return Response(status_code=400)
        refusal = Refusal.of(error)
        metrics.refusals.labels(refusal.code).inc()
        return refusal.response()

    for kind in (Refusal, GuardError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, refuse)
    app.include_router(routes)
    return app


def _require_key(request: Request, keys: Sequence[str]) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not any(hmac.compare_digest(given.strip().encode(), key.encode()) for key in keys):
        raise Refusal(401, "invalid_api_key", "Send this server's API key as: Authorization: Bearer KEY")


def _require_local(request: Request) -> None:
    """Any web page can make a browser post to loopback, or point a name of its own there. These headers show it."""
    try:
        names = [urlsplit(f"//{request.headers.get('host', '')}").hostname]
        names += [urlsplit(origin).hostname for origin in request.headers.getlist("origin")]
    except ValueError:
        names = [None]
    if not all(name and is_loopback(name) for name in names):
        raise Refusal(403, "not_local", "Without an API key, only loopback names are served. Set GUARD_API_KEY.")
