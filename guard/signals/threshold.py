"""Thresholds with a measured meaning."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from guard.data.metrics import bounded_threshold, rate_bound
from guard.evidence import Rate, Record

SHORT_TEXT = 64
"""Tokens up to which a threshold does not rise."""


class Threshold(Record):
    """A signal flags when its score is above `at(tokens)`."""

    value: float
    rate: Rate
    slope: float = 0.0
    """For a score that is a maximum over text: how far it rises by chance when the text is e times as long."""

    def at(self, tokens: int) -> float:
        """The threshold for a text of so many tokens."""
        return self.value + self.slope * math.log(max(1, tokens / SHORT_TEXT))

    def verdict(self, score: float, tokens: int = 0) -> dict[str, Any]:
        """The fields that every signal reports."""
        limit = self.at(tokens)
        return {"status": "ok", "score": score, "threshold": limit, "flagged": score > limit, "false_alarms": self.rate}

    @classmethod
    def bounding(
        cls,
        negatives: ArrayLike,
        rate: float,
        data: str,
        tokens: ArrayLike = 0,
        slope: float = 0.0,
        kind: Literal["false_positive_rate", "flag_rate"] = "false_positive_rate",
    ) -> "Threshold":
        """The lowest that flags at most `rate` of such rows, with 95% confidence. They must serve nothing else.

        Rows without labels give a `flag_rate`.
        """
        scores = np.asarray(negatives, dtype=float) - slope * np.log(np.maximum(1, np.divide(tokens, SHORT_TEXT)))
        value = bounded_threshold(scores, rate)
        flagged, rows = int((scores > value).sum()), len(scores)
        measured = Rate(kind=kind, observed=flagged / rows, bound=rate_bound(flagged, rows), rows=rows, data=data)
        return cls(value=value, rate=measured, slope=slope)


def tail_slope(peaks: ArrayLike) -> float:
    """The scale of an exponential tail through the top third of benign texts' scores.

    With such a tail, the highest score in a text n times as long is higher by this scale times log n.
    """
    scores = np.asarray(peaks, dtype=float)
    start = np.quantile(scores, 2 / 3)
    return float((scores[scores >= start] - start).mean())
