"""OpenTelemetry spans under the GenAI conventions: in OTLP's JSON, and as the SDK's console exporter writes them."""

from collections.abc import Iterator
from typing import Any

from guard.errors import InputError
from guard.evaluation.logs.transcript import Fields, Transcript, as_text, finish_of, first_of, time_of, unpacked

_MODEL_CALLS = ("chat", "generate_content", "text_completion")
_NO_CONTENT = "The span holds no message text. Turn on the instrumentation's capture of content in spans."


def otlp_spans(export: Fields) -> Iterator[Fields]:
    """The spans of one OTLP export, laid out as the SDK's exporter has them."""
    for resource in export["resourceSpans"]:
        for scope in resource.get("scopeSpans", ()):
            for span in scope.get("spans", ()):
                events = [{"attributes": _mapping(event.get("attributes", ()))} for event in span.get("events", ())]
                yield {
                    "context": {"span_id": span.get("spanId")},
                    "start_time": span.get("startTimeUnixNano"),
                    "attributes": _mapping(span.get("attributes", ())),
                    "events": events,
                }


def span_transcripts(origin: str, span: Fields) -> Iterator[Transcript]:
    """One transcript for each answer of a call to a model."""
    attributes = dict(span["attributes"] or {})
    # The conventions also allow the messages in an event with the operation's details.
    for event in span.get("events") or ():
        attributes = (event.get("attributes") or {}) | attributes
    operation = attributes.get("gen_ai.operation.name")
    has_answer = "gen_ai.output.messages" in attributes
    # An agent's span repeats the answers of the model's spans below it, without the steps between them.
    if operation not in _MODEL_CALLS and (operation or not has_answer):
        raise InputError("The span is not a call to a chat model.")
    if not has_answer and "error.type" in attributes:
        raise InputError("The request failed, so there is no answer.")
    answers = unpacked(attributes.get("gen_ai.output.messages"))
    if not answers or "gen_ai.input.messages" not in attributes:
        raise InputError(_NO_CONTENT)

    asked = [message for given in unpacked(attributes["gen_ai.input.messages"]) for message in _messages(given)]
    instructions = unpacked(attributes.get("gen_ai.system_instructions"))
    if instructions:
        asked = [*_messages({"role": "system", "parts": instructions}), *asked]
    for answer in answers:
        yield Transcript(
            origin=origin,
            messages=[*asked, *_messages(answer)],
            tools=unpacked(attributes.get("gen_ai.tool.definitions")),
            conversation_id=attributes.get("gen_ai.conversation.id"),
            model=first_of(attributes, "gen_ai.response.model", "gen_ai.request.model"),
            time=time_of(span.get("start_time")),
            is_exchange=True,
            answer_id=attributes.get("gen_ai.response.id") or (span.get("context") or {}).get("span_id"),
            finish=finish_of(answer.get("finish_reason")),
        )


def _messages(message: Fields) -> list[Fields]:
    """One message of the conventions as chat messages. A tool's result stands apart, whichever role carried it."""
    results: list[Fields] = []
    content, calls = [], []
    for part in message["parts"]:
        kind = part["type"]
        if part.get("builtin"):
            content.append({"type": f"server_{kind}"})
        elif kind == "tool_call":
            calls.append({"id": part.get("id"), "name": part["name"], "arguments": part.get("arguments")})
        elif kind == "tool_call_response":
            # The conventions say `response`, and Pydantic AI writes `result`.
            result = as_text(_captured(part, "response", "result"))
            results.append(
                {"role": "tool", "tool_call_id": part.get("id"), "name": part.get("name"), "content": result}
            )
        elif kind == "text":
            content.append({"type": "text", "text": _captured(part, "content")})
        elif kind in ("reasoning", "thinking"):
            content.append({"type": "reasoning", "text": part.get("content")})
        else:
            content.append({"type": kind})
    if results and not content and not calls:
        return results
    return [*results, {"role": message["role"], "content": content, "tool_calls": calls}]


def _captured(part: Fields, *names: str) -> Any:
    for name in names:
        if name in part:
            return part[name]
    raise InputError(_NO_CONTENT)


def _mapping(pairs: list[Fields]) -> dict[str, Any]:
    return {pair["key"]: _plain(pair.get("value") or {}) for pair in pairs}


def _plain(value: Fields) -> Any:
    """OTLP's `AnyValue`, whose one key names its type, as JSON."""
    if "kvlistValue" in value:
        return _mapping(value["kvlistValue"].get("values", ()))
    if "arrayValue" in value:
        return [_plain(item) for item in value["arrayValue"].get("values", ())]
    if "intValue" in value:
        return int(value["intValue"])
    return next(iter(value.values()), None)
