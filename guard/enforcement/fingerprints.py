"""What tells one Python call from another when their JSON reads alike: types, hidden state, and the code itself.

A fingerprint is the same in another process wherever it can be, so that an approval outlives a restart.
"""

import hashlib
import logging
import os
import re
import secrets
import ssl
import sysconfig
import threading
import types
import weakref
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, time, timedelta, tzinfo
from decimal import Decimal
from enum import Enum
from functools import lru_cache, partial
from inspect import getfile
from pathlib import PurePath
from typing import Any, Generic
from uuid import UUID

from pydantic import BaseModel

from guard.enforcement.values import SECRET_TYPES, as_json, is_data, is_short_data

MAX_STATE_VALUES = 20_000
"""An object that is not an argument and holds more values than this is known by its identity."""
MAX_ATTRIBUTE_CHARACTERS = 2000
"""The most JSON of one attribute that rules see, and of a class attribute that an approval binds."""

_PROCESS = secrets.token_hex(16)
_PRINTED = (str, bytes, bytearray, int, float, complex, Decimal, UUID, PurePath, date, time, timedelta, tzinfo, range)
_PLAIN = (type(None), bool, str, bytes, int)
_COLLECTIONS = (list, tuple, deque, set, frozenset)
_INTERCHANGEABLE = (
    *(type(threading.Lock()), type(threading.RLock()), threading.Condition, threading.Semaphore, threading.Event),
    *(logging.Logger, ssl.SSLContext, weakref.ref),
)
_IMMUTABLE_TYPE = 1 << 8
_LIBRARIES = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_MAX_BUFFER_BYTES = 2**20
_FIRST_SEEN: dict[tuple[int, int], str] = {}


class _TooLarge(Exception):
    """An object's state is past `MAX_STATE_VALUES`."""


class Fingerprinter:
    """Digests values. The digests are not keyed, so they must go through `Store.digest` before they are stored."""

    def __init__(self, *, is_first_sight: bool = False) -> None:
        self._is_first_sight = is_first_sight
        self.by_identity: list[object] = []
        """The objects that are known by their address. A digest holds only for as long as these are alive."""
        self._path: list[int] = []
        self._budget: int | None = None

    def of_data(self, value: Any) -> str:
        """The digest of an argument, with every part as it is now."""
        return _digest(self._describe(value))

    def of_state(self, value: Any) -> str:
        """The digest of something that need not be data, such as a function or an attribute of a receiver."""
        self._budget = MAX_STATE_VALUES
        try:
            return self.of_data(value)
        except (_TooLarge, RuntimeError, ValueError):
            # It may also be too deep, have too many digits, or be changed by another thread while it is read.
            return _digest(self._identity(value))
        finally:
            self._budget = None
            self._path.clear()

    def of_receiver(self, receiver: Any) -> str:
        """The digest of the object behind a method. One attribute that is too large to read hides no other."""
        kind = type(receiver)
        if isinstance(receiver, type):
            return self.of_state([receiver, class_data(receiver)])
        if _is_from_library(kind) or not _is_readable(kind):
            return self.of_state(receiver)
        attributes = []
        for name, item in sorted((class_data(kind) | attributes_of(receiver)).items()):
            self._path.append(id(receiver))
            attributes.append((name, self.of_state(item)))
        return _digest((_name(kind), attributes))

    def _describe(self, value: Any) -> Any:
        kind = type(value)
        if self._budget is not None:
            self._budget -= 1
            if self._budget < 0:
                raise _TooLarge
        if kind in _PLAIN:
            return value
        if kind is float:
            return int(value) if value.is_integer() else value
        if id(value) in self._path:
            return "cycle", self._path[::-1].index(id(value))
        self._path.append(id(value))
        description = _name(list if kind is tuple else kind), self._contents(value)
        self._path.pop()
        return description

    def _contents(self, value: Any) -> Any:
        if _is_interchangeable(value):
            return None
        if isinstance(value, type | types.ModuleType):
            return _name(value)
        if isinstance(value, Enum):
            return value.name, self._describe(value.value)
        if isinstance(value, types.FunctionType | types.MethodType | types.BuiltinFunctionType | partial):
            return self._callable(value)
        if isinstance(value, re.Pattern):
            return value.pattern, value.flags
        if isinstance(value, dict | types.MappingProxyType):
            return self._unordered(value.items()), self._attributes(value)
        if isinstance(value, _COLLECTIONS):
            items = self._unordered(value) if isinstance(value, set | frozenset) else list(map(self._describe, value))
            return items, self._attributes(value)
        if isinstance(value, _PRINTED):
            base: Any = next(kind for kind in type(value).__mro__ if _is_from_library(kind))
            return base.__repr__(value), None if base is type(value) else self._attributes(value)
        if isinstance(value, (*SECRET_TYPES, BaseModel, types.SimpleNamespace)) or not _is_from_library(type(value)):
            return self._attributes(value) if _is_readable(type(value)) else self._identity(value)
        if is_dataclass(value):
            return self._attributes(value)
        if is_data(value):
            return as_json(value, "A value")
        return self._library_object(value)

    def _library_object(self, value: Any) -> Any:
        """A client's pools and counters change with all traffic, so it is known by its state when it was first seen."""
        with suppress(TypeError, ValueError, BufferError):
            buffer = memoryview(value)
            return buffer.tobytes() if buffer.nbytes <= _MAX_BUFFER_BYTES else self._identity(value)
        if not _is_readable(type(value)):
            return self._identity(value)
        if self._is_first_sight or not hasattr(value, "__weakref__"):
            return self._attributes(value)
        return _first_seen(value, value)

    def _callable(self, function: Any) -> Any:
        if isinstance(function, partial):
            return self._describe([function.func, function.args, function.keywords])
        if isinstance(function, types.MethodType):
            return self._describe(function.__func__), self._describe(function.__self__)
        if isinstance(function, types.BuiltinFunctionType):
            # The list behind `rows.append` is where results go, and grows with each call.
            owner = function.__self__
            return function.__qualname__, _name(owner) if isinstance(owner, types.ModuleType) else self._identity(owner)
        captured = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                captured.append(self._captured(function, cell.cell_contents))
        return _name(function), _code_digest(function.__code__), captured

    def _captured(self, function: Any, value: Any) -> str:
        """A list that a closure appends to would otherwise void each open approval whenever another call ran."""
        if isinstance(value, list | deque | set) and not self._is_first_sight:
            return _first_seen(function, value)
        return self.of_data(value)

    def _attributes(self, value: Any) -> Any:
        return sorted((name, self.of_data(item)) for name, item in attributes_of(value).items())

    def _unordered(self, items: Iterable[Any]) -> list[str]:
        return sorted(self.of_data(item) for item in items)

    def _identity(self, value: Any) -> Any:
        self.by_identity.append(value)
        return _PROCESS, os.getpid(), id(value)


