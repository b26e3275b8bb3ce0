"""What `guard serve --upstream` adds to llama.cpp alone, on a ten-turn tool conversation.

Run: .ci/llama-cpp python -m evaluations.benchmarks.gateway

docs/gateway.md describes the measurements. `--mock-only` makes just the one that needs no model.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

from guard.audit.store import Store
from guard.locations import DEFAULT_MODEL
from tests.gateway.mock_engine import Handler, MockEngine, completion, running, scripted

RESULTS = Path(__file__).parents[1] / "results" / "gateway.json"
TURNS = 10
ANSWER_TOKENS = 48
ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOLS = [{"type": "function", "function": {"name": "get_order", "description": "Find an order.", "parameters": ORDER}}]
POLICY = "version: 1\ntools: {get_order: allow}\n"

Messages = list[dict[str, Any]]


@dataclass
class Server:
    """An engine or a gateway, with the process whose CPU time is counted."""

    url: str
    process: psutil.Process
    store: Path | None = None

    def __post_init__(self) -> None:
        self.client = httpx.Client(base_url=self.url, timeout=600, trust_env=False)

    def ask(self, messages: Messages, tokens: int = ANSWER_TOKENS) -> tuple[dict[str, Any], float]:
        """The completion, and the seconds that it took."""
        body = {"messages": messages, "tools": TOOLS, "temperature": 0, "max_tokens": tokens, "ignore_eos": True}
        started = time.perf_counter()
        reply = self.client.post("/chat/completions", json=body).raise_for_status()
        return reply.json(), time.perf_counter() - started

    def cpu_seconds(self) -> float:
        """In all its threads, so far."""
        return sum(self.process.cpu_times()[:2])


@contextmanager
def gateway(upstream: str, *options: str) -> Iterator[Server]:
    """`guard serve` as a user starts it, on a new SQLite store."""
    with tempfile.TemporaryDirectory() as folder:
        store, policy = Path(folder, "audit.db"), Path(folder, "policy.yaml")
        policy.write_text(POLICY)
        command = [Path(sys.executable).with_name("guard"), "serve", "--port", "0", "--upstream", upstream]
        command += ["--upstream-model", "writer", "--store", store, "--policy", policy, *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                server = Server(
                    re.search(r"http://\S+/v1", process.stdout.readline())[0], psutil.Process(process.pid), store
                )
                server.ask(opening("warm-up"), 2)
                yield server
            finally:
                process.terminate()


def opening(name: object) -> Messages:
    """A conversation's start. Its `name` comes first, so that no cache serves one conversation from another."""
    return [
        {"role": "system", "content": f"Shop {name}. You answer questions about orders."},
        {"role": "user", "content": "Go through my orders, and describe each of them."},
    ]


