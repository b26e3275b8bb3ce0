"""Deterministic checks of an answer and its calls. They never see signals, so a block rule may read them.

A check's reason quotes the caller's schema at most, never what the model wrote.
"""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from guard.audit.credentials import holds_secret
from guard.evidence import Check, Request, Response, ToolCall

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

Verifier = Callable[[Request | None, Response], str | None]
"""Returns a sentence that describes the problem, or None. Rules read it as `checks.NAME`, by the function's name.

The request is None for a direct tool call.
"""


def run_checks(request: Request | None, response: Response, verifiers: Sequence[Verifier] = ()) -> tuple[Check, ...]:
    checks = [_secrets(response.text)]
    for call in response.tool_calls:
        checks += [_tool_known(request, call), _arguments_valid(request, call)]
        written = response.raw[slice(*call.span)] if call.span else ""
        checks.append(_secrets([written, call.arguments], call.id))
    if not response.tool_calls:
        checks += [_nothing_to_read(name, "There is no tool call.") for name in ("tool_known", "arguments_valid")]
    return (*checks, *(_verify(verifier, request, response) for verifier in verifiers))


def verifier_name(verifier: Verifier) -> str:
    function = getattr(verifier, "func", verifier)
    return getattr(verifier, "__name__", None) or getattr(function, "__name__", type(verifier).__name__)


def _found(name: str, problem: str | None, call_id: str | None = None) -> Check:
    return Check(name=name, status="ok", flagged=bool(problem), reason=problem or "", call_id=call_id)


def _nothing_to_read(name: str, reason: str, call_id: str | None = None) -> Check:
    return Check(name=name, status="not_applicable", flagged=False, reason=reason, call_id=call_id)


def _tool_known(request: Request | None, call: ToolCall) -> Check:
    if request is None:
        return _nothing_to_read("tool_known", "A direct call has no list of offered tools.", call.id)
    offered = any(tool.name == call.name for tool in request.tools)
    return _found("tool_known", None if offered else "The tool was not offered.", call.id)


def _arguments_valid(request: Request | None, call: ToolCall) -> Check:
    name = "arguments_valid"
    if call.malformed is not None:
        return _found(name, "The call is malformed.", call.id)
    schemas = [tool.parameters for tool in request.tools if tool.name == call.name] if request else []
    if not schemas:
        return _nothing_to_read(name, "There is no schema for this tool.", call.id)
    try:
        errors = (error for schema in schemas for error in _validator(json.dumps(schema)).iter_errors(call.arguments))
        error = next(errors, None)
    except Exception as failure:  # A broken schema can fail anywhere inside jsonschema.
        reason = f"The tool's schema is not valid JSON Schema, or has a $ref outside itself ({type(failure).__name__})."
        return Check(name=name, status="error", reason=reason, call_id=call.id)
    if error is None:
        return _found(name, None, call.id)
    place = "/".join(map(str, error.absolute_schema_path))
    return _found(name, f"The arguments break the schema at {place}: {json.dumps(error.validator_value):.200}", call.id)


@lru_cache(maxsize=256)
def _validator(schema_json: str) -> "Validator":
    # Imported here because commands that only read the log should not wait for it.
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    schema = json.loads(schema_json)
    dialect = validator_for(schema, default=Draft202012Validator)
    dialect.check_schema(schema)
    # jsonschema's own registry would download a remote $ref; an empty one cannot.
    return dialect(schema, registry=Registry())


def _secrets(value: Any, call_id: str | None = None) -> Check:
    return _found("secrets", "There is what looks like a credential." if holds_secret(value) else None, call_id)


def _verify(verifier: Verifier, request: Request | None, response: Response) -> Check:
    name = verifier_name(verifier)
    try:
        problem = verifier(request, response)
    except Exception as error:  # Its message may quote the answer.
        return Check(name=name, status="error", reason=f"The verifier raised {type(error).__name__}.")
    if problem is None or isinstance(problem, str):
        return _found(name, problem)
    # True could mean "passed" or "found something", and a wrong guess would read as clean.
    reason = f"The verifier returned {type(problem).__name__}. Return a sentence for a problem, or None."
    return Check(name=name, status="error", reason=reason)
