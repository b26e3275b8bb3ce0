"""Summaries of a stretch of answer tokens, on which the probe and the confidence detector are linear.

`starts` cuts an answer into stretches, and each summary has one row per stretch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from guard.chat.prompt import Integers, Prompt
from guard.chat.text import Text
from guard.signals.hallucination.grounding import Material, Support
from guard.signals.hallucination.steps import Reading
from guard.signals.passages import Floats

CHUNK = 32
"""An answer's summary is the mean over chunks of at most this many tokens, so its extremes do not grow with length."""
POOLS = 6
OVERLAPS = 22
LONG_ANSWER = 64

Kind = Literal["general", "grounded", "long"]
"""Answers that go wrong in different ways and at different rates."""


def kind_of(grounded: bool, tokens: int) -> Kind:
    """The kind of an answer of so many tokens, to a prompt that is `grounded` in material or not."""
    return "grounded" if grounded else "long" if tokens > LONG_ANSWER else "general"


@dataclass(frozen=True)
class AnswerTokens:
    """The n tokens of an answer that carry its text."""

    log_probability: Floats
    entropy: Floats
    novel: Floats
    """1 for a token that is not in the prompt: the part of an answer that is more than an echo."""
    steps: Integers
    """[2, n]: the step that predicts each token, and the next, at which it is the input, where there is a next."""
    grounded: bool
    support: Support

    @classmethod
    def of(cls, reading: Reading, prompt: Prompt, answer: Text) -> "AnswerTokens":
        """From an answer's reading. Tokens after its last character, such as the end token, are left out."""
        count = max((index + 1 for index, (start, end) in enumerate(answer.spans) if end > start), default=0)
        confidence, asked = reading.confidence.numpy(), set(prompt.ids)
        novel = np.array([token not in asked for token in answer.ids[:count]], dtype=np.float32)
        steps = np.minimum(np.arange(count) + np.arange(2)[:, None], len(confidence) - 1)
        material = Material(prompt.request)
        support = material.support(answer, count)
        return cls(confidence[:count, 0], confidence[:count, 1], novel, steps, material.grounded, support)

    @classmethod
    def joined(cls, answers: Sequence["AnswerTokens"], first_steps: Integers) -> "AnswerTokens":
        """Answers end to end, whose stretches can then be summarised at once."""
        arrays = zip(*((one.log_probability, one.entropy, one.novel, *one.support) for one in answers), strict=True)
        log_probability, entropy, novel, *support = map(np.concatenate, arrays)
        steps = np.concatenate([one.steps + first for one, first in zip(answers, first_steps, strict=True)], 1)
        return cls(log_probability, entropy, novel, steps, answers[0].grounded, Support(*support))

    def __len__(self) -> int:
        return len(self.novel)

    @property
    def kind(self) -> Kind:
        """Which detector is meant for the answer."""
        return kind_of(self.grounded, len(self))

    def chunks(self) -> Integers:
        """The first token of each of the answer's chunks, which are of nearly equal length."""
        count = -(-len(self) // CHUNK)
        return np.arange(count) * len(self) // count

    def lengths(self, starts: Integers) -> Integers:
        """How many tokens each stretch has."""
        return np.diff(starts, append=len(self))

    def mean(self, values: Floats, starts: Integers, weights: Floats | None = None) -> Floats:
        """[stretches, k] from `values` [n, k]."""
        weights = (np.ones_like(self.novel) if weights is None else weights)[:, None]
        means: Floats = np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)
        return means

    def pooled(self, steps: Floats, starts: Integers) -> Floats:
        """[stretches, `POOLS`, k] from any values [N, k] of the steps."""
        before, after = steps[self.steps]
        pools = [
            self.mean(before, starts),
            self.mean(before, starts, self.entropy + 1e-3),
            self.mean(after, starts, self.novel + 0.05),
            after[starts + self.lengths(starts) - 1],
            self.mean(before, starts, self.support.fresh + 0.02),
            self.mean(after, starts, self.support.fresh + 0.02),
        ]
        return np.stack(pools, 1)

    def doubts(self, starts: Integers) -> Floats:
        """[stretches, 8], from the token probabilities alone."""
        doubt = self._doubt()
        summaries = [
            self.mean(doubt, starts),
            np.maximum.reduceat(doubt, starts),
            self.mean(doubt, starts, self.novel + 0.05),
            self.mean(doubt, starts, self.entropy + 1e-3),
        ]
        doubts: Floats = np.sqrt(np.concatenate(summaries, 1))
        return doubts

    def overlaps(self, starts: Integers) -> Floats:
        """[stretches, `OVERLAPS`]: how well the material supports the words that the question did not supply."""
        own = self.support
        placed = [own.found, own.near, own.relevant, own.quoted]
        values = np.stack([*placed, own.specific, own.specific * own.found, own.specific * own.near], 1)
        summaries = [
            self.mean(values, starts, own.fresh + 1e-3),
            np.maximum.reduceat(np.column_stack([values, own.specific * (1 - own.found), own.fresh]), starts),
            self.mean(np.column_stack([*placed, np.sqrt(self._doubt())]), starts, own.specific + own.fresh / 10 + 1e-3),
        ]
        return np.concatenate(summaries, 1)

    def _doubt(self) -> Floats:
        doubt: Floats = np.stack([-self.log_probability, self.entropy], 1).clip(min=0)
        return doubt
