"""Whether a free-form answer states a short reference."""

import re
import unicodedata
from collections.abc import Sequence

Words = tuple[str, ...]

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: n for n, word in enumerate(_UNITS.split())} | {w: 10 * n for n, w in enumerate(_TENS.split(), 2)}
_ARTICLES = {"a", "an", "the"}


def words(text: str) -> Words:
    """Lower-case words without accents, articles or plural endings, and numbers as digits."""
    text = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    text = re.sub(r"(?<=\d),(?=\d{3}\b)|(?<=\d)(?:st|nd|rd|th)\b|['’]s\b", "", text)
    found = [str(_NUMBERS.get(w, w)) for w in re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", text) if w not in _ARTICLES]
    return tuple(word.removesuffix("s") if len(word) > 3 else word for word in found)


def _contains(text: Words, part: Words) -> bool:
    return bool(part) and any(text[start : start + len(part)] == part for start in range(len(text)))


def states_reference(text: str, references: Sequence[str], question: str = "") -> bool:
    """Whether any reference appears in `text` as whole words."""
    said, asked = words(text), words(question)
    aliases = [alias for alias in map(words, references) if alias]
    fresh = [alias for alias in aliases if not _contains(asked, alias)]
    return any(_contains(said, alias) for alias in fresh or aliases)
