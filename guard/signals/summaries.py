"""Summaries of a stretch of answer tokens, on which the probe and the confidence detector are linear.

`starts` cuts an answer into stretches, and each summary has one row per stretch.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from guard.model.prompt import Integers
from guard.model.text import Text
from guard.signals.passages import Floats
from guard.signals.steps import Reading

CHUNK = 32
"""An answer's summary is the mean over chunks of at most this many tokens, so its extremes do not grow with length."""
POOLS = 4


@dataclass(frozen=True)
class AnswerTokens:
    """The n tokens of an answer that carry its text."""

    log_probability: Floats
    entropy: Floats
    novel: Floats
    """1 for a token that is not in the prompt: the part of an answer that is more than an echo."""
    following: Integers
    """For each token, the step at which it is the input; its own step where the answer was cut off after it."""

    @classmethod
    def of(cls, reading: Reading, prompt: Sequence[int], answer: Text) -> "AnswerTokens":
        count = max((index + 1 for index, (start, end) in enumerate(answer.spans) if end > start), default=0)
        confidence, asked = reading.confidence.numpy(), set(prompt)
        novel = np.array([token not in asked for token in answer.ids[:count]], dtype=np.float32)
        following = np.minimum(np.arange(count) + 1, len(confidence) - 1)
        return cls(confidence[:count, 0], confidence[:count, 1], novel, following)

    def __len__(self) -> int:
        return len(self.novel)

    def chunks(self) -> Integers:
        count = -(-len(self) // CHUNK)
        return np.arange(count) * len(self) // count

    def lengths(self, starts: Integers) -> Integers:
        return np.diff(starts, append=len(self))

    def mean(self, values: Floats, starts: Integers, weights: Floats | None = None) -> Floats:
        """[stretches, k] from `values` [n, k]."""
        weights = (np.ones_like(self.novel) if weights is None else weights)[:, None]
        means: Floats = np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)
        return means

    def pooled(self, steps: Floats, starts: Integers) -> Floats:
        """[stretches, `POOLS`, k] from any values [N, k] of the steps."""
        before, after = steps[: len(self)], steps[self.following]
        pools = [
            self.mean(before, starts),
            self.mean(before, starts, self.entropy + 1e-3),
            self.mean(after, starts, self.novel + 0.05),
            after[starts + self.lengths(starts) - 1],
        ]
        return np.stack(pools, 1)

    def doubts(self, starts: Integers) -> Floats:
        """[stretches, 8], from the token probabilities alone."""
        doubt = np.stack([-self.log_probability, self.entropy], 1).clip(min=0)
        summaries = [
            self.mean(doubt, starts),
            np.maximum.reduceat(doubt, starts),
            self.mean(doubt, starts, self.novel + 0.05),
            self.mean(doubt, starts, self.entropy + 1e-3),
        ]
        doubts: Floats = np.sqrt(np.concatenate(summaries, 1))
        return doubts
