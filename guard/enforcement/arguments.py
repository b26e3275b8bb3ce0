"""A Python call taken apart: the values that rules read, and everything else that an approval binds."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from pydantic import JsonValue
from pydantic.fields import FieldInfo

from guard.enforcement.fingerprints import MAX_ATTRIBUTE_CHARACTERS, Fingerprinter, attributes_of, class_data
from guard.enforcement.parameter_types import with_model_defaults
from guard.enforcement.values import agrees, as_json, is_data, is_plain_json, is_short_data, same
from guard.errors import InputError

Arguments = dict[str, JsonValue]

RECEIVER = "self"
"""The argument under which rules and reviewers see the public attributes of a method's object."""
_ABSENT: Any = object()


class Invocation:
    """One call of a tool, with the very values that its function gets.

    Args:
        name: The tool's name in the policy.
        given: The values that the caller passes, by parameter.
        defaults: The values of the parameters that have a default.
        function: What is called, where the guard knows that.
        receiver: The object whose method it is.
    """

    def __init__(
        self,
        name: str,
        given: Mapping[str, Any],
        defaults: Mapping[str, Any] | None = None,
        function: Callable[..., Any] | None = None,
        receiver: Any = _ABSENT,
    ) -> None:
        self.name = name
        self.function = function
        self._given = dict(given)
        self._defaults = dict(defaults or {})
        self._receiver = receiver
        self.given = self._as_json(self._given)
        """The caller's values as JSON."""
        # A default that is not data, such as a sentinel, is bound but cannot be shown.
        implied = {key: value for key, value in self._defaults.items() if key not in given and is_data(value)}
        attributes = _public_attributes(receiver)
        self._shown_receiver = as_json(attributes, "The receiver")
        if attributes:
            implied.setdefault(RECEIVER, attributes)
        self._values = implied | self._given
        self.arguments = with_model_defaults(function, self._as_json(implied) | self.given)
        """What rules read: the caller's values, the defaults and the receiver, as JSON."""
        self.by_identity: list[object] = []
        """What must stay alive for `fingerprint` to hold."""

    @classmethod
    def of(
        cls, name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> "Invocation":
        """Describe `function(*args, **kwargs)`. Arguments that do not fit raise `TypeError`, as the call would."""
        supplied = [*args, *kwargs.values()]
        function, args, kwargs, is_method = _opened(function, tuple(args), dict(kwargs))
        try:
            signature = inspect.signature(function)
        except ValueError:
            # Some built-in functions have no signature.
            return cls(name, {"args": args, **kwargs} if args else kwargs, function=function)
        bound = signature.bind(*args, **kwargs).arguments
        given, receiver = {}, _ABSENT
        for position, (key, value) in enumerate(bound.items()):
            kind = signature.parameters[key].kind
            if position == 0 and kind is inspect.Parameter.VAR_POSITIONAL and is_method:
                receiver, value = value[0], value[1:]
            elif position == 0 and (is_method or _is_receiver(function, key, value)):
                receiver = value
                continue
            for each, item in (value if kind is inspect.Parameter.VAR_KEYWORD else {key: value}).items():
                if each in given:
                    raise InputError(f"{name} got two arguments named {each!r}, which a policy could not tell apart.")
                given[each] = item
        # What a partial has fixed is like a default: it may be a client or anything else that is not data.
        fixed = {key: given.pop(key) for key, value in list(given.items()) if _is_fixed(value, args, kwargs, supplied)}
        return cls(name, given, default_values(function) | fixed, function, receiver)

    @cached_property
    def logged(self) -> Arguments:
        """`arguments` without the values whose type says that they are secret."""
        return with_model_defaults(self.function, self._as_json(self._values, hide_secrets=True))

    @cached_property
    def fingerprint(self) -> tuple[str, str]:
        """The digests of the values and of what is called, as they were when this was first read."""
        reader = Fingerprinter()
        self.by_identity = reader.by_identity
        return self._values_digest(reader), self._callee_digest(reader)

    @cached_property
    def callee_fingerprint(self) -> tuple[str, str]:
        """The digests of what is called, and of the values that a correction in JSON could not give it."""
        reader = Fingerprinter()
        values = self._defaults | self._given
        special = {key: value for key, value in values.items() if not is_plain_json(value)}
        return self.fingerprint[1], self._digest_of(special, reader)

    def has_changed(self, *, with_callee: bool) -> bool:
        """Whether a value, or if asked the receiver or a closure, was changed since `fingerprint` was first read."""
        values, callee = self.fingerprint
        reader = Fingerprinter()
        return values != self._values_digest(reader) or (with_callee and callee != self._callee_digest(reader))

    def receiver_has_changed(self) -> bool:
        """Whether what the rules were shown of the receiver is out of date."""
        return not same(self._shown_receiver, as_json(_public_attributes(self._receiver), "The receiver"))

    def as_it_is_now(self) -> "Invocation":
        """The same call, described anew."""
        return Invocation(self.name, self._given, self._defaults, self.function, self._receiver)

    def is_call(self, name: str, written: Arguments, decided: Arguments) -> bool:
        """Whether this is a recorded call, whatever a framework has parsed or filled in on the way.

        Args:
            written: The recorded call's arguments as its author gave them.
            decided: The same with their defaults.
        """
        if name != self.name or not written.keys() <= self._values.keys():
            return False
        for key in self._given.keys() | written.keys():
            value = self._values[key]
            fits = agrees(value, written[key], whole=True) if key in written else self._is_default(key)
            if not fits and not (key in decided and agrees(value, decided[key], whole=True)):
                return False
        return True

    def contradicts(self, decided: Arguments) -> bool:
        """Whether the function gets another value than one that a reviewer was shown."""
        return not agrees(self._values, decided, whole=False)

    def _is_default(self, key: str) -> bool:
        default = self._defaults.get(key, _ABSENT)
        return is_data(default) and same(as_json(default, "A default"), self.given[key])

    def _as_json(self, values: Mapping[str, Any], *, hide_secrets: bool = False) -> Arguments:
        return {
            key: as_json(value, f"Argument {key!r} of {self.name}", hide_secrets=hide_secrets)
            for key, value in values.items()
        }

    def _values_digest(self, reader: Fingerprinter) -> str:
        return self._digest_of(self._defaults | self._given, reader)

    def _digest_of(self, values: Mapping[str, Any], reader: Fingerprinter) -> str:
        return " ".join(
            f"{key!a}={reader.of_data(value) if key in self.arguments else reader.of_state(value)}"
            for key, value in sorted(values.items())
        )

    def _callee_digest(self, reader: Fingerprinter) -> str:
        receiver = "" if self._receiver is _ABSENT else reader.of_receiver(self._receiver)
        return reader.of_state(self.function) + receiver


def tool_name(function: Callable[..., Any]) -> str:
    """The name by which a policy knows a function, a `partial` of one, or a callable object."""
    inner = getattr(function, "func", function)
    return getattr(function, "__name__", None) or getattr(inner, "__name__", type(function).__name__)


def is_async(function: Callable[..., Any]) -> bool:
    """Whether a function, or the `__call__` of an object, is an `async def` that is not a generator."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def starts_later(function: Callable[..., Any]) -> bool:
    """Whether calling a function runs none of its body, as with an async function or a generator."""
    tests = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    return any(test(function) or test(type(function).__call__) for test in tests)


def default_values(function: Callable[..., Any]) -> dict[str, Any]:
    """The default of each parameter that has one."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return {}
    defaults = {}
    for key, parameter in parameters.items():
        default = parameter.default
        if isinstance(default, FieldInfo):
            default = default.default if default.default_factory is None and not default.is_required() else _ABSENT
        if default is not parameter.empty and default is not _ABSENT:
            defaults[key] = default
    return defaults


def json_defaults(function: Callable[..., Any]) -> Arguments:
    """The defaults of a function that can stand in a schema or a record: those that are data, and no secret."""
    defaults = {}
    for key, value in default_values(function).items():
        with suppress(InputError):
            plain = as_json(value, "A default")
            if plain == as_json(value, "A default", hide_secrets=True):
                defaults[key] = plain
    return defaults


def mark_guarded(wrapper: Callable[..., Any]) -> None:
    """Note that `wrapper` only gates its `__wrapped__`. It refers to itself, since `functools.wraps` copies marks."""
    wrapper._guarded = wrapper  # type: ignore[attr-defined]


def _opened(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any], bool]:
    """The plain function behind partials, methods and callable objects, its arguments, and whether it is a method."""
    is_method = False
    while True:
        if isinstance(function, partial):
            function, args, kwargs = function.func, (*function.args, *args), function.keywords | kwargs
        elif inspect.ismethod(function):
            function, args, is_method = function.__func__, (function.__self__, *args), True
        elif _is_guarded(inspect.unwrap(function, stop=_is_guarded)):
            function = inspect.unwrap(function, stop=_is_guarded).__wrapped__
        elif not isinstance(function, type) and inspect.ismethod(function.__call__) and not _is_wrapper(function):
            function = function.__call__
        else:
            return function, args, kwargs, is_method


