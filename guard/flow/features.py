"""The ten features of each event (token, block).

No feature needs a vector of the model's width beyond its projections on a frame and its inner products with two
others, so each norm's gain is folded into the frames once and the wide tensors are reduced to those first. After that,
tokens come last: a tensor operation is several times slower along a short last axis.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from guard.flow.frames import transport, window_at, windows
from guard.model.anatomy import Anatomy, Norm

GROUPS = {
    "motion": ("step", "centred_step", "turning_angle"),
    "attribution": ("attention", "mlp", "update", "residual_ratio"),
    "ratio": ("attention_ratio", "mlp_ratio"),
    "drift": ("drift",),
}
FEATURES = tuple(name for names in GROUPS.values() for name in names)
EPSILON = 1e-6

# With x the residual and o and m the attention and MLP outputs, the way through a block is x + α(o + m).
_ALPHAS = (0.0, 0.5, 1.0)
_SIMPSON = (1 / 6, 4 / 6, 1 / 6)
_PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))


@dataclass(frozen=True)
class Motion:
    """How n tokens move through B blocks."""

    features: Tensor
    """[n, B, 10], in the order of `FEATURES`."""
    increments: Tensor
    """[n, B, k], the Δp whose mean over tokens is the centre."""


@dataclass(frozen=True)
class Frames:
    """Frames that were fixed once for a model, and serve all its answers."""

    frames: Tensor
    """[windows, d, k]"""
    centre: Tensor
    """[B, k], the usual increment at each block."""

    @classmethod
    def stored(cls, tensors: Mapping[str, Tensor]) -> Self | None:
        """From a profile's `flow` tensors. None for a profile without any, which fits frames on each answer."""
        return cls(**tensors) if tensors else None

    def geometry(self, anatomy: Anatomy, *, keep_shift: bool = False) -> "Geometry":
        """The frames made ready for this model's norms, on its device."""
        frames, centre = self.frames.to(anatomy.device), self.centre.to(anatomy.device)
        return Geometry(frames, anatomy.norms, centre, keep_shift=keep_shift)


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
        self._offsets = at.mT @ shifts[..., None]
        self._rotations = transport(at[:-1], at[1:])
        self._eps = frames.new_tensor([norm.eps for norm in norms])[:, None]
        self._centred = norms[-1].centred
        self._centre = centre
        self._path = frames.new_tensor([[1, alpha, alpha] for alpha in _ALPHAS])
        self._identity = torch.eye(3, device=frames.device)
        self._simpson = frames.new_tensor([_SIMPSON])
        # From the inner products of `_PAIRS` to each point's with itself, with o and with m, divided by the width.
        along = [
            [[1, 2 * a, 2 * a, a * a, 2 * a * a, a * a] for a in _ALPHAS],
            [[0, 1, 0, a, a, 0] for a in _ALPHAS],
            [[0, 0, 1, 0, a, a] for a in _ALPHAS],
        ]
        self._along = frames.new_tensor(along).flatten(0, 1) / frames.shape[1]

        handovers = [window[-1] for window in windows(depth)[:-1]]
        # Indexing by a list would copy it to the device, and wait for the device, at every call.
        self._handovers = torch.tensor(handovers, dtype=torch.long, device=frames.device)
        self._handover_norms = (gains[handovers, None], shifts[handovers, None])
        self._frame_pairs = torch.cat([frames[:-1], frames[1:]], -1)
        self._overlaps = frames[:-1].mT @ frames[1:]

    def motion(self, residuals: Tensor, attention: Tensor, mlp: Tensor) -> Motion:
        """The motion of n tokens, from `residuals` [B + 1, n, d] and the contributions [B, n, d] in float32."""
        return self.motion_from(**self.narrowed(residuals, attention, mlp))

    def narrowed(self, residuals: Tensor, attention: Tensor, mlp: Tensor) -> dict[str, Tensor]:
        """All that `motion` needs of the wide tensors, each [n, ...]."""
        if self._centred:
            residuals, attention, mlp = (v - v.mean(-1, keepdim=True) for v in (residuals, attention, mlp))
        parts, folded = [part.contiguous() for part in (residuals[:-1], attention, mlp)], self._folded[1:]
        (gain, shift), at = self._handover_norms, self._handovers
        products = torch.stack([_inner(parts[i], parts[j]) for i, j in _PAIRS])  # [pair, B, n]
        entering = (products[0] / residuals.shape[-1]).add_(self._eps[:-1]).rsqrt_()[..., None]  # [B, n, 1]
        handed = residuals.index_select(0, at).mul_(entering.index_select(0, at)).mul_(gain).add_(shift)
        return {
            "first": residuals[0].mm(self._folded[0]).mul_(entering[0]),
            "projected": torch.stack([part.bmm(folded) for part in parts]).permute(2, 0, 1, 3),
            "products": products.permute(2, 0, 1),
            "handed": handed.bmm(self._frame_pairs).div_(_length(handed, -1)[..., None] + EPSILON).transpose(0, 1),
        }

    def motion_from(self, first: Tensor, projected: Tensor, products: Tensor, handed: Tensor) -> Motion:
        """The motion from what `narrowed` gave. Its many small operations cost least when given many tokens."""
        projected = projected.flatten(1).T.contiguous().view(*projected.shape[1:], -1)  # [part, B, k, n]

        # The three points of Simpson's rule on the way from x to x + o + m, and the norm's Jacobian at each.
        along = _mixed(self._along, products.permute(1, 2, 0)).unflatten(0, (3, 3))  # [(itself, o, m), point, B, n]
        inverse_rms = (along[0].clamp(min=0) + self._eps[1:]).rsqrt_()  # [point, B, n]
        radial = along[1:] * inverse_rms.pow(3)  # [(o, m), point, B, n]
        # Each vector of interest is a mixture of the three projections, with weights [vector, part, B, n].
        pushed = self._identity[1:, None, :, None, None] * inverse_rms[:, None]
        pushed = pushed - radial[:, :, None] * self._path[:, :, None, None]  # [(o, m), point, part, B, n]
        simpson = _mixed(self._simpson, pushed.transpose(0, 1))[0]
        end = inverse_rms[-1].expand(1, 3, -1, -1)
        weights = torch.cat([simpson, simpson.sum(0, keepdim=True) - pushed[:, -1].sum(0), end])[:, :, :, None]
        mixed = (weights[:, 0] * projected[0]).addcmul_(weights[:, 1], projected[1])
        mixed.addcmul_(weights[:, 2], projected[2])
        shares, curvature = mixed[:2], mixed[2]

        coordinates = torch.cat([first.T[None], mixed[3]]).add_(self._offsets)
        carried, arrived = self._rotations.bmm(coordinates[:-1]), coordinates[1:]
        increments = arrived - carried
        centre = increments.mean(-1) if self._centre is None else self._centre

        update = _length(shares[0] + shares[1])
        motion = (_length(increments), _length(increments - centre[..., None]), turning_angle(carried, arrived))
        attribution = (*_length(shares), update, _length(curvature) / (update + EPSILON))
        per_token = (*sideways_ratios(shares, arrived), self._drift(handed.permute(1, 2, 0)))
        features = torch.stack([*motion, *attribution, *(values.expand_as(update) for values in per_token)])
        return Motion(features.permute(2, 1, 0), increments.permute(2, 0, 1))

    def _drift(self, both: Tensor) -> Tensor:
        """[n]: how differently neighbouring frames see the unit state [handover, 2k, n] that one hands to the next."""
        old, new = both.chunk(2, 1)
        squared = both.square().sum(1) - 2 * (self._overlaps.bmm(new) * old).sum(1)
        return squared.clamp(min=0).sqrt().sum(0)


