"""The stored bytes of an entry's content.

A note, and everything that format 1 wrote, is plain JSON. Content with a request starts with a header: the roots of
the request's messages and tools, which are stored apart, and the size of the whole. JSON without those two follows.
"""

import json
import struct
import zlib
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Dialect, LargeBinary, TypeDecorator, func, type_coerce

from guard.audit import parts
from guard.audit.schema import contents
from guard.evidence import Request

_TAG = b"R"
_HEADER = struct.Struct(f">c{parts.DIGEST_BYTES}s{parts.DIGEST_BYTES}sQ")
_COMPRESS_FROM = 4096


class _OwnJson(TypeDecorator[bytes]):
    impl = LargeBinary
    cache_ok = True

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        if value is None or not roots_of(value):
            return value
        try:
            return parts.decompressed(value[_HEADER.size :])
        except ValueError:
            # It is no JSON, so whoever parses it reports the record as damaged.
            return value


JSON = type_coerce(contents.c.body, _OwnJson()).label("body")
"""Selects a body's JSON, in which a request of format 2 has no messages and no tools."""
HEADER = func.substr(contents.c.body, 1, _HEADER.size, type_=LargeBinary).label("header")
"""Selects as much of a body as `roots_of` and `size_of` read."""


@dataclass(frozen=True)
class Body:
    """An entry's content, and the trees of parts that must be stored with it."""

    data: bytes
    trees: tuple[parts.Part, ...] = ()


def without_parts(request: Request) -> Request:
    """What remains of a request in the JSON of its entry."""
    return request.model_copy(update={"messages": (), "tools": ()})


def body_of(data: bytes, request: Request | None) -> Body:
    """The body for JSON in which `request` stands as `without_parts` leaves it."""
    if request is None:
        return Body(data)
    messages = parts.tree_of(request.messages)
    tools = parts.tree_of(request.tools)
    header = _HEADER.pack(_TAG, messages.digest, tools.digest, len(data) + messages.size + tools.size)
    return Body(header + parts.compressed(data, _COMPRESS_FROM), (messages, tools))


def json_of(body: bytes, size: int = 0) -> bytes:
    """A stored body's JSON as `JSON` selects it, or with `size` only that many bytes of one that is compressed."""
    data = body[_HEADER.size :] if roots_of(body) else body
    if data.startswith(b"{") or not size:
        return parts.decompressed(data)
    try:
        return zlib.decompressobj().decompress(data, size)
    except zlib.error:
        raise ValueError("damaged compressed data") from None


def roots_of(body: object) -> tuple[bytes, ...]:
    """The roots of a body's messages and tools, if it has a header."""
    if not isinstance(body, bytes) or not body.startswith(_TAG) or len(body) < _HEADER.size:
        return ()
    _, messages, tools, _ = _HEADER.unpack_from(body)
    return messages, tools


def size_of(header: bytes | None, length: int | None) -> int:
    """The bytes of JSON that reading a body gives, from its `HEADER` and its stored length."""
    if header and roots_of(header):
        return int(_HEADER.unpack_from(header)[-1])
    return length or 0


def whole_json(data: bytes, header: bytes, loaded: dict[bytes, Any]) -> Any:
    """A body's content with its request complete, from its `JSON`, its `HEADER` and what `parts.load` gave."""
    # The standard parser, since pydantic's own refuses nesting that its serialiser writes.
    content = json.loads(data)
    roots = roots_of(header)
    if roots:
        request = content.get("evidence", content)["request"]
        request["messages"] = parts.records_under(roots[0], loaded)
        request["tools"] = parts.records_under(roots[1], loaded)
    return content
