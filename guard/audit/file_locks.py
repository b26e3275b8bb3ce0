"""Locks on byte ranges of a file that belong to one descriptor, not to the process.

Linux calls them open file description locks. They conflict with the POSIX locks that SQLite takes, but closing another
descriptor of the file does not drop them. On other systems these do nothing, and SQLite's own locks are all there is.
"""

import os
import sqlite3
import struct
import sys
import time
from typing import NamedTuple

if sys.platform == "linux":
    import fcntl

_FIRST_PAUSE = 0.0002
_LONGEST_PAUSE = 0.004


class ByteRange(NamedTuple):
    """The bytes that a lock covers. They need not exist in the file."""

    start: int
    length: int = 1


class LockFile:
    """A descriptor to take locks through. A forked child shares it, and its locks, until the child closes it."""

    def __init__(self, path: str) -> None:
        self._descriptor: int | None = None
        self._writable = os.access(path, os.W_OK)
        if sys.platform == "linux":
            try:
                self._descriptor = os.open(path, os.O_RDWR if self._writable else os.O_RDONLY)
            except OSError as error:
                raise sqlite3.OperationalError(error.strerror) from None

    def try_acquire(self, where: ByteRange, *, exclusive: bool) -> bool:
        """Take a lock unless another descriptor has one in its way. Who cannot write takes only shared locks."""
        if sys.platform != "linux":
            return True
        if self._descriptor is None:
            raise sqlite3.OperationalError("the connection was closed")
        try:
            self._set(fcntl.F_WRLCK if exclusive and self._writable else fcntl.F_RDLCK, where)
        except (BlockingIOError, PermissionError):
            return False
        except OSError as error:
            raise sqlite3.OperationalError(error.strerror) from None
        return True

    def acquire(self, where: ByteRange, timeout: float, *, exclusive: bool) -> None:
        """Wait up to `timeout` seconds for a lock, then fail as SQLite does."""
        deadline = time.monotonic() + timeout
        pause = _FIRST_PAUSE
        while not self.try_acquire(where, exclusive=exclusive):
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("database is locked")
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def release(self, where: ByteRange) -> None:
        """Give up a lock, if it is held."""
        if self._descriptor is not None:
            self._set(fcntl.F_UNLCK, where)

    def close(self) -> None:
        """Close the descriptor. Its locks end once no forked process has it open either."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _set(self, kind: int, where: ByteRange) -> None:
        assert self._descriptor is not None
        request = struct.pack("hhqqi4x", kind, os.SEEK_SET, where.start, where.length, 0)
        fcntl.fcntl(self._descriptor, fcntl.F_OFD_SETLK, request)
