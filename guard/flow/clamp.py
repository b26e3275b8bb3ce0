"""The paper's clamp: a block's step, in the subspace where the leading tokens compete, is held to its usual size."""

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from guard.flow.frames import COMPETITORS, RANK
from guard.model.anatomy import Anatomy, weight_of

REFERENCE_POSITIONS = 64
_SLACK = 1.15


@dataclass(frozen=True)
class Clamp:
    """Shortens one block's step within a frame to at most `limit`."""

    frame: Tensor
    """[d, k]"""
    limit: Tensor

    @classmethod
    @torch.no_grad()
    def fit(cls, anatomy: Anatomy, block: int, before: Tensor, after: Tensor, excluded: Collection[int]) -> "Clamp":
        """The clamp for `block`, from its input and output [n, d] up to the position that predicts the culprit.

        The `excluded` tokens are kept out of the frame.
        """
        before, after = before.float().to(anatomy.device), after.float().to(anatomy.device)
        logits = anatomy.logits(anatomy.norms[block + 1].unshifted(after[-1]))
        logits[sorted(excluded)] = -torch.inf
        rows = weight_of(anatomy.head)[logits.topk(COMPETITORS + 1).indices].float()
        directions = torch.nn.functional.normalize(rows[0] - rows[1:], dim=-1)
        frame = torch.linalg.svd(directions.cpu(), full_matrices=False).Vh[:RANK].T.to(anatomy.device)
        steps = ((after - before) @ frame).norm(dim=-1)
        return cls(frame, _SLACK * steps[-REFERENCE_POSITIONS - 1 : max(1, len(steps) - 1)].median())

    def __call__(self, before: Tensor, after: Tensor) -> Tensor:
        """The block's output [..., d] with its step shortened. The step's direction and all outside the frame stay."""
        frame = self.frame.to(after.device)
        step = (after.float() - before.float()) @ frame
        excess = 1 - (self.limit.to(after.device) / step.norm(dim=-1, keepdim=True).clamp(min=1e-12)).clamp(max=1)
        shortened: Tensor = after.float() - (excess * step) @ frame.T
        return shortened.to(after.dtype)
