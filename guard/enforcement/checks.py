"""Deterministic checks of an answer and its calls. They never see signals, so a block rule may read them.

A check's reason quotes the caller's schema at most, never what the model wrote.
"""

from collections.abc import Callable, Sequence
from typing import Any

from guard.audit.credentials import holds_secret, labelled_texts
from guard.enforcement.answer_syntax.plain_text import unparsed_calls
from guard.enforcement.arguments import tool_name
from guard.enforcement.conversation_checks import conversation_checks
from guard.enforcement.schemas import schema_problem
from guard.enforcement.sensitive_text import PERSONAL_CHECKS, found_by
from guard.evidence import Check, Request, Response, ToolCall
from guard.forks import no_fork
from guard.policy import Policy

Verifier = Callable[[Request | None, Response], str | None]
"""Returns a sentence that describes the problem, or None. Rules read it as `checks.NAME`, by the function's name.

The request is None for a direct tool call.
"""


def run_checks(
    request: Request | None, response: Response, verifiers: Sequence[Verifier] = (), policy: Policy | None = None
) -> tuple[Check, ...]:
    """The built-in checks of an answer's text, of each call and of the conversation, then the user's own.

    Reasoning is not checked: it is no part of the text, and the log masks a credential in it by itself.

    Args:
        policy: Says which roles are untrusted, and which personal data to look for. By default tools, and none.
    """
    checks = [_secrets(response.text)]
    for call in response.tool_calls:
        checks += [_tool_known(request, call), _arguments_valid(request, call)]
        written = response.raw[slice(*call.span)] if call.span else ""
        checks.append(_secrets([written, call.arguments], call.id))
    if not response.tool_calls:
        checks += [_nothing_to_read(name, "There is no tool call.") for name in ("tool_known", "arguments_valid")]
    checks.append(_unparsed_call(request, response))
    checks += conversation_checks(request, policy.untrusted if policy else ("tool",))
    for name in sorted(policy.personal_checks) if policy else ():
        checks.append(_personal_data(name, response.text))
        checks += [_personal_data(name, call.arguments, call.id) for call in response.tool_calls]
    return (*checks, *run_verifiers(request, response, verifiers))


def run_verifiers(request: Request | None, response: Response, verifiers: Sequence[Verifier]) -> tuple[Check, ...]:
    """The user's own checks alone."""
    return tuple(_verify(verifier, request, response) for verifier in verifiers)


def verifier_name(verifier: Verifier) -> str:
    """The NAME under which rules read a verifier, as `checks.NAME`."""
    return tool_name(verifier)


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
        problem = schema_problem(schemas[0], call.arguments)
    except (ValueError, TypeError, RecursionError):
        reason = "The tool's schema is not valid JSON Schema, has a $ref outside itself, or takes too long to apply."
        return Check(name=name, status="error", reason=reason, call_id=call.id)
    return _found(name, problem, call.id)


def _secrets(value: Any, call_id: str | None = None) -> Check:
    return _found("secrets", "There is what looks like a credential." if holds_secret(value) else None, call_id)


def _personal_data(name: str, value: Any, call_id: str | None = None) -> Check:
    """The words before a number say what it is, so an argument is read with its name in front."""
    texts = (f"{label}: {text}" if label else text for text, label in labelled_texts(value))
    what, _ = PERSONAL_CHECKS[name]
    is_found = any(found_by(name, text) for text in texts)
    return _found(name, f"There is what looks like {what}." if is_found else None, call_id)


@no_fork()
def _unparsed_call(request: Request | None, response: Response) -> Check:
    name = "unparsed_call"
    if request is None or not request.tools or not response.text:
        return _nothing_to_read(name, "There is no text, or no tool is on offer.")
    is_found = unparsed_calls(response.text, request.tools)
    return _found(name, "The text holds a tool call that was not read as one." if is_found else None)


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
