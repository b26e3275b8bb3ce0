"""How the time grows with ten times the tokens, rows or records."""

import gc
from time import perf_counter

import numpy as np

from speed.footprint import exactly

# The smaller size of each. What is not being grown stays at 16 prompt tokens, 8 new tokens and one row.
SIZES = {"prompt tokens": 400, "new tokens": 50, "rows": 4, "records": 100}
_REPEATS = 3


def measure(workload, grown):
    guard = workload.new_guard(workload.profile)

    def answering(size):
        sizes = {"prompt tokens": 16, "new tokens": 8, "rows": 1} | {grown: size}
        rows = [workload.conversation(sizes["prompt tokens"]) for _ in range(sizes["rows"])]
        started = perf_counter()
        evidence = guard.chat_batch(rows, **exactly(sizes["new tokens"]))[0].evidence
        whole = perf_counter() - started
        return whole, whole - evidence.provenance.model_seconds

    def recording(size):
        evidence, started = workload.latest.evidence, perf_counter()
        for _ in range(size):
            guard.enforcer.record(evidence)
        return (perf_counter() - started,) * 2

    with guard.store:
        guard.chat(workload.conversation(16), **exactly(8))
        run, size = recording if grown == "records" else answering, SIZES[grown]
        gc.collect()
        seconds = np.median([[run(size), run(10 * size)] for _ in range(_REPEATS)], 0)
    whole, own = seconds.T.round(4).tolist()
    return {"sizes": [size, 10 * size], "whole_seconds": whole, "own_seconds": own}
