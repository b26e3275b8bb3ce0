"""Turning decisions, stream starts and policy versions into entries."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue
from sqlalchemy import Connection, select

from guard.audit.chain import TEXT, CaseRow, ItemRow, Label, Writer, key_text
from guard.audit.masking import Masker
from guard.audit.schema import entries, labels, payloads, pieces
from guard.audit.store import Store
from guard.audit.stored import Content
from guard.errors import InputError
from guard.evidence import Decision, Evidence, Request, Span
from guard.strings import new_id


def risk_of(evidence: Evidence) -> float:
    """Orders the queue: 1 for a flagged injection or check, else the probability of a wrong answer."""
    signals = evidence.signals
    if (signals and signals.injection.flagged) or any(check.flagged for check in evidence.checks):
        return 1.0
    return (signals and signals.hallucination.score) or 0.0


def flags_of(evidence: Evidence) -> dict[str, bool]:
    """Whether each signal that has a score was flagged, by the name that filters and marks use."""
    named = evidence.signals.named() if evidence.signals else {}
    return {name: bool(signal.flagged) for name, signal in named.items() if signal.status == "ok"}


def call_binding(store: Store, name: str, arguments: dict[str, JsonValue]) -> str:
    return store.digest("call", name, _canonical(arguments))


def _canonical(value: Any) -> Any:
    """JSON has one kind of number, and a client may hand 2.0 back as 2."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def passage_digests(store: Store, evidence: Evidence) -> dict[int, str]:
    """Names each suspect message by its exact text and its conversation: the id, or without one all that precedes."""
    if evidence.request is None or evidence.signals is None:
        return {}
    request, digests = evidence.request, {}
    for index in {suspect.message_index for suspect in evidence.signals.injection.suspects}:
        messages = request.messages[index if request.conversation_id else 0 : index + 1]
        digests[index] = store.digest("passage", request.conversation_id, [(m.role, m.content) for m in messages])
    return digests


def cleared_spans(store: Store, passages: dict[int, str]) -> dict[int, list[Span]]:
    """What reviewers have cleared in these messages."""
    query = select(labels.c.value, entries.c.facts).join(entries, entries.c.seq == labels.c.seq)
    with store.database.read() as connection:
        rows = connection.execute(query.where(labels.c.facet == "cleared", labels.c.value.in_(passages.values()))).all()
    return {
        index: [tuple(json.loads(row.facts)["span"]) for row in rows if row.value == digest]
        for index, digest in passages.items()
    }


@dataclass(frozen=True)
class Draft:
    """A decision made ready to append, so that the write lock is not held while it is masked and serialised."""

    id: str
    decision: Decision
    body: bytes
    payload: bytes | None
    labels: list[Label]
    items: list[ItemRow]
    held: dict[str, bool]
    """Whether each case keeps its item back, by review id."""
    risk: float

    def append_to(self, writer: Writer) -> None:
        cases = [
            CaseRow(item.case_id, self.id, item.id, self.held[item.case_id], self.risk, writer.now)
            for item in self.items
            if item.case_id
        ]
        facts = {"policy": self.decision.policy_digest}
        writer.append("decision", self.id, facts, self.body, labels=self.labels, rows=[*self.items, *cases])
        writer.connection.execute(pieces.delete().where(pieces.c.record_id == self.id))
        if self.payload:
            writer.connection.execute(payloads.insert(), {"record_id": self.id, "body": self.payload})


def draft(
    store: Store, record_id: str, evidence: Evidence, decision: Decision, held: dict[str, bool], text_case: str | None
) -> Draft:
    """`held` has the cases to open. A call's `review_id` is its own case, or the earlier one that it waits for."""
    response = evidence.response
    bindings = {call.id: call_binding(store, call.name, call.arguments) for call in response.tool_calls}
    if len(bindings) < len(response.tool_calls):
        raise InputError("Two tool calls of one answer have the same id. Give each its own.")
    masker = Masker(evidence, redact=store.redact)
    logged = masker(evidence)
    masked = tuple(name for name, part in vars(evidence).items() if getattr(logged, name) is not part)
    logged_decision = masker(decision)

    items, unassigned = [], set(held)
    if text_case:
        items.append(ItemRow(record_id, record_id, TEXT, None, "ready", text_case))
        bindings[record_id] = store.digest("text", response.text)
    for position, call in enumerate(logged_decision.calls):
        own = call.review_id if call.review_id in unassigned else None
        unassigned -= {own}
        state = "blocked" if call.action == "block" else "ready"
        items.append(ItemRow(call.call_id, record_id, position, key_text(call.tool), state, own))  # type: ignore[arg-type]

    content = Content(
        evidence=logged,
        decision=logged_decision,
        masked=masked,
        bindings=bindings,
        passages=passage_digests(store, evidence),
    )
    found: list[Label] = [("action", decision.action)]
    found += [("rule", rule.name) for rule in logged_decision.rules]
    found += [("tool", call.tool) for call in logged_decision.calls]
    found += [("signal", name) for name, flagged in flags_of(logged).items() if flagged]
    if evidence.request and evidence.request.conversation_id is not None:
        found.append(store.conversation_label(evidence.request.conversation_id))
    payload = json.dumps(evidence.model_dump()).encode() if masked and any(held.values()) else None
    body = content.__pydantic_serializer__.to_json(content)
    return Draft(record_id, decision, body, payload, found, items, held, risk_of(evidence))


def append_start(store: Store, request: Request) -> str:
    record_id = new_id("rec")
    body = b'{"request":%s}' % Masker(request, redact=store.redact)(request).model_dump_json().encode()
    # A stream that is never decided must still be found when its conversation is purged.
    known = request.conversation_id
    found = [] if known is None else [("started", store.conversation_label(known)[1])]
    with store.writing() as writer:
        writer.append("start", record_id, {}, body, labels=found)
    return record_id


def is_decided(connection: Connection, record_id: str) -> bool:
    return "decision" in connection.scalars(select(entries.c.kind).where(entries.c.subject == record_id)).all()


def keep_policy(store: Store, writer: Writer, digest: str, text: str) -> None:
    """Append a policy version unless the log has it."""
    if writer.connection.scalar(select(entries.c.seq).where(entries.c.subject == f"policy:{digest}")) is None:
        writer.append("policy", f"policy:{digest}", {}, store.text_body(text=text))
        writer.flush()
