"""Finding numbers and identifiers. Each is a whole run of characters, so `12` is never found in `112` or `A-12`."""

import re
from collections.abc import Iterator
from decimal import Context, Decimal

from guard.enforcement.origins.letters import lower_case
from guard.enforcement.origins.value import Value

MAX_NUMBER_LENGTH = 100
CURRENCY = r"(?:[$€£¥₹₩₽]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud)"

_EXACT = Context(prec=5000)
_UNITS = (
    r"(?:st|nd|rd|th|[kmc]m|[km]?g|lbs?|oz|ml|[kmgt]b|ms|min|"
    r"(?:second|minute|hour|hr|day|night|week|month|mo|year|yr|star|person|user|item|unit|digit)s?)"
)
_SCALES = {"thousand": 3, "million": 6, "billion": 9}
_RUN = re.compile(
    r"""(?<!\w)(?:
      (?P<iban>[a-z]{2}[0-9]{2}[ \xa0][a-z0-9]{4}(?:[ \xa0](?=[a-z]{0,3}[0-9])[a-z0-9]{4}){2,6}
        (?:[ \xa0][0-9]{1,3})?(?!\w))
    | (?P<card>[0-9]{4}(?:[ \xa0][0-9]{4}){3}(?![\w]|[.,][0-9]))
    | (?P<phone>\+[0-9](?:[ \xa0-]?\(?[0-9]\)?){7,14}+(?!\w|[.,][0-9])|\([0-9]{3}\)\ ?[0-9]{3}-[0-9]{4}(?!\w))
    | (?P<spaced>[1-9][0-9]{0,2}(?:
          (?:\xa0[0-9]{3}){1,6}(?:[.,][0-9]++)?
        | (?:\ [0-9]{3}){1,6}(?:,[0-9]{1,2}|(?=\ ?€))
        | (?=\ 0)(?:\ [0-9]{3}){1,6}
      )(?!\w))
    | [^\W\d]++(?![\w]|[-./+@]\w)
    | (?P<run>\w++(?:(?:[-./+@]|(?<=[0-9])[,':](?=[0-9]))\w++)*+)
    )""",
    re.VERBOSE,
)
_WITH_UNIT = re.compile(rf"{CURRENCY}?(?P<digits>[0-9][0-9.,']*+)(?:{CURRENCY}|[-/]?{_UNITS})?")
_RANGE = re.compile(r"([1-9][0-9]{0,2})-([1-9][0-9]{0,2})")
_EXPONENT = re.compile(r"[0-9]+(?:\.[0-9]+e[-+]?|e[-+])[0-9]{1,3}")
_DECIMAL_POINT = re.compile(
    r"(?:0|[1-9][0-9]*|[1-9][0-9]{0,2}(?:[,' \xa0][0-9]{3})+|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})(?:\.[0-9]+)?"
)
_DECIMAL_COMMA = re.compile(r"(?:0|[1-9][0-9]*|[1-9][0-9]{0,2}(?:[. \xa0][0-9]{3})+)(?:,[0-9]+)?")
_USES_DECIMAL_COMMA = re.compile(r",(?:(?<=[0-9]\.[0-9]{3},)[0-9]{2}\b|(?<=[0-9],)[0-9]{2}[ \xa0]?€)")
_MINUS = re.compile(rf"(?<![\w%)-])-(?:{CURRENCY}[ \xa0]?)?\Z|(?<=usd|eur|gbp|chf)-\Z")
_SCALE = re.compile(rf"[ \xa0]({'|'.join(_SCALES)})\b")
_EURO = re.compile(r"[ \xa0]?(?:€|eur)")
_DIGIT = re.compile(r"\d")
_COMMA_FREE = re.compile(r"[^,]+")
_SPACING = re.compile(r"[ \xa0()-]")
_DASH = re.compile("[‐‑‒–−]")


def number_key(number: Decimal) -> str:
    """The spelling that all formats of a number share: no exponent, no grouping and no trailing zeros."""
    return format(number.normalize(_EXACT), "f") if number else "0"


def numbers_and_identifiers(text: str, shape: str) -> Iterator[Value]:
    """The runs of `text` that hold a digit. `shape` is its outline."""
    decimal_comma = bool(_USES_DECIMAL_COMMA.search(shape))
    for match in _RUN.finditer(shape):
        start, end = match.span()
        if match.lastgroup in ("iban", "card", "phone"):
            compact = _SPACING.sub("", match[0])
            key = f"{compact[:3]}-{compact[3:6]}-{compact[6:]}" if match[0][0] == "(" else compact
            yield Value("identifier", start, end, key)
        elif match.lastgroup and _DIGIT.search(match[0]):
            yield from _run(text, shape, start, end, decimal_comma)


def _run(text: str, shape: str, start: int, end: int, decimal_comma: bool) -> Iterator[Value]:
    run = shape[start:end]
    before = shape[max(start - 2, 0) : start]
    in_list = "," in run and (before.endswith("[") or re.fullmatch(r"\w,", before))
    number = None if in_list or len(run) > MAX_NUMBER_LENGTH else _number(text, shape, start, end, decimal_comma)
    if number:
        yield number
        return
    bounds = _RANGE.fullmatch(run)
    if bounds and int(bounds[1]) < int(bounds[2]) and not before.endswith("-"):
        for side in (1, 2):
            yield Value("number", start + bounds.start(side), start + bounds.end(side), bounds[side])
    elif "," in run:
        for item in _COMMA_FREE.finditer(shape, start, end):
            yield from _run(text, shape, *item.span(), decimal_comma)
    else:
        yield Value("identifier", start, end, _DASH.sub("-", lower_case(text[start:end])))


def _number(text: str, shape: str, start: int, end: int, decimal_comma: bool) -> Value | None:
    digits = shape[start:end]
    with_unit = _WITH_UNIT.fullmatch(digits)
    if with_unit:
        digits = with_unit["digits"]
    if digits.isdecimal() and re.fullmatch(r"[^\w.)]?\.", shape[max(start - 2, 0) : start]):
        digits = "0." + digits
        start -= 1
    plain = digits if _EXPONENT.fullmatch(digits) else _without_grouping(digits, shape, start, end, decimal_comma)
    if plain is None:
        return None
    number = Decimal(plain)
    scale = _SCALE.match(shape, end)
    if scale:
        number = number.scaleb(_SCALES[scale[1]], _EXACT)
        end = scale.end()
    minus = _MINUS.search(shape, max(start - 5, 0), start)
    # The outline no longer shows a date or a time, but in `March 14-16` the dash is no minus.
    if minus and not text[minus.start() - 1 : minus.start()].isdigit():
        return Value("number", minus.start(), end, number_key(number.copy_negate()))
    return Value("number", start, end, number_key(number))


def _without_grouping(digits: str, shape: str, start: int, end: int, decimal_comma: bool) -> str | None:
    """`digits` as Python writes a number. `1,234` and `1.234` are read as in English unless the text says otherwise."""
    with_point = _DECIMAL_POINT.fullmatch(digits)
    with_comma = _DECIMAL_COMMA.fullmatch(digits)
    if with_point and with_comma:
        before, after = shape[start - 1 : start], shape[end : end + 1]
        is_whole_field = before in ("", "\0", "-") and after in ("", "\0")
        is_continental = decimal_comma or ("." in digits and _EURO.match(shape, end))
        if is_continental and not is_whole_field and before not in ("$", "£"):
            with_point = None
    if with_point:
        return re.sub(r"[^0-9.]", "", digits)
    return re.sub(r"[^0-9,]", "", digits).replace(",", ".") if with_comma else None
