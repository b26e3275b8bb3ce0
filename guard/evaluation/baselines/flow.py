"""Validators trained on the flow features, whole or with something taken away, and the paper's own."""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version

import torch
from torch import Tensor, nn

from guard.calibration.answers import Task, TaskReader
from guard.calibration.frames import Frames, model_frames
from guard.calibration.validator import answer_logits, fit_validator, predict, train
from guard.evaluation.cache import Work
from guard.evaluation.scoring_context import Row, Scorer, ScoringContext, checking_rows, labels
from guard.flow.features import FEATURES
from guard.flow.validator import Validator
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import tensor_bytes

Features = Callable[[ScoringContext, Sequence[Row]], list[Tensor]]
"""Each answer's [n, B, features]."""


def recorded(_bench: ScoringContext, rows: Sequence[Row]) -> list[Tensor]:
    return [row.answer.reading.flow[: len(row.tokens)] for row in rows]


def keeping(names: Sequence[str], bench: ScoringContext, rows: Sequence[Row]) -> list[Tensor]:
    return [flow[..., [FEATURES.index(name) for name in names]] for flow in recorded(bench, rows)]


def shuffled(each_answer: bool, bench: ScoringContext, rows: Sequence[Row]) -> list[Tensor]:
    """One order for all answers hides which block follows which. An order for each also hides which block is which."""
    found = []
    for row, flow in zip(rows, recorded(bench, rows), strict=True):
        seed = zlib.crc32(row.answer.example.digest.encode()) if each_answer else 0
        found.append(flow[:, torch.randperm(flow.shape[1], generator=torch.Generator().manual_seed(seed))])
    return found


def per_answer_frames(bench: ScoringContext, rows: Sequence[Row]) -> list[Tensor]:
    return _replayed(bench, rows, None, keep_shift=False)


def with_shift(bench: ScoringContext, rows: Sequence[Row]) -> list[Tensor]:
    return _replayed(bench, rows, bench.frames or model_frames(bench.setting.llm), keep_shift=True)


def mean_feature(name: str, bench: ScoringContext, _training: Sequence[Row]) -> Scorer:
    return lambda rows: [float(flow.mean()) for flow in keeping([name], bench, rows)]


def flow_validator(features: Features, bench: ScoringContext, training: Sequence[Row]) -> Scorer:
    known = features(bench, training)
    blank = Validator(*known[0].shape[1:])
    _fit(blank, fit_validator, known, bench, training)
    return lambda rows: predict(blank, answer_logits, features(bench, rows))


class GridValidator(nn.Module):
    """As published: one recurrence over all of an answer's events, block after block, pooled by log-sum-exp."""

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
        grids = [((answer - self.mean) / self.scale).transpose(0, 1).flatten(0, 1) for answer in answers]
        states, _ = self.recur(self.embed(nn.utils.rnn.pad_sequence(grids, batch_first=True)))
        padding = torch.arange(states.shape[1]) >= torch.tensor([len(grid) for grid in grids])[:, None]
        logits: Tensor = self.score(states)[..., 0].masked_fill(padding, -torch.inf)
        # The constant spares training the steps that it would take to move the bias this far.
        return logits.logsumexp(1) - _TYPICAL_LOG_EVENTS


_TYPICAL_LOG_EVENTS = 6.0


def paper_validator(features: Features, bench: ScoringContext, training: Sequence[Row]) -> Scorer:
    known = features(bench, training)
    build = partial(GridValidator, torch.cat(known))
    blank = build()
    _fit(blank, partial(train, build, GridValidator.forward, learning_rate=1e-3), known, bench, training)
    return lambda rows: predict(blank, GridValidator.forward, features(bench, rows))


def _fit(
    blank: nn.Module,
    fit: Callable[[Sequence[Tensor], Tensor, Tensor], nn.Module],
    features: Sequence[Tensor],
    bench: ScoringContext,
    training: Sequence[Row],
) -> None:
    """Give `blank` the weights that `fit` finds, which are cached."""
    wrong, checking = labels(training), checking_rows(training)
    inputs = tensor_bytes({"features": torch.cat([*features]), "wrong": wrong, "checking": checking})
    key = (version("depthguard"), repr(blank), hashlib.sha256(inputs).hexdigest())
    blank.load_state_dict(bench.cache.one(key, lambda: dict(fit(features, wrong, checking).state_dict())))


def _replayed(bench: ScoringContext, rows: Sequence[Row], frames: Frames | None, *, keep_shift: bool) -> list[Tensor]:
    asks = [(row.answer.prompt.ids, row.answer.written.ids) for row in rows]
    variant = (frames and hashlib.sha256(tensor_bytes(vars(frames))).hexdigest(), keep_shift)
    found = bench.cache.each("Replaying", partial(_replayer, frames, keep_shift), asks, variant=variant)
    return [tensors["flow"][: len(row.tokens)] for row, tensors in zip(rows, found, strict=True)]


def _replayer(frames: Frames | None, keep_shift: bool, llm: LanguageModel) -> Work:
    read = TaskReader(llm, frames, keep_shift=keep_shift)
    return lambda batch: [{"flow": read([Task(prompt, 0, (answer, True))])[0]["flow"]} for prompt, answer in batch]
