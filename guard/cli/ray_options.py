"""The options that spread a command's model work over Ray."""

from typing import TYPE_CHECKING, Annotated

import typer

from guard.errors import require_extra

if TYPE_CHECKING:
    from guard.ray_workers import Workers

RayOption = Annotated[
    str | None,
    typer.Option(
        "--ray", "--ray-address", metavar="ADDRESS", help="Spread the model's work over a Ray cluster, or 'local'."
    ),
]
WorkersOption = Annotated[int | None, typer.Option("--workers", help="Copies of the model on Ray. Default: 2.")]


def ray_workers(address: str | None, count: int | None) -> "Workers | None":
    """The workers that `--ray` and `--workers` ask for, or None if neither was given."""
    if address is None and count is None:
        return None
    # Ray itself starts only after the model has loaded and worked for a while.
    require_extra("ray", "ray")
    from guard.ray_workers import Workers

    return Workers(2 if count is None else count, None if address == "local" else address)
