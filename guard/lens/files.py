"""Lens files: safetensors with JSON metadata, or the `.pt` of anthropics/jacobian-lens."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import safe_open
from safetensors.torch import save_file

from guard.atomic_files import replacing
from guard.errors import InputError, ProfileError
from guard.lens.matrices import LensOrigin, Matrices

MAX_BYTES = 128 * 2**30
"""Enough for 127 layers of width 16,384."""
_METADATA = "depthguard.lens"
_CHECKSUM = "depthguard.crc32"
_CHANGED = "it does not match its checksum"
_INFLATED = "it claims far more numbers than a file of its size holds"


class _DamageError(Exception):
    """What is wrong with a file that could be parsed."""


def check_destination(path: Path) -> None:
    """Refuse a path that a lens cannot be written to, before the fit."""
    if path.suffix.lower() not in (".safetensors", ".pt") or path.is_dir():
        raise InputError(f"Cannot write a lens to {path}. Give a file name that ends in .safetensors or .pt.")


def write_lens(lens: Matrices, path: Path) -> None:
    """Write a lens whole, in the format that the path's suffix names."""
    check_destination(path)
    with replacing(path) as temporary:
        if path.suffix.lower() == ".pt":
            contents = {
                "J": {layer: lens[layer].clone() for layer in lens.layers},
                "n_prompts": lens.origin.passages,
                "source_layers": list(lens.layers),
                "d_model": lens.width,
            }
            torch.save(contents, temporary)
        else:
            tensors = {"J": lens.values.contiguous(), "layers": torch.tensor(lens.layers)}
            origin = lens.origin.model_dump_json()
            save_file(tensors, temporary, {_METADATA: origin, _CHECKSUM: _checksum(tensors, origin)})


def read_lens(source: str | Path) -> Matrices:
    """Read a lens from a file, a folder with a `lens.pt`, or the hub: `hf://OWNER/REPOSITORY[@REVISION][/FILE]`."""
    path = _download(str(source)) if str(source).startswith("hf://") else Path(source).expanduser()
    path = path / "lens.pt" if path.is_dir() else path
    if not path.is_file():
        raise ProfileError(f"There is no lens at {path}. Give a file, or hf://OWNER/REPOSITORY for one on the hub.")
    if path.stat().st_size > MAX_BYTES:
        raise ProfileError(f"{path} is over {MAX_BYTES // 2**30} GB, the limit for a lens. Fit one of fewer --layers.")
    try:
        lens = _read_reference(path) if path.suffix.lower() == ".pt" else _read_own(path)
        _check_contents(lens)
    except _DamageError as fault:
        raise ProfileError(f"{path} is damaged: {fault}. Copy or fit it again.") from None
    except Exception as error:  # pickle, zip, safetensors and pydantic each raise types of their own.
        raise ProfileError(
            f"{path} is damaged or is not a lens ({type(error).__name__}). Make one with `guard lens fit`."
        ) from error
    return replace(lens, path=path)


def _check_contents(lens: Matrices) -> None:
    if not lens.values.numel() or lens.values.shape != (len(lens.layers), lens.width, lens.width):
        raise _DamageError("its matrices are not square, one to a layer")
    if not lens.values.isfinite().all():
        raise _DamageError("it holds values that are not finite")
    if lens.origin.passages < 1:
        raise _DamageError("it was fitted on no passages")


def _read_reference(path: Path) -> Matrices:
    size = path.stat().st_size

    def load(device: str) -> Any:
        contents = torch.load(path, map_location=device, weights_only=True)
        # A view can repeat one stored number without end, and a fitted number takes a byte even when compressed.
        if sum(matrix.numel() for matrix in contents["J"].values()) > size:
            raise _DamageError(_INFLATED)
        return contents

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > torch.float64.itemsize * size:
                raise _DamageError(_INFLATED)
            # This reads no tensor, so a model's checkpoint that was given by mistake is refused at once.
            load("meta")
            # torch writes a checksum for each tensor, and reads none.
            if any(member.CRC for member in archive.infolist()) and archive.testzip():
                raise _DamageError(_CHANGED)
    contents = load("cpu")
    matrices = {int(layer): matrix.detach().float() for layer, matrix in contents["J"].items()}
    layers = tuple(sorted(matrices))
    return Matrices(layers, torch.stack([matrices[n] for n in layers]), LensOrigin(passages=contents["n_prompts"]))


def _read_own(path: Path) -> Matrices:
    with safe_open(path, "pt") as file:
        metadata, tensors = file.metadata(), {name: file.get_tensor(name) for name in ("J", "layers")}
    if metadata.get(_CHECKSUM) != _checksum(tensors, metadata[_METADATA]):
        raise _DamageError(_CHANGED)
    origin = LensOrigin.model_validate_json(metadata[_METADATA])
    return Matrices(tuple(tensors["layers"].tolist()), tensors["J"].float(), origin)


def _checksum(tensors: dict[str, torch.Tensor], origin: str) -> str:
    total = zlib.crc32(origin.encode())
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].detach().cpu().flatten().view(torch.uint8).numpy().data, total)
    return f"{total:08x}"


def _download(source: str) -> Path:
    try:
        owner, repository, *inside = source.removeprefix("hf://").rstrip("/").split("/")
        name, _, revision = repository.partition("@")
        place = f"{owner}/{name}", "/".join(inside) or "lens.pt"
        cached = try_to_load_from_cache(*place, revision=revision or None)
        return Path(cached if isinstance(cached, str) else hf_hub_download(*place, revision=revision or None))
    except Exception as error:  # The hub client and its HTTP library share no base class.
        raise ProfileError(
            f"Cannot download {source} ({type(error).__name__}). Check that it reads hf://OWNER/REPOSITORY[/FILE]."
        ) from error
