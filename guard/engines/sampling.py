"""Choosing one answer's tokens with settings and a random generator of its own, whatever else is in its batch."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os.path import commonprefix
from typing import Any, Self

import torch
from torch import Tensor

from guard.chat.prompt import ChatFormat, Prompt
from guard.chat.text import Codec
from guard.errors import InputError

UNLIKELY = -9999.0
"""Stands for a log-probability that is not finite, which JSON cannot hold."""
# The nucleus is nearly always among this many tokens, and finding them is much cheaper than sorting the vocabulary.
_LEADERS = 256
# What `generate` keeps when it samples and the settings have no top_k.
_TOP_K = 50


@dataclass(frozen=True)
class Sampling:
    """What is None comes from the model's generation settings."""

    temperature: float | None = None
    """0 takes the likeliest token."""
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    logit_bias: Mapping[int, float] = field(default_factory=dict)
    seed: int | None = None
    logprobs: int | None = None
    """Keep each token's log-probability, with this many of the likeliest alternatives."""

    def completed(self, settings: Any, *, varied: bool) -> Self:
        """With the gaps filled from a `GenerationConfig`. `varied` answers are sampled even if the model's are not."""
        samples = settings.do_sample or varied or self.top_p not in (None, 1) or self.top_k or self.min_p
        own = {name: getattr(settings, name) for name in ("top_p", "top_k", "min_p", "repetition_penalty")}
        own["temperature"] = (settings.temperature or 1.0) if samples else 0.0
        if own["top_k"] is None and (own["temperature"] if self.temperature is None else self.temperature):
            own["top_k"] = _TOP_K
        return replace(self, **{name: value for name, value in own.items() if getattr(self, name) is None})


@dataclass(frozen=True)
class Chosen:
    """A token with the model's own log-probabilities, before any penalty or temperature."""

    token: int
    logprob: float
    leaders: list[tuple[int, float]]


class Sampler:
    """A logits processor for one row: the largest score that it returns is the sampled token's.

    The answer is made to start with one of `openings`, of the model's choice.
    """

    def __init__(
        self, sampling: Sampling, vocabulary: int, prompt: Sequence[int], openings: Sequence[list[int]] = ()
    ) -> None:
        if unknown := [token for token in sampling.logit_bias if not 0 <= token < vocabulary]:
            raise InputError(f"logit_bias names token {unknown[0]}, and the model's are 0 to {vocabulary - 1}.")
        self.sampling, self._openings = sampling, openings
        self.opening: Sequence[int] = commonprefix(openings) or ()  # noqa: RUF071
        """The tokens that all openings share."""
        self.chosen: list[Chosen] = []
        self._prompt = prompt
        self._generator: torch.Generator | None = None

    def __call__(self, answer: Tensor, logits: Tensor) -> Tensor:
        """From the answer so far [n] and the model's logits [vocabulary]."""
        scores = self._drawn(self._opened(answer, self._penalised(answer, logits)))
        if self.sampling.logprobs is not None:
            token, log_p = int(scores.argmax()), logits.log_softmax(-1).nan_to_num(UNLIKELY, neginf=UNLIKELY)
            values, tokens = log_p.topk(self.sampling.logprobs)
            leaders = list(zip(tokens.tolist(), values.tolist(), strict=True))
            self.chosen.append(Chosen(token, float(log_p[token]), leaders))
        return scores

    def _opened(self, answer: Tensor, scores: Tensor) -> Tensor:
        at = len(answer)
        unfinished = [opening for opening in self._openings if len(opening) > at]
        written = answer.tolist() if unfinished else []
        if allowed := [opening[at] for opening in unfinished if opening[:at] == written]:
            tokens = answer.new_tensor(allowed)
            return torch.full_like(scores, -torch.inf).scatter(0, tokens, scores[tokens].clamp(min=UNLIKELY))
        return scores

    def _penalised(self, answer: Tensor, scores: Tensor) -> Tensor:
        sampling = self.sampling
        if (penalty := sampling.repetition_penalty) and penalty != 1:
            seen = torch.cat([answer.new_tensor(self._prompt), answer])
            before = scores[seen]
            scores = scores.scatter(0, seen, torch.where(before < 0, before * penalty, before / penalty))
        if sampling.frequency_penalty or sampling.presence_penalty:
            counts = torch.bincount(answer, minlength=len(scores))
            scores = (
                scores - counts * (sampling.frequency_penalty or 0) - (counts > 0) * (sampling.presence_penalty or 0)
            )
        if bias := sampling.logit_bias:
            scores = scores.index_add(0, answer.new_tensor(list(bias)), scores.new_tensor(list(bias.values())))
        return scores

    def _drawn(self, scores: Tensor) -> Tensor:
        """Gumbel noise is tied to each token, so a batch's rounding changes a seeded draw only at a near tie."""
        sampling = self.sampling
        if not sampling.temperature:
            return scores
        scores = (scores - scores.max()) / max(sampling.temperature, 1e-6)
        if sampling.top_k and sampling.top_k < len(scores):
            scores = _at_least(scores, scores.topk(sampling.top_k).values[-1])
        if sampling.top_p is not None and sampling.top_p < 1:
            scores = _at_least(scores, _nucleus_edge(scores, sampling.top_p))
        if sampling.min_p:
            scores = _at_least(scores, scores.new_tensor(sampling.min_p).log())
        if self._generator is None:
            seed = secrets.randbits(63) if sampling.seed is None else sampling.seed % 2**64
            self._generator = torch.Generator(scores.device).manual_seed(seed)
        uniform = torch.rand(scores.shape, generator=self._generator, device=scores.device)
        return scores - uniform.clamp_(min=1e-20).log_().neg_().log_()


def call_openings(chat: ChatFormat, prompt: Prompt, names: Sequence[str]) -> list[list[int]]:
    """For each tool, the tokens of an answer that calls it, up to its arguments.

    The cut is made between tokens of a whole call, since half of a token such as `{"` would lead the model astray.
    """
    before, after = chat.template.around_tool_name(prompt.request)
    arguments, openings = max(0, after.rfind("{"), after.rfind("<")), []
    for name in names:
        call, named = chat.codec.encode(before + name + after), len(before + name)
        tokens = zip(call.ids, call.spans, strict=True)
        openings.append([token for token, (start, end) in tokens if start <= named or end <= named + arguments])
    return openings


def spelling(codec: Codec, token: int) -> str:
    """A token's text in the middle of an answer. Alone, some tokenizers would drop its leading space."""
    before = codec.ids(".")
    return codec.decode([*before, token]).text[len(codec.decode(before).text) :]


def _at_least(scores: Tensor, edge: Tensor) -> Tensor:
    return scores.masked_fill(scores < edge, -torch.inf)


def _nucleus_edge(scores: Tensor, mass: float) -> Tensor:
    """The lowest score among the fewest tokens whose probabilities add up to `mass`."""
    for count in (min(_LEADERS, len(scores)), len(scores)):
        leading = scores.topk(count).values
        short = int(((leading - scores.logsumexp(0)).exp().cumsum(0) < mass).sum())
        if short < count:
            break
    return leading[min(short, count - 1)]
