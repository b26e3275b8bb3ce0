"""Masking the credentials in a whole record, wherever they occur."""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from guard.audit.credentials import SHORTEST, find_credentials, is_secret_field, mask
from guard.evidence import Culprit, Evidence, Record, TokenScore
from guard.strings import storable

R = TypeVar("R", bound=Record)

# The record's own vocabulary and links. They are searched for keys, but a password that happens to be "assistant"
# must not overwrite them, nor one that an attacker makes up hide which tool or rule a record is about.
_STRUCTURE = frozenset(
    {"role", "status", "finish_reason", "capture", "kind", "outcome", "action", "text_action"}
    | {"name", "tool", "id", "call_id", "review_id", "policy_digest"}
)


class Masker:
    """Learns the credentials in some records, then masks each also where it is repeated without its label.

    With `redact` false it only makes text storable.
    """

    def __init__(self, *records: Record, redact: bool = True) -> None:
        self._redact = redact
        self._secrets: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)
        self._needed = False
        for record in records:
            _rewritten(record, self._learn)

    def __call__(self, record: R) -> R:
        """A masked copy, in which every part that needed no change is the same object as before."""
        if not self._needed:
            return record
        masked: R = _rewritten(record, self._mask)
        return _with_tokens_of(record, masked) if isinstance(masked, Evidence) else masked

    def _learn(self, text: str, field: str | None) -> str:
        found = [text[start:end] for start, end in find_credentials(text)] if self._redact else []
        if self._redact and field and is_secret_field(field, text):
            found.append(text)
        self._needed |= bool(found) or storable(text) != text
        for secret in found:
            # In a tool call as the model wrote it, the same value is JSON-escaped.
            for spelling in {secret, json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}:
                self._secrets.add(spelling)
                self._lengths[spelling[:SHORTEST]].add(len(spelling))
        return text

    def _mask(self, text: str, field: str | None) -> str:
        spans = find_credentials(text) if self._redact else []
        if field is not None and self._secrets:
            spans += [
                (start, start + length)
                for start in range(len(text) - SHORTEST + 1)
                for length in self._lengths.get(text[start : start + SHORTEST], ())
                if start + length <= len(text) and text[start : start + length] in self._secrets
            ]
        masked = storable(mask(text, spans))
        return text if masked == text else masked


def _rewritten(value: Any, rewrite: Callable[[str, str | None], str], field: str | None = "") -> Any:
    """`value` with `rewrite(text, field)` applied to every string; `field` is None in the record's structure."""
    if isinstance(value, str):
        return rewrite(value, field) if value else value
    if type(value) is int and abs(value) >= 10 ** (SHORTEST - 1) and field:
        # A number among a call's arguments or the metadata can be a password too.
        digits = str(value)
        return value if (rewritten := rewrite(digits, field)) is digits else rewritten
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, dict):
        pairs = [(rewrite(key, ""), _rewritten(item, rewrite, key)) for key, item in value.items()]
        same = all(new[0] is old[0] and new[1] is old[1] for new, old in zip(pairs, value.items(), strict=True))
        return value if same else dict(pairs)
    if isinstance(value, Record):
        changes = {
            name: new
            for name, old in vars(value).items()
            if old
            and type(old) is not float
            and name not in ("tokens", "culprit")
            and (new := _rewritten(old, rewrite, None if name in _STRUCTURE else "")) is not old
        }
        return value.model_copy(update=changes) if changes else value
    items = [_rewritten(item, rewrite, field) for item in value]
    return value if all(new is old for new, old in zip(items, value, strict=True)) else type(value)(items)


def _with_tokens_of(original: Any, masked: Any) -> Any:
    """A credential is spread over tokens that each look harmless, so they are cut anew from the masked answer."""
    before, after = original.response.raw, masked.response.raw
    if masked.signals is None or before == after:
        return masked

    def recut(token: TokenScore | Culprit) -> TokenScore | Culprit:
        part = slice(*token.span)
        return token if before[part] == after[part] else token.model_copy(update={"text": after[part]})

    signal = masked.signals.hallucination
    signal = signal.model_copy(
        update={"tokens": tuple(map(recut, signal.tokens)), "culprit": signal.culprit and recut(signal.culprit)}
    )
    return masked.model_copy(update={"signals": masked.signals.model_copy(update={"hallucination": signal})})
