"""Whether a free-form answer states a short reference."""

import re
from collections.abc import Sequence

from guard.data.words import MONTHS, Words, find, words

_FUNCTION_WORDS = frozenset(
    words(
        "of in on at to for by with from as and or is are was were be been it its that this he she his her they their "
        "who what which when where has have had do does did i you we us about around approximately"
    )
)
_NEGATIONS = frozenset(words("no not never neither nor none isn't aren't wasn't weren't don't doesn't didn't cannot"))
# Beyond this many, aliases are a list of page redirects as in TriviaQA, and too noisy to match in part.
_FEW_ALIASES = 5
_SHARE = 0.75


def states_reference(text: str, references: Sequence[str], question: str = "") -> bool:
    """Whether `text` gives any of the references as its answer to `question`."""
    said, asked = words(text), words(question)
    aliases = {reference: words(reference) for reference in references}
    if aliases and set(aliases.values()) in ({("yes",)}, {("no",)}):
        return (yes_or_no(text),) in aliases.values()
    telling = [alias for alias in aliases.values() if set(alias) - _FUNCTION_WORDS]
    slight = [reference for reference, alias in aliases.items() if alias not in telling]
    if any(_written_as_name(text, reference) for reference in slight):
        return True
    # An alias inside the question is matched by any answer that repeats the question. It counts only if it is the
    # main reference, and then as the option chosen, beyond the question's own mentions, or with no other to go by.
    if telling and (rival := _rival(asked, telling[0])):
        return _chosen(said, telling[0], rival)
    fresh = [alias for alias in telling if not find(asked, alias)]
    if any(find(said, alias) for alias in fresh or telling):
        return True
    if any(len(find(said, alias)) > len(find(asked, alias)) or said == alias for alias in telling[:1]):
        return True
    return any(_states_in_part(said, alias, asked) for alias in (fresh if len(fresh) <= _FEW_ALIASES else fresh[:1]))


def yes_or_no(text: str) -> str | None:
    """The answer to a closed question, also where it is given as "Both are..." or "He did not"."""
    if explicit := re.search(r"\b(yes)\b|\b(no)\b(?! *[a-z])", text.casefold()):
        return explicit[1] or explicit[2]
    said = set(words(text))
    return "no" if said & _NEGATIONS else "yes" if "both" in said else None


def _written_as_name(text: str, reference: str) -> bool:
    """For references such as "A", "The Who" or "+", which only their capitals or symbols set apart from prose."""
    reference = reference.strip()
    if not reference:
        return False
    if text.strip(" \n.!\"'*").casefold() == reference.casefold():
        return True
    if reference.islower() or reference in ".,-":
        return False
    opens_sentence = r"(?:^|[.!?]\s+)" + re.escape(reference) + r"(?= [a-z])" if " " not in reference else "$^"
    return bool(re.search(rf"(?<!\w){re.escape(reference)}(?![\w'])", re.sub(opens_sentence, " ", text.strip())))


def _rival(asked: Words, alias: Words) -> str | None:
    """In "A or B?", where the alias is one option, the nearest word that tells the other from it."""
    for start in find(asked, alias):
        before, after = asked[:start][::-1], asked[start + len(alias) :]
        for side in (before, after):
            if side[:1] == ("or",):
                return next((word for word in side if word not in alias and word not in _FUNCTION_WORDS), None)
    return None


def _chosen(said: Words, alias: Words, rival: str) -> bool:
    """Whether the alias is named before its rival, apart from where the answer lists both."""
    mine, theirs = find(said, alias), find(said, (rival,))
    if mine and theirs:
        between = said[min(mine[0] + len(alias), theirs[0] + 1) : max(mine[0], theirs[0])]
        if between[:1] in (("or",), ("and",)) or between[-1:] in (("or",), ("and",)):
            mine, theirs = mine[1:], theirs[1:]
    return bool(mine) and (not theirs or mine[0] < theirs[0])


def _states_in_part(said: Words, alias: Words, asked: Words) -> bool:
    """The same answer in other words: reordered, written as one word, or without a middle name or a detail."""
    joined = "".join(alias)
    if joined.isalpha() and len(joined) > 4:
        spans = ((start, size) for start in range(len(said)) for size in range(1, len(alias) + 2))
        if any("".join(said[start : start + size]) == joined for start, size in spans):
            return True
    known = _FUNCTION_WORDS | set(asked)
    wanted = [word for word in dict.fromkeys(alias) if word not in known]
    given = set(said) - known
    if not wanted or (_NEGATIONS & set(wanted) and not _NEGATIONS & given):
        return False
    if any(word not in given for word in wanted if word[-1].isdigit() or word in MONTHS):
        return False
    if len(given.intersection(wanted)) >= _SHARE * len(wanted):
        return True
    if len(wanted) == 3 and find(said, (wanted[0], wanted[-1])):
        return True
    return wanted[-1] in given and given <= set(wanted)
