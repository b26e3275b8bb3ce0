"""From evidence to a decision that is ready to be written: checks, cleared spans, the policy, order and cases."""

from collections.abc import Sequence
from contextlib import suppress

from guard.audit.recording import PreparedDecision, cleared_spans, passage_digests, prepare_decision
from guard.audit.store import Store
from guard.enforcement.checks import Verifier, run_checks, run_verifiers
from guard.enforcement.conversation_checks import with_unseen_flagged
from guard.enforcement.ordering import in_order
from guard.enforcement.origins import find_origins, tool_results
from guard.enforcement.redacting import found_only_beside_text
from guard.errors import InputError, PolicyError
from guard.evidence import Decision, Evidence, Passage, Response, ToolResult
from guard.policy import Policy
from guard.policy.shapes import BUILT_IN_CHECKS
from guard.strings import new_id

ASKING = ("review", "hold")


def checked(
    policy: Policy, evidence: Evidence, verifiers: Sequence[Verifier] = (), written: Response | None = None
) -> Evidence:
    """`evidence` with its checks and its origins, all made anew.

    Args:
        written: The response before defaults were filled in. The built-in checks judge only what its author wrote.
    """
    checks = run_checks(evidence.request, written or evidence.response, policy=policy)
    checks += run_verifiers(evidence.request, evidence.response, verifiers)
    return with_origins(policy, evidence.model_copy(update={"checks": checks}))


def completed(
    policy: Policy, evidence: Evidence, store: Store, verifiers: Sequence[Verifier], written: Response | None = None
) -> Evidence:
    """Like `checked`, with what the log knows: which messages are new to it, and which spans a reviewer cleared."""
    evidence = with_unseen_flagged(checked(policy, evidence, verifiers, written), store, policy.untrusted)
    return _without_cleared(evidence, store)


def with_origins(policy: Policy, evidence: Evidence) -> Evidence:
    """`evidence` with the origins of the values that its response has now."""
    messages = evidence.request.messages if evidence.request else None
    return evidence.model_copy(update={"origins": find_origins(messages, evidence.response, policy.untrusted)})


def results_for(policy: Policy, evidence: Evidence) -> Sequence[ToolResult] | None:
    """The conversation's tool results as data. None if the policy does not read them, or they cannot be read."""
    if policy.reads_results and evidence.request is not None:
        with suppress(InputError):
            return tool_results(evidence.request.messages)
    return None


def apply_rules(policy: Policy, evidence: Evidence, draw: float | None = None) -> Decision:
    """The decision of the policy's rules, before limits, on evidence that is `checked`."""
    decision = policy.decide(evidence, draw, results_for(policy, evidence))
    # What must not stand in the text must not reach the caller in the reasoning either.
    others = policy.redactable.difference(decision.redacted)
    if not others:
        return decision
    redacted = sorted([*decision.redacted, *found_only_beside_text(evidence, others)])
    return decision.model_copy(update={"redacted": tuple(redacted)})


def with_missing_checks(policy: Policy, evidence: Evidence) -> Evidence:
    """Recorded evidence with the built-in checks that it lacks, as from an older release or another policy."""
    missing = policy.personal_checks.union(BUILT_IN_CHECKS) - {check.name for check in evidence.checks}
    if not missing:
        return evidence
    checks = [check for check in run_checks(evidence.request, evidence.response, (), policy) if check.name in missing]
    return evidence.model_copy(update={"checks": (*evidence.checks, *checks)})


def decide_again(policy: Policy, evidence: Evidence) -> Decision:
    """Like `apply_rules`, for recorded evidence whose values or whose policy may have changed since."""
    return apply_rules(policy, with_origins(policy, with_missing_checks(policy, evidence)))


def logged_policy(store: Store, digest: str) -> Policy | None:
    """The policy with this digest, from the log. None if some of its text was masked, or it no longer loads."""
    try:
        policy = Policy.from_text(store.policy_text(digest))
    except PolicyError:
        return None
    return policy if policy.digest == digest else None


def _without_cleared(evidence: Evidence, store: Store) -> Evidence:
    signals = evidence.signals
    if signals is None or not signals.injection.flagged or not signals.injection.suspects:
        return evidence
    spans = cleared_spans(store, passage_digests(store, evidence))
    cleared, left = [], []
    for suspect in signals.injection.suspects:
        if any(
            start <= suspect.span[0] and suspect.span[1] <= end for start, end in spans.get(suspect.message_index, ())
        ):
            cleared.append(Passage(message_index=suspect.message_index, span=suspect.span))
        else:
            left.append(suspect)
    if not cleared:
        return evidence
    place = {"message_index": left[0].message_index, "span": left[0].span} if left else {}
    injection = signals.injection.model_copy(update={"cleared": tuple(cleared), "flagged": bool(left), **place})
    return evidence.model_copy(update={"signals": signals.model_copy(update={"injection": injection})})


def text_is_in_doubt(decision: Decision, response: Response) -> bool:
    """Whether the text needs a case. Where there are only calls, their own cases ask the question."""
    has_text = bool(response.text.strip()) or all(call.action == "block" for call in decision.calls)
    return has_text and decision.text_action in ASKING


def with_cases(
    store: Store, record_id: str, evidence: Evidence, decided: Decision, *, ask_about_text: bool = True
) -> PreparedDecision:
    """Put a policy's decision in order, and give a case to each part of it that a person is asked about."""
    decision = in_order(decided)
    held: dict[str, bool] = {}
    text_case = None
    if ask_about_text and text_is_in_doubt(decision, evidence.response):
        text_case = new_id("rev")
        held[text_case] = decision.text_action == "hold"
    calls, waiting_for = [], None
    for own, call in zip(decided.calls, decision.calls, strict=True):
        review_id = waiting_for if call.action == "hold" else None
        if own.action in ASKING and call.action != "block":
            review_id = new_id("rev")
            held[review_id] = own.action == "hold"
            waiting_for = review_id if held[review_id] else waiting_for
        calls.append(call.model_copy(update={"review_id": review_id}))
    if held:
        decision = decision.model_copy(update={"calls": tuple(calls), "review_id": max(held, key=held.__getitem__)})
    return prepare_decision(store, record_id, evidence, decision, held, text_case)
