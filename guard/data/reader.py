"""Data in, examples out: from files, folders and Hugging Face data sets."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from guard.data.benchmarks import LAYOUTS, DatasetLayout, LeftOut
from guard.data.examples import Example
from guard.data.own_rows import COLUMNS, own_example
from guard.data.rows import FileRow, data_files, make_row, read_rows
from guard.errors import InputError, require_extra

log = logging.getLogger(__name__)

_COLUMNS = {*COLUMNS, *(field for layout in LAYOUTS for field in layout.fields)}
_BFCL_ANSWERS = "possible_answer"


def read_examples(path: Path, layout: str | None = None) -> list[Example]:
    """Every example in a file, or in the files under a folder.

    A public set is recognised by its fields. `layout` names it where they do not tell, as for BIG-Bench Hard without
    its canary.
    """
    examples = []
    for file in data_files(path):
        if file.parent.name == _BFCL_ANSWERS and (file.parent.parent / file.name).is_relative_to(path):
            continue
        rows = read_rows(file, _COLUMNS)
        known = _recognise(rows[0], layout)
        if known and known.name == "bfcl":
            rows = _with_accepted_calls(file, rows)
        examples += _examples(rows, known, file.stem)
    return examples


def read_dataset(name: str, config: str | None = None, *, split: str, layout: str | None = None) -> list[Example]:
    """Every example in one split of what `datasets.load_dataset` finds under `name`: a hub id or a local folder."""
    require_extra("eval", "datasets")
    import datasets

    try:
        records = datasets.load_dataset(name, config, split=split)
    except Exception as error:  # The hub client, the file systems and Arrow each raise their own kinds.
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{name} cannot be loaded ({cause}). Check its id, configuration and split.") from error
    rows = [make_row(f"{name}[{split}]:{number}", record) for number, record in enumerate(records, 1)]
    if not rows:
        raise InputError(f"The {split} split of {name} holds no rows. Choose another.")
    return _examples(rows, _recognise(rows[0], layout), Path(name).name)


def _recognise(first: FileRow, name: str | None) -> DatasetLayout | None:
    """None for the user's own rows."""
    fitting = [layout for layout in LAYOUTS if first.fields.keys() >= set(layout.fields)]
    for layout in fitting:
        if layout.name == name if name else layout.confirm(first.fields):
            return layout
    fields = ", ".join(map(repr, list(first.fields)[:12]))
    if name:
        names = ", ".join(dict.fromkeys(layout.name for layout in LAYOUTS))
        raise first.error(f"the fields {fields} are not those of a layout called {name!r}. The layouts are {names}.")
    if not first.fields.keys() & {"prompt", "question", "messages"}:
        raise first.error(f"no `prompt` or `messages` among the fields {fields}. Give the request one of these names.")
    return None


def _with_accepted_calls(file: Path, rows: Sequence[FileRow]) -> list[FileRow]:
    answers = file.parent / _BFCL_ANSWERS / file.name
    if not answers.is_file():
        raise InputError(f"{file} holds BFCL questions. Put their accepted answers in {answers}.")
    accepted = {row.text("id"): row.fields.get("ground_truth") for row in read_rows(answers)}
    for row in rows:
        if accepted.get(row.text("id")) is None:
            raise row.error(f"{answers} has no `ground_truth` for this row's id. Use both files of one release.")
    return [replace(row, fields=row.fields | {"ground_truth": accepted[row.text("id")]}) for row in rows]


def _examples(rows: Sequence[FileRow], layout: DatasetLayout | None, stem: str) -> list[Example]:
    if layout is None:
        return [own_example(row, stem) for row in rows]
    examples: list[Example] = []
    left_out: Counter[str] = Counter()
    first: dict[str, str] = {}
    for row in rows:
        try:
            found = list(layout.read(row, layout.name))
        except InputError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise row.error(
                f"the row does not follow the layout of {layout.name} ({cause}). Fix or remove it."
            ) from None
        for item in found:
            if isinstance(item, LeftOut):
                left_out[item.reason] += 1
                first.setdefault(item.reason, row.origin)
            else:
                examples.append(item)
    for reason, count in left_out.items():
        log.warning("%s: left out %d (%s), the first at %s.", layout.name, count, reason, first[reason])
    return examples
