"""What has become of a call or an answer, in the words that the review page and the command line both use."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from guard.audit.chain import TEXT, CaseRow, ItemRow
from guard.audit.stored import Step
from guard.evidence import Record

Stage = Literal[
    "held", "waiting", "approved", "released", "unknown", "succeeded", "failed", "delivered", "blocked", "cancelled"
]

_CALL_LABELS: dict[Stage, str] = {
    "held": "Held",
    "waiting": "Waits for an earlier call",
    "approved": "Approved, not yet run",
    "released": "Released, no run recorded",
    "unknown": "Started, no outcome",
    "succeeded": "Ran",
    "failed": "Ran and failed",
    "blocked": "Blocked",
    "cancelled": "Stopped",
}
_SETTLED_LABELS: dict[Stage, str] = {
    "succeeded": "Settled as succeeded",
    "failed": "Settled as failed",
    "approved": "Settled for a retry",
    "released": "Settled for a retry",
}
_ANSWER_LABELS: dict[Stage, str] = {
    "held": "Held",
    "approved": "Approved, not yet fetched",
    "delivered": "Delivered",
    "blocked": "Blocked",
    "cancelled": "Never delivered",
}


class ItemStatus(Record):
    """Where a call or an answer stands now, which is not always what was first decided."""

    stage: Stage
    label: str
    """The stage in a few words for a person."""
    settled_by: str | None = None
    """The person whose word this is. None when the guard saw it happen."""
    corrected_by: str | None = None
    """The reviewer whose version this is about. None when it is the model's, or the caller's own."""


@dataclass(frozen=True)
class RecordRows:
    """One record's calls and answer, its cases, and the steps that people have taken since its decision."""

    items: Sequence[ItemRow]
    cases: Sequence[CaseRow]
    """Oldest first."""
    steps: Sequence[Step]

    def item(self, item_id: str) -> ItemRow:
        """The call with this id, or the answer, which has the record's id."""
        return next(item for item in self.items if item.id == item_id)

    def status(self, item: ItemRow) -> ItemStatus:
        """Where one of the record's items stands."""
        status = self._status(item)
        for step in reversed(self.steps):
            if step.facts.get("corrected") and step.facts["item"] == item.id:
                return status.model_copy(update={"corrected_by": step.facts["reviewer"]})
        return status

    def _status(self, item: ItemRow) -> ItemStatus:
        if item.position == TEXT:
            return answer_status(self._answer_stage(item))
        stage = self._call_stage(item)
        last_change = next((step for step in self.steps if step.seq == item.seq), None)
        if last_change is None or last_change.kind != "settled":
            return _observed(stage)
        label = _SETTLED_LABELS.get(stage, _CALL_LABELS[stage])
        return ItemStatus(stage=stage, label=label, settled_by=str(last_change.facts["reviewer"]))

    def _holds(self, item: ItemRow) -> list[CaseRow]:
        return [case for case in self.cases if case.item_id == item.id and case.held]

    def _is_held(self, item: ItemRow) -> bool:
        return any(case.state == "pending" for case in self._holds(item))

    def _call_stage(self, item: ItemRow) -> Stage:
        if item.state == "claimed":
            return "unknown"
        if item.state != "ready":
            return item.state
        if self._is_held(item):
            return "held"
        if any(self._is_held(other) for other in self.items if TEXT < other.position < item.position):
            return "waiting"
        return "approved" if self._holds(item) else "released"

    def _answer_stage(self, item: ItemRow) -> Stage:
        first_case = next(case for case in self.cases if case.item_id == item.id)
        # No later verdict or policy takes back text that the caller already has.
        if item.state == "succeeded" or not first_case.held:
            return "delivered"
        if item.state == "ready":
            return "held" if self._is_held(item) else "approved"
        return "blocked" if item.state == "blocked" else "cancelled"


@cache
def _observed(stage: Stage) -> ItemStatus:
    return ItemStatus(stage=stage, label=_CALL_LABELS[stage])


@cache
def answer_status(stage: Stage) -> ItemStatus:
    """The status of an answer's text at this stage."""
    return ItemStatus(stage=stage, label=_ANSWER_LABELS[stage])
