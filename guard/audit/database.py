"""Connecting to SQLite or PostgreSQL: durable transactions, one writer at a time, and errors that name the fix."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from guard.audit.schema import REVISION, VERSION_TABLE
from guard.errors import StoreError, require_extra
from guard.locations import data_dir

_WRITER_LOCK = int.from_bytes(b"depthgrd")
_FIXES = {
    ("locked", "lock timeout"): "Another program holds its write lock; end that program's transaction and try again.",
    ("full", "i/o error", "no space"): "Free some space on its disk and try again.",
    ("not a database", "malformed"): "Name another store, or restore this one from a backup.",
}


def resolve(location: str | Path | None) -> URL:
    """The URL of a store given as a URL or a file, else in GUARD_STORE, else in the user's data folder."""
    location = str(location or os.environ.get("GUARD_STORE") or data_dir() / "audit.db")
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        require_extra("postgres", "psycopg")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or not url.database or url.database == ":memory:":
        raise StoreError("A store is a file, sqlite:///FILE or postgresql://USER@HOST/DATABASE. Name one of these.")
    return URL.create("sqlite", database=str(Path(url.database).expanduser().absolute()))


class Database:
    def __init__(self, location: str | Path | None, *, create: bool, timeout: float) -> None:
        url = resolve(location)
        self.is_sqlite = url.drivername == "sqlite"
        self.name = url.difference_update_query(["password"]).render_as_string(hide_password=True)
        """The URL without its password."""
        self.timeout = timeout
        self._writer = threading.Lock()
        self._process = os.getpid()
        self.file = Path(str(url.database)) if self.is_sqlite else None
        if self.file:
            self.name = f"sqlite:///{self.file}"
            self._make_private_file(self.file, create)
        self._engine = create_engine(
            url,
            # Transactions are begun by hand, since a write must take its lock before it reads.
            isolation_level="AUTOCOMMIT",
            connect_args={"timeout": timeout} if self.is_sqlite else {"connect_timeout": max(2, round(timeout))},
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _session_setup(self.is_sqlite, create, timeout))
        self.close = weakref.finalize(self, self._engine.dispose)
        self._migrate(create)

    @contextmanager
    def connect(self, doing: str = "read") -> Iterator[Connection]:
        """A connection outside any transaction."""
        if self._process != os.getpid():
            # A forked child must not speak on its parent's connections.
            self._engine.dispose(close=False)
            self._writer, self._process = threading.Lock(), os.getpid()
        try:
            with self._engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            # The first line only, and no chained exception: a driver's details can quote the row.
            raise self._failure(doing, str(getattr(error, "orig", error)).partition("\n")[0]) from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view of the store, which keeps no writer waiting."""
        with self.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
            # Handing the connection back rolls back, here and after a failed write.
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """The only open write transaction, over all processes. It is on disk when the block ends."""
        with self.connect("write") as connection:
            # Threads queue here, because SQLite's own waiting polls and is not fair.
            if not self._writer.acquire(timeout=self.timeout):
                raise self._failure("write", "it is locked")
            try:
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    connection.exec_driver_sql(
                        f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_WRITER_LOCK})"
                    )
                yield connection
                connection.exec_driver_sql("COMMIT")
            finally:
                self._writer.release()

    def _failure(self, doing: str, cause: str) -> StoreError:
        fixes = (fix for words, fix in _FIXES.items() if any(word in cause.lower() for word in words))
        fix = next(fixes, "Check the store's address and your access to it.")
        return StoreError(f"Cannot {doing} the audit store {self.name}: {cause}. {fix}")

    def _missing(self) -> StoreError:
        return StoreError(f"There is no audit store at {self.name}. Check --store or GUARD_STORE.")

    def _make_private_file(self, path: Path, create: bool) -> None:
        """SQLite gives its journal files the permissions of the database."""
        if not create and not path.exists():
            raise self._missing()
        try:
            with _CREATING:
                if not path.exists():
                    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    path.touch(mode=0o600)
                elif create and path.is_file() and path.stat().st_size == 0:
                    path.chmod(0o600)
        except OSError as error:
            raise self._failure("create", error.strerror or str(error)) from None

    def _migrate(self, create: bool) -> None:
        with self.connect("open") as connection:
            exists = inspect(connection).has_table(VERSION_TABLE)
            if exists and connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar() == REVISION:
                return
        if not exists and not create:
            raise self._missing()
        from guard.audit.migrations import upgrade

        with self.write() as connection:
            upgrade(connection)


# Closing any descriptor of a file drops the process's locks on it, so no thread may touch a store that is open.
_CREATING = threading.Lock()


def _session_setup(is_sqlite: bool, create: bool, timeout: float) -> Any:
    def postgresql(connection: Any, _: object) -> None:
        connection.execute(f"SET lock_timeout = {max(1, round(timeout * 1000))}")
        connection.execute(
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        )
        connection.commit()

    def sqlite(connection: sqlite3.Connection, _: object) -> None:
        deadline = time.monotonic() + timeout
        # The journal mode is kept in the file, which may be another program's unless a store is to be made there.
        while create:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # When several programs create one store at once, this statement fails without waiting.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        for pragma in ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")

    return sqlite if is_sqlite else postgresql
