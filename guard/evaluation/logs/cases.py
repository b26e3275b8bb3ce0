"""Opening review cases for past turns, which `guard audit` does only when it is asked to."""

from guard.audit.recording import is_decided
from guard.audit.store import Store
from guard.enforcement.deciding import with_cases
from guard.enforcement.policy_in_force import PolicyInForce
from guard.evaluation.turn_decisions import DecidedTurn
from guard.policy import Policy


class CaseOpener:
    """Queues each turn that the policy would not simply have allowed, once however often it is audited.

    The turn is over, so its case holds nothing back. Its calls are recorded only as the text that the model wrote:
    no verdict can make one run again, and none counts towards a live limit.
    """

    def __init__(self, store: Store, policy: Policy) -> None:
        self.opened = 0
        self._store, self._policy = store, policy
        self._policies = PolicyInForce(policy, store, deployment=None)

    def add(self, decided: DecidedTurn) -> None:
        """Open a case for the turn, if it needs one and has none."""
        turn, evidence = decided.turn, decided.evidence
        if decided.decision.action == "allow":
            return
        record_id = f"rec_{self._store.digest('past turn', turn.name)[:20]}"
        about = {"place": turn.place, "action": decided.decision.action}
        request = turn.request.model_copy(update={"metadata": {**turn.conversation.metadata, "guard_audit": about}})
        changes = {
            "request": request,
            "response": evidence.response.model_copy(update={"tool_calls": ()}),
            "origins": evidence.origins and evidence.origins.of_calls(set()),
        }
        queued = decided.decision.model_copy(update={"action": "review", "text_action": "review", "calls": ()})
        prepared = with_cases(self._store, record_id, evidence.model_copy(update=changes), queued)
        with self._policies.recording(self._policy) as writer:
            if not is_decided(writer.connection, record_id):
                prepared.append_to(writer)
                self.opened += 1
