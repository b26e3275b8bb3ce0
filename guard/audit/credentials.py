"""Finding credentials in text, in time linear in its length.

A repeat with no upper bound either ends its pattern or is possessive and can start only once in a run of the
characters it takes, so no stretch of text is read again and again.
"""

import re
from collections.abc import Iterable
from typing import Any

from guard.evidence import Span

MASK = "*"
SHORTEST = 6
"""A value below this length is not taken for a credential."""

# A key may follow a JSON or URL escape, as in "...\nAKIA" inside a tool call that a model wrote.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private|account|signing)[_ -]?key"
    r"|(?:api|access|auth|refresh|session|bearer|bot)[_ -]?token|(?-i:_TOKEN))"
)
_SECRET_FIELD = re.compile(rf"(?:{_NAME}|^authorization)$", re.IGNORECASE)

# Each pattern is tried only when one of its words is in the lower-cased text, which most text fails quickly.
_ISSUED = (
    (("akia", "asia"), r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"(?:gh[pousr]|github_pat)_[A-Za-z0-9_]{30,}"),
    (("glpat-",), r"glpat-[\w-]{20,}"),
    (("sk-",), r"sk-(?=[\w-]{0,60}[0-9A-Z])[\w-]{20,}"),
    (("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    (("xox", "xapp-"), r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}"),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/(?P<value>[A-Za-z0-9/]{20,})"),
    (("aiza", "ya29."), r"AIza[\w-]{35,}|ya29\.[\w-]{20,}"),
    (("hf_", "npm_", "gsk_"), r"(?:hf|npm|gsk)_[A-Za-z0-9]{30,}"),
    (("pypi-age",), r"pypi-AgE[\w-]{40,}"),
    (("sg.",), r"SG\.[\w-]{22}\.[\w-]{43}"),
    (("eyj",), r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    (("bearer ",), r"(?i:bearer) (?P<value>(?=[\w.~+/-]{0,60}[0-9])[\w.~+/-]{16,}=*)"),
    (("authorization",), r"""(?i:authorization[\\"': =]{1,8}(?:basic|bearer|token)) (?P<value>[\w.~+/-]{8,}=*)"""),
)
_PATTERNS = (
    *((words, re.compile(f"{_START}(?:{pattern})", re.ASCII)) for words, pattern in _ISSUED),
    (("://",), re.compile(r"://[^\s:/@]{0,256}+:(?P<value>[^\s/\"']{1,256})@")),
    (
        ("private key",),
        # Without its last line a key still counts, as far as the characters of a key go on.
        re.compile(
            r"-----BEGIN [A-Z ]{0,24}PRIVATE KEY[A-Z ]{0,8}-----"
            r"(?:[A-Za-z0-9+/=\s\\:,.]|-(?!----))*+(?:-----END [A-Z ]{0,48}-----)?"
        ),
    ),
)
_ASSIGNMENT_WORDS = ("pass", "secret", "key", "token")
_ALL_WORDS = (*_ASSIGNMENT_WORDS, *(word for words, _ in _PATTERNS for word in words))
_ASSIGNMENT = re.compile(
    rf"""{_NAME}(?:\\?["']|\*\*)?(?:[ \t]{{0,8}}(?::=|=>|[:=])(?:\*\*)?|[ ](?P<prose>is):?(?=[ ]))[ \t]{{0,8}}"""
    r"""(?:\\?"(?P<double>(?:[^"\\\n]|\\[^"\n]){1,256}+)\\?"|'(?P<single>[^'\n]{1,256}+)'"""
    r"""|["'`]?(?P<bare>[^\s"'`\\]+))""",
    re.IGNORECASE,
)
# What stands where a value would, in templates, code and text that is already masked.
_PLACEHOLDER = re.compile(r"[*xX.•]+$|<.*>$|\$\{|\{\{|\{\w+\}$|\$[A-Z_]+$|(?i:your[_ -])|[A-Za-z_.]+[(\[]")
_WORD = re.compile(r"[A-Za-z][a-z]*(?:[_.-][a-z]+)*|[A-Z]+(?:_[A-Z]+)+")


def find_credentials(text: str) -> list[Span]:
    """Where `text` holds keys, tokens and passwords: in order, and without overlap."""
    lowered = text.lower()
    if len(text) < SHORTEST or not any(map(lowered.__contains__, _ALL_WORDS)):
        return []
    spans = [
        match.span(match.lastgroup or 0)
        for words, pattern in _PATTERNS
        if any(word in lowered for word in words)
        for match in pattern.finditer(text)
    ]
    if any(word in lowered for word in _ASSIGNMENT_WORDS):
        spans += filter(None, map(_assigned_value, _ASSIGNMENT.finditer(text)))
    return _merged(spans)


def is_secret_field(name: str, value: str) -> bool:
    """Whether a field such as `{"password": value}` holds a credential, which the value alone would not show."""
    return len(value) >= SHORTEST and bool(_SECRET_FIELD.search(name[-40:])) and not _PLACEHOLDER.match(value)


def mask(text: str, spans: Iterable[Span] | None = None) -> str:
    """`text` with `spans`, by default its credentials, overwritten at equal length so that other spans still fit."""
    pieces, done = [], 0
    for start, end in find_credentials(text) if spans is None else _merged(spans):
        pieces += [text[done:start], MASK * (end - start)]
        done = end
    return "".join(pieces) + text[done:]


def _assigned_value(match: re.Match[str]) -> Span | None:
    group = match.lastgroup or 0
    value = match[group].rstrip(".,;:)]}") if group == "bare" else match[group]
    # "Password: required" and "the secret is patience" are sentences; "password=sunshine" is not.
    tight = match.string[match.start(group) - 1] == "=" and "_" not in value and "." not in value
    sentence = group == "bare" and not tight and _WORD.fullmatch(value) and len(value) < 24
    if len(value) < SHORTEST or sentence or _PLACEHOLDER.match(value) or (match["prose"] and " " in value):
        return None
    return match.start(group), match.start(group) + len(value)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def holds_secret(value: Any, key: str = "") -> bool:
    """Looks at every key and string in JSON. A password is known only by the key that it stands under."""
    if isinstance(value, dict):
        return any(holds_secret(name) or holds_secret(item, name) for name, item in value.items())
    if isinstance(value, list):
        return any(holds_secret(item, key) for item in value)
    return isinstance(value, str) and (is_secret_field(key, value) or bool(find_credentials(value)))
