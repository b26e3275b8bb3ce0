"""Choosing one answer's tokens with settings and a random generator of its own, whatever else is in its batch."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import MinPLogitsWarper, RepetitionPenaltyLogitsProcessor, TopKLogitsWarper, TopPLogitsWarper

from guard.chat.text import Codec
from guard.engines.sampling_settings import Sampling as Sampling
from guard.errors import InputError

UNLIKELY = -9999.0
"""Stands for a log-probability that is not finite, which JSON cannot hold."""


@dataclass(frozen=True)
class Chosen:
    """A token with the model's own log-probabilities, before any penalty or temperature."""

    token: int
    logprob: float
    leaders: list[tuple[int, float]]


class Sampler:
    """A logits processor for one row: the largest score that it returns is the sampled token's.

    Args:
        sampling: The settings, with no gaps left to fill.
        vocabulary: The number of the model's tokens, against which `logit_bias` is checked.
        prompt: Its tokens count for the repetition penalty.
        constraint: A logits processor that rules tokens out, after the penalties and before the draw.
    """

    def __init__(
        self,
        sampling: Sampling,
        vocabulary: int,
        prompt: Sequence[int],
        constraint: Callable[[Tensor, Tensor], Tensor] | None = None,
    ) -> None:
        unknown = [token for token in sampling.logit_bias if not 0 <= token < vocabulary]
        if unknown:
            raise InputError(f"logit_bias names token {unknown[0]}, and the model's are 0 to {vocabulary - 1}.")
        self.sampling, self._constraint = sampling, constraint
        self.chosen: list[Chosen] = []
        self._prompt = prompt
        self._generator: torch.Generator | None = None

    def __call__(self, answer: Tensor, logits: Tensor) -> Tensor:
        """From the answer so far [n] and the model's logits [vocabulary]."""
        scores = self._penalised(answer, logits)
        if self._constraint:
            scores = self._constraint(answer, scores)
        scores = self._drawn(scores)
        if self.sampling.logprobs is not None:
            token, log_p = int(scores.argmax()), logits.log_softmax(-1).nan_to_num(UNLIKELY, neginf=UNLIKELY)
            values, tokens = log_p.topk(self.sampling.logprobs)
            leaders = list(zip(tokens.tolist(), values.tolist(), strict=True))
            self.chosen.append(Chosen(token, float(log_p[token]), leaders))
        return scores

    def _penalised(self, answer: Tensor, scores: Tensor) -> Tensor:
        sampling = self.sampling
        if sampling.repetition_penalty and sampling.repetition_penalty != 1:
            seen = torch.cat([answer.new_tensor(self._prompt), answer])
            scores = RepetitionPenaltyLogitsProcessor(float(sampling.repetition_penalty))(seen[None], scores[None])[0]
        if sampling.frequency_penalty or sampling.presence_penalty:
            counts = torch.bincount(answer, minlength=len(scores))
            scores = scores - counts * (sampling.frequency_penalty or 0)
            scores = scores - (counts > 0) * (sampling.presence_penalty or 0)
        if sampling.logit_bias:
            tokens, biases = zip(*sampling.logit_bias.items(), strict=True)
            scores = scores.index_add(0, answer.new_tensor(tokens), scores.new_tensor(biases))
        return scores

    def _filtered(self, scores: Tensor) -> Tensor:
        """The scores [vocabulary] with -inf for the tokens that top-k, top-p and min-p rule out."""
        sampling, scores = self.sampling, scores[None]
        if sampling.top_k:
            scores = TopKLogitsWarper(sampling.top_k)(None, scores)
        if sampling.top_p is not None and sampling.top_p < 1:
            # Top-p sorts what it is given, so it is given only what top-k has left.
            left = scores[0].isfinite().nonzero()[:, 0]
            scores = scores.index_copy(1, left, TopPLogitsWarper(sampling.top_p)(None, scores[:, left]))
        if sampling.min_p:
            scores = MinPLogitsWarper(sampling.min_p)(None, scores)
        return scores[0]

    def _drawn(self, scores: Tensor) -> Tensor:
        """Gumbel noise is tied to each token, so a batch's rounding changes a seeded draw only at a near tie."""
        sampling = self.sampling
        if not sampling.temperature:
            return scores
        scores = self._filtered((scores - scores.max()) / max(sampling.temperature, 1e-6))
        if self._generator is None:
            seed = secrets.randbits(63) if sampling.seed is None else sampling.seed % 2**64
            self._generator = torch.Generator(scores.device).manual_seed(seed)
        uniform = torch.rand(scores.shape, generator=self._generator, device=scores.device)
        return scores - uniform.clamp_(min=1e-20).log_().neg_().log_()


def spelling(codec: Codec, token: int) -> str:
    """A token's text in the middle of an answer. Alone, some tokenizers would drop its leading space."""
    before = codec.ids(".")
    return codec.decode([*before, token]).text[len(codec.decode(before).text) :]
