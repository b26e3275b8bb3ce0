"""One cell of the matrix: an interface against the same work unguarded."""

import asyncio
import gc
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import torch
from server import ask
from transformers import TextIteratorStreamer

from guard.engines.capacity import Capacity
from guard.runtime.scheduler import Scheduler
from guard.server.api.serving import ApiServer
from speed.footprint import exactly
from speed.lockstep import Lockstep, overhead

INTERFACES = ("chat", "chat_batch", "stream", "watch", "score", "server", "per-answer", "control")
BATCH = 16
# From here on a block's work is long enough to be a turn of its own.
_LONG_PASS = 1000
_RECORDS = 20


def measure(workload, interface, prompt_tokens, new_tokens, seconds):
    """Pairs are run until they have taken `seconds`."""
    guard = workload.new_guard(
        workload.stand_in_profile("per-answer") if interface == "per-answer" else workload.profile
    )
    cell = partial(_pairs, workload, guard, interface, prompt_tokens, new_tokens, seconds)
    with guard.store:
        return _served(guard, cell) if interface == "server" else cell(None)


def _served(guard, cell):
    """As in `guard serve`, the model runs in the main thread."""
    server, loop = ApiServer(port=0), asyncio.new_event_loop()
    http = httpx.AsyncClient(timeout=600, trust_env=False)
    endless = {"logit_bias": {guard.tokenizer.eos_token_id: -100}}

    def request(messages, tokens):
        loop.run_until_complete(ask(http, server.url, "guarded", messages, tokens, **endless))

    def client():
        try:
            return cell(request)
        finally:
            loop.run_until_complete(http.aclose())
            loop.close()
            server.stop()

    with ThreadPoolExecutor(1) as thread:
        figures = thread.submit(client)
        try:
            server.run(Scheduler(guard, Capacity()), "guarded")
        finally:
            server.stop()
            server.stop()
    return figures.result()


def _pairs(workload, guard, interface, prompt_tokens, new_tokens, seconds, request):
    def pair(prompt_tokens, new_tokens, plain_leads):
        rows = [workload.conversation(prompt_tokens) for _ in range(BATCH if interface == "chat_batch" else 1)]
        plain, guarded = _sides(workload, guard, interface, rows, new_tokens, request)
        passes, by_block = 1 if interface == "score" else new_tokens, len(rows) * prompt_tokens >= _LONG_PASS
        turns = Lockstep(workload.model, workload.twin, plain, passes, plain_leads=plain_leads, by_block=by_block)
        return turns.run(guarded)[1]

    # The warm-up has the cell's own shapes where that is cheap.
    pair(min(prompt_tokens, 128), new_tokens if interface == "score" and prompt_tokens <= 128 else 2, False)
    # Loading leaves Python owing one full collection, which would fall on either side. Later ones count.
    gc.collect()
    pairs, own = [], []
    while sum(each.sum() for each in pairs) < seconds or not pairs:
        pairs.append(pair(prompt_tokens, new_tokens, len(pairs) % 2 == 1))
        if interface != "control":
            # The plain side's turns lie inside the model's time.
            own.append(pairs[-1].sum() - _checked(workload.latest, interface).provenance.model_seconds)
    share, margin, unit = overhead(pairs)
    figures = {
        "pairs": len(pairs),
        "plain_seconds": round(statistics.fmean(each[:, 0].sum() for each in pairs), 3),
        "overhead_percent": round(100 * share, 1),
        "interval_percent": margin and [round(100 * (share + sign * margin), 1) for sign in (-1, 1)],
        "interval_over": unit,
    }
    if own:
        evidence = workload.latest.evidence
        figures |= {
            "prompt_tokens": evidence.response.prompt_tokens,
            "own_milliseconds": round(1000 * float(statistics.median(own)), 1),
            "bytes_per_record": _bytes_per_record(guard, evidence),
        }
    return figures


def _sides(workload, guard, interface, rows, new_tokens, request):
    """The plain and the guarded way to do one piece of work."""
    inputs, options = workload.inputs(rows), exactly(new_tokens)
    plain = partial(workload.twin.generate, **inputs, **options)

    def plain_stream():
        pieces = TextIteratorStreamer(workload.tokenizer, skip_prompt=True)
        plain(streamer=pieces)
        list(pieces)

    def watch():
        with guard.watch():
            workload.model.generate(**inputs, **options)

    match interface:
        case "score":
            answer = workload.text(new_tokens)
            whole = torch.cat(
                [inputs.input_ids, inputs.input_ids.new_tensor([guard.reader.llm.chat.codec.ids(answer)])], 1
            )
            forward = partial(
                torch.no_grad()(workload.twin.__call__), input_ids=whole, use_cache=False, logits_to_keep=new_tokens + 1
            )
            return forward, partial(guard.score, rows[0], answer)
        case "stream":
            return plain_stream, lambda: list(guard.stream(rows[0], **options))
        case "server":
            return plain_stream, partial(request, rows[0], new_tokens)
        case "watch":
            return plain, watch
        case "control":
            return plain, partial(workload.model.generate, **inputs, **options)
        case "chat_batch":
            return plain, partial(guard.chat_batch, rows, **options)
    return plain, partial(guard.chat, rows[0], **options)


def _checked(result, interface):
    """A guard that failed to read would look fast."""
    evidence = result.evidence
    statuses = {name: signal.status for name, signal in evidence.signals.named().items()}
    if {*statuses.values()} - {"ok", "not_applicable"} or (evidence.provenance.capture == "live") == (
        interface == "score"
    ):
        raise RuntimeError(f"The answer was read by {evidence.provenance.capture}, with {statuses}.")
    return evidence


def _bytes_per_record(guard, evidence):
    """How the database grows, with its indexes and any review case."""

    def size():
        with guard.store.database.read() as connection:
            pages, each = (connection.exec_driver_sql(f"pragma page_{name}").scalar() for name in ("count", "size"))
        return pages * each

    before = size()
    guard.enforcer.record_many([evidence] * _RECORDS)
    return (size() - before) // _RECORDS
