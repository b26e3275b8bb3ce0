"""Turning decisions, stream starts and policy versions into entries."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue
from sqlalchemy import select

from guard.audit import bodies, parts, pieces
from guard.audit.chain import TEXT, CaseRow, ItemRow, ItemState, Label, Writer, key_text, tool_pseudonym
from guard.audit.credentials import MASK
from guard.audit.masking import Masker
from guard.audit.schema import entries, labels, payloads
from guard.audit.store import Store
from guard.audit.store import is_decided as is_decided
from guard.audit.stored import Content
from guard.errors import InputError
from guard.evidence import CallDecision, Decision, Evidence, Request, Response, Span
from guard.forks import no_fork, wait_before_earlier_hooks
from guard.strings import new_id, storable

# Masking takes a lock that its own hook holds during a fork.
wait_before_earlier_hooks()


def risk_of(evidence: Evidence) -> float:
    """How early a case comes in the queue: 1 for a flagged check, else the highest risk that any signal reports."""
    if any(check.flagged for check in evidence.checks):
        return 1.0
    findings = evidence.signals.named().values() if evidence.signals else ()
    return max((finding.risk for finding in findings), default=0.0)


def flags_of(evidence: Evidence) -> dict[str, bool]:
    """Whether each signal that has a score was flagged, by the name that filters and marks use."""
    named = evidence.signals.named() if evidence.signals else {}
    return {name: bool(signal.flagged) for name, signal in named.items() if signal.status == "ok"}


def call_binding(store: Store, name: str, arguments: dict[str, JsonValue]) -> str:
    """A keyed digest of a call's real name and arguments, which ties an approval to them even when they are masked."""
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
    request = evidence.request
    digests = {}
    for index in {suspect.message_index for suspect in evidence.signals.injection.suspects}:
        first = index if request.conversation_id else 0
        texts = [(message.role, message.content) for message in request.messages[first : index + 1]]
        digests[index] = store.digest("passage", request.conversation_id, texts)
    return digests


def cleared_spans(store: Store, passages: dict[int, str]) -> dict[int, list[Span]]:
    """The spans that reviewers have cleared, by message index. `passages` is from `passage_digests`."""
    query = select(labels.c.value, entries.c.facts).join(entries, entries.c.seq == labels.c.seq)
    with store.database.read() as connection:
        rows = connection.execute(query.where(labels.c.facet == "cleared", labels.c.value.in_(passages.values()))).all()
    return {
        index: [tuple(json.loads(row.facts)["span"]) for row in rows if row.value == digest]
        for index, digest in passages.items()
    }


@dataclass(frozen=True)
class PreparedDecision:
    """A decision made ready to append, so that the write lock is not held while it is masked and serialised."""

    id: str
    decision: Decision
    body: bodies.Body
    payload: bytes | None
    """The unmasked evidence, if something in it is held and was masked."""
    labels: list[Label]
    items: list[ItemRow]
    held: dict[str, bool]
    """Whether each case keeps its item back, by review id."""
    risk: float
    response: Response
    """As the model wrote it."""
    masker: Masker

    def append_to(self, writer: Writer) -> None:
        """Append the decision, open its cases, and take the place of its stream's pieces if it was streamed."""
        self._end_stream(writer)
        cases = [
            CaseRow(item.case_id, self.id, item.id, self.held[item.case_id], self.risk, writer.now)
            for item in self.items
            if item.case_id
        ]
        facts = {"policy": self.decision.policy_digest}
        parts.save(writer.connection, self.body.trees)
        writer.append("decision", self.id, facts, self.body.data, labels=self.labels, rows=[*self.items, *cases])
        if self.payload:
            writer.connection.execute(payloads.insert(), {"record_id": self.id, "body": self.payload})

    def _end_stream(self, writer: Writer) -> None:
        """Released text is kept beside the decision only if the decision's answer lacks it."""
        if pieces.stored_digest(writer.connection, self.id) is None:
            return
        released = pieces.stored_text(writer.connection, self.id)
        answers = (self.response.text, self.response.raw, self.response.reasoning + self.response.text)
        if any(_has_masked(storable(answer), released) for answer in answers):
            pieces.discard(writer.connection, [self.id])
        else:
            pieces.seal(writer, self.id, self.masker(Response(text=released)).text)


