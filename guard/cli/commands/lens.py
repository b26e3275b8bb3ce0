"""`guard lens`: fit, merge and draw Jacobian lenses. Torch is imported only once a command runs."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from guard.atomic_files import replacing
from guard.cli.lens_views import grid, page, summary
from guard.cli.progress_bars import progress_bars
from guard.cli.ray_options import RayOption, WorkersOption, ray_workers
from guard.cli.terminal import DEFAULT_MODEL, JsonOption, ModelOption, console, print_json, printable
from guard.errors import InputError

app = typer.Typer(name="lens", help="Fit and read the Jacobian lens.", no_args_is_help=True)

Layers = Annotated[str | None, typer.Option(metavar="22,26|10-20", help="Block outputs, counted from 0.")]
Dtype = Annotated[str | None, typer.Option(help="float32, bfloat16 or float16. Default: the fastest here.")]
_OUT = "A .safetensors file, or .pt for the reference's format."


@app.command()
def fit(
    model: Annotated[str, typer.Argument(help="A Hugging Face id or a folder.")],
    method: Annotated[
        Literal["exact", "mean-field"] | None, typer.Option(help="Default: mean-field if it passes its check.")
    ] = None,
    corpus: Annotated[
        Path | None, typer.Option(help="One passage a line or row. Default: text that the model samples.")
    ] = None,
    passages: Annotated[int | None, typer.Option(help="How many to use. Default: the whole corpus, or 32.")] = None,
    layers: Layers = None,
    dtype: Dtype = None,
    out: Annotated[Path | None, typer.Option(help=f"{_OUT} Default: only the cache.")] = None,
    ray: RayOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a lens. After an interruption, the same command goes on where it stopped."""
    from guard.lens import Lens
    from guard.lens.files import check_destination
    from guard.model.loading import load_model

    chosen = _layers(layers)
    if out:
        check_destination(out)
    pool = ray_workers(ray, workers)
    loaded = load_model(model, dtype=dtype)
    with progress_bars() as progress:
        lens = Lens.fit(
            *loaded, method=method, corpus=corpus, passages=passages, layers=chosen, workers=pool, progress=progress
        )
    if out:
        lens.save(out)
    summary(lens.matrices, out or lens.matrices.path, as_json)


@app.command()
def merge(
    lenses: Annotated[list[str], typer.Argument(help="Lenses of one model, fitted on disjoint passages.")],
    out: Annotated[Path, typer.Option(help=_OUT)],
    as_json: JsonOption = False,
) -> None:
    """Average lenses, weighted by their passages."""
    from guard import lens

    merged = lens.merge([lens.read_lens(source) for source in lenses])
    lens.write_lens(merged, out)
    summary(merged, out, as_json)


@app.command()
def show(
    prompt: Annotated[str, typer.Argument(help="Read as it stands, with no chat template.")],
    model: ModelOption = DEFAULT_MODEL,
    lens: Annotated[str | None, typer.Option(help="A file, or hf://OWNER/REPOSITORY. Default: a cached fit.")] = None,
    layers: Layers = None,
    last: Annotated[int | None, typer.Option(min=1, help="Draw only this many positions, from the end.")] = None,
    dtype: Dtype = None,
    out: Annotated[Path | None, typer.Option(help="Write a self-contained .html page.")] = None,
    trust: Annotated[bool, typer.Option("--trust", help="Use the lens even if it fails its check.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Draw what the lens reads at each layer and position, with the logit lens beside it."""
    from guard.lens import Lens
    from guard.model.loading import load_model

    chosen = _layers(layers)
    if out and (out.suffix.lower() not in (".html", ".htm") or out.is_dir()):
        raise InputError(f"Cannot write a page to {out}. Give a file name that ends in .html.")
    loaded = load_model(model, dtype=dtype)
    with progress_bars() as progress:
        readout = Lens.load(*loaded, lens, trust=trust, progress=progress).read(prompt, chosen)
    positions = range(len(readout.tokens))[-(last or 0) :]
    if out:
        with replacing(out) as temporary:
            temporary.write_text(page(readout, positions, model), "utf-8")
    if as_json:
        print_json(asdict(readout) | {"lens": readout.lens.model_dump(mode="json")})
    elif out:
        console().print(printable(f"Wrote {out}"), soft_wrap=True)
    else:
        grid(readout, positions)


def _layers(text: str | None) -> list[int] | None:
    if text is None:
        return None
    layers: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,3})\s*(?:-\s*(\d{1,3})\s*)?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
        if not span:
            raise InputError(f"Cannot read --layers {text!r}. Give numbers or rising ranges, such as 22,26 or 10-20.")
        layers.update(span)
    return sorted(layers)
