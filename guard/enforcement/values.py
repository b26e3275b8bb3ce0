"""Python values as the JSON that rules and reviewers read, and comparing them with what a model wrote."""

import dataclasses
import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic import BaseModel, RootModel, Secret, SecretBytes, SecretStr, TypeAdapter
from pydantic_core import to_jsonable_python

from guard.enforcement.bounds import MAX_CALL_NESTING, MAX_VALUES, require_bounded
from guard.errors import InputError

HIDDEN = "**********"
"""Stands in the log for a value whose type says that it is a secret."""
SECRET_TYPES = (Secret, SecretStr, SecretBytes)


def as_json(value: Any, what: str, *, hide_secrets: bool = False) -> Any:
    """A copy of `value` in plain JSON types.

    It is read from the object itself, so no serialiser or excluded field can keep a part from the rules.

    Args:
        what: Names the value in the `InputError` for one that is not data, or is too large.
        hide_secrets: Give `HIDDEN` for a `SecretStr` and its relatives, in place of the real value.
    """
    require_bounded(value, what, MAX_CALL_NESTING)
    try:
        copy = _Converter(hide_secrets).convert(value)
    except (TypeError, ValueError, RecursionError):
        raise InputError(f"{what} is not JSON data, so no policy can check it. Pass plain values or a model.") from None
    # Only now are the insides of models and dataclasses to be seen.
    require_bounded(copy, what, MAX_CALL_NESTING)
    return copy


def is_data(value: Any) -> bool:
    """Whether `as_json` can show a value."""
    try:
        as_json(value, "A value")
    except InputError:
        return False
    return True


def is_short_data(value: Any, characters: int) -> bool:
    """Whether a value's JSON has at most so many characters. A large value is not read to its end."""
    try:
        return len(json.dumps(_Converter(hide_secrets=False, max_values=characters).convert(value))) <= characters
    except (TypeError, ValueError, RuntimeError):
        return False


def is_plain_json(value: Any) -> bool:
    """Whether a value has only the types that reading JSON gives."""
    waiting, seen = [value], set()
    while waiting:
        value = waiting.pop()
        if type(value) in (dict, list):
            if id(value) not in seen:
                seen.add(id(value))
                waiting += [*value, *value.values()] if isinstance(value, dict) else value
        elif value is not None and type(value) not in (str, int, float, bool):
            return False
    return True


def same(one: Any, other: Any) -> bool:
    """Whether two JSON values are equal. Unlike in Python, true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def agrees(value: Any, written: Any, *, whole: bool) -> bool:
    """Whether a Python value is what some JSON says, as a date is what `"2027-01-02"` says.

    Args:
        whole: Require the same keys on both sides, apart from the fields that a model or a dataclass filled with
            their defaults. Otherwise only the keys that both sides have are compared.
    """
    value = _unwrapped(value)
    members = _members(value)
    if members is not None and isinstance(written, dict):
        if whole and not members.keys() - _defaulted(value) <= written.keys() <= members.keys():
            return False
        return all(agrees(members[key], written[key], whole=whole) for key in members.keys() & written.keys())
    if isinstance(value, list | tuple) and isinstance(written, list):
        pairs = zip(value, written, strict=False)
        return len(value) == len(written) and all(agrees(item, said, whole=whole) for item, said in pairs)
    with suppress(InputError):
        if same(as_json(value, "A value"), written):
            return True
    try:
        return bool(TypeAdapter(type(value)).validate_python(written) == value)
    except Exception:  # Any type may turn up here, with a validator or an `==` that fails in its own way.
        return False


class _Converter:
    def __init__(self, hide_secrets: bool, max_values: int = 2 * MAX_VALUES) -> None:
        self._hide_secrets = hide_secrets
        self._left = max_values

    def convert(self, value: Any) -> Any:
        self._left -= 1
        if self._left < 0:
            raise ValueError("it has too many values")
        if self._hide_secrets and isinstance(value, SECRET_TYPES):
            return HIDDEN
        if isinstance(value, (*SECRET_TYPES, RootModel, Enum)):
            return self.convert(_unwrapped(value))
        members = _members(value)
        if members is not None:
            return {key: self.convert(item) for key, item in members.items()}
        if isinstance(value, set | frozenset):
            return sorted(map(self.convert, value), key=json.dumps)
        if isinstance(value, list | tuple):
            return [self.convert(item) for item in value]
        return _scalar(value)


def _scalar(value: Any) -> Any:
    """The base types' own methods are used, since a subclass can print itself as anything."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float) and math.isfinite(value):
        return float.__float__(value)
    if isinstance(value, Decimal):
        return _decimal(Decimal(value))
    if isinstance(value, bytes | bytearray):
        return bytes(value).decode(errors="backslashreplace")
    if isinstance(value, float) or hasattr(value, "__next__"):
        raise ValueError("JSON has no such number, and reading an iterator would use it up")
    return to_jsonable_python(value)


def _decimal(value: Decimal) -> int | float | str:
    """A number, so that rules and limits can compare an amount. Text if a float would lose some of its digits."""
    if not value.is_finite() or Decimal(repr(float(value))) != value:
        return str(value)
    return float(value) if "." in str(value) or value != int(value) else int(value)


def _unwrapped(value: Any) -> Any:
    if isinstance(value, SECRET_TYPES):
        return value.get_secret_value()
    if isinstance(value, RootModel):
        return value.root
    return value.value if isinstance(value, Enum) else value


def _members(value: Any) -> dict[str, Any] | None:
    """The named parts of a mapping, a pydantic model or a dataclass. None for any other value."""
    if isinstance(value, Mapping):
        return _by_name(value.items())
    if isinstance(value, BaseModel):
        fields = [(_field_key(value, name), item) for name, item in vars(value).items() if name in _fields(value)]
        computed = [(name, getattr(value, name)) for name in type(value).model_computed_fields]
        private = [pair for pair in (value.__pydantic_private__ or {}).items() if is_data(pair[1])]
        return _by_name([*fields, *(value.model_extra or {}).items(), *computed, *private])
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _by_name(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    members = {}
    for key, item in pairs:
        plain = _Converter(hide_secrets=True).convert(key)
        name = plain if isinstance(plain, str) else json.dumps(plain)
        if name in members:
            raise ValueError("two keys read alike, and one would hide the other")
        members[name] = item
    return members


def _fields(model: BaseModel) -> dict[str, Any]:
    return type(model).model_fields


def _field_key(model: BaseModel, name: str) -> str:
    """The key under which a tool's schema lists a field, and so a model's call and a rule name it."""
    alias = _fields(model)[name].validation_alias
    return alias if isinstance(alias, str) else name


def _defaulted(value: Any) -> set[str]:
    """The members that the caller did not give."""
    if isinstance(value, BaseModel):
        unset = {_field_key(value, name) for name in _fields(value) if name not in value.model_fields_set}
        return {*unset, *type(value).model_computed_fields, *(value.__pydantic_private__ or ())}
    if dataclasses.is_dataclass(value):
        return {field.name for field in dataclasses.fields(value) if _has_its_default(value, field)}
    return set()


def _has_its_default(value: Any, field: dataclasses.Field[Any]) -> bool:
    default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    return not field.init or (getattr(value, field.name) == default) is True
