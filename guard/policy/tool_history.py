"""Which tools a conversation has called so far, and which call each of its results answers."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from guard.evidence import Message, ToolCall


class Pairing(NamedTuple):
    """What a conversation shows of where one tool result came from."""

    tool: str | None
    """None where that is not certain."""
    calls: Sequence[ToolCall]
    """The call that it answers, or all that it may answer."""


class ToolHistory:
    """Pairs tool results with their calls: by id, or else by order or name.

    Order counts only when each call has a result. A guess could credit one tool with another's text.
    """

    def __init__(self, messages: Sequence[Message]) -> None:
        self.results: dict[int, Pairing] = {}
        """By the index of each tool message."""
        self._messages = messages
        self._names: list[str] = []
        self._by_id: dict[str | None, list[ToolCall]] = {}
        asked: list[ToolCall] = []
        for role, run in groupby(range(len(messages)), key=lambda index: messages[index].role):
            if role == "assistant":
                # A new turn. A call that got no result, such as a blocked one, must not claim a later result.
                asked = [call for index in run for call in messages[index].tool_calls]
                self._add_calls(asked)
            elif role == "tool":
                asked = self._add_results(list(run), asked)

    @property
    def tools_called(self) -> list[str] | None:
        """A name for each call, in order; None when the name of any call is unknown."""
        return self._names if all(self._names) else None

    def _add_calls(self, calls: Sequence[ToolCall]) -> None:
        latest: dict[str | None, list[ToolCall]] = {}
        for call in calls:
            self._names.append(call.name)
            if call.id:
                latest.setdefault(call.id, []).append(call)
        self._by_id.update(latest)

    def _add_results(self, indexes: Sequence[int], asked: Sequence[ToolCall]) -> list[ToolCall]:
        """Pair the results that follow the calls `asked`, and give the calls that surely have none yet."""
        untied = {}
        answered = set()
        for index in indexes:
            result = self._messages[index]
            same_id = self._by_id.get(result.tool_call_id, [])
            if len(same_id) == 1 and _may_answer(result, same_id[0]):
                self.results[index] = Pairing(same_id[0].name or None, same_id)
                answered.add(id(same_id[0]))
            else:
                untied[index] = result
        left = [call for call in asked if id(call) not in answered]
        if not untied:
            return left
        if len(left) == len(untied) and all(map(_may_answer, untied.values(), left)):
            for index, call in zip(untied, left, strict=True):
                self.results[index] = Pairing(call.name or None, [call])
        else:
            self._add_doubtful(untied, left)
        return []

    def _add_doubtful(self, results: dict[int, Message], left: Sequence[ToolCall]) -> None:
        """Note results that may answer any of the calls `left`, or a call that the conversation does not show."""
        unanswered = Counter(call.name for call in left)
        nameless = []
        for index, result in results.items():
            if not result.name:
                nameless.append(index)
                continue
            self.results[index] = Pairing(result.name, left)
            if unanswered[result.name]:
                unanswered[result.name] -= 1
            else:
                self._names.append(result.name)

        ids = {None, "", *(call.id for call in left)}
        has_foreign_id = any(results[index].tool_call_id not in ids for index in nameless)
        names = list(+unanswered)
        if len(nameless) > unanswered.total() or has_foreign_id:
            names = []
            self._names.append("")
        for index in nameless:
            self.results[index] = Pairing(names[0] if len(names) == 1 else None, left)


def _may_answer(result: Message, call: ToolCall) -> bool:
    same_id = not result.tool_call_id or not call.id or result.tool_call_id == call.id
    return same_id and (not result.name or result.name == call.name)
