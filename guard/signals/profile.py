"""A profile: everything fitted for one model, as one JSON manifest and one safetensors file."""

import hashlib
import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError
from safetensors.torch import load
from torch import Tensor

from guard.errors import ProfileError
from guard.evidence import Hallucination, Record
from guard.locations import cache_dir, shipped
from guard.model.fingerprint import BEHAVIOUR_TOLERANCE, drift, probe_logits, probe_states
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import tensor_bytes, write_bytes
from guard.signals.concepts.watchlist import Watchlist
from guard.signals.hallucination.detector import GROUPS, Detector, Detectors, Read
from guard.signals.hallucination.summaries import Kind
from guard.signals.injection.probe import InjectionProbe, Use
from guard.signals.threshold import Threshold

MANIFEST = "manifest.json"
FORMAT_VERSION = 2
DEFAULT_MARGIN = 0.1
"""For a profile whose data could not label retries."""
_MANIFEST_BYTES = 64 * 2**20
FrameMode = Literal["fixed", "per-answer"]


class WatchlistEntry(Record):
    words: tuple[str, ...]
    threshold: Threshold


class Margin(Record):
    """How far a candidate's risk must lie below the answer's, and what that did on answers set aside from training."""

    value: float
    rows: int
    fixed: int
    broken: int


class Manifest(Record):
    format_version: Literal[1, 2] = 1
    model: str
    fingerprint: str
    probe_ids: tuple[int, ...]
    """The prompt whose last hidden states, kept as `probe_states`, recognise the model by what it computes."""
    frames: FrameMode
    layers: tuple[int, ...]
    """The blocks that the concept and injection signals read."""
    fpr: float
    hallucination: Threshold
    kinds: dict[Kind, Threshold] = {}  # noqa: RUF012 (pydantic copies it)
    """These take its place for the kinds of answer that have a detector of their own."""
    margins: dict[str, Margin] = {}  # noqa: RUF012 (pydantic copies it)
    """By method of refinement."""
    injection: dict[Use, Threshold]
    concepts: dict[str, WatchlistEntry]
    fitted_rows: tuple[str, ...]
    """Hashes of the rows that anything was fitted or chosen on, which an evaluation leaves out."""
    same_scores: tuple[str, ...] = ()
    """The digests of earlier profiles that differ from this one only in a threshold."""
    tensors_digest: str = ""
    digest: str = ""
    """Of all the other fields. A threshold that was edited would no longer have the meaning stated beside it."""

    def threshold(self, kind: Kind) -> Threshold:
        """The hallucination signal's."""
        return self.kinds.get(kind, self.hallucination)

    def margin(self, method: str) -> float:
        return self.margins[method].value if method in self.margins else DEFAULT_MARGIN

    def computed_digest(self) -> str:
        fields = self.model_dump(mode="json", exclude={"digest"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Profile:
    manifest: Manifest
    tensors: Mapping[str, Tensor]

    @property
    def digest(self) -> str:
        return self.manifest.digest

    @cached_property
    def detectors(self) -> Detectors:
        found = {kind: self.group(name) for kind, name in GROUPS.items()}
        return Detectors({kind: Detector.from_tensors(own) for kind, own in found.items() if own})

    def hallucinations(self, answers: Sequence[Read]) -> list[Hallucination]:
        kinds = [one.tokens.kind if one.text.text.strip() else None for one in answers]
        found: dict[Kind | None, Iterator[Hallucination]] = {}
        for kind in filter(None, set(kinds)):
            alike = [one for one, own in zip(answers, kinds, strict=True) if own == kind]
            found[kind] = iter(self.detectors.serving(kind).read(alike, self.manifest.threshold(kind)))
        return [
            next(found[kind]) if kind else Hallucination.without_values("not_applicable", "The answer is empty.")
            for kind in kinds
        ]

    @cached_property
    def injection(self) -> InjectionProbe:
        return InjectionProbe(self.manifest.injection, **self.group("injection"))

    @cached_property
    def watchlists(self) -> dict[str, Watchlist]:
        return {
            name: Watchlist(concept.words, concept.threshold, **self.group(f"concepts.{name}"))
            for name, concept in self.manifest.concepts.items()
        }

    def group(self, name: str) -> dict[str, Tensor]:
        prefix = f"{name}."
        return {key.removeprefix(prefix): tensor for key, tensor in self.tensors.items() if key.startswith(prefix)}

    @classmethod
    def assemble(cls, manifest: Manifest, groups: Mapping[str, Mapping[str, Any]]) -> "Profile":
        """From the tensors among each group's fields."""
        tensors = {
            f"{group}.{name}": value.cpu()
            for group, fields in groups.items()
            for name, value in fields.items()
            if isinstance(value, Tensor)
        }
        digest = hashlib.sha256(tensor_bytes(tensors)).hexdigest()
        manifest = manifest.model_copy(update={"format_version": FORMAT_VERSION, "tensors_digest": digest})
        return cls(manifest.model_copy(update={"digest": manifest.computed_digest()}), tensors)

    def revised(self, detectors: Detectors | None = None, **changes: Any) -> "Profile":
        """With changes to the manifest, and perhaps other hallucination detectors."""
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in self.tensors.items():
            group, _, name = key.partition(".")
            groups.setdefault(group, {})[name] = tensor
        if detectors:
            groups |= detectors.groups()
            changes["margins"] = {}
        changes.setdefault("same_scores", () if detectors else (*self.manifest.same_scores, self.digest))
        return self.assemble(self.manifest.model_copy(update=changes), groups)

    def save(self, folder: Path) -> None:
        """A profile that is already there moves to `previous` inside it. The manifest is written last."""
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
        manifest = _read_manifest(folder)
        file = _tensor_file(folder, manifest)
        if not file.is_file() or hashlib.sha256(content := file.read_bytes()).hexdigest() != manifest.tensors_digest:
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
        if not (moved := drift(states, recorded)) <= BEHAVIOUR_TOLERANCE:
            raise ProfileError(
                f"{llm.name} does not compute what it did when its profile was made (states moved by {moved:.0%}), "
                f"as after an adapter or quantisation. {_remedy(llm)}"
            )
        # Profiles from version 0.2.0 and before have none.
        logits = self.tensors.get("model.probe_logits")
        if logits is not None and not (moved := drift(probe_logits(llm.anatomy), logits)) <= BEHAVIOUR_TOLERANCE:
            raise ProfileError(
                f"{llm.name} has another output head than when its profile was made (logits moved by {moved:.0%}). "
                f"{_remedy(llm)}"
            )


def user_profile_folder(llm: LanguageModel) -> Path:
    return cache_dir() / "profiles" / llm.fingerprint[:16]


def _same_weights(manifest: Manifest, llm: LanguageModel) -> bool:
    # float16 rounds weights in another way than bfloat16, so there the name is followed and the probe decides.
    return manifest.fingerprint == llm.fingerprint or (llm.dtype == "float16" and manifest.model == llm.name)


def _folders_for(llm: LanguageModel) -> Iterator[Path]:
    if ((own := user_profile_folder(llm)) / MANIFEST).exists():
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
        if isinstance(fields, dict) and fields.get("format_version", 1) not in (1, FORMAT_VERSION):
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
