"""`guard calibrate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from pydantic_core import to_jsonable_python
from rich.table import Table

from guard.cli.lens_views import progress_bars
from guard.cli.spreading import RayOption, WorkersOption, ray_workers
from guard.cli.terminal import JsonOption, console, print_json, printable
from guard.errors import InputError

if TYPE_CHECKING:
    from guard.calibration.card import Card

app = typer.Typer()

STARTER_ROWS = 2000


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
    out: Annotated[Path | None, typer.Option(help="A folder. Default: where the guard finds it by itself.")] = None,
    ray: RayOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a profile for a model. An interrupted run resumes, and a refit reuses the answers."""
    from guard.calibration.starter import starter_examples
    from guard.data.metrics import rows_needed
    from guard.data.reader import read_examples

    rows_needed(fpr)
    if out and out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    examples = [example for path in [*(data or ()), *(more_data or ())] for example in read_examples(path)]
    if count := (0 if examples else STARTER_ROWS) if starter is None else starter:
        examples += starter_examples(count)

    from guard.calibration.calibrate import calibrate
    from guard.model.language_model import LanguageModel
    from guard.model.loading import load_model
    from guard.signals.profile import user_profile_folder

    pool = ray_workers(ray, workers)
    subject = LanguageModel(*load_model(model))
    with progress_bars() as progress:
        profile, card = calibrate(subject, examples, fpr=fpr, frames=frames, workers=pool, progress=progress)
    folder = out or user_profile_folder(subject)
    profile.save(folder)
    if as_json:
        print_json({"profile": str(folder), **to_jsonable_python(asdict(card))})
    else:
        _show(card, folder)


def _show(card: "Card", folder: Path) -> None:
    screen = console()
    tested = Table("Set aside", "Rows", "Wrong", "AUROC", "Recall", "False positives", box=None)
    for line in card.tested:
        found = [line.metrics[name] for name in ("auroc", "recall", "fpr") if line.metrics]
        cells = [f"{each.value:.2f} ({each.low:.2f}-{each.high:.2f})" for each in found] or ["too few of one kind"]
        tested.add_row(printable(line.source), str(line.rows), str(line.wrong), *cells)
    bounds = Table("Signal", "Threshold", "False positives", "On", box=None)
    for name, threshold in card.thresholds.items():
        rate = threshold.rate
        bounds.add_row(
            name, f"{threshold.value:.3f}", f"at most {rate.bound:.1%}", printable(f"{rate.rows} {rate.data}")
        )
    screen.print(printable(f"{card.model}: trained on {card.trained_on} answers; {card.empty_answers} were empty.\n"))
    screen.print(tested, "", bounds, sep="\n")
    screen.print("\nIntervals and bounds hold with 95% confidence, for traffic like this data and no other.")
    screen.print(printable(f"Profile: {folder}"), soft_wrap=True)
