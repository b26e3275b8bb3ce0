"""Forward passes of the guard's own over token ids, and hooks that only the calling thread feels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from threading import get_ident
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from guard.errors import InputError, ModelError
from guard.model.anatomy import Anatomy, main_output

Tap = Callable[[Tensor], Tensor | None]
"""Sees a module's hidden states, and may return others to take their place."""


@contextmanager
def tapped(
    outputs: Mapping[nn.Module, Tap], inputs: Mapping[nn.Module, Tap] | None = None, *, first: bool = False
) -> Iterator[None]:
    """Call each tap on its module's output or input, in this thread only.

    Taps that edit an output should go `first`, so that hooks which read it see what the next module will see.
    """
    thread = get_ident()

    def after(tap: Tap, module: nn.Module, arguments: tuple[Any, ...], output: Any) -> Any:
        if get_ident() != thread or (states := tap(main_output(output))) is None:
            return None
        return (states, *output[1:]) if isinstance(output, tuple) else states

    def before(tap: Tap, module: nn.Module, arguments: tuple[Any, ...]) -> Any:
        if get_ident() != thread or (states := tap(arguments[0])) is None:
            return None
        return (states, *arguments[1:])

    with ExitStack() as hooks:
        for module, tap in outputs.items():
            hooks.enter_context(module.register_forward_hook(partial(after, tap), prepend=first))
        for module, tap in (inputs or {}).items():
            hooks.enter_context(module.register_forward_pre_hook(partial(before, tap)))
        yield


@contextmanager
def differentiating(anatomy: Anatomy) -> Iterator[None]:
    """Lift the caller's `inference_mode`, so that gradients can be switched on where they are needed."""
    if any(parameter.is_inference() for parameter in anatomy.blocks[-1].parameters()):
        raise ModelError("The lens needs gradients, but the model was loaded in inference_mode. Load it outside.")
    with torch.inference_mode(False), torch.no_grad():
        yield


def context_length(model: Anatomy | PreTrainedModel) -> int | None:
    """The most tokens that the model reads at once, where it says."""
    return getattr(model.config.get_text_config(), "max_position_embeddings", None)


def run_blocks(anatomy: Anatomy, passages: Sequence[Sequence[int]]) -> None:
    """Run the decoder for the sake of its hooks. Passages are padded on the right, where no real token can see it."""
    longest, limit = max(map(len, passages)), context_length(anatomy)
    if limit and longest > limit:
        raise InputError(f"The text has {longest} tokens, but the model reads at most {limit}. Shorten it.")
    ids = torch.tensor([[*passage, *[0] * (longest - len(passage))] for passage in passages])
    ids = ids.to(anatomy.model.device)
    with anatomy.inspecting():
        anatomy.decoder(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)


class _Seen(Exception):
    """Ends a pass whose later blocks nobody reads."""


@torch.no_grad()
def block_outputs(anatomy: Anatomy, passages: Sequence[Sequence[int]], layers: Sequence[int]) -> Tensor:
    """The outputs [layers, passages, tokens, d] of the given blocks, in the model's dtype."""
    seen: dict[int, Tensor] = {}

    def keep(layer: int, states: Tensor) -> None:
        seen[layer] = states.to(anatomy.device)
        if layer == max(layers):
            raise _Seen

    with suppress(_Seen), tapped({anatomy.blocks[layer]: partial(keep, layer) for layer in layers}):
        run_blocks(anatomy, passages)
    return torch.stack([seen[layer] for layer in layers])


@torch.no_grad()
def extend(
    anatomy: Anatomy, start: Sequence[Sequence[int]], length: int, choose: Callable[[int, Tensor], Tensor]
) -> list[list[int]]:
    """Grow rows of equal size to `length` tokens. `choose(position, logits [rows, vocabulary])` gives each next column.

    `generate` is not used: it would bring in the user's generation settings and the global random state.
    """
    columns, cache = [torch.tensor(start)], None
    with anatomy.inspecting():
        for position in range(len(start[0]), length):
            ids = columns[-1].to(anatomy.model.device)
            mask = ids.new_ones(len(ids), position)
            output = anatomy.decoder(input_ids=ids, attention_mask=mask, cache=cache, use_cache=True)
            cache = output.cache
            columns.append(choose(position, anatomy.logits(output.last_hidden_state[:, -1])).cpu()[:, None])
    return torch.cat(columns, 1).tolist()
