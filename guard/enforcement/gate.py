"""The gate: nothing recorded runs or is resumed without passing the store, under the policy in force."""

import json
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from sqlalchemy import Connection

from guard.audit.approval_state import ApprovalState, item_rules
from guard.audit.chain import TEXT
from guard.audit.store import Store
from guard.enforcement.announcing import Announcer
from guard.enforcement.approvals import Approvals, Claimed
from guard.enforcement.arguments import Arguments, Invocation
from guard.enforcement.checks import Verifier, run_verifiers
from guard.enforcement.corrections import checked_again
from guard.enforcement.deciding import decide_again
from guard.enforcement.defaults import with_arguments
from guard.enforcement.policy_in_force import PolicyInForce
from guard.enforcement.standing import written_call
from guard.enforcement.values import same
from guard.errors import Blocked, Held, ReviewError, StoreError, Withheld
from guard.evidence import Evidence, Result, ToolCall
from guard.policy import Policy


class Gate:
    """Hands out the one right to run each recorded call, and logs how the call ended. Each step is a transaction."""

    def __init__(
        self, store: Store, policies: PolicyInForce, verifiers: Sequence[Verifier], announce: Announcer
    ) -> None:
        self._store = store
        self._policies = policies
        self._verifiers = verifiers
        self._announce = announce

    def claim(
        self, call_id: str, name: str | None, arguments: Arguments | None, invocation: Invocation | None = None
    ) -> Claimed:
        """Take the right to run a recorded call, durably, or raise `Held` or `Blocked`.

        Args:
            name: The tool that the caller is about to run; None for the recorded one.
            arguments: The arguments that it is about to pass; None for the recorded ones.
            invocation: The Python call that it is about to make, if it knows.
        """
        fingerprint = partial(self.fingerprint, invocation) if invocation else None
        with self._approvals(call_id, self._policies.current) as approvals:
            outcome = approvals.claim(call_id, name, arguments, fingerprint)
        return self.granted(outcome, approvals)

    def claim_again(self, claimed: Claimed, *, only_look: bool = False) -> Claimed:
        """Take a claim that was only looked at, or was given back. With `only_look`, look once more."""
        with self._approvals(claimed.call.id, self._policies.current) as approvals:
            outcome = approvals.take(claimed.call, claimed.decided, only_look=only_look, correction=claimed.correction)
        return self.granted(outcome, approvals)

    def confirm(self, claimed: Claimed, invocation: Invocation) -> Claimed:
        """Decide a claimed call again if its function gets other values than were decided, such as a default.

        If those are held or blocked, the claim is undone and this raises.
        """
        values = _merged(claimed.decided, invocation.arguments)
        if same(values, claimed.decided):
            return claimed
        call_id, policy = claimed.call.id, self._policies.current
        with self._store.database.read() as connection:
            state = self._state_of(connection, call_id)
            evidence = with_arguments(state.original() or state.content.evidence, {call_id: values})
        evidence = self._verified(policy, evidence, state)
        rules = item_rules(call_id, decide_again(policy, evidence))
        changed = _differences(claimed.decided, values, invocation.logged)
        note = f"The function gets: {json.dumps(changed, ensure_ascii=False)}"
        contradicts = invocation.contradicts(claimed.decided)
        with self._approvals(call_id, policy) as approvals:
            outcome = approvals.confirm(claimed, values, rules, note, contradicts=contradicts)
        return self.granted(outcome, approvals)

    def give_back(self, claimed: Claimed) -> None:
        """Undo the claim of a call whose function has not started, so that its approval is not spent."""
        with self._store.writing() as writer:
            state = self._state_of(writer.connection, claimed.call.id)
            if state.items[claimed.call.id].seq == claimed.seq:
                state.unclaim(claimed.call.id)
                state.commit(writer, "unclaimed", {"item": claimed.call.id})

    def finish(self, call_id: str, seq: int, error: BaseException | None) -> None:
        """Log how the claim numbered `seq` ended. If a person has settled it meanwhile, their word stays."""
        outcome = "succeeded" if error is None else "failed"
        facts = {"item": call_id} | ({} if error is None else {"error": type(error).__name__})
        try:
            with self._store.writing() as writer:
                state = ApprovalState.of_item(writer.connection, call_id)
                if state is None:
                    raise ReviewError(f"Call {call_id} is gone from the store. Run: guard log verify")
                if state.items[call_id].seq == seq:
                    state.put(state.items[call_id], state=outcome)
                state.commit(writer, outcome, facts)
        except StoreError as failure:
            raise StoreError(f"Call {call_id} ran, but its outcome is not recorded. {failure}") from None

    def look(self, review_id: str, deadline: float) -> Result | None:
        """The record of a case, or None while it is worth waiting. Waiting takes no write lock."""
        with self._store.database.read() as connection:
            state = ApprovalState.of_case(connection, review_id)
        waiting = state.standing(state.items[state.cases[review_id].item_id]) == "held"
        if waiting and time.monotonic() < deadline:
            return None
        policy = self._policies.current
        with self._policies.releasing(policy) as writer:
            state = ApprovalState.of_case(writer.connection, review_id)
            approvals = Approvals(self._store, writer, state, policy, self._verifiers)
            result, waiting = approvals.resume(review_id)
        if approvals.rechecked:
            self._announce(result)
        return None if waiting and not result.messages and time.monotonic() < deadline else result

    def delivered(self, record_id: str, call_ids: Collection[str]) -> None:
        """Note that a caller has these calls for good, so that their unmasked copy can go at once."""
        with self._store.writing() as writer:
            ApprovalState(writer.connection, record_id).hand_over(writer, call_ids, for_good=True)

    def stored_call(self, call_id: str) -> ToolCall:
        """A recorded call as its author wrote it. It may be withheld, so nothing of it must reach the caller."""
        with self._store.database.read() as connection:
            return written_call(self._state_of(connection, call_id), call_id)

    def fingerprint(self, invocation: Invocation) -> str:
        """The fingerprint of a Python call under the store's key."""
        callee = self._store.digest("callee", invocation.callee_fingerprint)
        return f"{callee}:{self._store.digest('invocation', invocation.fingerprint)}"

    def granted(self, outcome: Claimed | Withheld, approvals: Approvals) -> Claimed:
        """The claim, or its refusal raised. Call it once the transaction has ended, so that the refusal is kept."""
        if isinstance(outcome, Claimed):
            return outcome
        if approvals.rechecked and outcome.result:
            self._announce(outcome.result)
        if isinstance(outcome, Held) and outcome.review_id:
            message = f"{outcome} To approve it: {self._announce.approve_command(outcome.review_id)}"
            raise Held(message, outcome.result, outcome.review_id)
        raise outcome

    def _verified(self, policy: Policy, evidence: Evidence, state: ApprovalState) -> Evidence:
        """Evidence whose values have changed, with the checks that could now find something else run again."""
        if state.corrections:
            return checked_again(policy, evidence, state, self._verifiers)
        verified = run_verifiers(evidence.request, evidence.response, self._verifiers)
        names = {check.name for check in verified}
        checks = (*(check for check in evidence.checks if check.name not in names), *verified)
        return evidence.model_copy(update={"checks": checks})

    @contextmanager
    def _approvals(self, call_id: str, policy: Policy) -> Iterator[Approvals]:
        with self._policies.releasing(policy) as writer:
            yield Approvals(self._store, writer, self._state_of(writer.connection, call_id), policy, self._verifiers)

    def _state_of(self, connection: Connection, call_id: str) -> ApprovalState:
        state = ApprovalState.of_item(connection, call_id)
        if state is None or state.items[call_id].position == TEXT:
            raise Blocked(f"No call {call_id!r} is recorded in {self._store.url}. Use the store that recorded it.")
        return state


def _merged(decided: Any, real: Any) -> Any:
    """The real values, and the decided ones where there is no real one: a function may apply a default inside."""
    if isinstance(decided, dict) and isinstance(real, dict):
        return decided | {key: _merged(decided.get(key), item) for key, item in real.items()}
    if isinstance(decided, list) and isinstance(real, list) and len(decided) == len(real):
        return list(map(_merged, decided, real))
    return real


def _differences(decided: Any, real: Any, logged: Any) -> Any:
    """The parts of `logged`, the form of `real` that may be stored, in which `real` differs from `decided`."""
    if isinstance(decided, list) and isinstance(logged, list) and len(decided) == len(logged):
        decided, real, logged = (dict(enumerate(items)) for items in (decided, real, logged))
    if not isinstance(decided, dict) or not isinstance(logged, dict):
        return logged
    changed = [key for key in logged if key not in decided or not same(decided[key], real[key])]
    return {key: _differences(decided.get(key), real[key], logged[key]) for key in changed}
