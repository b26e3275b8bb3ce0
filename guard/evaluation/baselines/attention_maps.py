"""An answer's attention maps and hidden states at every block, and the model's reply to a question about it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from guard.errors import ModelError
from guard.model.anatomy import Anatomy, weight_of
from guard.model.passes import tapped


@dataclass(frozen=True)
class Inside:
    """The n tokens of an answer, after P tokens of prompt, in float32."""

    states: Tensor
    """[B, n, d], each block's output."""
    attention: Tensor
    """[B, heads, n, P + n]"""


class Inspection:
    """Reads one prompt once, for any number of continuations. No other thread may use the model meanwhile."""

    @torch.no_grad()
    def __init__(self, anatomy: Anatomy, prompt: Sequence[int]) -> None:
        self._anatomy, self._prompt = anatomy, list(prompt)
        self._cache = self._feed(prompt, None).cache

    @torch.no_grad()
    def inside(self, answer: Sequence[int]) -> Inside:
        """The states and attention maps of `answer` after the prompt."""
        anatomy = self._anatomy
        states: dict[int, Tensor] = {}
        taps = {block: partial(states.__setitem__, index) for index, block in enumerate(anatomy.blocks)}
        with _explicit_attention(anatomy.model), tapped(taps):
            maps = self._feed(answer, deepcopy(self._cache), output_attentions=True).attentions or ()
        shapes = [None if found is None else found.shape[-1] for found in maps]
        if shapes != [len(self._prompt) + len(answer)] * anatomy.depth:
            raise ModelError(
                "Some of this model's blocks have no full attention map. Leave out llm-check and hallushift."
            )
        return Inside(*(torch.cat([part.float().cpu() for part in parts]) for parts in (states.values(), maps)))

    @torch.no_grad()
    def lead(self, ids: Sequence[int], token: int, rival: int) -> Tensor:
        """How far `token` leads `rival` in the readout after `ids`, which usually start with the prompt."""
        known = len(self._prompt)
        reuse = len(ids) > known and list(ids[:known]) == self._prompt
        output = self._feed(ids[known:], deepcopy(self._cache)) if reuse else self._feed(ids, None)
        # The logits themselves are rounded to the model's dtype, which would tie most answers.
        rows = weight_of(self._anatomy.head)[[token, rival]].float().cpu()
        lead: Tensor = (rows[0] - rows[1]) @ output.last_hidden_state[0, -1].float().cpu()
        return lead

    def _feed(self, ids: Sequence[int], cache: Any, **options: Any) -> Any:
        anatomy = self._anatomy
        with anatomy.inspecting():
            fed = torch.tensor([ids], device=anatomy.model.device)
            return anatomy.decoder(input_ids=fed, cache=cache, use_cache=True, **options)


@contextmanager
def _explicit_attention(model: Any) -> Iterator[None]:
    """The fused kernels never form the map."""
    before = model.config._attn_implementation
    model.set_attn_implementation("eager")
    try:
        yield
    finally:
        model.set_attn_implementation(before)
