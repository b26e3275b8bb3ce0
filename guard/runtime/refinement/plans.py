"""The methods of refinement: which retries each makes of an answer."""

import math
from collections.abc import Callable

from guard.chat.text import Codec
from guard.runtime.refinement.retries import Original, Retry
from guard.signals.hallucination.grounding import Material

Plan = Callable[[Codec, Original, int], list[Retry]]
"""Gives at most so many retries."""

_OPENINGS = ('According to the text, the answer is "', 'Short answer: "')
_LONGEST_QUOTED = 64
"""A longer answer says more than a quotation can stand in for."""
_MARKUP = ("{", "[", "<", "`")
"""An answer that starts so was probably asked for in that form."""


def clamp(_codec: Codec, original: Original, count: int) -> list[Retry]:
    """Retries that clamp the culprit block, as in the paper. Each further one adds the block with the next logit."""
    at, blocks = original.culprit
    return [Retry("clamp", at, clamped=tuple(blocks[: n + 1])) for n in range(min(count, len(blocks)))]


def branch(codec: Codec, original: Original, count: int) -> list[Retry]:
    """Quotations where a short answer to a question should come from the material; otherwise `alternatives`."""
    is_prose = not codec.decode(original.tokens[:4], codec.special).text.lstrip().startswith(_MARKUP)
    quotable = is_prose and len(original.tokens) <= _LONGEST_QUOTED
    found = quotations(codec, Material(original.prompt.request), count) if quotable else []
    return found or alternatives(codec, original, count)


def alternatives(_codec: Codec, original: Original, count: int) -> list[Retry]:
    """Retries that put the likeliest other tokens in the culprit's place."""
    at = original.culprit[0]
    return [Retry("branch", at, rank=rank, favoured=((original.tokens[at], -math.inf),)) for rank in range(count)]


def quotations(codec: Codec, material: Material, count: int) -> list[Retry]:
    """Retries that have the model answer in a few quoted words, which spares it the sentence that leads it astray.

    After the plain ones come branches into other first tokens, with a lead for words that stand near the question's.
    """
    if not (material.grounded and material.asks):
        return []
    openings = [tuple(codec.ids(opening)) for opening in _OPENINGS]
    leads: dict[int, float] = {}
    for word, near in zip(material.words, material.closeness[0].tolist(), strict=True):
        if word.stem not in material.asked:
            for token in (first for form in {word.text, word.text.capitalize()} for first in codec.ids(form)[:1]):
                leads[token] = max(leads.get(token, 0), round(1.5 + 3.5 * near, 2))
    favoured = tuple(sorted(leads.items()))
    branches = [Retry("quote", rank=rank, favoured=favoured, opening=openings[-1]) for rank in range(count)]
    return [*(Retry("quote", opening=opening) for opening in openings), *branches][:count]


PLANS: dict[str, Plan] = {"branch": branch, "clamp": clamp}
