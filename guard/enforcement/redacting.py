"""What a caller gets in the place of a blocked answer, and of the parts of one that a rule redacts."""

from collections.abc import Iterable

from ahocorasick_rs import AhoCorasick

from guard.enforcement.origins.scanner import blanked
from guard.enforcement.sensitive_text import found_by
from guard.evidence import Decision, Evidence
from guard.forks import no_fork
from guard.strings import storable

REDACTED = "[redacted]"
BLOCKED_REPLY = "Sorry, I can't give you that answer."


def blocked_reply(decision: Decision) -> str:
    """The text for whoever asked, when the answer is blocked or rejected. It names no rule."""
    return decision.blocked_reply or BLOCKED_REPLY


def redacted(evidence: Evidence, decision: Decision) -> Evidence:
    """`evidence` without what the decision redacts from its text.

    The reasoning, and all that quotes the answer or points into it, must have been removed already.
    """
    if not decision.redacted:
        return evidence
    text = redacted_text(evidence.response.text, decision.redacted)
    return evidence.model_copy(update={"response": evidence.response.model_copy(update={"text": text, "raw": text})})


@no_fork()
def redacted_text(text: str, checks: Iterable[str]) -> str:
    """`text` without what these checks find in it, also where that is repeated without the words that tell it."""
    clean = storable(text)
    found = {clean[start:end] for check in checks for start, end in found_by(check, text)}
    if not found:
        return text
    matches = AhoCorasick(found).find_matches_as_indexes(clean, overlapping=True)
    pieces, done = [], 0
    for start, end in sorted(match[1:] for match in matches):
        if start >= done:
            pieces += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def found_only_beside_text(evidence: Evidence, checks: Iterable[str]) -> list[str]:
    """Those of these checks that find nothing in an answer's text, but something in what a caller gets beside it."""
    response, refinement = evidence.response, evidence.refinement
    raw = blanked(response.raw, sorted({call.span for call in response.tool_calls if call.span}))
    beside = {response.reasoning, raw}
    if refinement:
        beside |= {refinement.original, *(attempt.text for attempt in refinement.attempts)}
    beside -= {response.text, ""}
    return [
        check
        for check in checks
        if any(found_by(check, text) for text in beside) and not found_by(check, response.text)
    ]
