"""Finding dates and times of day."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cache

from babel.dates import get_month_names

from guard.enforcement.origins.value import Value

LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pl", "pt", "ru", "sv")
LEAP_YEAR = 2000

_START = r"(?<!\w)(?<!\w[-./:])(?<![0-9],(?=[0-9]{3}\b))"
_END = r"(?!\w|[-./:]\w|,[0-9]{3}\b)"
_GAP = r"(?:[ \xa0]|\ ?\n[ ]{2,12})"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|er|º)?"
_YEAR = r"(?P<year>(?:1[6-9]|2[01])[0-9]{2})"
_NAME = r"(?P<name>[^\W\d_]{3,12}+)"
_THEN_YEAR = rf"(?:(?:\.?,?{_GAP}(?:del?\ )?|-){_YEAR})?"
_DATES = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        rf"""(?=[0-9]){_START}(?P<year>[0-9]{{4}})(?P<mark>[-/.])(?P<month>[0-9]{{1,2}})(?P=mark)(?P<day>[0-9]{{1,2}})
            (?:(?=t[0-9]{{2}}:)|{_END})""",
        rf"(?=[0-9]){_START}(?P<first>[0-9]{{1,2}})(?P<mark>[-/.])(?P<second>[0-9]{{1,2}})(?P=mark){_YEAR}{_END}",
        rf"(?=[0-9]){_START}(?:{_YEAR}\x02\ ?)?(?P<month>[0-9]{{1,2}})\x03\ ?(?P<day>[0-9]{{1,2}})\x04",
        # In `2 March 14` and `March 14 April 2`, the name goes with the number that follows it.
        rf"\b{_NAME}\.?{_GAP}(?:the\ )?{_DAY}{_THEN_YEAR}(?:(?=-[0-9]{{1,2}}\b)|{_END})(?!\ ?[ap]\.?m\b|%)",
        rf"(?=[0-9]){_START}{_DAY}(?:\.?{_GAP}(?:of\ |de\ )?|-){_NAME}{_THEN_YEAR}{_END}",
        rf"\b{_NAME}\.?,?{_GAP}(?:of\ |de\ )?{_YEAR}{_END}",
    )
]
_TIME = re.compile(
    r"""(?=[0-9])(?:(?<=[0-9\0]t)|(?<!\w)(?<![0-9][.,:])(?:(?<![^\W\d]-)|(?<=[ap]m-)))
    (?P<hour>[0-9]{1,2}) (?::(?P<minute>[0-5][0-9]) (?::(?P<second>[0-5][0-9])(?:\.[0-9]{1,9})?)?)?
    (?:[ \xa0]?(?P<half>[ap])(?:m|\.m\.))?
    (?P<zone>z|\ utc(?![+-])|\+[0-9]{2}:?[0-9]{2}|(?(second)(?:-|\ [+-])[0-9]{2}:?[0-9]{2}|(?!)))?
    (?!\w|[.:][0-9])""",
    re.VERBOSE,
)


def calendar_day(value: Value) -> date | None:
    """The day that a value names, in a leap year if it names no year. None unless it is a date with a known day."""
    if value.kind != "date" or not value.key.startswith("--"):
        return None
    return date(int(value.detail or LEAP_YEAR), int(value.key[2:4]), int(value.key[5:]))


def day_key(day: date) -> str:
    """The key of a day of the year."""
    return f"--{day.month:02}-{day.day:02}"


def dates(text: str, shape: str) -> Iterator[Value]:
    """The dates in `text`, whose outline is `shape`. No two overlap."""
    taken = bytearray(len(shape))
    for pattern in _DATES:
        match = pattern.search(shape)
        while match:
            start, end = match.span()
            value = None if 1 in taken[start:end] else _date(match, text)
            if value:
                taken[start:end] = b"\1" * (end - start)
                yield value
            match = pattern.search(shape, end if value else start + 1)


def times(text: str, shape: str) -> Iterator[Value]:
    """The times of day in `text`, whose outline is `shape`, to the second."""
    for match in _TIME.finditer(shape):
        hour = int(match["hour"])
        if match["half"] and 1 <= hour <= 12:
            hour = hour % 12 + (12 if match["half"] == "p" else 0)
        elif not match["minute"] or hour > 23:
            continue
        zone = (match["zone"] or "").replace(":", "").strip()
        key = f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}"
        start = match.start() - (shape[match.start() - 1 : match.start()] == "t")
        yield Value("time", start, match.end(), key, "+0000" if zone in ("z", "utc") else zone)


@cache
def _months() -> dict[str, int]:
    """Abbreviations are English only: those of other languages are English words, such as `set`, `out` and `ago`."""
    tables = [get_month_names("abbreviated", locale="en")]
    for language in LANGUAGES:
        tables += get_month_names("wide", "format", language), get_month_names("wide", "stand-alone", language)
    return {"sept": 9} | {name.lower(): number for table in tables for number, name in table.items()}


def _date(match: re.Match[str], text: str) -> Value | None:
    parts = match.groupdict()
    year = parts["year"] or ""
    if "name" in parts:
        month = _months().get(parts["name"])
        is_verb = text[slice(*match.span("name"))] == "may" and not year and match.end() == match.end("name")
        if month is None or is_verb:
            return None
        if "day" not in parts:
            return Value("date", *match.span(), f"{year}-{month:02}")
        day = int(parts["day"])
    elif "first" in parts:
        day, month = int(parts["first"]), int(parts["second"])
        if month > 12:
            day, month = month, day
        elif day <= 12 and day != month and parts["mark"] != ".":
            # Nothing says whether 03/04/2026 is in March or in April, so it matches only itself.
            return Value("date", *match.span(), f"{day:02}/{month:02}/{year}")
    else:
        day, month = int(parts["day"]), int(parts["month"])
    try:
        return Value("date", *match.span(), day_key(date(int(year or LEAP_YEAR), month, day)), year)
    except ValueError:
        return None
