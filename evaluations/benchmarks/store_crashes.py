"""Kill writers, claimants and streams, fork workers and copy the files, and count what was lost or ran twice.

    .ci/postgres .venv/bin/python -m evaluations.benchmarks.store_crashes

Without GUARD_TEST_POSTGRES, only SQLite is tried. The tests run the same experiments at a small size.
"""

import faulthandler
import itertools
import json
import multiprocessing
import os
import random
import secrets
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from sqlalchemy import create_engine

from guard.audit.addresses import resolve
from guard.audit.backup import back_up
from guard.audit.reviews import Reviews
from guard.audit.store import Filter, Store
from guard.audit.streams import StreamLog
from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from guard.errors import Blocked
from guard.evidence import Evidence, Message, Provenance, Request, Response, Tool, ToolCall
from guard.policy import Policy
from guard.strings import new_id

RESULTS = Path(__file__).parents[1] / "results"
CHILD_RECORDS = 8
CHILD_SECONDS = 60
"""A forked child that is not done by then is locked out, which fails the run."""
BACKUPS = 3
_PRELOADED = ["guard.enforcement.enforcer", "guard.audit.backup", "sqlalchemy.dialects.postgresql", "psycopg"]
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
    """The URL of an empty store of each kind at hand."""
    urls = {"sqlite": f"sqlite:///{folder}/audit.db"}
    server = os.environ.get("GUARD_TEST_POSTGRES")
    if server:
        schema = f"benchmark_{secrets.token_hex(8)}"
        engine = create_engine(resolve(server))
        with engine.begin() as connection:
            connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
        engine.dispose()
        urls["postgresql"] = f"{server}?options=-csearch_path%3D{schema}"
    return urls


def store_bytes(store: Store) -> int:
    """The size of SQLite's files with the journal, or of PostgreSQL's tables with their indexes."""
    file = store.database.file
    if file:
        return sum(path.stat().st_size for path in file.parent.glob(f"{file.name}*"))
    tables = "pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"
    with store.database.read() as connection:
        return int(connection.exec_driver_sql(f"SELECT sum(pg_total_relation_size(oid)) FROM {tables}").scalar_one())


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
        self._context.set_forkserver_preload(_PRELOADED)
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

    def reports_of_one(self) -> Iterator[str]:
        """Everything that one worker and its children sent before they ended by themselves."""
        self._start()
        (pipe,) = self._running
        with suppress(EOFError):
            while True:
                yield pipe.recv()
        self._ended(pipe, replace=False)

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
    return {"writers": writers, "kills": workers.kills, **_losses(url, acknowledged)}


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


def _look_in(url: str) -> None:
    """What `guard log list` does. On closing, SQLite deletes the journal if it finds no lock of another program."""
    with Store(url, create=False) as store:
        list(store.records(newest_first=True, limit=5))


def _losses(url: str, acknowledged: set[str]) -> dict[str, Any]:
    with Store(url, create=False) as store:
        stored = {record_id for page in store.pages(Filter()) for record_id in page}
        return {"acknowledged": len(acknowledged), "lost": len(acknowledged - stored), "problem": verify(store).problem}


def _approved_calls(url: str, count: int) -> list[str]:
    with Store(url) as store:
        enforcer = Enforcer(Policy.from_text(POLICY), store, signals=False)
        results = enforcer.record_many([small_answer(call=True) for _ in range(count)])
        calls = [result.decision.calls[0] for result in results]
        for call in calls:
            Reviews(store).approve(str(call.review_id), "benchmark")
    return [call.call_id for call in calls]


def _write_and_claim(pipe: Connection, enforcer: Enforcer, calls: list[str]) -> None:
    """Record an answer, read it back, and try one of the approved calls, which other processes try too."""
    record_id = enforcer.record(small_answer()).id
    pipe.send(enforcer.store.record(record_id).id)
    call_id = random.choice(calls)
    with suppress(Blocked), enforcer.running(call_id):
        pipe.send(call_id)


def _keep_writing(pipe: Connection, enforcer: Enforcer, stop: threading.Event) -> None:
    while not stop.is_set():
        pipe.send(enforcer.record(small_answer()).id)


def _fork_workers(pipe: Connection, url: str, calls: list[str]) -> None:
    """Fork while another thread writes, then close the store. One child uses it, and one opens its own."""
    policy = Policy.from_text(POLICY)
    inherited = Enforcer(policy, url, signals=False)
    stop = threading.Event()
    writer = threading.Thread(target=_keep_writing, args=(pipe, inherited, stop))
    writer.start()
    children = []
    for opens_its_own in (False, True):
        time.sleep(random.uniform(0, 0.01))
        children.append(os.fork())
        if children[-1] == 0:
            _work_as_child(pipe, calls, Enforcer(policy, url, signals=False) if opens_its_own else inherited)
    stop.set()
    writer.join()
    inherited.store.close()
    for child in children:
        if os.waitpid(child, 0)[1] != signal.SIGKILL:
            raise RuntimeError("A forked child failed, or was locked out.")
    signal.raise_signal(signal.SIGKILL)


def _work_as_child(pipe: Connection, calls: list[str], enforcer: Enforcer) -> None:
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(CHILD_SECONDS)
    for _ in range(CHILD_RECORDS):
        _write_and_claim(pipe, enforcer, calls)
    signal.raise_signal(signal.SIGKILL)


