"""The log at a million records: query times, the memory of verify and export, and the cost of one write.

    .ci/postgres .venv/bin/python -m evaluations.benchmarks.store_scale [--records N] [--only sqlite] [--conversation]

The records are small and written in bulk. Of each 100, four are queued and one has a held call, all left pending.
`--conversation` measures instead what one conversation of 200 turns and 1 MB of text costs.
"""

import argparse
import json
import os
import random
import statistics
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from fastapi.testclient import TestClient

from evaluations.benchmarks.store_crashes import POLICY, RESULTS, small_answer, store_bytes, stores
from guard.audit.recording import PreparedDecision
from guard.audit.reviews import Reviews
from guard.audit.store import Filter, Store
from guard.audit.streams import StreamLog
from guard.enforcement.deciding import completed, with_cases
from guard.enforcement.enforcer import Enforcer
from guard.evidence import Evidence, Hallucination, Injection, Message, Request, Signals, TokenScore
from guard.policy import Policy
from guard.server.review.access import Reviewers
from guard.server.review.app import create_app
from guard.strings import new_id

GUARD = str(Path(sys.executable).with_name("guard"))
BATCH = 2000
PIECES = 200


def fill(store: Store, start: int, stop: int) -> None:
    """Plain records share one prepared body; they differ in id, salt and conversation label."""
    policy = Policy.from_text(POLICY)

    def prepared(**shape: Any) -> PreparedDecision:
        evidence = completed(policy, small_answer(**shape), store, ())
        return with_cases(store, new_id("rec"), evidence, policy.decide(evidence))

    plain = prepared()
    for first in range(start, stop, BATCH):
        with store.writing() as writer:
            for number in range(first, min(stop, first + BATCH)):
                conversation = f"talk-{number // 20}"
                if number % 20 == 0:
                    call = number % 100 == 0
                    prepared(text="" if call else "Perhaps.", call=call, conversation=conversation).append_to(writer)
                else:
                    labels = [*plain.labels, store.conversation_label(conversation)]
                    replace(plain, id=new_id("rec"), labels=labels).append_to(writer)
    if not store.database.is_sqlite:
        # What autovacuum does by itself to a store that grows at a normal pace.
        with store.database.connect() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


def milliseconds(work: Callable[[], object], repeats: int = 15) -> dict[str, float]:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        assert work(), "an empty answer would be quick for the wrong reason"
        times.append((time.perf_counter() - start) * 1000)
    return {"median": round(statistics.median(times[1:]), 1), "max": round(max(times[1:]), 1)}


def whole_log(url: str) -> dict[str, dict[str, float]]:
    """Peak memory is read from /proc, since a child's rusage starts at its parent's size."""
    report = "import atexit, sys; atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr))"
    figures = {}
    for word in ("verify", "export"):
        start = time.perf_counter()
        command = [sys.executable, "-c", f"{report}; from guard.cli.app import main; main()", "log", word]
        status = subprocess.run(
            command,
            env=os.environ | {"GUARD_STORE": url},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=True,
        ).stderr
        peak = int(status.split(b"VmHWM:")[1].split()[0])
        figures[word] = {"seconds": round(time.perf_counter() - start, 1), "peak_mb": round(peak / 1024, 1)}
    return figures


def queries(store: Store, url: str, records: int) -> dict[str, dict[str, float]]:
    middle = next(store.records(Filter(conversation=f"talk-{records // 40}"))).created_at
    filters = {
        "newest": Filter(),
        "action": Filter(action="hold"),
        "rule_and_time": Filter(rule="doubtful", since=middle - timedelta(seconds=10), until=middle),
        "tool_and_action": Filter(tool="send", action="hold"),
        "conversation": Filter(conversation="talk-7"),
    }
    times = {
        f"list_{name}": milliseconds(lambda where=where: list(store.records(where, newest_first=True, limit=50)))
        for name, where in filters.items()
    }
    nothing = Filter(rule="doubtful", action="allow")
    times["list_two_filters_no_match"] = milliseconds(lambda: not list(store.records(nothing, newest_first=True)), 5)
    times["queue"] = milliseconds(Reviews(store).queue)
    reviewers = Reviewers(["benchmark"], None)
    with TestClient(create_app(store, reviewers, ["http://testserver"])) as browser:
        browser.post("/sign-in", data={"token": reviewers.issued["benchmark"]})
        times["queue_page"] = milliseconds(lambda: "/cases/rev_" in browser.get("/").text)
    listing = [GUARD, "log", "list", "--store", url]
    times["guard_log_list"] = milliseconds(lambda: subprocess.run(listing, capture_output=True, check=True).stdout, 5)
    return times


