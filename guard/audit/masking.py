"""Masking the credentials, card numbers and identity numbers of a whole record, wherever they occur.

Each turn of a conversation brings all earlier messages again. What was found in a message, and how it was masked, is
therefore kept in memory, and a message is read again only for secrets that are new since its last turn.
"""

import json
import re
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any, TypeVar, cast

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from guard.audit.credentials import (
    MASK,
    Rewrite,
    find_credentials,
    find_private_numbers,
    labelled_texts,
    mask,
    rewrite_json,
)
from guard.audit.message_cache import Remembered, key_of, recall, remember
from guard.audit.requested_secrets import find_requested_secrets
from guard.audit.secret_labels import is_strong
from guard.evidence import (
    Evidence,
    Message,
    Origin,
    Origins,
    Record,
    Request,
    Response,
    Signals,
    Span,
    Tool,
    TracedValue,
)
from guard.strings import storable

R = TypeVar("R", bound=Record)

# The record's own vocabulary and links, which hold nothing that a user or a model wrote.
_OWN_FIELDS = frozenset(
    {"role", "status", "finish_reason", "capture", "outcome", "action", "text_action"}
    | {"review_id", "policy_digest", "profile_digest", "library_version"}
)
# These are searched for keys, but a password that an attacker makes up must not hide which tool or rule is meant.
_NAME_FIELDS = frozenset({"name", "tool", "id", "call_id", "tool_call_id"})
_NAME = "\0name"
"""The label that the text of those fields is given."""


