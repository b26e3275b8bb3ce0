"""Frames: for each window of blocks, the subspace in which the leading tokens compete."""

from collections.abc import Collection

import torch
from torch import Tensor

from guard.model.anatomy import Anatomy

WINDOW = 8
STRIDE = 4
RANK = 16
COMPETITORS = 32
MAX_DIRECTIONS = 2048


def windows(depth: int) -> list[range]:
    """The overlapping runs of blocks that each get a frame."""
    length = min(WINDOW, depth)
    starts = sorted({*range(0, depth - length + 1, STRIDE), depth - length})
    return [range(start, start + length) for start in starts]


def window_at(depth: int) -> list[int]:
    """For each of the `depth + 1` boundaries, the latest window that holds its block."""
    latest = {block: j for j, window in enumerate(windows(depth)) for block in window}
    return [latest[min(boundary, depth - 1)] for boundary in range(depth + 1)]


@torch.no_grad()
def leading_tokens(anatomy: Anatomy, residuals: Tensor, excluded: Collection[int]) -> Tensor:
    """[B, n, 1 + competitors]: the top token and its runners-up by the readout of each state [B + 1, n, d]."""
    left_out = torch.tensor(sorted(excluded), dtype=torch.long, device=residuals.device)
    ranked = [
        anatomy.logits(norm.unshifted(states)).index_fill(-1, left_out, -torch.inf).topk(COMPETITORS + 1).indices
        for norm, states in zip(anatomy.norms[:-1], residuals, strict=False)
    ]
    return torch.stack(ranked)


@torch.no_grad()
def fit_frames(readout_rows: Tensor, leading: Tensor) -> Tensor:
    """[windows, d, k] with orthonormal columns, from the rows [vocabulary, d] and `leading_tokens`."""
    generator = torch.Generator().manual_seed(0)
    frames = []
    for window in windows(len(leading)):
        ranked = leading[window.start : window.stop].flatten(0, 1)
        chosen = torch.randperm(len(ranked) * COMPETITORS, generator=generator)[:MAX_DIRECTIONS].to(ranked.device)
        top, rival = ranked[chosen // COMPETITORS, 0], ranked[:, 1:].flatten()[chosen]
        directions = torch.nn.functional.normalize(readout_rows[top].float() - readout_rows[rival].float(), dim=-1)
        # The leading eigenvectors of DᵀD are the right singular vectors of D.
        frames.append(torch.linalg.eigh((directions.T @ directions).cpu()).eigenvectors[:, -RANK:].flip(-1))
    return torch.stack(frames).to(readout_rows.device)


def transport(source: Tensor, target: Tensor) -> Tensor:
    """The rotation [..., k, k] that carries a column of coordinates from one frame [..., d, k] into another."""
    left, _, right = torch.linalg.svd((target.mT @ source).cpu())
    rotation: Tensor = (left @ right).to(source.device)
    return rotation
