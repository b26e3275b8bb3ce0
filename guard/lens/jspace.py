"""J-space: the part of a state that a few lens vectors add up to, with no negative coefficient."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Term:
    """One token's lens vector in a decomposition."""

    token: str
    id: int
    coefficient: float
    length: float
    """The coefficient times the length of the lens vector, by which terms can be compared."""


@dataclass(frozen=True)
class Decomposition:
    """A state as a sum of a few lens vectors and a remainder."""

    terms: list[Term]
    """Longest first."""
    remainder: Tensor
    """[d]: what is not in J-space."""
    explained: float
    """The share of the state's squared length that the terms account for."""
    by_chance: float
    """The same for the state with its coordinates shuffled. A whole vocabulary explains some of anything."""


def pursue(x: Tensor, atoms: Tensor, terms: int) -> tuple[Tensor, Tensor]:
    """The indices [k] and positive coefficients [k] of at most `terms` rows of `atoms` [n, d] that sum to near `x`.

    Each step takes the atom best aligned with the remainder. So few coefficients can be refitted exactly, which is
    where the gradient steps of gradient pursuit are heading.
    """
    from scipy.optimize import nnls  # Slow to import, and monitoring never needs it.

    lengths = atoms.norm(dim=-1).clamp_min(1e-30)
    chosen, coefficients = torch.zeros(0, dtype=torch.long, device=x.device), x.new_zeros(0)
    for _ in range(terms):
        alignment, index = (atoms @ (x - coefficients @ atoms[chosen]) / lengths).max(0)
        if alignment <= 1e-5 * x.norm():
            break
        chosen = torch.cat([chosen, index[None]])
        coefficients = x.new_tensor(nnls(atoms[chosen].T.cpu().double().numpy(), x.cpu().double().numpy())[0])
        chosen, coefficients = chosen[coefficients > 0], coefficients[coefficients > 0]
    return chosen, coefficients


def explained(x: Tensor, part: Tensor) -> float:
    """The share of the squared length of `x` that `part` accounts for."""
    return float(1 - (x - part).square().sum() / x.square().sum())


def explained_by_chance(x: Tensor, atoms: Tensor, terms: int) -> float:
    """The share that so many `terms` explain of `x` with its coordinates shuffled."""
    shuffled = x[torch.randperm(len(x), generator=torch.Generator().manual_seed(0)).to(x.device)]
    chosen, coefficients = pursue(shuffled, atoms, terms)
    return explained(shuffled, coefficients @ atoms[chosen])
