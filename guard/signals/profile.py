"""A profile: everything fitted for one model, as one JSON manifest and one safetensors file."""

import hashlib
import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import ValidationError
from safetensors.torch import load
from torch import Tensor

from guard.errors import ProfileError
from guard.evidence import Record
from guard.locations import cache_dir, shipped
from guard.model.fingerprint import BEHAVIOUR_TOLERANCE, drift, probe_logits, probe_states
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import tensor_bytes, write_bytes
from guard.signals.threshold import Threshold

MANIFEST = "manifest.json"
FORMAT_VERSION = 2
DEFAULT_MARGIN = 0.1
"""For a profile whose data could not label retries."""
_BY_SIGNAL = ("concepts", "custom")
"""The manifest's fields to which several signals each add an entry."""
_MANIFEST_BYTES = 64 * 2**20
FrameMode = Literal["fixed", "per-answer"]


class WatchlistEntry(Record):
    """A watchlist as the manifest has it."""

    words: tuple[str, ...]
    threshold: Threshold


class Margin(Record):
    """How far a candidate's risk must lie below the answer's, and what that did on answers set aside from training."""

    value: float
    rows: int
    fixed: int
    broken: int


class Manifest(Record):
    """All of a profile but its tensors."""

    format_version: Literal[2]
    model: str
    fingerprint: str
    probe_ids: tuple[int, ...]
    """The prompt whose last hidden states, kept as `probe_states`, recognise the model by what it computes."""
    frames: FrameMode
    layers: tuple[int, ...]
    """The blocks that the concept and injection signals read."""
    fpr: float
    hallucination: Threshold
    kinds: dict[str, Threshold] = {}  # noqa: RUF012 (pydantic copies it)
    """These take its place for the kinds of answer that have a detector of their own."""
    margins: dict[str, Margin] = {}  # noqa: RUF012 (pydantic copies it)
    """By method of refinement."""
    injection: dict[str, Threshold]
    concepts: dict[str, WatchlistEntry]
    custom: dict[str, Threshold] = {}  # noqa: RUF012 (pydantic copies it)
    """The thresholds of the user's own signals, by name."""
    fitted_rows: tuple[str, ...]
    """Hashes of the rows that anything was fitted or chosen on, which an evaluation leaves out."""
    same_scores: tuple[str, ...] = ()
    """The digests of earlier profiles that differ from this one only in a threshold."""
    tensors_digest: str = ""
    digest: str = ""
    """Of all the other fields. A threshold that was edited would no longer have the meaning stated beside it."""

    def threshold(self, kind: str) -> Threshold:
        """The hallucination signal's threshold for one kind of answer."""
        return self.kinds.get(kind, self.hallucination)

    def margin(self, method: str) -> float:
        """How much less risky a retry by this method must be to replace an answer."""
        return self.margins[method].value if method in self.margins else DEFAULT_MARGIN

    def computed_digest(self) -> str:
        """What `digest` should be."""
        fields = self.model_dump(mode="json", exclude={"digest"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Fitted:
    """One signal's part of a profile."""

    groups: Mapping[str, Mapping[str, Any]]
    """Named tensors, by the name that `Profile.group` finds them under. Any other value is left out."""
    fields: Mapping[str, Any]
    """Of the manifest."""

    @classmethod
    def custom(cls, name: str, weights: Mapping[str, Tensor], threshold: Threshold) -> "Fitted":
        """The part for a signal of your own, which `Profile.custom` gives back."""
        tensors = {key: torch.as_tensor(value).detach().clone() for key, value in weights.items()}
        return cls({f"custom.{name}": tensors}, {"custom": {name: threshold}})


@dataclass(frozen=True, eq=False)
class Profile:
    """All that was fitted for one model. Each signal takes its own part from it."""

    manifest: Manifest
    tensors: Mapping[str, Tensor]

    @property
    def digest(self) -> str:
        """Names this profile in the records that were scored with it."""
        return self.manifest.digest

    def group(self, name: str) -> dict[str, Tensor]:
        """The tensors that were stored under `name`, if any."""
        prefix = f"{name}."
        return {key.removeprefix(prefix): tensor for key, tensor in self.tensors.items() if key.startswith(prefix)}

    def custom(self, name: str) -> tuple[dict[str, Tensor], Threshold]:
        """The weights and the threshold of a signal of your own, as `Fitted.custom` stored them."""
        if name not in self.manifest.custom:
            command = f"guard calibrate {shlex.quote(self.manifest.model)} --signal FILE.py:CLASS"
            raise ProfileError(f"The profile has nothing for the signal {name!r}. Add it with: {command}")
        return self.group(f"custom.{name}"), self.manifest.custom[name]

    @classmethod
    def assemble(cls, *parts: Fitted) -> "Profile":
        """A profile from its parts. A later one's groups and fields replace an earlier one's."""
        tensors: dict[str, Tensor] = {}
        fields: dict[str, Any] = {}
        for part in parts:
            replaced = tuple(f"{group}." for group in part.groups)
            tensors = {key: tensor for key, tensor in tensors.items() if not key.startswith(replaced)}
            for group, own in part.groups.items():
                tensors |= {f"{group}.{name}": value.cpu() for name, value in own.items() if isinstance(value, Tensor)}
            shared = {name: fields.get(name, {}) | part.fields[name] for name in _BY_SIGNAL if name in part.fields}
            fields |= {**part.fields, **shared}
        digest = hashlib.sha256(tensor_bytes(tensors)).hexdigest()
        manifest = Manifest(**fields | {"format_version": FORMAT_VERSION, "tensors_digest": digest})
        return cls(manifest.model_copy(update={"digest": manifest.computed_digest()}), tensors)

    def revised(self, *parts: Fitted, **fields: Any) -> "Profile":
        """This profile with some parts fitted again, and with other `fields` in its manifest."""
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in self.tensors.items():
            group, _, name = key.partition(".")
            groups.setdefault(group, {})[name] = tensor
        rescored = any(group in groups for part in parts for group in part.groups)
        fields.setdefault("same_scores", () if rescored else (*self.manifest.same_scores, self.digest))
        return self.assemble(Fitted(groups, vars(self.manifest)), *parts, Fitted({}, fields))

    def save(self, folder: Path) -> None:
        """Write it to `folder`. A profile that is already there moves to `previous` inside it."""
        try:
            earlier = Profile.load(folder)
        except ProfileError:
            earlier = None
        if earlier and earlier.digest != self.digest:
            earlier._write(folder / "previous")
        self._write(folder)

    def _write(self, folder: Path) -> None:
        current = _tensor_file(folder, self.manifest)
        write_bytes(current, tensor_bytes(self.tensors), private=False)
        write_bytes(folder / MANIFEST, self.manifest.model_dump_json(indent=1).encode() + b"\n", private=False)
        for stale in set(folder.glob(f"tensors-{'[0-9a-f]' * 12}.safetensors")) - {current}:
            stale.unlink()

    @classmethod
    def load(cls, folder: Path) -> "Profile":
        """Read a profile's folder, and check that it is whole."""
        manifest = _read_manifest(folder)
        file = _tensor_file(folder, manifest)
        content = file.read_bytes() if file.is_file() else b""
        if hashlib.sha256(content).hexdigest() != manifest.tensors_digest:
            raise ProfileError(f"{file} is missing or damaged. Copy the profile again, or run guard calibrate.")
        return cls(manifest, load(content))

    @classmethod
    def find(cls, llm: LanguageModel, given: "str | Path | Profile | None" = None) -> "Profile":
        """The given profile, or the user's for these weights, or the one in the package; checked against the model."""
        if given is None:
            given = next(_folders_for(llm), None)
            if given is None:
                raise ProfileError(f"There is no profile for {llm.name}. {_remedy(llm)}")
        profile = given if isinstance(given, Profile) else cls.load(Path(given).expanduser())
        profile._check(llm)
        return profile

    def _check(self, llm: LanguageModel) -> None:
        manifest = self.manifest
        if not _same_weights(manifest, llm):
            raise ProfileError(
                f"The profile was made for {manifest.model}, and {llm.name} has other weights. {_remedy(llm)}"
            )
        states, recorded = probe_states(llm.anatomy, list(manifest.probe_ids)), self.tensors["model.probe_states"]
        moved = drift(states, recorded)
        if not moved <= BEHAVIOUR_TOLERANCE:
            raise ProfileError(
                f"{llm.name} does not compute what it did when its profile was made (states moved by {moved:.0%}), "
                f"as after an adapter or quantisation. {_remedy(llm)}"
            )
        # Format 2 does not require them.
        logits = self.tensors.get("model.probe_logits")
        moved = 0.0 if logits is None else drift(probe_logits(llm.anatomy), logits)
        if not moved <= BEHAVIOUR_TOLERANCE:
            raise ProfileError(
                f"{llm.name} has another output head than when its profile was made (logits moved by {moved:.0%}). "
                f"{_remedy(llm)}"
            )


def user_profile_folder(llm: LanguageModel) -> Path:
    """Where calibration puts a model's profile, for a guard to find."""
    return cache_dir() / "profiles" / llm.fingerprint[:16]


def _same_weights(manifest: Manifest, llm: LanguageModel) -> bool:
    # float16 rounds weights in another way than bfloat16, so there the name is followed and the probe decides.
    return manifest.fingerprint == llm.fingerprint or (llm.dtype == "float16" and manifest.model == llm.name)


def _folders_for(llm: LanguageModel) -> Iterator[Path]:
    own = user_profile_folder(llm)
    if (own / MANIFEST).exists():
        yield own
    for root in [*([own.parent] if llm.dtype == "float16" else []), shipped("profiles")]:
        folders = (file.parent for file in sorted(root.glob(f"*/{MANIFEST}")))
        yield from (folder for folder in folders if _same_weights(_read_manifest(folder), llm))


def _remedy(llm: LanguageModel) -> str:
    return f"Make one with: guard calibrate {shlex.quote(llm.name)}"


def _tensor_file(folder: Path, manifest: Manifest) -> Path:
    return folder / f"tensors-{manifest.tensors_digest[:12]}.safetensors"


def _read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST
    if not file.is_file():
        raise ProfileError(f"{folder} is not a profile: it has no {MANIFEST}. Give the folder that calibration wrote.")
    if file.stat().st_size > _MANIFEST_BYTES:
        raise ProfileError(f"{file} is over 64 MB, which no manifest is. Copy the profile again.")
    try:
        fields = json.loads(file.read_bytes())
        if isinstance(fields, dict) and fields.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise ProfileError(
                f"{file} has format version {fields['format_version']!r}. Upgrade depthguard to read it."
            )
        manifest = Manifest.model_validate(fields)
        if manifest.digest == manifest.computed_digest():
            return manifest
        cause = "it was edited"
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise ProfileError(f"{file} is damaged ({cause}). Copy the profile again, or run guard calibrate.")
