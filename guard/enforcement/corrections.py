"""Checking a reviewer's edit of a held call or answer against the tool's schema and the policy."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from guard.audit.approval_state import ApprovalState, item_rules
from guard.audit.corrections import Correction, corrected_evidence, corrected_response
from guard.audit.credentials import labelled_texts
from guard.audit.recording import call_binding
from guard.audit.store import Store
from guard.enforcement.arguments import RECEIVER, Arguments
from guard.enforcement.bounds import require_bounded
from guard.enforcement.checks import Verifier
from guard.enforcement.conversation_checks import conversation_checks
from guard.enforcement.deciding import apply_rules, checked, logged_policy
from guard.enforcement.defaults import added_positions, with_arguments, without_defaults
from guard.enforcement.limits import recount
from guard.enforcement.schemas import schema_problem, with_schema_defaults
from guard.enforcement.values import HIDDEN, as_json, same
from guard.errors import InputError, ReviewError
from guard.evidence import Check, Evidence, RuleMatch
from guard.policy import Policy
from guard.policy.shapes import BUILT_IN_CHECKS, PERSONAL_CHECK_NAMES
from guard.strings import storable

_ASTERISKS = re.compile(r"\*+")
_SHORTEST_MASK = 4
_NOT_AT_HAND = "This check is the application's own. It runs before the correction is released."
_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "text", list: "a list", dict: "an object"}


def check_correction(
    store: Store,
    review_id: str,
    *,
    arguments: Arguments | None = None,
    text: str | None = None,
    verifiers: Sequence[Verifier] = (),
) -> Correction:
    """Check an edit of what a case holds, and give it in the form that `Reviews.approve` takes. Nothing is written.

    Raises `ReviewError`, with the reason, for an edit that breaks the tool's schema or that a rule blocks. The policy
    is the one that last decided the record. The agent's own policy and verifiers check it again before it is released.

    Args:
        arguments: All of a held call's arguments. A masked value that is left as it is keeps its real value.
        text: The whole of a held answer.
        verifiers: The application's own checks. A rule that reads one which is not given is among the result's `holds`.
    """
    with store.database.read() as connection:
        state = ApprovalState.of_case(connection, review_id)
        item = state.correctable_item(review_id)
        evidence = state.original() or state.content.evidence
    policy = _last_policy(store, state)
    if item.tool is None and text is not None and arguments is None:
        correction = _of_text(store, state, evidence, text)
    elif item.tool is not None and arguments is not None and text is None:
        correction = _of_call(store, state, evidence, item.position, arguments)
    else:
        wanted = "an answer. Give its text" if item.tool is None else "a call. Give its arguments"
        raise ReviewError(f"Case {review_id} is about {wanted}, and nothing else.")

    if policy is None:
        return correction
    edited = checked_again(policy, corrected_evidence(evidence, [correction]), state, verifiers, correction)
    rules = [*item_rules(item.id, apply_rules(policy, edited)), *_limits_passed(store, policy, edited, item.id)]
    blocks = [rule for rule in rules if rule.action == "block"]
    if blocks:
        raise ReviewError(f"The policy blocks this edit, so nothing was approved. {rule_list(blocks)}")
    shown = state.rules_shown(item)
    holds = tuple(rule for rule in rules if rule.action == "hold" and rule not in shown)
    return correction.model_copy(update={"holds": holds, "policy_digest": policy.digest})


def checked_again(
    policy: Policy,
    evidence: Evidence,
    state: ApprovalState,
    verifiers: Sequence[Verifier],
    new: Correction | None = None,
) -> Evidence:
    """Corrected evidence with its checks and origins made anew. A verifier that is not at hand is unavailable.

    Args:
        new: A correction that `evidence` has and the log does not have yet.
    """
    unlogged = [new] if new else []
    recorded = corrected_response(state.content.evidence.response, unlogged)
    written = {}
    for call, filled in zip(evidence.response.tool_calls, recorded.tool_calls, strict=True):
        defaults = new.defaults if new and new.item_id == call.id else state.binding(call.id).defaults
        as_recorded = without_defaults(filled.arguments, defaults)
        written[call.id] = _without_unchanged_defaults(call.arguments, as_recorded, filled.arguments)
    fresh = checked(policy, evidence, verifiers, with_arguments(evidence, written).response)

    checks = {(check.name, check.call_id): check for check in fresh.checks}
    corrected = {correction.item_id for correction in (*state.corrections, *unlogged)}
    of_conversation = {check.name for check in conversation_checks(None, ())}
    for check in state.first_checks:
        key = (check.name, check.call_id)
        if check.name not in (*BUILT_IN_CHECKS, *PERSONAL_CHECK_NAMES):
            checks.setdefault(key, Check(name=check.name, status="unavailable", reason=_NOT_AT_HAND))
        elif check.name in of_conversation or (check.call_id or state.record_id) not in corrected:
            # What nobody corrected keeps its checks, since only a masked copy of it may be at hand.
            checks[key] = check
    return fresh.model_copy(update={"checks": tuple(checks.values())})


def parse_json(text: str) -> Any:
    """JSON that a reviewer typed. A key that stands twice is refused, since one of its values would be lost."""
    try:
        return json.loads(text, object_pairs_hook=_with_unique_keys)
    except (ValueError, RecursionError) as error:
        raise ReviewError(f"The edit is not valid JSON, so nothing was approved. {error}.") from None


def rule_list(rules: Sequence[RuleMatch]) -> str:
    """Some rules' names and reasons, on one line."""
    return " ".join(f"Rule '{rule.name}': {rule.reason}" for rule in rules)


