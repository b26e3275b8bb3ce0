"""Applying a policy's limits. The counts are read and written in the transaction that releases a call."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal

from guard.audit.chain import Writer
from guard.audit.credentials import MASK
from guard.audit.limit_counts import CountRow, CountState, counted_amounts, is_approved_since, save_counts, stored_count
from guard.enforcement.deciding import results_for, with_origins
from guard.enforcement.ordering import in_order, tightened, with_calls
from guard.evidence import CallDecision, Decision, Evidence, RuleMatch
from guard.policy import Policy
from guard.policy.limits import LimitUse, Tally

Uses = Mapping[str, Sequence[LimitUse]]
"""What each call of an answer adds to the limits, by the call's id."""


def uses_of(policy: Policy, evidence: Evidence) -> Uses:
    """What the calls of an answer would add to the policy's limits."""
    if not any(limit.covers(call.name) for limit in policy.limits for call in evidence.response.tool_calls):
        return {}
    return policy.limit_uses(evidence, results_for(policy, evidence))


def with_limits(decision: Decision, uses: Uses, counted: Callable[[LimitUse], Tally]) -> Decision:
    """A policy's decision, with the limits that its calls would pass.

    A call runs only after the earlier ones of its answer, so those count against it even while they are held.

    Args:
        counted: Gives what earlier answers have counted under the limit and the key of a use.
    """
    tallies: dict[tuple[str, str | None], Tally] = {}
    calls = []
    for call in decision.calls:
        for use in _uses_by(call, uses):
            where = (use.limit.match.name, use.key)
            if where not in tallies:
                tallies[where] = Tally() if use.key is None else counted(use)
            match = use.apply(tallies[where])
            tallies[where] = tallies[where].plus(use.amount)
            if match:
                call = tightened(call, match)
        calls.append(call)
    return decision if tuple(calls) == decision.calls else with_calls(decision, calls)


def count(writer: Writer, decision: Decision, uses: Uses) -> Decision:
    """Apply the limits to a policy's decision that is about to be appended, and count its calls."""
    if not uses:
        return decision
    limited = with_limits(decision, uses, lambda use: _tally(writer, use, _key_digest(writer, use)))
    rows = []
    for call in in_order(limited).calls:
        for use in _uses_by(call, uses):
            state: CountState = "released"
            if call.action == "hold":
                state = "over" if use.limit.match in call.rules else "held"
            row_id, key_digest = _row_id(writer, use, call.call_id), _key_digest(writer, use)
            rows.append(CountRow(row_id, call.call_id, key_digest, state, writer.now, str(use.amount)))
    save_counts(writer, rows)
    return limited


def recount(writer: Writer, policy: Policy, evidence: Evidence, call_id: str) -> tuple[RuleMatch, ...]:
    """Count a recorded call that is about to be released or run, and give the limits that it passes.

    A call that fitted when it was released keeps its place, unless its key or its amount has changed since.

    Args:
        evidence: The call's record, with the values that will run.
    """
    if not policy.limits:
        return ()
    if any(condition.reads_origins for limit in policy.limits for condition in limit.conditions):
        evidence = with_origins(policy, evidence)
    matches, rows = [], []
    for use in uses_of(policy, evidence).get(call_id, ()):
        row_id, key_digest = _row_id(writer, use, call_id), _key_digest(writer, use)
        stored = stored_count(writer.connection, row_id)
        if stored and has_masked_key(use):
            # The log has only a masked copy of the key, and the row was written for the real one.
            key_digest = stored.key_digest
        if stored and _keeps_its_place(writer, stored, key_digest, use):
            continue
        match = use.apply(_tally(writer, use, key_digest, row_id))
        if match and match.action == "review" and stored and stored.state == "held":
            # Whoever approved it was not shown this limit, and their closed case would queue nothing.
            match = match.model_copy(update={"action": "hold"})
        state: CountState = "over" if match else "released"
        rows.append(CountRow(row_id, call_id, key_digest, state, writer.now, str(use.amount)))
        if match:
            matches.append(match)
    save_counts(writer, rows)
    return tuple(matches)


def has_masked_key(use: LimitUse) -> bool:
    """Whether a key was read from text that the log has masked."""
    return MASK * 4 in (use.key or "")


def _uses_by(call: CallDecision, uses: Uses) -> Sequence[LimitUse]:
    """A call that is blocked anyway adds nothing."""
    return () if call.action == "block" else uses.get(call.call_id, ())


def _keeps_its_place(writer: Writer, stored: CountRow, key_digest: str, use: LimitUse) -> bool:
    is_same = (stored.key_digest, Decimal(stored.amount)) == (key_digest, use.amount) and not use.problem
    return is_same and stored.state == "released" and not is_approved_since(writer.connection, stored)


def _tally(writer: Writer, use: LimitUse, key_digest: str, own_id: str = "") -> Tally:
    """What counts under a key. `own_id` is the row of a call that is counted again.

    Such a call does not give way to others that were approved meanwhile, since their own check will count it.
    """
    tally, window = Tally(), use.limit.window
    if use.key is None:
        return tally
    since = writer.now - window // timedelta(microseconds=1) if window else 0
    for amount, calls in counted_amounts(writer.connection, key_digest, since, own_id, with_unchecked=not own_id):
        tally = tally.plus(amount, calls)
    return tally


def _row_id(writer: Writer, use: LimitUse, call_id: str) -> str:
    return writer.digest("limited call", use.limit.match.name, call_id)[:32]


def _key_digest(writer: Writer, use: LimitUse) -> str:
    return writer.digest("limit key", use.limit.match.name, use.key)[:32]
