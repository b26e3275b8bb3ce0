"""`guard calibrate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from pydantic_core import to_jsonable_python
from rich.table import Column, Table

from guard.cli.progress_bars import progress_bars
from guard.cli.ray_options import RayOption, WorkersOption, ray_workers
from guard.cli.terminal import JsonOption, ProfileOption, StoreOption, console, print_json, printable
from guard.cli.user_code import SignalOption, load_signals
from guard.errors import InputError

if TYPE_CHECKING:
    from guard.audit.store import Store
    from guard.calibration.card import Card
    from guard.data.bootstrap import Estimate
    from guard.data.examples import Example
    from guard.model.language_model import LanguageModel
    from guard.signals.profile import Profile

app = typer.Typer()

STARTER_ROWS = 1800


@app.command("calibrate")
def calibrate(
    model: Annotated[str, typer.Argument(help="A Hugging Face id or a folder.")],
    more_data: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    data: Annotated[
        list[Path] | None, typer.Option(metavar="FILE...", help="Files or folders of rows. Default: starter tasks.")
    ] = None,
    starter: Annotated[
        int | None, typer.Option(min=0, help=f"Generated rows to add. Default: {STARTER_ROWS} without --data.")
    ] = None,
    fpr: Annotated[float, typer.Option(help="The false-positive rate that each threshold stays under.")] = 0.05,
    frames: Annotated[Literal["fixed", "per-answer"], typer.Option(help="Per answer is slower.")] = "fixed",
    from_log: Annotated[
        bool, typer.Option("--from-log", help="Refit from reviewers' marks, if that is better.")
    ] = False,
    review_budget: Annotated[
        float | None, typer.Option(help="Without labels: flag at most this share of traffic like the log's.")
    ] = None,
    signal: SignalOption = None,
    profile: ProfileOption = None,
    store: StoreOption = None,
    out: Annotated[Path | None, typer.Option(help="A folder. Default: where the guard finds it by itself.")] = None,
    ray: RayOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a model's profile, add a --signal to it, or revise it from the audit log. An interrupted build resumes."""
    from guard.audit.store import Store
    from guard.data.metrics import rows_needed

    files = [*(data or ()), *(more_data or ())]
    revising = from_log or review_budget is not None
    if sum([bool(files or starter or signal), from_log, review_budget is not None]) > 1:
        raise InputError("Choose one of --data, --starter or --signal; --from-log; and --review-budget.")
    if profile and not (revising or signal):
        raise InputError("--profile names the one to revise, or to add a --signal to. To write one, use --out.")
    if out and out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    rows_needed(fpr if review_budget is None else review_budget)
    log = Store(store, create=False) if revising else None
    examples = [] if revising else _examples(files, starter)
    pool = ray_workers(ray, workers)

    from guard.calibration.calibrate import add_signals, calibrate
    from guard.calibration.offline_model import offline_model
    from guard.signals.profile import Profile, user_profile_folder

    own_signals = load_signals(signal)
    llm = offline_model(model)
    folder = out or Path(profile or user_profile_folder(llm)).expanduser()
    if log:
        return _revise(llm, Profile.find(llm, profile), log, fpr, review_budget, folder, as_json)
    with progress_bars() as progress:
        if own_signals:
            current = Profile.find(llm, profile)
            made, card = add_signals(llm, current, own_signals, examples, fpr=fpr, workers=pool, progress=progress)
        else:
            made, card = calibrate(llm, examples, fpr=fpr, frames=frames, workers=pool, progress=progress)
    made.save(folder)
    if as_json:
        print_json({"profile": str(folder), **to_jsonable_python(asdict(card))})
    else:
        _show(card, folder)


def _examples(files: list[Path], starter: int | None) -> list["Example"]:
    from guard.data.reader import read_examples
    from guard.data.starter import calibration_examples

    count = (0 if files else STARTER_ROWS) if starter is None else starter
    return [example for path in files for example in read_examples(path)] + calibration_examples(count)


def _revise(
    llm: "LanguageModel",
    current: "Profile",
    log: "Store",
    fpr: float,
    budget: float | None,
    folder: Path,
    as_json: bool,
) -> None:
    from guard.calibration.from_log import refit, within_budget

    if budget is None:
        with progress_bars() as progress:
            found = refit(llm, current, log, fpr, progress)
        revised, adopted, auroc = found.profile, found.is_better, found.auroc
        lines = [f"{found.marked} marked answers, {found.tested} of them set aside."]
        lines += [f"AUROC, {name}: {_interval(estimate)}" for name, estimate in auroc.items()]
    else:
        revised, adopted, auroc, lines = within_budget(current, log, budget), True, {}, []
    threshold = (revised if adopted else current).manifest.hallucination
    if adopted:
        revised.save(folder)
        rate = threshold.rate
        lines += [
            f"Threshold {threshold.value:.3f}: {rate.kind.replace('_', ' ')} at most {rate.bound:.1%} on "
            f"{rate.rows} {rate.data}.",
            f"Profile: {folder}",
        ]
    else:
        lines.append("The refit is not clearly better, so the profile stays as it is.")
    if as_json:
        print_json(to_jsonable_python({"adopted": adopted, "profile": folder, "threshold": threshold, "auroc": auroc}))
    else:
        console().print(printable("\n".join(lines)), soft_wrap=True)


def _interval(estimate: "Estimate") -> str:
    return f"{estimate.value:.2f} [{estimate.low:.2f}, {estimate.high:.2f}]"


def _show(card: "Card", folder: Path) -> None:
    screen = console()
    headings = ("Rows", "Wrong", "AUROC", "Recall", "False positives")
    tested = Table(Column("Set aside", no_wrap=True), *headings, box=None, padding=(0, 1, 0, 0))
    for line in card.tested:
        found = [line.metrics[name] for name in ("auroc", "recall", "fpr") if line.metrics]
        cells = [*map(_interval, found)] or ["too few of one kind"]
        name = line.source if line.signal == "hallucination" else f"{line.signal}: {line.source}"
        tested.add_row(printable(name), str(line.rows), str(line.wrong), *cells)
    bounds = Table("Signal", "Threshold", "False positives", "On", box=None, padding=(0, 1, 0, 0))
    for name, threshold in card.thresholds.items():
        rate = threshold.rate
        data = printable(f"{rate.rows} {rate.data}")
        bounds.add_row(name, f"{threshold.value:.3f}", f"at most {rate.bound:.1%}", data)
    screen.print(printable(f"{card.model}: trained on {card.trained_on} answers; {card.empty_answers} were empty.\n"))
    screen.print(tested, "", bounds, sep="\n")
    screen.print("\nIntervals and bounds hold with 95% confidence, for traffic like this data and no other.")
    screen.print(printable(f"Profile: {folder}"), soft_wrap=True)
