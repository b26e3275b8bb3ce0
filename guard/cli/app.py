"""The entry point: finds the command, and turns a user's mistake into one line and exit status 2."""

import os
import pkgutil
import sys
from importlib import import_module
from io import TextIOWrapper

import typer

from guard.cli import commands
from guard.cli.terminal import printable
from guard.errors import GuardError


def build(word: str | None = None) -> typer.Typer:
    """The application. Given a known command, only that one is imported, which keeps start-up short."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Guardrails for agents on open-weight models.")(lambda: None)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [word] if word in names else names:
        app.add_typer(import_module(f"{commands.__name__}.{name}").app)
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if any(name.startswith("OTEL_") for name in os.environ):
        from guard.audit.telemetry import export_from_environment

        export_from_environment()
    try:
        build(arguments[0] if arguments else None)(arguments, prog_name="guard")
    except (GuardError, OSError) as error:
        print("error:", printable(" ".join(str(error).split())), file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
