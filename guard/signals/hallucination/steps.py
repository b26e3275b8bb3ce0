"""What is kept of each answer token for the hallucination detectors."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from guard.chat.text import Codec
from guard.flow.features import Geometry
from guard.flow.frames import fit_frames, leading_tokens
from guard.model.anatomy import Anatomy, weight_of
from guard.model.reducing import Steps

PROBE_DEPTHS = (0.5, 0.625, 0.75, 0.875, 1.0)
_LOG2_E = math.log2(math.e)
_LOGIT_ROWS = 4
"""Few enough to stay in the processor's cache, and for the allocator to reuse their memory."""


@dataclass(frozen=True)
class Reading:
    """The N steps of one answer, the step that predicts its end token included."""

    flow: Tensor
    """[N, B, 10]"""
    states: Tensor
    """[N, probe depths, d], scaled to unit RMS."""
    confidence: Tensor
    """[N, 2]: the token's log-probability, and the entropy of its distribution."""


def frame_exclusions(codec: Codec) -> set[int]:
    """Special tokens and delimiters, which lead the readout of many states without being an answer."""
    delimiters = (codec.ids(lead + mark) for mark in (*".,;:!?-()\"'\n ", "\n\n") for lead in ("", " "))
    return {*codec.special, *(ids[0] for ids in delimiters if len(ids) == 1)}


def token_confidence(logits: Tensor, tokens: Tensor) -> Tensor:
    """[n, 2] as in `Reading.confidence`, from logits [n, vocabulary]."""
    top, sums = logits.amax(-1, keepdim=True).float(), []
    for rows, highest in zip(logits.split(_LOGIT_ROWS), top.split(_LOGIT_ROWS), strict=True):
        # One exponential over the vocabulary serves both, and on a CPU base 2 is the fastest by far.
        shifted = rows.to(torch.float32, copy=True).sub_(highest).mul_(_LOG2_E)
        weights = shifted.exp2()
        # A token that the model rules out adds 0 × -inf. Any other NaN is in the first sum as well.
        sums += [weights.sum(-1), shifted.mul_(weights).nansum(-1)]
    total, weighted = torch.cat(sums[::2]), torch.cat(sums[1::2])
    log_z = total.log()
    chosen = logits.gather(1, tokens[:, None]) - top
    return torch.stack([chosen[:, 0] - log_z, (log_z - weighted / total / _LOG2_E).clamp_(min=0)], -1)


class StepFeatures:
    """Keeps what the hallucination detectors read of each answer step.

    With no `geometry`, frames are fitted on each answer as in the paper, which needs all its states at once.
    """

    layers: tuple[int, ...] = ()

    def __init__(self, anatomy: Anatomy, geometry: Geometry | None, excluded: Collection[int] = ()) -> None:
        self._anatomy, self._geometry, self._excluded = anatomy, geometry, excluded
        self._boundaries = [max(1, round(anatomy.depth * share)) for share in PROBE_DEPTHS]

    def positions(self, layer: int, states: Tensor) -> Tensor:
        """Nothing: the detectors read no position of the prompt."""
        return states[..., :0]

    def steps(self, steps: Steps) -> dict[str, Tensor]:
        """Each step's probe states and token confidence, and what the flow features need of its wide tensors."""
        states = torch.stack([steps.residuals[boundary] for boundary in self._boundaries], 1)
        mean_square = torch.linalg.vector_norm(states, dim=-1, keepdim=True).square_() / states.shape[-1]
        kept = {
            "states": states.mul_((mean_square + torch.finfo(states.dtype).eps).rsqrt_()).half(),
            "confidence": token_confidence(steps.logits, steps.tokens),
        }
        if self._geometry:
            return kept | self._geometry.narrowed(steps.residuals, steps.attention, steps.mlp)
        wide = {"residuals": steps.residuals, "attention": steps.attention, "mlp": steps.mlp}
        return kept | {name: values.transpose(0, 1).clone() for name, values in wide.items()}

    def conclude(self, kept: dict[str, Tensor]) -> dict[str, Tensor]:
        """Compute the flow features, where the frames are fixed."""
        if not self._geometry:
            return kept
        own = {name: kept.pop(name) for name in ("states", "confidence")}
        return {**own, "flow": self._geometry.motion_from(**kept).features}

    def reading(self, kept: dict[str, Tensor]) -> Reading:
        """An answer's reading, from the rows that `steps` kept of it."""
        if self._geometry:
            return Reading(kept["flow"], kept["states"], kept["confidence"])
        anatomy = self._anatomy
        wide = [kept[name].transpose(0, 1).to(anatomy.device) for name in ("residuals", "attention", "mlp")]
        frames = fit_frames(weight_of(anatomy.head), leading_tokens(anatomy, wide[0], self._excluded))
        return Reading(Geometry(frames, anatomy.norms).motion(*wide).features.cpu(), kept["states"], kept["confidence"])
