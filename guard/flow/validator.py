"""The validator: a small recurrent network that reads each token's features down the blocks."""

import math

import torch
from torch import Tensor, nn

from guard.flow.features import FEATURES


class Validator(nn.Module):
    """A GRU that gives a logit for each token and block.

    It runs over depth alone, so a token's logits depend on no other token and batch mates cannot matter.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, depth: int, features: int = len(FEATURES), width: int = 32) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(depth, features))
        self.register_buffer("scale", torch.ones(depth, features))
        self.block = nn.Parameter(torch.zeros(depth, width))
        self.embed = nn.Linear(features, width)
        self.recur = nn.GRU(width, width, batch_first=True)
        self.score = nn.Linear(width, 1)

    def standardise_on(self, features: Tensor) -> None:
        """Take each feature's mean and scale from the training tokens [n, B, features]."""
        compressed = _compress(features)
        self.mean, self.scale = compressed.mean(0), compressed.std(0).clamp(min=1e-3)

    def forward(self, features: Tensor) -> Tensor:
        """[n, B, features] to a logit per event, [n, B]."""
        standard = ((_compress(features) - self.mean) / self.scale).clamp(-6, 6)
        states, _ = self.recur(nn.functional.gelu(self.embed(standard) + self.block))
        logits: Tensor = self.score(states)[..., 0]
        return logits


def _compress(features: Tensor) -> Tensor:
    """Every feature is a length, an angle or a ratio, with a long upper tail."""
    return torch.log(features.float() + 1e-3)


def pool(logits: Tensor, dim: int = -1) -> Tensor:
    """Log-mean-exp: it follows the largest logits, and repeating an answer leaves it as it was."""
    return logits.logsumexp(dim) - math.log(logits.shape[dim])
