"""Scores from the answer's length and its token probabilities, which cost nothing."""

from collections.abc import Callable, Sequence

from guard.data.metrics import auroc
from guard.evaluation.scoring_context import Scorer, ScoringContext, labels
from guard.signals.hallucination.summaries import AnswerTokens
from guard.signals.labelled import Labelled

TOKEN_SCORES: dict[str, Callable[[AnswerTokens], float]] = {
    "mean-surprise": lambda tokens: float(-tokens.log_probability.mean()),
    "total-surprise": lambda tokens: float(-tokens.log_probability.sum()),
    "max-surprise": lambda tokens: float(-tokens.log_probability.min()),
    "mean-entropy": lambda tokens: float(tokens.entropy.mean()),
    "max-entropy": lambda tokens: float(tokens.entropy.max()),
}


def summarising(summary: Callable[[AnswerTokens], float], *_: object) -> Scorer:
    """Score each answer by a `summary` of its tokens."""
    return lambda rows: [summary(row.tokens) for row in rows]


def best_token_score(_context: ScoringContext, training: Sequence[Labelled]) -> Scorer:
    """The one of `TOKEN_SCORES` that ranks the training rows best."""
    return max(map(summarising, TOKEN_SCORES.values()), key=lambda score: auroc(score(training), labels(training)))
