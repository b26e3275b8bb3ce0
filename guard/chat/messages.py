"""Turning what a caller passes, a string or OpenAI-style messages, into a `Request`."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from guard.chat.tool_definitions import to_tool
from guard.enforcement.bounds import MAX_CHARACTERS
from guard.enforcement.plain_data import plain_json
from guard.errors import InputError
from guard.evidence import Message, Request, Span, Tool, ToolCall
from guard.strings import storable

Messages = str | Sequence[Mapping[str, Any]]
Tools = Sequence[Mapping[str, Any] | BaseModel | Callable[..., Any]]
Parsed = TypeVar("Parsed")

MAX_MESSAGES = 100_000
MAX_TOOLS = 10_000

_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
"""By the type of a content part, the key of its text."""
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")
"""OpenAI's, LangChain's, Anthropic's and Llama's."""


def to_request(
    messages: Messages,
    tools: Tools | None = None,
    metadata: Mapping[str, Any] | None = None,
    conversation_id: object = None,
    *,
    keep_unread: bool = False,
) -> Request:
    """Check what a caller passed, and make a record of it. A mistake raises `InputError`.

    Args:
        messages: A user's question, or messages in OpenAI's chat format, as dictionaries or an SDK's objects.
        tools: Definitions in OpenAI's, Anthropic's or MCP's format, or Python functions.
        metadata: Any data for rules and the log.
        conversation_id: Links the records of one conversation.
        keep_unread: Accept parts that are not text, such as images, and leave them out. `unread_parts` lists them.
    """
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if not isinstance(messages, Sequence) or not messages:
        raise InputError("There is nothing to answer. Pass a string, or a list of at least one message.")
    if not isinstance(metadata, Mapping | None):
        raise InputError("metadata must be a dictionary.")
    if isinstance(tools, Mapping | BaseModel) or not isinstance(tools, Iterable | None):
        raise InputError("tools must be a list, also when there is only one.")
    tools = list(tools or ())
    if len(messages) > MAX_MESSAGES or len(tools) > MAX_TOOLS:
        raise InputError(f"A request may have {MAX_MESSAGES:,} messages and {MAX_TOOLS:,} tools. Pass fewer.")
    offered = tuple(_parsed(f"Tool {index}", to_tool, tool) for index, tool in enumerate(tools))
    if len({tool.name for tool in offered}) < len(offered):
        raise InputError("Two tools have the same name. Give each its own.")
    to_message = partial(_message, keep_unread=keep_unread)
    return Request(
        messages=tuple(_parsed(f"Message {index}", to_message, message) for index, message in enumerate(messages)),
        tools=offered,
        metadata=plain_json(metadata or {}, "metadata"),
        conversation_id=None if conversation_id is None else plain_json(str(conversation_id), "conversation_id"),
    )


def unread_parts(message: Mapping[str, Any]) -> tuple[str, ...]:
    """The type of each part of a message that is not text, such as `image_url`, `input_audio` or `file`."""
    content = message.get("content")
    types = [_text(part["type"]) for part in content] if isinstance(content, list | tuple) else []
    unread = [kind for kind in types if kind not in _TEXT_KEYS and kind not in _REASONING_KEYS]
    return (*unread, *(key for key in ("audio", "images") if message.get(key)))


def call_fields(call: Any) -> tuple[Any, Any, Any]:
    """The id, name and arguments of a call in a message, as they were given. It may be an SDK's object."""
    call = _fields(call)
    function = _fields(call.get("function", call))
    # Engines send an empty string for a tool with no parameters.
    arguments: Any = next((function[key] for key in _ARGUMENT_KEYS if function.get(key)), {})
    return call.get("id"), function["name"], arguments


def tool_specs(tools: Sequence[Tool]) -> list[dict[str, Any]]:
    """The tools in OpenAI's format, as tokenizers take them."""
    return [{"type": "function", "function": tool.model_dump()} for tool in tools]


