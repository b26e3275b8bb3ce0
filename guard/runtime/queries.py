"""Turning the arguments of `chat` and its relatives into a `Query`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from guard.chat.messages import Messages, Tools, to_request
from guard.engines.engine import Query
from guard.errors import InputError

ToolChoice = str | Mapping[str, Any]


def to_query(
    messages: Messages,
    untrusted_roles: Collection[str],
    *,
    tools: Tools | None = None,
    tool_choice: ToolChoice | None = None,
    metadata: Mapping[str, Any] | None = None,
    conversation_id: object = None,
    max_new_tokens: int | None = None,
    stop: str | Sequence[str] | None = None,
    enable_thinking: bool | None = None,
    chat_template_kwargs: Mapping[str, Any] | None = None,
    **options: Any,
) -> Query:
    """Check a caller's arguments. `Guard.chat` describes them; `options` are left to the engine."""
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    # Under `none` no tool is offered, so a call that the model writes anyway is never released.
    tools = None if tool_choice == "none" else list(tools) if isinstance(tools, Iterator) else tools
    request = to_request(messages, tools, metadata, conversation_id)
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
    )


def _must_call(choice: ToolChoice | None, offered: list[str]) -> tuple[str, ...]:
    if choice in (None, "auto", "none"):
        return ()
    function = choice.get("function") if isinstance(choice, Mapping) else {"name": choice}
    name = function.get("name") if isinstance(function, Mapping) else None
    wanted = offered if choice == "required" else [each for each in offered if each == name]
    if not wanted:
        raise InputError("tool_choice asks for a tool that is not in tools. Offer it, or use auto.")
    return tuple(wanted)
