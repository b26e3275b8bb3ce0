"""Logging a stream's text piece by piece, before each piece is released."""

from guard.audit.credentials import mask
from guard.audit.recording import append_start
from guard.audit.schema import pieces
from guard.audit.store import Store
from guard.evidence import Request
from guard.strings import storable


class StreamLog:
    """The log of one streamed answer. Creating it makes the stream's start durable.

    Record the decision under `record_id`.
    """

    def __init__(self, store: Store, request: Request) -> None:
        self._store = store
        self._text = ""
        self.record_id = append_start(store, request)

    def append(self, piece: str) -> None:
        """Make `piece` durable, so that it may be released. Raises `StoreError` if it is not."""
        text = self._text + storable(piece)
        logged = mask(text) if self._store.redact else text
        with self._store.database.write() as connection:
            connection.execute(pieces.delete().where(pieces.c.record_id == self.record_id))
            connection.execute(pieces.insert(), {"record_id": self.record_id, "position": 0, "body": logged.encode()})
        self._text = text
