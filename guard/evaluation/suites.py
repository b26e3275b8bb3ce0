"""Finding and reading suite files."""

from pathlib import Path
from pkgutil import resolve_name

from guard.data.rows import SUFFIXES
from guard.errors import InputError
from guard.evaluation.run_config import Suite
from guard.locations import shipped
from guard.policy.reader import YamlFile, read_text
from guard.policy.spelling import suggestion

KINDS = {
    "agent-runs": "guard.evaluation.agent_runs.suite:AgentRunSuite",
    "answers": "guard.evaluation.answers:AnswerSuite",
    "injection": "guard.evaluation.injection:InjectionSuite",
    "labellers": "guard.evaluation.labellers:LabellerSuite",
    "refinement": "guard.evaluation.refinement:RefinementSuite",
}
"""The class of each kind of suite. It is imported on use, since most of them import torch."""


def shipped_suites() -> dict[str, Path]:
    """The suite files in the package, by name."""
    return {path.stem: path for path in sorted((shipped("evaluations") / "suites").glob("*.yaml"))}


def load_suite(source: str) -> tuple[str, Suite, Path]:
    """The name, the suite and the folder where its paths start, from a shipped name, a suite file or a data file."""
    ready = shipped_suites()
    if source in ready:
        return source, _read(ready[source]), Path()
    path = Path(source).expanduser()
    if path.is_dir() or (path.is_file() and path.suffix.lower() in SUFFIXES):
        name = path.resolve().stem
        own = {"name": name, "path": str(path.absolute()), "part": "all"}
        return name, _suite_class("answers").model_validate({"sets": [own], "policy": "default"}), Path()
    if path.is_file() and path.suffix.lower() in (".yaml", ".yml"):
        return path.stem, _read(path), path.parent
    raise InputError(
        f"{source} is no suite, .yaml file or data file ({', '.join(SUFFIXES)}). {suggestion(source, ready)}"
    )


def _read(path: Path) -> Suite:
    file = YamlFile(read_text(path, InputError), str(path), InputError)
    fields = file.data
    if not isinstance(fields, dict):
        raise file.error((), "this is not a suite. It needs a list under `sets`.")
    kind, sets = str(fields.get("kind") or "answers"), fields.get("sets")
    if kind not in KINDS:
        raise file.error(("kind",), f"there is no kind {kind!r}. {suggestion(kind, KINDS)}")
    # The sets of an injection suite each name a policy too.
    for entry in (fields, *(sets if isinstance(sets, list) else ())):
        policy = entry.get("policy") if isinstance(entry, dict) else None
        if isinstance(policy, str) and (path.parent / policy).is_file():
            entry["policy"] = str(path.parent / policy)
    return file.validated(_suite_class(kind), fields)


def _suite_class(kind: str) -> type[Suite]:
    found: type[Suite] = resolve_name(KINDS[kind])
    return found
