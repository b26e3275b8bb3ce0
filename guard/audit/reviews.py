"""The review queue, and the steps that people take in it. Each step is an entry in the chain."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from sqlalchemy import func, select

from guard.audit.approval_state import ApprovalState
from guard.audit.case_index import CaseFilter, CaseIndex, label_values, position_of
from guard.audit.cases import Case, CaseSummary, Claim, read_cases, read_claims, read_summaries
from guard.audit.chain import TEXT, CaseRow, CaseState, Label, Writer, key_text
from guard.audit.correcting import append_correction
from guard.audit.corrections import Correction, corrected_evidence
from guard.audit.credentials import mask
from guard.audit.recording import flags_of
from guard.audit.schema import cases, items
from guard.audit.store import Store
from guard.errors import ReviewError
from guard.evidence import Passage, Response, RuleMatch

__all__ = ["Case", "CaseFilter", "Claim", "Outcome", "Reviews", "UnseenHolds", "reviewer_name"]

Outcome = Literal["succeeded", "failed", "retry"]

_DISMISSALS_AT_ONCE = 50


class UnseenHolds(ReviewError):
    """A correction is held by `rules` that the reviewer has not been shown. Approving it again can accept them."""

    def __init__(self, rules: Sequence[RuleMatch]) -> None:
        reasons = " ".join(f"Rule '{rule.name}': {rule.reason}" for rule in rules)
        super().__init__(
            f"The edit is held for a reason that the case did not show, so nothing was approved. {reasons}"
        )
        self.rules = rules


class Reviews:
    """The cases of one store: listing them, reading them and deciding them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._index = CaseIndex(store)

    def queue(
        self, *, state: CaseState = "pending", where: CaseFilter | None = None, limit: int = 50, offset: int = 0
    ) -> list[Case]:
        """The cases in one state that match `where`.

        Pending cases: those held first, then by falling risk, then the oldest. Others: the last changed first.
        """
        if where is None:
            urgency = [cases.c.held.desc(), cases.c.risk.desc(), cases.c.opened_at]
            order = urgency if state == "pending" else [cases.c.seq.desc(), cases.c.id]
            query = select(cases.c.id).where(cases.c.state == state).order_by(*order)
        else:
            if where.signal is not None:
                self._store.require_signal(where.signal)
            self._index.catch_up()
            query = self._index.ids(state, where)
        with self._store.database.read() as connection:
            return read_cases(connection, connection.scalars(query.limit(limit).offset(offset)).all())

    def summaries(self, state: CaseState, where: CaseFilter, *, limit: int, offset: int = 0) -> list[CaseSummary]:
        """Like `queue`, with only what a list shows of each case."""
        self._index.catch_up()
        query = self._index.ids(state, where).limit(limit).offset(offset)
        with self._store.database.read() as connection:
            return read_summaries(connection, connection.scalars(query).all())

    def count(self, state: CaseState = "pending", where: CaseFilter | None = None) -> int:
        """How many cases in one state match `where`."""
        if where is None:
            query = select(func.count()).where(cases.c.state == state)
        else:
            self._index.catch_up()
            query = self._index.count(state, where)
        with self._store.database.read() as connection:
            return connection.execute(query).scalar_one()

    def case_ids(self, state: CaseState, where: CaseFilter, *, limit: int, after: str | None = None) -> list[str]:
        """The ids of a list's cases, in order: from its top, or from the place of the case `after` in it."""
        self._index.catch_up()
        with self._store.database.read() as connection:
            start = connection.execute(select(cases).where(cases.c.id == key_text(after or ""))).first()
            position = position_of(CaseRow(**start._mapping), state) if start else None
            return list(connection.scalars(self._index.ids(state, where, position).limit(limit)))

    def filter_values(self) -> dict[str, list[str]]:
        """The values of `rule`, `signal` and `tool` that some case has: the first 100 of each, sorted."""
        self._index.catch_up()
        with self._store.database.read() as connection:
            return {facet: label_values(connection, facet) for facet in ("rule", "signal", "tool")}

    def case(self, review_id: str) -> Case:
        """One case, with its whole record."""
        with self._store.database.read() as connection:
            found = read_cases(connection, [key_text(review_id)])
        if not found:
            raise ReviewError(f"There is no review case {review_id!r} in this store. See: guard review list")
        return found[0]

    def unmasked(self, review_id: str) -> Response | None:
        """A case's answer and calls as corrected and with their credentials, while something held in them is open."""
        with self._store.database.read() as connection:
            evidence = ApprovalState.of_case(connection, review_id).original()
        return evidence.response if evidence else None

    def approve(
        self,
        review_id: str,
        reviewer: str,
        *,
        note: str = "",
        marks: Mapping[str, bool] | None = None,
        correction: Correction | None = None,
        accept: Collection[str] = (),
    ) -> Case:
        """Release a held answer, or let a held call run once. Of two verdicts on a case, the second raises.

        Args:
            review_id: The case.
            reviewer: The name that the log keeps.
            note: Why. It is for the log, and the agent never sees it.
            marks: Whether each signal, by name, was right.
            correction: The version to release instead, from `guard.enforcement.corrections.check_correction`.
            accept: The names of the correction's `holds`, to say that the reviewer has seen them.
        """
        unseen = [rule for rule in correction.holds if rule.name not in accept] if correction else []
        if unseen:
            raise UnseenHolds(unseen)
        with self._store.writing() as writer:
            approval = ApprovalState.of_case(writer.connection, review_id)
            if correction and approval.correctable_item(review_id).id != correction.item_id:
                raise ReviewError(f"This correction was made for another case than {review_id}.")
            facts, labels = _give_verdict(writer, approval, review_id, "approved", reviewer, marks or {})
            body = self._note_body(approval, note, correction=correction)
            if correction:
                append_correction(self._store, writer, approval, correction, facts, body, labels)
            else:
                approval.commit(writer, "approved", facts, body, labels)
        return self.case(review_id)

    def reject(
        self,
        review_id: str,
        reviewer: str,
        *,
        note: str = "",
        marks: Mapping[str, bool] | None = None,
        reason: str = "",
    ) -> Case:
        """Refuse an answer or a call. An unused call is cancelled with those after it, also when it was not held.

        Args:
            reason: What the agent is told, with credentials masked. The others are as in `approve`.
        """
        with self._store.writing() as writer:
            approval = ApprovalState.of_case(writer.connection, review_id)
            facts, labels = _give_verdict(writer, approval, review_id, "rejected", reviewer, marks or {})
            approval.refuse(approval.items[approval.cases[review_id].item_id])
            body = self._note_body(approval, note, reason=reason.strip())
            approval.commit(writer, "rejected", facts, body, labels)
        return self.case(review_id)

    def dismiss(self, review_ids: Sequence[str], reviewer: str, *, note: str = "") -> list[str]:
        """Close released cases with no verdict, and give the ids of those that were closed.

        A held case is left as it is, since something waits for its verdict, and so is one that is already decided.
        """
        name = reviewer_name(reviewer)
        wanted = list(dict.fromkeys(review_ids))
        dismissed = []
        # Several short transactions, so that agents are not kept from writing meanwhile.
        for start in range(0, len(wanted), _DISMISSALS_AT_ONCE):
            with self._store.writing() as writer:
                for review_id in wanted[start : start + _DISMISSALS_AT_ONCE]:
                    approval = ApprovalState.of_case(writer.connection, review_id)
                    case = approval.cases[review_id]
                    if case.held or case.state != "pending":
                        continue
                    approval.put(case, state="dismissed", reviewer=name, decided_at=writer.now)
                    facts = {"case": review_id, "reviewer": name}
                    approval.commit(writer, "dismissed", facts, self._note_body(approval, note))
                    dismissed.append(review_id)
        return dismissed

    def add_note(self, case_or_call_id: str, reviewer: str, note: str) -> None:
        """Keep a note on a case or a call, in any state, and change nothing else."""
        if not note.strip():
            raise ReviewError("The note is empty. Write it first.")
        with self._store.writing() as writer:
            of_call = ApprovalState.of_item(writer.connection, case_or_call_id)
            approval = of_call or ApprovalState.of_case(writer.connection, case_or_call_id)
            # Reading the content refuses a purged record, to which no text may be added.
            _ = approval.content
            facts = {"item" if of_call else "case": case_or_call_id, "reviewer": reviewer_name(reviewer)}
            approval.commit(writer, "noted", facts, self._note_body(approval, note))

    def revoke(self, review_id: str, reviewer: str, *, note: str = "") -> Case:
        """Take back an approval that has not been used."""
        with self._store.writing() as writer:
            approval = ApprovalState.of_case(writer.connection, review_id)
            case = approval.cases[review_id]
            item = approval.items[case.item_id]
            if case.state != "approved":
                raise ReviewError(f"Case {review_id} is {case.state}; only an approval can be revoked.")
            if item.state != "ready" or (item.position == TEXT and not case.held):
                raise ReviewError(f"The approval of case {review_id} was already used and cannot be revoked.")
            facts = {"case": review_id, "reviewer": reviewer_name(reviewer)}
            approval.put(case, state="revoked", reviewer=facts["reviewer"], decided_at=writer.now)
            approval.refuse(item)
            approval.commit(writer, "revoked", facts, self._note_body(approval, note))
        return self.case(review_id)

    def clear(self, review_id: str, reviewer: str, passage: Passage | None = None, *, note: str = "") -> list[Passage]:
        """Stop one of a case's suspect spans, or all of them, from flagging later turns of its conversation.

        It lasts while the message is exactly the same, and does not decide the case.
        """
        with self._store.writing() as writer:
            approval = ApprovalState.of_case(writer.connection, review_id)
            signals = approval.content.evidence.signals
            suspects = signals.injection.suspects if signals else ()
            chosen = [Passage(message_index=suspect.message_index, span=suspect.span) for suspect in suspects]
            if passage:
                chosen = [
                    one for one in chosen if (one.message_index, one.span) == (passage.message_index, passage.span)
                ]
            if not chosen:
                raise ReviewError(f"Case {review_id} has no such flagged span. See: guard review show {review_id}")
            for one in chosen:
                facts = {"case": review_id, "reviewer": reviewer_name(reviewer), **one.model_dump()}
                label = ("cleared", approval.content.passages[one.message_index])
                approval.commit(writer, "cleared", facts, self._note_body(approval, note), [label])
        return chosen

    def unknown(self, limit: int = 50, offset: int = 0) -> list[Claim]:
        """Calls that were claimed and have no outcome, oldest first, whether or not they were ever held."""
        with self._store.database.read() as connection:
            return read_claims(connection, limit, offset)

    def count_unknown(self) -> int:
        """How many calls were claimed and have no outcome."""
        with self._store.database.read() as connection:
            return connection.execute(select(func.count()).where(items.c.state == "claimed")).scalar_one()

    def settle(self, call_or_review_id: str, reviewer: str, outcome: Outcome, *, note: str = "") -> None:
        """Say what became of a claim with no outcome. `retry` lets the call be claimed once more."""
        if outcome not in ("succeeded", "failed", "retry"):
            raise ReviewError(f"An outcome is succeeded, failed or retry, not {outcome!r}.")
        with self._store.writing() as writer:
            approval = ApprovalState.of_item(writer.connection, call_or_review_id)
            approval = approval or ApprovalState.of_case(writer.connection, call_or_review_id)
            item = approval.items.get(call_or_review_id) or approval.items[approval.cases[call_or_review_id].item_id]
            if item.state != "claimed":
                raise ReviewError(f"{call_or_review_id} has no claim that lacks an outcome. See: guard review list")
            if outcome == "retry":
                approval.unclaim(item.id)
            else:
                approval.put(item, state=outcome)
            facts = {"item": item.id, "outcome": outcome, "reviewer": reviewer_name(reviewer)}
            approval.commit(writer, "settled", facts, self._note_body(approval, note))

    def _note_body(
        self, approval: ApprovalState, note: str, *, reason: str = "", correction: Correction | None = None
    ) -> bytes | None:
        """What a reviewer wrote, masked also where it repeats a secret of the record or of its correction."""
        if not note and not reason:
            return None
        versions = []
        # A purged record has no secrets left.
        with suppress(ReviewError):
            versions.append(approval.original() or approval.content.evidence)
        if correction:
            versions.append(corrected_evidence(versions[0], [correction]))
        return self._store.text_body(*versions, note=note, reason=reason)


def _give_verdict(
    writer: Writer,
    approval: ApprovalState,
    review_id: str,
    verdict: CaseState,
    reviewer: str,
    marks: Mapping[str, bool],
) -> tuple[dict[str, Any], list[Label]]:
    """Put a pending case in its new state, and give the facts and the labels of the step that is to say so."""
    case = approval.pending_case(review_id)
    scored = flags_of(approval.content.evidence)
    unknown = sorted(set(marks) - set(scored))
    if unknown:
        known = ", ".join(scored) or "none"
        raise ReviewError(f"Case {review_id} has no signal {unknown[0]!r} to mark. Its signals: {known}.")
    name = reviewer_name(reviewer)
    approval.put(case, state=verdict, reviewer=name, decided_at=writer.now)
    facts = {"case": review_id, "reviewer": name, "marks": {signal: bool(marks[signal]) for signal in marks}}
    return facts, [("right" if right else "wrong", signal) for signal, right in marks.items()]


def reviewer_name(reviewer: str) -> str:
    """A reviewer's name as the log keeps it. An empty one is refused."""
    if not reviewer.strip():
        raise ReviewError("A reviewer needs a name, which the log keeps. Give one with --reviewer.")
    return key_text(mask(reviewer.strip()))
