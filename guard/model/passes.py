"""Forward passes of the guard's own over token ids, and hooks that only the calling thread feels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from os.path import commonprefix
from threading import get_ident
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache, PreTrainedModel

from guard.errors import InputError, ModelError
from guard.model.anatomy import Anatomy, main_output
from guard.model.prefixes import can_reuse

Tap = Callable[[Tensor], Tensor | None]
"""Sees a module's hidden states, and may return others to take their place."""
_SHARE_WORTH_CACHING = 0.1


@contextmanager
def tapped(
    outputs: Mapping[nn.Module, Tap], inputs: Mapping[nn.Module, Tap] | None = None, *, first: bool = False
) -> Iterator[None]:
    """Call each tap on its module's output or input, in this thread only.

    Taps that edit an output should go `first`, so that hooks which read it see what the next module will see.
    """
    thread = get_ident()

    def after(tap: Tap, module: nn.Module, arguments: tuple[Any, ...], output: Any) -> Any:
        states = tap(main_output(output)) if get_ident() == thread else None
        if states is None:
            return None
        return (states, *output[1:]) if isinstance(output, tuple) else states

    def before(tap: Tap, module: nn.Module, arguments: tuple[Any, ...]) -> Any:
        states = tap(arguments[0]) if get_ident() == thread else None
        return None if states is None else (states, *arguments[1:])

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


def run_blocks(anatomy: Anatomy, passages: Sequence[Sequence[int]], cache: Any = None) -> None:
    """Run the decoder for the sake of its hooks. Passages are padded on the right, where no real token can see it."""
    longest, limit = max(map(len, passages)), context_length(anatomy)
    whole = longest + (0 if cache is None else cache.get_seq_length())
    if limit and whole > limit:
        raise InputError(f"The text has {whole} tokens, but the model reads at most {limit}. Shorten it.")
    ids = torch.tensor([[*passage, *[0] * (longest - len(passage))] for passage in passages])
    ids = ids.to(anatomy.model.device)
    with anatomy.inspecting():
        anatomy.decoder(
            input_ids=ids, attention_mask=ids.new_ones(len(ids), whole), cache=cache, use_cache=cache is not None
        )


class _Seen(Exception):
    """Ends a pass whose later blocks nobody reads."""


@torch.no_grad()
def block_outputs(anatomy: Anatomy, passages: Sequence[Sequence[int]], layers: Sequence[int]) -> Tensor:
    """The outputs [layers, passages, tokens, d] of the given blocks, in the model's dtype."""
    shared = len(commonprefix([list(passage[:-1]) for passage in passages]))  # noqa: RUF071
    # A start that all have is read once. Attention from a cache is slower, so a short one is not worth it.
    if len(passages) < 2 or shared < _SHARE_WORTH_CACHING * max(map(len, passages)) or not can_reuse(anatomy.config):
        return _outputs(anatomy, passages, layers)
    cache = DynamicCache(config=anatomy.config)
    start = _outputs(anatomy, [passages[0][:shared]], layers, cache)
    cache.batch_repeat_interleave(len(passages))
    rest = _outputs(anatomy, [passage[shared:] for passage in passages], layers, cache)
    return torch.cat([start.expand(-1, len(passages), -1, -1), rest], 2)


def _outputs(anatomy: Anatomy, passages: Sequence[Sequence[int]], layers: Sequence[int], cache: Any = None) -> Tensor:
    seen: dict[int, Tensor] = {}

    def keep(layer: int, states: Tensor) -> None:
        seen[layer] = states.to(anatomy.device)
        if layer == max(layers):
            raise _Seen

    with suppress(_Seen), tapped({anatomy.blocks[layer]: partial(keep, layer) for layer in layers}):
        run_blocks(anatomy, passages, cache)
    return torch.stack([seen[layer] for layer in layers])


def neutral_options(model: Any) -> dict[str, Any]:
    """Options that undo the model's generation config, so that `generate` takes the top token of the raw logits.

    A logits processor then has the only say. The model's special tokens stay as they are.
    """
    config = model.generation_config
    defaults = config._get_default_generation_params()
    kept = ("bos_token_id", "eos_token_id", "pad_token_id", "transformers_version", "_from_model_config")
    return {name: defaults.get(name) for name in config.to_diff_dict() if name not in kept} | {"max_length": None}
