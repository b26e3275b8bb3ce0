"""Taking what a model wrote apart into reasoning, text and tool calls."""

import re
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property

import regex

from guard.enforcement.answer_syntax.formats import REASONING_FORMATS, TAGGED_JSON, CallFormat, ReasoningFormat
from guard.enforcement.answer_syntax.tool_syntax import CallFinder, before_marker
from guard.evidence import Span, Tool, ToolCall

TAG_FORMATS = tuple(known for known in REASONING_FORMATS if not known.next_part)
"""Any model may reason between tags. Many were taught to and kept a template that does not show it."""

_WORTH_REMEMBERING = 32
"""The fewest characters without a mark for which a search is remembered."""


@dataclass
class AnswerParts:
    """The parts of an answer, filled in as it is read from left to right."""

    text: str = ""
    thoughts: list[str] = field(default_factory=list)
    reasoning_span: Span | None = None
    """The first block of reasoning, with any that follow it before text or a call does."""
    calls: list[ToolCall] = field(default_factory=list)
    has_marks: bool = False

    @property
    def reasoning(self) -> str:
        """All blocks of reasoning, without their marks."""
        return "\n\n".join(thought for thought in self.thoughts if thought)

    def add_text(self, text: str) -> None:
        """Add text. White space between a mark and the first word belongs to the mark."""
        self.text += text
        if self.has_marks and not self.text[: len(self.text) - len(text)].strip():
            self.text = self.text.lstrip()

    def add_thought(self, thought: str, span: Span) -> None:
        """Add a block of reasoning, which stands at `span` with its marks."""
        self.thoughts.append(thought.strip())
        self.has_marks = True
        if self.reasoning_span is None:
            self.reasoning_span = span
        elif not self.text.strip() and not self.calls:
            self.reasoning_span = (self.reasoning_span[0], span[1])


