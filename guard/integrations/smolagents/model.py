"""A guard as a smolagents model."""

import ast
import copy
import math
import time
from collections.abc import Sequence
from typing import Any, Self

from smolagents import ChatMessage, FinalAnswerTool, MessageRole, Model, TokenUsage
from smolagents.models import ChatMessageToolCall, ChatMessageToolCallFunction

from guard.enforcement.arguments import json_defaults
from guard.enforcement.remote import awaited_case
from guard.errors import Held, InputError
from guard.evidence import Result
from guard.integrations.replies import Call, decided_calls
from guard.runtime.guard import Guard
from guard.strings import new_id

_ROLES = {MessageRole.TOOL_CALL: "assistant", MessageRole.TOOL_RESPONSE: "tool"}
_JSON_TYPES = {"string", "number", "integer", "boolean", "array", "object", "null"}


class GuardModel(Model):  # type: ignore[misc]
    """A smolagents model that gives what the policy releases, with the `Result` as the message's `raw`.

    Args:
        timeout: Seconds to wait for a reviewer; by default, for good. Then `Held` is raised and the case stays pending.
        options: Those of `Guard.chat`.
    """

    def __init__(self, guard: Guard, *, timeout: float | None = None, **options: Any) -> None:
        super().__init__(model_id=guard.model_name)
        self.guard, self.timeout, self.options = guard, timeout, options
        self._conversation_id: str | None = None

    def in_new_conversation(self) -> Self:
        """A copy for one run of a guarded agent."""
        model = copy.copy(self)
        model._conversation_id = new_id("run")
        return model

    def generate(
        self,
        messages: Sequence[ChatMessage | dict[str, Any]],
        stop_sequences: list[str] | None = None,
        response_format: dict[str, str] | None = None,
        tools_to_call_from: Sequence[Any] | None = None,
        **options: Any,
    ) -> ChatMessage:
        """Answer through the guard, and wait until nothing in the answer is held."""
        # Every step of an agent stops at this text.
        if self._conversation_id is None and "Calling tools:" in (stop_sequences or ()):
            raise InputError("This agent's tools have no gate. Use GuardedToolCallingAgent or GuardedCodeAgent.")
        if response_format is not None:
            raise InputError("GuardModel does not honour response_format. Turn use_structured_outputs_internally off.")
        tools = [_schema(tool) for tool in tools_to_call_from or () if not only_answers(tool)]
        request = {"conversation_id": self._conversation_id, "tools": tools, "stop": stop_sequences}
        first = self.guard.chat(_to_openai(messages), **request | self.options | options)
        result = self.decided(first)
        calls = [tool_call(call) for call in decided_calls(result, decided_calls(first)) if not call.refusal]
        usage = TokenUsage(first.evidence.response.prompt_tokens, first.evidence.response.completion_tokens)
        return ChatMessage(MessageRole.ASSISTANT, first.text or result.text, calls or None, result, usage)

    def decided(self, result: Result) -> Result:
        """Wait until nothing in `result` is held."""
        deadline = math.inf if self.timeout is None else time.monotonic() + self.timeout
        case = awaited_case(result)
        while case:
            text, result = result.text, self.guard.resume(case, timeout=deadline - time.monotonic())
            # Text with a credential is handed over only once, and later results may be without it.
            result = result.model_copy(update={"text": result.text or text})
            if awaited_case(result) == case and time.monotonic() >= deadline:
                raise Held(f"Nobody has decided case {case} yet. See: guard review show {case}", result, case)
            case = awaited_case(result)
        return result

    def parse_tool_calls(self, message: ChatMessage) -> ChatMessage:
        """Leave a message as it is. smolagents would look for a call in what the policy has seen only as text."""
        return message


def only_answers(tool: Any) -> bool:
    """The stock `final_answer` does nothing but end a run. One that replaces it is a tool like any other."""
    return type(tool) is FinalAnswerTool


def tool_call(call: Call) -> ChatMessageToolCall:
    """A released call in smolagents' form."""
    return ChatMessageToolCall(ChatMessageToolCallFunction(call.arguments, call.name), call.id, "function")


def _schema(tool: Any) -> dict[str, Any]:
    """smolagents' own version turns `any` into `string` and leaves out null, so valid calls would be refused."""
    properties, defaults = {}, json_defaults(getattr(tool, "forward", tool))
    for name, given in tool.inputs.items():
        types = [given["type"]] if isinstance(given["type"], str) else list(given["type"])
        types += ["null"] if given.get("nullable") and "null" not in types else []
        typed = {"type": types[0] if len(types) == 1 else types} if set(types) <= _JSON_TYPES else {}
        properties[name] = typed | {key: value for key, value in given.items() if key not in ("type", "nullable")}
        if name in defaults:
            properties[name]["default"] = defaults[name]
    required = [name for name, given in tool.inputs.items() if not given.get("nullable")]
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def _to_openai(messages: Sequence[ChatMessage | dict[str, Any]]) -> list[dict[str, Any]]:
    """smolagents' own conversion gives tool results the user's role, in which they would count as trusted."""
    turns: list[dict[str, Any]] = []
    calls: list[dict[str, Any]] = []
    for given in messages:
        message = ChatMessage.from_dict(given) if isinstance(given, dict) else given
        role = _ROLES.get(message.role) or MessageRole(message.role).value
        parts = message.content if isinstance(message.content, list) else [_text(message.content or "")]
        if role == "tool" and not calls:
            # An error about an answer that called nothing. It is no tool's result, but it can quote anything.
            role, parts = "user", [part | {"untrusted": True} for part in parts]
        if not turns or turns[-1]["role"] != role:
            turns += _replies_to(calls) if role == "tool" else [{"role": role, "content": []}]
        turn = turns[-1]
        if message.role == MessageRole.TOOL_CALL:
            calls = ast.literal_eval(parts[0]["text"].removeprefix("Calling tools:\n"))
            turn["tool_calls"] = [call for call in calls if not _is_code(call)]
        else:
            turn["content"] += [_text("\n"), *parts] if turn["content"] else parts
            calls = calls if role == "tool" else []
    return [turn for turn in turns if turn["content"] or turn.get("tool_calls")]


def _is_code(call: dict[str, Any]) -> bool:
    """A code agent's one call has no named arguments. It only repeats the code in its answer."""
    return not isinstance(call["function"]["arguments"], dict)


def _replies_to(calls: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A turn for each call, as endpoints require. The last is left empty for the results, which smolagents joins."""
    if _is_code(calls[-1]):
        return [{"role": "tool", "content": [], "name": calls[-1]["function"]["name"]}]
    turns = [{"role": "tool", "content": [_text("See the last result.")], "tool_call_id": call["id"]} for call in calls]
    return [*turns[:-1], turns[-1] | {"content": []}]


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
