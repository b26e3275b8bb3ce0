"""The ten features of each event (token, block).

No feature needs a vector of the model's width beyond its projections on a frame and its inner products with two
others, so each norm's gain is folded into the frames once and the wide tensors are read in a single pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor

from guard.flow.frames import transport, window_at, windows
from guard.model.anatomy import Norm

GROUPS = {
    "motion": ("step", "centred_step", "turning_angle"),
    "attribution": ("attention", "mlp", "update", "residual_ratio"),
    "ratio": ("attention_ratio", "mlp_ratio"),
    "drift": ("drift",),
}
FEATURES = tuple(name for names in GROUPS.values() for name in names)
EPSILON = 1e-6


@dataclass(frozen=True)
class Motion:
    features: Tensor
    """[n, B, 10], in the order of `FEATURES`."""
    increments: Tensor
    """[n, B, k], the Δp whose mean over tokens is the centre."""


class Geometry:
    """Frames [windows, d, k], made ready for one model's norms.

    `centre` [B, k] is the usual increment at each block; without it, the mean over the given tokens serves.
    `keep_shift` leaves the norms' learned shift in the states, which the method removes.
    """

    def __init__(
        self, frames: Tensor, norms: Sequence[Norm], centre: Tensor | None = None, *, keep_shift: bool = False
    ) -> None:
        depth = len(norms) - 1
        at = frames[window_at(depth)]
        gains = torch.stack([norm.gain for norm in norms])
        shifts = torch.stack([norm.shift for norm in norms]) * keep_shift
        self._folded = gains[:, :, None] * at
        self._offsets = shifts[:, None] @ at
        self._rotations = transport(at[:-1], at[1:])
        self._eps = torch.tensor([norm.eps for norm in norms], device=frames.device)[:, None]
        self._centred = norms[-1].centred
        self._centre = centre
        self._simpson = torch.tensor([1 / 6, 4 / 6, 1 / 6], device=frames.device)
        self._path = torch.tensor([[1, alpha, alpha] for alpha in (0, 0.5, 1)], device=frames.device)

        self._handovers = [window[-1] for window in windows(depth)[:-1]]
        self._handover_norms = (gains[self._handovers, None], shifts[self._handovers, None])
        self._frame_pairs = torch.cat([frames[:-1], frames[1:]], -1)
        self._overlaps = frames[1:].mT @ frames[:-1]

    def motion(self, residuals: Tensor, attention: Tensor, mlp: Tensor) -> Motion:
        """From `residuals` [B + 1, n, d] and the contributions [B, n, d], all in float32."""
        if self._centred:
            residuals, attention, mlp = (v - v.mean(-1, keepdim=True) for v in (residuals, attention, mlp))
        width = residuals.shape[-1]
        parts = (residuals[:-1], attention, mlp)
        projected = torch.stack([part @ self._folded[1:] for part in parts], 2)  # [B, n, 3, k]
        gram = _gram(parts)  # [B, n, 3, 3]

        # The three points of Simpson's rule on the way from x to x + o + m, and the norm's Jacobian at each.
        along = self._path @ gram  # [B, n, point, part]: the point's inner product with x, o and m
        inverse_rms = torch.rsqrt((along * self._path).sum(-1).clamp(min=0) / width + self._eps[1:, None])
        points = (self._path @ projected) * inverse_rms[..., None]  # [B, n, point, k]
        radial = along[..., 1:] * (inverse_rms.square() / width)[..., None]  # [B, n, point, (o, m)]
        pushed = projected[:, :, None, 1:] * inverse_rms[..., None, None] - radial[..., None] * points[..., None, :]
        shares = (pushed * self._simpson[:, None, None]).sum(2)  # [B, n, (o, m), k]
        update = shares.sum(2)
        curvature = update - pushed[:, :, -1].sum(2)

        first = residuals[0] @ self._folded[0] * torch.rsqrt(gram[0, :, 0, :1] / width + self._eps[0])
        coordinates = torch.cat([first[None], points[:, :, -1]]) + self._offsets
        carried, arrived = coordinates[:-1] @ self._rotations.mT, coordinates[1:]
        increments = arrived - carried
        centre = increments.mean(1) if self._centre is None else self._centre

        lengths = _length(torch.stack([increments, increments - centre[:, None], *shares.unbind(2), update, curvature]))
        per_token = torch.cat([sideways_ratios(shares, arrived), self._drift(residuals)[:, None]], -1)
        per_event = (*lengths[:2], turning_angle(carried, arrived), *lengths[2:5], lengths[5] / (lengths[4] + EPSILON))
        features = torch.cat([torch.stack(per_event, -1), per_token.expand(len(mlp), -1, -1)], -1)
        return Motion(features.transpose(0, 1), increments.transpose(0, 1))

    def _drift(self, residuals: Tensor) -> Tensor:
        """[n]: how differently neighbouring frames see the state at which one hands over to the next."""
        if not self._handovers:
            return residuals.new_zeros(residuals.shape[1])
        x, (gain, shift) = residuals[self._handovers], self._handover_norms
        states = x * torch.rsqrt(x.square().mean(-1) + self._eps[self._handovers])[..., None] * gain + shift
        old, new = (states @ self._frame_pairs).chunk(2, -1)
        squared = old.square().sum(-1) + new.square().sum(-1) - 2 * ((new @ self._overlaps) * old).sum(-1)
        return (squared.clamp(min=0).sqrt() / (_length(states) + EPSILON)).sum(0)


def turning_angle(before: Tensor, after: Tensor) -> Tensor:
    """The angle between vectors [..., k]. The arc cosine would lose most digits of a small one."""
    before, after = _unit(before), _unit(after)
    return 2 * torch.atan2(_length(after - before), _length(after + before))


def sideways_ratios(shares: Tensor, arrived: Tensor) -> Tensor:
    """[n, 2]: the median over depth of each share [B, n, 2, k] of the update across the heading [B, n, k]."""
    heading = _unit(arrived)[:, :, None]
    sideways = shares - (shares * heading).sum(-1, keepdim=True) * heading
    ordered = (_length(sideways) / (_length(sideways.sum(2, keepdim=True)) + EPSILON)).sort(0).values
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _gram(parts: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    """[B, n, 3, 3], the inner products of x, o and m."""
    products = {(i, i): _length(part).square() for i, part in enumerate(parts)}
    products |= {(i, j): torch.linalg.vecdot(parts[i], parts[j]) for i, j in combinations(range(3), 2)}
    return torch.stack([torch.stack([products[min(i, j), max(i, j)] for j in range(3)], -1) for i in range(3)], -2)


def _length(vectors: Tensor) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(vectors, dim=-1)
    return length


def _unit(vectors: Tensor) -> Tensor:
    return torch.nn.functional.normalize(vectors, dim=-1)
