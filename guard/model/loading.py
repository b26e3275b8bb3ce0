"""Loading a model by name, on the fastest device and dtype at hand."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from huggingface_hub import try_to_load_from_cache
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
)
from transformers.utils import find_adapter_config_file, is_peft_available

from guard.errors import ModelError

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_VOCABULARY_FILES = ("tokenizer.json", "tokenizer.model", "tekken.json", "spm.model", "vocab.json", "vocab.txt")
_BEYOND_FLOAT16 = ("gemma", "glm4")
"""The starts of the model types whose states are known to leave float16's range, on some inputs or on all."""
_FLOAT16_HEADROOM = 2


def fastest_dtype(device: torch.device) -> torch.dtype:
    """The 16-bit dtype that the device has units for. A CPU with none is fastest in float32."""
    if device.type == "cpu":
        has = torch.cpu.get_capabilities()
        return torch.bfloat16 if any(has.get(unit) for unit in ("avx512_bf16", "amx_bf16", "bf16")) else torch.float32
    if device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.float16
    return torch.bfloat16


def load_model(name: str, *, device: str | None = None, dtype: str | torch.dtype | None = None) -> tuple[Any, Any]:
    """The language model and tokenizer for a Hugging Face id or a folder.

    `device` is by default the machine's accelerator, and `dtype` the fastest there that can hold the model's states.
    """
    if isinstance(dtype, str):
        if dtype not in _DTYPES:
            raise ModelError(f"Unknown dtype {dtype!r}. Use one of {', '.join(_DTYPES)}.")
        dtype = _DTYPES[dtype]
    try:
        where = torch.empty(0, device=device or torch.accelerator.current_accelerator(check_available=True)).device
    except (RuntimeError, AssertionError, ImportError):  # Each backend that is not built in refuses in its own way.
        raise ModelError(f"There is no device {device!r} here. Name another, such as cpu.") from None
    model, tokenizer = load_pretrained(_language_model, name, dtype=dtype or fastest_dtype(where))
    model = model.to(where)
    if dtype is None and model.dtype == torch.float16 and not _fits_float16(model, tokenizer):
        del model
        # Emulated, it is slower. But it has the range of float32 in half the memory.
        return load_model(name, device=device, dtype=torch.bfloat16)
    return model, tokenizer


def load_pretrained(load_weights: Callable[..., Any], name: str, *, dtype: torch.dtype) -> tuple[Any, Any]:
    """A model and its tokenizer. The hub is asked only if the download cache lacks them.

    `load_weights` is called as transformers' `from_pretrained` is.
    """

    def load(*, local_files_only: bool) -> tuple[Any, Any]:
        options = {"trust_remote_code": False, "local_files_only": local_files_only}
        # The weights come last, so that a download which was interrupted never passes for a whole one.
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        adapter_options = {"local_files_only": local_files_only}
        return load_weights(name, dtype=dtype, adapter_kwargs=adapter_options, **options), tokenizer

    try:
        if _has_cached_vocabulary(name):
            # Even to read its cache, the hub's client would first fetch a list that its telemetry needs.
            with suppress(OSError), patch("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True):
                return load(local_files_only=True)
        return load(local_files_only=False)
    except ModelError:
        raise
    except Exception as error:  # The hub, safetensors and tokenizers each raise types of their own.
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"Cannot load the model {name!r}; check the id or folder. {cause}") from error


def _has_cached_vocabulary(name: str) -> bool:
    """Kept from the hub, transformers would make an empty tokenizer for a model that has only its weights cached."""
    return Path(name).is_dir() or any(isinstance(try_to_load_from_cache(name, f), str) for f in _VOCABULARY_FILES)


def _language_model(name: str, **options: Any) -> Any:
    local_files_only = options["local_files_only"]
    if find_adapter_config_file(name, local_files_only=local_files_only):
        if not is_peft_available():
            raise ModelError(f"{name} holds an adapter, which would be ignored. Run: pip install peft")
        return AutoModelForCausalLM.from_pretrained(name, **options)
    kind = type(AutoConfig.from_pretrained(name, trust_remote_code=False, local_files_only=local_files_only))
    # Some checkpoints, such as Mistral 3's, load only together with their vision tower.
    needs_vision = kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and kind not in MODEL_FOR_CAUSAL_LM_MAPPING
    return (AutoModelForImageTextToText if needs_vision else AutoModelForCausalLM).from_pretrained(name, **options)


@torch.no_grad()
def _fits_float16(model: Any, tokenizer: Any) -> bool:
    """Whether the states stay well within float16's range. The largest are at the start of any text."""
    if model.config.model_type.startswith(_BEYOND_FLOAT16):
        return False
    ids = torch.tensor([tokenizer.encode("Hello.\nWhat is 17 times 23?")], device=model.device)
    output = model(input_ids=ids, output_hidden_states=True, use_cache=False)
    limit = torch.finfo(torch.float16).max / _FLOAT16_HEADROOM
    return all(states.abs().max() < limit for states in (*output.hidden_states, output.logits))
