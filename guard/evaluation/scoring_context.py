"""What the methods of one run share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from guard.evaluation.cache import CachedNli, TimedCache
from guard.evaluation.outcomes import Decider
from guard.evaluation.run_config import RunConfig
from guard.flow.features import Frames
from guard.signals.hallucination.detector_fitting import assign_folds
from guard.signals.labelled import Labelled


@dataclass(frozen=True)
class ScoringContext:
    """What a method may use to score answers."""

    config: RunConfig
    frames: Frames | None
    cache: TimedCache
    nli: CachedNli
    decider: Decider


Scorer = Callable[[Sequence[Labelled]], ArrayLike]
"""A score for each row; higher means more likely wrong."""
Build = Callable[[ScoringContext, Sequence[Labelled]], Scorer]
"""Makes a scorer from the training rows, of which an untrained method gets none."""


def labels(rows: Sequence[Labelled]) -> Tensor:
    """[rows], true for a wrong answer."""
    return torch.tensor([row.wrong for row in rows])


def checking_rows(training: Sequence[Labelled]) -> Tensor:
    """[rows], true for the fifth of the training rows, in whole groups, on which a method is tuned."""
    return assign_folds([row.group for row in training], labels(training)) == 0
