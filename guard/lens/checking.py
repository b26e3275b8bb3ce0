"""Whether a lens describes a model."""

from dataclasses import replace

import torch
from torch import Tensor

from guard.errors import ProfileError
from guard.lens.band import middle_band
from guard.lens.corpus import Passages
from guard.lens.exact import pull_back
from guard.lens.matrices import LensAgreement, Matrices
from guard.model.anatomy import Anatomy
from guard.model.fingerprint import weights_fingerprint

# A cosine over d numbers varies little between directions, so the passes go to steadying the exact side.
_DIRECTIONS = 3
_PASSAGES = 8


def checked(lens: Matrices, anatomy: Anatomy, passages: Passages) -> Matrices:
    """The lens, with the model's middle band and its agreement with exact backward passes on record."""
    band = tuple(middle_band(anatomy, passages))
    directions = torch.randn(_DIRECTIONS, anatomy.width, generator=torch.Generator().manual_seed(0))
    exact = pull_back(anatomy, passages[:_PASSAGES], directions, lens.layers).cpu()
    judged = [index for index, layer in enumerate(lens.layers) if layer in band] or list(range(len(lens.layers)))

    def cosines(rows: Tensor) -> Tensor:
        return torch.cosine_similarity(rows, exact, dim=-1).mean(-1).nan_to_num()

    ours = cosines(lens.rows(directions, lens.layers))
    agreement = LensAgreement(
        cosine=float(ours[judged].mean()),
        logit_lens_cosine=float(cosines(directions)[judged].mean()),
        by_layer=dict(zip(lens.layers, ours.tolist(), strict=True)),
    )
    return replace(lens, origin=lens.origin.model_copy(update={"band": band, "agreement": agreement}))


def check_identity(lens: Matrices, anatomy: Anatomy) -> None:
    """Refuse a lens whose shape or recorded weights are not this model's."""
    if lens.width != anatomy.width or not all(0 <= layer < anatomy.depth for layer in lens.layers):
        raise ProfileError(
            f"The lens has width {lens.width} and layers {min(lens.layers)} to {max(lens.layers)}, but the model has "
            f"width {anatomy.width} and {anatomy.depth} layers. Use the model that it was fitted on."
        )
    if lens.origin.fingerprint not in (None, weights_fingerprint(anatomy)):
        raise ProfileError(
            f"The lens was fitted on other weights ({lens.origin.model}). Use those, or run `guard lens fit`."
        )