def _with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"The key {key!r} stands twice")
        members[key] = value
    return members


def _last_policy(store: Store, state: ApprovalState) -> Policy | None:
    later = [str(step.facts["policy"]) for step in state.steps if step.kind == "recheck"]
    return logged_policy(store, later[-1] if later else state.content.decision.policy_digest)


class _Undo(Exception):
    """Ends a transaction that must leave nothing behind."""


def _limits_passed(store: Store, policy: Policy, evidence: Evidence, item_id: str) -> tuple[RuleMatch, ...]:
    """The limits that a call would pass if it were released now. It is counted only when it is."""
    if not policy.limits:
        return ()
    with suppress(_Undo), store.writing() as writer:
        passed = recount(writer, policy, evidence, item_id)
        raise _Undo
    return passed


def _of_text(store: Store, state: ApprovalState, evidence: Evidence, text: str) -> Correction:
    logged, real = state.content.evidence.response.text, evidence.response.text
    if not text.strip():
        raise ReviewError("The edited answer is empty. To deliver nothing, reject it.")
    text = real if text == logged else text
    _require_usable(text, state, logged, real, is_intact=state.original() is not None)
    digest = store.digest("text", text)
    return Correction(item_id=state.record_id, text=text, digests=(digest, digest), policy_digest="")


def _of_call(store: Store, state: ApprovalState, evidence: Evidence, position: int, typed: Any) -> Correction:
    call = evidence.response.tool_calls[position]
    if not isinstance(typed, dict):
        raise ReviewError('The arguments must be a JSON object, such as {"amount": 20}.')
    try:
        require_bounded(typed, "The edit")
        typed = as_json(typed, "The edit")
    except InputError as error:
        raise ReviewError(str(error)) from None
    binding, logged = state.binding(call.id), state.content.evidence.response.tool_calls[position].arguments
    before, written_before = call.arguments, without_defaults(call.arguments, binding.defaults)
    edited = _unmasked(typed, logged, before)
    is_intact = binding.written == call_binding(store, call.name, written_before)
    _require_usable(edited, state, logged, before, is_intact=is_intact)
    changed = {key: value for key, value in edited.items() if key not in before or not same(value, before[key])}
    if binding.hidden and HIDDEN in json.dumps(changed):
        raise ReviewError("An argument with a secret that the log does not have can be replaced, but not edited.")

    written = _without_unchanged_defaults(edited, written_before, before)
    tools = evidence.request.tools if evidence.request else ()
    schema = next((tool.parameters for tool in tools if tool.name == call.name), {})
    if binding.fingerprint or not schema:
        _require_same_parameters(edited, before, has_receiver=RECEIVER not in written_before)
    _require_schema(schema, written)
    # A function's default applies also when the reviewer has deleted it.
    implied = {key: value for key, value in before.items() if key not in written_before}
    filled = with_schema_defaults(schema, edited | {key: implied[key] for key in implied if key not in edited})
    return Correction(
        item_id=call.id,
        arguments=filled,
        defaults=list(added_positions(written, filled)),
        digests=(call_binding(store, call.name, written), call_binding(store, call.name, filled)),
        policy_digest="",
    )


