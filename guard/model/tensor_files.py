"""Tensor files that an interruption leaves either whole or as they were."""

from collections.abc import Callable, Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from guard.atomic_files import replacing
from guard.model.cache_keys import cache_path


def write_bytes(path: Path, content: bytes, *, private: bool = True) -> None:
    """Write a file whole. By default only its owner can read it, since answers and states come from users' data."""
    with replacing(path, private=private) as temporary:
        temporary.write_bytes(content)


def tensor_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    """Named tensors in the safetensors format."""
    return save({name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()})


def write_cached(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Keep named tensors in a file that only its owner can read."""
    write_bytes(path, tensor_bytes(tensors))


def read_cached(path: Path) -> dict[str, Tensor] | None:
    """The tensors in a cache file, or None when it is missing or damaged and must be computed again."""
    try:
        return load(path.read_bytes())
    except (FileNotFoundError, SafetensorError):
        return None


def remembered(kind: str, inputs: object, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """What `compute` gave before for the same `inputs` and code, or what it gives now. See `cache_path`."""
    path = cache_path(kind, compute, inputs)
    tensors = read_cached(path)
    if tensors is None:
        tensors = compute()
        write_cached(path, tensors)
    return tensors
