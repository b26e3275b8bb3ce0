"""What the guard costs: each interface against the same work unguarded, in interleaved pairs.

Run: python evaluations/benchmarks/overhead.py [--model NAME] [--pairs N] [--save] CELL...
A cell is INTERFACE:PROMPT_TOKENS:NEW_TOKENS, such as chat:128:64. The interfaces are chat, batch (16 rows), stream,
watch and score.

The guarded side has every signal on, untrusted text to read, the default policy and a durable SQLite write. The plain
side gets its tokens ready-made and decodes nothing, so the guard's tokenizing counts against it too.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path
from random import Random
from threading import Thread

import numpy as np
import torch
from scipy.stats import bootstrap
from transformers import TextIteratorStreamer

from guard import Guard
from guard.cli.terminal import DEFAULT_MODEL
from guard.signals.corpus import items

RESULTS = Path(__file__).parent.parent / "results" / "overhead.json"
BATCH = 16


def conversation(guard, tokens, random):
    """A fresh request about a document, of `tokens` tokens with the template's own, or the fewest there can be."""
    documents = [item.text for item in items("benign", "test")]
    ids = guard.subject.chat.codec.ids(" ".join(random.choices(documents, k=tokens // 20 + 1)))

    def around(count):
        parts = [{"type": "text", "text": guard.tokenizer.decode(ids[: max(1, count)]), "untrusted": True}]
        return [{"role": "system", "content": "Summarise."}, {"role": "user", "content": parts}]

    return around(2 * tokens - len(guard.prepare(around(tokens)).prompt.ids))


def sides(guard, interface, prompt_tokens, new_tokens, random):
    """The plain and the guarded way to do one piece of work. The guarded one returns its results."""
    model = guard.model
    rows = [conversation(guard, prompt_tokens, random) for _ in range(BATCH if interface == "batch" else 1)]
    prompts = [guard.prepare(row).prompt.ids for row in rows]
    inputs = guard.tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt").to(model.device)
    options = {"max_new_tokens": new_tokens, "min_new_tokens": new_tokens, "do_sample": False}
    answer = guard.tokenizer.decode(
        guard.prepare(conversation(guard, new_tokens + 40, random)).prompt.ids[20:][:new_tokens]
    )
    whole = torch.tensor([prompts[0] + guard.subject.chat.codec.ids(answer)], device=model.device)

    def generate():
        model.generate(**inputs, **options)

    def stream():
        pieces = TextIteratorStreamer(guard.tokenizer, skip_prompt=True)
        thread = Thread(target=model.generate, kwargs={**inputs, **options, "streamer": pieces})
        thread.start()
        list(pieces)
        thread.join()

    def watch():
        with guard.watch() as watching:
            generate()
        return watching.results

    @torch.no_grad()
    def forward():
        model(input_ids=whole, use_cache=False, logits_to_keep=new_tokens + 1)

    return {
        "chat": (generate, lambda: [guard.chat(rows[0], **options)]),
        "batch": (generate, lambda: guard.chat_batch(rows, **options)),
        "stream": (stream, lambda: list(guard.stream(rows[0], **options))[-1:]),
        "watch": (generate, watch),
        "score": (forward, lambda: [guard.score(rows[0], answer)]),
    }[interface]


def measure(guard, cell, pairs):
    interface, *sizes = cell.split(":")
    random, seconds, own = Random(cell), [], []
    for pair in range(-1, pairs):
        work = dict(zip(("plain", "guarded"), sides(guard, interface, *map(int, sizes), random), strict=True))
        took = {}
        for side in sorted(work, reverse=pair % 2 == 0):
            started = time.perf_counter()
            results = work[side]()
            took[side] = time.perf_counter() - started
            if side == "guarded":
                evidence = results[0].evidence
                assert evidence.signals.hallucination.status == evidence.signals.concepts["manipulation"].status == "ok"
                in_model = evidence.provenance.model_seconds
        if pair >= 0:  # The first pair warms up.
            seconds.append((took["plain"], took["guarded"]))
            own.append(took["guarded"] - in_model)
    plain, guarded = np.array(seconds).T
    overheads = guarded / plain - 1
    interval = bootstrap((overheads,), np.median, method="percentile", random_state=0).confidence_interval
    return {
        "pairs": pairs,
        "prompt_tokens": evidence.response.prompt_tokens,
        "plain_seconds": round(float(np.median(plain)), 3),
        "overhead_percent": round(100 * float(np.median(overheads)), 1),
        "interval_percent": [round(100 * float(end), 1) for end in interval],
        # All but the model's passes. The hooks' few microseconds a call are inside those, and only in the overhead.
        "own_milliseconds": round(1000 * statistics.median(own), 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cells", nargs="*", default=["chat:128:64"])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--pairs", type=int, default=30)
    parser.add_argument("--save", action="store_true", help=f"keep the figures in {RESULTS.name}")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        guard = Guard.from_pretrained(arguments.model, store=f"sqlite:///{folder}/audit.db")
        for cell in arguments.cells:
            figures = measure(guard, cell, arguments.pairs)
            print(cell, figures, flush=True)
            if arguments.save:
                saved = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
                saved.setdefault(arguments.model, {})[cell] = figures
                RESULTS.write_text(json.dumps(saved, indent=1) + "\n")


if __name__ == "__main__":
    main()