def one_write(store: Store) -> dict[str, float]:
    """Checks, the default policy, masking and the durable write, for 64 tokens with 32 block scores each."""
    quiet: dict[str, Any] = {"status": "ok", "score": 0.1, "threshold": 0.5, "flagged": False}
    tokens = [
        TokenScore(
            text="word ", span=(5 * i, 5 * i + 5), score=0.1, blocks=[round(random.gauss(), 3) for _ in range(32)]
        )
        for i in range(64)
    ]
    signals = Signals(hallucination=Hallucination(**quiet, tokens=tokens), injection=Injection(**quiet))
    request = Request(messages=[Message(role="user", content="word " * 128)])
    evidence = small_answer("word " * 64).model_copy(update={"signals": signals, "request": request})
    enforcer = Enforcer(Policy.load(), store)
    return milliseconds(lambda: enforcer.record(evidence), 200)


def long_conversation(url: str, turns: int = 200, text_bytes: int = 1_000_000) -> dict[str, Any]:
    """Half of the text is questions and half answers. Its words are random letters, which compress worse than prose."""
    letters = random.Random(0)

    def text() -> str:
        return "".join(letters.choices(string.ascii_lowercase + "     ", k=text_bytes // turns // 2))

    messages: list[Message] = []
    times: dict[str, list[float]] = {"store": [], "whole_decision": [], "stream_piece": []}
    policy = Policy.from_text(POLICY)
    with Store(url) as store:
        enforcer = Enforcer(policy, store, signals=False)
        for turn in range(1, turns + 1):
            messages.append(Message(role="user", content=text()))
            request = Request(messages=messages, conversation_id="long")
            evidence = small_answer(text()).model_copy(update={"request": request})
            start = time.process_time()
            complete = completed(policy, evidence, store, ())
            decision = policy.decide(complete)
            decided = time.process_time()
            prepared = with_cases(store, new_id("rec"), complete, decision)
            with store.writing() as writer:
                prepared.append_to(writer)
            times["store"].append(time.process_time() - decided)
            times["whole_decision"].append(time.process_time() - start)
            if turn in (10, turns):
                times["stream_piece"] += _piece_times(enforcer, evidence)
            messages.append(Message(role="assistant", content=evidence.response.text))
        size_in_use = store_bytes(store)
    cpu = {
        name: {"turns_11_to_30": _median_ms(seconds[10:30]), "last_20_turns": _median_ms(seconds[-20:])}
        for name, seconds in times.items()
        if name != "stream_piece"
    }
    early, late = times["stream_piece"][:PIECES], times["stream_piece"][PIECES:]
    cpu["stream_piece"] = {"turn_10": _median_ms(early), "last_turn": _median_ms(late)}
    with Store(url) as store:
        size_at_rest = store_bytes(store)
    return {
        "turns": turns,
        "text_bytes": text_bytes,
        "store_bytes": {"in_use": size_in_use, "reopened": size_at_rest},
        "cpu_milliseconds": cpu,
        "whole_log": whole_log(url),
    }


def _piece_times(enforcer: Enforcer, evidence: Evidence) -> list[float]:
    log = StreamLog(enforcer.store, evidence.request)
    times = []
    for position in range(0, 4 * PIECES, 4):
        start = time.process_time()
        log.append(evidence.response.text[position : position + 4])
        times.append(time.process_time() - start)
    enforcer.record(evidence, record_id=log.record_id)
    return times


def _median_ms(seconds: list[float]) -> float:
    return round(statistics.median(seconds) * 1000, 2)


def measure(url: str, records: int) -> dict[str, Any]:
    few = records // 100
    with Store(url) as store:
        fill(store, 0, few)
        at_first = whole_log(url)
        fill(store, few, records)
        figures = {"records": records, "milliseconds": queries(store, url, records)}
        figures["whole_log"] = {few: at_first, records: whole_log(url)}
        if store.database.is_sqlite:
            # The throwaway PostgreSQL server does not wait for the disk, so its write time would flatter.
            figures["milliseconds"]["one_write"] = one_write(store)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    parser.add_argument("--conversation", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, url in stores(folder).items():
            if options.only in (None, name):
                figures = long_conversation(url) if options.conversation else measure(url, options.records)
                report = json.dumps(figures, indent=2)
                kind = "conversation" if options.conversation else "scale"
                (RESULTS / f"store_{kind}_{name}.json").write_text(report + "\n")
                print(name, report, flush=True)


if __name__ == "__main__":
    main()
