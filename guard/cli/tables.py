"""The tables of a report, drawn for the terminal."""

from collections.abc import Iterable

import rich.table

from guard.cli.terminal import console, printable
from guard.evaluation.pages import Table


def show_tables(tables: Iterable[Table]) -> None:
    """Print each table that has rows, under its title."""
    for table in tables:
        if table.rows:
            drawn = rich.table.Table(*table.headings, box=None, padding=(0, 1, 0, 0))
            for column in drawn.columns:
                column.overflow = "fold"
            for row in table.rows:
                drawn.add_row(*map(printable, row))
            console().print("", printable(table.title), drawn, sep="\n")
