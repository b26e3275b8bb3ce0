"""What the lens reads at each layer and position, beside what the logit lens reads."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from guard.lens.matrices import LensOrigin


@dataclass(frozen=True)
class Guess:
    """A token that a lens reads, with its probability."""

    token: str
    id: int
    probability: float


@dataclass(frozen=True)
class LayerGuesses:
    """The likeliest tokens at one layer and position, best first."""

    jacobian: list[Guess]
    logit: list[Guess]


@dataclass(frozen=True)
class Readout:
    """What the lenses read of one prompt."""

    prompt: str
    tokens: list[str]
    """The prompt's text at each position. Tokens that spell one character between them each show it."""
    cells: dict[int, list[LayerGuesses]]
    """By layer, then by position."""
    output: list[list[Guess]]
    """The model's own next tokens, by position."""
    lens: LensOrigin


def guesses(logits: Tensor, tokenizer: Any, top: int) -> list[list[Guess]]:
    """The `top` tokens of each row of logits [positions, vocabulary]."""
    best = logits.softmax(-1).topk(min(top, logits.shape[-1]))
    return [
        [Guess(tokenizer.decode([id_]), id_, probability) for id_, probability in zip(ids, chances, strict=True)]
        for ids, chances in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]
