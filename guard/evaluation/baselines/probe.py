"""The usual linear probe: logistic regression on one layer's hidden state."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from guard.data.metrics import auroc
from guard.evaluation.scoring_context import Scorer, ScoringContext, checking_rows, labels
from guard.signals.labelled import Labelled
from guard.signals.passages import Floats

_STRENGTHS = (1e-3, 1e-2)


def linear_probe(_context: ScoringContext, training: Sequence[Labelled]) -> Scorer:
    """Train a linear probe, with the layer, the pooling and the penalty that rank the checking rows best."""
    states, wrong, checking = _states(training), labels(training).numpy(), checking_rows(training).numpy()

    def fitted(view: int, strength: float, rows: Any) -> Any:
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=strength, max_iter=300))
        return probe.fit(states[rows, view], wrong[rows])

    def merit(choice: tuple[int, float]) -> float:
        return auroc(fitted(*choice, ~checking).decision_function(states[checking, choice[0]]), wrong[checking])

    view, strength = max(product(range(states.shape[1]), _STRENGTHS), key=merit)
    probe = fitted(view, strength, slice(None))
    return lambda rows: probe.decision_function(_states(rows)[:, view])


def _states(rows: Sequence[Labelled]) -> Floats:
    """[rows, 2 × depths, d]: the mean over the answer at each depth, then its last token."""
    views = []
    for row in rows:
        states = row.answer.reading.states[row.tokens.steps[1]].float().numpy()
        views.append(np.concatenate([states.mean(0), states[-1]]))
    return np.stack(views)
