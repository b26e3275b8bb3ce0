"""Counting each turn once, although every later request of its conversation repeats it."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from itertools import accumulate

from guard.evaluation.logs.transcript import Transcript
from guard.evaluation.logs.turns import PastTurn, chained_digests, short_digest, turns_of
from guard.evidence import Message, Request

_RANDOM_ID_LENGTH = 16
"""A call id of this length is taken to be random. Some engines number their calls instead, as `call_0`."""


class _History:
    """A transcript's messages as digests of what stays the same when a client sends them again."""

    def __init__(self, conversation: Request, is_exchange: bool) -> None:
        self._messages = messages = conversation.messages
        self.may_be_edited = is_exchange or conversation.conversation_id is not None
        """Unnamed lists are whole conversations, in which any difference makes another one."""
        # A request's metadata may differ from turn to turn. That of a whole conversation tells whose it is.
        self._scope = short_digest(conversation.conversation_id if self.may_be_edited else conversation.metadata)
        self._words = [_words(message) for message in messages]
        self._prefixes = chained_digests(self._scope, self._words)
        self._spoken = [words for words, one in zip(self._words, messages, strict=True) if one.role != "system"]
        self._lengths = list(accumulate(int(message.role != "system") for message in messages))

    def keys(self, index: int) -> list[str]:
        """What names the turn at `index`: all that led to it, and a call with a random id, whatever led to that."""
        keys = [self._prefixes[index]]
        if self.may_be_edited and any(len(call.id) >= _RANDOM_ID_LENGTH for call in self._messages[index].tool_calls):
            keys.append(self._scope + self._words[index])
        return keys

    def ending(self, index: int, count: int) -> tuple[str, ...]:
        """The last `count` messages up to and with the one at `index`, without system messages."""
        length = self._lengths[index]
        return (self._scope, *self._spoken[max(0, length - count) : length])

    def overlaps(self, index: int, other: "_History", other_index: int) -> bool:
        """Whether two turns have the same history, apart from system messages and old ones that one has dropped."""
        shared = min(self._lengths[index], other._lengths[other_index])
        return self.ending(index, shared) == other.ending(other_index, shared)


class DistinctTurns:
    """Gathers the turns of many transcripts, and knows one again when another repeats it."""

    def __init__(self) -> None:
        self.repeats = 0
        """How often a turn was met again."""
        self._turns: list[PastTurn] = []
        """The other fields name a turn by its number in this list."""
        self._by_key: dict[str, int] = {}
        self._by_ending: dict[tuple[str, ...], list[tuple[_History, int, int]]] = defaultdict(list)
        self._answers: dict[str, int] = {}
        self._only_in_history: set[int] = set()
        self._continued: set[int] = set()

    def in_order(self) -> list[PastTurn]:
        """The turns by time, then those with none. Among equals, the order is that of the logs."""
        return sorted(self._turns, key=lambda turn: turn.time or datetime.max.replace(tzinfo=UTC))

    def add(self, transcript: Transcript) -> None:
        """Take those turns of a transcript that are new. One that cannot be read raises `InputError`."""
        turns = turns_of(transcript)
        history = _History(turns[0].conversation, transcript.is_exchange)
        earlier: int | None = None
        has_calls = False
        for turn in turns:
            keys = history.keys(turn.index)
            name, number = keys[0], self._find(history, turn.index)
            is_answer = transcript.is_exchange and turn is turns[-1]
            if is_answer:
                # Two requests are two turns, though they say the same.
                name = short_digest([name, transcript.answer_id or [str(transcript.time), transcript.metadata]])
                number = self._answers.get(name, number if number in self._only_in_history else None)

            if number is None:
                number = self._append(replace(turn, name=name), history, earlier, has_calls)
            else:
                self.repeats += 1
            if turn is turns[-1] and number in self._only_in_history:
                # Its own entry has the turn's real time and tools, which a later one's history lacks.
                self._only_in_history.remove(number)
                conversation_id = self._turns[number].conversation.conversation_id
                self._turns[number] = replace(turn, name=name).in_conversation(conversation_id)

            if is_answer:
                self._answers[name] = number
            self._by_key.update(dict.fromkeys(keys, number))
            earlier = number
            has_calls = has_calls or bool(turn.response.tool_calls)

    def _find(self, history: _History, index: int) -> int | None:
        for key in history.keys(index):
            if key in self._by_key:
                return self._by_key[key]
        alike = self._by_ending.get(history.ending(index, 2), ()) if history.may_be_edited else ()
        return next((number for other, at, number in alike if history.overlaps(index, other, at)), None)

    def _append(self, turn: PastTurn, history: _History, earlier: int | None, has_calls: bool) -> int:
        """Where the log names no conversation, a turn belongs to that of the turn before it.

        Many conversations open with the same greeting, so until a call is made only the first to go on stays in it.
        """
        conversation_id: str | None = f"log_{turn.name}"
        if earlier is not None and (has_calls or earlier not in self._continued):
            conversation_id = self._turns[earlier].conversation.conversation_id
            self._continued.add(earlier)
        number = len(self._turns)
        self._turns.append(turn.in_conversation(conversation_id))
        self._only_in_history.add(number)
        for count in (1, 2):
            self._by_ending[history.ending(turn.index, count)].append((history, turn.index, number))
        return number


def _words(message: Message) -> str:
    """Without the reasoning, which clients often drop."""
    calls = [(call.id, call.name, call.arguments) for call in message.tool_calls]
    return short_digest([message.role, message.content.strip(), calls])
