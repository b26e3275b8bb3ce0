"""Storing each message and tool once, however many records have it.

A part is stored under the SHA-256 of its bytes. It is a message or a tool as JSON, or a list of the digests of other
parts. A long sequence is a tree of short lists, and a record holds only the digest of the root. Where a list ends
depends on its members alone, so a turn that adds, drops or changes a few messages makes only a few new lists.
"""

import hashlib
import json
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, case, func, select

from guard.audit.schema import parts
from guard.evidence import Message, Tool

DIGEST_BYTES = 32
_LIST = b"L"
_ZLIB = b"x"
_USUAL_LIST = 8
_LONGEST_LIST = 32
_COMPRESS_FROM = 1024
_PER_QUERY = 500
_CACHE_BYTES = 16 << 20
_CACHE_ENTRY_BYTES = 500

_WANTED = parts.c.digest.in_(bindparam("digests", expanding=True))
_PRESENT = select(parts.c.digest, parts.c.number).where(_WANTED)
_BODIES = select(parts.c.digest, parts.c.body).where(_WANTED)
_INSERT = parts.insert().inline()
LIST_BODY = case((func.substr(parts.c.body, 1, len(_LIST)) == _LIST, parts.c.body))
"""Selects the body of a list, and null for a message or a tool."""


class Part(NamedTuple):
    """A message, a tool or a list, ready to be stored."""

    digest: bytes
    body: bytes
    size: int
    """The bytes of JSON in it, or under it."""
    members: Sequence["Part"] = ()


class _Cache(dict[Hashable, Any]):
    """Spares a turn the work on its history. It starts afresh when full, which needs no lock."""

    _size = 0

    def keep(self, key: Hashable, value: Any, size: int) -> None:
        if self._size > _CACHE_BYTES:
            self.clear()
            self._size = 0
        self._size += size + _CACHE_ENTRY_BYTES
        self[key] = value


_prepared = _Cache()
_loaded = _Cache()


def compressed(data: bytes, from_size: int = _COMPRESS_FROM) -> bytes:
    """JSON as it is stored: compressed if it has at least `from_size` bytes."""
    return zlib.compress(data, 1) if len(data) >= from_size else data


def decompressed(body: bytes) -> bytes:
    """The reverse of `compressed`. Raises `ValueError` if the bytes are damaged."""
    if not body.startswith(_ZLIB):
        return body
    stream = zlib.decompressobj()
    with suppress(zlib.error):
        data = stream.decompress(body)
        if stream.eof and not stream.unused_data:
            return data
    raise ValueError("damaged compressed data")


def tree_of(records: Iterable[Message | Tool]) -> Part:
    """The root of the tree that holds these messages or tools in order."""
    level = _lists_of([_part_of(record) for record in records])
    while len(level) > 1:
        level = _lists_of(level)
    return level[0]


def save(connection: Connection, roots: Sequence[Part]) -> None:
    """Store what is new under these roots. Under a list that is already there, everything is."""
    missing: dict[bytes, Part] = {}
    level = {root.digest: root for root in roots}
    while level:
        present = numbers_of(connection, level)
        new = [part for digest, part in level.items() if digest not in present]
        missing |= {part.digest: part for part in new}
        level = {member.digest: member for part in new for member in part.members}
    rows = [{"digest": part.digest, "body": part.body} for part in _members_first(roots, missing)]
    if rows:
        connection.execute(_INSERT, rows)


def load(connection: Connection, roots: Iterable[bytes]) -> dict[bytes, Any]:
    """Every sound part under these roots, by digest, for `records_under`. The values must not be changed."""
    found: dict[bytes, Any] = {}
    level = set(roots)
    while level:
        values = {digest: _loaded.get(digest) for digest in level}
        unknown = [digest for digest, value in values.items() if value is None]
        for digest, body in _rows(connection, _BODIES, unknown):
            data = sound_data(digest, body)
            if data is not None:
                values[digest] = members_of(data) if is_list(data) else json.loads(data)
                _loaded.keep(digest, values[digest], len(data))
        found |= {digest: value for digest, value in values.items() if value is not None}
        lists = [value for value in values.values() if isinstance(value, list)]
        level = {member for members in lists for member in members if member not in found}
    return found


def records_under(root: bytes, loaded: dict[bytes, Any]) -> list[dict[str, Any]]:
    """The messages or tools of one tree, as JSON. Raises `KeyError` if one is lost or was edited."""
    value = loaded[root]
    if isinstance(value, dict):
        return [value]
    return [record for member in value for record in records_under(member, loaded)]


def numbers_of(connection: Connection, digests: Iterable[bytes]) -> dict[bytes, int]:
    """The row number of each of these parts that the store has."""
    return {row.digest: row.number for row in _rows(connection, _PRESENT, list(digests))}


def sound_data(digest: bytes, body: object) -> bytes | None:
    """A stored part's bytes, or None if they are not those that `digest` names."""
    if not isinstance(body, bytes):
        return None
    try:
        data = decompressed(body)
    except ValueError:
        return None
    return data if hashlib.sha256(data).digest() == digest else None


def is_list(body: bytes) -> bool:
    """Whether a stored part is a list of others."""
    return body.startswith(_LIST)


def members_of(body: bytes) -> list[bytes]:
    """The digests in a stored list; none for a message or a tool."""
    if not is_list(body):
        return []
    return [body[start : start + DIGEST_BYTES] for start in range(len(_LIST), len(body), DIGEST_BYTES)]


def _part_of(record: Message | Tool) -> Part:
    is_plain = isinstance(record, Message) and not record.tool_calls
    # Calls and schemas are keyed by their JSON, since Python takes 1, 1.0 and True for equal.
    key = tuple(vars(record).values()) if is_plain else record.__pydantic_serializer__.to_json(record)
    part: Part | None = _prepared.get(key)
    if part is None:
        data = record.__pydantic_serializer__.to_json(record)
        part = Part(hashlib.sha256(data).digest(), compressed(data), len(data))
        _prepared.keep(key, part, len(data))
    return part


def _lists_of(members: Sequence[Part]) -> list[Part]:
    groups: list[list[Part]] = [[]]
    for member in members:
        last = groups[-1]
        is_boundary = len(last) > 1 and member.digest[0] % _USUAL_LIST == 0
        if is_boundary or len(last) == _LONGEST_LIST:
            groups.append([member])
        else:
            last.append(member)
    return [_list_of(group) for group in groups]


def _list_of(members: Sequence[Part]) -> Part:
    body = _LIST + b"".join([member.digest for member in members])
    size = sum([member.size for member in members])
    return Part(hashlib.sha256(body).digest(), body, size, members)


def _members_first(candidates: Sequence[Part], missing: dict[bytes, Part]) -> Iterator[Part]:
    """Each missing part once, with a list after its members. It empties `missing`."""
    for part in candidates:
        if missing.pop(part.digest, None):
            yield from _members_first(part.members, missing)
            yield part


def _rows(connection: Connection, query: Any, digests: Sequence[bytes]) -> Iterator[Row[*tuple[Any, ...]]]:
    for start in range(0, len(digests), _PER_QUERY):
        yield from connection.execute(query, {"digests": digests[start : start + _PER_QUERY]}).all()
