"""The text that a chat template writes between two messages, learned from sample conversations."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Literal

import regex

from guard.chat.arranging import Arrangement, arranged
from guard.chat.dialect import PROBE_CALL, PROBE_TOOL
from guard.chat.rendering import ChatTurn, call_entry, chat_turn
from guard.chat.template import Template
from guard.enforcement.answer_syntax.literals import GEMMA_QUOTE
from guard.enforcement.answer_syntax.tool_syntax import CallFinder
from guard.evidence import Message, Role

Side = Role | Literal["start", "end"]
"""What stands on one side of a boundary."""

_ROLES: dict[str, Role] = {"s": "system", "u": "user", "a": "assistant", "c": "assistant", "t": "tool"}
_SAMPLES = (
    *("u", "su", "ssu", "sau", "uu", "usu", "ua", "uau", "uasu", "uaa", "suauau"),
    *("uat", "uatt", "uatau", "uatu", "ut", "uct", "uctt", "uctau", "uctct", "uctu", "uctsu", "uauct", "uctauct"),
)
"""A letter for each message: system, user, assistant, an assistant's calls, and tool."""
_HOLE = re.compile(r"probe_hole(\d+)x")
_VARIABLE = re.compile(r"(\[?\{.*probe_purpose.*\}\]?|probe_tool|probeid\d\d|\d+|\s+)", re.DOTALL)


@dataclass(frozen=True)
class Boundary:
    """One way in which a message ends and the next begins."""

    pattern: "regex.Pattern[str]"
    """Its group `name`, if it has one, is the name of the tool whose result follows."""
    following: Side