def _is_fixed(value: Any, args: Sequence[Any], kwargs: Mapping[str, Any], supplied: Sequence[Any]) -> bool:
    """Whether a value is among a call's arguments although the caller did not supply it."""
    is_argument = any(value is each for each in (*args, *kwargs.values()))
    return is_argument and not any(value is each for each in supplied)


def _is_guarded(function: Any) -> bool:
    return getattr(function, "_guarded", None) is function


def _is_wrapper(function: Any) -> bool:
    """Whether an object is a decorator's, whose signature is that of the function inside it."""
    return hasattr(function, "__wrapped__")


def _is_receiver(function: Callable[..., Any], parameter: str, value: Any) -> bool:
    """Whether a first argument is the object of a method. A name such as `cls` does not make it one."""
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    classes = (value if isinstance(value, type) else type(value)).__mro__
    if parameter not in ("self", "cls"):
        return not is_data(value) and any(each.__qualname__ == owner for each in classes)
    return not is_data(value) or any(each.__qualname__ == owner for each in classes)


def _public_attributes(receiver: Any) -> dict[str, Any]:
    """What to show of a method's object: its public attributes that are data and short."""
    if receiver is _ABSENT:
        return {}
    if isinstance(receiver, type):
        attributes = {"class": receiver.__qualname__} | class_data(receiver)
    else:
        attributes = class_data(type(receiver)) | attributes_of(receiver)
    shown = {}
    for name, value in attributes.items():
        # A mapping that is no dictionary may be the environment, or a database.
        is_live = isinstance(value, Mapping) and not isinstance(value, dict)
        if not name.startswith("_") and not is_live and is_short_data(value, MAX_ATTRIBUTE_CHARACTERS):
            shown[name] = value
    return shown
