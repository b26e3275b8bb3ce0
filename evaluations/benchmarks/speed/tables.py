"""The results as Markdown."""

from speed.interfaces import INTERFACES

_BESIDE = {
    "per-answer": "`chat` with frames fitted on each answer",
    "polygraph": "LM-Polygraph {version}'s EigenScore, {samples} samples",
    "control": "Control: unguarded on both sides",
}
_TIMES = ("Prompt + new tokens", "Pairs", "Unguarded", "Overhead [95% interval]", "Own time")


def markdown(cells):
    """`cells` has each cell's figures by its name."""
    matrix, beside, memory, growth = [], [], [], []
    for name in sorted(cells, key=_order):
        (model, kind, *rest), figures = name.split(":"), cells[name]
        if kind == "memory":
            memory.append([model, f"`{rest[0]}`", _tokens(*rest[1:]), *_footprint(**figures)])
        elif kind == "tenfold":
            sizes = "{:,} to {:,}".format(*figures["sizes"])
            growth.append([model, rest[0], sizes, *(_grown(*figures[f"{part}_seconds"]) for part in ("own", "whole"))])
        elif kind in _BESIDE:
            beside.append([model, _BESIDE[kind].format(**figures), *_times(figures, *rest)])
        else:
            interface = kind if kind == "server" else f"`{kind}`"
            size = f"{figures['bytes_per_record'] / 1000:.1f} kB"
            matrix.append([model, interface, *_times(figures, *rest), size])
    footprint = ("Start-up, unguarded", "Guarded", "Peak memory, unguarded", "Guarded")
    tables = [
        (("Model", "Interface", *_TIMES, "Record"), matrix),
        (("Model", "Method", *_TIMES), beside),
        (("Model", "Interface", "Prompt + new tokens", *footprint), memory),
        (("Model", "Ten times the", "Sizes", "Own time", "Whole call"), growth),
    ]
    return "\n\n".join(
        "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
        for head, rows in tables
        if rows
    )


def _order(name):
    """By the model's size, the interface and the tokens."""
    model, *rest = name.split(":")
    kinds = (*INTERFACES, "polygraph")
    places = [int(part) if part.isdigit() else kinds.index(part) if part in kinds else -1 for part in rest]
    return model.endswith("B"), model, places


def _tokens(prompt, new):
    return f"{int(prompt):,} + {new}"


def _times(figures, prompt, new):
    share, own = f"{figures['overhead_percent']}%", figures.get("own_milliseconds")
    if interval := figures.get("interval_percent"):
        share += " [{}, {}]".format(*interval) + "†" * (figures["interval_over"] == "turns")
    tokens = _tokens(figures.get("prompt_tokens", prompt), new)
    return [tokens, str(figures["pairs"]), f"{figures['plain_seconds']:.2f} s", share, f"{own:,.0f} ms" if own else ""]


def _footprint(plain, guarded):
    more = guarded["peak_mib"] / plain["peak_mib"] - 1
    starts = [f"{side['start_seconds']:.1f} s" for side in (plain, guarded)]
    return [*starts, f"{plain['peak_mib']:,} MiB", f"{guarded['peak_mib']:,} MiB ({more:+.1%})"]


def _grown(small, large):
    return f"{1000 * small:,.0f} to {1000 * large:,.0f} ms (×{large / small:.1f})"
