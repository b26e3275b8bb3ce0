"""Printing that keeps users' text as text, and the options that commands share."""

import json
from typing import Annotated, Any

import typer
from rich.console import Console

from guard.audit.printing import printable as printable
from guard.locations import DEFAULT_MODEL as DEFAULT_MODEL

StoreOption = Annotated[
    str | None, typer.Option("--store", metavar="URL", help="The audit store. Default: GUARD_STORE, or a local file.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ModelOption = Annotated[str, typer.Option("--model", help="A Hugging Face id or a folder.")]
ReaderOption = Annotated[
    str | None, typer.Option("--reader", help="Read with another model than the one that writes: 'default', or its id.")
]
PolicyOption = Annotated[str | None, typer.Option("--policy", help="A policy file, or the name of a ready one.")]
ProfileOption = Annotated[str | None, typer.Option("--profile", help="A profile folder. Default: the model's own.")]
SignalsOption = Annotated[bool, typer.Option(help="Without signals, rules and audit run alone and need no profile.")]


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup or emoji codes in strings. Style with `rich.text.Text`."""
    return Console(markup=False, emoji=False, highlight=False, stderr=stderr)


def print_json(data: Any) -> None:
    """ASCII only, so that no control code reaches the terminal."""
    print(json.dumps(data, indent=2))
