"""Where an answer's words stand in the text that the model was given.

A model that misreads a passage often copies from the wrong place, or from nowhere, and feels no doubt about it. The
last user message holds the *question*. All other text in the conversation is *material*.
"""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from guard.chat.text import Text
from guard.data.entailment import SENTENCE_END
from guard.data.words import FUNCTION_WORDS, UNSPACED
from guard.evidence import Request, Span
from guard.signals.passages import Floats

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_SLIGHT = frozenset(f"{FUNCTION_WORDS} a an the s there why how whom answer briefly question text few words".split())
_ASKING = re.compile("[?？؟]")
_STEM = 5
"""Words that begin with the same letters count as one, which serves most languages without a stemmer."""
_REACH = 5
"""The distance, in words, over which closeness to a word of the question falls by e."""
_LONGEST_QUESTION = 600
_LEAST_MATERIAL = 12


class Word(NamedTuple):
    """A content word of a text."""

    stem: str
    text: str
    span: Span


class Support(NamedTuple):
    """For each token of an answer, what the word that it belongs to has behind it. Each is [n], from 0 to 1."""

    fresh: Floats
    """It is no function word, and is not in the question. The fields below are 0 for any other."""
    specific: Floats
    """A name or a number."""
    found: Floats
    """It is in the material."""
    near: Floats
    """How close it stands there to the question's words, beside the word that stands closest."""
    relevant: Floats
    """How much of the question its sentence there holds, beside the sentence that holds most."""
    quoted: Floats
    """It has the same neighbour in the material as in the answer."""


class Material:
    """A conversation split into its question and the material, with the material's words indexed."""

    def __init__(self, request: Request) -> None:
        contents = [message.content for message in request.messages] or [""]
        last = max((index for index, message in enumerate(request.messages) if message.role == "user"), default=0)
        start, end = _question(contents[last])
        self.question, contents[last] = contents[last][start:end], contents[last][:start] + contents[last][end:]
        self._text = "\n".join(contents)
        self.asked = {word.stem for word in _words(self.question)}
        self.asks = bool(_ASKING.search(self.question))
        """Whether the question is one, and no instruction such as to summarise."""
        self.words = _words(self._text)
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, word in enumerate(self.words):
            self._places[word.stem].append(place)
        turn = sum(len(content) + 1 for content in contents[:last])
        came_with_it = len(self.words) >= _LEAST_MATERIAL and self.words[-_LEAST_MATERIAL].span[0] >= turn
        is_about_it = len(self.words) >= _LEAST_MATERIAL and 2 * len(self.asked & self._places.keys()) > len(self.asked)
        self.grounded = came_with_it or is_about_it
        """Whether an answer could be taken from the material. A system prompt on another matter does not count."""

    def support(self, answer: Text, count: int) -> Support:
        """Of the first `count` tokens."""
        said, (near, relevant) = _words(answer.text), self.closeness
        values = np.zeros((len(said) + 1, 6), dtype=np.float32)
        for index, word in enumerate(said):
            if word.stem in self.asked:
                continue
            values[index, :2] = 1, word.text[0].isdigit() or (word.text[0].isupper() and word.span[0] > 0)
            places = self._places.get(word.stem)
            if self.grounded and places:
                sides = [(side, said[index + side].stem) for side in (-1, 1) if 0 <= index + side < len(said)]
                quoted = not sides or any(
                    not {place + side for place in places}.isdisjoint(self._places.get(stem, ()))
                    for side, stem in sides
                )
                values[index, 2:] = 1, near[places].max(), relevant[places].max(), quoted
        # Each token takes the first word that ends after its start, if the two overlap.
        tokens, words = np.array(answer.spans[:count]).reshape(-1, 2), np.array([w.span for w in said]).reshape(-1, 2)
        own = np.searchsorted(words[:, 1], tokens[:, 0], side="right")
        inside = np.append(words[:, 0], len(answer.text))[own] < tokens[:, 1]
        return Support(*(values[own] * inside[:, None]).T)

    @cached_property
    def closeness(self) -> tuple[Floats, Floats]:
        """`Support.near` and `Support.relevant` for each of `words`. A word of the question has 0."""
        everywhere = np.arange(len(self.words))
        near, fresh = np.zeros(len(everywhere)), np.ones(len(everywhere))
        ends = [match.end() for match in SENTENCE_END.finditer(self._text)]
        sentence = np.searchsorted(ends, [word.span[0] for word in self.words], side="right")
        held = np.zeros(len(ends) + 1)
        for stem in sorted(self.asked & self._places.keys()):
            places = np.array(self._places[stem])
            weight, after = np.log1p(1 / len(places)), np.searchsorted(places, everywhere)
            sides = places[np.stack([after - 1, after]).clip(0, len(places) - 1)]
            near += weight * np.exp(-np.abs(sides - everywhere).min(0) / _REACH)
            held[sentence[places]] += weight
            fresh[places] = 0
        near, relevant = near * fresh, held[sentence] * fresh
        return near / near.max(initial=1e-6), relevant / relevant.max(initial=1e-6)


def _words(text: str) -> list[Word]:
    found = ((match[0].casefold(), match) for match in _WORD.finditer(text))
    return [Word(lower[:_STEM], match[0], match.span()) for lower, match in found if lower not in _SLIGHT]


def _question(text: str) -> Span:
    """One of the last two lines that asks, with a short note after it; or a first line that asks; or the last line.

    Of a long line, it is the end.
    """
    lines = [match.span() for match in re.finditer(r"\S.*", text)]
    if not lines:
        return 0, 0
    asking = [(start, end) for start, end in (lines[0], *lines[-2:]) if _ASKING.search(text[start:end].rstrip()[-3:])]
    start, end = asking[-1] if asking else lines[-1]
    if len(_words(text[end : end + _LONGEST_QUESTION])) < _LEAST_MATERIAL and (start, end) in lines[-2:]:
        end = lines[-1][1]
    if end - start > _LONGEST_QUESTION:
        breaks = [match.end() for match in SENTENCE_END.finditer(text, end - _LONGEST_QUESTION // 3, end)]
        start = breaks[0] if breaks else end - _LONGEST_QUESTION // 3
    return start, end
