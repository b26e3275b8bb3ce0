"""Validators trained on the flow features, whole or with something taken away, and the paper's own."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from guard.calibration.answers import OfflineTask, TaskReader
from guard.calibration.frames import model_frames
from guard.calibration.offline_model import Work
from guard.evaluation.scoring_context import Scorer, ScoringContext, checking_rows, labels
from guard.flow.features import FEATURES, Frames
from guard.flow.validator import Validator
from guard.model.language_model import LanguageModel
from guard.signals.hallucination.validator_fitting import answer_logits, fit_validator, predict, train
from guard.signals.labelled import Labelled

Features = Callable[[ScoringContext, Sequence[Labelled]], list[Tensor]]
"""Each answer's [n, B, features]."""


def recorded(_context: ScoringContext, rows: Sequence[Labelled]) -> list[Tensor]:
    """The flow features as they were read with the answers."""
    return [row.answer.reading.flow[: len(row.tokens)] for row in rows]


def keeping(names: Sequence[str], context: ScoringContext, rows: Sequence[Labelled]) -> list[Tensor]:
    """Only the flow features with these `names`."""
    return [flow[..., [FEATURES.index(name) for name in names]] for flow in recorded(context, rows)]


def shuffled(each_answer: bool, context: ScoringContext, rows: Sequence[Labelled]) -> list[Tensor]:
    """The flow features with the blocks in a random order.

    One order for all answers hides which block follows which. An order for each also hides which block is which.
    """
    found = []
    for row, flow in zip(rows, recorded(context, rows), strict=True):
        seed = zlib.crc32(row.answer.example.digest.encode()) if each_answer else 0
        found.append(flow[:, torch.randperm(flow.shape[1], generator=torch.Generator().manual_seed(seed))])
    return found


def per_answer_frames(context: ScoringContext, rows: Sequence[Labelled]) -> list[Tensor]:
    """The flow features read again, with frames fitted on each answer as in the paper."""
    return _replayed(context, rows, None, keep_shift=False)


def with_shift(context: ScoringContext, rows: Sequence[Labelled]) -> list[Tensor]:
    """The flow features read again, with the norms' learned shift left in the states."""
    return _replayed(context, rows, context.frames or model_frames(context.config.llm), keep_shift=True)


def mean_feature(name: str, context: ScoringContext, _training: Sequence[Labelled]) -> Scorer:
    """Score an answer by the mean of one flow feature, with no training."""
    return lambda rows: [float(flow.mean()) for flow in keeping([name], context, rows)]


def flow_validator(features: Features, context: ScoringContext, training: Sequence[Labelled]) -> Scorer:
    """Train our validator on these `features`, and score by it alone."""
    known = features(context, training)
    blank = Validator(*known[0].shape[1:])
    _fit(blank, fit_validator, known, context, training)
    return lambda rows: predict(blank, answer_logits, features(context, rows))


class GridValidator(nn.Module):
    """The paper's validator: one GRU over all of an answer's events, block after block, pooled by log-sum-exp."""

    mean: Tensor
    scale: Tensor

    def __init__(self, events: Tensor, width: int = 256) -> None:
        super().__init__()
        self.register_buffer("mean", events.mean((0, 1)))
        self.register_buffer("scale", events.std((0, 1)).clamp(min=1e-6))
        self.embed = nn.Sequential(nn.Linear(len(FEATURES), width), nn.GELU(), nn.Linear(width, width))
        self.recur = nn.GRU(width, width, batch_first=True)
        self.score = nn.Linear(width, 1)

    def forward(self, answers: Sequence[Tensor]) -> Tensor:
        """One logit for each answer's features [n, B, features]."""
        grids = [((answer - self.mean) / self.scale).transpose(0, 1).flatten(0, 1) for answer in answers]
        states, _ = self.recur(self.embed(nn.utils.rnn.pad_sequence(grids, batch_first=True)))
        padding = torch.arange(states.shape[1]) >= torch.tensor([len(grid) for grid in grids])[:, None]
        logits: Tensor = self.score(states)[..., 0].masked_fill(padding, -torch.inf)
        # The constant spares training the steps that it would take to move the bias this far.
        return logits.logsumexp(1) - _TYPICAL_LOG_EVENTS


_TYPICAL_LOG_EVENTS = 6.0


def paper_validator(features: Features, context: ScoringContext, training: Sequence[Labelled]) -> Scorer:
    """Train the paper's validator on these `features`, and score by it."""
    known = features(context, training)
    build = partial(GridValidator, torch.cat(known))
    blank = build()
    _fit(blank, partial(train, build, GridValidator.forward, learning_rate=1e-3), known, context, training)
    return lambda rows: predict(blank, GridValidator.forward, features(context, rows))


def _fit(
    blank: nn.Module,
    fit: Callable[[Sequence[Tensor], Tensor, Tensor], nn.Module],
    features: Sequence[Tensor],
    context: ScoringContext,
    training: Sequence[Labelled],
) -> None:
    """Give `blank` the weights that `fit` finds, which are cached."""
    wrong, checking = labels(training), checking_rows(training)
    inputs = (repr(blank), features, wrong, checking)
    blank.load_state_dict(context.cache.one(_fit, inputs, lambda: dict(fit(features, wrong, checking).state_dict())))


def _replayed(
    context: ScoringContext, rows: Sequence[Labelled], frames: Frames | None, *, keep_shift: bool
) -> list[Tensor]:
    asks = [(row.answer.prompt.ids, row.answer.written.ids) for row in rows]
    found = context.cache.each("Replaying", _replayer, asks, frames, keep_shift)
    return [tensors["flow"][: len(row.tokens)] for row, tensors in zip(rows, found, strict=True)]


def _replayer(llm: LanguageModel, frames: Frames | None, keep_shift: bool) -> Work:
    read = TaskReader(llm, frames, keep_shift=keep_shift)
    return lambda batch: [
        {"flow": read([OfflineTask(prompt, 0, (answer, True))])[0]["flow"]} for prompt, answer in batch
    ]
