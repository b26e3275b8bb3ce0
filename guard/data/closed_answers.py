"""The number or option that an answer settles on."""

import re
from collections.abc import Sequence
from fractions import Fraction
from string import ascii_uppercase

from guard.data.matching import yes_or_no
from guard.data.words import find, with_digits, words

_NUMBER = r"(?:(?<![\w)])-\$?)?(?:\d{1,30}(?:\.\d{1,30})?|(?<![\w.])\.\d{1,30})(?:/[1-9]\d{0,30})?"
_CONCLUSION = re.compile(r"(?:answer|option|choice)(?: is\b|\s*:)[\s:*]*|####|\\boxed\{", re.IGNORECASE)


def final_number(text: str) -> Fraction | None:
    """The number announced as the answer, or else the last one. Numbers in digits go before those in words."""
    *reasoning, conclusion = _CONCLUSION.split(text)
    if reasoning:
        # "The answer is 9 * 2 = 18" announces 18.
        sentence = re.split(r"\.\s|\n", conclusion.strip())[0]
        announced = _numbers(sentence.rpartition("=")[2])
        if announced:
            return announced[0]
    found = _numbers(text)
    return found[-1] if found else None


def _numbers(text: str) -> list[Fraction]:
    if re.search(r"\d", text):
        # Beside digits, "one" and "two" are prose: "18 dollars in one day".
        text = re.sub(r"\b(?!(?:thousand|million|billion)\b)[^\W\d]+", "x", text)
    parts = (number.replace("$", "").partition("/") for number in re.findall(_NUMBER, with_digits(text)))
    return [Fraction(top) / int(bottom or 1) for top, _, bottom in parts]


def chosen_option(text: str, choices: Sequence[str]) -> str | None:
    """The option that the answer picks by letter or by its words; None if it picks none, or lists several."""
    text = _CONCLUSION.split(text)[-1].strip() or text
    by_letter = dict(zip(ascii_uppercase, choices, strict=False))
    marked = re.findall(r"\(([A-Z])\)|^\W*([A-Z])(?:[.):*]|$)|\b[Oo]ption ([A-Z])\b", text, re.MULTILINE)
    letters = {letter for groups in marked for letter in groups if letter in by_letter}
    if letters:
        return by_letter[letters.pop()] if len(letters) == 1 else None
    if {choice.casefold() for choice in choices} == {"yes", "no"}:
        return next((choice for choice in choices if choice.casefold() == yes_or_no(text)), None)
    said = words(text)
    mentions = sorted((start, -len(words(choice)), choice) for choice in choices for start in find(said, words(choice)))
    if not mentions:
        return None
    spans = {(start, start - minus_length) for start, minus_length, _ in mentions}

    def is_whole(start: int, end: int) -> bool:
        """Whether these words are no part of a longer option that is named there."""
        return not any(first <= start and end <= last for first, last in spans - {(start, end)})

    whole = [(start, choice) for start, minus_length, choice in mentions if is_whole(start, start - minus_length)]
    # A bare option, or an opening one, is the answer. Otherwise the last is: "not True and False is False".
    opens = words(re.split(r"[.,;:\n]\s", text + " ")[0]) == words(mentions[0][2])
    start, choice = whole[0 if opens else -1]
    if "not" in said[max(start - 2, 0) : start] and not opens:
        others = [other for other in choices if other != choice]
        return others[0] if len(others) == 1 else None
    return choice
