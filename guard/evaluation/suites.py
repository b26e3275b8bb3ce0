"""Finding and reading suite files."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from guard.data.rows import SUFFIXES
from guard.errors import InputError
from guard.evaluation.answers import AnswerSuite
from guard.evaluation.injection import InjectionSuite
from guard.evaluation.labellers import LabellerSuite
from guard.evaluation.setting import Suite
from guard.locations import shipped
from guard.policy.spelling import suggestion

KINDS: dict[str, type[Suite]] = {"answers": AnswerSuite, "injection": InjectionSuite, "labellers": LabellerSuite}


def shipped_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted((shipped("evaluations") / "suites").glob("*.yaml"))}


def load_suite(source: str) -> tuple[str, Suite, Path]:
    """The name, the suite and the folder where its paths start, from a shipped name, a suite file or a data file."""
    if source in (ready := shipped_suites()):
        return source, _read(ready[source]), Path()
    path = Path(source).expanduser()
    if path.is_dir() or (path.is_file() and path.suffix.lower() in SUFFIXES):
        name = path.resolve().stem
        own = {"name": name, "path": str(path.absolute()), "part": "all"}
        return name, AnswerSuite.model_validate({"sets": [own], "policy": "default"}), Path()
    if path.is_file() and path.suffix.lower() in (".yaml", ".yml"):
        return path.stem, _read(path), path.parent
    raise InputError(
        f"{source} is no suite, .yaml file or data file ({', '.join(SUFFIXES)}). {suggestion(source, ready)}"
    )


def _read(path: Path) -> Suite:
    try:
        fields: Any = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where, cause = f"{path}:{mark.line + 1}" if mark else path, getattr(error, "problem", None) or error
        raise InputError(f"{where}: not valid YAML ({cause}). Check the indentation and quotes.") from None
    if not isinstance(fields, dict):
        raise InputError(f"{path} is not a suite. It needs a list under `sets`.")
    if (kind := str(fields.get("kind", "answers"))) not in KINDS:
        raise InputError(f"{path}: there is no kind {kind!r}. {suggestion(kind, KINDS)}")
    if (beside := path.parent / str(fields.get("policy"))).is_file():
        fields["policy"] = str(beside)
    try:
        return KINDS[kind].model_validate(fields)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling says more.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        unknown = problem["type"] == "extra_forbidden"
        cause = "unknown key. Check its spelling." if unknown else problem["msg"].removeprefix("Value error, ")
        place = ".".join(map(str, problem["loc"]))
        raise InputError(": ".join(filter(None, (str(path), place, cause)))) from None
