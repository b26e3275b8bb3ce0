"""Writing a query as the body of a chat completion request."""

import json
import re
from collections.abc import Mapping
from typing import Any

from guard.chat.messages import tool_specs
from guard.enforcement.plain_data import plain_json
from guard.engines.engine import Query
from guard.errors import InputError
from guard.evidence import Message

_OUR_CALL_ID = re.compile(r"call_[0-9a-f]{11}([0-9a-f]{9})")
_SET_HERE = ("model", "messages", "n", "stream", "stream_options", "functions", "function_call")
_MESSAGE_KEYS = ("role", "content", "tool_calls", "tool_call_id", "name", "reasoning", "images")


def request_body(query: Query, model: str, *, stream: bool) -> dict[str, Any]:
    """The JSON for `/chat/completions`, with the query's own options as they are."""
    for name in query.options:
        if name.casefold() in _SET_HERE:
            raise InputError(f"The guard sets {name} itself, or does not support it. Leave it out.")
    body = {**plain_json(query.options, "The options"), "model": model}
    body["messages"] = [_forwarded(*pair) for pair in zip(query.messages, query.request.messages, strict=True)]
    optional = {
        "tools": _tools(query),
        "tool_choice": _tool_choice(query),
        "max_tokens": query.max_new_tokens,
        "stop": query.stop,
        "response_format": query.response_format,
        "chat_template_kwargs": query.template_options,
    }
    body |= {name: plain_json(value, name) for name, value in optional.items() if value}
    if query.tools and not query.parallel_tool_calls:
        body["parallel_tool_calls"] = False
    if stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return body


def _forwarded(given: Any, parsed: Message) -> dict[str, Any]:
    """A message without the guard's own marks, and with calls in the form that every engine takes."""
    message: dict[str, Any] = plain_json(given.model_dump(exclude_none=True) if hasattr(given, "model_dump") else given)
    for key in message:
        if key not in _MESSAGE_KEYS and key.casefold() in _MESSAGE_KEYS:
            raise InputError(f"Some engines read a message's {key!r} as {key.casefold()!r}. Write it in lower case.")
    if parsed.role == "tool" and not parsed.tool_call_id:
        # What a code agent observed answers no call, and endpoints refuse such a tool message.
        message = {"role": "user", "content": message.get("content")}
    parts = message["content"] if isinstance(message.get("content"), list) else []
    for marked in (message, *parts):
        marked.pop("untrusted", None)
    if parsed.tool_call_id:
        message["tool_call_id"] = _short_id(parsed.tool_call_id)
    for position, call in enumerate(parsed.tool_calls):
        written = message["tool_calls"][position]
        if not _is_in_wire_format(written):
            function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
            written = {"function": function}
        message["tool_calls"][position] = {**written, "id": _short_id(call.id), "type": "function"}
    return message


def _is_in_wire_format(call: Any) -> bool:
    """A Python caller may also give an SDK's object, a flat dictionary, or arguments that are parsed already."""
    return isinstance(call, dict) and isinstance(call.get("function", {}).get("arguments"), str)


def _short_id(call_id: str) -> str:
    """Mistral's templates refuse any id that is not nine letters and digits."""
    ours = _OUR_CALL_ID.fullmatch(call_id)
    return ours[1] if ours else call_id


def _tools(query: Query) -> list[Any]:
    """Those in OpenAI's format go as they came, with keys such as `strict`."""
    pairs = zip(query.tools, query.request.tools, strict=True)
    return [
        given if isinstance(given, Mapping) and "function" in given else tool_specs([own])[0] for given, own in pairs
    ]


def _tool_choice(query: Query) -> Any:
    """Engines that cannot force a named tool can often force the only one."""
    if not query.must_call:
        return None
    if len(query.must_call) == len(query.request.tools):
        return "required"
    return {"type": "function", "function": {"name": query.must_call[0]}}
