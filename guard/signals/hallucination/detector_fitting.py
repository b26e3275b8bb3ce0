"""Fitting the three hallucination detectors and their combination."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from torch import Tensor

from guard.data.metrics import auroc
from guard.data.splits import position
from guard.errors import InputError
from guard.model.tensor_files import remembered
from guard.signals.hallucination.detector import Detector, Read
from guard.signals.hallucination.steps import PROBE_DEPTHS
from guard.signals.hallucination.summaries import POOLS
from guard.signals.hallucination.validator_fitting import answer_logits, fit_validator, predict
from guard.signals.labelled import Labelled

FOLDS = 5
MAX_ROWS = 20_000
"""The probe solves a system with one unknown per row."""
FEWEST_OF_A_KIND = 15
_PENALTIES = (0.5, 2.0, 8.0)


def fit_detector(rows: Sequence[Labelled], weights: Sequence[float] = ()) -> Detector:
    """Train a detector on labelled answers, none of them empty.

    It is cached by its inputs, so another threshold takes seconds. Where the answers are not a fair sample, `weights`
    says how many each stands for, which keeps probabilities true.
    """
    wrong = torch.tensor([row.wrong for row in rows], dtype=torch.bool)
    if min(int(wrong.sum()), int((~wrong).sum())) < FEWEST_OF_A_KIND or len(wrong) > MAX_ROWS:
        raise InputError(
            f"Training has {int((~wrong).sum())} right and {int(wrong.sum())} wrong answers. It takes at least "
            f"{FEWEST_OF_A_KIND} of each, and at most {MAX_ROWS:,} in all. Change the number or difficulty of the rows."
        )
    folds = assign_folds([row.group for row in rows], wrong)
    answers = [row.read for row in rows]
    inputs = ([(answer.prompt.ids, answer.text.ids, answer.reading) for answer in answers], wrong, folds)
    tensors = remembered("hallucination", inputs, lambda: _fit(answers, wrong, folds))
    detector, outputs = Detector.from_tensors(tensors), tensors["unseen.outputs"]
    if len(set(weights)) < 2:
        return detector
    logits = torch.from_numpy(detector.logits(outputs.numpy())).float() @ detector.combination[:-1]
    slope, intercept = fit_logistic(logits[:, None], wrong, np.asarray(weights))
    return replace(detector, combination=torch.cat([slope * detector.combination[:-1], intercept[None]]))


def assign_folds(groups: Sequence[str], wrong: Tensor) -> Tensor:
    """Each row's fold. Whole groups are dealt in turn after sorting by label, so every fold has both labels."""
    kinds: dict[str, set[bool]] = {}
    for group, label in zip(groups, wrong.tolist(), strict=True):
        kinds.setdefault(group, set()).add(label)
    for label, name in ((False, "right"), (True, "wrong")):
        if sum(label in labels for labels in kinds.values()) < 2 * FOLDS:
            raise InputError(f"The {name} answers come from under {2 * FOLDS} passages or questions. Add others.")
    ordered = sorted(kinds, key=lambda group: (sum(kinds[group]) / len(kinds[group]), position(group)))
    fold = {group: rank % FOLDS for rank, group in enumerate(ordered)}
    return torch.tensor([fold[group] for group in groups])


def _fit(answers: Sequence[Read], wrong: Tensor, folds: Tensor) -> dict[str, Tensor]:
    flow, pooled, overlaps, doubts = [], [], [], []
    for answer in answers:
        tokens = answer.tokens
        flow.append(answer.reading.flow[: len(tokens)])
        pooled.append(tokens.pooled(answer.reading.states.flatten(1).float().numpy(), tokens.chunks()).mean(0))
        overlaps.append(tokens.overlaps(tokens.chunks()).mean(0))
        doubts.append(tokens.doubts(tokens.chunks()).mean(0))
    states, support, doubt = (torch.from_numpy(np.stack(rows)) for rows in (pooled, overlaps, doubts))
    probe, overlap, probe_outputs = _fit_probe(states, support, wrong, folds)
    confidence, confidence_outputs = fit_ridge(doubt, wrong, folds)

    # Every output below is for an answer that its detector was not trained on. The validator, which is slow to train,
    # has such outputs for one fold only.
    checking = folds == 0
    validator = fit_validator(flow, wrong, checking)
    flow_outputs = predict(validator, answer_logits, flow)
    outputs = torch.stack([flow_outputs, probe_outputs, confidence_outputs], 1)
    everywhere = torch.ones_like(checking)
    unseen_rows = (checking, everywhere, everywhere)
    calibration = torch.stack([fit_logistic(outputs[rows, n, None], wrong[rows]) for n, rows in enumerate(unseen_rows)])
    logits = outputs * calibration[:, 0] + calibration[:, 1]
    pair = fit_logistic(logits[:, 1:], wrong)
    flow_and_pair = torch.stack([logits[:, 0], logits[:, 1:] @ pair[:-1]], 1)
    with_flow = fit_logistic(flow_and_pair[checking], wrong[checking])
    combination = torch.cat([with_flow[:1], with_flow[1] * pair[:-1], with_flow[2:]])
    detector = Detector(validator, probe, overlap, confidence, calibration, combination)
    return detector.tensors() | {"unseen.outputs": outputs}


