"""Turning the arguments of `chat` and its relatives into a `Query`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from guard.chat.messages import Messages, Tools, to_request
from guard.enforcement.plain_data import plain_json
from guard.engines.engine import Query
from guard.errors import InputError

ToolChoice = str | Mapping[str, Any]

_UNGUARDABLE = {
    "has the engine run tools that the policy never sees": (
        "compound_custom",
        "enable_search",
        "mcp_servers",
        "plugins",
        "search_parameters",
        "web_search_options",
    ),
    "gives the model text that the policy never sees": (
        "chat_template",
        "documents",
        "messages",
        "prompt",
        "system",
        "tools",
    ),
    "asks for an answer that the policy cannot read": ("audio", "modalities"),
    "is retired in favour of tools and tool_choice": ("function_call", "functions"),
}
"""The options that never pass through to an engine, by the reason."""


def to_query(
    messages: Messages,
    untrusted_roles: Collection[str],
    *,
    keep_unread: bool = False,
    tools: Tools | None = None,
    tool_choice: ToolChoice | None = None,
    parallel_tool_calls: bool | None = None,
    response_format: Mapping[str, Any] | type[BaseModel] | None = None,
    metadata: Mapping[str, Any] | None = None,
    conversation_id: object = None,
    max_new_tokens: int | None = None,
    stop: str | Sequence[str] | None = None,
    enable_thinking: bool | None = None,
    chat_template_kwargs: Mapping[str, Any] | None = None,
    **options: Any,
) -> Query:
    """Check a caller's arguments, which `Guard.chat` describes.

    Args:
        keep_unread: Accept parts that are not text, such as images, for an engine that is sent the messages as given.
        options: Left to the engine.
    """
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    # Under `none` no tool is offered, so a call that the model writes anyway is never released.
    tools = None if tool_choice == "none" else list(tools) if isinstance(tools, Iterator) else tools
    request = to_request(messages, tools, metadata, conversation_id, keep_unread=keep_unread)
    if isinstance(tool_choice, Mapping) and tool_choice.get("type") == "allowed_tools":
        # In the same way, only the allowed tools are offered.
        tool_choice, allowed = _allowed_tools(tool_choice, [tool.name for tool in request.tools])
        tools = [given for given, tool in zip(tools or (), request.tools, strict=True) if tool.name in allowed]
        request = request.model_copy(update={"tools": tuple(tool for tool in request.tools if tool.name in allowed)})
    if max_new_tokens is not None and (type(max_new_tokens) is not int or max_new_tokens < 1):
        raise InputError(f"max_new_tokens must be a whole number of at least 1, not {max_new_tokens!r}.")
    stops = (stop,) if isinstance(stop, str) and stop else tuple(stop or ())
    if not all(isinstance(text, str) and text for text in stops):
        raise InputError("stop must be a string or a list of strings, none of them empty.")
    if not isinstance(chat_template_kwargs, Mapping | None):
        raise InputError("chat_template_kwargs must be a dictionary.")
    template_options = dict(chat_template_kwargs or {})
    if enable_thinking is not None:
        template_options["enable_thinking"] = enable_thinking
    require_guardable(options)
    require_guardable(template_options)
    must_call = _must_call(tool_choice, [tool.name for tool in request.tools])
    return Query(
        request,
        messages,
        list(tools or ()),
        untrusted_roles,
        max_new_tokens,
        stops,
        must_call,
        template_options,
        options,
        response_format=_response_format(response_format),
        parallel_tool_calls=parallel_tool_calls is not False,
    )


def require_guardable(options: Mapping[str, Any]) -> None:
    """Raise `InputError` for an option with which an engine would get text or a call past the policy."""
    # Some proxies merge `extra_body` into the request, and an engine written in Go ignores the case of a key.
    nested = options.get("extra_body")
    given = {str(name).casefold() for name in (*options, *(nested if isinstance(nested, Mapping) else ()))}
    for reason, names in _UNGUARDABLE.items():
        for name in names:
            if name in given:
                raise InputError(f"{name} {reason}. Leave it out.")


def _response_format(given: Any) -> Mapping[str, Any] | None:
    if isinstance(given, type) and issubclass(given, BaseModel):
        given = {"type": "json_schema", "json_schema": {"name": given.__name__, "schema": given.model_json_schema()}}
    kind = given.get("type") if isinstance(given, Mapping) else None
    if given is None or kind == "text":
        return None
    if kind not in ("json_object", "json_schema"):
        raise InputError("response_format must be a dictionary whose type is text, json_object or json_schema.")
    described = given.get("json_schema")
    if kind == "json_schema" and not (isinstance(described, Mapping) and isinstance(described.get("schema"), Mapping)):
        raise InputError('A response_format of type json_schema needs "json_schema": {"name": ..., "schema": {...}}.')
    checked: Mapping[str, Any] = plain_json(given, "response_format")
    return checked


def _allowed_tools(choice: Mapping[str, Any], offered: list[str]) -> tuple[str, list[str]]:
    """The mode of a `tool_choice` of type `allowed_tools`, and the names that it lists."""
    try:
        mode = choice["allowed_tools"]["mode"]
        names = [tool["function"]["name"] for tool in choice["allowed_tools"]["tools"]]
    except (KeyError, TypeError):
        mode, names = None, []
    if mode not in ("auto", "required"):
        raise InputError("tool_choice's allowed_tools needs a mode, auto or required, and a list of function tools.")
    if not all(name in offered for name in names):
        raise InputError("tool_choice allows a tool that is not in tools. Offer it, or leave it out.")
    return mode, names


def _must_call(choice: ToolChoice | None, offered: list[str]) -> tuple[str, ...]:
    if choice in (None, "auto", "none"):
        return ()
    function = choice.get("function") if isinstance(choice, Mapping) else {"name": choice}
    name = function.get("name") if isinstance(function, Mapping) else None
    wanted = offered if choice == "required" else [each for each in offered if each == name]
    if not wanted:
        raise InputError("tool_choice asks for a tool that is not in tools. Offer it, or use auto.")
    return tuple(wanted)