def _unmasked(edited: Any, logged: Any, real: Any) -> Any:
    """`edited` with the real value in each place where the reviewer left the logged one as it was."""
    if same(edited, logged):
        return real
    if isinstance(edited, dict) and isinstance(logged, dict) and len(logged) == len(real):
        # Keys can be masked too, so the two are paired by their order.
        real_keys = dict(zip(logged, real, strict=True))
        restored = {}
        for key, value in edited.items():
            real_key = real_keys.get(key, key)
            restored[real_key] = _unmasked(value, logged[key], real[real_key]) if key in logged else value
        return restored
    if isinstance(edited, list) and isinstance(logged, list):
        return [_unmasked_element(edited, place, logged, real) for place in range(len(edited))]
    return edited


def _unmasked_element(edited: list[Any], place: int, logged: list[Any], real: list[Any]) -> Any:
    """Elements may have moved, and two secrets can look alike. One that cannot be told keeps its asterisks."""
    element = edited[place]
    has_kept_its_place = len(edited) == len(logged)
    if has_kept_its_place and same(element, logged[place]):
        return real[place]
    alike = [value for shown, value in zip(logged, real, strict=True) if same(shown, element)]
    if len(alike) == 1:
        return alike[0]
    others_are_unchanged = has_kept_its_place and sum(map(same, edited, logged)) == len(logged) - 1
    return _unmasked(element, logged[place], real[place]) if others_are_unchanged else element


def _require_usable(edited: Any, state: ApprovalState, logged: Any, real: Any, *, is_intact: bool) -> None:
    """Refuse an edit that holds what the log shows in place of a secret, or text that cannot be stored."""
    if any(storable(text) != text for text, _ in labelled_texts(edited)):
        raise ReviewError("The edit has half of a surrogate pair, which is no character. Remove it.")
    if not state.content.masked:
        return
    genuine = _asterisks(real) if is_intact else set()
    masks = _asterisks(logged) - genuine
    if any(run in masks or len(run) >= _SHORTEST_MASK for run in _asterisks(edited) - genuine):
        raise ReviewError(
            "The edit has asterisks that may stand for a masked value, so nothing was approved. "
            "Leave a masked value as it is, replace all of its asterisks, or reveal it and edit that."
        )


def _asterisks(value: Any) -> set[str]:
    return {run for text, _ in labelled_texts(value) for run in _ASTERISKS.findall(text)}


def _without_unchanged_defaults(edited: Any, written: Any, filled: Any) -> Any:
    """The edit as its author would have written it, since a tool may tell a value that is left out from a default."""
    if isinstance(edited, list) and isinstance(written, list):
        return [*map(_without_unchanged_defaults, edited, written, filled), *edited[len(written) :]]
    if not isinstance(edited, dict) or not isinstance(written, dict):
        return edited
    kept = {}
    for key, value in edited.items():
        if key in written:
            kept[key] = _without_unchanged_defaults(value, written[key], filled[key])
        elif key not in filled or not same(value, filled[key]):
            kept[key] = value
    return kept


def _require_same_parameters(edited: Arguments, before: Arguments, *, has_receiver: bool) -> None:
    """A call that code made has no schema, so the values that it was made with stand in for one."""
    if edited.keys() != before.keys():
        raise ReviewError(f"This call has no schema, so an edit must keep its arguments: {', '.join(before)}.")
    if has_receiver and not same(edited.get(RECEIVER), before.get(RECEIVER)):
        raise ReviewError(f"{RECEIVER!r} is the object whose method is called, and cannot be edited.")
    for key, value in before.items():
        kind = _KINDS.get(type(value))
        if kind and edited[key] is not None and _KINDS[type(edited[key])] != kind:
            raise ReviewError(f"The argument {key!r} must stay {kind}.")


def _require_schema(schema: dict[str, Any], written: Arguments) -> None:
    try:
        problem = schema_problem(schema, written)
    except (ValueError, TypeError, RecursionError):
        # The check `arguments_valid` reports a broken schema, as a hold.
        return
    if problem:
        raise ReviewError(f"The edit does not fit the tool, so nothing was approved. {problem}")
