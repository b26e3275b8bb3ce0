"""The ten features of each event (token, block).

No feature needs a vector of the model's width beyond its projections on a frame and its inner products with two
others, so each norm's gain is folded into the frames once and the wide tensors are reduced to those first. After that,
short axes come first: a tensor operation is several times slower along a last axis of two or three.
"""

from collections.abc import Sequence
from dataclasses import dataclass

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

# With x the residual and o and m the attention and MLP outputs, the way through a block is x + α(o + m).
_ALPHAS = (0.0, 0.5, 1.0)
_SIMPSON = (1 / 6, 4 / 6, 1 / 6)
_PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))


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
        self._rotations = transport(at[:-1], at[1:]).mT.contiguous()
        self._eps = frames.new_tensor([norm.eps for norm in norms])[:, None]
        self._centred = norms[-1].centred
        self._centre = centre
        self._path = frames.new_tensor([[1, alpha, alpha] for alpha in _ALPHAS])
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
        self._overlaps = frames[1:].mT @ frames[:-1]

    def motion(self, residuals: Tensor, attention: Tensor, mlp: Tensor) -> Motion:
        """From `residuals` [B + 1, n, d] and the contributions [B, n, d], all in float32."""
        if self._centred:
            residuals, attention, mlp = (v - v.mean(-1, keepdim=True) for v in (residuals, attention, mlp))
        parts, folded = [part.contiguous() for part in (residuals[:-1], attention, mlp)], self._folded[1:]
        projected = torch.stack([part.bmm(folded) for part in parts])  # [part, B, n, k]
        products = torch.stack([_inner(parts[i], parts[j]) for i, j in _PAIRS])  # [pair, B, n]

        # The three points of Simpson's rule on the way from x to x + o + m, and the norm's Jacobian at each.
        along = _mixed(self._along, products).unflatten(0, (3, 3))  # [(itself, o, m), point, B, n]
        inverse_rms = (along[0].clamp(min=0) + self._eps[1:]).rsqrt_()[..., None]  # [point, B, n, 1]
        points = _mixed(self._path, projected).mul_(inverse_rms)  # [point, B, n, k]
        radial = along[1:, ..., None].transpose(0, 1) * inverse_rms.square()[:, None]  # [point, (o, m), B, n, 1]
        pushed = (projected[1:] * inverse_rms[:, None]).sub_(radial * points[:, None])
        shares = _mixed(self._simpson, pushed)[0]  # [(o, m), B, n, k]
        update = shares[0] + shares[1]
        curvature = update - pushed[-1, 0] - pushed[-1, 1]

        entering = (products[0] / residuals.shape[-1] + self._eps[:-1]).rsqrt_()[..., None]  # [B, n, 1]
        first = residuals[:1].bmm(self._folded[:1]) * entering[:1]
        coordinates = torch.cat([first, points[-1]]).add_(self._offsets)
        carried, arrived = coordinates[:-1].bmm(self._rotations), coordinates[1:]
        increments = arrived - carried
        centre = increments.mean(1) if self._centre is None else self._centre

        lengths = _length(torch.stack([increments, increments - centre[:, None], *shares, update, curvature])).unbind()
        per_event = (*lengths[:2], turning_angle(carried, arrived), *lengths[2:5], lengths[5] / (lengths[4] + EPSILON))
        per_token = (*sideways_ratios(shares, arrived), self._drift(residuals, entering))
        features = torch.stack([*per_event, *(values.expand_as(lengths[0]) for values in per_token)])
        return Motion(features.permute(2, 1, 0), increments.transpose(0, 1))

    def _drift(self, residuals: Tensor, inverse_rms: Tensor) -> Tensor:
        """[n]: how differently neighbouring frames see the state at which one hands over to the next."""
        (gain, shift), at = self._handover_norms, self._handovers
        states = residuals.index_select(0, at).mul_(inverse_rms.index_select(0, at)).mul_(gain).add_(shift)
        both = states.bmm(self._frame_pairs)
        old, new = both.chunk(2, -1)
        squared = _length(both).square() - 2 * (new.bmm(self._overlaps) * old).sum(-1)
        return (squared.clamp(min=0).sqrt() / (_length(states) + EPSILON)).sum(0)


def turning_angle(before: Tensor, after: Tensor) -> Tensor:
    """The angle between vectors [..., k]. The arc cosine would lose most digits of a small one."""
    before, after = _unit(before), _unit(after)
    return 2 * torch.atan2(_length(after - before), _length(after + before))


def sideways_ratios(shares: Tensor, arrived: Tensor) -> Tensor:
    """[2, n]: the median over depth of each share [2, B, n, k] of the update across the heading [B, n, k]."""
    heading = _unit(arrived)
    sideways = shares - (shares * heading).sum(-1, keepdim=True) * heading
    ratios = _length(sideways) / (_length(sideways[0] + sideways[1]) + EPSILON)
    # Of two middle values, torch takes the lower.
    return (ratios.median(1).values - ratios.neg().median(1).values) / 2


def _mixed(weights: Tensor, terms: Tensor) -> Tensor:
    """[i, ...]: sums of `terms` [j, ...] with `weights` [i, j]."""
    return weights.mm(terms.flatten(1)).view(-1, *terms.shape[1:])


def _inner(one: Tensor, other: Tensor) -> Tensor:
    """Of contiguous vectors [..., d]. Unlike `vecdot`, it makes no tensor of their size."""
    if one is other:
        return _length(one).square()
    width = one.shape[-1]
    return one.view(-1, 1, width).bmm(other.view(-1, 1, width).mT).view(one.shape[:-1])


def _length(vectors: Tensor) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(vectors, dim=-1)
    return length


def _unit(vectors: Tensor) -> Tensor:
    return vectors / _length(vectors).clamp_(min=1e-12)[..., None]