def untrusted_spans(message: Message, roles: Collection[str]) -> tuple[Span, ...]:
    """The untrusted text of a message, when all that `roles` say is untrusted."""
    spans = ((0, len(message.content)),) if message.role in roles else message.untrusted
    return tuple((start, end) for start, end in spans if message.content[start:end].strip())


def _parsed(what: str, parse: Callable[[Any], Parsed], value: Any) -> Parsed:
    try:
        return parse(_fields(value))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{what}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    except KeyError as error:
        raise InputError(f"{what} has no {error}.") from None
    except (TypeError, AttributeError):
        raise InputError(f"{what} is not in the OpenAI chat format.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what}: {error}") from None


def _fields(value: Any) -> Any:
    """An SDK's object as a dictionary, and anything else as it is."""
    return (
        value.model_dump(exclude_none=True) if not isinstance(value, dict) and isinstance(value, BaseModel) else value
    )


def _message(message: Mapping[str, Any], *, keep_unread: bool) -> Message:
    role = message["role"]
    # Clients leave it out of an assistant's turn that was empty or had only calls.
    if "content" not in message and (role != "assistant" or "text" in message):
        raise ValueError("it has no 'content'. Put its text under that key.")
    if message.get("function_call"):
        raise ValueError("it has a function_call, which OpenAI has retired. Put it under tool_calls.")
    parts = _parts(message)
    unread = unread_parts(message)
    if unread and not keep_unread:
        raise ValueError(f"only text can be read, not a part of type {unread[0]!r}.")

    content = ""
    untrusted = []
    for part in parts:
        if part["type"] in _TEXT_KEYS:
            start = len(content)
            content += _text(part[_TEXT_KEYS[part["type"]]])
            if part.get("untrusted") or message.get("untrusted"):
                untrusted.append((start, len(content)))
            _require_room(content)
    return Message(
        role="system" if role == "developer" else role,
        content=content,
        reasoning=_reasoning(message, parts) if role == "assistant" else "",
        unread=unread,
        untrusted=tuple(untrusted),
        tool_calls=tuple(_call(call) for call in message.get("tool_calls") or ()),
        tool_call_id=_label(message.get("tool_call_id")),
        name=_label(message.get("name")),
    )


def _parts(message: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    content = message.get("content")
    if content is None or isinstance(content, str):
        parts: list[Mapping[str, Any]] = [{"type": "text", "text": content or ""}]
    elif isinstance(content, list | tuple):
        parts = list(content)
    elif isinstance(content, Mapping | int | float):
        raise ValueError("content must be a string or a list of text parts. Pass data through json.dumps.")
    else:
        parts = [{"type": "text", "text": str(content)}]
    if message.get("refusal"):
        parts.append({"type": "refusal", "refusal": message["refusal"]})
    if message["role"] != "assistant" and any(part["type"] in _REASONING_KEYS for part in parts):
        raise ValueError("only an assistant's message can have reasoning.")
    return parts


def _reasoning(message: Mapping[str, Any], parts: Sequence[Mapping[str, Any]]) -> str:
    """Engines differ in the key that they use, and some send the same thoughts under two."""
    given = [message.get(key) for key in _REASONING_KEYS]
    given += [part.get(part["type"]) or part.get("text") for part in parts if part["type"] in _REASONING_KEYS]
    thoughts = []
    for thought in filter(None, given):
        # Mistral's API gives a list of text parts.
        pieces = [piece["text"] for piece in thought] if isinstance(thought, list) else [thought]
        thoughts.append("".join(map(_text, pieces)))
    return "\n\n".join(dict.fromkeys(thoughts))


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    _require_room(value)
    return storable(value)


def _require_room(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"it has more than {MAX_CHARACTERS:,} characters. Pass less, or a reference to it.")


def _label(value: Any) -> Any:
    """A name or an id, which may also be given as a UUID."""
    if value is None:
        return None
    return _text(value) if isinstance(value, str) else plain_json(value)


def _call(call: Any) -> ToolCall:
    call_id, name, arguments = call_fields(call)
    if isinstance(arguments, str):
        arguments = json.loads(_text(arguments))
    return ToolCall(id=_label(call_id) or "", name=_label(name), arguments=plain_json(arguments))
