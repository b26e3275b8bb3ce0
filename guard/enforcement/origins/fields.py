"""The fields of a structured message, and their paths."""

import json
import math
import re
from typing import Any, NamedTuple

from guard.enforcement.bounds import MAX_NESTING
from guard.enforcement.origins.escapes import MappedText
from guard.evidence import ResultFormat

FieldPath = tuple[str | int, ...]
MAX_NAME = 200

NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?([eE][-+]?[0-9]{1,3})?")
WORDS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
_PLAIN_NAME = re.compile(r"[\w -]+")


class Leaf(NamedTuple):
    """A field's value, or its name. `path` is None for text that belongs to no field."""

    path: FieldPath | None
    content: MappedText
    is_name: bool = False


class Structure(NamedTuple):
    """A message as data, and as the pieces of text that it holds."""

    format: ResultFormat
    data: Any
    leaves: list[Leaf]


def path_text(path: FieldPath, *, numbered: bool = True) -> str:
    """A path as `orders[0].total`, or as `orders[].total` unless `numbered`. A name with punctuation is quoted."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]" if numbered else "[]"
            continue
        name = step if len(step) <= MAX_NAME else step[:MAX_NAME] + "…"
        text += f".{name}" if _PLAIN_NAME.fullmatch(name) else f"[{json.dumps(name)}]"
    return text.removeprefix(".")


def unquoted(word: str) -> Any:
    """What a word outside quotes stands for. Unlike in YAML 1.1, `NO`, `007` and `12:30` stay text."""
    number = NUMBER.fullmatch(word)
    if number is None:
        return WORDS.get(word, word)
    if number.lastindex is None:
        return int(word)
    return float(word) if math.isfinite(float(word)) else word


def require_shallow(depth: int) -> None:
    """Raise ValueError past the nesting limit."""
    if depth > MAX_NESTING:
        raise ValueError("nested too deeply")
