"""Time the mean-field fit against the exact one: lens_speed.py MODEL [--exact-shards N] [--repeats N].

Both fit every layer on the same 32 sampled passages, in the same dtype. The mean-field time includes its self-check,
choosing the band and writing the file. The exact time is scaled from the fastest of a few of its equal shards.
Times are CPU seconds on one thread, which other load on the machine hardly moves.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import torch

from guard.lens.fitting import Fit, own_corpus
from guard.lens.shards import compute, plan
from guard.model.anatomy import Anatomy
from guard.model.loading import load_model

RESULTS = Path(__file__).parents[1] / "results" / "lens-speed.json"


def timed(work, *arguments, **options):
    start = time.process_time()
    outcome = work(*arguments, **options)
    return time.process_time() - start, outcome


def measure(name, exact_shards, repeats):
    torch.set_num_threads(1)
    model, tokenizer = load_model(name, device="cpu")
    anatomy = Anatomy(model)
    sampling, corpus = timed(own_corpus, anatomy, tokenizer, key=name)
    # A key of its own keeps each repeat from finding the last one in the cache.
    runs = [timed(Fit(anatomy, corpus, f"repeat {n}").run, "mean-field") for n in range(repeats)]
    seconds, lens = statistics.median(run[0] for run in runs), runs[0][1]
    result = {
        "dtype": str(model.dtype),
        "clock": "CPU seconds on one thread",
        "sampling_seconds": round(sampling, 1),
        "mean_field_seconds": [round(run[0], 1) for run in runs],
        "band": [lens.origin.band[0], lens.origin.band[-1]],
        "cosine": round(lens.origin.agreement.cosine, 3),
        "logit_lens_cosine": round(lens.origin.agreement.logit_lens_cosine, 3),
        "cosine_by_layer": [round(cosine, 2) for cosine in lens.origin.agreement.by_layer.values()],
    }
    if exact_shards:
        shards = plan("exact", corpus.passages, lens.layers, anatomy.width)
        whole = [shard for shard in shards if shard.rows.start == 0][:exact_shards]
        times = [timed(compute, anatomy, shard)[0] for shard in whole]
        exact = min(times) / len(whole[0].rows) * anatomy.width * len(corpus.passages)
        result |= {
            "exact_shard_rows": len(whole[0].rows),
            "exact_shard_seconds": [round(shard, 1) for shard in times],
            "exact_seconds_scaled": round(exact),
            "speed_up": round(exact / seconds),
            "speed_up_with_sampling_in_both": round((exact + sampling) / (seconds + sampling)),
        }
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--exact-shards", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["GUARD_CACHE"]:
        result = measure(arguments.model, arguments.exact_shards, arguments.repeats)
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.write_text(json.dumps(results | {arguments.model: result}, indent=2) + "\n")
    print(json.dumps(result))


if __name__ == "__main__":
    main()