def _fit_probe(pooled: Tensor, overlaps: Tensor, wrong: Tensor, folds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Weights for `pooled` [rows, pools, depths × d] and for `overlaps`, and each row's output.

    Each depth and the overlaps get a fit of their own, and the fits are then mixed: they differ a lot in worth.
    """
    fits = [fit_ridge(view.flatten(1), wrong, folds) for view in (*pooled.chunk(len(PROBE_DEPTHS), -1), overlaps)]
    outputs = torch.stack([unseen for _, unseen in fits], 1)
    mix = fit_logistic(outputs, wrong)[:-1]
    *depths, overlap = (share * own for share, (own, _) in zip(mix, fits, strict=True))
    return torch.cat([own.view(POOLS, -1) for own in depths], -1), overlap, outputs @ mix


def fit_ridge(features: Tensor, wrong: Tensor, folds: Tensor) -> tuple[Tensor, Tensor]:
    """Weights for the raw `features` [rows, k], and each row's output from a fit without its fold.

    With far more features than rows, ridge regression ranks as well as logistic regression and has a closed form.
    """
    # A feature that never varies in training gets no weight, however it rounds.
    spread = features.std(0)
    mean = features.mean(0)
    scale = spread.where(spread > 1e-4, torch.inf) * features.shape[1] ** 0.5
    standard = (features - mean).div_(scale)
    kernel, target = standard @ standard.T, wrong.float() - wrong.float().mean()

    def solve(rows: Tensor, penalty: float) -> Tensor:
        system = kernel[rows][:, rows]
        system.diagonal().add_(penalty)
        return torch.cholesky_solve(target[rows, None], torch.linalg.cholesky(system))[:, 0]

    unseen = {penalty: torch.empty(len(wrong)) for penalty in _PENALTIES}
    for penalty, outputs in unseen.items():
        for fold in range(FOLDS):
            outputs[folds == fold] = kernel[folds == fold][:, folds != fold] @ solve(folds != fold, penalty)
    penalty = max(unseen, key=lambda penalty: auroc(unseen[penalty], wrong))
    weights = solve(torch.ones_like(wrong), penalty) @ standard / scale
    return weights, unseen[penalty] + mean @ weights


def fit_logistic(scores: Tensor, wrong: Tensor, stands_for: np.ndarray | None = None) -> Tensor:
    """Slopes for `scores` [rows, k], then an intercept. No slope is negative: more doubt never lowers the risk."""
    mean, scale = scores.mean(0), scores.std(0) + 1e-6
    x = np.column_stack([((scores - mean) / scale).double().numpy(), np.ones(len(scores))])
    sign = np.where(wrong.numpy(), 1.0, -1.0)
    counts = np.ones(len(x)) if stands_for is None else stands_for / stands_for.mean()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margin, slopes = sign * (x @ weights), np.append(weights[:-1], 0)
        return slopes @ slopes / 2 - counts @ log_expit(margin), slopes - (counts * sign * expit(-margin)) @ x

    bounds = [(1e-3, None)] * scores.shape[1] + [(None, None)]
    fitted = torch.tensor(minimize(loss, np.ones(x.shape[1]), jac=True, bounds=bounds).x, dtype=torch.float32)
    slopes = fitted[:-1] / scale
    return torch.cat([slopes, fitted[-1:] - slopes @ mean])