def _has_masked(answer: str, released: str) -> bool:
    """Whether `answer` has the text `released`, in which credentials may be masked."""
    released = released.strip()
    if released in answer:
        return True
    beginning = answer.lstrip()[: len(released)]
    if len(beginning) < len(released):
        return False
    return all(shown in (written, MASK) for shown, written in zip(released, beginning, strict=True))


@no_fork()
def prepare_decision(
    store: Store, record_id: str, evidence: Evidence, decision: Decision, held: dict[str, bool], text_case: str | None
) -> PreparedDecision:
    """Mask and serialise a decision, ready to be appended.

    Args:
        held: the cases to open, by review id, and whether each keeps its item back. A call's `review_id` is its own
            case, or the earlier one that it waits for.
        text_case: the one of them that is about the answer's text, if any.
    """
    response = evidence.response
    bindings = {call.id: call_binding(store, call.name, call.arguments) for call in response.tool_calls}
    if len(bindings) < len(response.tool_calls):
        raise InputError("Two tool calls of one answer have the same id. Give each its own.")
    if text_case:
        bindings[record_id] = store.digest("text", response.text)
    masker = Masker(evidence, redact=store.redact)
    logged = masker(evidence)
    masked = tuple(name for name, part in vars(evidence).items() if getattr(logged, name) is not part)
    content = Content(
        evidence=logged.model_copy(update={"request": logged.request and bodies.without_parts(logged.request)}),
        decision=masker(decision),
        masked=masked,
        bindings=bindings,
        passages=passage_digests(store, evidence),
    )
    needs_original = bool(masked) and any(held.values())
    return PreparedDecision(
        id=record_id,
        decision=decision,
        body=bodies.body_of(content.__pydantic_serializer__.to_json(content), logged.request),
        payload=json.dumps(evidence.model_dump()).encode() if needs_original else None,
        labels=_labels_of(store, evidence, content.decision),
        items=_items_of(record_id, content.decision, held, text_case),
        held=held,
        risk=risk_of(evidence),
        response=response,
        masker=masker,
    )


def is_made_up(call: CallDecision, request: Request | None) -> bool:
    """Whether a call's name may be any text of the model's, and not the name of one of the application's tools."""
    if request is None:
        return call.action == "block"
    return all(tool.name != call.tool for tool in request.tools)


def _labels_of(store: Store, evidence: Evidence, decision: Decision) -> list[Label]:
    request = evidence.request
    found: list[Label] = [("action", decision.action)]
    found += [("rule", rule.name) for rule in decision.rules]
    for call in decision.calls:
        name = key_text(call.tool)
        found.append(("tool", tool_pseudonym(store.digest, name) if is_made_up(call, request) else name))
    found += [("signal", name) for name, flagged in flags_of(evidence).items() if flagged]
    if request and request.conversation_id is not None:
        found.append(store.conversation_label(request.conversation_id))
    return found


def _items_of(record_id: str, decision: Decision, held: dict[str, bool], text_case: str | None) -> list[ItemRow]:
    items = [ItemRow(record_id, record_id, TEXT, None, "ready", text_case)] if text_case else []
    unassigned = set(held)
    for position, call in enumerate(decision.calls):
        own_case = call.review_id if call.review_id in unassigned else None
        unassigned -= {own_case}
        state: ItemState = "blocked" if call.action == "block" else "ready"
        items.append(ItemRow(call.call_id, record_id, position, key_text(call.tool), state, own_case))
    return items


def append_start(store: Store, request: Request) -> str:
    """Make the start of a stream durable, and give the id under which to record its decision."""
    record_id = new_id("rec")
    with no_fork():
        logged = Masker(request, redact=store.redact)(request)
        body = bodies.body_of(b'{"request":%s}' % bodies.without_parts(logged).model_dump_json().encode(), logged)
    # A stream that is never decided must still be found when its conversation is purged.
    found = []
    if request.conversation_id is not None:
        _, pseudonym = store.conversation_label(request.conversation_id)
        found.append(("started", pseudonym))
    with store.writing() as writer:
        parts.save(writer.connection, body.trees)
        writer.append("start", record_id, {}, body.data, labels=found)
        pieces.replace_text(writer.connection, store.digest, record_id, "", writer.now)
    return record_id


def keep_policy(store: Store, writer: Writer, digest: str, text: str) -> None:
    """Append a policy version unless the log has it."""
    if writer.connection.scalar(select(entries.c.seq).where(entries.c.subject == f"policy:{digest}")) is None:
        writer.append("policy", f"policy:{digest}", {}, store.text_body(text=text))
        writer.flush()
