"""A fitted lens as data: its matrices, and where they came from."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from guard.errors import InputError, ProfileError
from guard.evidence import Record

FitMethod = Literal["exact", "mean-field"]

PASS_MARK = 0.8
_IDENTITY = ("method", "model", "fingerprint", "band", "agreement")


class LensAgreement(Record):
    """How a lens compares with exact backward passes along random directions."""

    cosine: float
    """The mean over the layers in the middle band, or over all of a lens that has none there."""
    logit_lens_cosine: float
    """The same for J = I, which a lens must not fall below."""
    by_layer: dict[int, float]

    @property
    def passed(self) -> bool:
        """Whether the lens reaches the pass mark, and does no worse than the logit lens."""
        # The margin is for the last layer, where both are 1 up to rounding.
        return self.cosine >= max(PASS_MARK, self.logit_lens_cosine - 1e-3)

    def __str__(self) -> str:
        return f"cosine {self.cosine:.2f} (pass mark {PASS_MARK}, logit lens {self.logit_lens_cosine:.2f})"


class LensOrigin(Record):
    """How a lens was fitted. A file in the reference's format gives only `passages`."""

    passages: int
    method: FitMethod | None = None
    model: str | None = None
    fingerprint: str | None = None
    corpus: str | None = None
    passage_digests: tuple[str, ...] = ()
    """They show an overlap between two corpora without keeping anyone's text."""
    too_short: int = 0
    band: tuple[int, ...] = ()
    agreement: LensAgreement | None = None


@dataclass(frozen=True, eq=False)
class Matrices:
    """A lens's matrix J for each of its layers, apart from any model."""

    layers: tuple[int, ...]
    values: Tensor
    """float32 [layers, d, d] on the CPU."""
    origin: LensOrigin
    path: Path | None = None
    """The file that it was read from or cached in."""

    @property
    def width(self) -> int:
        """The size d of the states that it reads."""
        return self.values.shape[-1]

    def __getitem__(self, layer: int) -> Tensor:
        if layer not in self.layers:
            raise InputError(f"This lens has the layers {list(self.layers)}, not {layer}. Choose among them.")
        return self.values[self.layers.index(layer)]

    def rows(self, directions: Tensor, layers: Sequence[int]) -> Tensor:
        """`directions [c, d] @ J_l`, as [layers, c, d]."""
        return torch.stack([directions.float() @ self[layer].to(directions.device) for layer in layers])


def merge(lenses: Sequence[Matrices]) -> Matrices:
    """The mean of lenses fitted on disjoint passages, weighted by their counts."""
    if not lenses:
        raise InputError("There is nothing to merge. Give at least one lens.")
    origins = [lens.origin for lens in lenses]
    qualities: dict[str, Sized] = {
        "weights": {origin.fingerprint for origin in origins} - {None},
        "widths": {lens.width for lens in lenses},
        "layers": {lens.layers for lens in lenses},
        "methods": {origin.method for origin in origins} - {None},
    }
    for quality, kinds in qualities.items():
        if len(kinds) > 1:
            raise ProfileError(f"These lenses have different {quality}. Merge only lenses that were fitted alike.")
    digests = [digest for origin in origins for digest in dict.fromkeys(origin.passage_digests)]
    shared = len(digests) - len(set(digests))
    if shared:
        raise ProfileError(f"These lenses would count {shared} passages twice. Fit each on a --corpus of its own.")
    count = sum(origin.passages for origin in origins)
    values = torch.zeros_like(lenses[0].values)
    for lens in lenses:
        values.add_(lens.values, alpha=lens.origin.passages / count)
    merged = LensOrigin(
        passages=count,
        corpus=" + ".join(origin.corpus or "unknown" for origin in origins),
        passage_digests=tuple(digests),
        too_short=sum(origin.too_short for origin in origins),
    )
    # One part without an identity leaves the whole without one, and so it is checked when it is loaded.
    if all(origin.fingerprint for origin in origins):
        weakest = min(origins, key=lambda origin: origin.agreement.cosine if origin.agreement else 1.0)
        merged = merged.model_copy(update={name: getattr(weakest, name) for name in _IDENTITY})
    return Matrices(lenses[0].layers, values, merged)
