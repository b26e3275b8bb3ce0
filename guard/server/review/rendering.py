"""The templates, and the wording of figures in them."""

import json
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from guard.audit.reviews import Case
from guard.evidence import Action, Rate
from guard.server.review import marking


def duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{int(seconds // length)} {unit}"
    return f"{max(0, int(seconds))} s"


def false_alarms(rate: Rate | None) -> str:
    if rate is None:
        return "No false-alarm rate was measured."
    figures = f"{rate.observed:.1%} (at most {rate.bound:.1%} with {rate.confidence:.0%} confidence)"
    if rate.kind == "flag_rate":
        return f"Flag rate {figures} on {rate.rows:,} unlabelled rows of {rate.data}. It is not a false-alarm rate."
    return f"False alarms {figures} on {rate.rows:,} rows of {rate.data}."


def summary(case: Case) -> tuple[str, str]:
    """What is to be judged, and the request that led to it."""
    if (evidence := case.record.evidence) is None:
        return "The content was purged.", ""
    messages = evidence.request.messages if evidence.request else ()
    asked = next((message.content for message in reversed(messages) if message.role == "user"), "")
    subject = json.dumps(case.call.arguments, ensure_ascii=False) if case.call else evidence.response.text
    return _shortened(subject), _shortened(asked)


def daily(days: dict[date, dict[Action, int]]) -> list[tuple[date, dict[Action, int]]]:
    """Every day from a week ago or the first with records, so that a quiet day shows as a gap."""
    today = datetime.now(UTC).date()
    length = max([6, *((today - day).days for day in days)])
    return [(day := today - timedelta(ago), days.get(day, {})) for ago in range(length, -1, -1)]


def _shortened(text: str) -> str:
    return text if len(text) <= 240 else f"{text[:240]}…"


def _shown(value: Any) -> Any:
    """Applied to every expression before it is escaped, so that no template can forget it."""
    return marking.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader("guard.server.review"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"marking": marking, "daily": daily, "summary": summary}
_templates.filters |= {
    "age": lambda moment: duration((datetime.now(UTC) - moment).total_seconds()),
    "duration": duration,
    "false_alarms": false_alarms,
    "json": partial(json.dumps, ensure_ascii=False),
    "number": "{:,}".format,
    "percent": "{:.1%}".format,
    "score": "{:.3g}".format,
    "time": lambda moment: f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC",
}


def render(request: Request, template: str, status: int = 200, problem: str = "", **values: Any) -> HTMLResponse:
    session, notice = request.state.session, None
    if session and status == 200:
        notice, session.notice = session.notice, None
    page = _templates.get_template(template)
    return HTMLResponse(page.render(request=request, session=session, notice=notice, problem=problem, **values), status)
