"""Running a tokenizer's chat template on turns, the dictionaries that templates take."""

import hashlib
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import TemplateError

from guard.chat.messages import tool_specs
from guard.enforcement.plain_data import plain_json
from guard.errors import InputError, ModelError
from guard.evidence import Tool, ToolCall

ChatTurn = dict[str, Any]
TemplateOptions = Mapping[str, Any]

TEMPLATE_ERRORS = (TemplateError, TypeError, ValueError, LookupError, AttributeError)
"""What a template raises when it refuses a conversation, or trips over one."""


def chat_turn(role: str, content: str, reasoning: str = "") -> ChatTurn:
    """A turn, with any reasoning under each of the names that templates look for."""
    thoughts = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), reasoning) if reasoning else {}
    return {"role": role, "content": content, **thoughts}


def call_entry(call: ToolCall) -> dict[str, Any]:
    """A call as it stands in a turn's `tool_calls`."""
    return {"id": short_id(call.id), "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def short_id(call_id: str) -> str:
    """An id of nine letters and digits. Mistral's templates refuse any other."""
    return call_id if len(call_id) == 9 and call_id.isalnum() else hashlib.sha256(call_id.encode()).hexdigest()[:9]


class Renderer:
    """A tokenizer's chat template, or plain `Role: text` paragraphs for a model that has none.

    Raises `ModelError` for a template that cannot write even one question.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        template = tokenizer.chat_template or ""
        self.source: str = "\n".join(template.values()) if isinstance(template, dict) else template
        """The template's own code. It is empty for a base model."""
        self._wants_parts = False
        question = [chat_turn("user", "probe_question")]
        if "probe_question" in self.attempt(question):
            return
        # The templates of some models that also see images take content only as a list of parts.
        self._wants_parts = True
        if "probe_question" not in self.attempt(question):
            raise ModelError("The model's chat template cannot write a user's message. Set tokenizer.chat_template.")

    def render(
        self,
        turns: list[ChatTurn],
        tools: Sequence[Tool] = (),
        ask: bool = True,
        options: TemplateOptions | None = None,
    ) -> str:
        """The prompt's text. `ask` opens the assistant's turn. It may raise any of `TEMPLATE_ERRORS`."""
        if not self.source:
            return _paragraphs(turns, ask)
        if self._wants_parts:
            turns = [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in turns]
        text: str = self._tokenizer.apply_chat_template(
            turns, tools=tool_specs(tools) or None, add_generation_prompt=ask, tokenize=False, **(options or {})
        )
        return text

    def attempt(
        self,
        turns: list[ChatTurn],
        tools: Sequence[Tool] = (),
        ask: bool = True,
        options: TemplateOptions | None = None,
    ) -> str:
        """Like `render`, but the text is empty if the template refuses."""
        try:
            return self.render(turns, tools, ask, options)
        except TEMPLATE_ERRORS:
            return ""

    def checked_options(self, options: TemplateOptions | None) -> dict[str, Any]:
        """A caller's template variables. None of them may replace the template, or add text that no record holds."""
        if options is None:
            return {}
        if not isinstance(options, Mapping):
            raise InputError("chat_template_kwargs must be a dictionary.")
        checked: dict[str, Any] = plain_json(options, "chat_template_kwargs")
        parameters = inspect.signature(self._tokenizer.apply_chat_template).parameters
        reserved = checked.keys() & {"self", "messages", "conversations", *parameters}
        if reserved:
            raise InputError(f"chat_template_kwargs cannot set {min(reserved)!r}. Leave it out.")
        if "enable_thinking" in checked and "enable_thinking" not in self.source:
            # The name of the same switch in DeepSeek V3.1 and Granite 3.
            checked.setdefault("thinking", checked["enable_thinking"])
        return checked


def _paragraphs(turns: list[ChatTurn], ask: bool) -> str:
    if [turn["role"] for turn in turns] == ["user"]:
        # A base model continues a lone prompt as it stands.
        return str(turns[0]["content"])
    written = "".join(f"{turn['role'].title()}: {turn['content']}\n\n" for turn in turns)
    return written + "Assistant:" if ask else written
