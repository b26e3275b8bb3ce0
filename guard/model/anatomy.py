"""A model's blocks, norms and readout, checked against what the model really computes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from threading import get_ident
from typing import Any

import torch
from torch import Tensor, nn
from transformers import GenerationMixin

from guard.errors import ModelError
from guard.model.families import FAMILIES, Layout


@dataclass(frozen=True)
class Norm:
    """RMSNorm, or LayerNorm when `centred`, in float32."""

    gain: Tensor
    shift: Tensor
    eps: float
    centred: bool

    def unshifted(self, x: Tensor) -> Tensor:
        """The norm of `x` [..., d] without its learned shift."""
        x = x.float()
        if self.centred:
            x = x - x.mean(-1, keepdim=True)
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + self.eps) * self.gain

    def __call__(self, x: Tensor) -> Tensor:
        return self.unshifted(x) + self.shift


def main_output(output: Any) -> Tensor:
    """The hidden states in what a module returns."""
    states: Tensor = output[0] if isinstance(output, tuple) else output
    return states


def weight_of(module: nn.Module, name: str = "weight") -> Tensor:
    """A module's own parameter, fetched if a device map has offloaded it."""
    weight: Tensor = getattr(module, name)
    if weight.is_meta and hasattr(module, "_hf_hook"):
        from accelerate.utils import align_module_device

        with align_module_device(module):
            weight = getattr(module, name)
    return weight.detach()


def generator_in(model: nn.Module) -> Any:
    """The transformers model itself, inside any wrapper such as `torch.compile` or a LoRA adapter.

    An adapter that works in its wrapper is refused, since the model inside would answer without it.
    """
    for module in model.modules():
        for adapter in getattr(module, "peft_config", {}).values():
            if adapter.is_prompt_learning or getattr(adapter, "alora_invocation_tokens", None):
                raise ModelError(
                    f"This {adapter.peft_type.value} adapter works outside the model's layers, so the guard would "
                    "answer without it. Use an ordinary LoRA adapter, or serve the tuned model behind an endpoint."
                )
        if isinstance(module, GenerationMixin) and not getattr(module.config, "is_encoder_decoder", False):
            return module
    raise ModelError(f"{type(model).__name__} is not a decoder-only language model. Use AutoModelForCausalLM.")


def is_compiled(model: nn.Module, parts: Sequence[nn.Module] = ()) -> bool:
    """Whether the model or any of `parts` runs compiled code, which ignores hooks added after it was traced."""
    return any(
        module._compiled_call_impl is not None or hasattr(module.forward, "_torchdynamo_orig_callable")
        for module in (model, *parts)
    )


class _SumOfModules(nn.Module):
    """Stands for two modules of a block whose outputs are added, so that one forward hook can read the sum."""

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.first, self.second = first, second

    def register_forward_hook(self, hook: Callable[..., Any], **options: Any) -> Any:
        """Call `hook` with the sum once both have run, until the context that this returns is left."""
        earlier_by_thread: dict[int, Tensor] = {}

        def keep(_module: nn.Module, _arguments: Any, output: Any) -> None:
            earlier_by_thread[get_ident()] = main_output(output)

        def add(_module: nn.Module, arguments: Any, output: Any) -> None:
            earlier = earlier_by_thread.pop(get_ident(), None)
            if earlier is not None:
                hook(self, arguments, earlier + main_output(output))

        hooks = ExitStack()
        hooks.enter_context(self.first.register_forward_hook(keep, **options))
        hooks.enter_context(self.second.register_forward_hook(add, **options))
        return hooks


