"""Ids and text that every layer makes in the same way."""

import re
import secrets

_SURROGATE = re.compile("[\ud800-\udfff]")


def new_id(prefix: str) -> str:
    """A random id that says what it names, such as `rec_9f86d081884c7d659a2f`."""
    return f"{prefix}_{secrets.token_hex(10)}"


def storable(text: str) -> str:
    """`text` with each lone surrogate, which UTF-8 cannot hold, replaced at equal length."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
