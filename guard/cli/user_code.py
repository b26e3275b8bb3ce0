"""Loading the user's own signals and functions, as the command line names them."""

import importlib
import runpy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from guard.errors import InputError

if TYPE_CHECKING:
    from guard.signals.signal import Signal

SignalOption = Annotated[
    list[str] | None,
    typer.Option("--signal", metavar="FILE.py:NAME", help="A signal of your own, in a file or a module. Repeatable."),
]


def load_object(reference: str) -> Any:
    """What `file.py:name` or `package.module:name` names. The file or module is run."""
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise InputError(f"{reference!r} names no code. Write FILE.py:NAME or MODULE:NAME.")
    try:
        defined = runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
    except Exception as error:  # The user's code may raise anything.
        raise InputError(f"Cannot load {source}: {type(error).__name__}: {error}") from error
    if name not in defined:
        raise InputError(f"{source} has no {name!r}. Check the name after the colon.")
    return defined[name]


def load_signals(references: Sequence[str] | None) -> "list[Signal]":
    """The signal that each reference names: an instance, or a class that takes no arguments."""
    named = [load_object(reference) for reference in references or ()]
    return [each() if isinstance(each, type) else each for each in named]
