"""Writing a conversation as the model's prompt text, so that no tool or tool result goes missing."""

import hashlib
import json
import re
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

from jinja2 import TemplateError

from guard.chat.messages import tool_specs
from guard.chat.tool_syntax import LLAMA, MISTRAL, TAGGED, Syntax, TokenizerSyntax
from guard.errors import InputError
from guard.evidence import Message, Request, Tool, ToolCall

Turn = dict[str, Any]

_TOOL_PROMPT = """You are an expert in composing functions. To do what the user asks, you may call these tools:
<tools>{tools}</tools>

To call tools, reply in exactly this format and write nothing else:
<tool_call>[{{"name": "tool_name", "arguments": {{"argument": "value"}}}}]</tool_call>
If no tool is needed, or a tool has already given the result, answer in plain text."""

_PROBE = Request(
    tools=(Tool(name="probe_tool", description="probe_purpose", parameters={"type": "object", "properties": {}}),),
    messages=(
        Message(role="user", content="probe_question"),
        Message(role="assistant", tool_calls=(ToolCall(id="1", name="probe_tool", arguments={"probe_key": "x"}),)),
        Message(role="tool", content="probe_result", tool_call_id="1"),
    ),
)


class Template:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.exists = bool(tokenizer.chat_template)
        self._own_syntax = self._native_syntax()
        self._takes_system = "probe_rule" in self._try([_turn("system", "probe_rule"), _turn("user", "x")])

    def render(self, request: Request, contents: Sequence[str], *, ask: bool = True) -> str:
        """The prompt, with `contents` in place of the messages' own. `ask` opens the assistant's turn."""
        try:
            return self._write(request, contents, ask, native=self.is_native(request))
        except (TemplateError, TypeError, ValueError) as error:
            raise InputError(f"The model's chat template refuses these messages: {error}") from None

    def is_native(self, request: Request) -> bool:
        """Whether the model's own template writes the tools. Llama's cannot hold two calls in one message."""
        parallel = any(len(message.tool_calls) > 1 for message in request.messages)
        return self._own_syntax is not None and not (parallel and self._own_syntax is LLAMA)

    def syntax(self, request: Request) -> Syntax | TokenizerSyntax:
        return self._own_syntax if self._own_syntax and self.is_native(request) else TAGGED

    def around_tool_name(self, request: Request) -> tuple[str, str]:
        """How an answer to `request` writes a call: all before the tool's name, and from there to the first key."""

        def render(answer: Message) -> str:
            probe = Request(tools=request.tools, messages=(_PROBE.messages[0], answer))
            return self._write(probe, [m.content for m in probe.messages], False, native=self.is_native(request))

        call, plain = render(_PROBE.messages[1]), render(Message(role="assistant", content="probe_answer"))
        start = len(commonprefix([call, plain]))  # noqa: RUF071
        if not (found := re.match("(.*?)probe_tool(.*?)probe_key", call[start:], re.DOTALL)):
            raise InputError("tool_choice cannot be honoured, since this model's template hides how a call begins.")
        return found[1], found[2]

    def write_answer(self, request: Request, message: Message) -> str:
        """An assistant message's text and calls as the template writes them, without the marks around the turn."""
        if not message.tool_calls:
            return message.content

        def render(answer: Message) -> str:
            probe = Request(tools=request.tools, messages=(_PROBE.messages[0], answer))
            native = self.is_native(request) and self.is_native(probe)
            return self._write(probe, [m.content for m in probe.messages], False, native=native)

        before, after = render(Message(role="assistant", content="probe_answer")).split("probe_answer")
        return render(message).removeprefix(before).removesuffix(after)

    def _write(self, request: Request, contents: Sequence[str], ask: bool, *, native: bool) -> str:
        if native:
            return self._apply(self._native_turns(request, contents), request.tools, ask)
        return self._apply(self._prompted_turns(request, contents), (), ask)

    def _native_syntax(self) -> Syntax | TokenizerSyntax | None:
        """The syntax of the model's template, if it writes tools, calls and results and its calls can be read."""
        text = self._try(self._native_turns(_PROBE, [m.content for m in _PROBE.messages]), _PROBE.tools)
        if not all(part in text for part in ("probe_purpose", "probe_key", "probe_result")):
            return None
        if "tool_calls" in (getattr(self._tokenizer, "response_template", None) or {}).get("fields", {}):
            return TokenizerSyntax(self._tokenizer)
        call = text[text.rindex("probe_question") :]
        # Other families use the same tags around other markup, so the tags alone prove nothing.
        if [parsed.name for parsed in TAGGED.parse(call, _PROBE.tools, "")[1]] == ["probe_tool"]:
            return TAGGED
        if MISTRAL.opener in call:
            return MISTRAL
        return LLAMA if '"parameters": {"probe_key"' in call else None

    def _try(self, turns: list[Turn], tools: Sequence[Tool] = ()) -> str:
        try:
            return self._apply(turns, tools, True)
        except (TemplateError, TypeError, ValueError):
            return ""

    def _apply(self, turns: list[Turn], tools: Sequence[Tool], ask: bool) -> str:
        if self.exists:
            text: str = self._tokenizer.apply_chat_template(
                turns, tools=tool_specs(tools) or None, add_generation_prompt=ask, tokenize=False
            )
            return text
        # A base model continues a lone prompt as it stands.
        if [turn["role"] for turn in turns] == ["user"]:
            return str(turns[0]["content"])
        return "".join(f"{turn['role'].title()}: {turn['content']}\n\n" for turn in turns) + "Assistant:" * ask

    @staticmethod
    def _native_turns(request: Request, contents: Sequence[str]) -> list[Turn]:
        names = {call.id: call.name for message in request.messages for call in message.tool_calls}
        turns = []
        for message, content in zip(request.messages, contents, strict=True):
            turn = _turn(message.role, content)
            if message.tool_calls:
                turn["tool_calls"] = [
                    {"id": _short_id(call.id), "type": "function", "function": _function(call)}
                    for call in message.tool_calls
                ]
            if message.role == "tool":
                turn["tool_call_id"] = _short_id(message.tool_call_id or "")
            if name := message.name or names.get(message.tool_call_id or ""):
                turn["name"] = name
            turns.append(turn)
        return turns

    def _prompted_turns(self, request: Request, contents: Sequence[str]) -> list[Turn]:
        """Plain turns that spell out the tools, calls and results."""
        turns: list[Turn] = []
        joins_next = False

        def add(role: str, content: str, *, ours: bool = False) -> None:
            # What is rewritten here joins a neighbour of its role, since many templates insist that roles alternate.
            nonlocal joins_next
            if role == "system" and not self._takes_system:
                role, ours = "user", True
            if turns and turns[-1]["role"] == role and (ours or joins_next):
                turns[-1]["content"] += f"\n\n{content}"
            else:
                turns.append(_turn(role, content))
            joins_next = ours

        if request.tools:
            listed = json.dumps([tool.model_dump() for tool in request.tools], ensure_ascii=False)
            add("system", _TOOL_PROMPT.format(tools=listed), ours=True)
        for message, content in zip(request.messages, contents, strict=True):
            if message.role == "tool":
                add("user", f"<tool_response>\n{content}\n</tool_response>", ours=True)
            elif message.tool_calls:
                calls = json.dumps([_function(call) for call in message.tool_calls], ensure_ascii=False)
                add(message.role, f"{content}<tool_call>{calls}</tool_call>")
            else:
                add(message.role, content)
        return turns


def _turn(role: str, content: str) -> Turn:
    return {"role": role, "content": content}


def _function(call: ToolCall) -> dict[str, Any]:
    return {"name": call.name, "arguments": call.arguments}


def _short_id(call_id: str) -> str:
    """Mistral's templates refuse any id that is not nine letters and digits."""
    return call_id if len(call_id) == 9 and call_id.isalnum() else hashlib.sha256(call_id.encode()).hexdigest()[:9]
