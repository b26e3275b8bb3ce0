"""Any Python value as JSON data that a record can hold."""

import math
from collections.abc import Mapping
from typing import Any

from guard.enforcement.bounds import require_bounded
from guard.strings import storable


def plain_json(value: Any, what: str = "it") -> Any:
    """`value` as JSON data. Anything else in it, such as a UUID or a NaN, becomes its text.

    `what` names the value in the error that one too large or too deep gets.
    """
    require_bounded(value, what)
    return _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return storable(str(value))
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {storable(str(key)): _plain(item) for key, item in value.items()}
    return storable(str(value))
