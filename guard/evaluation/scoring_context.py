"""What the methods of one run share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from guard.calibration.detector import assign_folds
from guard.calibration.frames import Frames
from guard.calibration.hallucination import Labelled
from guard.evaluation.cache import Cache, CachedNli
from guard.evaluation.run_config import RunConfig
from guard.evidence import Hallucination


@dataclass(frozen=True, eq=False)
class Row(Labelled):
    set: str

    @property
    def empty(self) -> bool:
        return not self.answer.written.text.strip()


@dataclass(frozen=True)
class ScoringContext:
    setting: RunConfig
    frames: Frames | None
    cache: Cache
    nli: CachedNli
    _signals: dict[Row, Hallucination] = field(default_factory=dict)

    def signal(self, row: Row) -> Hallucination:
        """The profile's reading of the answer, as a live guard gives it."""
        if row not in self._signals:
            self._signals[row] = row.signal(self.setting.profile)
        return self._signals[row]

    def forget(self) -> None:
        """Let a finished set's readings leave memory."""
        self._signals.clear()


Scorer = Callable[[Sequence[Row]], ArrayLike]
"""A score for each row; higher means more likely wrong."""
Build = Callable[[ScoringContext, Sequence[Row]], Scorer]
"""Makes a scorer from the training rows, of which an untrained method gets none."""


def labels(rows: Sequence[Row]) -> Tensor:
    return torch.tensor([row.wrong for row in rows])


def checking_rows(training: Sequence[Row]) -> Tensor:
    """The fifth of the training rows, in whole groups, on which a method's settings are chosen."""
    return assign_folds([row.answer.example.group for row in training], labels(training)) == 0