def turning_angle(before: Tensor, after: Tensor) -> Tensor:
    """The angle between vectors [..., k, n]. The arc cosine would lose most digits of a small one."""
    before, after = _unit(before), _unit(after)
    return 2 * torch.atan2(_length(after - before), _length(after + before))


def sideways_ratios(shares: Tensor, arrived: Tensor) -> Tensor:
    """[2, n]: the median over depth of each share [2, B, k, n] of the update across the heading [B, k, n]."""
    heading = _unit(arrived)
    sideways = shares.addcmul((shares * heading).sum(-2, keepdim=True), heading, value=-1)
    ratios = _length(sideways) / (_length(sideways[0] + sideways[1]) + EPSILON)
    # Of two middle values, torch takes the lower.
    return (ratios.median(1).values - ratios.neg().median(1).values) / 2


def _mixed(weights: Tensor, terms: Tensor) -> Tensor:
    """[i, ...]: sums of `terms` [j, ...] with `weights` [i, j]."""
    return weights.mm(terms.flatten(1)).view(-1, *terms.shape[1:])


def _inner(one: Tensor, other: Tensor) -> Tensor:
    """Of contiguous vectors [..., d]. Unlike `vecdot`, it makes no tensor of their size."""
    if one is other:
        return _length(one, -1).square_()
    width = one.shape[-1]
    return one.view(-1, 1, width).bmm(other.view(-1, 1, width).mT).view(one.shape[:-1])


def _length(vectors: Tensor, dim: int = -2) -> Tensor:
    """torch's norm is fast only along the last axis."""
    length: Tensor = torch.linalg.vector_norm(vectors, dim=-1) if dim == -1 else vectors.square().sum(dim).sqrt_()
    return length


def _unit(vectors: Tensor) -> Tensor:
    return vectors / _length(vectors).clamp_(min=1e-12)[..., None, :]