def tool_turn(text: str, seed: object) -> Messages:
    """The assistant's `text` with a call, and that call's result."""
    chance = random.Random(str(seed))
    order = chance.randrange(1000, 9999)
    function = {"name": "get_order", "arguments": json.dumps({"order": order})}
    items = [
        {"item": item, "count": chance.randrange(1, 9), "price": chance.randrange(100, 9999) / 100}
        for item in chance.sample(["lamp", "kettle", "chair", "rug", "mirror", "shelf"], 2)
    ]
    result = {"order": order, "status": "shipped", "date": f"2026-03-{chance.randrange(10, 29)}", "items": items}
    return [
        {
            "role": "assistant",
            "content": text,
            "tool_calls": [{"id": f"c{order}", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": f"c{order}", "content": json.dumps(result)},
    ]


def converse(server: Server, name: str, engine: Server) -> dict[str, Any]:
    """Ten turns, each with the answer to the one before it in its history."""
    messages, text, turns = opening(name), "", []
    engine_cpu = engine.cpu_seconds()
    for turn in range(TURNS):
        messages += tool_turn(text, turn)
        cpu = server.cpu_seconds()
        reply, seconds = server.ask(messages)
        text = reply["choices"][0]["message"]["content"] or ""
        turns.append({"seconds": seconds, "prompt_tokens": reply["usage"]["prompt_tokens"], "text": text})
        print(f"Conversation {name}, turn {turn + 1}: {seconds:.1f} s", file=sys.stderr)
        if server.store:
            turns[-1]["guard_cpu_seconds"] = server.cpu_seconds() - cpu
            with Store(server.store) as store:
                evidence = store.record(reply["id"]).evidence
            assert evidence.signals.injection.status == "ok", evidence.signals.injection.reason
            turns[-1]["reader_seconds"] = evidence.provenance.guard_seconds
    columns = {key: [turn[key] for turn in turns] for key in turns[0]}
    return {
        "total_seconds": sum(columns["seconds"]),
        "engine_cpu_seconds": engine.cpu_seconds() - engine_cpu,
        **columns,
    }


def replaying(alone: dict[str, Any]) -> MockEngine:
    """An engine that gives llama.cpp's answers after llama.cpp's times and uses no core, like a remote one."""
    turns = iter([("", 0), *zip(alone["text"], alone["seconds"], strict=True)])

    class Replay(Handler):
        def play(self, _script: object) -> None:
            text, seconds = next(turns)
            time.sleep(seconds)
            super().play(json.loads(scripted(completion(text))))

    engine = MockEngine()
    engine.RequestHandlerClass = Replay
    return engine


def with_signals(engine: Server, reader: str) -> dict[str, Any]:
    """The conversation with the engine alone, through the gateway on the same cores, and with the cores to itself."""
    engine.ask(opening("warm-up"), 2)
    alone = converse(engine, "A", engine)
    with gateway(engine.url, "--reader", reader) as server:
        shared = converse(server, "B", engine)
    with running(replaying(alone)) as replay, gateway(replay.url, "--reader", reader) as server:
        apart = converse(server, "A", engine)
    for run in (shared, apart):
        run["time_ratio"] = run["total_seconds"] / alone["total_seconds"]
        run["last_to_second_turn"] = run["guard_cpu_seconds"][-1] / run["guard_cpu_seconds"][1]
    cores = len(os.sched_getaffinity(0))
    work = alone["engine_cpu_seconds"] + sum(apart["guard_cpu_seconds"])
    shared["time_ratio_if_cores_never_idle"] = work / cores / alone["total_seconds"]
    for run in (alone, shared, apart):
        del run["text"]
    return {"cores": cores, "engine_alone": alone, "shared_cores": shared, "engine_elsewhere": apart}


def without_signals(engine: Server, conversations: int, pairs: int) -> dict[str, Any]:
    """Pairs of requests for one token, with and without the gateway. The engine has all but their last words cached."""
    added, direct = [], []
    with gateway(engine.url, "--no-signals") as server:
        cpu = server.cpu_seconds()
        for conversation in range(conversations):
            messages = opening(conversation)
            for turn in range(TURNS):
                messages += tool_turn("That one has shipped.", (conversation, turn))
                engine.ask(messages, 1)
                for pair in range(pairs):
                    order = [engine, server] if len(added) % 2 else [server, engine]
                    seconds = {}
                    for position, asked in enumerate(order):
                        last = {**messages[-1], "content": messages[-1]["content"] + f" {2 * pair + position}"}
                        seconds[asked.url] = asked.ask([*messages[:-1], last], 1)[1]
                    direct.append(1000 * seconds[engine.url])
                    added.append(1000 * (seconds[server.url] - seconds[engine.url]))
        cpu = server.cpu_seconds() - cpu
    return {
        "pairs": len(added),
        "engine_alone_ms": statistics.median(direct),
        "added_ms_quartiles": statistics.quantiles(added),
        "guard_cpu_ms": 1000 * cpu / len(added),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writer", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="A SmolLM2 model.")
    parser.add_argument("--reader", default=DEFAULT_MODEL)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="Those of llama.cpp.")
    parser.add_argument("--mock-only", action="store_true")
    options = parser.parse_args()
    with running(MockEngine()) as mock:
        report = {"no_signals_mock": without_signals(Server(f"{mock.url}/v1", psutil.Process()), 30, 1)}
    if not options.mock_only:
        from tests.gateway.llama_cpp import llama_server, write_gguf

        with tempfile.TemporaryDirectory() as folder:
            model = write_gguf(options.writer, Path(folder, "writer.gguf"))
            with llama_server(model, threads=options.threads, context=4096) as (url, process):
                engine = Server(url, psutil.Process(process.pid))
                report |= {"writer": options.writer, "reader": options.reader, "threads": options.threads}
                report["no_signals"] = without_signals(engine, 1, 3)
                report["signals"] = with_signals(engine, options.reader)
    text = json.dumps(json.loads(json.dumps(report), parse_float=lambda value: round(float(value), 3)), indent=2)
    print(text)
    if not options.mock_only:
        RESULTS.write_text(text + "\n")


if __name__ == "__main__":
    main()
