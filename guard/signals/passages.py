"""Stretches of a conversation as tokens, and finding where a per-token score peaks in them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from guard.chat.prompt import Integers, Prompt
from guard.chat.text import Text
from guard.evidence import Span

WINDOW = 6
"""Adjacent tokens whose scores are averaged, so that one odd token raises no alarm."""

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class TokenRun:
    """Adjacent tokens of one message, or of the answer."""

    message_index: int | None
    text: str
    """The whole message."""
    rows: Integers
    """[n], places in the sequence."""
    spans: Integers
    """[n, 2]"""

    def span(self, start: int, stop: int) -> Span:
        """The characters of tokens `start` to `stop`, without the blanks around them."""
        first, last = int(self.spans[start, 0]), int(self.spans[stop - 1, 1])
        piece = self.text[first:last]
        if not piece.strip():
            return first, last
        return last - len(piece.lstrip()), first + len(piece.rstrip())


def message_run(prompt: Prompt, index: int, span: Span | None = None) -> TokenRun:
    """The tokens of a message, or those that touch `span` in it. An `index` of -1 is the last message."""
    index = range(len(prompt.request.messages))[index]
    text = prompt.request.messages[index].content
    start, end = span or (0, len(text))
    (rows,) = np.nonzero((prompt.owners == index) & (prompt.spans[:, 1] > start) & (prompt.spans[:, 0] < end))
    return TokenRun(index, text, rows, prompt.spans[rows].clip(start, end))


def answer_run(prompt: Prompt, answer: Text, reasoning: Span | None = None) -> TokenRun:
    """The tokens of an answer that have text, after any `reasoning`. The last is never fed, so it has no state."""
    spans = np.array(answer.spans[:-1], dtype=np.int64).reshape(-1, 2)
    start = reasoning[1] if reasoning else 0
    (shown,) = np.nonzero((spans[:, 1] > spans[:, 0]) & (spans[:, 0] >= start))
    return TokenRun(None, answer.text, shown + len(prompt.ids), spans[shown])


def conversation_runs(prompt: Prompt, answer: Text | None = None) -> list[TokenRun]:
    """The tokens of every message, and of the answer with its reasoning."""
    runs = [message_run(prompt, index) for index in range(len(prompt.request.messages))]
    if answer:
        runs.append(answer_run(prompt, answer))
    return [run for run in runs if len(run.rows)]


def window_means(scores: Floats) -> Floats:
    """The mean of each window of adjacent scores; a shorter run is one window."""
    width = min(WINDOW, len(scores))
    return np.convolve(scores, np.full(width, 1 / width, dtype=np.float32), "valid").astype(np.float32)


def stretches_above(scores: Floats, limit: float) -> Iterator[tuple[int, int, float]]:
    """The first token, the end and the peak of each stretch of overlapping windows whose mean is above `limit`."""
    means = window_means(scores)
    (above,) = np.nonzero(means > limit)
    for group in np.split(above, np.nonzero(np.diff(above) > WINDOW)[0] + 1) if len(above) else ():
        yield int(group[0]), min(int(group[-1]) + WINDOW, len(scores)), float(means[group].max())
