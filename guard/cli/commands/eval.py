"""`guard eval`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guard.cli.progress_bars import progress_bars
from guard.cli.ray_options import RayOption, WorkersOption, ray_workers
from guard.cli.tables import show_tables
from guard.cli.terminal import DEFAULT_MODEL, JsonOption, PolicyOption, ProfileOption, SignalsOption, console, printable
from guard.cli.user_code import SignalOption, VerifierOption, load_functions, load_signals
from guard.errors import InputError

if TYPE_CHECKING:
    from guard.evaluation.results import Results

app = typer.Typer()


@app.command("eval")
def evaluate(
    suite: Annotated[str, typer.Argument(help="A shipped suite such as smoke, a suite file, or a file of rows.")],
    model: Annotated[str | None, typer.Option(help=f"A Hugging Face id or a folder. Default: {DEFAULT_MODEL}.")] = None,
    profile: ProfileOption = None,
    policy: PolicyOption = None,
    signals: SignalsOption = True,
    signal: SignalOption = None,
    verifier: VerifierOption = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the suite's paths start, or a file of runs.")
    ] = None,
    sets: Annotated[list[str] | None, typer.Option("--set", help="Only this set. Can be repeated.")] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="Test rows of each set, in place of the suite's.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the results and the report.")] = Path("eval-results"),
    require: Annotated[list[str] | None, typer.Option(help="Such as 'recall>=0.5'. Can be repeated.")] = None,
    against: Annotated[Path | None, typer.Option(metavar="FILE", help="An earlier run's results.")] = None,
    tolerance: Annotated[float, typer.Option(min=0, help="How much worse than that run a figure may be.")] = 0.02,
    judge: Annotated[str | None, typer.Option(metavar="URL", help="A judge's endpoint. Key: GUARD_JUDGE_KEY.")] = None,
    judge_model: Annotated[str | None, typer.Option(help="The judge's model name.")] = None,
    ray: RayOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure what the guardrail catches. The exit status is 1 if a requirement or a comparison fails."""
    from guard.data.judge import Judge
    from guard.evaluation.requirements import Requirement, regressions
    from guard.evaluation.results import Results

    requirements = [Requirement.parse(text) for text in require or ()]
    earlier = Results.load(against) if against else None
    if bool(judge) != bool(judge_model):
        raise InputError("A judge needs both --judge URL and --judge-model NAME.")

    from guard.evaluation.report import check_destination, write_results
    from guard.evaluation.run_config import RunConfig
    from guard.evaluation.suites import load_suite

    name, loaded, folder = load_suite(suite)
    if not signals and loaded.kind != "agent-runs":
        raise InputError(f"The suite {name} measures signals. Leave out --no-signals.")
    check_destination(out, name, against)
    out.mkdir(parents=True, exist_ok=True)
    with progress_bars() as progress:
        config = RunConfig(
            name=name,
            model=model or loaded.model or DEFAULT_MODEL,
            data=data or folder,
            profile_folder=profile,
            policy=policy or loaded.policy,
            sets=tuple(sets or ()),
            rows=rows,
            extra_signals=tuple(load_signals(signal)),
            verifiers=tuple(load_functions(verifier)),
            signals=signals,
            judge=Judge(judge, judge_model, os.environ.get("GUARD_JUDGE_KEY")) if judge and judge_model else None,
            workers=ray_workers(ray, workers),
            progress=progress,
        )
        results = loaded.run(config)
    written = write_results(results, out)
    if as_json:
        print(results.to_json(), end="")
    else:
        _show(results, written)

    failures = list(filter(None, (requirement.failure(results) for requirement in requirements)))
    failures += regressions(results, earlier, tolerance) if earlier else ()
    for failure in failures:
        console(stderr=True).print(printable(f"failed: {failure}"), soft_wrap=True)
    if failures:
        raise typer.Exit(1)


def _show(results: "Results", written: list[Path]) -> None:
    from guard.evaluation import tables
    from guard.evaluation.results import ALL

    screen, found = console(), [tables.overview(results)]
    for cell in results.cells:
        screen.print(printable(f"{cell.name}: {tables.description(results, cell)}"))
    for cell in results.cells[-1:]:
        view = "_within_sets" if len(results.cells) > 1 else ""
        found += [tables.methods(cell, (f"auroc{view}", f"behind{view}")), tables.policy(results, cell)]
    # The tables by attack are left to the report.
    overall = tuple(figures for figures in results.agent_runs if figures.attack == ALL)
    found += tables.agent_runs(results.model_copy(update={"agent_runs": overall}))
    show_tables([*found, tables.refinements(results), tables.agreements(results)])
    if results.not_measured:
        screen.print(f"\nSignals were off, so these were not measured: {', '.join(results.not_measured)}.")
    screen.print(printable("\n" + "\n".join(f"Wrote {path}" for path in written)), soft_wrap=True)
