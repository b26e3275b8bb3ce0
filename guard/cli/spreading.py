"""The options that spread a command's model work over Ray."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from guard.model.workers import Workers

RayOption = Annotated[
    str | None, typer.Option("--ray", metavar="ADDRESS", help="Spread the model's work over a Ray cluster, or 'local'.")
]
WorkersOption = Annotated[int | None, typer.Option("--workers", help="Copies of the model on Ray. Default: 2.")]


def ray_workers(address: str | None, count: int | None) -> "Workers | None":
    from guard.model.workers import Workers

    if address is None and count is None:
        return None
    return Workers(2 if count is None else count, None if address == "local" else address)