class TurnMarks:
    """The boundaries between messages under one template, with its own tool prompt and with the guard's."""

    def __init__(self, template: Template) -> None:
        self._template = template
        syntax = template.dialect.syntax((), native=False, history=True)
        self._finder = CallFinder(syntax.call_formats, ())
        self._gaps: dict[Side, dict[str, Side]] = defaultdict(dict)
        either = (False, True)
        for letters, with_tools, thinks, ask in product(_SAMPLES, either, either, either):
            for text in self._renderings(letters, with_tools, thinks, ask):
                self._learn(letters, text, ask)

        loop = _plain_turns(_messages("uct"))
        loop[-1]["content"] = 'probe"quote'
        self.quotes_results = 'probe\\"quote' in template.renderer.attempt(loop)
        """Whether a tool's result is written as a JSON string."""
        as_result, as_user = (template.renderer.attempt(_plain_turns(_messages(end))) for end in ("uat", "uau"))
        self.results_look_like_users = bool(as_result) and as_result == as_user
        """Whether a tool's result is written exactly as a user's message is, as under SmolLM3."""
        self.result_closers = self._result_closers()
        """The marks that close a tool's result and no user's message."""

        opener = self._user_opener()
        if opener:
            self._gaps["system"].setdefault(opener, "user")
            self._gaps["assistant"].setdefault(opener, "user")
        self.after: dict[Side, list[Boundary]] = defaultdict(list)
        """By what comes before them. Of two that start at one place, the earlier in the list is right."""
        for before, gaps in self._gaps.items():
            for gap in sorted(gaps, key=len, reverse=True):
                self.after[before].append(Boundary(self._pattern(before, gap, gaps[gap]), gaps[gap]))

    def _renderings(self, letters: str, with_tools: bool, thinks: bool, ask: bool) -> Iterator[str]:
        renderer = self._template.renderer
        messages = _messages(letters)
        tools = [PROBE_TOOL] if with_tools else []
        options = renderer.checked_options({"enable_thinking": thinks})
        yield renderer.attempt(_plain_turns(messages), tools, ask, options)
        if "t" in letters and not with_tools:
            turns = arranged(messages, (), Arrangement(native=False), self._template.dialect)
            yield renderer.attempt(turns, (), ask, options)

    def _learn(self, letters: str, text: str, ask: bool) -> None:
        holes = list(_HOLE.finditer(text))
        if not holes or len(holes) != len(letters) - letters.count("c"):
            return
        calls = list(self._calls(text, holes[0].end()))
        if bool(calls) != ("c" in letters):
            return
        places: list[tuple[int, int, Side]] = [(*hole.span(), _ROLES[letters[int(hole[1])]]) for hole in holes]
        places = sorted(places + calls)
        places = [(0, 0, "start"), *places, (len(text), len(text), "assistant" if ask else "end")]
        for (_, start, before), (end, _, following) in pairwise(places):
            gap = text[start:end]
            if following == "assistant":
                gap = self._before_answer(gap)
            # Parallel calls, and the parts of an answer in channels, are one message.
            is_one_answer = before == following == "assistant" and (calls or self._template.dialect.reasoning.next_part)
            # A header that lists tools varies too much to be matched, and stays in the system message.
            is_header = before in ("start", "system") and "probe_purpose" in gap
            if not gap.strip() or is_one_answer or is_header:
                continue
            if following == "user" or self._gaps[before].get(gap, "end") == "end":
                self._gaps[before][gap] = following

    def _calls(self, text: str, at: int) -> Iterator[tuple[int, int, Side]]:
        for opening in regex.finditer(self._finder.opening, text, pos=at):
            if opening.start() >= at:
                calls, end = self._finder.read(text, opening.start(), stands_apart=True)
                if calls and calls[0].name == PROBE_TOOL.name:
                    at = end
                    yield opening.start(), end, "assistant"

    def _before_answer(self, gap: str) -> str:
        """The gap without the marks of reasoning and channels, which are read as a part of the answer."""
        known = self._template.dialect.reasoning
        marks = [known.opener, *(known.text_openers or [known.closer])]
        return gap[: min((gap.index(mark) for mark in marks if mark in gap), default=len(gap))]

    def _user_opener(self) -> str:
        """The shortest ending of a prompt's header that opens a user's turn and no other."""
        header = self._template.renderer.attempt(_plain_turns(_messages("uau"))).partition("probe_hole")[0]
        others = [gap for gap, following in self._gaps["user"].items() if following == "assistant"]
        starts = [found.start() for found in re.finditer(r"[<\[]|^", header, re.MULTILINE)]
        for start in reversed(starts):
            ending = header[start:]
            if ending.strip() and header.count(ending) == 1 and not any(ending.strip() in gap for gap in others):
                return ending
        return ""

    def _result_closers(self) -> set[str]:
        closers = {mark for gap in self._gaps["tool"] for mark in re.findall(r"^\s*(</\w+>|\[/\w+\])", gap)}
        return {mark for mark in closers if not any(gap.lstrip().startswith(mark) for gap in self._gaps["user"])}

    def _pattern(self, before: Side, gap: str, following: Side) -> "regex.Pattern[str]":
        # The quotes around a result are missing when the caller passed data in place of a string.
        quotes = [f"value:{GEMMA_QUOTE}", GEMMA_QUOTE, *(['"'] if self.quotes_results else [])]
        closing = next((quote for quote in quotes if before == "tool" and gap.startswith(quote)), "")
        opening = next((quote for quote in quotes if following == "tool" and gap.endswith(quote)), "")
        gap = gap.removeprefix(closing).removesuffix(opening)
        inside = gap.strip()
        leading, _, trailing = gap.partition(inside)
        pattern = "".join(map(_piece_pattern, _VARIABLE.split(inside)))
        if following in ("assistant", "end"):
            trailing = f"(?:{trailing})?"
        ending = r"\Z" if following == "end" else ""
        return regex.compile(
            f"(?:{re.escape(closing)})?{leading}{pattern}{trailing}(?P<quote>{re.escape(opening)})?{ending}",
            regex.DOTALL,
        )


def _piece_pattern(piece: str) -> str:
    if "probe_purpose" in piece:
        return ".*?"
    if piece == "probe_tool":
        return r"(?P<name>[\w.-]*)"
    if piece.startswith("probeid"):
        return r"[\w-]*"
    if piece.isdigit():
        return r"\d+"
    return r"\s*" if piece.isspace() else re.escape(piece)


def _messages(letters: str) -> list[Message]:
    messages = []
    for index, letter in enumerate(letters):
        if letter == "c":
            count = 2 if letters.startswith("ctt", index) else 1
            ids = [f"probeid{index + 1 + position:02}" for position in range(count)]
            calls = tuple(PROBE_CALL.model_copy(update={"id": call_id}) for call_id in ids)
            messages.append(Message(role="assistant", tool_calls=calls))
        else:
            messages.append(Message(role=_ROLES[letter], content=f"probe_hole{index}x"))
    return messages


def _plain_turns(messages: list[Message]) -> list[ChatTurn]:
    """The turns as a caller would hand them to the template."""
    turns = []
    for index, message in enumerate(messages):
        turn = chat_turn(message.role, message.content)
        if message.tool_calls:
            turn["tool_calls"] = [call_entry(call) for call in message.tool_calls]
        if message.role == "tool":
            turn |= {"tool_call_id": f"probeid{index:02}", "name": PROBE_TOOL.name}
        turns.append(turn)
    return turns
