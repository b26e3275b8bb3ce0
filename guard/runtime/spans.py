"""An OpenTelemetry span for each answer, under the conventions for generative AI. It holds nobody's text."""

from contextlib import AbstractContextManager
from typing import Any

from opentelemetry import trace

from guard.audit.telemetry import tracer
from guard.engines.engine import Query
from guard.errors import EndpointError
from guard.evidence import Result

_NUMERIC_OPTIONS = ("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")


class AnswerSpan:
    """The span of one answer, from the request to its record. It starts as a child of the current span.

    Args:
        model: The name of the model that writes.
        remote: Whether an endpoint writes.
    """

    def __init__(self, query: Query, model: str, *, remote: bool) -> None:
        attributes: dict[str, str | float] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "depthguard",
            "gen_ai.request.model": model,
        }
        options = {name: query.options.get(name) for name in _NUMERIC_OPTIONS}
        options["max_tokens"] = query.max_new_tokens
        for name, value in options.items():
            if isinstance(value, int | float) and abs(value) < 2**63:
                attributes[f"gen_ai.request.{name}"] = value
        kind = trace.SpanKind.CLIENT if remote else trace.SpanKind.INTERNAL
        self._span = tracer().start_span(f"chat {model}", kind=kind, attributes=attributes)

    def current(self) -> AbstractContextManager[object]:
        """A block whose requests and events belong to this span. An exception's message, which may quote, does not."""
        return trace.use_span(self._span, record_exception=False, set_status_on_exception=False)

    def describe(self, result: Result) -> None:
        """Add what was recorded and decided."""
        if not self._span.is_recording():
            return
        response, decision, signals = result.evidence.response, result.decision, result.evidence.signals
        attributes: dict[str, Any] = {
            "gen_ai.response.id": result.id,
            "gen_ai.response.finish_reasons": [response.finish_reason],
            "gen_ai.usage.input_tokens": response.prompt_tokens or None,
            "gen_ai.usage.output_tokens": response.completion_tokens or None,
            "guard.record_id": result.id,
            "guard.action": decision.action,
            "guard.rules": [rule.name for rule in decision.rules],
            "guard.review_id": decision.review_id,
            "guard.policy_digest": decision.policy_digest,
        }
        for name, finding in signals.named().items() if signals else ():
            attributes[f"guard.signals.{name}.status"] = finding.status
            attributes[f"guard.signals.{name}.score"] = finding.score
        for name, value in attributes.items():
            if value is not None:
                self._span.set_attribute(name, value)

    def end(self, error: BaseException | None = None) -> None:
        """End the span. Of an `error`, it gets the endpoint's status or else the type."""
        if error:
            status = error.status if isinstance(error, EndpointError) else None
            self._span.set_attribute("error.type", str(status or type(error).__name__))
            self._span.set_status(trace.StatusCode.ERROR)
        self._span.end()