class Masker:
    """Learns the secrets in some records, then masks each strong one also where it is repeated without its label.

    Args:
        records: where to learn the secrets, such as an answer's evidence.
        redact: when false, nothing is masked, and text is only made storable.
    """

    def __init__(self, *records: Record, redact: bool = True) -> None:
        self._redact = redact
        self._spans: dict[tuple[str, str], list[Span]] = {}
        self._parts: dict[int, tuple[Record, tuple[Hashable, ...], Remembered]] = {}
        self._searches: dict[bytes | None, AhoCorasick | None] = {}
        self._secrets: set[str] = set()
        for record in records:
            self._secrets |= self._secrets_in(_texts_of(record))
            for part in _repeating_parts(record):
                self._secrets |= self._part(part)[1].secrets
            request = record.request if isinstance(record, Evidence) else record
            if isinstance(request, Request):
                for index, spans in self._requested(request).items():
                    text = request.messages[index].content
                    self._secrets |= _strong_spellings(text[start:end] for start, end in spans)

    def __call__(self, record: R) -> R:
        """A masked copy, in which every part that needed no change is the same object as before."""
        masked: Any = _rewritten(record, self._mask)
        if isinstance(record, Request):
            masked = self._with_parts_masked(masked)
        if isinstance(record, Evidence):
            request = masked.request and self._with_parts_masked(masked.request)
            response = self._with_arguments_masked(record.response, masked.response)
            raw = None if response.raw == record.response.raw else response.raw
            signals = record.signals and self._masked_signals(record.signals, raw)
            origins = record.origins
            if origins and (request is not record.request or response is not record.response):
                origins = self._masked_origins(origins, record.response, response)
            masked = _updated(masked, request=request, response=response, signals=signals, origins=origins)
        return cast(R, masked)

    def _find(self, text: str, label: str) -> list[Span]:
        """What `text` shows by itself, with no regard to other texts."""
        if not self._redact:
            return []
        if (text, label) not in self._spans:
            self._spans[text, label] = find_credentials(text, label) + find_private_numbers(text, label)
        return self._spans[text, label]

    def _secrets_in(self, texts: Iterable[tuple[str, str]]) -> set[str]:
        return _strong_spellings({text[start:end] for text, label in texts for start, end in self._find(text, label)})

    def _requested(self, request: Request) -> dict[int, list[Span]]:
        return find_requested_secrets(request.messages) if self._redact else {}

    def _mask(self, text: str, label: str) -> str:
        clean = storable(text)
        spans = self._find(text, label)
        search = None if label == _NAME else self._search_since(None)
        if search:
            spans = spans + [(start, end) for _, start, end in search.find_matches_as_indexes(clean)]
        masked = mask(clean, spans)
        return text if masked == text else masked

    def _part(self, part: Message | Tool) -> tuple[tuple[Hashable, ...], Remembered]:
        """The cache key of a message or tool, and what is known about it."""
        known = self._parts.get(id(part))
        if known:
            return known[1:]
        key = (self._redact, *key_of(part))
        entry = recall(key)
        if entry is None:
            texts = _texts_of(part)
            joined = "\0".join(text for text, _ in texts)
            clean = storable(joined)
            secrets = frozenset(self._secrets_in(texts))
            has_findings = clean != joined or any(self._find(text, label) for text, label in texts)
            entry = Remembered(secrets, clean, has_findings)
            remember(key, entry)
        # The part is kept so that its id cannot pass to another object.
        self._parts[id(part)] = part, key, entry
        return key, entry

    def _with_parts_masked(self, request: Request) -> Request:
        messages = self._masked_parts(request.messages)
        requested = self._requested(request)
        if requested:
            messages = tuple(
                _updated(message, content=mask(message.content, requested[index])) if index in requested else message
                for index, message in enumerate(messages)
            )
        return _updated(request, messages=messages, tools=self._masked_parts(request.tools))

    def _masked_parts(self, parts: tuple[R, ...]) -> tuple[R, ...]:
        masked = tuple(map(self._masked_part, parts))
        return parts if all(new is old for new, old in zip(masked, parts, strict=True)) else masked

    def _masked_part(self, part: Any) -> Any:
        key, entry = self._part(part)
        if not self._secrets and not entry.has_findings:
            return part
        if entry.masked_for != self._digest:
            # The earlier result stands unless the message holds a secret that has come or gone since.
            repeated, masked = entry.repeated, entry.masked
            new_secrets = self._search_since(entry.masked_for)
            holds_new_secret = new_secrets and new_secrets.find_matches_as_indexes(entry.texts)
            if entry.masked_for is None or holds_new_secret or not repeated <= self._secrets:
                search = self._search_since(None)
                repeated = frozenset(search.find_matches_as_strings(entry.texts) if search else ())
                copy = _rewritten(part, self._mask) if repeated or entry.has_findings else part
                masked = None if copy is part else copy
            entry = Remembered(entry.secrets, entry.texts, entry.has_findings, self._digest, repeated, masked)
            remember(key, entry)
        return entry.masked or part

    @cached_property
    def _digest(self) -> bytes:
        """Names this masker's secrets, which are remembered under it so that a later turn can tell the new ones."""
        digest = sha256(json.dumps(sorted(self._secrets)).encode()).digest()
        remember((digest,), Remembered(frozenset(self._secrets)))
        return digest

    def _search_since(self, digest: bytes | None) -> AhoCorasick | None:
        """A search for the secrets that an earlier masker did not have, or for all. None when there are none."""
        if digest not in self._searches:
            earlier = recall((digest,)) if digest else None
            secrets = self._secrets - earlier.secrets if earlier else self._secrets
            self._searches[digest] = _search_for(secrets) if secrets else None
        return self._searches[digest]

    def _with_arguments_masked(self, original: Response, masked: Response) -> Response:
        """Mask a weak password in the call as the model wrote it, in a format whose labels may be unknown."""
        spans = []
        for call, masked_call in zip(original.tool_calls, masked.tool_calls, strict=True):
            if call.span is None or call.arguments is masked_call.arguments:
                continue
            texts = labelled_texts(call.arguments)
            hidden = {text for text, label in texts if (0, len(text)) in self._find(text, label)}
            spellings = {spelling for text in hidden for spelling in _spellings(text)}
            if not spellings:
                continue
            search = _search_for(spellings)
            shown = "\0".join(text for text, _ in labelled_texts(masked_call.arguments))
            still_shown = set(search.find_matches_as_strings(shown))
            offset = call.span[0]
            written = masked.raw[slice(*call.span)]
            for _, start, end in search.find_matches_as_indexes(written):
                if written[start:end] not in still_shown:
                    spans.append((offset + start, offset + end))
        return _updated(masked, raw=mask(masked.raw, spans)) if spans else masked

    def _masked_signals(self, signals: Signals, raw: str | None) -> Signals:
        """A credential is spread over tokens that each look harmless, so quotations are cut anew from `raw`."""
        findings = signals.named()
        masked = {}
        for name, finding in findings.items():
            requoted = finding if raw is None else finding.requoted(raw)
            masked[name] = _updated(requoted, reason=self._mask(finding.reason, ""))
        return signals if masked == findings else Signals.from_named(masked)

    def _masked_origins(self, origins: Origins, original: Response, masked: Response) -> Origins:
        """A value may be a harmless-looking piece of a secret, so it is kept only where the response still shows it."""
        shown = {
            call.id: _all_texts(masked_call.arguments)
            for call, masked_call in zip(original.tool_calls, masked.tool_calls, strict=True)
            if call.arguments is not masked_call.arguments
        }
        answer = masked.raw or masked.text
        values = []
        for value in origins.values:
            if value.call_id is None and value.span:
                is_shown = answer[slice(*value.span)] == value.text
            else:
                is_shown = value.call_id not in shown or value.text in shown[value.call_id]
            if not is_shown:
                value = value.model_copy(update={"text": MASK * len(value.text), "origins": (), "near_miss": None})
            values.append(self._with_names_masked(value))
        return origins if tuple(values) == origins.values else _updated(origins, values=tuple(values))

    def _with_names_masked(self, value: TracedValue) -> TracedValue:
        """Mask the keys that a value quotes from the arguments and from tool results."""

        def place(origin: Origin) -> Origin:
            tool = origin.tool and self._mask(origin.tool, _NAME)
            return _updated(origin, tool=tool, field=origin.field and self._mask(origin.field, ""))

        def field(name: str) -> str:
            tool, _, path = name.partition(":")
            return f"{self._mask(tool, _NAME)}:{self._mask(path, '')}"

        return _updated(
            value,
            argument=value.argument and self._mask(value.argument, ""),
            path=value.path and self._mask(value.path, ""),
            from_tools=tuple(self._mask(tool, _NAME) for tool in value.from_tools),
            from_fields=tuple(map(field, value.from_fields)),
            origins=tuple(map(place, value.origins)),
            near_miss=value.near_miss and _updated(value.near_miss, origin=place(value.near_miss.origin)),
        )


