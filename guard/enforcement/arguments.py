"""A Python call's arguments, as the JSON that a policy reads and an approval binds."""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from guard.enforcement.bounds import MAX_CALL_NESTING, require_bounded
from guard.errors import InputError

Arguments = dict[str, JsonValue]


@dataclass(frozen=True)
class Invocation:
    name: str
    arguments: Arguments
    """With the function's defaults, since they are what it will run with."""
    defaults: Arguments

    def matches(self, name: str, arguments: Arguments) -> bool:
        return name == self.name and same(self.defaults | arguments, self.arguments)


def same(one: Any, other: Any) -> bool:
    """Equality of JSON, in which true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def invocation(name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
    signature = inspect.signature(function)
    given = signature.bind(*args, **kwargs).arguments
    arguments: Arguments = {}
    defaults: Arguments = {}
    for position, (key, parameter) in enumerate(signature.parameters.items()):
        if parameter.default is not parameter.empty:
            # A default that is not JSON, such as a sentinel, is the function's own affair.
            with suppress(InputError):
                defaults[key] = as_json(parameter.default, f"The default of {key!r}")
        if key not in given or (position == 0 and key in ("self", "cls")):
            continue
        values = given[key] if parameter.kind is parameter.VAR_KEYWORD else {key: given[key]}
        for each, value in values.items():
            if each in arguments:
                raise InputError(f"{name} got two arguments named {each!r}, which a policy could not tell apart.")
            arguments[each] = as_json(value, f"Argument {each!r} of {name}")
    return Invocation(name, defaults | arguments, defaults)


def as_json(value: Any, what: str) -> Any:
    """A copy of `value` in plain JSON types."""
    require_bounded(value, what, MAX_CALL_NESTING)
    try:
        copy = json.loads(json.dumps(value, default=_plain, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        raise InputError(f"{what} is not JSON data, so no policy can check it. Pass plain values or a model.") from None
    # Only now are the insides of models and dataclasses to be seen.
    require_bounded(copy, what, MAX_CALL_NESTING)
    return copy


def _plain(value: Any) -> Any:
    if isinstance(value, Iterator):
        raise TypeError("reading it would use it up")
    return to_jsonable_python(value)
