"""Writing an approved correction: masked into the chain, and unmasked into the copy from which it is released."""

import json
from collections.abc import Sequence
from typing import Any

from guard.audit.approval_state import ApprovalState, callee_of
from guard.audit.chain import Label, Writer
from guard.audit.corrections import Correction, LoggedCorrection, corrected_evidence
from guard.audit.masking import Masker
from guard.audit.schema import payloads, repeats
from guard.audit.store import Store
from guard.errors import ReviewError
from guard.evidence import Evidence


def append_correction(
    store: Store,
    writer: Writer,
    state: ApprovalState,
    correction: Correction,
    facts: dict[str, Any],
    note: bytes | None,
    labels: Sequence[Label],
) -> None:
    """Commit an approval together with the correction that it is for.

    Args:
        facts: Those of the approval, like `labels`.
        note: The content that the approval would have alone.
    """
    original = state.original()
    before = original or state.content.evidence
    after = corrected_evidence(before, [correction])
    logged = _masked(store, state, correction, before, after)
    if logged.is_masked and original is None:
        raise ReviewError("The edit has a credential, and this record keeps no unmasked copy. Nothing was approved.")

    content = json.loads(note or b"{}") | {"correction": logged.model_dump(mode="json", exclude={"seq", "reviewer"})}
    facts = facts | {"item": correction.item_id, "corrected": True, "policy": correction.policy_digest}
    state.commit(writer, "approved", facts, json.dumps(content).encode(), labels)
    connection = writer.connection
    if original and (logged.is_masked or state.content.masked):
        connection.execute(payloads.delete().where(payloads.c.record_id == state.record_id))
        body = json.dumps(after.model_dump()).encode()
        connection.execute(payloads.insert(), {"record_id": state.record_id, "body": body})
    if correction.arguments is not None:
        conversation_id = before.request.conversation_id if before.request else None
        key = corrected_call_key(
            store, conversation_id, correction.digests[1], state.binding(logged.item_id).fingerprint
        )
        connection.execute(repeats.delete().where(repeats.c.digest == key))
        connection.execute(repeats.insert(), {"digest": key, "record_id": state.record_id})


def corrected_call_key(store: Store, conversation_id: str | None, digest: str, fingerprint: str | None) -> str:
    """What finds a correction when code makes the corrected call itself, with no id."""
    return store.digest("corrected", conversation_id, digest, callee_of(fingerprint))


def _masked(
    store: Store, state: ApprovalState, correction: Correction, before: Evidence, after: Evidence
) -> LoggedCorrection:
    item_id = correction.item_id
    # The earlier version may be the only place where a secret has its label.
    response = Masker(before, after, redact=store.redact)(after.response)
    replaced = state.content.bindings[item_id]
    shown: dict[str, Any]
    if correction.arguments is None:
        shown = {"text": response.text}
        replaces = (replaced, replaced)
    else:
        shown = {"arguments": response.tool_calls[state.items[item_id].position].arguments}
        replaces = (state.binding(item_id).written, replaced)
    real = vars(correction)
    return LoggedCorrection(**real | shown, is_masked=real | shown != real, replaces=replaces)
