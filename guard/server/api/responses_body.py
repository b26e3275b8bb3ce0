"""A request to `/v1/responses`, and the chat request that means the same."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from guard.chat.response_items import add_item, item_type
from guard.server.api.bodies import ChatBody, ClientBody, Count, validated
from guard.server.api.refusals import Refusal
from guard.server.api.replies import Json

_NO_HISTORY = "This server keeps no history to continue from. Send the whole conversation in input."
_REFUSED = {
    "previous_response_id": _NO_HISTORY,
    "conversation": _NO_HISTORY,
    "context_management": "This server never shortens a conversation. Leave it out.",
    "background": "To come back for a held reply, fetch /v1/reviews/ID.",
    "prompt": "This server stores no prompts. Send the text in instructions.",
    "top_logprobs": "Use /v1/chat/completions for log-probabilities.",
}
_CHAT_ONLY = ("messages", "n", "logprobs", "max_tokens", "max_completion_tokens", "response_format")


class ReasoningOptions(ClientBody):
    """The `reasoning` of a request. The reasoning itself is returned, so no option for a summary is read."""

    model_config = ConfigDict(extra="ignore")

    effort: str | None = None


class TextOptions(ClientBody):
    """The `text` of a request."""

    format: Json | None = None
    verbosity: str | None = None


class ResponsesBody(BaseModel):
    """A request to `/v1/responses`. A parameter that is not a field here is treated as in a chat request."""

    model_config = ConfigDict(extra="allow", strict=True)

    input: str | list[Json]
    instructions: str | None = None
    tools: list[Json] = []
    tool_choice: Literal["auto", "none", "required"] | Json = "auto"
    max_output_tokens: Count | None = None
    reasoning: ReasoningOptions = ReasoningOptions()
    text: TextOptions = TextOptions()
    include: list[str] = []
    # These four change nothing here: they are about hosted tools, and about what a provider stores, pads and cuts.
    max_tool_calls: Annotated[int, Field(ge=0)] | None = None
    store: bool = True
    stream_options: Json = {}
    truncation: Literal["auto", "disabled"] = "disabled"

    def as_chat(self) -> ChatBody:
        """The same request for chat completions. What has no counterpart there is refused."""
        extra = dict(self.model_extra or {})
        for name, advice in _REFUSED.items():
            if extra.pop(name, None):
                raise _unsupported(name, f"{name} is not supported. {advice}")
        for name in _CHAT_ONLY:
            if name in extra:
                raise _unsupported(name, f"{name} is a parameter of /v1/chat/completions. Leave it out.")
        if "message.output_text.logprobs" in self.include:
            raise _unsupported("include", _REFUSED["top_logprobs"])
        translated = {
            "messages": self._messages(),
            "tools": [_tool(tool, "tools") for tool in self.tools],
            "tool_choice": _tool_choice(self.tool_choice),
            "max_tokens": self.max_output_tokens,
            "reasoning_effort": self.reasoning.effort,
            "response_format": _response_format(self.text.format),
            "verbosity": self.text.verbosity,
        }
        return validated(ChatBody, extra | {name: value for name, value in translated.items() if value is not None})

    def _messages(self) -> list[Json]:
        messages = [{"role": "system", "content": self.instructions}] if self.instructions else []
        items = [{"role": "user", "content": self.input}] if isinstance(self.input, str) else self.input
        for index, item in enumerate(items):
            _require_supported(item)
            try:
                add_item(messages, item)
            except KeyError as error:
                raise Refusal(400, "invalid_value", f"input[{index}] has no {error}.", "input") from None
            except (TypeError, AttributeError):
                raise Refusal(400, "invalid_value", f"input[{index}] is not in OpenAI's format.", "input") from None
        return messages


def _require_supported(item: Json) -> None:
    kind = item_type(item)
    if kind not in ("message", "reasoning", "function_call", "function_call_output"):
        advice = _NO_HISTORY if kind == "item_reference" else "Only function tools can be guarded."
        raise _unsupported("input", f"An input item of type {kind!r:.50} is not supported. {advice}")


def _tool(tool: Any, parameter: str) -> Json:
    kind = tool.get("type") if isinstance(tool, dict) else None
    if kind is None and isinstance(tool, dict) and "inputSchema" in tool:
        # An MCP definition, which chat completions take as it is.
        return tool
    if kind != "function":
        reason = "Only function tools are, since the policy must see each call before it runs."
        raise _unsupported(parameter, f"A tool of type {kind!r:.50} is not supported. {reason}")
    function = {name: tool[name] for name in ("name", "description", "parameters", "strict") if tool.get(name)}
    return {"type": "function", "function": function}


def _tool_choice(choice: str | Json) -> str | Json:
    if isinstance(choice, str):
        return choice
    if choice.get("type") == "allowed_tools" and isinstance(choice.get("tools"), list):
        tools = [_tool(tool, "tool_choice") for tool in choice["tools"]]
        return {"type": "allowed_tools", "allowed_tools": {"mode": choice.get("mode"), "tools": tools}}
    return _tool(choice, "tool_choice")


def _response_format(given: Json | None) -> Json | None:
    if given is None or given.get("type") != "json_schema":
        return given
    described = {name: value for name, value in given.items() if name != "type" and value is not None}
    return {"type": "json_schema", "json_schema": described}


def _unsupported(parameter: str, message: str) -> Refusal:
    return Refusal(400, "unsupported_parameter", message, parameter)
