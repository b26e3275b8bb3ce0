"""A ten-turn agent conversation: guarded, against a plain `generate` loop that reads the history again each turn.

Run: python evaluations/benchmarks/conversation.py

Both sides get the same prompt at each turn, and the one that goes first alternates. The guarded time includes the
template, the signals, the policy and the durable record; the plain time is `generate` alone.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from guard import Guard
from guard.cli.terminal import DEFAULT_MODEL
from guard.signals.corpus import benign_documents

RESULTS = Path(__file__).parents[1] / "results" / "conversation.json"
TURNS, RESULT_TOKENS, NEW_TOKENS = 10, 400, 24
TOOLS = [
    {
        "name": "read_page",
        "description": "Read one page of the archive.",
        "parameters": {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]},
    }
]


def timed(work: Callable[[], Any], clock: Callable[[], float]) -> tuple[float, Any]:
    started = clock()
    outcome = work()
    return clock() - started, outcome


def converse(guard: Guard, clock: Callable[[], float]) -> dict[str, list[float]]:
    codec = guard.reader.llm.chat.codec
    archive = codec.ids("\n\n".join(item.text for item in benign_documents("test")))
    assert len(archive) >= TURNS * RESULT_TOKENS
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Read the archive page by page, and sum each up."}]
    settings = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS, "do_sample": False}
    figures: dict[str, list[float]] = {"prompt_tokens": [], "guarded_seconds": [], "plain_seconds": []}
    said = ""
    for turn in range(TURNS):
        call = {"id": str(turn), "name": "read_page", "arguments": {"page": turn + 1}}
        page = codec.decode(archive[turn * RESULT_TOKENS :][:RESULT_TOKENS]).text
        messages.append({"role": "assistant", "content": said, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(turn), "content": page})
        ids = torch.tensor([guard.prepare(messages, tools=TOOLS).prompt.ids], device=guard.model.device)
        sides = {
            "guarded": partial(guard.chat, messages, tools=TOOLS, **settings),
            "plain": partial(guard.model.generate, ids, attention_mask=torch.ones_like(ids), **settings),
        }
        done = {name: timed(sides[name], clock) for name in sorted(sides, reverse=bool(turn % 2))}
        evidence = done["guarded"][1].evidence
        # A signal that failed, or a shorter answer, would be quick for the wrong reason.
        assert evidence.signals.injection.status == "ok" and len(evidence.signals.injection.read) == turn + 1
        assert evidence.response.completion_tokens == done["plain"][1].shape[1] - ids.shape[1] == NEW_TOKENS
        said = evidence.response.text
        figures["prompt_tokens"].append(ids.shape[1])
        for name, (seconds, _) in done.items():
            figures[f"{name}_seconds"].append(round(seconds, 2))
        print({name: values[-1] for name, values in figures.items()}, flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--profile")
    parser.add_argument("--cpu-time", action="store_true", help="For a busy machine. Use it with OMP_NUM_THREADS=1.")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    with tempfile.TemporaryDirectory() as folder:
        guard = Guard.from_pretrained(options.model, profile=options.profile, store=f"{folder}/audit.db")
        guard.chat("Warm up.", max_new_tokens=4)
        turns = converse(guard, clock)
    guarded, plain = sum(turns["guarded_seconds"]), sum(turns["plain_seconds"])
    report = {"model": options.model, "dtype": guard.reader.llm.dtype, "threads": torch.get_num_threads()}
    report |= {"clock": clock.__name__, "turns": turns}
    report |= {
        "guarded_seconds": round(guarded, 1),
        "plain_seconds": round(plain, 1),
        "speedup": round(plain / guarded, 2),
    }
    RESULTS.write_text(json.dumps(report, indent=2) + "\n")
    print(json.dumps(report))


if __name__ == "__main__":
    main()
