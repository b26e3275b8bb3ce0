"""Progress, drawn for the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn, TimeRemainingColumn

from guard.cli.terminal import console
from guard.progress import Progress as Report


@contextmanager
def progress_bars() -> Iterator[Report]:
    """A bar for each stage in a terminal, and in a log a line for each tenth of it."""
    screen = console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    # One step of a large model's exact fit outlasts the half minute that Rich would estimate the speed from.
    bars = Progress("{task.description}", *columns, console=screen, transient=True, speed_estimate_period=86_400)
    tasks: dict[str, TaskID] = {}

    def draw(stage: str, done: int, total: int) -> None:
        if stage not in tasks or not done:
            tasks[stage] = bars.add_task(stage, total=total, completed=done)
        bars.update(tasks[stage], completed=done)

    tenths: dict[str, int] = {}

    def log(stage: str, done: int, total: int) -> None:
        tenth = 10 * done // max(1, total)
        if tenths.get(stage) != tenth:
            screen.print(f"{stage}: {done}/{total}")
        tenths[stage] = tenth

    if screen.is_terminal:
        with bars:
            yield draw
    else:
        yield log
