"""Serving a Guard on a loopback port for the length of a block."""

import time
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Thread

import httpx
import openai
import torch

from guard.engines.capacity import Capacity
from guard.runtime.scheduler import Scheduler
from guard.server.api.serving import ApiServer

MODEL = "guarded"


@dataclass
class Served:
    url: str
    """The base URL, ending in /v1."""
    client: openai.OpenAI
    http: httpx.Client
    """Its paths are relative to `url`."""
    scheduler: Scheduler
    server: ApiServer
    model: str = MODEL

    @property
    def guard(self):
        return self.scheduler.guard

    def chat(self, messages="hello", **options):
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        return self.client.chat.completions.create(model=self.model, messages=messages, **options)


@contextmanager
def serving(guard, *, key=None, **limits):
    """`limits` are fields of `Capacity`."""
    scheduler = Scheduler(guard, Capacity(**limits))
    if hasattr(guard, "script"):
        _follow(scheduler.engine, guard)
    server = ApiServer(port=0, keys=[key] if key else [])
    thread = Thread(target=server.run, args=(scheduler, MODEL), daemon=True)
    thread.start()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with (
            openai.OpenAI(base_url=server.url, api_key=key or "none", max_retries=0, timeout=120) as client,
            httpx.Client(base_url=server.url, headers=headers, timeout=120, trust_env=False) as http,
        ):
            yield Served(server.url, client, http, scheduler, server)
    finally:
        server.stop()
        server.stop()
        thread.join(60)
        assert not thread.is_alive(), "the server did not stop"


def script(guard, write):
    """Make any model answer each `Request` with `write(request)`, or in its own words where that is None.

    `write` may also give a logits processor of the answer so far and the scores.
    """
    guard.script = write
    return guard


def _follow(engine, guard):
    def prepare(query, listener):
        task = type(engine).prepare(engine, query, listener)
        wanted = guard.script(query.request)
        if wanted is not None:
            force, draw = wanted if callable(wanted) else forcing(guard, wanted), task.process._penalised
            task.process._penalised = lambda ids, row: draw(ids, force(ids, row))
        return task

    engine.prepare = prepare


def forcing(guard, text):
    wanted = [*guard.tokenizer.encode(text, add_special_tokens=False), guard.tokenizer.eos_token_id]
    return lambda ids, scores: torch.full_like(scores, -1e4).index_fill(0, torch.tensor(wanted[len(ids)]), 0)


def parrot(request):
    """For `script`: a last message of `say TEXT` is answered with TEXT."""
    last = request.messages[-1].content
    return last.removeprefix("say ") if last.startswith("say ") else None


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value
