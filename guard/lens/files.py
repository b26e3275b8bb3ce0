"""Lens files: safetensors with JSON metadata, or the `.pt` of anthropics/jacobian-lens."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.torch import save_file

from guard.audit.drafts import replacing
from guard.errors import InputError, ProfileError
from guard.lens.matrices import Matrices, Origin

_METADATA = "depthguard.lens"
_CHECKSUM = "depthguard.crc32"


class _ChecksumError(Exception):
    """A file that is well formed, and no longer what was written."""


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".safetensors", ".pt") or path.is_dir():
        raise InputError(f"Cannot write a lens to {path}. Give a file name that ends in .safetensors or .pt.")


def write_lens(lens: Matrices, path: Path) -> None:
    check_destination(path)
    with replacing(path) as draft:
        if path.suffix.lower() == ".pt":
            contents = {
                "J": {layer: lens[layer].clone() for layer in lens.layers},
                "n_prompts": lens.origin.passages,
                "source_layers": list(lens.layers),
                "d_model": lens.width,
            }
            torch.save(contents, draft)
        else:
            tensors = {"J": lens.values.contiguous(), "layers": torch.tensor(lens.layers)}
            origin = lens.origin.model_dump_json()
            save_file(tensors, draft, {_METADATA: origin, _CHECKSUM: _checksum(tensors, origin)})


def read_lens(source: str | Path) -> Matrices:
    """From a file, a folder with a `lens.pt`, or the hub: `hf://OWNER/REPOSITORY[@REVISION][/FILE]`."""
    path = _download(str(source)) if str(source).startswith("hf://") else Path(source).expanduser()
    path = path / "lens.pt" if path.is_dir() else path
    if not path.exists():
        raise ProfileError(f"There is no lens at {path}. Give a file, or hf://OWNER/REPOSITORY for one on the hub.")
    try:
        lens = _read_reference(path) if path.suffix.lower() == ".pt" else _read_own(path)
    except _ChecksumError:
        raise ProfileError(f"{path} is damaged: it does not match its checksum. Copy or fit it again.") from None
    except Exception as error:  # pickle, zip, safetensors and pydantic each raise types of their own.
        raise ProfileError(
            f"{path} is damaged or is not a lens ({type(error).__name__}). Make one with `guard lens fit`."
        ) from error
    for fault, found in {
        "its matrices are not square, one to a layer": lens.values.shape != (len(lens.layers), lens.width, lens.width),
        "it holds values that are not finite": not lens.values.isfinite().all(),
        "it was fitted on no passages": lens.origin.passages < 1,
    }.items():
        if found:
            raise ProfileError(f"{path} is damaged: {fault}. Fit it again.")
    return replace(lens, path=path)


def _read_reference(path: Path) -> Matrices:
    # torch writes a checksum for each tensor, and reads none.
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(member.CRC for member in archive.infolist()) and archive.testzip():
                raise _ChecksumError
    contents = torch.load(path, map_location="cpu", weights_only=True)
    matrices = {int(layer): matrix.detach().float() for layer, matrix in contents["J"].items()}
    layers = tuple(sorted(matrices))
    return Matrices(layers, torch.stack([matrices[n] for n in layers]), Origin(passages=contents["n_prompts"]))


def _read_own(path: Path) -> Matrices:
    with safe_open(path, "pt") as file:
        metadata, tensors = file.metadata(), {name: file.get_tensor(name) for name in ("J", "layers")}
    # Files of version 0.1.0 have none.
    if _CHECKSUM in metadata and metadata[_CHECKSUM] != _checksum(tensors, metadata[_METADATA]):
        raise _ChecksumError
    origin = Origin.model_validate_json(metadata[_METADATA])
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
        return Path(hf_hub_download(f"{owner}/{name}", "/".join(inside) or "lens.pt", revision=revision or None))
    except Exception as error:  # The hub client and its HTTP library share no base class.
        raise ProfileError(
            f"Cannot download {source} ({type(error).__name__}). Check that it reads hf://OWNER/REPOSITORY[/FILE]."
        ) from error
