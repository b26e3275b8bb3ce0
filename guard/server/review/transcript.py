"""Lays a conversation out in rows: each call with its report, and each result under the call that it answers."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from guard.audit.conversations import ItemReport, LoggedTurn, call_reports
from guard.audit.store import Store
from guard.evidence import Message, ToolCall
from guard.server.review.marking import Mark, signal_marks


@dataclass(eq=False)
class CallLine:
    """A call in a conversation."""

    call: ToolCall
    report: ItemReport | None
    """None when the log has no decision about it."""
    results: list["MessageLine"] = field(default_factory=list)


@dataclass
class MessageLine:
    """A message of a conversation, or a logged answer."""

    message: Message
    index: int | None
    """Its position among the messages of its request. None for a logged answer, which has a `turn`."""
    marks: Sequence[Mark] = ()
    calls: list[CallLine] = field(default_factory=list)
    turn: LoggedTurn | None = None


def history_of(store: Store, messages: Sequence[Message], marks: Mapping[int | None, list[Mark]]) -> list[MessageLine]:
    """The rows for the messages of one request. `marks` are the signals' marks, by message index."""
    layout = _Layout(call_reports(store, [call.id for message in messages for call in message.tool_calls]))
    for index, message in enumerate(messages):
        layout.add_message(index, message, marks.get(index, []))
    return layout.rows


def transcript_of(store: Store, turns: Sequence[LoggedTurn]) -> list[MessageLine]:
    """The rows for consecutive records. An answer that a later request repeats stands once."""
    logged = {report.call.id for turn in turns for report in turn.calls if report.call}
    named = {call.id for turn in turns for message in turn.messages.values() for call in message.tool_calls}
    layout = _Layout(call_reports(store, list(named - logged)))
    for turn in turns:
        marks = signal_marks(turn.record.flagged_signals)
        for index, message in turn.messages.items():
            layout.add_message(index, message, marks.get(index, []))
        layout.add_answer(turn)
    return layout.rows


def _values(call: ToolCall) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)


def _is_same(report: ItemReport, call: ToolCall) -> bool:
    """Whether a call in a request is the logged one. A refused call comes back without its arguments."""
    if report.call is None:
        return False
    is_refusal = report.status.stage in ("blocked", "cancelled") and not call.arguments
    versions = (report.call, report.uncorrected or report.call)
    return is_refusal or any((one.name, one.arguments) == (call.name, call.arguments) for one in versions)


class _Layout:
    def __init__(self, reports: Mapping[str, ItemReport]) -> None:
        self.rows: list[MessageLine] = []
        self._reports = reports
        self._calls: dict[str, CallLine] = {}
        self._latest_calls: list[CallLine] = []
        self._answers: set[str] = set()
        """The texts of logged answers that no request has repeated yet."""

    def add_answer(self, turn: LoggedTurn) -> None:
        response = turn.response
        text, reasoning = (response.text, response.reasoning) if response else ("", "")
        calls = [CallLine(report.call, report) for report in turn.calls if report.call]
        self._answers.add(text)
        self._add(MessageLine(Message(role="assistant", content=text, reasoning=reasoning), None, (), calls, turn))

    def add_message(self, index: int, message: Message, marks: list[Mark]) -> None:
        if message.role == "assistant" and not marks and self._repeats_an_answer(message):
            return
        untrusted = [Mark(span, "untrusted", "Marked as untrusted by the caller") for span in message.untrusted]
        row = MessageLine(message, index, untrusted + marks)
        for call in message.tool_calls:
            report = self._reports.get(call.id)
            if report and report.call and _is_same(report, call):
                row.calls.append(CallLine(report.call, report))
            else:
                row.calls.append(CallLine(call, None))
        asked = self._calls.get(message.tool_call_id or "") if message.role == "tool" else None
        if asked:
            asked.results.append(row)
        else:
            self._add(row)

    def _add(self, row: MessageLine) -> None:
        self.rows.append(row)
        self._calls |= {line.call.id: line for line in row.calls if line.call.id}
        self._latest_calls = row.calls or self._latest_calls

    def _repeats_an_answer(self, message: Message) -> bool:
        """Whether all of a message already stands in a logged answer. If so, its results will go under those calls."""
        if message.content and message.content not in self._answers:
            return False
        lines: dict[str, CallLine] = {}
        for call in message.tool_calls:
            line = self._logged_line(call, list(lines.values()))
            if line is None:
                return False
            lines[call.id] = line
        self._answers.discard(message.content)
        self._calls |= lines
        return bool(message.content or lines)

    def _logged_line(self, call: ToolCall, taken: Sequence[CallLine]) -> CallLine | None:
        line = self._calls.get(call.id)
        if line and line.report and _is_same(line.report, call):
            return line
        # A caller who has its own answers scored also has its own ids for their calls.
        unanswered = (line for line in self._latest_calls if line.report and not line.results and line not in taken)
        return next((line for line in unanswered if _values(line.call) == _values(call)), None)
