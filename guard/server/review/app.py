"""What every request to the review page goes through: the Host, origin, size and session checks, and safe headers."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from guard.audit.reviews import Reviews
from guard.audit.store import Store
from guard.errors import GuardError, ReviewError
from guard.server.review import case_page, log_pages, queue_page, sign_in
from guard.server.review.access import Reviewers
from guard.server.review.presence import Presence
from guard.server.review.rendering import compile_templates, render

MAX_BODY = 512 * 1024

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def create_app(store: Store, reviewers: Reviewers, origins: Sequence[str]) -> FastAPI:
    """The review page as an ASGI application.

    Args:
        store: The audit store whose cases it shows.
        reviewers: Who may sign in.
        origins: The addresses under which browsers may reach it, such as `http://127.0.0.1:8765`.
    """
    compile_templates()
    app = FastAPI(openapi_url=None)
    app.state.store = store
    app.state.reviews = Reviews(store)
    app.state.reviewers = reviewers
    app.state.presence = Presence()
    for pages in (sign_in, queue_page, case_page, log_pages):
        app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    by_host = {urlsplit(origin).netloc: origin for origin in origins}

    async def refusal(request: Request) -> Response | None:
        # A web page can point its own name at 127.0.0.1, and only the Host header shows that.
        origin = by_host.get(request.headers.get("host", "").lower())
        if origin is None:
            return PlainTextResponse("This page is not served under that name. Start it with --url.", 400)
        if request.method not in ("GET", "HEAD"):
            if request.headers.get("origin", origin) != origin:
                return PlainTextResponse("A form from another site is not accepted.", 403)
            if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > MAX_BODY:
                return PlainTextResponse(f"A form must state its length, of at most {MAX_BODY // 1024} KB.", 413)
        # Cookies ignore ports, so two pages on one machine need two names.
        request.state.cookie = f"guard_review_{urlsplit(origin).port or ''}"
        request.state.secure = origin.startswith("https:")
        request.state.session = reviewers.session(request.cookies.get(request.state.cookie, ""))
        path = request.url.path
        if request.state.session or path == "/sign-in" or path.startswith("/static/"):
            return None
        return await sign_in.ask_to_sign_in(request)

    @app.middleware("http")
    async def admit(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await refusal(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(GuardError)
    def explain(request: Request, error: GuardError) -> Response:
        return render(request, "problem.html", 404 if isinstance(error, ReviewError) else 503, problem=str(error))

    @app.exception_handler(HTTPException)
    def explain_refusal(request: Request, error: HTTPException) -> Response:
        return render(request, "problem.html", error.status_code, problem=error.detail)

    @app.exception_handler(RequestValidationError)
    def explain_address(request: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        return render(request, "problem.html", 400, problem=f"In the address, {problem['loc'][-1]}: {problem['msg']}.")

    return app
