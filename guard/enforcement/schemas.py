"""Reading a tool's JSON Schema: whether arguments fit it, and which defaults it gives them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote

from guard.enforcement.bounds import MAX_NESTING
from guard.forks import no_fork
from guard.strings import storable

if TYPE_CHECKING:
    from jsonschema_rs import Validator

Value = TypeVar("Value")

_ONE_SCHEMA = (
    *("items", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties"),
    *("propertyNames", "not", "if", "then", "else", "allOf", "anyOf", "oneOf", "prefixItems"),
)
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_MAY_REFUSE_NULL = ("$ref", "const", "allOf", "anyOf", "oneOf", "not")
# An escape, a set of characters, a count of repeats, or a brace that is none of these.
_PATTERN_PART = re.compile(r"\\[pPux]\{[\w=]*+\}|\\.|\[(?:\\.|[^\]\\])*+\]?|\{[\d,]++\}|\{", re.DOTALL)
_SET_PART = re.compile(r"(?P<loose>\\[wdsWDS]-|-(?=\\[wdsWDS]))|\\.", re.DOTALL)
# Only a pattern with a lookaround or a back-reference backtracks, and each step may read the whole text again.
_PATTERN_WORK = 2**25
_MAX_BACKTRACKING = 2**18
_CHARACTERS_PER_STEP = 16
_MAX_STEPS = 100_000


def schema_problem(schema: dict[str, Any], arguments: dict[str, Any]) -> str | None:
    """Where arguments break a schema, in a sentence that quotes none of them, or None if they fit.

    Raises:
        ValueError: The schema is broken, refers to something outside itself, or takes too long to apply.
    """
    schema = _standardised(schema)
    error = _first_error(schema, arguments)
    if error is None:
        return None
    place = "/".join(map(str, error.schema_path))
    with suppress(LookupError, TypeError, ValueError):
        return f"The arguments break the schema at {place}: {json.dumps(_at(schema, error.schema_path)):.200}"
    return f"The arguments break the schema at {place}."


def with_schema_defaults(schema: dict[str, Any], arguments: Value) -> Value:
    """A copy of `arguments` with the schema's default for each property that they leave out, at any depth."""
    try:
        filled: Value = _Filler(_standardised(schema)).fill(None, arguments, MAX_NESTING)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        # The check of the arguments reports a broken schema.
        return arguments
    return filled


class _Filler:
    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._steps = 0

    def fill(self, schema: Any, value: Any, levels: int) -> Any:
        if not isinstance(value, dict | list) or not levels:
            return value
        for part in self._applicable(self._root if schema is None else schema, value):
            value = self._items(part, value, levels) if isinstance(value, list) else self._object(part, value, levels)
        return value

    def _items(self, schema: dict[str, Any], items: list[Any], levels: int) -> list[Any]:
        leading, rest = schema.get("prefixItems", []), schema.get("items", {})
        if isinstance(rest, list):
            leading, rest = rest, schema.get("additionalItems", {})
        schemas = [*leading, *[rest] * len(items)]
        return [self.fill(each, item, levels - 1) for each, item in zip(schemas, items, strict=False)]

    def _object(self, schema: dict[str, Any], value: dict[str, Any], levels: int) -> dict[str, Any]:
        properties, other = schema.get("properties", {}), schema.get("additionalProperties", {})
        value = dict(value)
        for key, described in properties.items():
            if key not in value:
                defaults = [part["default"] for part in self._applicable(described, None) if "default" in part]
                value |= {key: defaults[0]} if defaults else {}
        return {key: self.fill(properties.get(key, other), item, levels - 1) for key, item in value.items()}

    def _applicable(self, schema: Any, value: Any) -> Iterator[dict[str, Any]]:
        """The schema, what it refers to, and of its alternatives the first that `value` fits."""
        if not isinstance(schema, dict) or not schema:
            return
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise ValueError("its references multiply")
        yield schema
        parts = list(schema.get("allOf", ()))
        if "$ref" in schema:
            parts.append(_referred(self._root, schema["$ref"]))
        for alternatives in (schema.get("anyOf"), schema.get("oneOf")):
            if alternatives and value is not None:
                parts.append(next((each for each in alternatives if self._fits(each, value)), None))
        for part in parts:
            yield from self._applicable(part, value)

    def _fits(self, schema: Any, value: Any) -> bool:
        definitions = {key: self._root[key] for key in ("$schema", "$defs", "definitions") if key in self._root}
        return isinstance(schema, dict) and _first_error(definitions | schema, value) is None


