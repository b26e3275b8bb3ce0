"""Spelling out the characters that a page would hide."""

import json
import re

# What a browser would hide or use to reorder text: a reviewer must see all that the model read and wrote.
# The joiners U+200C and U+200D and single variation selectors stay, since ordinary scripts and emoji need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff"
    "\ud800-\udfff\U000e0000-\U000e01ef]"
)


def visible(text: str) -> str:
    """`text` with each character that a browser would not show spelled out."""
    return _INVISIBLE.sub(_spelled_out, text)


def escaped_in_json(text: str) -> str:
    """JSON with each character that a browser would not show as an escape, so that it still means the same."""
    return _INVISIBLE.sub(lambda match: json.dumps(match[0])[1:-1].replace("\x7f", "\\u007f"), text)


def _spelled_out(match: re.Match[str]) -> str:
    return f"⟨U+{ord(match[0]):04X}⟩"
