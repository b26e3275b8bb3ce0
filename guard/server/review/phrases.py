"""The page's wording of figures, values and steps."""

import json
from collections.abc import Iterator, Sequence

from pydantic import JsonValue

from guard.audit.approval_state import redacted_checks
from guard.audit.cases import Case, CaseSummary
from guard.audit.conversations import ItemReport
from guard.audit.stored import Step
from guard.enforcement.origins.fields import FieldPath, path_text
from guard.evidence import Decision, Rate

PREVIEW_CHARACTERS = 240
_STEPS = {
    "noted": "Note",
    "cleared": "A suspect span was cleared",
    "claimed": "The call started",
    "confirmed": "The policy checked the values that the function got",
    "unclaimed": "The call did not start after all",
    "succeeded": "The call succeeded",
    "failed": "The call failed",
    "delivered": "The answer was delivered",
    "mismatch": "Refused: the call was tried with other values",
    "recheck": "The policy decided again",
    "verified": "The agent's policy checked the correction",
    "superseded": "A new case took this one's place",
}


def false_alarms(rate: Rate | None) -> str:
    """What was measured about a signal's threshold."""
    if rate is None:
        return "No false-alarm rate was measured."
    figures = f"{rate.observed:.1%} (at most {rate.bound:.1%} with {rate.confidence:.0%} confidence)"
    if rate.kind == "flag_rate":
        return f"Flag rate {figures} on {rate.rows:,} unlabelled rows of {rate.data}. It is not a false-alarm rate."
    return f"False alarms {figures} on {rate.rows:,} rows of {rate.data}."


def preview(text: str) -> str:
    """The start of a text."""
    return text if len(text) <= PREVIEW_CHARACTERS else f"{text[:PREVIEW_CHARACTERS]}…"


def gist(case: CaseSummary) -> str:
    """The start of what is to be judged: a call's arguments, or the answer."""
    if case.text is None:
        return "The content was purged."
    if case.call:
        return preview(json.dumps(case.call.arguments, ensure_ascii=False))
    return preview(case.text) or "(an empty answer)"


def consequence(case: Case) -> str:
    """What a verdict on a case would do, as things stand."""
    stage = case.status.stage
    if stage == "unknown":
        return "It is still running, or its process died. It is not tried again until a person settles it."
    if case.state != "pending":
        return ""
    if stage == "held" and case.tool is None:
        return "Approving delivers the answer, or your edit of it."
    if stage == "held":
        return "Approving lets this call run once, with exactly these values or with your edit."
    if stage in ("released", "waiting"):
        return "No rule holds it. Rejecting stops the guard from running it."
    return "Your verdict is for the record: it cannot change what happened."


def redaction(decision: Decision, steps: Sequence[Step]) -> str:
    """What the caller gets of an answer that is redacted, or nothing."""
    names = ", ".join(redacted_checks(decision, steps))
    return names and f"The caller only ever gets this with “[redacted]” in place of what these checks find: {names}."


def step_text(step: Step) -> str:
    """One step of a case's history, without its time and its note."""
    text = "Corrected and approved" if step.facts.get("corrected") else _STEPS.get(step.kind, step.kind.capitalize())
    if "reviewer" in step.facts:
        text += f" by {step.facts['reviewer']}"
    details = [str(step.facts[name]) for name in ("outcome", "action", "error") if name in step.facts]
    return ": ".join([text, *details])


def decision_text(report: ItemReport) -> str:
    """What the policy first decided about a call or an answer, and by which rules."""
    names = ", ".join([rule.name for rule in report.rules])
    return f"policy: {report.action} · {names}" if names else f"policy: {report.action}"


def verdict_lines(report: ItemReport) -> list[str]:
    """What people did about a call or an answer, each step with its note and its reason for the agent."""
    lines = []
    for step in report.history:
        if "reviewer" in step.facts:
            note = f" · “{step.content['note']}”" if "note" in step.content else ""
            reason = f" · for the agent: “{step.content['reason']}”" if "reason" in step.content else ""
            lines.append(step_text(step) + note + reason)
    return lines


def leaves(value: JsonValue, path: str = "", steps: FieldPath = ()) -> Iterator[tuple[str, str, JsonValue]]:
    """Each single value in a call's arguments, with its path to show, such as `items[0].price`, and that of origins."""
    if isinstance(value, dict) and (value or not path):
        for key, inner in value.items():
            # An odd key is quoted, so that it cannot pass for a path.
            step = f".{key}" if key.isidentifier() else f"[{json.dumps(key, ensure_ascii=False)}]"
            yield from leaves(inner, (path + step).removeprefix("."), (*steps, key))
    elif isinstance(value, list) and value:
        for position, inner in enumerate(value):
            yield from leaves(inner, f"{path}[{position}]", (*steps, position))
    else:
        yield path, path_text(steps), value
