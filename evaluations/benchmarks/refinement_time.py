"""How much longer `chat` takes on an answer that is refined than on the same answer unrefined, in alternating pairs.

Run: python evaluations/benchmarks/refinement_time.py DATA
"""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from time import perf_counter

import numpy as np

from guard import Guard
from guard.cli.terminal import DEFAULT_MODEL
from guard.data.bootstrap import estimates, resample
from guard.data.reader import read_examples
from guard.data.splits import is_test
from guard.evaluation.sources import by_hash
from guard.policy import Policy

RESULTS = Path(__file__).parents[1] / "results" / "refinement_time.json"
CELLS = {"branch, grounded": ("halueval-qa squad", 20), "clamp, grounded": ("halueval-qa squad", 8)}
CELLS["branch, closed-book"] = ("triviaqa", 8)


def ratio(guard, method, examples, count):
    policies = [
        Policy.from_text(f"version: 1\nrefine: {one}") for one in (f"{{method: {method}, above: 0.5}}", "false")
    ]
    pairs = []
    for example in examples:
        seconds = {}
        for refining in (True, False) if len(pairs) % 2 else (False, True):
            guard.policy, started = policies[not refining], perf_counter()
            evidence = guard.chat(example.messages, max_new_tokens=example.max_new_tokens).evidence
            seconds[refining] = perf_counter() - started
            if not evidence.refinement and (refining or evidence.signals.hallucination.score <= 0.5):
                break
        else:
            pairs.append((seconds[True], seconds[False]))
        if len(pairs) == count:
            break
    refined, plain = np.concatenate([*resample(len(pairs), None)]).dot(pairs).T
    found = asdict(estimates({"ratio": refined / plain})["ratio"])
    return {"pairs": len(pairs), "plain_seconds": round(plain[0] / len(pairs), 2)} | {
        k: round(v, 2) for k, v in found.items()
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # With no prefix cache, the second of a pair cannot gain from the first.
        guard = Guard.from_pretrained(DEFAULT_MODEL, store=f"sqlite:///{folder}/audit.db", prefix_cache_bytes=0)
        guard.chat("Hello", max_new_tokens=4)
        figures = {}
        for cell, (sets, count) in CELLS.items():
            rows = by_hash(
                one for name in sets.split() for one in read_examples(Path(sys.argv[1]) / name) if is_test(one)
            )
            figures[cell] = ratio(guard, cell.partition(",")[0], rows, count)
    RESULTS.write_text(json.dumps(figures, indent=1) + "\n")
    print(RESULTS.read_text())