def _keep_copying(store: Store, folder: str) -> None:
    while True:
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                shutil.copy(f"{store.database.file}{suffix}", Path(folder, f"{os.getpid()}{suffix}"))
        time.sleep(0.005)


def _write_while_copying(pipe: Connection, url: str, calls: list[str], folder: str) -> None:
    enforcer = Enforcer(Policy.from_text(POLICY), url, signals=False)
    if enforcer.store.database.file:
        threading.Thread(target=_keep_copying, args=(enforcer.store, folder), daemon=True).start()
    while True:
        _write_and_claim(pipe, enforcer, calls)


def _stream(pipe: Connection, url: str) -> None:
    """Release each piece once it is logged. Every third stream ends with a decision."""
    enforcer = Enforcer(Policy.from_text(POLICY), url, signals=False)
    for number in itertools.count(1):
        answer = small_answer("".join(f"word{secrets.randbelow(1000)} " for _ in range(20)))
        log = StreamLog(enforcer.store, answer.request)
        for piece in answer.response.text.split():
            log.append(piece + " ")
            pipe.send(f"{log.record_id}:{piece} ")
        if number % 3 == 1:
            enforcer.record(answer, record_id=log.record_id)


class Reports:
    """The records that workers acknowledged, and how often they ran each call."""

    def __init__(self) -> None:
        self.records: set[str] = set()
        self.runs: Counter[str] = Counter()

    def add(self, reported_id: str) -> None:
        if reported_id.startswith("rec_"):
            self.records.add(reported_id)
        else:
            self.runs[reported_id] += 1

    def figures(self, url: str) -> dict[str, Any]:
        ran_twice = sum(count > 1 for count in self.runs.values())
        return {"ran": len(self.runs), "ran_twice": ran_twice, **_losses(url, self.records)}


def forked_workers(url: str, parents: int, calls: int) -> dict[str, Any]:
    """One parent after another forks two children, while this process opens and closes the store."""
    approved = _approved_calls(url, calls)
    reports = Reports()
    workers = Workers(1, _fork_workers, lambda: (url, approved))
    for _ in range(parents):
        for reported_id in workers.reports_of_one():
            reports.add(reported_id)
            if len(reports.records) % 3 == 0:
                _look_in(url)
    return {"forks": 2 * parents, **reports.figures(url)}


def copied_files(url: str, writers: int, records: int, calls: int, kill_every: int) -> dict[str, Any]:
    """Writers are killed while this process looks in and takes backups. On SQLite each also copies the files."""
    approved = _approved_calls(url, calls)
    reports = Reports()
    backups = []
    with tempfile.TemporaryDirectory() as folder:
        workers = Workers(writers, _write_while_copying, lambda: (url, approved, folder))
        for reported_id in workers.reports(kill_every, lambda: len(reports.records) >= records):
            reports.add(reported_id)
            if len(reports.records) % 10 == 0:
                _look_in(url)
            if len(backups) < BACKUPS and len(reports.records) > records * len(backups) / BACKUPS:
                file = Path(folder, f"backup-{len(backups)}.db")
                with Store(url) as store:
                    back_up(store, file)
                backups.append(_losses(str(file), reports.records))
    sound = sum(backup["lost"] == 0 and backup["problem"] is None for backup in backups)
    return {"kills": workers.kills, "backups": len(backups), "whole_backups": sound, **reports.figures(url)}


def killed_streams(url: str, streamers: int, pieces: int, kill_every: int) -> dict[str, Any]:
    """The log must have all the text that any stream released, decided or not."""
    released: dict[str, str] = defaultdict(str)
    heard: list[str] = []
    workers = Workers(streamers, _stream, lambda: (url,))
    for report in workers.reports(kill_every, lambda: len(heard) >= pieces):
        record_id, _, piece = report.partition(":")
        released[record_id] += piece
        heard.append(piece)
    with Store(url) as store:
        logged = {record_id: str(start.content["released"]) for record_id, start in store.all_unfinished(Filter())}
        unfinished = len(logged)
        for record_id in released.keys() - logged.keys():
            logged[record_id] = store.record(record_id).evidence.response.text
        return {
            "pieces": len(heard),
            "streams": len(released),
            "unfinished": unfinished,
            "kills": workers.kills,
            "lost": sum(not logged[record_id].startswith(text) for record_id, text in released.items()),
            "problem": verify(store).problem,
        }


def main() -> None:
    experiments: dict[str, Callable[[str], dict[str, Any]]] = {
        "writing": lambda url: killed_writers(url, 8, 2000, 50),
        "claiming": lambda url: killed_claimants(url, 8, 150, 5),
        "forking": lambda url: forked_workers(url, 20, 150),
        "copying": lambda url: copied_files(url, 4, 600, 150, 50),
        "streaming": lambda url: killed_streams(url, 4, 2000, 50),
    }
    results: dict[str, dict[str, Any]] = defaultdict(dict)
    for experiment, run in experiments.items():
        with tempfile.TemporaryDirectory() as folder:
            for name, url in stores(folder).items():
                results[name][experiment] = run(url)
                print(name, experiment, "done", file=sys.stderr)
    report = json.dumps(results, indent=2)
    (RESULTS / "store_crashes.json").write_text(report + "\n")
    print(report)


if __name__ == "__main__":
    main()
