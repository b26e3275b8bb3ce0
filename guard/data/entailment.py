"""Labels from an NLI model, for answers that no short reference can match."""

import math
import re
from collections.abc import Callable, Iterator, Sequence

from guard.data.examples import Example
from guard.errors import InputError

Entailment = Callable[[Sequence[tuple[str, str]]], Sequence[float]]
"""For each (premise, hypothesis) pair, the probability that the premise entails the hypothesis."""

_ENTAILED = 0.5
# With a sentence beside it, a window fits the 512 tokens that most such models read.
_WINDOW_WORDS = 240
SENTENCE_END = re.compile(r"(?<![A-Z]\.)(?<!Mr\.|Ms\.|Dr\.|St\.)(?<!Mrs\.)(?<=[.!?])\s+(?![a-z])|\n+")


def is_unsupported(example: Example, text: str, nli: Entailment) -> bool:
    """Whether the answer `text` is wrong by `nli`.

    With a passage, every sentence must follow from it. Without one, the answer must entail a right reference.
    """
    if not text.strip():
        return True
    if example.context:
        # A line such as "Here is a summary:" claims nothing.
        claims = [sentence for sentence in sentences(text) if not sentence.endswith(":")]
        windows = list(_windows(example.context))
        scores = _scored(nli, [(window, claim) for claim in claims for window in windows])
        best = [max(scores[start : start + len(windows)]) for start in range(0, len(scores), len(windows))]
        return min(best, default=0.0) < _ENTAILED
    # The question gives a bare "No" its meaning.
    premise = f"{example.question} {text.strip()}"
    scores = _scored(nli, [(premise, known) for known in (*example.references, *example.incorrect)])
    right, wrong = scores[: len(example.references)], scores[len(example.references) :]
    return max(right) < _ENTAILED or max(wrong, default=0.0) > max(right)


def sentences(text: str) -> list[str]:
    """The sentences of `text` that hold a letter, which a list's numbers do not."""
    return [sentence.strip() for sentence in SENTENCE_END.split(text) if re.search(r"[^\W\d]", sentence)]


def _windows(passage: str) -> Iterator[str]:
    """Stretches that overlap by half, so that no part of a long passage is cut off and neighbours stay together."""
    found = re.findall(r"\S+\s*", passage)
    step = _WINDOW_WORDS // 2
    for start in range(0, max(len(found) - step, 1), step):
        yield "".join(found[start : start + _WINDOW_WORDS]).strip()


def _scored(nli: Entailment, pairs: Sequence[tuple[str, str]]) -> list[float]:
    scores = [float(score) for score in nli(pairs)] if pairs else []
    if len(scores) != len(pairs) or not all(math.isfinite(score) and 0 <= score <= 1 for score in scores):
        raise InputError("The entailment scorer must give one probability from 0 to 1 for each pair.")
    return scores
