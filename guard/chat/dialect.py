"""What one model's chat template can do, found by having it write samples and reading them back."""

import json
import re
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any, Literal

import regex

from guard.chat.rendering import TEMPLATE_ERRORS, ChatTurn, Renderer, call_entry, chat_turn
from guard.chat.response_templates import described_calls, described_reasoning
from guard.enforcement.answer_syntax.answers import TAG_FORMATS, AnswerSyntax
from guard.enforcement.answer_syntax.formats import (
    CALL_FORMATS,
    REASONING_FORMATS,
    TAGGED_JSON,
    TEXT_WRAPPERS,
    THINK_TAGS,
    CallFormat,
    ReasoningFormat,
    write_tagged_list,
)
from guard.enforcement.answer_syntax.tool_syntax import CallFinder
from guard.errors import InputError
from guard.evidence import Message, Span, Tool, ToolCall

PROBE_TOOL = Tool(
    name="probe_tool",
    description="probe_purpose",
    parameters={"type": "object", "properties": {"probe_key": {"type": "string", "description": "x"}}},
)
PROBE_CALL = ToolCall(id="probeid00", name=PROBE_TOOL.name, arguments={"probe_key": "x"})

_QUESTION = chat_turn("user", "probe_question")
_ANSWER = chat_turn("assistant", "probe_answer")
_RESULT = chat_turn("tool", "probe_result") | {"tool_call_id": PROBE_CALL.id, "name": PROBE_TOOL.name}


