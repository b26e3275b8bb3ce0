"""An OpenAI-style assistant message, from an endpoint or a caller, as a `Response`."""

import json
from collections.abc import Mapping
from typing import Any

from guard.chat.messages import call_fields, to_request
from guard.enforcement.answer_syntax.answers import AnswerSyntax
from guard.enforcement.answer_syntax.tool_syntax import malformed_call, new_call
from guard.errors import InputError
from guard.evidence import FinishReason, Response, ToolCall
from guard.strings import storable

_SYNTAX = AnswerSyntax()
_REASONING_OPENERS = tuple(known.opener for known in _SYNTAX.reasoning_formats)


def response_of(message: Any, finish: FinishReason = "stop") -> Response:
    """Its calls get ids of the guard's, and one whose arguments are no JSON object is malformed.

    Nobody knows what the model really wrote, so `raw` lays out the reasoning, the text and the calls between tags.
    """
    fields = message.model_dump(exclude_none=True) if hasattr(message, "model_dump") else message
    # A whole completion has none of these keys, and would pass for an empty answer.
    is_message = isinstance(fields, Mapping) and fields.keys() & {"role", "content", "tool_calls"}
    if not is_message or fields.get("role", "assistant") != "assistant":
        raise InputError("The answer must be a string or an assistant message, such as completion.choices[0].message.")
    if fields.get("function_call"):
        raise InputError("The answer has a function_call, which OpenAI has retired. Put it under tool_calls.")
    given_calls = fields.get("tool_calls") or []
    if not isinstance(given_calls, list | tuple):
        raise InputError("The answer's tool_calls must be a list.")
    (parsed,) = to_request([{**fields, "role": "assistant", "tool_calls": None}]).messages

    reasoning, text = parsed.reasoning, parsed.content
    # An engine with no reasoning parser leaves the block at the start of the content.
    if text.lstrip().startswith(_REASONING_OPENERS):
        parts = _SYNTAX.parse(text, calls=False, cut_off=finish != "stop")
        reasoning, text = reasoning + parts.reasoning, parts.text

    raw = f"<think>{reasoning}</think>" if reasoning else ""
    reasoning_span = (0, len(raw)) if raw else None
    raw += text
    calls = []
    for given in given_calls:
        call, written = _call(given, len(raw))
        calls.append(call)
        raw += written
    return Response(
        text=text,
        reasoning=reasoning,
        reasoning_span=reasoning_span,
        raw=raw,
        tool_calls=tuple(calls),
        finish_reason="tool_calls" if calls and finish == "stop" else finish,
    )


def _call(given: Any, start: int) -> tuple[ToolCall, str]:
    """The call, and its text for `raw`, in which it stands at `start`."""
    try:
        _, name, arguments = call_fields(given)
        call = new_call(name, arguments, (start, start))
        body = json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False)
    except (ValueError, RecursionError, AttributeError, KeyError) as error:
        call = malformed_call(getattr(error, "msg", "it is not a name with an object of arguments"), (start, start))
        body = storable(json.dumps(given, ensure_ascii=False, default=str))
    written = f"<tool_call>{body}</tool_call>"
    return call.model_copy(update={"span": (start, start + len(written))}), written
