"""Whether a free-form answer states a short reference."""

import re
from collections.abc import Sequence

from guard.data.words import FUNCTION_WORDS, MONTHS, Words, find, words

_FUNCTION_WORDS = frozenset(words(FUNCTION_WORDS))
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
    trusted = references if len(references) <= _FEW_ALIASES else references[:1]
    slight = [reference for reference in trusted if aliases[reference] not in telling]
    if any(_written_as_name(text, reference) for reference in slight):
        return True
    # An alias inside the question is matched by any answer that repeats the question. It counts only if it is the
    # main reference, and then as the option chosen, beyond the question's own mentions, or with no other to go by.
    rival = _rival(asked, telling[0]) if telling else None
    if rival:
        return _chosen(said, telling[0], rival)
    fresh = {reference: alias for reference, alias in aliases.items() if alias in telling and not find(asked, alias)}
    if any(find(said, alias) for alias in fresh.values() or [a for a in telling if not "".join(a).isdigit()]):
        return True
    if any(len(find(said, alias)) > len(find(asked, alias)) or said == alias for alias in telling[:1]):
        return True
    return any(_states_in_part(said, form, asked) for one in trusted if one in fresh for form in _forms(one))


def yes_or_no(text: str) -> str | None:
    """The answer to a closed question, also where it is given as "Both are..." or "He did not"."""
    explicit = re.search(r"\b(yes)\b|\b(no)\b(?! *[a-z])", text.casefold())
    if explicit:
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
    opens_sentence = r"(?:^|[.!?]\s+)" + re.escape(reference) + r"(?= \w)" if " " not in reference else "$^"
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


def _forms(reference: str) -> list[str]:
    """A reference without its aside in brackets, and each side of a plain "Gurkha or Nepalese"."""
    core = re.sub(r"\s\([^()]*\)|, (?:who|which) .*", "", reference)
    sides = core.split(" or ")
    return sides if len(sides) == 2 and "," not in core and not core.istitle() and len(core.split()) <= 5 else [core]


def _states_in_part(said: Words, reference: str, asked: Words) -> bool:
    """The same answer in other words: written as one word, reordered, or without a middle name or a detail."""
    alias = words(reference)
    known = _FUNCTION_WORDS | set(asked)
    wanted = [word for word in dict.fromkeys(alias) if word not in known]
    given = set(said) - known
    if not wanted or (_NEGATIONS & set(wanted) and not _NEGATIONS & given):
        return False
    if _respaced(said, alias):
        return True
    if any(word in MONTHS for word in alias) and any(map(str.isdigit, alias)):
        return _same_date(said, alias, asked)
    if any(word not in given for word in wanted if word[-1].isdigit()):
        return False
    if "," in reference or "and" in alias:
        return given >= set(wanted)
    if len(given.intersection(wanted)) >= _SHARE * len(wanted):
        return True
    is_name = all(word[0].isupper() for word in reference.split())
    if is_name and len(wanted) > 2 and find(said, (wanted[0], wanted[-1])):
        return True
    return wanted[-1] in given and given <= set(wanted)


def _respaced(said: Words, alias: Words) -> bool:
    joined = "".join(alias)
    if not joined.isalpha() or len(joined) <= 4:
        return False
    sizes = range(1, len(alias) + 2)
    return any("".join(said[start : start + size]) == joined for start in range(len(said)) for size in sizes)


def _same_date(said: Words, alias: Words, asked: Words) -> bool:
    """Every part of the date, or a true but coarser one where no day is asked for: "1990" for "19 July 1990"."""
    parts = {word for word in alias if word.isdigit() or word in MONTHS}
    if parts <= set(said):
        return True
    years = {word for word in parts if len(word) == 4 and word.isdigit()}
    given = {word for word in said if (word.isdigit() and word not in asked) or word in MONTHS}
    return bool(years) and years <= given <= parts and not {"date", "day", "month"} & set(asked)
