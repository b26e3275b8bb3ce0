"""A reviewer's correction of a held call or answer, and a record as it reads with its corrections applied.

The decision's entry keeps what the model wrote. The approval's entry keeps the correction, masked in the same way.
"""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import Field, JsonValue

from guard.audit.stored import Step
from guard.evidence import Check, Evidence, Origins, Record, Response, RuleMatch

_OUTDATED = "A reviewer corrected the answer since."


class Correction(Record):
    """Another version of a held call's arguments or of a held answer. `check_correction` makes one."""

    item_id: str
    """The call's id, or for an answer the record's."""
    text: str | None = None
    """None for a call."""
    arguments: dict[str, JsonValue] | None = None
    """With defaults, as rules and reviewers see them. None for an answer."""
    defaults: list[list[int]] = Field(default_factory=list)
    """Where `arguments` hold a default."""
    digests: tuple[str, str]
    """Keyed digests of the real values: without the defaults, and with them."""
    policy_digest: str
    """The policy that it was checked against. Empty if the log has only a masked copy of that."""
    holds: tuple[RuleMatch, ...] = ()
    """The rules that hold this version, and that the case did not show."""


class LoggedCorrection(Correction):
    """A correction that was approved, as the log has it."""

    seq: int = 0
    reviewer: str = ""
    is_masked: bool
    replaces: tuple[str, str]
    """The `digests` of the version before it."""


def corrections_in(steps: Sequence[Step], item_id: str | None = None) -> list[LoggedCorrection]:
    """The corrections among a record's steps, oldest first: those of one item, or all. A purge leaves none."""
    found = []
    for step in steps:
        fields: Any = step.content.get("correction")
        if fields and item_id in (None, fields["item_id"]):
            found.append(LoggedCorrection(**fields, seq=step.seq, reviewer=str(step.facts["reviewer"])))
    return found


def corrected_response(response: Response, corrections: Sequence[Correction]) -> Response:
    """An answer with corrections applied in order. Its `raw` is written anew, so that the old values are not in it."""
    if not corrections:
        return response
    texts = [correction.text for correction in corrections if correction.text is not None]
    arguments = {correction.item_id: correction.arguments for correction in corrections}
    text = raw = texts[-1] if texts else response.text
    calls = []
    for call in response.tool_calls:
        values = arguments.get(call.id, call.arguments)
        written = json.dumps({"name": call.name, "arguments": values}, ensure_ascii=False)
        calls.append(call.model_copy(update={"arguments": values, "span": (len(raw), len(raw) + len(written))}))
        raw += written
    return response.model_copy(update={"text": text, "raw": raw, "tool_calls": tuple(calls), "reasoning_span": None})


def corrected_evidence(evidence: Evidence, corrections: Sequence[Correction]) -> Evidence:
    """Evidence with corrections applied. The signals stay the model's, and checks and origins must be made again."""
    if not corrections:
        return evidence
    outdated = {None, *(correction.item_id for correction in corrections)}
    checks = tuple(_unavailable(check) if check.call_id in outdated else check for check in evidence.checks)
    response = corrected_response(evidence.response, corrections)
    origins = Origins(status="unavailable", reason=_OUTDATED)
    return evidence.model_copy(update={"response": response, "checks": checks, "origins": origins})


def _unavailable(check: Check) -> Check:
    return Check(name=check.name, status="unavailable", reason=_OUTDATED, call_id=check.call_id)