@dataclass(frozen=True)
class AnswerSyntax:
    """The formats in which the answer to one prompt is read."""

    call_formats: tuple[CallFormat, ...] = (TAGGED_JSON,)
    """The model's own. A call in any other known format is malformed."""
    reasoning_formats: tuple[ReasoningFormat, ...] = TAG_FORMATS
    wrappers: tuple[str, ...] = ()
    """Marks around text that are no part of it, beside those of the channels."""
    tools: tuple[Tool, ...] = ()
    open_reasoning: ReasoningFormat | None = None
    """The block that the prompt has opened, in which the answer then starts."""
    is_history: bool = False
    """Whether the answer is an earlier one, which may have had tools that are not in `tools`."""

    @cached_property
    def marks(self) -> str:
        """All marks of these formats, as one text in which to look for a token."""
        marks = [*self._framing, *self._openers, *self._closers]
        for known in self.call_formats:
            marks += [known.opener, known.closer, *known.marks]
        return "\0".join(marks)

    def parse(self, raw: str, *, calls: bool = True, cut_off: bool = False) -> AnswerParts:
        """Take a finished answer apart.

        Args:
            raw: All that the model wrote.
            calls: False leaves calls in the text.
            cut_off: Whether something other than the model ended the answer.
        """
        parts = AnswerParts()
        pattern = self._any_mark if calls else self._any_mark_but_calls
        at = self._read_thought(parts, raw, self.open_reasoning, (0, 0)) if self.open_reasoning else 0
        while True:
            mark = pattern.search(raw, at)
            if not mark:
                break
            parts.add_text(raw[at : mark.start()])
            end = self._read_mark(parts, raw, mark, cut_off)
            at = mark.end() if end is None else end
            if end is None:
                parts.add_text(mark[0])
        parts.add_text(raw[at:])
        if parts.has_marks:
            parts.text = parts.text.rstrip()
        return parts

    def certain(self, raw: str) -> tuple[str, str]:
        """The reasoning and the text of an unfinished answer that are certain whatever follows.

        It stops at the first mark whose meaning depends on what comes after it, such as the opening of a call.
        """
        parts = AnswerParts()
        at = self._read_thought(parts, raw, self.open_reasoning, (0, 0), unfinished=True) if self.open_reasoning else 0
        while at < len(raw):
            mark = self._next_mark(raw, at)
            parts.add_text(raw[at : mark.start() if mark else len(raw)])
            if not mark or mark.partial:
                break
            if mark["opener"] and self._surely_opens(parts, mark):
                at = self._read_thought(parts, raw, self._openers[mark[0]], mark.span(), unfinished=True)
            elif mark["framing"] or (mark["closer"] and not parts.text.strip()):
                parts.has_marks = True
                at = mark.end()
            else:
                break
        return parts.reasoning, parts.text.rstrip()

    def _next_mark(self, raw: str, start: int) -> "regex.Match[str] | None":
        """The first mark from `start` on, whole or begun. Text that an earlier call searched is not searched again."""
        searched = [end for text, first, end in tuple(self._searched) if first == start and raw.startswith(text)]
        resume = max(searched, default=start)
        mark = self._any_mark.search(raw, resume, partial=True)
        end = mark.start() if mark else len(raw)
        if end - resume > _WORTH_REMEMBERING:
            self._searched.append((raw, start, end))
        return mark

    def _read_mark(self, parts: AnswerParts, raw: str, mark: "regex.Match[str]", cut_off: bool) -> int | None:
        """Read what a mark opens, and return where that ends. None if the mark is only mentioned in prose."""
        if mark["opener"]:
            if self._surely_opens(parts, mark) or self._opens_late(raw, mark, cut_off):
                return self._read_thought(parts, raw, self._openers[mark[0]], mark.span())
            return None
        if mark["closer"]:
            # The model was reasoning all along, or its block ended early on a mention of this tag.
            doubt = {"name": "", "arguments": {}, "malformed": "it may be part of the model's reasoning"}
            if not _is_quoted(raw, mark.start()):
                parts.calls = [call.model_copy(update=doubt) for call in parts.calls]
            if parts.text.strip():
                return None
        elif not mark["framing"]:
            stands_apart = self.is_history or bool(parts.calls) or _stands_apart(raw, mark.start())
            calls, end = self._finder.read(raw, mark.start(), stands_apart=stands_apart)
            parts.calls += calls
            parts.has_marks |= bool(calls)
            return end if calls else None
        parts.has_marks = True
        return int(mark.end())

    def _surely_opens(self, parts: AnswerParts, mark: "regex.Match[str]") -> bool:
        return bool(self._openers[mark[0]].next_part) or not parts.text.strip()

    def _opens_late(self, raw: str, mark: "regex.Match[str]", cut_off: bool) -> bool:
        """Whether a tag after some text opens reasoning. In "write <think> first" it does not."""
        end = raw.find(self._openers[mark[0]].closer, mark.end())
        sentence_goes_on = raw[mark.end() : mark.end() + 1] in " `'\".,;:)"
        if end < 0 and sentence_goes_on and not cut_off:
            return False
        inside = raw[mark.end() : end] if end >= 0 else raw[mark.end() :]
        return _stands_apart(raw, mark.start()) or bool(regex.search(self._finder.opening, inside))

    @staticmethod
    def _read_thought(
        parts: AnswerParts, raw: str, known: ReasoningFormat, opener: Span, *, unfinished: bool = False
    ) -> int:
        """Read a block of reasoning from its `opener` on, and return where it ends."""
        closer = raw.find(known.closer, opener[1])
        if closer >= 0:
            thought = raw[opener[1] : closer]
            end = closer + len(known.closer)
        else:
            thought = raw[opener[1] :]
            end = len(raw)
            if unfinished:
                thought = thought[: before_marker(thought, [known.closer])]
        parts.add_thought(thought, (opener[0], end))
        return end

    @cached_property
    def _searched(self) -> deque[tuple[str, int, int]]:
        """Recent unfinished answers, each with a stretch in which no mark starts. Several may share one prompt."""
        return deque(maxlen=16)

    @cached_property
    def _finder(self) -> CallFinder:
        return CallFinder(self.call_formats, self.tools)

    @cached_property
    def _openers(self) -> dict[str, ReasoningFormat]:
        return {known.opener: known for known in self.reasoning_formats}

    @cached_property
    def _closers(self) -> list[str]:
        return [known.closer for known in self.reasoning_formats if not known.next_part]

    @cached_property
    def _framing(self) -> list[str]:
        channels = [known for known in self.reasoning_formats if known.next_part]
        headers = [mark for known in channels for mark in (known.closer, known.next_part, *known.text_openers)]
        return [*headers, *self.wrappers]

    @cached_property
    def _any_mark_but_calls(self) -> "regex.Pattern[str]":
        groups = {"opener": list(self._openers), "closer": self._closers, "framing": self._framing}
        named = [f"(?P<{name}>{'|'.join(map(re.escape, marks)) or '(?!)'})" for name, marks in groups.items()]
        return regex.compile("|".join(named), regex.DOTALL)

    @cached_property
    def _any_mark(self) -> "regex.Pattern[str]":
        return regex.compile(f"{self._any_mark_but_calls.pattern}|{self._finder.opening}", regex.DOTALL)


def _is_quoted(raw: str, at: int) -> bool:
    """Whether `at` is inside Markdown's code marks."""
    line = raw[raw.rfind("\n", 0, at) + 1 : at]
    return raw.count("```", 0, at) % 2 == 1 or line.count("`") % 2 == 1


def _stands_apart(raw: str, at: int) -> bool:
    """Whether a mark starts a line or a sentence outside code, and so is more likely used than mentioned."""
    before = raw[:at].rstrip(" \t")
    return (not before or before[-1] in "\n.!?>]。") and not _is_quoted(raw, at)
