"""Deciding a sequence of answers without a store, as examples, replay and evaluations do."""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from decimal import Decimal

from guard.enforcement.checks import Verifier
from guard.enforcement.deciding import apply_rules, checked
from guard.enforcement.defaults import with_defaults
from guard.enforcement.limits import Uses, uses_of, with_limits
from guard.enforcement.ordering import in_order
from guard.evidence import Decision, Evidence
from guard.policy import Policy
from guard.policy.limits import LimitUse, Tally


class OfflineDecider:
    """Decides answers one after another as a live guard would, and counts the policy's limits in memory.

    Nobody approves anything here, so a held call does not count. Give the answers in order of time.
    """

    def __init__(self, policy: Policy, verifiers: Sequence[Verifier] = ()) -> None:
        self.policy = policy
        self._verifiers = verifiers
        self._now = datetime.now(UTC)
        self._tallies: dict[tuple[str, str | None], Tally] = defaultdict(Tally)
        self._expiring: dict[tuple[str, str | None], deque[tuple[datetime, Decimal]]] = defaultdict(deque)

    def decide(
        self, evidence: Evidence, at: datetime | None = None, draw: float | None = None
    ) -> tuple[Evidence, Decision]:
        """The evidence with its defaults, checks and origins, and its decision, which is not yet `in_order`.

        Args:
            at: When the answer was given. By default no time has passed since the last one.
            draw: As for `Policy.decide`.
        """
        evidence = checked(self.policy, with_defaults(evidence, {}), self._verifiers, evidence.response)
        return evidence, self.count(evidence, apply_rules(self.policy, evidence, draw), at)

    def count(
        self, evidence: Evidence, decision: Decision, at: datetime | None = None, approved: Collection[str] = ()
    ) -> Decision:
        """Apply the limits to a decision of the rules, and count the calls that it then releases.

        Args:
            approved: The ids of calls that count although they are held.
        """
        self._now = at.astimezone(UTC) if at else self._now
        uses = uses_of(self.policy, evidence)
        limited = with_limits(decision, uses, self._counted)
        for call in in_order(limited).calls:
            if call.action in ("allow", "review") or (call.action == "hold" and call.call_id in approved):
                self._add(uses, call.call_id)
        return limited

    def suppose_released(self, evidence: Evidence, call_ids: Collection[str], at: datetime) -> None:
        """Count these calls of an answer, whatever the policy would have decided."""
        self._now = at.astimezone(UTC)
        uses = uses_of(self.policy, evidence)
        for call_id in call_ids:
            self._add(uses, call_id)

    def _add(self, uses: Uses, call_id: str) -> None:
        for use in uses.get(call_id, ()):
            where = (use.limit.match.name, use.key)
            self._tallies[where] = self._tallies[where].plus(use.amount)
            if use.limit.window:
                self._expiring[where].append((self._now, use.amount))

    def _counted(self, use: LimitUse) -> Tally:
        where, window = (use.limit.match.name, use.key), use.limit.window
        while window and self._expiring[where] and self._now - self._expiring[where][0][0] >= window:
            _, amount = self._expiring[where].popleft()
            self._tallies[where] = self._tallies[where].plus(amount, calls=-1)
        return self._tallies[where]
