"""Tensor files that an interruption leaves either whole or as they were."""

import hashlib
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from guard.atomic_files import replacing
from guard.locations import cache_dir


def write_bytes(path: Path, content: bytes, *, private: bool = True) -> None:
    """Cached answers and states come from users' data, so by default only the owner can read them."""
    with replacing(path, private=private) as draft:
        draft.write_bytes(content)


def tensor_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    return save({name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()})


def write_cached(path: Path, tensors: Mapping[str, Tensor]) -> None:
    write_bytes(path, tensor_bytes(tensors))


def read_cached(path: Path) -> dict[str, Tensor] | None:
    """None when the file is missing or damaged, so that the caller computes it again."""
    try:
        return load(path.read_bytes())
    except (FileNotFoundError, SafetensorError):
        return None


def remembered(kind: str, inputs: bytes, fit: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """What `fit` gave before for the same `inputs` and library version, or what it gives now."""
    path = cache_dir() / kind / hashlib.sha256(version("depthguard").encode() + inputs).hexdigest()[:24]
    if (tensors := read_cached(path)) is None:
        write_cached(path, tensors := fit())
    return tensors
