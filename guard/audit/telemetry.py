"""OpenTelemetry: where spans and events go, the caller's trace, and an event for each entry of the log.

Nothing here holds anyone's text. In a program, all goes to the global providers, which do nothing until it sets them.
"""

import logging
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from opentelemetry import context, logs, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from guard.errors import GuardError, InputError, require_extra

_SCOPE = "depthguard"
_PROPAGATOR = TraceContextTextMapPropagator()
_EVENTS = {
    "decision": "guard.decision",
    "recheck": "guard.recheck",
    "claimed": "guard.claim",
    **dict.fromkeys(("approved", "rejected", "revoked", "dismissed"), "guard.verdict"),
    **dict.fromkeys(("succeeded", "failed", "settled"), "guard.outcome"),
}
"""By the kind of an entry, the name of its event."""
_FACTS = {"case": "guard.review_id", "item": "guard.call_id", "policy": "guard.policy_digest", "error": "error.type"}

_tracer = trace.get_tracer(_SCOPE)
_logger = logs.get_logger(_SCOPE)


def tracer() -> trace.Tracer:
    """What starts the guard's spans."""
    return _tracer


def continue_trace(headers: Mapping[str, str]) -> None:
    """Put what the current task does from now on into the trace of a request's `traceparent`, or into none."""
    context.attach(_PROPAGATOR.extract(headers, context.Context()))


def trace_headers() -> dict[str, str]:
    """The headers with which another service can continue the current trace. Empty outside one."""
    headers: dict[str, str] = {}
    _PROPAGATOR.inject(headers)
    return headers


def emit_events(entries: Iterable[tuple[str, str, Mapping[str, Any]]]) -> None:
    """Emit the decisions, verdicts and outcomes among committed entries, each a kind, a record's id and its facts."""
    for kind, record_id, facts in entries:
        if kind in _EVENTS:
            _logger.emit(event_name=_EVENTS[kind], attributes=_attributes(kind, record_id, facts))


def export_from_environment() -> None:
    """For the command: send spans and events where the standard `OTEL_` variables say, if they name an exporter.

    The variables may be meant for another program, so those that cannot be followed give a warning and stop nothing.
    """
    try:
        _start_exporters()
    except GuardError as error:
        logging.getLogger("guard").warning("Nothing is exported to OpenTelemetry. %s", error)


def _start_exporters() -> None:
    """The providers are not made global, since FastAPI would then add query strings and the messages of exceptions."""
    global _tracer, _logger
    spans, events = _exporter_name("TRACES"), _exporter_name("LOGS")
    if spans == events == "none":
        return
    require_extra("otel", "opentelemetry.sdk", "opentelemetry.exporter")
    from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.logs import LoggerProvider
    from opentelemetry.sdk.logs.export import BatchLogRecordProcessor, ConsoleLogRecordExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    os.environ.setdefault("OTEL_SERVICE_NAME", _SCOPE)
    # Standard output belongs to a command's data, or to a protocol.
    if spans != "none":
        tracers = TracerProvider()
        span_exporter = OTLPSpanExporter() if spans == "otlp" else ConsoleSpanExporter(out=sys.stderr)
        tracers.add_span_processor(BatchSpanProcessor(span_exporter))
        _tracer = tracers.get_tracer(_SCOPE)
    if events != "none":
        loggers = LoggerProvider()
        event_exporter = OTLPLogExporter() if events == "otlp" else ConsoleLogRecordExporter(out=sys.stderr)
        loggers.add_log_record_processor(BatchLogRecordProcessor(event_exporter))
        _logger = loggers.get_logger(_SCOPE)


def _exporter_name(kind: str) -> str:
    """`otlp`, `console` or `none`, for `TRACES` or `LOGS`."""
    endpoint = os.environ.get(f"OTEL_EXPORTER_OTLP_{kind}_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    name = os.environ.get(f"OTEL_{kind}_EXPORTER") or ("otlp" if endpoint else "none")
    if name not in ("otlp", "console", "none"):
        raise InputError(f"OTEL_{kind}_EXPORTER is {name!r}. Set it to otlp, console or none.")
    protocol = os.environ.get(f"OTEL_EXPORTER_OTLP_{kind}_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    if name == "otlp" and protocol and protocol != "http/protobuf":
        raise InputError(f"OTLP is sent over HTTP, not {protocol!r}. Set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf.")
    return name


def _attributes(kind: str, record_id: str, facts: Mapping[str, Any]) -> dict[str, Any]:
    attributes: dict[str, Any] = {name: facts[key] for key, name in _FACTS.items() if facts.get(key)}
    attributes["guard.record_id"] = record_id
    if _EVENTS[kind] in ("guard.verdict", "guard.outcome"):
        attributes[_EVENTS[kind]] = facts.get("outcome", kind)
    if kind == "decision":
        labels = facts.get("labels", ())
        attributes["guard.action"] = dict(labels).get("action", "")
        attributes["guard.rules"] = [value for facet, value in labels if facet == "rule"]
        attributes["guard.flagged_signals"] = [value for facet, value in labels if facet == "signal"]
    if kind in ("decision", "recheck"):
        attributes["guard.review_ids"] = [case["id"] for case in facts.get("cases", ())]
    return attributes
