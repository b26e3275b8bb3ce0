"""The released text of streams that have no decision yet.

Such text stands beside the chain, under a keyed digest, because a later piece can show that an earlier one began a
credential. It leaves when the decision is written. If none comes, it is sealed: moved into an entry of the chain.
"""

import hashlib
import json
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from guard.audit.chain import KeyedDigest, Writer
from guard.audit.schema import pieces, streams

SILENCE_SECONDS = 300
"""A stream that has released nothing for this long is taken to be cut off, and is sealed."""

_DIGEST = select(streams.c.digest).where(streams.c.record_id == bindparam("id"))


def text_digest(digest: KeyedDigest, record_id: str, text: str) -> str:
    """What the table of streams holds for a stream whose pieces make up `text`."""
    return digest("stream", record_id, hashlib.sha256(text.encode()).hexdigest())


def stored_digest(connection: Connection, record_id: str) -> str | None:
    """The digest of a stream's pieces, or None if nothing of that record is beside the chain."""
    digest: str | None = connection.scalar(_DIGEST, {"id": record_id})
    return digest


def stored_text(connection: Connection, record_id: str) -> str:
    """A stream's pieces, joined."""
    query = select(pieces.c.body).where(pieces.c.record_id == record_id).order_by(pieces.c.position)
    bodies = connection.scalars(query).all()
    return b"".join(body if isinstance(body, bytes) else b"\xff" for body in bodies).decode(errors="replace")


def replace_text(connection: Connection, digest: KeyedDigest, record_id: str, text: str, now: int) -> None:
    """Make `text` all that is kept of a stream beside the chain. `now` is in microseconds."""
    if stored_digest(connection, record_id) is not None:
        discard(connection, [record_id])
    row = {"record_id": record_id, "changed_at": now, "digest": text_digest(digest, record_id, text)}
    connection.execute(streams.insert(), row)
    if text:
        connection.execute(pieces.insert(), {"record_id": record_id, "position": 0, "body": text.encode()})


def discard(connection: Connection, record_ids: Sequence[str]) -> None:
    """Delete what is kept of these streams beside the chain."""
    for table in (pieces, streams):
        connection.execute(table.delete().where(table.c.record_id.in_(record_ids)))


def seal(writer: Writer, record_id: str, text: str) -> None:
    """Put a stream's text into the chain, in place of its pieces."""
    writer.append("released", record_id, {}, json.dumps({"text": text}).encode())
    discard(writer.connection, [record_id])


def seal_silent(writer: Writer) -> None:
    """Seal the streams that were cut off. One that was tampered with is left for `verify` to report."""
    silent = select(streams).where(streams.c.changed_at < writer.now - SILENCE_SECONDS * 1_000_000)
    for stream in writer.connection.execute(silent).all():
        text = stored_text(writer.connection, stream.record_id)
        if text_digest(writer.digest, stream.record_id, text) == stream.digest:
            seal(writer, stream.record_id, text)
    writer.flush()
