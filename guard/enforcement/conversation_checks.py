"""The checks of the conversation: untrusted text that spells a control token, and parts that nobody read.

Each turn brings all earlier messages again. A message flags the answer that follows it, and later ones only have
`earlier`, unless the log shows that it has never flagged one.
"""

from collections.abc import Collection
from hashlib import sha256
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import select

from guard.audit.chain import Writer
from guard.audit.schema import labels
from guard.audit.store import Store
from guard.enforcement.answer_syntax.plain_text import control_tokens
from guard.evidence import Check, Evidence, Message, Request
from guard.forks import no_fork

_PROBLEMS = {
    "control_tokens": "has untrusted text that spells a control token",
    "unread_parts": "has a part that is not text, which no signal or rule has read",
}
_FLAGGED = "flagged message"


def conversation_checks(request: Request | None, untrusted: Collection[str]) -> list[Check]:
    """The checks `control_tokens` and `unread_parts`. `untrusted` is the roles whose whole text is untrusted."""
    if request is None:
        reason = "A direct call has no conversation."
        return [Check(name=name, status="not_applicable", flagged=False, reason=reason) for name in _PROBLEMS]
    messages = request.messages
    last_answer = next((index for index in reversed(range(len(messages))) if messages[index].role == "assistant"), -1)
    checks = []
    for name, problem in _PROBLEMS.items():
        found = _found_in(name, request, untrusted)
        is_new = bool(found) and found[-1] > last_answer
        is_old = bool(found) and found[0] <= last_answer
        reason = f"Message {found[-1] + 1} {problem}." if found else ""
        checks.append(Check(name=name, status="ok", flagged=is_new, earlier=is_old, reason=reason))
    return checks


def with_unseen_flagged(evidence: Evidence, store: Store, untrusted: Collection[str]) -> Evidence:
    """`evidence` flagged also for an earlier message that never flagged an answer, as in an imported history."""
    checks = []
    for check in evidence.checks:
        if check.earlier and not check.flagged and evidence.request:
            digest = _digest(store, check.name, evidence.request, untrusted)
            flagged_before = select(labels.c.seq).where(labels.c.facet == _FLAGGED, labels.c.value == digest).limit(1)
            with store.database.read() as connection:
                check = check.model_copy(update={"flagged": connection.scalar(flagged_before) is None})
        checks.append(check)
    return evidence.model_copy(update={"checks": tuple(checks)})


def note_flagged(store: Store, writer: Writer, evidence: Evidence, untrusted: Collection[str]) -> None:
    """Log which messages flagged this answer, for `with_unseen_flagged`."""
    for check in evidence.checks:
        if check.flagged and check.name in _PROBLEMS and evidence.request:
            digest = _digest(store, check.name, evidence.request, untrusted)
            writer.append("flagged", "messages", {}, labels=[(_FLAGGED, digest)])


def _digest(store: Store, check: str, request: Request, untrusted: Collection[str]) -> str:
    """Names the latest message in which a check finds something."""
    latest = [request.messages[index] for index in _found_in(check, request, untrusted)[-1:]]
    texts = [(message.content, message.unread) for message in latest]
    return store.digest(_FLAGGED, check, request.conversation_id, texts)[:32]


@no_fork()
def _found_in(check: str, request: Request, untrusted: Collection[str]) -> list[int]:
    """The indexes of the messages in which a check finds something."""
    messages = enumerate(request.messages)
    if check == "unread_parts":
        return [index for index, message in messages if message.unread]
    return [index for index, message in messages if _spells_control_token(message, untrusted)]


def _spells_control_token(message: Message, untrusted: Collection[str]) -> bool:
    if message.role in untrusted:
        return _has_control_token(message.content)
    # Joined, since a token may be spread over two neighbouring parts.
    marked = "".join(message.content[start:end] for start, end in message.untrusted)
    return bool(marked) and _has_control_token(marked)


@cached(LRUCache(50_000), key=lambda text: sha256(text.encode(errors="surrogatepass")).digest(), lock=Lock())
def _has_control_token(text: str) -> bool:
    return bool(control_tokens(text))