def _all_texts(arguments: Any) -> str:
    """Arguments as one text in which each key, string and number stands as it is."""
    return "\0".join([json.dumps(arguments), *(text for text, _ in labelled_texts(arguments))])


def _rewritten(record: R, rewrite: Rewrite) -> R:
    """`record` with `rewrite` applied to its texts, but for its signals, origins, messages and tools."""
    changes: dict[str, Any] = {}
    for name, value in vars(record).items():
        if not value or name in _OWN_FIELDS or isinstance(value, Signals | Origins):
            continue
        if isinstance(value, Record):
            changes[name] = _rewritten(value, rewrite)
        elif isinstance(value, str | dict):
            changes[name] = rewrite_json(value, rewrite, _NAME if name in _NAME_FIELDS else "")
        elif isinstance(value, tuple) and isinstance(value[0], Record) and not isinstance(value[0], Message | Tool):
            items = tuple(_rewritten(item, rewrite) for item in value)
            if any(new is not old for new, old in zip(items, value, strict=True)):
                changes[name] = items
    return _updated(record, **changes)


def _updated(record: R, **fields: Any) -> R:
    """A copy of `record` with these fields, or `record` itself when it has them already."""
    changes = {name: value for name, value in fields.items() if value is not getattr(record, name)}
    return record.model_copy(update=changes) if changes else record


def _texts_of(record: Record) -> list[tuple[str, str]]:
    """The texts that `_rewritten` visits, each with its label."""
    texts = []

    def note(text: str, label: str) -> str:
        texts.append((text, label))
        return text

    _rewritten(record, note)
    return texts


def _repeating_parts(record: Record) -> tuple[Message | Tool, ...]:
    request = record.request if isinstance(record, Evidence) else record
    return (*request.messages, *request.tools) if isinstance(request, Request) else ()


def _strong_spellings(secrets: Iterable[str]) -> set[str]:
    return {spelling for secret in secrets if is_strong(secret) for spelling in _spellings(secret)}


def _spellings(secret: str) -> set[str]:
    """The ways in which the same secret is written: plain, JSON-escaped, and a number without its gaps."""
    spellings = {secret, json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    if re.fullmatch(r"\d(?:[ -]?\d){8,18}", secret):
        spellings.add(re.sub(r"\D", "", secret))
    return {piece for spelling in spellings for piece in _pieces(storable(spelling))}


def _pieces(secret: str) -> Iterator[str]:
    """A long secret in pieces of 64 to 127 characters, which bounds how far a search must look ahead."""
    starts = range(0, max(1, len(secret) - 63), 64)
    for start in starts:
        yield secret[start:] if start == starts[-1] else secret[start : start + 64]


def _search_for(secrets: Iterable[str]) -> AhoCorasick:
    # The default automaton is slower to build, and most are used once.
    return AhoCorasick(secrets, MatchKind.LeftmostLongest, implementation=Implementation.ContiguousNFA)
