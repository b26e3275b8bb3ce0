"""Training the flow validator on answers labelled right or wrong as a whole."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import TypeVar

import torch
from torch import Tensor, nn

from guard.data.metrics import auroc
from guard.flow.validator import Validator, pool

Network = TypeVar("Network", bound=nn.Module)

_BATCH = 32
_EPOCHS = 8
_PATIENCE = 2
_EPOCH_STEPS = 40
"""Few rows are passed over several times in an epoch, or training would stop before it had begun."""
_MOST_PASSES = 3


def answer_logits(validator: Validator, features: Sequence[Tensor]) -> Tensor:
    """One pooled logit per answer, from each answer's features [n, B, features]."""
    events = validator(torch.cat([*features])).split([len(answer) for answer in features])
    return torch.stack([pool(answer.flatten()) for answer in events])


def fit_validator(features: Sequence[Tensor], wrong: Tensor, checking: Tensor, width: int = 32) -> Validator:
    """Train a validator on each answer's features [n, B, features]. The `checking` ones only decide when to stop."""

    def build() -> Validator:
        validator = Validator(features[0].shape[1], features[0].shape[2], width)
        validator.standardise_on(torch.cat([answer for answer, out in zip(features, checking, strict=True) if not out]))
        return validator

    return train(build, answer_logits, features, wrong, checking)


def train(
    build: Callable[[], Network],
    logits: Callable[[Network, Sequence[Tensor]], Tensor],
    features: Sequence[Tensor],
    wrong: Tensor,
    checking: Tensor,
    learning_rate: float = 5e-3,
) -> Network:
    """Train the network that `build` makes, and keep the epoch with the best AUROC on the `checking` answers.

    `logits` gives a network's logit for each answer in a batch of `features`. The loss is class-weighted cross-entropy.
    """
    training, held_out = (~checking).nonzero()[:, 0], checking.nonzero()[:, 0]
    loss = nn.BCEWithLogitsLoss(pos_weight=(~wrong[training]).sum() / wrong[training].sum())
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        network = build()
        optimiser = torch.optim.AdamW(network.parameters(), lr=learning_rate)
        best, best_epoch, kept = -1.0, 0, network
        for epoch in range(_EPOCHS):
            passes = math.ceil(_EPOCH_STEPS * _BATCH / len(training))
            order = torch.cat([torch.randperm(len(training)) for _ in range(min(passes, _MOST_PASSES))])
            for batch in training[order].split(_BATCH):
                optimiser.zero_grad()
                loss(logits(network, [features[row] for row in batch]), wrong[batch].float()).backward()
                optimiser.step()
            score = auroc(predict(network, logits, [features[row] for row in held_out]), wrong[held_out])
            if score > best:
                best, best_epoch, kept = score, epoch, deepcopy(network)
            if epoch - best_epoch >= _PATIENCE:
                break
    return kept.eval()


@torch.no_grad()
def predict(
    network: Network, logits: Callable[[Network, Sequence[Tensor]], Tensor], features: Sequence[Tensor]
) -> Tensor:
    """A trained network's logit for each answer's `features`."""
    return torch.cat([logits(network, features[start : start + _BATCH]) for start in range(0, len(features), _BATCH)])
