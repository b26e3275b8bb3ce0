"""What a function's annotations say about the values that it gets."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from guard.enforcement.schemas import with_schema_defaults
from guard.forks import no_fork


@no_fork()
def parameter_type(function: Callable[..., Any], parameter: inspect.Parameter) -> TypeAdapter[Any] | None:
    """What turns JSON into a parameter's annotated type. None if it has no annotation that pydantic can use."""
    if parameter.annotation is parameter.empty or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return None
    # Alone, so that another parameter's annotation cannot fail it.
    annotated = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    names = getattr(inspect.unwrap(function), "__globals__", {})
    try:
        adapter = TypeAdapter(get_type_hints(annotated, names, include_extras=True)[parameter.name])
    except Exception:  # An annotation in quotes is code, and can fail in any way.
        return None
    return adapter if adapter.pydantic_complete else None


def with_model_defaults(function: Callable[..., Any] | None, arguments: dict[str, Any]) -> dict[str, Any]:
    """`arguments` with the defaults of the models that pydantic's `validate_call` will make of them, if it is used."""
    validated = getattr(function, "raw_function", None)
    if validated is None:
        return arguments
    schemas = _parameter_schemas(validated)
    return {key: with_schema_defaults(schemas.get(key, {}), value) for key, value in arguments.items()}


@lru_cache(maxsize=256)
@no_fork()
def _parameter_schemas(function: Callable[..., Any]) -> dict[str, dict[str, Any]]:
    schemas = {}
    for key, parameter in inspect.signature(function).parameters.items():
        adapter = parameter_type(function, parameter)
        if adapter:
            with suppress(TypeError, RuntimeError):
                schemas[key] = adapter.json_schema()
    return schemas
