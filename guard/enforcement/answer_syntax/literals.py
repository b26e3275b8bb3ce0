"""Reading the values in a tool call: JSON, Python's and Gemma's notations, and text that a schema gives a type.

Every reader is strict where two programs could disagree, as over a repeated key, since the value that a rule sees
must be the one that the tool gets. A mistake raises `ValueError`, in words that never quote the answer.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar
from urllib.parse import unquote

Item = TypeVar("Item")

GEMMA_QUOTE = '<|"|>'

_SPACE = re.compile(r"\s*")
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)\"""", re.DOTALL)
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\U00[0-9a-fA-F]{6}|\\.", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "\\": "\\", "'": "'", '"': '"', "/": "/"}
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", type(None): "null"}


def unique_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a dictionary. A repeated key is an error."""
    listed = list(pairs)
    values = dict(listed)
    if len(values) < len(listed):
        raise ValueError("a key is repeated")
    return values


def _finite(written: str) -> float:
    number = float(written)
    if not math.isfinite(number):
        raise ValueError("a number is not finite")
    return number


STRICT_JSON = json.JSONDecoder(object_pairs_hook=unique_keys, parse_constant=_finite, parse_float=_finite)


class Cursor:
    """A place in a text, which moves on as the text is read."""

    def __init__(self, text: str, at: int = 0) -> None:
        self.text = text
        self.at = at

    def peek(self, pattern: str) -> re.Match[str] | None:
        """The match of a regular expression after any white space, without moving."""
        return re.compile(pattern, re.DOTALL).match(self.text, self._after_space())

    def take(self, pattern: str) -> re.Match[str] | None:
        """Move past white space and a regular expression, if it stands there."""
        found = self.peek(pattern)
        if found:
            self.at = found.end()
        return found

    def expect(self, pattern: str, what: str) -> re.Match[str]:
        """Move past a regular expression that must stand here. `what` names it in the error."""
        found = self.take(pattern)
        if not found:
            raise ValueError(f"expected {what}")
        return found

    def json(self) -> Any:
        """Read one JSON value."""
        value, self.at = STRICT_JSON.raw_decode(self.text, self._after_space())
        return value

    def literal(self) -> Any:
        """Read one value as Python or Gemma writes it. Models mix JSON into both, so that is read too."""
        if self.take(r"\["):
            return self.items(self.literal, r"\]")
        if self.take(r"\{"):
            return unique_keys(self.items(self._pair, r"\}"))
        word = self.take(r"(?i:true|false|null|none)\b")
        if word:
            return _WORDS[word[0].lower()]
        string = self._string()
        return self.json() if string is None else string

    def items(self, read: Callable[[], Item], closer: str) -> list[Item]:
        """Read items with commas between them, up to and past the regular expression `closer`."""
        items = []
        while not self.take(closer):
            items.append(read())
            if not self.peek(closer):
                self.expect(",", "a comma or a closing bracket")
        return items

    def _after_space(self) -> int:
        space = _SPACE.match(self.text, self.at)
        return space.end() if space else self.at

    def _pair(self) -> tuple[str, Any]:
        key = self._string()
        if key is None:
            key = self.expect(r"[^:,{}\[\]]+", "a key")[0].rstrip()
        self.expect(":", "a colon")
        return key, self.literal()

    def _string(self) -> str | None:
        quote = re.escape(GEMMA_QUOTE)
        verbatim = self.take(f"{quote}(.*?){quote}")
        if verbatim:
            return verbatim[1]
        quoted = self.take(_QUOTED.pattern)
        return _ESCAPE.sub(_unescaped, quoted[0][1:-1]) if quoted else None


def _unescaped(escape: re.Match[str]) -> str:
    written = escape[0]
    if len(written) == 2:
        # As in Python, a backslash that escapes nothing stays.
        return _ESCAPED.get(written[1], written)
    if written[1] == "u":
        return str(json.loads(f'"{written}"'))
    return chr(int(written[2:], 16))


def typed_value(text: str, key: str, parameters: Any) -> Any:
    """The value of an argument that markup writes as bare text, where only the schema can tell `7` from `"7"`.

    Args:
        text: What stands between the argument's tags.
        key: The argument's name.
        parameters: The JSON Schema of all the tool's arguments.
    """
    cursor = Cursor(text)
    try:
        value = cursor.literal()
        cursor.expect(r"\Z", "the end of the value")
    except ValueError:
        return text
    types = {kind for schema in _schemas_of(key, parameters) for kind in _types(schema, text)}
    if types and "string" not in types:
        return value
    kind = _JSON_TYPES.get(type(value))
    if kind == "null":
        return None if "null" in types and text in ("null", "None") else text
    is_structure = kind in ("array", "object")
    return value if is_structure and (kind in types or not types) else text


def _schemas_of(key: str, root: Any) -> Iterator[dict[str, Any]]:
    """Every schema that has a say in the argument `key`."""
    for whole in _alternatives(root, root, set()):
        properties = whole.get("properties")
        is_listed = isinstance(properties, dict) and key in properties
        schema = whole["properties"][key] if is_listed else whole.get("additionalProperties")
        yield from _alternatives(schema, root, set())


def _alternatives(schema: Any, root: Any, seen: set[int]) -> Iterator[dict[str, Any]]:
    """A schema, and all that it refers to or combines."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    inner = [_referenced(schema.get("$ref"), root)]
    for keyword in ("anyOf", "oneOf", "allOf"):
        if isinstance(schema.get(keyword), list):
            inner += schema[keyword]
    for part in inner:
        yield from _alternatives(part, root, seen)


def _referenced(reference: Any, root: Any) -> Any:
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    target = root
    for step in unquote(reference).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        target = target.get(key) if isinstance(target, dict) else None
    return target


def _types(schema: dict[str, Any], text: str) -> list[str]:
    """The JSON types that one schema allows for `text`. Among fixed choices, it is a string only if it is listed."""
    nullable = ["null"] if schema.get("nullable") is True else []
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    if isinstance(choices, list):
        if text in choices:
            return ["string"]
        return nullable + [_JSON_TYPES[type(choice)] for choice in choices if not isinstance(choice, str)]
    declared = schema.get("type", [])
    return nullable + [str(kind) for kind in (declared if isinstance(declared, list) else [declared])]