class Anatomy:
    """A model's blocks, norms and output head, found by `layout` and checked on a forward pass.

    Boundary b is the residual entering block b, and boundary `depth` leaves the last block. By default the layout is
    that of the model's family.
    """

    def __init__(self, model: nn.Module, layout: Layout | None = None) -> None:
        self.model = generator_in(model)
        self.config = self.model.config.get_text_config()
        self.layout = layout = layout or FAMILIES.get(self.model.config.model_type, Layout())
        self.decoder = self._find(self.model, (layout.decoder,))
        self.blocks: list[nn.Module] = list(self._find(self.decoder, (layout.blocks,)).children())
        self.attention = [self._find(block, layout.attention) for block in self.blocks]
        self.mlp = [self._find_mlp(block) for block in self.blocks]
        self.head: nn.Linear = self.model.get_output_embeddings()
        self.depth = len(self.blocks)
        self.width: int = self.head.weight.shape[1]
        if self.model.device.type == "meta":
            raise ModelError("The input embedding is offloaded. In the device_map, give it a device that computes.")
        self.device = weight_of(self.head).device
        self.residual_scale = float(getattr(self.config, layout.residual_scale or "", 1.0))
        self._norm_modules = [
            *(self._find(block, (layout.input_norm,)) if layout.input_norm else None for block in self.blocks),
            self._find(self.decoder, (layout.final_norm,)),
        ]
        self.norms = [self._read_norm(module) for module in self._norm_modules]
        """The first norm that reads each boundary."""
        self._check()

    @property
    def compiled(self) -> bool:
        """Whether the model, its decoder or a block runs under `torch.compile`."""
        return is_compiled(self.model, (self.decoder, *self.blocks))

    def readout(self, x: Tensor) -> Tensor:
        """The float32 logits [..., vocabulary] that the model would give for a last residual `x` [..., d]."""
        return self.logits(self.norms[-1](x.to(self.device)))

    def logits(self, normed: Tensor) -> Tensor:
        """The float32 logits of normed states [..., d], with the family's scaling and capping."""
        logits: Tensor = self.head(normed.to(self.head.weight.dtype)).float()
        logits = logits / getattr(self.config, self.layout.logit_divisor or "", 1.0)
        cap = getattr(self.config, "final_logit_softcapping", None)
        return cap * torch.tanh(logits / cap) if cap else logits

    @contextmanager
    def inspecting(self) -> Iterator[None]:
        """A context for the guard's own passes: no dropout, which would draw random numbers, and no compiled code."""
        with ExitStack() as restore:
            if self.model.training:
                for module in self.model.modules():
                    restore.callback(setattr, module, "training", module.training)
                self.model.eval()
            if self.compiled:
                restore.enter_context(torch.compiler.set_stance("force_eager"))
            yield

    def _unsupported(self, difference: str) -> ModelError:
        return ModelError(
            f"Cannot read {type(self.model).__name__}: {difference}. "
            "Describe the model with layout=guard.Layout(...), or pass signals=False."
        )

    def _find(self, parent: nn.Module, paths: Sequence[str]) -> nn.Module:
        modules: dict[str, nn.Module] = dict(parent.named_modules())
        for path in paths:
            if path in modules:
                return modules[path]
        children = ", ".join(name for name, _ in parent.named_children())
        raise self._unsupported(f"expected {' or '.join(paths)} in {type(parent).__name__}, found {children}")

    def _find_mlp(self, block: nn.Module) -> nn.Module:
        mlp = self._find(block, self.layout.mlp)
        shared = getattr(block, self.layout.shared_mlp or "", None)
        return mlp if shared in (None, mlp) else _SumOfModules(mlp, shared)

    def _read_norm(self, module: nn.Module | None) -> Norm:
        def vector(name: str, absent: float, offset: float = 0.0) -> Tensor:
            if module is None or getattr(module, name, None) is None:
                return torch.full((self.width,), absent, device=self.device)
            return weight_of(module, name).float().to(self.device) + offset

        eps = getattr(module, "variance_epsilon", None) or getattr(module, "eps", None) or 1e-6
        gain = vector("weight", 1.0, self.layout.gain_offset)
        return Norm(gain, vector("bias", 0.0), eps, centred=isinstance(module, nn.LayerNorm))

    @torch.no_grad()
    def _check(self) -> None:
        seen: dict[nn.Module, tuple[Tensor | None, Tensor]] = {}

        def keep(thread: int, module: nn.Module, arguments: tuple[Any, ...], output: Any) -> None:
            if get_ident() == thread:
                seen[module] = (arguments[0] if arguments else None, main_output(output))

        ids = torch.arange(5, 11, device=self.model.device)[None]
        with ExitStack() as hooks, self.inspecting():
            for module in (*self.blocks, *self.attention, *self.mlp, *filter(None, self._norm_modules)):
                hooks.enter_context(module.register_forward_hook(partial(keep, get_ident())))
            logits = self.model(input_ids=ids, use_cache=False).logits

        def value(module: nn.Module, side: int) -> Tensor:
            found = seen.get(module, (None, None))[side]
            if found is None:
                raise self._unsupported(f"{type(module).__name__} was not called with the hidden states first")
            return found.float().to(self.device)

        def expect(claim: str, ours: Tensor, theirs: Tensor, size: Tensor | None = None) -> None:
            if ours.shape != theirs.shape:
                raise self._unsupported(f"{claim} (shape {tuple(ours.shape)}, expected {tuple(theirs.shape)})")
            error = float((ours - theirs).norm() / (theirs if size is None else size).norm())
            allowed = max(1e-3, 4 * torch.finfo(self.model.dtype).eps)
            if not error <= allowed:
                raise self._unsupported(f"{claim} (relative error {error:.3g}, expected at most {allowed:.3g})")

        boundaries = [value(self.blocks[0], 0), *(value(block, 1) for block in self.blocks)]
        for b, (attention, mlp) in enumerate(zip(self.attention, self.mlp, strict=True)):
            x, y = boundaries[b], boundaries[b + 1]
            update = self.residual_scale * (value(attention, 1) + value(mlp, 1)).reshape(x.shape)
            # The first position holds huge activations, which would hide an error at the others.
            size = torch.maximum(x.abs(), y.abs())[:, 1:]
            expect(f"input + attention + MLP is not the output of block {b}", (x + update)[:, 1:], y[:, 1:], size)
        for b, norm in enumerate(self._norm_modules):
            if norm is not None:
                expect(f"the norm at boundary {b} is not as described", self.norms[b](boundaries[b]), value(norm, 1))
        expect("the readout does not give the model's logits", self.readout(boundaries[-1]), logits.float())
