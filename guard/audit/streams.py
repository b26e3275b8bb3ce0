"""Logging a stream's text piece by piece, before each piece is released."""

import time

from sqlalchemy import Connection, bindparam

from guard.audit import pieces, schema
from guard.audit.credentials import MASK
from guard.audit.database import mark_secret_erased
from guard.audit.masking import Masker
from guard.audit.recording import append_start
from guard.audit.store import Store, is_decided
from guard.errors import StoreError
from guard.evidence import Request, Response
from guard.forks import no_fork
from guard.strings import storable

_CONTEXT = 512
"""How many earlier characters are searched again with each piece. A find there has the whole text searched."""
_OPEN_CREDENTIAL = 100
"""A credential that ended within this many characters may go on in the next piece."""

_ADVANCE = schema.streams.update().where(
    schema.streams.c.record_id == bindparam("id"), schema.streams.c.digest == bindparam("previous")
)
_INSERT = schema.pieces.insert()


class StreamLog:
    """The log of one streamed answer, for one thread at a time. Creating it makes the stream's start durable.

    Record the decision under `record_id`. Until then, `guard log` shows the stream as unfinished, with its text so far.
    """

    def __init__(self, store: Store, request: Request) -> None:
        self._store = store
        self._request = request
        with no_fork():
            self._masker = Masker(request, redact=store.redact)
        self._text = ""
        self._logged = ""
        """`_text` as it is stored, masked at equal length."""
        self._sealed = 0
        """How much of it was sealed or purged while the stream was silent."""
        self.record_id = append_start(store, request)

    def append(self, piece: str) -> None:
        """Make `piece` durable, so that it may be released. Raises `StoreError` if it is not."""
        if not piece:
            return
        text = self._text + storable(piece)
        logged = self._masked(text)
        with self._store.database.write() as connection:
            sealed = self._write(connection, logged)
            if not logged.startswith(self._logged):
                # The earlier pieces had the beginning of a credential.
                mark_secret_erased(connection)
        self._text = text
        self._logged = logged
        self._sealed = sealed

    @no_fork()
    def _masked(self, text: str) -> str:
        """All of `text` as it should be stored. Most pieces need only a look at its end."""
        if not self._store.redact:
            return text
        unchanged = self._logged + text[len(self._logged) :]
        start = max(0, len(self._logged) - _CONTEXT)
        end = Response(text=text[start:])
        searched = (Masker(end)(end).text, self._masker(end).text)
        is_open = self._logged[-_OPEN_CREDENTIAL:] != self._text[-_OPEN_CREDENTIAL:]
        if not is_open and not any(_masks_more(one, unchanged[start:]) for one in searched):
            return unchanged
        whole = Response(text=text)
        self._masker = Masker(self._request, whole)
        return self._masker(whole).text

    def _write(self, connection: Connection, logged: str) -> int:
        """Bring the stored pieces up to `logged`, and give the new value of `_sealed`."""
        digest = self._store.digest
        now = time.time_ns() // 1000
        if logged.startswith(self._logged):
            change = {
                "id": self.record_id,
                "previous": pieces.text_digest(digest, self.record_id, self._logged[self._sealed :]),
                "digest": pieces.text_digest(digest, self.record_id, logged[self._sealed :]),
                "changed_at": now,
            }
            if connection.execute(_ADVANCE, change).rowcount:
                position = len(self._logged)
                row = {"record_id": self.record_id, "position": position, "body": logged[position:].encode()}
                connection.execute(_INSERT, row)
                return self._sealed
        sealed = self._sealed
        if pieces.stored_digest(connection, self.record_id) is None:
            if is_decided(connection, self.record_id):
                raise StoreError(f"Record {self.record_id} is already decided, so no more text can be logged for it.")
            sealed = len(self._logged)
        pieces.replace_text(connection, digest, self.record_id, logged[sealed:], now)
        return sealed


def _masks_more(masked: str, stored: str) -> bool:
    return MASK in masked and any(new == MASK != old for new, old in zip(masked, stored, strict=True))
