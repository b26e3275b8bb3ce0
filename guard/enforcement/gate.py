"""The gate: nothing runs or is resumed without passing the store, under the policy in force."""

import time
from collections.abc import Sequence
from importlib.metadata import version

from sqlalchemy import Connection, select

from guard.audit.approval_state import ApprovalState
from guard.audit.chain import TEXT, Writer, from_micros
from guard.audit.recording import call_binding
from guard.audit.schema import repeats
from guard.enforcement.approvals import Approvals, Claimed
from guard.enforcement.arguments import Arguments, Invocation
from guard.enforcement.deciding import completed, with_cases
from guard.enforcement.ordering import tightened, with_calls
from guard.enforcement.recorder import Recorder
from guard.enforcement.release import RELEASED, result_of
from guard.errors import Blocked, Held, Withheld
from guard.evidence import (
    Concept,
    Evidence,
    Hallucination,
    Injection,
    Provenance,
    Response,
    Result,
    RuleMatch,
    Signals,
    Tool,
    ToolCall,
)
from guard.policy import Policy
from guard.strings import new_id

REJECTION_SECONDS = 24 * 3600
"""For this long, repeating a rejected call that has no id gets the rejection. Later it is a new question."""
_VERSION = version("depthguard")


class Gate(Recorder):
    def claim(self, call_id: str, name: str | None, arguments: Arguments | None) -> Claimed:
        """Take the one right to run a recorded call, durably."""
        policy = self._policy
        with self._writing(policy) as writer:
            self._require_current(writer, policy)
            approvals = Approvals(self.store, writer, self._approval_of(writer.connection, call_id), policy)
            outcome = approvals.claim(call_id, name, arguments)
        if approvals.rechecked and isinstance(outcome, Withheld) and outcome.result:
            self._announce(outcome.result)
        return self._granted(outcome)

    def _claim_invocation(self, invocation: Invocation, latest: Sequence[Result]) -> Claimed:
        """Claim a call that came without an id: as one that the latest generation made, or else as a new one."""
        if found := self._parsed_call(invocation, latest):
            return self.claim(found[0], invocation.name, found[1])
        # With several sequences there is no telling whose call it is, and so no evidence behind it.
        source = latest[0] if len(latest) == 1 else None
        call = ToolCall(id=new_id("call"), name=invocation.name, arguments=invocation.arguments)
        policy, store = self._policy, self.store
        evidence = completed(self._evidence_of(call, source, policy), store, self.verifiers)
        decision = policy.decide(evidence)
        if source and (action := source.decision.text_action) not in RELEASED:
            inherited = RuleMatch(name="answer-withheld", action=action, reason="The answer behind it was withheld.")
            decision = with_calls(decision, [tightened(decision.calls[0], inherited)])
        draft = with_cases(store, new_id("rec"), evidence, decision, ask_about_text=False)
        conversation = evidence.request and evidence.request.conversation_id
        key = store.digest("repeat", conversation, call_binding(store, call.name, call.arguments))

        with self._writing(policy) as writer:
            self._require_current(writer, policy)
            approval = self._asked_before(writer, key, decision.calls[0].rules, policy)
            is_new = approval is None
            if approval is None:
                draft.append_to(writer)
                writer.flush()
                approval = ApprovalState(writer.connection, draft.id)
                if decision.action == "hold":
                    writer.connection.execute(repeats.delete().where(repeats.c.digest == key))
                    writer.connection.execute(repeats.insert(), {"digest": key, "record_id": draft.id})
            approvals = Approvals(store, writer, approval, policy)
            outcome = approvals.claim(next(iter(approval.items)), call.name, call.arguments)
        if is_new:
            self._announce(result_of(draft.id, from_micros(writer.now), evidence, draft.decision))
        elif approvals.rechecked and isinstance(outcome, Withheld):
            self._announce(outcome.result)
        return self._granted(outcome)

    def _look(self, review_id: str, deadline: float) -> Result | None:
        """The record of a case, or None while it is worth waiting. Waiting takes no write lock."""
        with self.store.database.read() as connection:
            approval = ApprovalState.of_case(connection, review_id)
        waiting = approval.standing(approval.items[approval.cases[review_id].item_id]) == "held"
        if waiting and time.monotonic() < deadline:
            return None
        policy = self._policy
        with self._writing(policy) as writer:
            self._require_current(writer, policy)
            approvals = Approvals(self.store, writer, ApprovalState.of_case(writer.connection, review_id), policy)
            result, waiting = approvals.resume(review_id)
        if approvals.rechecked:
            self._announce(result)
        return None if waiting and not result.messages and time.monotonic() < deadline else result

    def _stored_call(self, call_id: str) -> ToolCall:
        with self.store.database.read() as connection:
            approval = self._approval_of(connection, call_id)
        return approval.content.evidence.response.tool_calls[approval.items[call_id].position]

    def _approval_of(self, connection: Connection, call_id: str) -> ApprovalState:
        approval = ApprovalState.of_item(connection, call_id)
        if approval is None or approval.items[call_id].position == TEXT:
            raise Blocked(f"No call {call_id!r} is recorded in {self.store.url}. Use the store that recorded it.")
        return approval

    def _granted(self, outcome: Claimed | Withheld) -> Claimed:
        if isinstance(outcome, Held) and outcome.review_id:
            message = f"{outcome} To approve it: {self._announce.approve_command(outcome.review_id)}"
            raise Held(message, outcome.result, outcome.review_id)
        if isinstance(outcome, Withheld):
            raise outcome
        return outcome

    def _parsed_call(self, invocation: Invocation, latest: Sequence[Result]) -> tuple[str, Arguments] | None:
        """The id and exact arguments of the first unused call like this one, else of a used one."""
        found = []
        for result in latest:
            if all(call.tool != invocation.name for call in result.decision.calls):
                continue
            with self.store.database.read() as connection:
                approval = ApprovalState(connection, result.id)
            for call in approval.content.evidence.response.tool_calls:
                # The logged values may be masked, but its keys tell which defaults the model left out.
                arguments = {key: value for key, value in invocation.arguments.items() if key in call.arguments}
                is_bound = approval.content.bindings[call.id] == call_binding(self.store, invocation.name, arguments)
                if is_bound and invocation.matches(invocation.name, arguments):
                    found.append((approval.standing(approval.items[call.id]) == "used", call.id, arguments))
        return min(found, key=lambda match: match[0])[1:] if found else None

    def _evidence_of(self, call: ToolCall, source: Result | None, policy: Policy) -> Evidence:
        if source is not None:
            evidence, request = source.evidence, source.evidence.request
            if request and not request.tools:
                # The tools of watched code are described in its prompt; decorating one is what offers it.
                request = request.model_copy(update={"tools": (Tool(name=call.name),)})
            response = evidence.response.model_copy(update={"tool_calls": (call,)})
            return evidence.model_copy(update={"request": request, "response": response})
        why = "A direct call has no generation behind it."
        signals = Signals(
            hallucination=Hallucination.without_values("unavailable", why),
            injection=Injection.without_values("unavailable", why),
            concepts={name: Concept.without_values("unavailable", why) for name in policy.concepts},
        )
        return Evidence(
            request=None,
            response=Response(tool_calls=(call,), finish_reason="tool_calls"),
            provenance=Provenance(library_version=_VERSION, capture="none"),
            signals=signals if self.signals else None,
        )

    def _asked_before(
        self, writer: Writer, key: str, rules: Sequence[RuleMatch], policy: Policy
    ) -> ApprovalState | None:
        """The record in which a person was asked about the same call, if that question still stands."""
        record_id = writer.connection.scalar(select(repeats.c.record_id).where(repeats.c.digest == key))
        if record_id is None or any(rule.action == "block" for rule in rules):
            return None
        approval = ApprovalState(writer.connection, record_id)
        (item,) = approval.items.values()
        case = approval.case_of(item)
        if case and case.state in ("rejected", "revoked"):
            return approval if writer.now - (case.decided_at or 0) < REJECTION_SECONDS * 1e6 else None
        if item.state == "claimed":
            return approval
        if item.state != "ready":
            return None
        if Approvals(self.store, writer, approval, policy).covers(item, rules):
            return approval
        # There is a new reason to hold it. The new case replaces the old, so that the call cannot run once for each.
        if case:
            approval.put(case, state="superseded")
        approval.refuse(item)
        approval.commit(writer, "superseded", {"item": item.id, "case": item.case_id})
        return None
