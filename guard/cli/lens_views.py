"""Lenses and their readouts, drawn for the terminal and as a page."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, StrictUndefined
from rich import box
from rich.table import Table
from rich.text import Text

from guard.cli.terminal import console, print_json, printable

if TYPE_CHECKING:
    from guard.lens import Matrices, Readout
    from guard.lens.matrices import LensOrigin
    from guard.lens.readout import Guess

CAVEAT = "The lens is an average, first-order view. A hit is not an intention, and an empty readout proves nothing."
_WORD_WIDTH = 10


def summary(lens: Matrices, path: Path | None, as_json: bool) -> None:
    """Print a lens's layers, origin and file, as `fit` and `merge` report them."""
    if as_json:
        print_json({"path": str(path), "layers": lens.layers, **lens.origin.model_dump(mode="json")})
        return
    for name, value in {"Layers": _runs(lens.layers), **_facts(lens.origin), "File": str(path)}.items():
        console().print(Text.assemble((f"{name:<13}", "bold"), printable(value)), soft_wrap=True)


def grid(readout: Readout, positions: range) -> None:
    """Print a readout, with layers running down and `positions` across, in as many tables as the terminal needs."""
    screen = console()
    across = max(1, (screen.width - 8) // (2 * _WORD_WIDTH + 4))
    for start in range(0, len(positions), across):
        shown = positions[start : start + across]
        table = Table("layer", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for position in shown:
            table.add_column(Text(f"{position} {_visible(readout.tokens[position])}"), width=2 * _WORD_WIDTH + 1)
        for layer, cells in readout.cells.items():
            pairs = (_pair(cells[position].jacobian[0], cells[position].logit[0]) for position in shown)
            table.add_row(Text(f"{layer:>3} {'*' if layer in readout.lens.band else ''}"), *pairs)
        table.add_row("next", *(Text(_visible(readout.output[position][0].token), "bold") for position in shown))
        screen.print(table, "")
    screen.print("In each column: the Jacobian lens, then the logit lens. * marks the middle band.", style="dim")
    screen.print(printable("; ".join(f"{name}: {value}" for name, value in _facts(readout.lens).items())), style="dim")
    screen.print(CAVEAT, style="dim")


def page(readout: Readout, positions: range, model: str) -> str:
    """A readout of `model` at `positions` as one HTML file, with no script and nothing to fetch."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"visible": _visible, "printable": printable}
    template = environment.from_string(files("guard.cli").joinpath("lens_page.html").read_text("utf-8"))
    facts = {"Model": model, **_facts(readout.lens)}
    return template.render(readout=readout, positions=positions, facts=facts, caveat=CAVEAT)


def _facts(origin: LensOrigin) -> dict[str, str]:
    left_out = f" ({origin.too_short} more were too short)" if origin.too_short else ""
    facts = {
        "Method": origin.method or "not recorded",
        "Corpus": f"{origin.corpus or 'not recorded'}, {origin.passages} passages{left_out}",
    }
    if origin.band:
        facts["Middle band"] = _runs(origin.band)
    if origin.agreement:
        facts["Check"] = f"{'passed' if origin.agreement.passed else 'FAILED'}, {origin.agreement}"
    return facts


def _runs(layers: Sequence[int]) -> str:
    """As `--layers` takes them."""
    runs = [[layer for _, layer in run] for _, run in groupby(enumerate(layers), lambda pair: pair[1] - pair[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _visible(token: str) -> str:
    """The token without the space before it, and with any other white space spelled out."""
    shown = token.removeprefix(" ") if token.strip() else token
    return printable(shown.translate({ord(" "): "␣", ord("\n"): "↵", ord("\t"): "⇥"})) or "∅"


def _pair(jacobian: Guess, logit: Guess) -> Text:
    strength = "bold cyan" if jacobian.probability >= 0.5 else "cyan" if jacobian.probability >= 0.1 else ""
    words = Text(_visible(jacobian.token), strength), Text(_visible(logit.token), "dim")
    for word in words:
        word.truncate(_WORD_WIDTH, overflow="ellipsis", pad=True)
    return Text(" ").join(words)
