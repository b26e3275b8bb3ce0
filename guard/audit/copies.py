"""Finding the other records that hold a record's text, as the later turns of its conversation do.

A record's own text is what its turn added: the messages since the assistant last spoke, but for system messages, and
the answer with its reasoning and the values in its calls. Earlier messages are the text of earlier records.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from sqlalchemy import Connection, select

from guard.audit import bodies, parts, pieces, schema
from guard.audit.corrections import corrections_in
from guard.audit.database import pages_of
from guard.audit.schema import contents, entries
from guard.audit.stored import steps_of
from guard.errors import StoreError

DISTINCTIVE = 12
"""Text of this many characters counts wherever it stands. Shorter text, such as "Yes", counts only in later turns."""
_PAGE = 50
_MOST_HOLDERS = 1000


@dataclass(frozen=True)
class _Turn:
    """What is compared between two records."""

    id: str
    seq: int
    conversation: str | None
    messages: list[dict[str, Any]]
    answer: dict[str, Any]
    strings: set[str]
    """All text but that of the messages."""


@dataclass(frozen=True)
class _Source:
    """A record whose text is looked for. It is kept small, since a purge by age may have very many."""

    id: str
    seq: int
    conversation: str | None
    history: bytes
    exchange: bytes | None
    answer: bytes


class CopySearch:
    """A search of the whole store for the own text of some records.

    With `anywhere` false, only the later turns of their conversations count, and not a record that happens to say the
    same.
    """

    def __init__(self, *, anywhere: bool) -> None:
        self._anywhere = anywhere
        self._ids: set[str] = set()
        self._by_text: dict[bytes, list[_Source]] = defaultdict(list)
        self._distinctive: dict[str, list[str]] = defaultdict(list)

    def add(self, connection: Connection, record_id: str) -> None:
        """Look for this record's text too, unless it is purged already."""
        self._ids.add(record_id)
        turn = _turn_of(connection, record_id)
        if turn is None:
            return
        histories = _histories(turn.messages)
        exchange = _exchange(turn.messages[-1], turn.answer) if turn.messages else None
        source = _Source(turn.id, turn.seq, turn.conversation, histories[-1], exchange, _key(_said(turn.answer)))
        for text in _own_text(turn):
            self._by_text[_key(text)].append(source)
            if self._anywhere and len(text) >= DISTINCTIVE:
                # A tool's result that quotes the text as JSON escapes its line breaks, quotation marks and accents.
                for spelling in {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}:
                    self._distinctive[spelling].append(record_id)

    def holders(self, connection: Connection) -> dict[str, list[str]]:
        """For each record whose text others hold, the ids of those others, oldest first."""
        found: dict[str, list[str]] = defaultdict(list)
        for record_id in self._candidates(connection) if self._by_text else ():
            turn = _turn_of(connection, record_id)
            for source_id in self._sources_in(turn) if turn else ():
                if len(found[source_id]) < _MOST_HOLDERS:
                    found[source_id].append(record_id)
        return found

    def _candidates(self, connection: Connection) -> list[str]:
        """The records that have any of the text. Each shared message is read once."""
        matching: set[bytes] = set()
        for rows in pages_of(connection, schema.parts, size=_PAGE):
            for _, digest, body in rows:
                if parts.is_list(body):
                    is_match = not matching.isdisjoint(parts.members_of(body))
                else:
                    is_match = self._matches(parts.sound_data(digest, body))
                if is_match:
                    matching.add(digest)
        found: list[str] = []
        for rows in pages_of(connection, contents, bodies.JSON, bodies.HEADER, size=_PAGE):
            numbers = [
                seq for seq, data, header in rows if matching & {*bodies.roots_of(header)} or self._matches(data)
            ]
            if numbers:
                query = select(entries.c.subject).where(entries.c.seq.in_(numbers)).order_by(entries.c.seq)
                found += connection.scalars(query).all()
        for rows in pages_of(connection, schema.payloads, size=_PAGE):
            found += [record_id for record_id, body in rows if self._matches(body)]
        found += connection.scalars(select(schema.streams.c.record_id)).all()
        return [record_id for record_id in dict.fromkeys(found) if record_id not in self._ids]

    def _matches(self, data: bytes | None) -> bool:
        strings = _strings_of_json(data)
        return any(_key(text) in self._by_text for text in strings) or bool(self._distinctive_in(strings))

    def _distinctive_in(self, strings: Iterable[str]) -> list[str]:
        joined = "\0".join(strings) if self._distinctive else ""
        return [text for text in self._distinctive if text in joined]

    def _sources_in(self, turn: _Turn) -> set[str]:
        strings = turn.strings | set(_strings(turn.messages))
        found = {record_id for text in self._distinctive_in(strings) for record_id in self._distinctive[text]}
        # The last history is left out: a record that only asks the same question continues nothing.
        continued = set(_histories(turn.messages)[:-1])
        continued |= set(map(_exchange, turn.messages, turn.messages[1:]))
        # A history that was cut to a window may begin with an answer that has lost its question.
        spoken = [message for message in turn.messages if message["role"] != "system"]
        continued |= {_key(_said(message)) for message in spoken[:1] if message["role"] == "assistant"}
        for source in {source for text in strings for source in self._by_text.get(_key(text), ())}:
            if source.conversation is not None and turn.conversation is not None:
                is_later_turn = source.conversation == turn.conversation and source.seq < turn.seq
            else:
                is_later_turn = not continued.isdisjoint((source.history, source.exchange, source.answer))
            if is_later_turn:
                found.add(source.id)
        return found


