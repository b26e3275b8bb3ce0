"""Filling in the templates. Every value is escaped, and its invisible characters are spelled out."""

import gc
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from guard.audit.invisible import visible
from guard.audit.wording import duration, settle_commands
from guard.server.review import editing, marking, phrases


def _shown(value: Any) -> Any:
    """Applied to every expression before it is escaped, so that no template can forget it."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return value if value.isascii() and value.isprintable() else visible(value)


_templates = Environment(
    loader=PackageLoader("guard.server.review"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
# A dot always means an attribute. Jinja's own lookup also tries a key, which is a tenth of a long page's time.
vars(_templates)["getattr"] = getattr
_templates.globals |= {"editing": editing, "marking": marking, "phrases": phrases, "settle_commands": settle_commands}
_templates.filters |= {
    "age": lambda moment: duration((datetime.now(UTC) - moment).total_seconds()),
    "decision": phrases.decision_text,
    "duration": duration,
    "json": json.JSONEncoder(ensure_ascii=False).encode,
    "number": "{:,}".format,
    "percent": "{:.1%}".format,
    "preview": phrases.preview,
    "score": "{:.3g}".format,
    "step": phrases.step_text,
    "time": lambda moment: moment.astimezone(UTC).isoformat(" ", "seconds").replace("+00:00", " UTC"),
    "verdicts": phrases.verdict_lines,
}


def compile_templates() -> None:
    """Compile every template now, so that nobody's first page waits for it."""
    for name in _templates.list_templates():
        _templates.get_template(name)


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For building a long page, whose many short-lived objects would set off collections that take longer than it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def render(request: Request, template: str, status: int = 200, problem: str = "", **values: Any) -> HTMLResponse:
    """A page made from a template and its `values`, with `problem` and the session's notice at its top."""
    session, notice = request.state.session, None
    if session and status in (200, 409):
        notice, session.notice = session.notice, None
    # `serial` tells a form that is sent twice from the same words on a page that was opened again.
    frame = {"request": request, "session": session, "notice": notice, "serial": secrets.token_hex(8)}
    return HTMLResponse(_templates.get_template(template).render(**frame, problem=problem, **values), status)
