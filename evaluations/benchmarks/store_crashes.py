"""Kill writers and claimants with SIGKILL, and count what was lost or ran twice.

    .ci/postgres .venv/bin/python -m evaluations.benchmarks.store_crashes

Without GUARD_TEST_POSTGRES, only SQLite is tried. The tests run the same two experiments at a small size.
"""

import json
import multiprocessing
import os
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from guard.audit.reviews import Reviews
from guard.audit.store import Filter, Store
from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from guard.errors import Blocked
from guard.evidence import Evidence, Message, Provenance, Request, Response, Tool, ToolCall
from guard.policy import Policy
from guard.strings import new_id

RESULTS = Path(__file__).parents[1] / "results"
POLICY = "version: 1\nrules:\n  - {name: doubtful, when: 'response.text == \"Perhaps.\"', action: review}\n"


def small_answer(text: str = "George Eliot.", *, call: bool = False, conversation: str | None = None) -> Evidence:
    """With `call`, it has a call to an unlisted tool, which is held."""
    question = Message(role="user", content="Who wrote Middlemarch?")
    calls = [ToolCall(id=new_id("call"), name="send", arguments={"to": "ada"})] if call else []
    return Evidence(
        request=Request(messages=[question], tools=[Tool(name="send")], conversation_id=conversation),
        response=Response(text=text, raw=text, tool_calls=calls),
        provenance=Provenance(library_version="0", capture="off"),
        signals=None,
    )


def stores(folder: str) -> dict[str, str]:
    server = os.environ.get("GUARD_TEST_POSTGRES")
    return {"sqlite": f"sqlite:///{folder}/audit.db"} | ({"postgresql": server} if server else {})


def _write(pipe: Connection, url: str) -> None:
    enforcer = Enforcer(Policy.from_text(POLICY), url, signals=False)
    while True:
        pipe.send(enforcer.record(small_answer(random.choice(["Yes.", "Perhaps."]))).id)


def _claim(pipe: Connection, url: str, calls: list[str]) -> None:
    enforcer = Enforcer(Policy.from_text(POLICY), url, signals=False)
    for call_id in calls:
        with suppress(Blocked), enforcer.running(call_id):
            # The side effect, and a moment in which to be killed before the outcome is written.
            pipe.send(call_id)
            time.sleep(0.005)


class Workers:
    """Processes that report through pipes. One that is killed is replaced."""

    def __init__(self, count: int, work: Callable[..., None], arguments: Callable[[], tuple[Any, ...]]) -> None:
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(
            ["guard.enforcement.enforcer", "sqlalchemy.dialects.postgresql", "psycopg"]
        )
        self._count, self._work, self._arguments = count, work, arguments
        self._running: dict[Any, Any] = {}
        self.kills = 0

    def reports(self, kill_every: int, enough: Callable[[], bool]) -> Iterator[str]:
        """Everything that any worker sent. After every `kill_every` reports, the sender or another one is killed."""
        try:
            for _ in range(self._count):
                self._start()
            heard = 0
            while self._running:
                for pipe in wait(list(self._running)):
                    try:
                        yield pipe.recv()
                    except EOFError:
                        self._ended(pipe, replace=not enough())
                        continue
                    heard += 1
                    if enough():
                        self._kill_all()
                    elif heard % kill_every == 0:
                        time.sleep(random.uniform(0, 0.004))
                        self._running[random.choice([pipe, random.choice(list(self._running))])].kill()
        finally:
            self._kill_all()

    def _start(self) -> None:
        ours, theirs = self._context.Pipe(duplex=False)
        self._running[ours] = self._context.Process(target=self._work, args=(theirs, *self._arguments()), daemon=True)
        self._running[ours].start()
        theirs.close()

    def _ended(self, pipe: Any, replace: bool) -> None:
        process = self._running.pop(pipe)
        process.join()
        if process.exitcode > 0:
            raise RuntimeError("A worker failed by itself.")
        if process.exitcode and replace:
            self.kills += 1
            self._start()

    def _kill_all(self) -> None:
        for process in self._running.values():
            process.kill()


def killed_writers(url: str, writers: int, records: int, kill_every: int) -> dict[str, Any]:
    """The writers also race to create the store."""
    acknowledged: set[str] = set()
    workers = Workers(writers, _write, lambda: (url,))
    for record_id in workers.reports(kill_every, lambda: len(acknowledged) >= records):
        acknowledged.add(record_id)
    with Store(url) as store:
        stored = {record_id for page in store.pages(Filter()) for record_id in page}
        problem = verify(store).problem
    lost = len(acknowledged - stored)
    return {
        "writers": writers,
        "acknowledged": len(acknowledged),
        "kills": workers.kills,
        "lost": lost,
        "problem": problem,
    }


def killed_claimants(url: str, claimants: int, calls: int, kill_every: int) -> dict[str, Any]:
    """Every claimant tries every approved call, in the same order."""
    with Store(url) as store:
        reviews, enforcer = Reviews(store), Enforcer(Policy.from_text(POLICY), store, signals=False)
        held = [
            result.decision.calls[0] for result in enforcer.record_many([small_answer(call=True) for _ in range(calls)])
        ]
        for call in held:
            reviews.approve(str(call.review_id), "benchmark")
        ids = [call.call_id for call in held]
        runs: Counter[str] = Counter()
        workers = Workers(claimants, _claim, lambda: (url, ids[max(0, len(runs) - claimants) :]))
        for call_id in workers.reports(kill_every, lambda: False):
            runs[call_id] += 1
        states = Counter(reviews.case(str(call.review_id)).state for call in held)
        return {
            "claimants": claimants,
            "approved": calls,
            "kills": workers.kills,
            "ran": len(runs),
            "ran_twice": sum(count > 1 for count in runs.values()),
            "states": dict(states),
            "problem": verify(store).problem,
        }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        results = {
            name: {"writing": killed_writers(url, 8, 10_000, 100), "claiming": killed_claimants(url, 8, 300, 5)}
            for name, url in stores(folder).items()
        }
    report = json.dumps(results, indent=2)
    (RESULTS / "store_crashes.json").write_text(report + "\n")
    print(report)


if __name__ == "__main__":
    main()
