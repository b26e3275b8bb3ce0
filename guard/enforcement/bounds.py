"""How large and how deep the JSON data of a request or a call may be."""

from collections.abc import Mapping

from guard.errors import InputError

MAX_NESTING = 32
"""In what a model reads or writes."""
MAX_CALL_NESTING = 200
"""In the arguments that Python code passes to a tool. A record cannot hold much more."""
MAX_VALUES = 1_000_000
MAX_CHARACTERS = 64_000_000
MAX_DIGITS = 4300
"""Python's JSON reader refuses a longer number, so a record with one could not be read again."""

_TOO_LONG = 10**MAX_DIGITS


def require_bounded(value: object, what: str, levels: int = MAX_NESTING) -> None:
    """Raise `InputError` for data that is too large or too deep, naming it as `what`.

    It goes level by level and stops at the first limit, so that a refusal is quick however much there is.
    """
    values = characters = 0
    level: list[object] = [value]
    for _ in range(levels + 1):
        below: list[object] = []
        for item in level:
            if isinstance(item, str):
                characters += len(item)
            elif isinstance(item, int) and abs(item) >= _TOO_LONG:
                raise InputError(f"{what} has a number of more than {MAX_DIGITS:,} digits. Pass it as text.")
            elif isinstance(item, list | tuple | Mapping):
                values += len(item)
                if values > MAX_VALUES:
                    raise InputError(f"{what} has more than {MAX_VALUES:,} values. Pass less, or a reference to it.")
                below += [*item, *item.values()] if isinstance(item, Mapping) else item
        if characters > MAX_CHARACTERS:
            raise InputError(f"{what} has more than {MAX_CHARACTERS:,} characters. Pass less, or a reference to it.")
        if not below:
            return
        level = below
    raise InputError(f"{what} is nested more than {levels} levels deep. Flatten it.")
