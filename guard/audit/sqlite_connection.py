"""A SQLite connection that stays safe when its process forks, or opens and closes the database's files.

SQLite relies on POSIX locks. A process loses all of those on a file when it closes any descriptor of that file, as
`shutil.copy` does. A forked child never has them, though its copy of SQLite believes so. Another program then takes
itself for the last user, and deletes a journal that is still being written. So each lock that matters is doubled here
by one that cannot be lost, and a child closes what it inherited before it opens anything.
"""

import os
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self

from guard.audit.file_locks import ByteRange, LockFile
from guard.audit.schema import VERSION_TABLE
from guard.forks import in_forked_child, no_fork

JOURNAL_BYTES = 384 * 1024
"""A journal that has grown past this size is moved into the database."""

# SQLite's own ranges. While they are locked, no program deletes the journal or resets its index in the -shm file.
_DATABASE_IN_USE = ByteRange(0x40000002, 510)
_INDEX_IN_USE = ByteRange(128)
# Ours, in the database file, where SQLite locks nothing.
_WRITING = ByteRange(0x40001000)
_READING = ByteRange(0x40001002)
_OPENING_OR_CLOSING = ByteRange(0x40001004)

_CLOSING_SECONDS = 1
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "secure_delete = ON",
    "wal_autocheckpoint = 0",
    f"journal_size_limit = {JOURNAL_BYTES}",
)

_open: "weakref.WeakSet[SqliteConnection]" = weakref.WeakSet()
_inherited_in_mid_write: "list[SqliteConnection]" = []


class _EagerCursor(sqlite3.Cursor):
    """Runs each statement to its end, so that a fork finds none half done."""

    _rows: Iterator[Any] = iter(())

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        with no_fork():
            super().execute(sql, parameters)
            self._rows = iter(super().fetchall())
        return self

    def executemany(self, sql: str, parameters: Any, /) -> Self:
        with no_fork():
            return super().executemany(sql, parameters)

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchmany(self, size: int | None = 1) -> list[Any]:
        return list(islice(self._rows, size))

    def fetchall(self) -> list[Any]:
        return list(self._rows)


class SqliteConnection(sqlite3.Connection):
    """A connection to the store in the existing file `path`, to be used inside `reading` or `writing`.

    `timeout` is how many seconds to wait for a lock. Without `create`, a file that holds no store is left as it is.
    """

    _is_open = False

    def __init__(self, path: str, timeout: float, create: bool) -> None:
        self._path = os.path.realpath(path)
        self._timeout = timeout
        self._is_writing = False
        self._is_inherited = False
        self._pins: list[LockFile] = []
        for inherited in list(_inherited_in_mid_write):
            if inherited._path == self._path:
                inherited.close()
        with no_fork():
            self._locks = LockFile(self._path)
            try:
                super().__init__(self._path, timeout, isolation_level=None, check_same_thread=False)
                self._is_open = True
                _open.add(self)
                self._locks.acquire(_OPENING_OR_CLOSING, timeout, exclusive=True)
                with self.reading():
                    self._set_up(create)
                self._locks.release(_OPENING_OR_CLOSING)
            except BaseException:
                self._close_files()
                raise

    def _set_up(self, create: bool) -> None:
        for pragma in _PRAGMAS:
            self._run(f"PRAGMA {pragma}")
        # The journal mode is kept in the file, which may be another program's unless a store is to be made there.
        if not create and not self._run(f"SELECT 1 FROM sqlite_master WHERE name = '{VERSION_TABLE}'"):
            return
        if self._run("PRAGMA journal_mode = WAL") != ("wal",):
            raise sqlite3.OperationalError("its file system does not support a write-ahead log")
        # This read opens the journal's index. The first to open it must find it unpinned, to rebuild it after a crash.
        self._run("SELECT 1 FROM sqlite_master")
        for path, in_use in ((self._path, _DATABASE_IN_USE), (self._path + "-shm", _INDEX_IN_USE)):
            self._pins.append(LockFile(path))
            self._pins[-1].acquire(in_use, self._timeout, exclusive=False)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A block during which nobody moves the journal into the database under this connection's view."""
        try:
            self._locks.acquire(_READING, self._timeout, exclusive=False)
            yield
        finally:
            self._finish(_READING)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A block during which no other connection, in any process, writes."""
        try:
            self._locks.acquire(_WRITING, self._timeout, exclusive=True)
            self._is_writing = True
            yield
            # The write is durable by now, and must not be reported as failed.
            with suppress(sqlite3.Error, OSError):
                if Path(self._path + "-wal").stat().st_size > JOURNAL_BYTES:
                    self.checkpoint("PASSIVE")
        finally:
            self._finish(_WRITING)
            self._is_writing = False

    def checkpoint(self, mode: str) -> bool:
        """Inside `writing`, move the journal into the database. Gives False if a reader is in the way."""
        with no_fork():
            if not self._locks.try_acquire(_READING, exclusive=True):
                return False
            try:
                was_busy, _, _ = self._run(f"PRAGMA wal_checkpoint({mode})")
            finally:
                self._locks.release(_READING)
        return not was_busy

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]
        """A cursor whose statements a fork waits for."""
        if self._is_inherited:
            raise sqlite3.OperationalError("this transaction belongs to the process that forked this one")
        return super().cursor(_EagerCursor)

    def rollback(self) -> None:
        """End the transaction, unless it is the parent process's."""
        with no_fork():
            if self._is_open and not self._is_inherited:
                super().rollback()

    def close(self) -> None:
        """Close the connection. The last one of all processes moves the journal into the database and deletes it."""
        if not self._is_open:
            return
        with no_fork():
            if self in _inherited_in_mid_write:
                # Dropping a write tidies the journal's index, which all processes share.
                with closing(LockFile(self._path)) as locks:
                    locks.acquire(_WRITING, self._timeout, exclusive=True)
                    self._close_files()
                return
            # A connection that closes while pinned leaves the journal for the next one, which is safe too.
            with suppress(sqlite3.OperationalError):
                self._locks.acquire(_OPENING_OR_CLOSING, _CLOSING_SECONDS, exclusive=True)
                self._unpin()
            self._close_files()

    def __del__(self) -> None:
        self.close()

    def _run(self, statement: str) -> Any:
        return self.cursor().execute(statement).fetchone()

    def _finish(self, held: ByteRange) -> None:
        try:
            self.rollback()
        finally:
            self._locks.release(held)

    def _unpin(self) -> None:
        """Pins are closed and never released, so that they also last while a child closes its copy."""
        for pin in self._pins:
            pin.close()

    def _close_files(self) -> None:
        if self._is_open:
            super().close()
        self._is_open = False
        _open.discard(self)
        with suppress(ValueError):
            _inherited_in_mid_write.remove(self)
        self._unpin()
        self._locks.release(_OPENING_OR_CLOSING)
        self._locks.close()

    def _disown(self) -> None:
        """In a forked child: let go of the parent's connection without touching its locks or its transaction."""
        self._is_inherited = True
        self._locks.close()
        if self._is_writing:
            _open.discard(self)
            _inherited_in_mid_write.append(self)
        else:
            self._close_files()


def _disown_all() -> None:
    for connection in list(_open):
        connection._disown()


in_forked_child(_disown_all)
