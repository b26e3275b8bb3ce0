"""What the guard costs, against the same work unguarded in the same run. docs/speed.md describes the method.

Run: python evaluations/benchmarks/overhead.py

That measures the whole matrix, saves each cell as it ends, and goes on where an unfinished run stopped. Cells that are
named are measured alone: MODEL:INTERFACE:PROMPT_TOKENS:NEW_TOKENS such as 360M:chat:128:64, 360M:memory:score:16:512,
or "135M:tenfold:new tokens". MODEL is 135M, 360M, 1.7B, or the id or folder of a model with the same layout.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from time import perf_counter

import torch
from speed import footprint, growth, interfaces, polygraph
from speed.tables import markdown
from speed.workload import Workload

from guard.atomic_files import replacing
from guard.errors import GuardError

RESULTS = Path(__file__).parents[1] / "results" / "overhead.json"
SINGLE = ("chat", "stream", "watch", "server")

# Each cell, with the seconds for which it repeats its pairs; 0 is one pair. On two cores the full matrix would take
# hours, so the long cells of `stream`, `watch` and the server, which share `chat`'s capture, go to the smallest model.
PLAN = {
    "360M:chat:128:64": 130,
    "360M:control:128:64": 10,
    "360M:control:16:8": 6,
    **{f"360M:{interface}:16:8": 8 for interface in SINGLE},
    **{f"360M:{interface}:128:64": 0 for interface in (*SINGLE[1:], "per-answer")},
    "360M:chat:16:512": 0,
    "360M:chat:4000:8": 0,
    "360M:chat_batch:16:8": 10,
    "360M:chat_batch:16:512": 0,
    "360M:score:16:8": 4,
    "360M:score:128:64": 10,
    "360M:score:16:512": 9,
    "360M:score:4000:8": 0,
    **{f"360M:memory:{cell}": 0 for cell in ("chat:128:64", "chat:4000:8", "chat_batch:16:8", "score:16:512")},
    "135M:chat:128:64": 14,
    **{f"135M:{interface}:16:8": 4 for interface in SINGLE},
    **{f"135M:{interface}:{size}": 0 for size in ("16:512", "4000:8") for interface in SINGLE},
    "135M:chat:4000:512": 0,
    "135M:chat_batch:16:8": 5,
    "135M:chat_batch:128:64": 0,
    **{f"135M:score:{size}": 3 for size in ("16:8", "128:64", "16:512", "4000:512")},
    "135M:memory:chat:128:64": 0,
    **{f"135M:tenfold:{grown}": 0 for grown in growth.SIZES},
    "1.7B:chat:128:64": 0,
    **{f"1.7B:{interface}:16:8": 8 for interface in ("chat", "chat_batch", "server")},
    "1.7B:score:128:64": 8,
    "1.7B:memory:chat:16:8": 0,
    # Last, so that nothing else runs beside all that LM-Polygraph imports.
    "360M:polygraph:128:64": 0,
}


def measure(workload, cell, seconds):
    match [int(part) if part.isdigit() else part for part in cell.split(":")[1:]]:
        case [interface, int(prompt), int(new)] if interface in interfaces.INTERFACES:
            return interfaces.measure(workload, interface, prompt, new, seconds)
        case ["memory", "chat" | "chat_batch" | "score" as interface, int(prompt), int(new)]:
            rows = interfaces.BATCH if interface == "chat_batch" else 1
            return footprint.measure(workload, interface, rows, prompt, new)
        case ["tenfold", grown] if grown in growth.SIZES:
            return growth.measure(workload, grown)
        case ["polygraph", int(prompt), int(new)]:
            return polygraph.measure(workload, prompt, new)
    raise GuardError("There is no such cell. See --help.")


def measured(plan):
    """Each cell with its figures, as it ends."""
    for model, cells in groupby(plan, lambda cell: cell.partition(":")[0]):
        with tempfile.TemporaryDirectory() as folder:
            workload = Workload(model, Path(folder))
            for cell in cells:
                started = perf_counter()
                try:
                    figures = measure(workload, cell, plan[cell])
                except GuardError as error:
                    print(f"{cell}: {error}", file=sys.stderr)
                    continue
                print(f"{cell} ({perf_counter() - started:.0f} s): {figures}", file=sys.stderr)
                yield cell, figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cells", nargs="*")
    parser.add_argument("--seconds", type=float, default=8, help="for which a named cell repeats its pairs")
    parser.add_argument("--minutes", type=float, default=19, help="after which the run stops, to be resumed")
    parser.add_argument("--save", action="store_true", help="put the named cells among the saved ones")
    parser.add_argument("--table", action="store_true", help="print the saved cells and measure nothing")
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    saved = json.loads(options.results.read_bytes()) if options.results.exists() else {}
    if options.table:
        print(markdown(saved.get("cells", {})))
        return

    whole = not options.cells
    keeps = saved.get("unfinished") if whole else options.save
    cells = saved.get("cells", {}) if keeps else {}
    plan = dict.fromkeys(options.cells, options.seconds) or {cell: PLAN[cell] for cell in PLAN if cell not in cells}
    machine = {"cores": os.cpu_count(), "threads": torch.get_num_threads()}
    machine |= {name: version(name) for name in ("torch", "transformers")}

    def save(unfinished):
        if whole or options.save:
            state = {**machine, "unfinished": unfinished if whole else saved.get("unfinished", False), "cells": cells}
            with replacing(options.results, private=False) as draft:
                draft.write_text(json.dumps(state, indent=1) + "\n")

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(round(60 * options.minutes))
    try:
        for cell, figures in measured(plan):
            cells[cell] = figures
            save(unfinished=True)
        save(unfinished=False)
    except KeyboardInterrupt:
        print(f"Stopped with {len(plan.keys() - cells)} cells to go. Run it again for those.", file=sys.stderr)
    print(markdown(cells))


if __name__ == "__main__":
    main()
