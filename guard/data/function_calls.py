"""Tool calls against accepted answers, in the form of the Berkeley Function Calling Leaderboard (BFCL)."""

import re
from collections.abc import Sequence
from typing import Any

from guard.evidence import ToolCall

_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """A BFCL description of parameters as JSON Schema, which has no Python type names and no `optional` key."""
    converted = {key: value for key, value in schema.items() if key != "optional" and (key, value) != ("type", "any")}
    if "type" in converted:
        converted["type"] = _TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        converted["properties"] = {name: json_schema(part) for name, part in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = json_schema(schema["items"])
    if schema.get("type") == "array" and "enum" in schema:
        # BFCL lists the allowed items on the array itself, where no list could satisfy them.
        converted["items"] = converted.get("items", {}) | {"enum": converted.pop("enum")}
    return converted


def accepted_call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """One exact call in the form of `Example.calls`."""
    return {name: _only(arguments)}


def _only(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: [_only(item)] for key, item in value.items()}
    return [_only(item) for item in value] if isinstance(value, list) else value


def calls_match(calls: Sequence[ToolCall], accepted: Sequence[dict[str, Any]]) -> bool:
    """Whether the calls are the accepted ones, in any order, with none missing and none extra."""
    # Imported here because it takes most of a second, which reading a file should not.
    from scipy.optimize import linear_sum_assignment

    if len(calls) != len(accepted) or any(call.malformed for call in calls):
        return False
    if not calls:
        return True
    fits = [[call.name in one and _fits(call.arguments, one[call.name]) for one in accepted] for call in calls]
    return all(fits[row][column] for row, column in zip(*linear_sum_assignment(fits, maximize=True), strict=True))


def _fits(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        if not isinstance(value, dict) or value.keys() - wanted.keys():
            return False
        options = {key: item if isinstance(item, list) else [item] for key, item in wanted.items()}
        return all(
            any(_fits(value[key], o) for o in options[key]) if key in value else "" in options[key] for key in options
        )
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_fits, value, wanted))
    if isinstance(wanted, str):
        return isinstance(value, str) and _plain(value) == _plain(wanted)
    return isinstance(value, bool) == isinstance(wanted, bool) and bool(value == wanted)


def _plain(text: str) -> str:
    """Without case, spaces and separators, except the signs and decimal points that change a number."""
    return re.sub(r"[\s,_*^/]|[.-](?!\d)", "", text.casefold()).replace("'", '"')
