"""The sets that a suite names, and which of their rows are tested."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, TypeVar

from pydantic import PositiveInt, model_validator

from guard.data.examples import Example
from guard.data.labellers import require_labellable
from guard.data.reader import read_dataset, read_examples
from guard.data.splits import is_test
from guard.data.starter import starter_examples
from guard.errors import InputError
from guard.evaluation.results import ALL
from guard.evidence import Record
from guard.policy.spelling import suggestion

if TYPE_CHECKING:
    from guard.signals.profile import Profile

Limit = PositiveInt | Literal["all"]


class NamedSet(Record):
    """An entry under a suite's `sets`."""

    name: str


class Source(NamedSet):
    """A set of examples: where its rows come from, and which of them are used."""

    path: str | None = None
    """A file or a folder."""
    dataset: str | None = None
    """What `datasets.load_dataset` takes: a hub id or a folder."""
    config: str | None = None
    split: str = "test"
    starter: PositiveInt | None = None
    """This many generated tasks, which need no outside data."""
    layout: str | None = None
    labeller: str | None = None
    """Takes the place of the rows' own."""
    part: Literal["test", "all"] = "test"
    rows: Limit | None = None
    training_rows: Limit | None = None
    """Both take the place of the suite's limits."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(origin is not None for origin in (self.path, self.dataset, self.starter)) != 1:
            raise ValueError("give exactly one of `path`, `dataset` and `starter`.")
        return self

    def read(self, root: Path) -> list[Example]:
        """All its examples, each with this set's name as its source. Paths start at `root`."""
        if self.starter:
            examples = starter_examples(self.starter)
        elif self.dataset:
            examples = read_dataset(self.dataset, self.config, split=self.split, layout=self.layout)
        else:
            examples = read_examples(located(root, self.path or ""), self.layout)
        return [replace(one, source=self.name, labeller=self.labeller or one.labeller) for one in examples]

    def tested(self, examples: Sequence[Example]) -> list[Example]:
        """The examples that this set tests.

        They come in the order of their hashes, so any limit gives a fair sample and a higher one only adds rows.
        """
        found = by_hash(example for example in examples if self.part == "all" or is_test(example))
        if not found:
            raise InputError(f"No row of {self.name} is in the test part. Add rows, or give the set `part: all`.")
        for example in found:
            require_labellable(example)
        return found


AnySource = TypeVar("AnySource", bound=NamedSet)
AnyRow = TypeVar("AnyRow")


def located(root: Path, name: str) -> Path:
    """The path `name` under `root`, which must exist."""
    path = root / Path(name).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give --data the folder that holds {name}, or choose sets with --set.")
    return path


def chosen(sources: Sequence[AnySource], names: Collection[str]) -> list[AnySource]:
    """The sets with these `names`, or all of them if no name is given."""
    known = [source.name for source in sources]
    if len(set(known)) < len(known) or (ALL in known and len(known) > 1):
        raise InputError(f"Each set needs a name of its own, other than {ALL!r}. Rename one.")
    for name in names:
        if name not in known:
            raise InputError(f"The suite has no set {name!r}. {suggestion(name, known)}")
    return [source for source in sources if not names or source.name in names]


def unseen(
    tested: Sequence[Source], read: Mapping[Source, Sequence[Example]], profile: "Profile | None"
) -> dict[Source, list[Example]]:
    """Each set's test rows, without those that share a group with any row read that the profile was fitted on."""
    fitted = set(profile.manifest.fitted_rows if profile else ())
    seen = {example.group for examples in read.values() for example in examples if example.digest in fitted}
    found = {source: [one for one in source.tested(read[source]) if one.group not in seen] for source in tested}
    for source, examples in found.items():
        if not examples:
            raise InputError(f"The profile was fitted on every row of {source.name}. Evaluate on other rows.")
    return found


def by_hash(examples: Iterable[Example]) -> list[Example]:
    """The examples in an order that is fixed, and unrelated to their place in a file."""
    return sorted(examples, key=lambda example: example.digest)


def limited(rows: Sequence[AnyRow], limit: Limit) -> list[AnyRow]:
    """The first `limit` rows."""
    return list(rows[: None if limit == "all" else limit])
