"""Text as comparable words, so that spelling an answer another way does not make it wrong."""

import re
import unicodedata

Words = tuple[str, ...]

FUNCTION_WORDS = (
    "of in on at to for by with from as and or is are was were be been it its that this he she his her they their "
    "who what which when where has have had do does did i you we us about around approximately"
)

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth fifteenth "
    "sixteenth seventeenth eighteenth nineteenth twentieth"
)
_MONTHS = "january february march april may june july august september october november december"
_NUMBERS = {word: n for n, word in enumerate(_UNITS.split())} | {w: 10 * n for n, w in enumerate(_TENS.split(), 2)}
_RANKS = {word: n for n, word in enumerate(_ORDINALS.split(), 1)}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS.split())})[ -](?:{'|'.join(_UNITS.split()[1:10])})|{'|'.join(_NUMBERS)})\b"
_BELOW_1000 = rf"(?:(?:{_BELOW_100}|a) hundred\b(?:(?: and)? {_BELOW_100})?|{_BELOW_100})"
_SPELLED = re.compile(rf"\b(?:{_BELOW_1000}|a) thousand\b(?:(?: and)? {_BELOW_1000})?|\b{_BELOW_1000}")

MONTHS = tuple(_MONTHS.split())
_SAME = {month[:3]: month for month in MONTHS} | {word: str(rank) for word, rank in _RANKS.items()}
_SAME |= {"sept": "september", "saint": "st", "mount": "mt", "doctor": "dr", "junior": "jr", "grey": "gray"}
_SAME |= {"men": "man", "women": "woman", "children": "child", "feet": "foot", "teeth": "tooth", "mice": "mouse"}
_SAME |= {"ii": "2", "iii": "3", "iv": "4", "vi": "6", "vii": "7", "viii": "8", "geese": "goose", "km": "kilometer"}
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i", "−": "-", "’": "'"})
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?:(?<![^\s(=:$])-)?\d+(?:\.\d+)*|[{UNSPACED}]|[^\W\d_{UNSPACED}]+(?:\+\+|#)?")


def with_digits(text: str) -> str:
    """Lower-case text with numbers in digits and no thousands separators: "twenty-one" is 21."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.casefold().translate(_LETTERS))
    text = _SPELLED.sub(lambda found: str(_value(found[0])), text)
    scaled = rf"(?<![\d.])(\d{{1,9}}(?:\.\d+)?) ({'|'.join(_SCALES)})\b"
    return re.sub(scaled, lambda found: str(round(float(found[1]) * _SCALES[found[2]])), text)


def _value(spelled: str) -> int:
    total = current = 0
    for word in re.split("[ -]", spelled):
        if word == "thousand":
            total, current = max(current, 1) * 1000, 0
        else:
            current = max(current, 1) * 100 if word == "hundred" else current + _NUMBERS.get(word, 0)
    return total + current


def words(text: str) -> Words:
    """Lower-case words without accents, articles or plural endings, with numbers and dates in one form."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    # Here "one" counts nothing.
    text = re.sub(r"(?i)\bone of\b(?! (?:them|\d))|(?<=\bno )one\b|\bone(?= (?:who|that|which)\b)", "such", text)
    text = with_digits(text).replace("&", " and ").replace("%", " percent ").replace("per cent", "percent")
    text = re.sub(r"\b(?:[a-z]\.){2,}", lambda found: found[0].replace(".", "") + " ", text)
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|'s\b|(?<=[a-z])'(?=[a-z])|(?<=\d)\.0+\b(?!\.\d)", "", text)
    text = re.sub(r"\b(\d{4})-(0[1-9]|1[0-2])-0?(\d\d?)\b", lambda d: f"{MONTHS[int(d[2]) - 1]} {d[3]} {d[1]}", text)
    found = " ".join(_stem(_SAME.get(word, word)) for word in _WORD.findall(text) if word not in ("a", "an", "the"))
    return tuple(re.sub(rf"\b0?(\d\d?) (?:of )?({'|'.join(MONTHS)})\b", r"\2 \1", found).split())


def _stem(word: str) -> str:
    """One form for singular and plural, and for British and American endings. It need not be a word."""
    if len(word) <= 3 or word in MONTHS or not word.isalpha():
        return word
    word = re.sub(r"(?<=..)ies$", "y", word)
    word = re.sub(r"(?<=ch|sh|ss|.x|.o)es$|(?<!s)s$", "", word)
    for ending, same in (("ie", "y"), ("our", "or"), ("tre", "ter"), ("oe", "o"), ("che", "ch")):
        if word.endswith(ending) and len(word) > (4 if ending == "our" else 3):
            return word.removesuffix(ending) + same
    return word


def find(text: Words, part: Words) -> list[int]:
    """Each index at which `part` starts in `text`."""
    return [start for start in range(len(text)) if text[start : start + len(part)] == part] if part else []
