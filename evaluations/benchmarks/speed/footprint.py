"""Start-up time and peak memory, each side in a process of its own. The plain side never imports the guard."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path


def exactly(tokens):
    """The options of a greedy answer of that length."""
    return {"max_new_tokens": tokens, "min_new_tokens": tokens, "do_sample": False}


def measure(workload, interface, rows, prompt_tokens, new_tokens):
    conversations, answer = [workload.conversation(prompt_tokens) for _ in range(rows)], workload.text(new_tokens)
    ids = workload.inputs(conversations).input_ids.tolist()
    work = {
        "model": workload.name,
        "dtype": workload.guard.reader.llm.dtype,
        "profile": str(workload.profile),
        "store": workload.guard.store.url,
        "scores": interface == "score",
        "conversations": conversations,
        "answer": answer,
        "ids": [ids[0] + workload.guard.reader.llm.chat.codec.ids(answer)] if interface == "score" else ids,
        "new_tokens": new_tokens,
    }
    figures = {}
    for side in ("plain", "guarded"):
        command = [sys.executable, __file__, side]
        done = subprocess.run(command, input=json.dumps(work), stdout=subprocess.PIPE, text=True, check=True)
        figures[side] = json.loads(done.stdout)
    return figures


def _plain(work):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(work["model"], dtype=work["dtype"])
    tokenizer, ids = AutoTokenizer.from_pretrained(work["model"]), torch.tensor(work["ids"])

    @torch.no_grad()
    def run():
        if work["scores"]:
            return model(input_ids=ids, use_cache=False, logits_to_keep=work["new_tokens"] + 1)
        mask = torch.ones_like(ids)
        return tokenizer.batch_decode(model.generate(ids, attention_mask=mask, **exactly(work["new_tokens"])))

    return run


def _guarded(work):
    from guard import Guard

    guard = Guard.from_pretrained(work["model"], device="cpu", profile=work["profile"], store=work["store"])
    if work["scores"]:
        return lambda: guard.score(work["conversations"][0], work["answer"])
    return lambda: guard.chat_batch(work["conversations"], **exactly(work["new_tokens"]))


def _main():
    work, started = json.load(sys.stdin), time.perf_counter()
    run = {"plain": _plain, "guarded": _guarded}[sys.argv[1]](work)
    ready = time.perf_counter() - started
    run()
    # getrusage would give the parent's peak where that is higher.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(json.dumps({"start_seconds": round(ready, 2), "peak_mib": round(peak / 1024)}))


if __name__ == "__main__":
    _main()
