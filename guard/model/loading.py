"""Loading a model by name, on the fastest device and dtype at hand."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from guard.errors import ModelError

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has units for it; emulated, it is slower than float32."""
    if device.type == "cpu":
        has = torch.cpu.get_capabilities()
        return torch.bfloat16 if any(has.get(unit) for unit in ("avx512_bf16", "amx_bf16", "bf16")) else torch.float32
    if device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.float16
    return torch.bfloat16


def load_model(name: str, *, device: str | None = None, dtype: str | torch.dtype | None = None) -> tuple[Any, Any]:
    """The model and tokenizer for a Hugging Face id or a folder."""
    if isinstance(dtype, str):
        if dtype not in _DTYPES:
            raise ModelError(f"Unknown dtype {dtype!r}. Use one of {', '.join(_DTYPES)}.")
        dtype = _DTYPES[dtype]
    try:
        where = torch.empty(0, device=device or torch.accelerator.current_accelerator(check_available=True)).device
    except (RuntimeError, AssertionError, ImportError):  # Each backend that is not built in refuses in its own way.
        raise ModelError(f"There is no device {device!r} here. Name another, such as cpu.") from None
    try:
        model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype or fastest_dtype(where), trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # The hub, safetensors and tokenizers each raise types of their own.
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"Cannot load the model {name!r}; check the id or folder. {cause}") from error
    return model.to(where), tokenizer
