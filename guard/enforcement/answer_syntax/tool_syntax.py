"""Deciding whether text that opens like a tool call is a call, a malformed call, or prose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import regex

from guard.enforcement.answer_syntax.formats import BARE_JSON, CALL_FORMATS, OFFERED, CallFormat
from guard.enforcement.answer_syntax.literals import STRICT_JSON, Cursor
from guard.enforcement.plain_data import plain_json
from guard.evidence import Span, Tool, ToolCall
from guard.strings import new_id

_SENTENCE_GOES_ON = re.compile(r"""[`.,;:!?)]|['"][\s.,]| (?P<word>[^\W\d_]+)[\s.,]""")
_STRING = r'"(?:[^"\\]|\\.)*+"'
_NAME_WITHIN = 200
"""A call names its tool within this many characters of its opening."""


@dataclass
class _Attempt:
    """The outcome of reading one place in some formats."""

    end: int
    calls: list[ToolCall] = field(default_factory=list)
    problem: str = ""


class CallFinder:
    """Reads the calls in an answer.

    Args:
        own: The formats that the model writes.
        tools: The tools on offer.
    """

    def __init__(self, own: Sequence[CallFormat], tools: Sequence[Tool]) -> None:
        self._schemas = {tool.name: tool.parameters for tool in tools}
        self._offered = "(?:" + ("|".join(map(re.escape, self._schemas)) or "(?!)") + ")"
        self._own = list(own)
        self._foreign = [known for known in CALL_FORMATS if known not in own] if tools else []
        openings = dict.fromkeys(self._opening(known) for known in self._own + self._foreign)
        self.opening = "|".join(openings) or "(?!)"
        """A regular expression for every place that `read` should look at."""

    def read(self, raw: str, start: int, *, stands_apart: bool) -> tuple[list[ToolCall], int]:
        """The calls that open at `start`, and where they end. There are none if the text there is prose.

        Args:
            raw: The whole answer.
            start: Where `opening` matched.
            stands_apart: Whether that place starts a line or a sentence.
        """
        own = self._opening_at(self._own, raw, start)
        formats = own or self._opening_at(self._foreign, raw, start)
        attempt = self._attempt(formats, raw, start)
        if own and attempt.calls:
            # With no tools on offer nothing can run, and a call inside a sentence is an example.
            is_example = not self._schemas and not stands_apart
            return ([] if is_example else attempt.calls), attempt.end
        if own and BARE_JSON not in own:
            is_call = bool(self._schemas) and not self._is_mention(formats[0], raw, start)
        else:
            is_call = self._names_a_tool(attempt, raw, start) and (bool(own) or not raw.endswith("`", 0, start))
        if not is_call:
            return [], start
        problem = attempt.problem or "it is not in the format that this model was asked to use"
        return [malformed_call(problem, (start, attempt.end))], attempt.end

    def _opening(self, known: CallFormat) -> str:
        return known.opening.replace(OFFERED, self._offered)

    def _opening_at(self, formats: Sequence[CallFormat], raw: str, start: int) -> list[CallFormat]:
        return [known for known in formats if regex.match(self._opening(known), raw, regex.DOTALL, pos=start)]

    def _attempt(self, formats: Sequence[CallFormat], raw: str, start: int) -> _Attempt:
        """The reading by the first format that fits, or else the problem of the one that got furthest."""
        failures = []
        for known in formats:
            cursor = Cursor(raw, start if known.pattern else start + len(known.opener))
            try:
                found = known.read(cursor, self._schemas)
                self._close(known, cursor)
                if not found:
                    raise ValueError("the list of calls is empty")
                return _Attempt(cursor.at, [new_call(*call, (start, cursor.at)) for call in found])
            except RecursionError:
                failures.append((cursor.at, "it is nested too deeply"))
            except ValueError as error:
                failures.append((cursor.at, getattr(error, "msg", str(error))))
        _, problem = max(failures, key=lambda failure: failure[0])
        return _Attempt(_end_of_broken(formats[0], raw, start), problem=problem)

    def _close(self, known: CallFormat, cursor: Cursor) -> None:
        """Move past the closing mark. It may be missing, as after a stop string, but not be further on."""
        if not known.closer or cursor.take(re.escape(known.closer)):
            return
        closer = cursor.text.find(known.closer, cursor.at)
        if closer >= 0 and not regex.search(self._opening(known), cursor.text, pos=cursor.at, endpos=closer):
            raise ValueError("there is text between the call and its closing mark")

    def _is_mention(self, known: CallFormat, raw: str, start: int) -> bool:
        """Whether a sentence goes on after the opening mark, as in "the <tool_call> tag"."""
        following = _SENTENCE_GOES_ON.match(raw, start + len(known.opener))
        return not known.pattern and following is not None and following["word"] not in self._schemas

    def _names_a_tool(self, attempt: _Attempt, raw: str, start: int) -> bool:
        if attempt.calls:
            return any(call.name in self._schemas for call in attempt.calls)
        # A name counts where a call would put it, and not as a word of a sentence.
        named = rf"""(?:"(?:name|function)"\s*:\s*"|[=>\]\[:.]"?\n?){self._offered}(?![\w-])"""
        return bool(re.search(named, raw[start : start + _NAME_WITHIN]))


def new_call(name: Any, arguments: Any, span: Span) -> ToolCall:
    """A call with an id of the guard's. `arguments` is an object or its JSON; anything else raises `ValueError`."""
    if isinstance(arguments, str):
        arguments = STRICT_JSON.decode(arguments)
    if not isinstance(name, str) or not name or not isinstance(arguments, dict):
        raise ValueError("a call needs a name and an object of arguments")
    return ToolCall(id=new_id("call"), name=plain_json(name), arguments=plain_json(arguments, "an argument"), span=span)


def malformed_call(reason: str, span: Span) -> ToolCall:
    """The record of text that was meant as a call and is none."""
    return ToolCall(id=new_id("call"), name="", span=span, malformed=reason)


def _end_of_broken(known: CallFormat, raw: str, start: int) -> int:
    """Where a call that cannot be read ends: at a closing mark that is surely outside its strings, or with the answer.

    Otherwise the rest of an argument could be released as text, or be read as another call.
    """
    if known.pattern or not known.closer:
        return len(raw)
    closer = re.escape(known.closer)
    body = re.compile(rf"""\s*[{{\[](?:{_STRING}|(?!{closer})[^"'])*+{closer}""", re.DOTALL)
    found = body.match(raw, start + len(known.opener))
    return found.end() if found else len(raw)


def before_marker(text: str, markers: Sequence[str]) -> int:
    """The length of `text` before any of `markers`, or before an ending that may grow into one."""
    cuts = [text.find(marker) for marker in markers if marker in text]
    cuts += [len(text) - n for marker in markers for n in range(1, len(marker)) if text.endswith(marker[:n])]
    return min(cuts, default=len(text))