def attributes_of(value: Any) -> dict[str, Any]:
    """What an object stores in its `__dict__` and its slots. No property or `__getstate__` of its own is run."""
    state = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        if "__slots__" not in vars(kind):
            continue
        for name, slot in vars(kind).items():
            if isinstance(slot, types.MemberDescriptorType):
                with suppress(AttributeError):
                    state[name] = slot.__get__(value)
    return state


def class_data(kind: type) -> dict[str, Any]:
    """The short data that a program's own class and its bases hold, such as `environment = "test"`."""
    attributes: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        if not _is_from_library(base):
            attributes |= vars(base)
    return {
        name: value
        for name, value in attributes.items()
        # Python, enums and pydantic keep their own things in every class.
        if not name.endswith("_") and name != "model_config" and not hasattr(type(value), "__get__")
        if is_short_data(value, MAX_ATTRIBUTE_CHARACTERS)
    }


def _first_seen(owner: Any, value: Any) -> str:
    """The digest that `value` had when it was first met, remembered for as long as `owner` lives."""
    key = id(owner), id(value)
    if key not in _FIRST_SEEN:
        reader = Fingerprinter(is_first_sight=True)
        digest = reader.of_state(value)
        # Another object can come to have the same address, so a digest with one in it cannot be kept.
        _FIRST_SEEN.setdefault(key, secrets.token_hex(32) if reader.by_identity else digest)
        weakref.finalize(owner, _FIRST_SEEN.pop, key, None)
    return _FIRST_SEEN[key]


def _is_interchangeable(value: Any) -> bool:
    """Whether any other object of its type would do: a lock, a logger, a sentinel, or a part of the guard."""
    module = type(value).__module__
    is_ours = module.startswith("guard.") and not isinstance(value, BaseModel)
    return isinstance(value, _INTERCHANGEABLE) or type(value) is object or module == "asyncio.locks" or is_ours


def _is_readable(kind: type) -> bool:
    """Whether all of an object's state is in its attributes, which is not so for a type that is written in C."""
    bases = [base for base in kind.__mro__ if base not in (object, types.SimpleNamespace, Generic)]
    # A class statement gives its class either slots or a dictionary, and leaves it open to change.
    return all(
        ("__slots__" in vars(base) or base.__dictoffset__) and not base.__flags__ & _IMMUTABLE_TYPE for base in bases
    )


def _is_from_library(kind: type) -> bool:
    try:
        return getfile(kind).startswith(_LIBRARIES)
    except (TypeError, OSError):
        # It is built in, or was defined in a notebook.
        return not _is_readable(kind)


def _name(named: Any) -> str:
    module = getattr(named, "__module__", None) or ""
    return f"{module.replace('__mp_main__', '__main__')}.{getattr(named, '__qualname__', named.__name__)}"


@lru_cache(maxsize=1024)
def _code_digest(code: types.CodeType) -> str:
    constants = [
        _code_digest(item) if isinstance(item, types.CodeType) else Fingerprinter().of_data(item)
        for item in code.co_consts
        if item is not Ellipsis
    ]
    return _digest((code.co_code, code.co_names, constants))


def _digest(description: Any) -> str:
    return hashlib.sha256(ascii(description).encode()).hexdigest()
