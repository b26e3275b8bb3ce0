"""Reading the definition of a tool: OpenAI's, Anthropic's or MCP's, or a Python function."""

import inspect
import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

import docstring_parser
from pydantic import PydanticUserError, TypeAdapter

from guard.enforcement.arguments import json_defaults
from guard.enforcement.defaults import FunctionTool
from guard.enforcement.plain_data import plain_json
from guard.evidence import Tool

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_CHOICES = re.compile(r"\(choices:\s*(.*?)\)\s*$", re.IGNORECASE)


def to_tool(definition: Any) -> Tool:
    """The tool that a dictionary or a function describes. Raises `ValueError` or `KeyError` if it describes none."""
    spec = plain_json(_describe(definition) if callable(definition) else definition.get("function", definition))
    schemas = [spec[key] for key in _SCHEMA_KEYS if spec.get(key)]
    if any(schema != schemas[0] for schema in schemas):
        raise ValueError("it has two different schemas. Keep the one under 'parameters'.")
    fields = {"name": spec["name"], "description": spec.get("description") or "", "parameters": next(iter(schemas), {})}
    return FunctionTool(**fields, defaults=json_defaults(definition)) if callable(definition) else Tool(**fields)


def _describe(function: Callable[..., Any]) -> dict[str, Any]:
    """A function's definition, from its type hints and its docstring in Google's style."""
    source = function.func if isinstance(function, partial) else function
    parameters = {
        name: parameter
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    try:
        hints = get_type_hints(source, include_extras=True)
        parameters = {name: one for name, one in parameters.items() if name in hints or name not in ("self", "cls")}
        adapters = [(name, "validation", TypeAdapter(hints[name])) for name in parameters]
        schemas, shared = TypeAdapter.json_schemas(adapters)  # type: ignore[arg-type]
        docstring = docstring_parser.parse(inspect.getdoc(source) or "", docstring_parser.Style.GOOGLE)
    except KeyError as error:
        raise ValueError(f"its argument {error} has no type hint. Add one, or pass a JSON Schema.") from None
    except (NameError, PydanticUserError, docstring_parser.ParseError) as error:
        cause = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        raise ValueError(f"{cause}. Use plain type hints and a docstring with Args, or pass a JSON Schema.") from None

    definitions = shared.get("$defs", {})
    properties = {name: _compact(schemas[name, "validation"], definitions) for name in parameters}
    for documented in docstring.params:
        if documented.arg_name in properties:
            properties[documented.arg_name] |= _documentation(documented.description or "")
    schema: dict[str, Any] = {"type": "object", "properties": properties}
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    if required:
        schema["required"] = required
    if '"$ref"' in json.dumps(properties, default=str):
        schema["$defs"] = definitions
    return {"name": source.__name__, "description": (docstring.description or "").strip(), "parameters": schema}


def _documentation(text: str) -> dict[str, Any]:
    """An argument's description, and any choices that end it, as in `(choices: ["tea", "coffee"])`."""
    text = re.sub(r"\s*\n\s*", " ", text.strip())
    choices = _CHOICES.search(text)
    if not choices:
        return {"description": text}
    return {"enum": json.loads(choices[1]), "description": text[: choices.start()].strip()}


def _compact(schema: Any, definitions: dict[str, Any]) -> Any:
    """The same schema as short as models saw them in training: the type first, and no reference that can be spared."""
    if not isinstance(schema, dict):
        return schema
    target = definitions.get(schema.get("$ref", "").rpartition("/")[2], {})
    if "enum" in target:
        schema = {key: value for key, value in (target | schema).items() if key not in ("$ref", "title")}
    compact = {"type": schema["type"]} if "type" in schema else {}
    for key, value in schema.items():
        if key in ("items", "additionalProperties"):
            if value not in ({}, True):
                compact[key] = _compact(value, definitions)
        elif key in ("anyOf", "prefixItems"):
            compact[key] = [_compact(option, definitions) for option in value]
        elif key == "const":
            compact["enum"] = [value]
        else:
            compact[key] = value
    options = compact.get("anyOf", [])
    if options and all(option.keys() == {"type"} for option in options):
        del compact["anyOf"]
        return {"type": sorted({option["type"] for option in options})} | compact
    return compact
