"""Connecting to SQLite or PostgreSQL: durable transactions, one writer at a time, and errors that name the fix."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from sqlalchemy import URL, Connection, Delete, Engine, Row, Table, create_engine, event, inspect, select, tuple_
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from guard.audit import schema
from guard.audit.addresses import public_name, resolve
from guard.audit.sqlite_connection import SqliteConnection
from guard.errors import StoreError
from guard.forks import in_forked_child, no_fork

_WRITER_LOCK = int.from_bytes(b"depthgrd")
_BEGIN_POSTGRESQL_WRITE = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_WRITER_LOCK})"
_ERASING_SECONDS = 0.5
_PAUSE_SECONDS = 0.01
_FIXES = {
    ("locked", "lock timeout"): "Another program holds its write lock; end that program's transaction and try again.",
    ("full", "i/o error", "no space"): "Free some space on its disk and try again.",
    ("not a database", "malformed"): "Name another store, or restore this one from a backup.",
}
# Transactions are begun by hand, since a write must take its lock before it reads.
_ENGINE_OPTIONS: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}

_SqliteLock = Callable[[SqliteConnection], AbstractContextManager[None]]

_databases: "weakref.WeakSet[Database]" = weakref.WeakSet()
_postgresql_connections: "weakref.WeakSet[Any]" = weakref.WeakSet()


class Database:
    """The database under a store, brought to the newest format. Threads and forked children may share it.

    `location` is as `Store` takes it. `timeout` is how many seconds to wait for other writers.
    """

    def __init__(self, location: str | Path | None, *, create: bool, timeout: float) -> None:
        url = resolve(location)
        self.is_sqlite = url.drivername == "sqlite"
        self.name = public_name(url)
        """The URL without its secrets."""
        self.timeout = timeout
        self.file = Path(str(url.database)) if self.is_sqlite else None
        self._writer = threading.Lock()
        self._journal_has_secret = False
        if self.file:
            self._make_private_file(self.file, create)
            connect = partial(SqliteConnection, str(self.file), timeout, create)
            self._engine = create_engine(url, creator=connect, pool_size=0, **_ENGINE_OPTIONS)
            event.listen(self._engine, "after_execute", _notice_erased_copy)
        else:
            self._engine = _postgresql_engine(url, timeout)
        _databases.add(self)
        weakref.finalize(self, self._engine.dispose)
        self._migrate(create)

    def close(self) -> None:
        """Close this process's idle connections."""
        self._engine.dispose()

    @contextmanager
    def connect(self, doing: str = "read") -> Iterator[Connection]:
        """A connection outside any transaction. `doing` is the verb for an error's message."""
        with self._connection(doing, SqliteConnection.reading) as connection:
            yield connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view of the store, which keeps no writer waiting."""
        with self.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
            # Handing the connection back rolls back, here and after a failed write.
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """The only open write transaction, over all processes. It is on disk when the block ends.

        If it deletes an unmasked copy or calls `mark_secret_erased`, SQLite's journal is emptied after it. When a long
        read is in the way of that, each later write tries again.
        """
        with self.exclusive("write") as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _BEGIN_POSTGRESQL_WRITE)
            yield connection
            connection.exec_driver_sql("COMMIT")
            erased_secret = connection.info.pop("erased_secret", False)
            if erased_secret and self.is_sqlite:
                self._journal_has_secret = True
        if self._journal_has_secret:
            # The write is durable by now, and must not be reported as failed.
            with suppress(StoreError):
                self.empty_journal(_ERASING_SECONDS if erased_secret else 0)

    def empty_journal(self, timeout: float) -> bool:
        """Move SQLite's journal into the database and cut it to nothing. False if a read outlasts `timeout` seconds."""

        def attempt() -> bool:
            with self.exclusive("compact") as connection:
                is_empty = sqlite_of(connection).checkpoint("TRUNCATE")
                if is_empty:
                    self._journal_has_secret = False
                return is_empty

        return wait_until(attempt, timeout)

    @contextmanager
    def exclusive(self, doing: str) -> Iterator[Connection]:
        """A connection outside any transaction, while no other thread writes, and on SQLite no other process."""
        # Threads queue here, because waiting for a file lock polls and is not fair.
        writer = self._writer
        if not writer.acquire(timeout=self.timeout):
            raise self._failure(doing, "it is locked")
        try:
            with self._connection(doing, SqliteConnection.writing) as connection:
                yield connection
        finally:
            writer.release()

    @contextmanager
    def _connection(self, doing: str, lock: _SqliteLock) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                locked = lock(sqlite_of(connection)) if self.is_sqlite else nullcontext()
                with locked:
                    yield connection
        except (SQLAlchemyError, sqlite3.Error) as error:
            # The first line only, and no chained exception: a driver's details can quote the row.
            raise self._failure(doing, str(getattr(error, "orig", error)).partition("\n")[0]) from None

    def _failure(self, doing: str, cause: str) -> StoreError:
        fixes = (fix for words, fix in _FIXES.items() if any(word in cause.lower() for word in words))
        fix = next(fixes, "Check the store's address and your access to it.")
        # libpq quotes a parameter that it refuses, with any other that a missing & has left inside it.
        before, equals, _ = cause.partition("=")
        cause = f"{before}=…" if equals else cause
        return StoreError(f"Cannot {doing} the audit store {self.name}: {cause}. {fix}")

    def _missing(self) -> StoreError:
        return StoreError(f"There is no audit store at {self.name}. Check --store or GUARD_STORE.")

    def _make_private_file(self, path: Path, create: bool) -> None:
        """SQLite gives its journal files the permissions of the database."""
        if not create and not path.exists():
            raise self._missing()
        try:
            if not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
            elif create and path.is_file() and path.stat().st_size == 0:
                path.chmod(0o600)
        except OSError as error:
            raise self._failure("create", error.strerror or str(error)) from None

    def _migrate(self, create: bool) -> None:
        with self.connect("open") as connection:
            revision = _revision(connection)
        if revision == schema.REVISION:
            return
        if revision is None and not create:
            raise self._missing()
        with self.write() as connection:
            # Another process may have done the work meanwhile.
            revision = _revision(connection)
            if revision is None:
                schema.create(connection)
            elif revision != schema.REVISION:
                from guard.audit.migrations import upgrade

                upgrade(connection)


