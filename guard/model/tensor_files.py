"""Tensor files that an interruption leaves either whole or as they were."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from guard.atomic_files import replacing
from guard.model.cache_keys import cache_path

Input = TypeVar("Input")
Tensors = dict[str, Tensor]
Computed = Generator[Iterable[tuple[Path, Tensors]], None, None]
"""Results with their cache files, a batch at a time."""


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


def remembered(
    kind: str, inputs: object, compute: Callable[[], Tensors], code: Callable[..., object] | None = None
) -> Tensors:
    """What `compute` gave before for the same `inputs` and `code`, or what it gives now. See `cache_path`.

    By default the code is that of `compute` itself.
    """
    path = cache_path(kind, code or compute, inputs)
    tensors = read_cached(path)
    if tensors is None:
        tensors = compute()
        write_cached(path, tensors)
    return tensors


def remembered_each(
    inputs: Sequence[tuple[Path, Input]],
    compute: Callable[[dict[Path, Input]], Computed],
    report: Callable[[int, int], None],
) -> list[Tensors]:
    """The result for each input, from its cache file. `compute` is given the inputs that have none yet.

    Each batch is written as it comes, so an interrupted run resumes. `report` hears how many are done, of how many.
    """
    found = {path: read_cached(path) for path, _ in inputs}
    missing = {path: one for path, one in inputs if found[path] is None}
    done = len(found) - len(missing)
    report(done, len(found))
    with closing(compute(missing)) as batches:
        for batch in batches:
            for path, tensors in batch:
                write_cached(path, tensors)
                # Read back, it no longer keeps its whole batch in memory.
                found[path] = read_cached(path)
                done += 1
            report(done, len(found))
    return [found[path] or {} for path, _ in inputs]
