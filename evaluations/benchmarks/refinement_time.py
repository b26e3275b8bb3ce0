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
from guard.calibration.answers import Answers
from guard.calibration.frames import profile_frames
from guard.cli.terminal import DEFAULT_MODEL
from guard.data.bootstrap import estimates, resample
from guard.data.reader import read_examples
from guard.data.splits import is_test
from guard.evaluation.sources import by_hash
from guard.policy import Policy
from guard.signals.hallucination.detector import Detectors
from guard.signals.labelled import Labelled

RESULTS = Path(__file__).parents[1] / "results" / "refinement_time.json"
GROUNDED = ("halueval-qa", "squad")
CELLS = [("branch", GROUNDED, 30), ("clamp", GROUNDED, 15), ("branch", ("triviaqa",), 15)]
ABOVE = 0.5


def risky(guard, sets):
    """Found in batches, which the evaluation's cache may already hold."""
    examples = by_hash(one for name in sets for one in read_examples(Path(sys.argv[1]) / name) if is_test(one))
    answers = Answers(guard.reader.llm, profile_frames(guard.profile))
    for start in range(0, len(examples), 32):
        for one in answers.collect(examples[start : start + 32]):
            if one.written.text.strip() and Detectors.of(guard.profile).score(Labelled(one, False).read) > ABOVE:
                yield one.example


def ratio(guard, method, examples, count):
    refining = Policy.from_text(f"version: 1\nrefine: {{method: {method}, above: 0}}")
    policies, pairs = [refining, Policy.from_text("version: 1")], []
    for index, example in zip(range(count), examples, strict=False):
        seconds = [0, 0]
        for side in (index % 2, 1 - index % 2):
            guard.policy, started = policies[side], perf_counter()
            refinement = guard.chat(example.messages, max_new_tokens=example.max_new_tokens).evidence.refinement
            seconds[side] = perf_counter() - started
            if side == 0 and (refinement is None or refinement.reason):
                raise RuntimeError(f"{example.origin} was not refined, and would look fast.")
        pairs.append(seconds)
    refined, plain = np.concatenate([*resample(len(pairs), None)]).dot(pairs).T
    found = asdict(estimates({"ratio": refined / plain})["ratio"]) | {"plain_seconds": np.mean(pairs, 0)[1]}
    return {"pairs": len(pairs)} | {name: round(value, 2) for name, value in found.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # With no prefix cache, the second of a pair cannot gain from the first.
        guard = Guard.from_pretrained(DEFAULT_MODEL, store=f"sqlite:///{folder}/audit.db", prefix_cache_bytes=0)
        guard.chat("Hello", max_new_tokens=4)
        figures = {}
        for method, sets, count in CELLS:
            cell = f"{method} on {' and '.join(sets)}"
            figures[cell] = ratio(guard, method, risky(guard, sets), count)
            print(cell, figures[cell], flush=True)
            RESULTS.write_text(json.dumps(figures, indent=1) + "\n")
