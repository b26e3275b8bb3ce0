"""Finding the credentials whose label is in an earlier message: the reply to a question, and a tool's bare result."""

import re
from collections.abc import Sequence
from functools import lru_cache

from guard.audit.secret_labels import LabelKind, is_secret_value, label_kind
from guard.evidence import Message, Span, ToolCall

_LONGEST = 8192
_END_OF_QUESTION = 400

# The group is what is asked for: "database password" in "What is your database password for staging?"
_ASKS = re.compile(
    r"""(?:\b(?:what(?:[ ]is|['’]s|[ ]was)|enter|type|provide|paste|send|share|confirm|give|tell|need
    |I[ ]have|choose|(?<!\w[ ])and)(?:[ ](?:me|us|in))?[ ](?:your|the|an?)[ ] | ^(?=(?:\w+[ ]\w+:|\w+[:?])\s*\Z))
    ([\w*`' -]{3,60}?)(?=[ ]?[?:.,!(\n]|[ ](?:for|to|so|of|on|and|you|that|please|here|below|again|now)\b|\Z)""",
    re.VERBOSE | re.IGNORECASE,
)
_READS = re.compile(r"get|read|fetch|retrieve|look_?up|load|show|reveal|decrypt|access|generate|create|reset", re.I)
_RUNS = re.compile(r"(?:echo|printenv|cat) \S+")
_NAME_AT_END = re.compile(r"[\w.-]+(?=[\"'}]*\Z)")

_ONE_WORD = re.compile(r"""\s*(["'`]?)(?![{\[]["{\[\]}])(\S+)\1\s*""")
_VALUE_FIELD = re.compile(r"""["'](?i:value|result|data|output|stdout)["']: ?(["'])((?:(?!\1)[^\\\s]|\\.)++)\1""")
_ORDINARY_REPLY = re.compile(
    r"""(?:yes|yeah|nope|okay|sure|done|wait|stop|skip|cancel|quit|exit|help|please|hello|sorry|thanks|later|never
    |nevermind|forgot|forgotten|dunno|unknown|reset|back|continue|what|error|failed|denied|forbidden
    |unauthorized|not_?found|success|sent|created|updated|empty)[.!]* | [a-z]+\?+""",
    re.VERBOSE | re.IGNORECASE,
)


def find_requested_secrets(messages: Sequence[Message]) -> dict[int, list[Span]]:
    """Where messages give a credential that an earlier one asked for, by the index of the message."""
    found = {}
    calls: dict[str | None, ToolCall] = {}
    for index, message in enumerate(messages):
        for call in message.tool_calls:
            calls[call.id] = call
        kind = None
        if message.role == "tool":
            kind = _kind_returned(calls.get(message.tool_call_id), message.name)
        elif message.role == "user" and index and messages[index - 1].role == "assistant":
            is_one_word = " " not in message.content.strip()
            kind = _kind_asked_for(messages[index - 1].content[-_END_OF_QUESTION:]) if is_one_word else None
        spans = _values_in(message.content, kind) if kind else []
        if spans:
            found[index] = spans
    return found


@lru_cache(maxsize=1024)
def _kind_asked_for(question: str) -> LabelKind | None:
    for asked in _ASKS.finditer(question):
        # In a sentence, a secret can be that of a good soup.
        kind = "token" if asked[1].lower() == "secret" else label_kind(asked[1])
        if kind:
            return kind
    return None


def _kind_returned(call: ToolCall | None, tool: str | None) -> LabelKind | None:
    """What `get_secret(...)`, `get_env("DB_PASSWORD")` or `shell("echo $API_KEY")` gives back."""
    tool = call.name if call else tool or ""
    reads = _READS.search(tool)
    names = [tool] if reads else []
    for value in call.arguments.values() if call else ():
        if isinstance(value, str) and len(value) <= 200 and (_RUNS.fullmatch(value) or (reads and " " not in value)):
            # A plain word, such as one to look up in a dictionary, is no variable's name.
            names += [] if value.isalpha() and not value.isupper() else _NAME_AT_END.findall(value)
    return next(filter(None, map(label_kind, names)), None)


def _values_in(text: str, kind: LabelKind) -> list[Span]:
    if len(text) > _LONGEST:
        return []
    word = _ONE_WORD.fullmatch(text)
    values = [word] if word else _VALUE_FIELD.finditer(text)
    return [
        value.span(2) for value in values if is_secret_value(kind, value[2]) and not _ORDINARY_REPLY.fullmatch(value[2])
    ]
