"""What a suite is run with, and the shape that every kind of suite has."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import AfterValidator

from guard.data.judge import Judge
from guard.enforcement.checks import Verifier
from guard.evaluation.results import Results
from guard.evidence import Record
from guard.policy.spelling import suggestion
from guard.progress import Progress, silent
from guard.ray_workers import Workers

if TYPE_CHECKING:
    from guard.model.language_model import LanguageModel
    from guard.signals.profile import Profile
    from guard.signals.signal import Signal


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The model, the data and the command's options for one run of a suite.

    The model and its profile are loaded on first use, so that a mistake in the data is found before the wait.
    """

    name: str
    model: str
    data: Path
    """The folder in which the suite's paths start."""
    profile_folder: str | None = None
    policy: str | Path | None = None
    sets: tuple[str, ...] = ()
    """Only these; none means all."""
    rows: int | None = None
    """Takes the place of the suite's own limits on test rows."""
    extra_signals: "tuple[Signal, ...]" = ()
    """The user's own."""
    verifiers: tuple[Verifier, ...] = ()
    signals: bool = True
    """False loads no model. Only a suite of agent runs has anything to measure then."""
    judge: Judge | None = None
    workers: Workers | None = None
    progress: Progress = silent

    @cached_property
    def llm(self) -> "LanguageModel":
        """The loaded model."""
        from guard.calibration.offline_model import offline_model

        return offline_model(self.model)

    @cached_property
    def profile(self) -> "Profile":
        """The model's profile, from `profile_folder` or where a guard would find it."""
        from guard.signals.profile import Profile

        return Profile.find(self.llm, self.profile_folder)

    def results(self, profile: "Profile | None", **found: Any) -> Results:
        """What a suite `found`, with the name of this run, its model and the profile that it used."""
        digest = profile.digest if profile else None
        return Results(suite=self.name, model=self.llm.name, dtype=self.llm.dtype, profile_digest=digest, **found)


def naming(known: Collection[str], *prefixes: str) -> AfterValidator:
    """A validator for a suite's list of methods: each must be `known`, or start with one of `prefixes`."""

    def check(names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in known and not name.startswith(prefixes):
                raise ValueError(f"there is no method {name!r}. {suggestion(name, known)}")
        return names

    return AfterValidator(check)


class Suite(Record):
    """The contents of a suite file. Each kind adds its own keys."""

    kind: str = "answers"
    description: str = ""
    model: str | None = None
    """Used when the command names none."""
    policy: str | None = None
    """A ready policy's name, or a file beside the suite."""

    @abstractmethod
    def run(self, config: RunConfig) -> Results:
        """Measure, with the model, the data and the options in `config`."""
