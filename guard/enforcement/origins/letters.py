"""Which characters count as the same, and where a word ends. Both mappings keep the length of the text."""

import re
import unicodedata
from functools import lru_cache

UNSPACED = "\x01"
"""In an outline: a letter of a script that puts no space around a value, such as Chinese or Thai."""

_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
_DATE_MARKS = dict(zip("年月日년월일", "\x02\x03\x04" * 2, strict=True))
_LOOK_ALIKES = {"-": "‐‑‒–−﹣－", ".": "．․·٫", ",": "٬", "'": "’", "\xa0": "\u202f\u2009"}
_PUNCTUATION = {other: mark for mark, others in _LOOK_ALIKES.items() for other in others}


def lower_case(text: str) -> str:
    """`text` in lower case. A look-alike, such as the Kelvin sign, does not become the letter that it resembles."""
    if text.isascii():
        return text.lower()
    ascii_lowered = text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")
    return _NOT_ASCII.sub(lambda match: _lower_letter(match[0]), ascii_lowered)


def outline(lowered: str) -> str:
    """`lowered` as patterns should see it, so that `\\w` matches just what continues a word.

    Accents and invisible characters become a letter, unspaced scripts become control characters, and dashes `-`.
    """
    return lowered if lowered.isascii() else _NOT_ASCII.sub(lambda match: _outline_letter(match[0]), lowered)


@lru_cache(maxsize=8192)
def _lower_letter(letter: str) -> str:
    lower = letter.lower()
    return lower if len(lower) == 1 and lower.upper() == letter else letter


@lru_cache(maxsize=8192)
def _outline_letter(letter: str) -> str:
    if letter in _DATE_MARKS:
        return _DATE_MARKS[letter]
    if unicodedata.name(letter, "").startswith(_UNSPACED_SCRIPTS):
        return UNSPACED
    if unicodedata.category(letter) in ("Mn", "Mc", "Me", "Cf"):
        return "ǂ"
    return _PUNCTUATION.get(letter, letter)
