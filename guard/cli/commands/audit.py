"""`guard audit`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guard.cli.progress_bars import progress_bars
from guard.cli.ray_options import RayOption, WorkersOption, ray_workers
from guard.cli.tables import show_tables
from guard.cli.terminal import (
    DEFAULT_MODEL,
    JsonOption,
    PolicyOption,
    ProfileOption,
    SignalsOption,
    StoreOption,
    console,
    print_json,
    printable,
)
from guard.cli.user_code import SignalOption, VerifierOption, load_functions, load_signals
from guard.errors import InputError

if TYPE_CHECKING:
    from guard.evaluation.logs.summary import LogSummary

app = typer.Typer()

_SHOWN = 5
_TURNS_IN_A_STEP = 1000


@app.command("audit")
def audit(
    logs: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders of past conversations.")],
    policy: PolicyOption = None,
    reader: Annotated[str, typer.Option("--reader", "--model", help="The model that reads them.")] = "default",
    profile: ProfileOption = None,
    signals: SignalsOption = True,
    signal: SignalOption = None,
    verifier: VerifierOption = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report.")] = Path("audit-results"),
    top: Annotated[int, typer.Option(min=0, help="How many of the riskiest turns the report shows.")] = 50,
    open_cases: Annotated[bool, typer.Option("--open-cases", help="Queue the flagged turns for review.")] = False,
    store: StoreOption = None,
    ray: RayOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Report what a policy would have done with past conversations, and the riskiest turns."""
    from guard.audit.store import Store
    from guard.evaluation.logs.cases import CaseOpener
    from guard.evaluation.logs.entries import log_files, read_turns
    from guard.evaluation.logs.report import report_paths, write_report
    from guard.evaluation.logs.summary import TurnCounter
    from guard.evaluation.turn_decisions import decide_turns, require_user_code
    from guard.policy import Policy

    if not signals and (signal or profile or reader != "default"):
        raise InputError("--reader, --profile and --signal need signals. Leave them out, or leave out --no-signals.")
    loaded = Policy.load(policy, signals=signals)
    verifiers, extra_signals = load_functions(verifier), load_signals(signal)
    require_user_code(loaded, verifiers, extra_signals)
    paths = report_paths(out)
    files = log_files(logs, leave_out=paths)
    counter = TurnCounter(top, loaded)
    distinct = read_turns(files, counter.skip)
    turns = distinct.in_order()
    if not turns:
        causes = [f"{skipped.places[0]}: {skipped.reason}" for skipped in counter.skipped[:_SHOWN]]
        raise InputError(f"There is no assistant turn to audit. {' '.join(causes) or 'The files are empty.'}")
    out.mkdir(parents=True, exist_ok=True)

    with progress_bars() as progress, ExitStack() as cleanup:
        opener = CaseOpener(cleanup.enter_context(Store(store)), loaded) if open_cases else None
        found, reader_name = None, None
        if signals:
            from guard.evaluation.run_config import RunConfig
            from guard.evaluation.turn_signals import read_signals

            config = RunConfig(
                name="audit",
                model=DEFAULT_MODEL if reader == "default" else reader,
                data=Path(),
                profile_folder=profile,
                extra_signals=tuple(extra_signals),
                workers=ray_workers(ray, workers),
                progress=progress,
            )
            found, reader_name = read_signals(config, loaded, turns), config.llm.name
        for done, decided in enumerate(decide_turns(loaded, verifiers, turns, found), 1):
            counter.add(decided)
            if opener:
                opener.add(decided)
            if done % _TURNS_IN_A_STEP == 0:
                progress("turns decided", done, len(turns))

    summary = counter.summary(
        policy=loaded.origin,
        policy_digest=loaded.digest,
        reader=reader_name,
        files=len(files),
        repeats=distinct.repeats,
        cases_opened=opener.opened if opener else None,
    )
    write_report(summary, counter.lines, paths)
    if as_json:
        print_json(summary.model_dump(mode="json"))
    else:
        _show(summary, paths)


def _show(summary: "LogSummary", written: Sequence[Path]) -> None:
    from guard.evaluation.logs.report import summary_tables

    def say(*lines: str) -> None:
        console().print(printable("\n".join(lines)), soft_wrap=True)

    say(f"Turns: {summary.turns:,}, without {summary.repeats:,} repeats. Cases for a reviewer: {summary.reviews:,}.")
    show_tables(summary_tables(summary))
    if summary.riskiest:
        riskiest = summary.riskiest[:_SHOWN]
        say("", "The riskiest turns", *(f"{one.action}  {one.place}  {' '.join(one.rules)}" for one in riskiest))
    say("")
    for skipped in summary.skipped:
        say(f"Skipped {len(skipped.places):,}, first at {skipped.places[0]}. {skipped.reason}")
    for gap, turns in summary.gaps.items():
        say(f"In {turns:,} of the turns: {gap}")
    if summary.cases_opened is not None:
        say(f"Cases opened: {summary.cases_opened:,}.")
    say(*(f"Wrote {path}" for path in written))
