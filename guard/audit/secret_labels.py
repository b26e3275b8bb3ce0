"""Which names announce a credential, and which values under such a name are one."""

import re
from functools import lru_cache
from typing import Literal

from guard.audit.issued_keys import looks_random

LabelKind = Literal["password", "token", "key"]
"""How much a name says. Any value under a `password` is secret, a `token` can also be a word of a text, and a `key`
is secret only when it looks random."""

SHORTEST = 4
"""A value below this length is not taken for a credential."""

LABEL_STEMS = (
    "pass|pw|psk|secret|key|token|auth|cred|cookie|sess|dockerconfigjson|sig|pin|jwt|bearer"
    r"|_pat\b|kennwort|contraseña|senha|парол|密码|パスワード"
)
"""A pattern that every label contains, in lower case."""

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\d+")
_QUALIFIER = (
    r"(?: (?:value|str|string|text|plain|raw|b|base|hex|new|old|confirm|confirmation|again"
    r"|prod|production|live|dev|test|staging|admin|root|db|v))*"
)
_PASSWORD = re.compile(
    r"(?:pass ?(?:words?|wd|phrase|code|wort)|pwd|pswd|kennwort|contraseña|senha|mot de passe|пароль|密码|パスワード"
    r"|(?:\b|db|pg|ssh|smtp|user|admin|root|require|store|key|bind)(?:pass|pw)|\bpsk|\bpin(?: code)?|secret"
    r"|(?:api|access|secret|private|account|signing|master|encryption|auth|license|subscription|shared) ?key"
    r"|(?:api|access|auth|refresh|session|bearer|bot) ?token|masterauth|client key data|dockerconfigjson)"
    rf"{_QUALIFIER}$"
)
_TOKEN = re.compile(
    r"(?:token|(?:api|access) ?(?:keys|tokens)|secrets|credentials?|\bcreds|\bauth|authorization|\bcookie)"
    rf"{_QUALIFIER}$"
)
_KEY = re.compile(rf"(?:\bkey|sessionid|sessid|jwt|bearer|amz signature|^sig|\w pat){_QUALIFIER}$")
_HARMLESS = re.compile(
    r"\b(?:(?:page|next|continuation|pagination|cursor|sync|eos|bos|pad|unk|sep|cls|mask|special|start|end|stop"
    r"|first|last|per|max|cancellation|image|idempotency|public key) token"
    r"|(?:boarding|first|second|forward|backward|single|day|season|bus|test|tests|low|high|render) pass"
    r"|(?:public|pub|publishable|primary|foreign|partition|sort|cache|idempotency|object|row|dedup|routing) key"
    r"|(?:has|is|use|show|hide|need|needs|forgot|existing|ask) (?:password|secret|token))$"
)

# What stands where a value would, in templates, examples and text that is already masked.
_PLACEHOLDER = re.compile(
    r"""[*xX.•#_\s-]+$ | <.*>$ | \$\{ | \{\{ | \$\( | \{[\w.\[\]()'"]*(?:![rs])?\}$ | \#[0-9a-f]{6}$
    | \$(?:[A-Z_]+|[a-z_]+|env:\w+)$
    | %\w+%$ | %\(\w+\)s | .{0,12}(?:\.\.\.|…|\*{3,})\w{0,4}$ | (?i:(?:your|insert|enter)[_ -] | \[?redacted\]?$)
    | (?i:true|false|null|none|undefined)$ | (?:https?|file)://[^@]*$ | (?:~|\.{1,2}|/[a-z]+)/[\w./-]*$
    | [A-Z]+(?:_[A-Z]+)*_(?:KEY|TOKEN|SECRET|PASSWORD|HERE)$""",
    re.VERBOSE,
)
_WORDS = re.compile(r"[^\W\d_]+(?:[_./ -]{1,2}[^\W\d_]+)*")
# Longer than any common word, and without the ending of a rare one.
_RUN_TOGETHER = re.compile(r"[a-z]{18,64}(?<!ion|ing|ity|ies|ble|ive|ons)(?<!ly|ed|al)")
_DESCRIPTION = re.compile(r"[A-Z]\w* .*\b(?i:password|key|token|secret|required|must|characters)\b")
_ENDS_OF_SENTENCE = re.compile(r"[A-Z].* .* .*[.:?]$")


@lru_cache(maxsize=4096)
def _kind_of(name: str) -> LabelKind | None:
    words = " ".join(_WORD_BREAK.split(name)).lower().split()
    spaced = " ".join(words)
    if _HARMLESS.search(spaced):
        return None
    if _PASSWORD.search(spaced):
        return "password"
    if _TOKEN.search(spaced):
        return "token"
    return "key" if _KEY.search(spaced) else None


def label_kind(name: str) -> LabelKind | None:
    """What a name such as `DB_PASS` or `apiKey` says of its value, or None when it announces no credential."""
    return _kind_of(name[-48:])


def is_words(value: str) -> bool:
    """Whether `value` is made of words alone, as `production`, `self.api_key` and `correct horse` are."""
    return bool(_WORDS.fullmatch(value)) and not looks_random(value)


def is_run_together(value: str) -> bool:
    """Whether `value` is several words without gaps, as `correcthorsebattery` is."""
    return bool(_RUN_TOGETHER.fullmatch(value))


def is_secret_value(kind: LabelKind, value: str) -> bool:
    """Whether a literal `value` under a label of this kind is a credential, and no placeholder or description."""
    head = value[:256]
    if len(value) < SHORTEST or _PLACEHOLDER.match(head):
        return False
    if " " in head and (_DESCRIPTION.match(head) or _ENDS_OF_SENTENCE.match(head)):
        return False
    if kind == "key":
        return len(value) >= 16 and looks_random(head) and not re.search(r"[\s\\\[]|\.[a-z]{2,7}$", head)
    if kind == "token":
        return len(value) >= (12 if is_words(head) else 6) and not re.fullmatch(r"[a-z]+(?:_[a-z]+)+", head)
    return True


def is_strong(secret: str) -> bool:
    """Whether `secret` would not turn up by chance, so that it can be masked where it has no label.

    `production`, `main_db` and `123456` are not strong. `hunter2` and `correcthorsebattery` are.
    """
    if secret.isdigit():
        return len(secret) >= 8
    if not is_words(secret[:256]):
        return len(secret) >= 6
    words = re.split(r"[_./ -]+", secret)
    is_passphrase = len(words) >= 3 and len(secret) >= 20 and "/" not in secret
    has_odd_capitals = len(re.findall(r"[a-z][A-Z]", secret)) >= 2
    return is_passphrase or has_odd_capitals or max(map(len, words)) >= 15
