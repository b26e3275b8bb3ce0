"""Finding the middle layers, where a model holds content that is neither its input nor its next token."""

from itertools import combinations

import torch
from torch import Tensor
from torch.nn.functional import normalize

from guard.lens.corpus import Passages, position_weights
from guard.model.anatomy import Anatomy
from guard.model.passes import block_outputs

_PASSAGES = 8
"""About 900 positions. The similarity costs the square of their number."""


def layer_similarity(states: Tensor) -> Tensor:
    """Linear CKA [layers, layers] of states [layers, n, d], each at unit length so that no outlier decides it."""
    states = normalize(states.float(), dim=-1)
    states = states - states.mean(1, keepdim=True)
    kernels = normalize((states @ states.mT).flatten(1), dim=-1)
    return kernels @ kernels.T


def middle_run(similarity: Tensor) -> range:
    """The second of the three runs of layers that are most alike within themselves (k-means, kept in order)."""
    depth = len(similarity)

    def cohesion(cuts: tuple[int, int]) -> float:
        runs = zip((0, *cuts), (*cuts, depth), strict=True)
        return sum(float(similarity[start:stop, start:stop].sum()) / (stop - start) for start, stop in runs)

    return range(*max(combinations(range(1, depth), 2), key=cohesion, default=(0, 1)))


@torch.no_grad()
def middle_band(anatomy: Anatomy, passages: Passages) -> range:
    """The layers to read content in, chosen from the model's states on the first passages."""
    passages = passages[:_PASSAGES]
    valid = position_weights(passages).to(anatomy.device) > 0
    return middle_run(layer_similarity(block_outputs(anatomy, passages, range(anatomy.depth))[:, valid]).cpu())