def _first_error(schema: dict[str, Any], value: Any) -> Any:
    text = storable(json.dumps(value, ensure_ascii=False))
    # The longer the text, the fewer steps back. Powers of two keep the number of compiled validators small.
    size = len(text) + _CHARACTERS_PER_STEP * text.count('"')
    backtracking = max(1, min(_MAX_BACKTRACKING, _PATTERN_WORK >> size.bit_length()))
    error = next(
        _validator(storable(json.dumps(schema, ensure_ascii=False)), backtracking).iter_errors(json.loads(text)), None
    )
    if error is not None and type(error.kind).__name__ == "BacktrackLimitExceeded":
        raise ValueError("a pattern takes too long")
    return error


@lru_cache(maxsize=256)
def _validator(schema_json: str, backtracking: int) -> "Validator":
    # Imported here because commands that only read the log should not wait for it.
    with no_fork():
        from jsonschema_rs import FancyRegexOptions, validator_for

    schema = json.loads(schema_json)
    patterns = FancyRegexOptions(backtrack_limit=backtracking)
    validator = validator_for(schema, offline=True, validate_formats=False, pattern_options=patterns)
    _require_finite(schema)
    return validator


def _require_finite(root: dict[str, Any]) -> None:
    """Refuse references that go round in a circle or multiply. The validator would pass anything, or never return."""
    counts: dict[int, int | None] = {}

    def applied(schema: Any) -> int:
        """How many schemas this one applies to a single value."""
        if not isinstance(schema, dict):
            return 1
        if id(schema) not in counts:
            counts[id(schema)] = None
            parts = [part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ())]
            parts += [schema[key] for key in ("not", "if", "then", "else") if key in schema]
            with suppress(LookupError):
                parts.append(_referred(root, schema["$ref"]))
            counts[id(schema)] = 1 + sum(map(applied, parts))
        count = counts[id(schema)]
        if count is None or count > _MAX_STEPS:
            raise ValueError("its references do not end")
        return count

    for schema in _all_schemas(root):
        applied(schema)


def _standardised(root: dict[str, Any]) -> dict[str, Any]:
    """A copy in which the habits of OpenAPI, older drafts, JavaScript and Python are written as the validator reads."""
    copy: dict[str, Any] = json.loads(json.dumps(root))
    for schema in list(_all_schemas(copy)):
        if "$schema" not in root:
            _update_old_keywords(schema)
        if isinstance(schema.get("pattern"), str):
            schema["pattern"] = _PATTERN_PART.sub(_strict_part, schema["pattern"])
        if schema.get("nullable") is True:
            _allow_null(schema)
    return copy


def _update_old_keywords(schema: dict[str, Any]) -> None:
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if isinstance(schema.get("items"), list) and "prefixItems" not in schema:
        schema["prefixItems"] = schema["items"]
        schema["items"] = schema.pop("additionalItems", {})


def _strict_part(match: re.Match[str]) -> str:
    """Escape a brace or a hyphen that can only stand for itself, and give Python's `\\Z` its other name."""
    part = match[0]
    if part.startswith("["):
        return _SET_PART.sub(lambda inner: inner[0].replace("-", r"\-") if inner["loose"] else inner[0], part)
    return {"{": r"\{", r"\Z": r"\z"}.get(part, part)


def _allow_null(schema: dict[str, Any]) -> None:
    """For OpenAPI's `nullable: true`, which transformers writes for `int | None`."""
    types = schema.get("type", ["null"])
    types = types if isinstance(types, list) else [types]
    if "null" not in types:
        schema["type"] = [*types, "null"]
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"].append(None)
    others = {key: schema.pop(key) for key in _MAY_REFUSE_NULL if key in schema}
    if others:
        schema["anyOf"] = [{"type": "null"}, others]


def _all_schemas(schema: Any) -> Iterator[dict[str, Any]]:
    """A schema and those inside it. A default, or a property that is named like a keyword, is not taken for one."""
    if isinstance(schema, list):
        for each in schema:
            yield from _all_schemas(each)
    elif isinstance(schema, dict):
        yield schema
        yield from _all_schemas([schema[key] for key in _ONE_SCHEMA if key in schema])
        for key in _NAMED_SCHEMAS:
            if isinstance(schema.get(key), dict):
                yield from _all_schemas(list(schema[key].values()))


def _referred(root: dict[str, Any], reference: str) -> Any:
    """What a JSON pointer refers to. None for any other kind of reference."""
    start, *steps = unquote(reference).split("/")
    return _at(root, [step.replace("~1", "/").replace("~0", "~") for step in steps]) if start == "#" else None


def _at(value: Any, path: list[Any]) -> Any:
    for step in path:
        value = value[int(step)] if isinstance(value, list) else value[str(step)]
    return value
