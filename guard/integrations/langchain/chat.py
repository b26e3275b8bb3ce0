"""A guard as a LangChain chat model."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage, convert_to_openai_messages
from langchain_core.messages.tool import tool_call, tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableLambda, ensure_config
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, PrivateAttr

from guard.enforcement.remote import awaited_case
from guard.errors import InputError
from guard.evidence import Result
from guard.integrations.replies import Call, decided_calls
from guard.runtime.guard import Guard

_ANY = ("any", "required")
_TEXT_KEYS = {"type", "text", "id", "index", "untrusted", "annotations", "extras", "cache_control"}
_OWN_PARTS = ("tool_call", "tool_call_chunk", "invalid_tool_call", "tool_use", "reasoning", "thinking")
"""The parts of an assistant's message that are passed apart from its text."""


class ChatGuard(BaseChatModel):
    """A LangChain chat model whose messages hold only what the policy releases.

    `response_metadata["guard"]` says what was decided. A graph's `thread_id` is the conversation's id.

    Args:
        options: Those of `Guard.chat`, `max_tokens` and `parallel_tool_calls`. `bind` adds more.
    """

    _guard: Guard = PrivateAttr()
    _options: dict[str, Any] = PrivateAttr()

    def __init__(self, guard: Guard, **options: Any) -> None:
        # An answer from LangChain's cache would have no record, and would not have met the policy in force.
        super().__init__(cache=False)
        self._guard, self._options = guard, options

    @property
    def _llm_type(self) -> str:
        return "depthguard"

    def bind_tools(
        self,
        tools: Sequence[dict[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: str | None = None,
        strict: bool | None = None,
        **options: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Offer tools to the model.

        Args:
            tool_choice: `auto`, `none`, `any` (or `required`), or the name of the tool that must be called.
            strict: Close the schemas to other properties and hold decoding to them. A call that breaks one is blocked.
        """
        offered = (
            [] if tool_choice == "none" else [convert_to_openai_tool(tool, strict=strict or None) for tool in tools]
        )
        names = [tool["function"]["name"] for tool in offered]
        if tool_choice not in (None, "auto", "none", *names, *(_ANY if names else ())):
            raise InputError(f"tool_choice is {tool_choice!r}. Use auto, none, any or the name of a tool in tools.")
        forced = (
            {}
            if tool_choice in (None, "auto", "none")
            else {"tool_choice": "required" if tool_choice in _ANY else tool_choice}
        )
        return self.bind(tools=offered, **forced, **options)

    def with_structured_output(
        self, schema: dict[str, Any] | type, *, include_raw: bool = False, **options: Any
    ) -> Runnable[LanguageModelInput, Any]:
        """A model that answers with an object of `schema`: a pydantic class, a TypedDict or a JSON Schema.

        Args:
            include_raw: Give a dictionary of the `raw` message, the `parsed` object and any `parsing_error`.
            options: `method` is `json_schema`, `json_mode` or `function_calling`. By default it is the first, or the
                last if the policy names the schema as a tool, so that its rules apply. `strict` is as for OpenAI.
        """
        function = convert_to_openai_tool(schema, strict=options.pop("strict", None) or None)["function"]
        is_tool = function["name"] in self._guard.policy.tools
        method = options.pop("method", None) or ("function_calling" if is_tool else "json_schema")
        if method == "function_calling":
            return super().with_structured_output(schema, include_raw=include_raw, **options)
        if method not in ("json_schema", "json_mode"):
            raise InputError(f"method is {method!r}. Use json_schema, json_mode or function_calling.")
        model = schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None
        described = {"name": function["name"], "schema": function.get("parameters", {}), "strict": "strict" in function}
        if model and not described["strict"]:
            # LangChain's conversion empties a definition that refers to itself.
            described["schema"] = model.model_json_schema()
        response_format = {"type": "json_schema", "json_schema": described}
        bound = self.bind(
            response_format={"type": "json_object"} if method == "json_mode" else response_format, **options
        )
        return bound | RunnableLambda(partial(_structured, model=model, include_raw=include_raw))

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        return _chat_result(self._message(self._guard.chat(**self._request(messages, stop, options)), options))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        result = await self._guard.achat(**self._request(messages, stop, options))
        return _chat_result(self._message(result, options))

    def _stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **options: Any
    ) -> Iterator[ChatGenerationChunk]:
        with closing(self._guard.stream(**self._request(messages, stop, options))) as events:
            for event in events:
                if isinstance(event, str):
                    yield ChatGenerationChunk(message=AIMessageChunk(content=event))
                else:
                    yield ChatGenerationChunk(message=_last_chunk(event, self._message(event, options)))

    def _message(self, result: Result, options: dict[str, Any]) -> AIMessage:
        one_call = (self._options | options).get("parallel_tool_calls") is False
        return to_message(result, decided_calls(result), one_call=one_call)

    def _request(self, messages: list[BaseMessage], stop: list[str] | None, options: dict[str, Any]) -> dict[str, Any]:
        thread = ensure_config().get("configurable", {}).get("thread_id")
        request = {"conversation_id": thread, **_chat_options(self._options), **_chat_options(options)}
        if stop:
            request["stop"] = stop
        request["messages"] = [_to_openai(message) for message in messages]
        return request


def to_message(result: Result, calls: Sequence[Call], *, one_call: bool = False) -> AIMessage:
    """A result as LangChain's message. Refused calls are only noted in its metadata, so that no graph can run them.

    Args:
        calls: The result's released and refused calls.
        one_call: Refuse each call after the first, as `parallel_tool_calls=False` asks.
    """
    response, case = result.evidence.response, awaited_case(result)
    if one_call:
        refusal = "The call did not run: make one call at a time."
        calls = [*calls[:1], *(Call(call.id, call.name, refusal=call.refusal or refusal) for call in calls[1:])]
    released = [tool_call(name=call.name, args=call.arguments, id=call.id) for call in calls if not call.refusal]
    notice = f"Held for review as case {case}." if case else " ".join(call.refusal or "" for call in calls)
    is_notice = bool(notice.strip()) and not result.text and not released
    return AIMessage(
        content=notice if is_notice else result.text,
        tool_calls=released,
        additional_kwargs={"reasoning_content": result.reasoning} if result.reasoning else {},
        response_metadata={
            "model_name": result.evidence.provenance.model,
            "finish_reason": "content_filter"
            if result.decision.action in ("hold", "block")
            else response.finish_reason,
            "guard": {
                "record_id": result.id,
                "action": result.decision.action,
                "rules": [rule.model_dump() for rule in result.decision.rules],
                "awaiting": case,
                "is_notice": is_notice,
                "one_call": one_call,
                "calls": [{"id": call.id, "name": call.name, "refusal": call.refusal} for call in calls],
            },
        },
        usage_metadata={
            "input_tokens": response.prompt_tokens,
            "output_tokens": response.completion_tokens,
            "total_tokens": response.prompt_tokens + response.completion_tokens,
        },
    )


def _structured(message: AIMessage, model: type[BaseModel] | None, include_raw: bool) -> Any:
    """The object in an answer. One that was withheld or cut off is an error, never a part of an object."""
    parsed, problem = None, None
    try:
        parsed = model.model_validate_json(message.text) if model else json.loads(message.text)
    except ValueError as error:
        finish = message.response_metadata.get("finish_reason")
        causes = {"content_filter": message.text, "length": "The answer was cut off. Raise max_tokens."}
        problem = OutputParserException(causes.get(str(finish), error), llm_output=message.text)
    if include_raw:
        return {"raw": message, "parsed": parsed, "parsing_error": problem}
    if problem:
        raise problem
    return parsed


def _chat_options(options: dict[str, Any]) -> dict[str, Any]:
    """LangChain's usual options as those of `Guard.chat`."""
    renamed = {"max_tokens": "max_new_tokens", "max_completion_tokens": "max_new_tokens"}
    handled_here = ("parallel_tool_calls", "strict")
    return {renamed.get(name, name): value for name, value in options.items() if name not in handled_here}


def _chat_result(message: AIMessage) -> ChatResult:
    return ChatResult(generations=[ChatGeneration(message=message)])


def _last_chunk(result: Result, message: AIMessage) -> AIMessageChunk:
    """All of `message` but the text, which has been streamed."""
    return AIMessageChunk(
        content="" if result.text else message.content,
        tool_call_chunks=[
            tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=index)
            for index, call in enumerate(message.tool_calls)
        ],
        additional_kwargs=message.additional_kwargs,
        response_metadata=message.response_metadata,
        usage_metadata=message.usage_metadata,
        chunk_position="last",
    )


def _to_openai(message: BaseMessage) -> dict[str, Any]:
    """LangChain's own conversion joins a message's parts, which would drop their `untrusted` marks."""
    converted = convert_to_openai_messages(message.model_copy(update={"content": ""}))
    if isinstance(message, AIMessage) and _reasoning(message):
        converted["reasoning_content"] = _reasoning(message)
    if isinstance(message.content, str):
        return converted | {"content": message.content}
    parts = [_text(part) if isinstance(part, str) else part for part in message.content]
    if isinstance(message, AIMessage):
        parts = [part for part in parts if part.get("type") not in _OWN_PARTS]
    elif isinstance(message, ToolMessage):
        parts = [_result_part(part) for part in parts]
    return converted | {"content": [each for part in parts for each in (_text("\n"), part)][1:]}


def _reasoning(message: AIMessage) -> str:
    """Providers keep an assistant's thoughts beside its content, or in it under one of two names."""
    parts = [part for part in message.content if isinstance(part, dict)]
    thoughts = [message.additional_kwargs.get("reasoning_content")]
    thoughts += [part.get(part["type"]) for part in parts if part.get("type") in ("reasoning", "thinking")]
    return "\n\n".join(dict.fromkeys(thought for thought in thoughts if isinstance(thought, str)))


def _result_part(part: Any) -> Any:
    """LangChain takes any list of objects with a `type` such as `file` for content, although it may be plain data."""
    if part.get("type") == "text" and isinstance(part.get("text"), str) and part.keys() <= _TEXT_KEYS:
        return part
    return _text(json.dumps(part, ensure_ascii=False, default=str))


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
