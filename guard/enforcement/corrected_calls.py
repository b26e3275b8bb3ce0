"""Running a reviewer's correction in place of a call that has no id, and telling the agent what really ran."""

import inspect
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from pydantic import PydanticUserError, TypeAdapter
from sqlalchemy import select

from guard.audit.approval_state import ApprovalState
from guard.audit.correcting import corrected_call_key
from guard.audit.recording import call_binding
from guard.audit.schema import cases, repeats
from guard.enforcement.approvals import Claimed
from guard.enforcement.arguments import Invocation
from guard.enforcement.direct_calls import DirectCalls
from guard.enforcement.parameter_types import parameter_type
from guard.enforcement.values import is_plain_json, same
from guard.errors import Blocked
from guard.evidence import Result, ToolCall


class CorrectableCalls(DirectCalls):
    """`DirectCalls` that also knows a call by the version that a reviewer replaced, or made."""

    def claim(self, invocation: Invocation, latest: Sequence[Result], *, only_look: bool = False) -> Claimed:
        """Claim a call as `DirectCalls` does. One that a reviewer has replaced raises `Corrected`."""
        found = self._replaced(invocation, latest) or self._made_by_reviewer(invocation, latest)
        if found is None:
            return super().claim(invocation, latest, only_look=only_look)
        return self._gate.claim_again(found, only_look=only_look)

    def _replaced(self, invocation: Invocation, latest: Sequence[Result]) -> Claimed | None:
        """The model's call that this one repeats, if it was corrected and is unused."""
        record_ids = [one.id for one in latest if any(call.tool == invocation.name for call in one.decision.calls)]
        if not record_ids:
            return None
        digests = {
            call_binding(self._store, invocation.name, each) for each in (invocation.given, invocation.arguments)
        }
        with self._store.database.read() as connection:
            reviewed = select(cases.c.record_id).where(cases.c.record_id.in_(record_ids), cases.c.held).distinct()
            states = [ApprovalState(connection, record_id) for record_id in connection.scalars(reviewed).all()]
        for state in states:
            for item in state.items.values():
                if item.state == "ready" and digests & state.replaced_digests(item.id):
                    return _unclaimed(item.id, invocation, None)
        return None

    def _made_by_reviewer(self, invocation: Invocation, latest: Sequence[Result]) -> Claimed | None:
        """The unused correction that this call is, with the same function."""
        request = latest[0].evidence.request if len(latest) == 1 else None
        digest = call_binding(self._store, invocation.name, invocation.logged)
        fingerprint = self._gate.fingerprint(invocation) if invocation.function else None
        key = corrected_call_key(self._store, request.conversation_id if request else None, digest, fingerprint)
        with self._store.database.read() as connection:
            record_id = connection.scalar(select(repeats.c.record_id).where(repeats.c.digest == key))
            if record_id is None:
                return None
            state = ApprovalState(connection, record_id)
        for item in state.items.values():
            correction = state.correction(item.id)
            if correction is None or correction.digests[1] != digest or item.state != "ready":
                continue
            # Only a fingerprint binds the secrets that the log leaves out.
            if fingerprint or not state.binding(item.id).hidden:
                return _unclaimed(item.id, invocation, correction.seq)
        return None


def _unclaimed(call_id: str, invocation: Invocation, correction: int | None) -> Claimed:
    call = ToolCall(id=call_id, name=invocation.name, arguments=invocation.given)
    return Claimed(call, 0, invocation.arguments, is_approved=True, fingerprint=None, correction=correction)


def corrected_arguments(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], asked: Invocation, call: ToolCall
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The `args` and `kwargs` that make the corrected `call`. What the reviewer left alone stays the caller's object.

    Raises `Blocked` if the function cannot take the correction.
    """
    try:
        signature = inspect.signature(function)
        bound = signature.bind(*args, **kwargs)
        kinds = {parameter.kind: key for key, parameter in signature.parameters.items()}
        rest = bound.arguments.get(kinds.get(inspect.Parameter.VAR_KEYWORD, ""), {})
        named = {key: value for key, value in bound.arguments.items() if value is not rest}
        values = named | rest
        for key in asked.given.keys() - call.arguments.keys():
            del values[key]
        for key, value in call.arguments.items():
            if key not in asked.logged or not same(value, asked.logged[key]):
                values[key] = _argument(function, signature.parameters.get(key), value, values.get(key))
        by_position = _by_position(signature, values)
        signature.bind(*by_position, **values)
    except (TypeError, ValueError, KeyError, PydanticUserError):
        raise Blocked(
            f"A reviewer's correction of call {call.id} does not fit the parameters of {call.name}, so nothing ran. "
            "They can revoke the approval."
        ) from None
    return by_position, values


def corrected_values(given: Mapping[str, Any], call: ToolCall) -> dict[str, Any]:
    """Like `corrected_arguments`, for values that are all passed by name."""

    def by_name(**values: Any) -> None: ...

    return corrected_arguments(by_name, (), given, Invocation(call.name, given), call)[1]


def _by_position(signature: inspect.Signature, values: dict[str, Any]) -> tuple[Any, ...]:
    """Take out of `values` all that can be passed by position, with the defaults in between."""
    taken: list[Any] = []
    skipped: list[Any] = []
    for key, parameter in signature.parameters.items():
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            break
        if key in values:
            value = values.pop(key)
            taken += [*skipped, *(value if parameter.kind is parameter.VAR_POSITIONAL else [value])]
            skipped = []
        elif parameter.kind is parameter.POSITIONAL_ONLY and parameter.default is not parameter.empty:
            skipped.append(parameter.default)
        else:
            break
    return tuple(taken)


def _argument(function: Callable[..., Any], parameter: inspect.Parameter | None, value: Any, before: Any) -> Any:
    """A corrected value for a parameter. Its annotation gives the type where the old value shows none."""
    if parameter is None:
        return _converted(value, before)
    if before is None and parameter.default is not parameter.empty:
        before = parameter.default
    is_empty = before is None or (isinstance(before, Collection) and not isinstance(before, str) and len(before) == 0)
    annotated = parameter_type(function, parameter) if is_empty and value is not None else None
    return annotated.validate_python(value) if annotated else _converted(value, before)


def _converted(value: Any, before: Any) -> Any:
    """A corrected value in the type of the one that it replaces, such as a date or a model."""
    if value is None or is_plain_json(before):
        return value
    if isinstance(before, list | tuple | set | frozenset) and isinstance(value, list):
        olds = list(before) or [None]
        elements = [_converted(element, olds[min(place, len(olds) - 1)]) for place, element in enumerate(value)]
        return TypeAdapter(type(before)).validate_python(elements)
    if isinstance(before, dict) and isinstance(value, dict):
        return {key: _converted(member, before.get(key)) for key, member in value.items()}
    return TypeAdapter(type(before)).validate_python(value)


def correction_notice(call: ToolCall) -> str:
    """What an agent is told when its history has another version of a call than the one that ran."""
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    return f"A reviewer corrected the call to {call.name}. Its arguments were changed to: {arguments}"
