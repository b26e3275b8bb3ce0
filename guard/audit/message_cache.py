"""Remembering how messages and tools were masked, in bounded memory that all threads use."""

import os
import sys
import threading
from collections.abc import Hashable
from typing import NamedTuple

from cachetools import LRUCache

from guard.evidence import Message, Record, Tool

CACHE_BYTES = 128 * 2**20
"""The most memory that the cache takes, by an estimate that errs on the high side."""


class Remembered(NamedTuple):
    """What is known about one message or tool."""

    secrets: frozenset[str]
    """The strong secrets that it shows."""
    texts: str = ""
    """All of its text in one string, to search for the secrets of other messages."""
    has_findings: bool = False
    """Whether it needs masking even when no secret is repeated in it."""
    masked_for: bytes | None = None
    """The digest of the secrets with which it was last masked."""
    repeated: frozenset[str] = frozenset()
    """Those of them that stand in it."""
    masked: Record | None = None
    """None when masking changed nothing."""


def _size(key: tuple[Hashable, ...], entry: Remembered) -> int:
    key_size = sum(map(sys.getsizeof, key))
    # Arguments take more room as objects than they do as text in the key.
    copy_size = 0 if entry.masked is None else 8 * key_size
    secrets_size = sum(128 + sys.getsizeof(secret) for secret in (*entry.secrets, *entry.repeated))
    return 1024 + key_size + copy_size + secrets_size + sys.getsizeof(entry.texts)


_entries: LRUCache[Hashable, tuple[int, Remembered]] = LRUCache(CACHE_BYTES, getsizeof=lambda sized: sized[0])
_lock = threading.Lock()
if sys.platform != "win32":
    # A child must not inherit the lock from a thread that it does not have.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def key_of(part: Message | Tool) -> tuple[Hashable, ...]:
    """The fields of a message or tool as a key. `repr` tells 1 from 1.0 and True, which compare as equal."""
    fields = vars(part)
    if isinstance(part, Tool):
        return (repr(fields),)
    if part.tool_calls:
        fields = {**fields, "tool_calls": repr([vars(call) for call in part.tool_calls])}
    if part.untrusted:
        fields = {**fields, "untrusted": repr(part.untrusted)}
    return tuple(fields.values())


def recall(key: tuple[Hashable, ...]) -> Remembered | None:
    """What was last remembered under `key`, unless it has had to make room."""
    try:
        with _lock:
            return _entries[key][1]
    except KeyError:
        return None


def remember(key: tuple[Hashable, ...], entry: Remembered) -> None:
    """Keep `entry`, and forget the entries that were used longest ago if there is no room."""
    size = _size(key, entry)
    if size <= _entries.maxsize:
        with _lock:
            _entries[key] = size, entry
