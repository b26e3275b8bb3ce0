"""`guard serve` against unguarded `transformers serve`, each as a user starts it, on the default model.

Run: python evaluations/benchmarks/server.py

All servers are up at once and take turns at the same streamed, greedy requests. The one that goes first alternates.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

from guard.cli.terminal import DEFAULT_MODEL
from guard.server.listening import listen

RESULTS = Path(__file__).parents[1] / "results" / "server.json"
TOPICS = [
    "how vaccines work",
    "why the seasons change",
    "what a database index is for",
    "how bread rises",
    "the causes of inflation",
    "how a bicycle stays upright",
    "what happens in a thunderstorm",
    "how public-key encryption works",
]
# Unequal, as real answers are: a batch must not gain from rows that all end together.
LENGTHS = (24, 64, 40, 56, 32)
CLIENTS = 8

Request = tuple[str, int]


async def ask(
    http: httpx.AsyncClient, url: str, model: str, messages: Any, tokens: int, **fields: Any
) -> tuple[int, float, float]:
    """One streamed, greedy answer: its tokens, and the seconds to its first text and to its end."""
    body = {"model": model, "messages": messages, "max_tokens": tokens, **fields}
    body |= {"temperature": 0, "stream": True, "stream_options": {"include_usage": True}}
    started, first, chunk = time.perf_counter(), 0.0, {}
    async with http.stream("POST", f"{url}/chat/completions", json=body) as response:
        async for line in response.raise_for_status().aiter_lines():
            if line.startswith("data: {"):
                chunk = json.loads(line[6:])
                if not first and any(choice["delta"].get("content") for choice in chunk["choices"]):
                    first = time.perf_counter() - started
    return chunk["usage"]["completion_tokens"], first, time.perf_counter() - started


class Server:
    def __init__(self, name: str, process: subprocess.Popen[bytes], port: int, model: str) -> None:
        self.name, self._process, self._url, self._model = name, process, f"http://127.0.0.1:{port}", model

    def wait(self) -> None:
        while self._process.poll() is None:
            with suppress(httpx.TransportError):
                if httpx.get(f"{self._url}/health", trust_env=False).is_success:
                    return
            time.sleep(0.5)
        raise RuntimeError(f"{self.name} did not start.")

    @contextmanager
    def awake(self) -> Iterator[None]:
        """Between its turns a server is suspended, so that its idle polling costs the others nothing."""
        parent = psutil.Process(self._process.pid)
        family = [parent, *parent.children(recursive=True)]
        for process in family:
            process.resume()
        try:
            yield
        finally:
            for process in family:
                process.suspend()

    def run(self, clients: Sequence[Sequence[Request]]) -> dict[str, Any]:
        """Each client sends its requests one after another."""

        async def client(http: httpx.AsyncClient, requests: Sequence[Request]) -> list[tuple[int, float, float]]:
            return [
                await ask(http, f"{self._url}/v1", self._model, [{"role": "user", "content": prompt}], tokens)
                for prompt, tokens in requests
            ]

        async def together() -> dict[str, Any]:
            async with httpx.AsyncClient(timeout=120, trust_env=False) as http:
                started = time.perf_counter()
                answers = [a for done in await asyncio.gather(*(client(http, c) for c in clients)) for a in done]
                seconds = time.perf_counter() - started
            tokens, first, whole = zip(*answers, strict=True)
            return {"tokens": sum(tokens), "seconds": seconds, "first": first, "whole": whole}

        with self.awake():
            return asyncio.run(together())


@contextmanager
def started(name: str, model: str, program: str, *arguments: str) -> Iterator[Server]:
    with listen("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name(program), "serve", *arguments, "--host", "127.0.0.1", "--port", str(port)]
    environment = {name: value for name, value in os.environ.items() if name != "GUARD_API_KEY"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            yield Server(name, process, port, model)
        finally:
            if process.poll() is None:
                for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                    each.kill()


def request(number: int) -> Request:
    return f"Explain in detail {TOPICS[number % len(TOPICS)]}.", LENGTHS[number % len(LENGTHS)]


def compare(servers: Sequence[Server], rounds: Sequence[Sequence[Sequence[Request]]]) -> dict[str, Any]:
    runs: dict[str, list[dict[str, Any]]] = {server.name: [] for server in servers}
    for number, clients in enumerate(rounds):
        for server in servers[:: -1 if number % 2 else 1]:
            runs[server.name].append(server.run(clients))

    def speed(done: Sequence[dict[str, Any]]) -> float:
        return float(sum(run["tokens"] for run in done) / sum(run["seconds"] for run in done))

    report = {
        name: {
            "tokens": sum(run["tokens"] for run in done),
            "tokens_per_second": round(speed(done), 1),
            "median_first_token_seconds": round(statistics.median(s for run in done for s in run["first"]), 2),
            "median_answer_seconds": round(statistics.median(s for run in done for s in run["whole"]), 2),
        }
        for name, done in runs.items()
    }
    for name in list(runs)[1:]:
        ratios = [speed([ours]) / speed([theirs]) for ours, theirs in zip(runs["guard"], runs[name], strict=True)]
        report[name]["guard_speed_ratio"] = round(speed(runs["guard"]) / speed(runs[name]), 3)
        report[name]["guard_speed_ratio_by_round"] = [round(ratio, 2) for ratio in ratios]
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--profile")
    parser.add_argument("--dtype", default="bfloat16")
    options = parser.parse_args()
    model, shared = options.model, ["--dtype", options.dtype, "--device", "cpu"]
    baseline = [model, *shared, "--log-level", "error"]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        ours = ["--model", model, "--store", f"{folder}/audit.db", *shared]
        ours += ["--profile", options.profile] if options.profile else []
        # Its cache would otherwise take most of the free memory.
        continuous = ["--continuous-batching", "--cb-num-blocks", "64", "--cb-block-size", "256"]
        servers = [
            running.enter_context(started("guard", model, "guard", *ours)),
            running.enter_context(started("transformers", model, "transformers", *baseline)),
            running.enter_context(started("transformers_continuous", model, "transformers", *baseline, *continuous)),
        ]
        for server in servers:
            server.wait()
        for server in servers:
            server.run([[(prompt, 4)] for prompt, _ in map(request, range(2))])
        single = [[[request(number)]] for number in range(10)]
        many = [[[request(first + c), request(first + c + 11)] for c in range(CLIENTS)] for first in (0, 3)]
        report = {"model": model, "dtype": options.dtype, "cores": os.cpu_count()}
        report |= {"one_client": compare(servers, single), "eight_clients": compare(servers, many)}
    RESULTS.write_text(json.dumps(report, indent=2) + "\n")
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
