"""Keeping a fork from copying a native library in the middle of a call, or a module in the middle of its import.

The child would inherit their locks without the thread that releases them.
"""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_local = threading.local()
_registering = threading.RLock()
_thread_locks: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_held_for_fork: "list[threading.RLock]" = []


@contextmanager
def no_fork() -> Iterator[None]:
    """A block or function that a fork by another thread waits for. They nest, and do not wait for each other."""
    if not hasattr(_local, "lock"):
        with _registering:
            _local.lock = threading.RLock()
            _thread_locks.add(_local.lock)
    with _local.lock:
        yield


def in_forked_child(callback: Callable[[], None]) -> None:
    """Run `callback` first thing in every child that this process forks."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=callback)


def _pause_threads() -> None:
    _registering.acquire()
    for lock in list(_thread_locks):
        lock.acquire()
        _held_for_fork.append(lock)


def _resume_threads() -> None:
    while _held_for_fork:
        _held_for_fork.pop().release()
    _registering.release()


def wait_before_earlier_hooks() -> None:
    """Make a fork wait for `no_fork` before it runs the hooks registered so far, whose locks such a block may need."""
    if sys.platform != "win32":
        os.register_at_fork(before=_pause_threads, after_in_parent=_resume_threads, after_in_child=_resume_threads)


wait_before_earlier_hooks()
