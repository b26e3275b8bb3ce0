"""The rules that hold under every policy. Their reasons quote nothing that the model wrote."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

from guard.evidence import Action, Check, Evidence, Request, RuleMatch, ToolCall
from guard.policy.view import FAILED

UNLISTED_TOOL = "unlisted-tool"
_LISTED_TOOL = "listed-tool"
_MALFORMED = RuleMatch(name="malformed-call", action="block", reason="The model's text is not a valid tool call.")
_NOT_OFFERED = RuleMatch(name="tool-not-offered", action="block", reason="The tool was not offered in this request.")
_INVALID = RuleMatch(name="invalid-arguments", action="block", reason="The arguments do not fit the tool's schema.")
# A review would release the call, and a call with invalid arguments must never be released.
_UNCHECKED = RuleMatch(name="unchecked-arguments", action="hold", reason="The arguments could not be checked.")
REFINED = RuleMatch(name="refined", action="review", reason="Refinement was tried on this answer.")
SAMPLED = RuleMatch(name="random-sample", action="review", reason="Picked at random, to measure what signals miss.")
UNREAD = RuleMatch(name="unread-parts", action="review", reason="A message has a part that nobody read.")
MISSING_EVIDENCE = "missing-evidence"

RESERVED_NAMES = frozenset(
    {UNLISTED_TOOL, _LISTED_TOOL, MISSING_EVIDENCE, "corrected", "other-values", "real-values"}
    | {match.name for match in (_MALFORMED, _NOT_OFFERED, _INVALID, _UNCHECKED, REFINED, SAMPLED, UNREAD)}
)


def for_answer(evidence: Evidence, expected_signals: Iterable[str]) -> Iterator[RuleMatch]:
    """`missing-evidence`, `unread-parts` and `refined`. An expected signal that the evidence lacks is missing."""
    missing = [f"checks.{check.name} ({check.status})" for check in evidence.checks if check.status in FAILED]
    if evidence.signals is not None:
        named = evidence.signals.named()
        missing += [f"signals.{name} ({signal.status})" for name, signal in named.items() if signal.status in FAILED]
        missing += [f"signals.{name} (unavailable)" for name in expected_signals if name not in named]
    if missing:
        yield RuleMatch(
            name=MISSING_EVIDENCE, action="review", reason=f"No result from {', '.join(dict.fromkeys(missing))}."
        )
    if any(check.name == "unread_parts" and check.flagged for check in evidence.checks):
        yield UNREAD
    if evidence.refinement is not None:
        yield REFINED


def sample_draw(record_id: str) -> float:
    """A record's number for the policy's `sample`, from 0 up to 1.

    Record ids are random, so nothing in a request can steer the number. They are stored, so replay gets it again.
    """
    digest = hashlib.sha256(record_id.encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def for_sample(evidence: Evidence, share: float, draw: float | None) -> Iterator[RuleMatch]:
    """`random-sample`, if the answer's draw falls within the share. A direct tool call is no answer."""
    if draw is not None and draw < share and evidence.request is not None:
        yield SAMPLED


def for_call(call: ToolCall, checks: Sequence[Check], request: Request | None) -> Iterator[RuleMatch]:
    """The match for a call that is malformed, not offered, invalid or unchecked. A direct call has no `request`."""
    own = {check.name: check for check in checks if check.call_id == call.id}
    arguments = own.get("arguments_valid")
    if call.malformed is not None:
        yield _MALFORMED
    elif request is not None and all(tool.name != call.name for tool in request.tools):
        yield _NOT_OFFERED
    elif arguments is not None and arguments.flagged:
        yield _INVALID
    elif (arguments is None and request is not None) or (arguments is not None and arguments.status in FAILED):
        yield _UNCHECKED


def for_tool(listed: Action | None, unlisted: Action) -> Iterator[RuleMatch]:
    """The match for a tool's entry under `tools`, or for the action of `unlisted` tools when it has none."""
    if listed is None and unlisted != "allow":
        yield RuleMatch(name=UNLISTED_TOOL, action=unlisted, reason="The policy does not list this tool.")
    elif listed is not None and listed != "allow":
        yield RuleMatch(name=_LISTED_TOOL, action=listed, reason=f"The policy lists this tool as '{listed}'.")