def mark_secret_erased(connection: Connection) -> None:
    """Inside `Database.write`, say that the transaction removes a secret, of which the journal must keep nothing."""
    connection.info["erased_secret"] = True


def _notice_erased_copy(
    connection: Connection, statement: object, _rows: object, _values: object, _options: object, result: Any
) -> None:
    if isinstance(statement, Delete) and statement.table is schema.payloads and result.rowcount:
        mark_secret_erased(connection)


def wait_until(is_done: Callable[[], object], timeout: float) -> bool:
    """Call `is_done` until it gives a true value. False if it has not after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not is_done():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_PAUSE_SECONDS)
    return True


def sqlite_of(connection: Connection) -> SqliteConnection:
    """The driver's connection under one to a SQLite store."""
    return cast(SqliteConnection, connection.connection.dbapi_connection)


def pages_of(
    connection: Connection, table: Table, *columns: Any, size: int
) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """A whole table in the order of its key, `size` rows at a time. With `columns`, only the key and those."""
    key = list(table.primary_key)
    query = select(*key, *columns) if columns else select(table)
    query = query.order_by(*key).limit(size)
    rows = connection.execute(query).all()
    while rows:
        yield rows
        last = tuple(rows[-1]._mapping[column] for column in key)
        rows = connection.execute(query.where(tuple_(*key) > last)).all()


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(schema.VERSION_TABLE):
        return None
    return str(connection.exec_driver_sql(f"SELECT version_num FROM {schema.VERSION_TABLE}").scalar())


def _postgresql_engine(url: URL, timeout: float) -> Engine:
    connect_args = {"connect_timeout": max(2, round(timeout))}
    try:
        engine = create_engine(url, connect_args=connect_args, pool_pre_ping=True, **_ENGINE_OPTIONS)
    except ArgumentError:
        # Its message quotes the parameter, which may have a secret in it.
        raise StoreError(f"The host or port parameter of the audit store {public_name(url)} is not valid.") from None

    @event.listens_for(engine, "do_connect")
    def connect(dialect: Any, _: object, arguments: Any, keywords: Any) -> Any:
        with no_fork():
            connection = dialect.connect(*arguments, **keywords)
            _postgresql_connections.add(connection)
        connection.execute(f"SET lock_timeout = {max(1, round(timeout * 1000))}")
        connection.execute(
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        )
        connection.commit()
        return connection

    return engine


def _leave_parents_connections() -> None:
    """A child must not speak on its parent's sockets, nor keep them open: a dead parent's write lock would last."""
    for connection in list(_postgresql_connections):
        if not connection.closed:
            with Path(os.devnull).open("rb") as nothing:
                os.dup2(nothing.fileno(), connection.fileno(), inheritable=False)
    _postgresql_connections.clear()
    for database in list(_databases):
        database._writer = threading.Lock()
        database._engine.dispose(close=False)


in_forked_child(_leave_parents_connections)