def _turn_of(connection: Connection, record_id: str) -> _Turn | None:
    """A record or an unfinished stream, with its notes and its unmasked copy. None for a policy's text."""
    try:
        steps = steps_of(connection, [record_id])[record_id]
    except StoreError:
        # A damaged record must not keep others, or itself, from being purged.
        return None
    asked = [step for step in steps if step.kind in ("start", "decision")]
    if not asked:
        return None
    evidence: Any = asked[-1].content.get("evidence", asked[-1].content)
    request = evidence.get("request") or {}
    released = [str(step.content.get("text", "")) for step in steps if step.kind == "released"]
    streamed = "".join(released) + pieces.stored_text(connection, record_id)
    answer: dict[str, Any] = {"role": "assistant", "content": streamed, "streamed": streamed}
    if "response" in evidence:
        response = evidence["response"]
        answer |= {"content": response["text"], "reasoning": response.get("reasoning", "")}
        answer |= {"tool_calls": response["tool_calls"]}
        answer["corrected"] = [each.text or each.arguments for each in corrections_in(steps)]
    payloads = schema.payloads
    unmasked = connection.scalar(select(payloads.c.body).where(payloads.c.record_id == record_id))
    strings = {streamed.strip(), *_strings([step.content for step in steps]), *_strings_of_json(unmasked)}
    return _Turn(record_id, asked[0].seq, request.get("conversation_id"), request.get("messages", []), answer, strings)


def _own_text(turn: _Turn) -> set[str]:
    added = [turn.answer]
    for message in reversed(turn.messages):
        if message["role"] == "assistant" and len(added) > 1:
            break
        if message["role"] != "system":
            added.append(message)
    said = [[message.get(field) for field in ("content", "reasoning", "streamed", "corrected")] for message in added]
    arguments = [list(call["arguments"].values()) for call in turn.answer.get("tool_calls", ())]
    return set(_strings([said, arguments]))


def _histories(messages: Sequence[dict[str, Any]]) -> list[bytes]:
    """A digest of each beginning of a conversation. System messages are left out, since they often hold the time."""
    histories = [b""]
    for message in messages:
        if message["role"] != "system":
            histories.append(_key(histories[-1].hex() + _said(message)))
    return histories[1:] or [b""]


def _exchange(question: dict[str, Any], answer: dict[str, Any]) -> bytes:
    return _key(_said(question) + _said(answer))


def _said(message: dict[str, Any]) -> str:
    calls = [[call["name"], call["arguments"]] for call in message.get("tool_calls", ())]
    return json.dumps([message["role"], message["content"].strip(), calls], sort_keys=True)


def _key(text: str) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=16).digest()


def _strings_of_json(data: bytes | None) -> set[str]:
    try:
        return set(_strings(json.loads(data or b"null")))
    except ValueError:
        return set()


def _strings(value: Any) -> Iterator[str]:
    """Every string among the values of some JSON that is not blank, and each whole number that is long."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, str) and value.strip():
            yield value.strip()
        elif isinstance(value, int) and abs(value) >= 10_000:
            yield str(value)
