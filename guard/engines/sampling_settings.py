"""How a request asks for its tokens to be chosen. It needs no torch, so that an endpoint can take it too."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

_DEFAULT_TOP_K = 50
"""What `generate` keeps when it samples and the model names no top_k."""


@dataclass(frozen=True)
class Sampling:
    """One answer's sampling parameters. What is None comes from the model's generation config."""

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

    def completed(self, config: Any, *, varied: bool) -> Self:
        """A copy with the gaps filled from a `GenerationConfig`.

        `varied` answers are sampled even if the model's own are greedy.
        """
        samples = config.do_sample or varied or self.top_p not in (None, 1) or self.top_k or self.min_p
        defaults = {name: getattr(config, name) for name in ("top_p", "top_k", "min_p", "repetition_penalty")}
        defaults["temperature"] = (config.temperature or 1.0) if samples else 0.0
        temperature = defaults["temperature"] if self.temperature is None else self.temperature
        if temperature and defaults["top_k"] is None:
            defaults["top_k"] = _DEFAULT_TOP_K
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})
