"""Building the `Result` that a caller gets, which holds nothing that the decision withholds."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from guard.enforcement.redacting import blocked_reply, redacted
from guard.evidence import Action, Decision, Evidence, Result, RuleMatch, Signals, ToolCall

RELEASED: tuple[Action, ...] = ("allow", "review")


def refusal(what: str, rules: Sequence[RuleMatch]) -> str:
    """The sentence that takes the place of something blocked, with the reason of each rule that blocks it."""
    reasons = " ".join(f"Rule '{rule.name}': {rule.reason}" for rule in rules if rule.action == "block")
    return f"{what} was refused. {reasons}"


def result_of(
    record_id: str,
    created_at: datetime,
    evidence: Evidence,
    decision: Decision,
    *,
    done: Collection[str] = (),
    omit: Collection[str] = (),
    told: Collection[str] = (),
) -> Result:
    """What a decision releases of an answer. Items are named by their call's id, and the text by the record's.

    Args:
        done: Items that are not handed over again.
        omit: Items that are left out although the decision releases them.
        told: Items that are already in the caller's history.
    """
    verdicts = list(zip(evidence.response.tool_calls, decision.calls, strict=True))
    released = [call for call, verdict in verdicts if verdict.action in RELEASED and call.id not in omit]
    if omit or decision.action not in RELEASED or decision.redacted:
        evidence = _without_withheld(evidence, decision.text_action in RELEASED and record_id not in omit, released)
        evidence = redacted(evidence, decision)
    evidence = _without_withheld_attempts(evidence)
    text, reasoning = evidence.response.text, evidence.response.reasoning
    if decision.text_action == "block":
        text = blocked_reply(decision)

    calls, replies = [], []
    for call, verdict in verdicts:
        # A held call joins the history when it is resumed, so that no call in it is left without a reply.
        if call.id in done or verdict.action == "hold" or (call.id in omit and verdict.action != "block"):
            continue
        arguments = json.dumps(call.arguments if verdict.action in RELEASED else {}, ensure_ascii=False)
        name = call.name if call.malformed is None else "malformed_call"
        if call.id not in told:
            calls.append({"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}})
        if verdict.action == "block":
            replies.append(tool_message(call.id, name, refusal("The call did not run: it", verdict.rules)))
    is_repeat = record_id in done or record_id in told
    turn: dict[str, Any] = {"role": "assistant", "content": "" if is_repeat else text}
    if reasoning:
        turn["reasoning_content"] = reasoning
    if calls:
        turn["tool_calls"] = calls
    nothing_yet = not calls and not turn["content"] and (decision.action == "hold" or is_repeat)
    return Result(
        id=record_id,
        created_at=created_at,
        text=text,
        reasoning=reasoning,
        tool_calls=tuple(call for call in evidence.response.tool_calls if call.id not in done),
        messages=replies if nothing_yet else [turn, *replies],
        evidence=evidence,
        decision=decision,
    )


def tool_message(call_id: str, name: str, content: str) -> dict[str, Any]:
    """The OpenAI-style message that answers a call."""
    return {"role": "tool", "tool_call_id": call_id, "name": name, "content": content}


def _without_withheld(evidence: Evidence, text_released: bool, calls: Sequence[ToolCall]) -> Evidence:
    """The reasoning, `raw` and all that points into it go as a whole, since each can quote the withheld part."""
    text = evidence.response.text if text_released else ""
    calls = tuple(call.model_copy(update={"span": None}) for call in calls)
    kept = {"text": text, "raw": text, "tool_calls": calls, "reasoning": "", "reasoning_span": None}
    changes: dict[str, Any] = {
        "response": evidence.response.model_copy(update=kept),
        "checks": tuple(check.model_copy(update={"reason": ""}) for check in evidence.checks),
        "origins": evidence.origins and evidence.origins.of_calls({call.id for call in calls}),
        "refinement": None,
    }
    if evidence.signals:
        findings = evidence.signals.named()
        changes["signals"] = Signals.from_named({name: each.without_answer() for name, each in findings.items()})
    return evidence.model_copy(update=changes)


def _without_withheld_attempts(evidence: Evidence) -> Evidence:
    refinement = evidence.refinement
    if refinement is None:
        return evidence
    attempts = tuple(one.model_copy(update={"text": ""}) if one.withheld else one for one in refinement.attempts)
    return evidence.model_copy(update={"refinement": refinement.model_copy(update={"attempts": attempts})})
