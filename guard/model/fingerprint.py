"""Recognising a model's weights, in any floating-point dtype."""

import hashlib
from collections.abc import Iterator

import torch
from torch import Tensor

from guard.model.anatomy import Anatomy, weight_of

_SAMPLES = 256
_PROBE_LENGTH = 24

# The relative change of the probe states up to which two models count as one. See docs/calibration.md for how far
# rounding and real changes move them.
BEHAVIOUR_TOLERANCE = 0.05


def _samples(anatomy: Anatomy) -> Iterator[Tensor]:
    for path in list(dict(anatomy.decoder.named_parameters())):
        owner, _, name = path.rpartition(".")
        parameter = weight_of(anatomy.decoder.get_submodule(owner), name)
        # A stride one short of even spacing moves along the rows as well as down them.
        stride = max(1, parameter.numel() // _SAMPLES - 1)
        yield parameter.reshape(-1)[::stride][:_SAMPLES].to("cpu", torch.bfloat16)


def weights_fingerprint(anatomy: Anatomy) -> str:
    """A hash of values sampled from every weight of the decoder, rounded to bfloat16 so that float32 agrees."""
    return hashlib.sha256(torch.cat([*_samples(anatomy)]).view(torch.int16).numpy().tobytes()).hexdigest()


@torch.no_grad()
def probe_states(anatomy: Anatomy, ids: list[int]) -> Tensor:
    """The last hidden states [T, d] for a fixed prompt, which show what sampling weights cannot, such as an adapter."""
    with anatomy.inspecting():
        prompt = torch.tensor([ids[:_PROBE_LENGTH]], device=anatomy.model.device)
        states: Tensor = anatomy.decoder(input_ids=prompt, use_cache=False).last_hidden_state[0]
    return states.float().cpu()


def drift(states: Tensor, recorded: Tensor) -> float:
    """The median relative distance between two results of `probe_states`."""
    return float(((states - recorded).norm(dim=-1) / recorded.norm(dim=-1)).median())
