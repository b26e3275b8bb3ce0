"""Turning what a caller passes, a string or OpenAI-style messages, into a `Request`."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from transformers.utils import get_json_schema

from guard.enforcement.bounds import require_bounded
from guard.errors import InputError
from guard.evidence import Message, Request, Span, Tool, ToolCall
from guard.strings import storable

Messages = str | Sequence[Mapping[str, Any]]
Tools = Sequence[Mapping[str, Any] | Callable[..., Any]]

MAX_MESSAGES = 100_000
MAX_TOOLS = 10_000


def plain_json(value: Any, what: str = "it") -> Any:
    """`value` as JSON data. Anything else in it, such as a UUID or a NaN, becomes its text."""
    require_bounded(value, what)
    return _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {storable(str(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, int) or (isinstance(value, float) and value - value == 0):
        return value
    return storable(str(value))


def to_request(
    messages: Messages,
    tools: Tools | None = None,
    metadata: Mapping[str, Any] | None = None,
    conversation_id: object = None,
) -> Request:
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if not isinstance(messages, Sequence) or not messages:
        raise InputError("There is nothing to answer. Pass a string, or a list of at least one message.")
    if not isinstance(metadata, Mapping | None):
        raise InputError("metadata must be a dictionary.")
    if isinstance(tools, Mapping) or not isinstance(tools, Iterable | None):
        raise InputError("tools must be a list, also when there is only one.")
    tools = list(tools or ())
    if len(messages) > MAX_MESSAGES or len(tools) > MAX_TOOLS:
        raise InputError(f"A request may have {MAX_MESSAGES:,} messages and {MAX_TOOLS:,} tools. Pass fewer.")
    offered = tuple(_parsed(f"Tool {index}", _tool, tool) for index, tool in enumerate(tools))
    if len({tool.name for tool in offered}) < len(offered):
        raise InputError("Two tools have the same name. Give each its own.")
    return Request(
        messages=tuple(_parsed(f"Message {index}", _message, message) for index, message in enumerate(messages)),
        tools=offered,
        metadata=plain_json(metadata or {}, "metadata"),
        conversation_id=None if conversation_id is None else plain_json(str(conversation_id), "conversation_id"),
    )


def tool_specs(tools: Sequence[Tool]) -> list[dict[str, Any]]:
    """The tools in OpenAI's format, as tokenizers take them."""
    return [{"type": "function", "function": tool.model_dump()} for tool in tools]


def untrusted_spans(message: Message, roles: Collection[str]) -> tuple[Span, ...]:
    """The untrusted text of a message, when all that `roles` say is untrusted."""
    spans = ((0, len(message.content)),) if message.role in roles else message.untrusted
    return tuple((start, end) for start, end in spans if message.content[start:end].strip())


def _parsed(what: str, parse: Callable[[Any], Any], value: Any) -> Any:
    try:
        return parse(value.model_dump(exclude_none=True) if isinstance(value, BaseModel) else value)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{what}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    except KeyError as error:
        raise InputError(f"{what} has no {error}.") from None
    except (TypeError, AttributeError):
        raise InputError(f"{what} is not in the OpenAI chat format.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what}: {error}") from None


def _tool(tool: Any) -> Tool:
    if callable(tool):
        try:
            tool = get_json_schema(tool)
        except Exception as error:  # Its two exception types derive from Exception alone.
            raise ValueError(f"{error}. Add type hints and a docstring with Args, or pass a JSON Schema.") from None
    spec = plain_json(tool.get("function", tool))
    # Anthropic's and MCP's names. To pass over one would leave the tool with no schema, and any arguments valid.
    if "parameters" not in spec and (other := spec.keys() & {"input_schema", "inputSchema"}):
        raise ValueError(f"its schema is under {min(other)!r}. Call it 'parameters', as OpenAI's format does.")
    return Tool(name=spec["name"], description=spec.get("description") or "", parameters=spec.get("parameters") or {})


def _message(given: Mapping[str, Any]) -> Message:
    message = plain_json({**given})
    role, content = message["role"], message.get("content")
    # Clients leave it out of an assistant's turn that was empty or had only calls.
    if "content" not in message and (role != "assistant" or "text" in message):
        raise ValueError("it has no 'content'. Put its text under that key.")
    if isinstance(content, dict) or (content is not None and not isinstance(content, str | list)):
        raise ValueError("content must be a string or a list of text parts. Pass data through json.dumps.")
    text, untrusted = "", []
    for part in content if isinstance(content, list) else [{**message, "type": "text", "text": content or ""}]:
        if part["type"] != "text":
            raise ValueError(f"only text can be read, not a part of type {part['type']!r}.")
        if part.get("untrusted") or message.get("untrusted"):
            untrusted.append((len(text), len(text) + len(part["text"])))
        text += part["text"]
    return Message(
        role="system" if role == "developer" else role,
        content=text,
        untrusted=tuple(untrusted),
        tool_calls=tuple(_call(call) for call in message.get("tool_calls") or ()),
        tool_call_id=message.get("tool_call_id"),
        name=message.get("name"),
    )


def _call(call: Mapping[str, Any]) -> ToolCall:
    function = call.get("function", call)
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        arguments = plain_json(json.loads(arguments))
    return ToolCall(id=call.get("id") or "", name=function["name"], arguments=arguments)
