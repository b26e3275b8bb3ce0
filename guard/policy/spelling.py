"""The second half of an error about a name: what was probably meant."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

_WORD = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that is most like `word`, if its likeness, from 0 to 1, reaches `cutoff`."""
    matches = get_close_matches(word.lower(), list(known), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or all of them when none is near."""
    known = list(known)
    match = nearest(word, known)
    return f"Did you mean '{match}'?" if match else f"Use one of: {', '.join(known)}."


def is_near_miss(one: str, other: str) -> bool:
    """Whether two names differ only in letter case, separators and the order of their words, or by a slip or two."""
    words = [[word.casefold() for word in _WORD.findall(name)] for name in (one, other)]
    if words[0] and sorted(words[0]) == sorted(words[1]):
        return True
    shorter, longer = sorted(map("".join, words), key=len)
    # A wrong letter, or two that changed places, leaves one letter over in each name.
    allowed = 2 if len(longer) < 10 else 3
    if len(longer) < 3 or len(shorter) < 2 or len(longer) - len(shorter) > allowed:
        return False
    in_common = sum(block.size for block in SequenceMatcher(None, shorter, longer).get_matching_blocks())
    return len(shorter) + len(longer) - 2 * in_common <= allowed
