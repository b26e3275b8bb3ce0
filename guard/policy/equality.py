"""`==` and `in` for values whose type is known only at run time.

To CEL, `"1001" == 1001` is simply false, which would let a call past a rule although the tool reads both alike. Here
it is an error, so the rule cannot be evaluated and a person decides. Each function takes its operands as one list,
because the interpreter has no parameter type that fits every value.
"""

from collections.abc import Iterable
from typing import Any

_TYPE_NAMES = {
    type(None): "null",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "a map",
}
MISMATCH = "wrong type: "


class TypeMismatch(Exception):
    """Two values cannot be compared. The message names their types and never quotes them."""

    def __init__(self, one: Any, other: Any) -> None:
        super().__init__(f"{MISMATCH}{_type_name(one)} was compared with {_type_name(other)}")


def equals(operands: list[Any]) -> bool:
    """`value == expected`, for the operands `value, expected, *alternatives`.

    The alternatives are what else the rule compares the value with, as in `port == 22 || port == "22"`. A value of one
    of their types is no surprise to the rule.
    """
    value, expected, *alternatives = operands
    if not _same_type(value, expected) and any(_same_type(value, other) for other in alternatives):
        return False
    return not _differ(value, expected)


def is_in_data(operands: list[Any]) -> bool:
    """`value in container`, where the container came with the request or the call: any member may be mistyped."""
    value, container = operands
    return _equals_any(value, _members(value, container))


def is_in_choices(operands: list[Any]) -> bool:
    """`value in container`, where the rule gives the container: the value must have the type of one of its members."""
    value, container = operands
    members = _members(value, container)
    alike = [member for member in members if _same_type(value, member)]
    # A null among the choices says that the value may be absent, and nothing of its type otherwise.
    typed = [member for member in members if member is not None]
    return _equals_any(value, alike or typed)


def _type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), f"a {type(value).__name__}")


def _same_type(one: Any, other: Any) -> bool:
    return _type_name(one) == _type_name(other)


def _members(value: Any, container: Any) -> list[Any]:
    if isinstance(container, dict):
        return sorted(container, key=_type_name)
    if not isinstance(container, list):
        raise TypeMismatch([value], container)
    return container


def _equals_any(value: Any, members: list[Any]) -> bool:
    if not isinstance(value, list | dict) and set(map(type, members)) <= {type(value)}:
        # The usual case, at C speed: a rule may search one long list for each member of another.
        return value in members
    return _some_pair(((value, member) for member in members), differs=False)


def _differ(one: Any, other: Any) -> bool:
    if not _same_type(one, other):
        raise TypeMismatch(one, other)
    if isinstance(one, list):
        return len(one) != len(other) or _some_pair(zip(one, other, strict=True), differs=True)
    if isinstance(one, dict):
        if one.keys() != other.keys():
            return True
        return _some_pair(((one[key], other[key]) for key in sorted(one, key=str)), differs=True)
    return bool(one != other)


def _some_pair(pairs: Iterable[tuple[Any, Any]], *, differs: bool) -> bool:
    """Whether some pair differs, or whether some pair does not. As in `||`, such a pair outweighs any mismatch."""
    mismatch = None
    for one, other in pairs:
        try:
            if _differ(one, other) == differs:
                return True
        except TypeMismatch as error:
            mismatch = mismatch or error
    if mismatch:
        raise mismatch
    return False
