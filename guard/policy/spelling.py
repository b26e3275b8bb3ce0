"""The second half of an error about a name: what was probably meant."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(get_close_matches(word.lower(), list(known), n=1, cutoff=cutoff)), None)


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    match = nearest(word, known)
    return f"Did you mean '{match}'?" if match else f"Use one of: {', '.join(known)}."
