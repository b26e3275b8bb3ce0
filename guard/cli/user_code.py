"""Loading the user's own signals and functions, as the command line names them."""

import importlib
import inspect
import runpy
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from guard.errors import InputError

if TYPE_CHECKING:
    from guard.signals.signal import Signal

SignalOption = Annotated[
    list[str] | None,
    typer.Option("--signal", metavar="FILE.py:NAME", help="A signal of your own, in a file or a module. Repeatable."),
]
VerifierOption = Annotated[
    list[str] | None,
    typer.Option("--verifier", metavar="FILE.py:NAME", help="A check that rules read as checks.NAME. Repeatable."),
]
CallbackOption = Annotated[
    list[str] | None,
    typer.Option("--callback", metavar="FILE.py:NAME", help="A function to call with each result. Repeatable."),
]
WebhookOption = Annotated[
    str | None,
    typer.Option("--webhook", metavar="URL", envvar="GUARD_WEBHOOK", help="Post a notice of each held case here."),
]


def load_object(reference: str) -> Any:
    """What `file.py:name` or `package.module:name` names. The file or module is run, once."""
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise InputError(f"{reference!r} names no code. Write FILE.py:NAME or MODULE:NAME.")
    try:
        defined = _names_in(source)
    except Exception as error:  # The user's code may raise anything.
        raise InputError(f"Cannot load {source}: {type(error).__name__}: {error}") from error
    if name not in defined:
        raise InputError(f"{source} has no {name!r}. Check the name after the colon.")
    return defined[name]


def load_signals(references: Sequence[str] | None) -> "list[Signal]":
    """The signal that each reference names: an instance, or a class that takes no arguments."""
    named = [load_object(reference) for reference in references or ()]
    return [each() if isinstance(each, type) else each for each in named]


def load_functions(references: Sequence[str] | None) -> list[Callable[..., Any]]:
    """The function that each reference names, such as the verifiers of `--verifier`."""
    functions = []
    for reference in references or ():
        function = load_object(reference)
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise InputError(f"{reference} is not a plain function. Name one that is defined with def, without async.")
        functions.append(function)
    return functions


def load_callbacks(references: Sequence[str] | None, webhook: str | None) -> list[Callable[..., Any]]:
    """The callbacks of `--webhook` and `--callback`."""
    if not webhook:
        return load_functions(references)
    from guard.enforcement.webhook import Webhook

    return [Webhook(webhook), *load_functions(references)]


def _names_in(source: str) -> dict[str, Any]:
    """A file finds the modules beside it, and a module is also looked for in the working folder."""
    is_file = source.endswith(".py")
    path = Path(source).resolve()
    folder = str(path.parent if is_file else Path.cwd())
    if folder not in sys.path:
        # At the end, so that a file of the user's cannot take the place of a library.
        sys.path.append(folder)
    return _run_file(path, path.read_bytes()) if is_file else vars(importlib.import_module(source))


@cache
def _run_file(path: Path, _content: bytes) -> dict[str, Any]:
    """Functions from one file share its variables."""
    return runpy.run_path(str(path))
