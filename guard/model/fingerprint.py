"""Recognising a model's weights, in any floating-point dtype."""

import hashlib
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn

from guard.model.anatomy import Anatomy, weight_of

_SAMPLES = 256
_PROBE_LENGTH = 24
_HEAD_PROBES = 4
_HEAD_TOKENS = 1024

# The relative change of the probe states up to which two models count as one. See docs/calibration.md for how far
# rounding and real changes move them.
BEHAVIOUR_TOLERANCE = 0.05


def _sample(parameter: Tensor) -> Tensor:
    # A stride one short of even spacing moves along the rows as well as down them.
    stride = max(1, parameter.numel() // _SAMPLES - 1)
    return parameter.reshape(-1)[::stride][:_SAMPLES].to("cpu", torch.bfloat16)


def _samples(module: nn.Module) -> Iterator[Tensor]:
    for path in list(dict(module.named_parameters())):
        owner, _, name = path.rpartition(".")
        yield _sample(weight_of(module.get_submodule(owner), name))


def _digest(samples: Iterable[Tensor]) -> str:
    return hashlib.sha256(torch.cat([*samples]).view(torch.int16).numpy().tobytes()).hexdigest()


def weights_fingerprint(anatomy: Anatomy) -> str:
    """A hash of values sampled from every weight of the decoder, rounded to bfloat16 so that float32 agrees."""
    return _digest(_samples(anatomy.decoder))


def head_fingerprint(anatomy: Anatomy) -> str | None:
    """A hash of values sampled from the output head. None where the head is only the input embedding."""
    # Told by value, since a device map may leave a tied head with a copy.
    embedding = _sample(weight_of(anatomy.model.get_input_embeddings()))
    own = [sample for sample in _samples(anatomy.head) if not torch.equal(sample, embedding)]
    return _digest(own) if own else None


@torch.no_grad()
def probe_states(anatomy: Anatomy, ids: list[int]) -> Tensor:
    """The last hidden states [T, d] for a fixed prompt, which show what sampling weights cannot, such as an adapter."""
    with anatomy.inspecting():
        prompt = torch.tensor([ids[:_PROBE_LENGTH]], device=anatomy.model.device)
        states: Tensor = anatomy.decoder(input_ids=prompt, use_cache=False).last_hidden_state[0]
    return states.float().cpu()


@torch.no_grad()
def probe_logits(anatomy: Anatomy) -> Tensor:
    """The head's logits for a few fixed vectors, at tokens spread over the vocabulary.

    The vectors are like noise. Real states give all logits a large common part, which would hide a change of head.
    """
    vectors = torch.arange(_HEAD_PROBES * anatomy.width, dtype=torch.float64).square().sin().float()
    with anatomy.inspecting():
        logits = anatomy.logits(vectors.view(_HEAD_PROBES, -1).to(anatomy.device))
    return logits[:, :: max(1, logits.shape[1] // _HEAD_TOKENS)].contiguous().cpu()


def probes(anatomy: Anatomy, ids: list[int]) -> dict[str, Tensor]:
    """What a profile keeps to recognise its model by."""
    return {"probe_states": probe_states(anatomy, ids), "probe_logits": probe_logits(anatomy)}


def drift(states: Tensor, recorded: Tensor) -> float:
    """The median relative distance between two results of a probe, which is 1 where their shapes differ."""
    if states.shape != recorded.shape:
        return 1.0
    return float(((states - recorded).norm(dim=-1) / recorded.norm(dim=-1)).median())