class Dialect:
    """The formats that one model writes, and the limits of its template."""

    def __init__(self, tokenizer: Any, renderer: Renderer) -> None:
        self._renderer = renderer
        self._known = (*CALL_FORMATS, *described_calls(tokenizer))
        self._vocabulary = set(tokenizer.get_added_vocab())
        self._wrappers = tuple(mark for mark in TEXT_WRAPPERS if mark in renderer.source)

        thoughtful = chat_turn("assistant", "probe_answer", "probe_thought")
        sample = renderer.attempt([_QUESTION, thoughtful], ask=False, options={"enable_thinking": True})
        described = tuple(described_reasoning(tokenizer))
        shown = [known for known in REASONING_FORMATS if known.opener in sample + renderer.source]
        self.reasoning: ReasoningFormat = [*shown, *described, THINK_TAGS][0]
        self._reasoning_formats = tuple(dict.fromkeys((*described, *TAG_FORMATS, self.reasoning)))
        self._padding = _padding(self.reasoning, sample)
        inline = f"{self.reasoning.opener}probe_thought{self.reasoning.closer}probe_answer"
        history = renderer.attempt([_QUESTION, chat_turn("assistant", inline), _QUESTION])
        self.moves_reasoning = inline not in history
        """Whether the template takes reasoning out of an earlier message's content."""

        self.call_format: CallFormat | None = None
        """The format of the template's own tool prompt. None if the guard must write that prompt."""
        self.writes_calls = False
        """Whether the template writes a turn's `tool_calls`. If not, the guard writes them into its content."""
        self.one_call_a_turn = False
        self.text_beside_calls: Literal["kept", "own turn", "inserted"] = "kept"
        """How the text of a message with calls gets into the prompt, where a template would drop or misplace it."""
        self._around_calls = (0, "")
        self._before_calls = ""
        self._escapes_strings = False
        self._find_call_format()

    def syntax(self, tools: Sequence[Tool], *, native: bool, history: bool = False) -> AnswerSyntax:
        """The formats in which to read this model's answers.

        Args:
            tools: The tools on offer.
            native: Whether the template's own tool prompt was used, and not the guard's.
            history: Whether earlier answers are read, whose tools may be unknown.
        """
        openers = {known.opener for known in self._known if self._is_named(known)}
        if not native:
            openers.add(TAGGED_JSON.opener)
        if self.call_format:
            openers.add(self.call_format.opener)
        own = [known for known in self._known if known.opener and known.opener in openers]
        if self.call_format and self.call_format not in own and (tools or history):
            own.append(self.call_format)
        return AnswerSyntax(tuple(own), self._reasoning_formats, self._wrappers, tuple(tools), is_history=history)

    def entries(self, calls: Sequence[ToolCall]) -> list[dict[str, Any]]:
        """Calls as a turn's `tool_calls`."""
        entries = [call_entry(call) for call in calls]
        if self._escapes_strings:
            for function in (entry["function"] for entry in entries):
                function["arguments"] = {key: _escaped(value) for key, value in function["arguments"].items()}
        return entries

    def with_calls(self, text: str, calls: Sequence[ToolCall], *, native: bool) -> str:
        """`text` and then `calls`, as this model writes them after its own tool prompt or after the guard's."""
        if not calls:
            return text
        plain = [{"name": call.name, "arguments": call.arguments} for call in calls]
        known = self.call_format
        if not native or known is None:
            return text + write_tagged_list(plain)
        if not self.writes_calls and known.write:
            return f"{text}\n{known.write(plain)}" if text else known.write(plain)
        groups = [[call] for call in calls] if self.one_call_a_turn else [list(calls)]
        try:
            written = known.separator.join(map(self._written_calls, groups))
        except TEMPLATE_ERRORS as error:
            raise InputError(f"The model's chat template refuses this call: {error}") from None
        return text + self._before_calls + written if text else written

    def write_answer(self, message: Message, opened: ReasoningFormat | None, *, native: bool) -> str:
        """An assistant's message as this model writes it. `opened` is the block of reasoning that the prompt opened."""
        known = opened or self.reasoning
        before, after, gap = self._padding
        thought = ""
        if opened:
            thought = message.reasoning + after + known.closer + gap
        elif message.reasoning:
            thought = known.opener + before + message.reasoning + after + known.closer + gap
        if not known.next_part:
            return thought + self.with_calls(message.content, message.tool_calls, native=native)

        calls = message.tool_calls
        text = message.content if native else self.with_calls(message.content, calls, native=False)
        parts = [thought.removesuffix(known.closer)] if thought else []
        if text or not calls:
            parts.append(known.text_openers[0] + text)
        if calls and native:
            parts.append(self.with_calls("", calls, native=True))
        return (known.closer + known.next_part).join(parts)

    def _is_named(self, known: CallFormat) -> bool:
        """Whether the template or the vocabulary holds a format's opening mark."""
        return bool(known.opener) and (known.opener in self._renderer.source or known.opener in self._vocabulary)

    def _find_call_format(self) -> None:
        loop = self._renderer.attempt([_QUESTION, self._calling([PROBE_CALL]), _RESULT], [PROBE_TOOL])
        if "probe_purpose" not in loop or "probe_result" not in loop:
            return
        called = self._sample([self._calling([PROBE_CALL])])
        if "probe_key" not in called:
            self.call_format = next((known for known in self._known if known.write and known.opener in loop), None)
            return
        answer_start = len(commonprefix([called, self._sample([_ANSWER])]))  # noqa: RUF071
        syntax = self.syntax((), native=True)
        for known in self._known:
            span = _span_of_probe(known, called)
            # Unknown marks around a known format would be taken for text.
            if span and not syntax.parse(called[answer_start : span[0]], calls=False).text.strip():
                self.call_format = known
                self.writes_calls = True
                self._around_calls = (span[0], called[span[1] :])
                self._find_limits(known)
                return

    def _find_limits(self, known: CallFormat) -> None:
        second = ToolCall(id="probeid01", name="probe_other")
        self.one_call_a_turn = second.name not in self._sample([self._calling([PROBE_CALL, second])])

        calling = self._calling([PROBE_CALL])
        chatty = calling | chat_turn("assistant", "probe_text", "probe_thought")
        beside = self._sample([chatty, _RESULT, _ANSWER]).partition("probe_text")[2]
        if "probe_result" in beside:
            self._before_calls = beside[: len(beside) - len(beside.lstrip())]
        elif "probe_text" in self._sample([chat_turn("assistant", "probe_text"), calling, _RESULT, _ANSWER, _QUESTION]):
            self.text_beside_calls = "own turn"
        else:
            self.text_beside_calls = "inserted"

        # Some templates put quotes around a string and escape nothing in it.
        awkward = PROBE_CALL.model_copy(update={"arguments": {"probe_key": "'\"\\n"}})
        parts = AnswerSyntax((known,), tools=(PROBE_TOOL,)).parse(self._written_calls([awkward]))
        self._escapes_strings = [call.arguments for call in parts.calls] != [awkward.arguments]

    def _calling(self, calls: Sequence[ToolCall]) -> ChatTurn:
        return chat_turn("assistant", "") | {"tool_calls": self.entries(calls)}

    def _sample(self, turns: list[ChatTurn]) -> str:
        """What the template writes for `turns` after a question."""
        written = self._renderer.attempt([_QUESTION, *turns], [PROBE_TOOL], ask=False)
        return written.partition("probe_question")[2]

    def _written_calls(self, calls: Sequence[ToolCall]) -> str:
        start, ending = self._around_calls
        written = self._renderer.render([_QUESTION, self._calling(calls)], [PROBE_TOOL], ask=False)
        return written.partition("probe_question")[2][start:].removesuffix(ending)


def _span_of_probe(known: CallFormat, sample: str) -> Span | None:
    """Where `sample` holds the probe's call, if it does so in this format."""
    finder = CallFinder([known], ())
    opening = regex.search(finder.opening, sample)
    if not opening:
        return None
    calls, end = finder.read(sample, opening.start(), stands_apart=True)
    is_probe = [(call.name, call.arguments) for call in calls] == [(PROBE_CALL.name, PROBE_CALL.arguments)]
    return (opening.start(), end) if is_probe else None


def _padding(known: ReasoningFormat, sample: str) -> tuple[str, ...]:
    """The white space before a thought, after it, and after its closing mark."""
    found = re.search(rf"{re.escape(known.opener)}(\s*)probe_thought(\s*){re.escape(known.closer)}(\s*)", sample)
    if found:
        return found.groups()
    return ("", "", "") if known.next_part else ("\n", "\n", "\n")


def _escaped(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)[1:-1].replace("'", "\\'")
