"""Writing files so that an interruption leaves the old one or the new one, readable by their owner only."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor


def write_bytes(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as partial:
        partial.write(content)
    Path(partial.name).replace(path)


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
