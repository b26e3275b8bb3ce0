"""The review page at a million records: the time to open each filtered list and a conversation of 200 turns.

    .ci/postgres .venv/bin/python -m evaluations.benchmarks.review_scale [--records N] [--only sqlite] [--plans]

Of each 100 records, four are doubtful answers and one is a held call. A fifth of those cases are decided. The records
are small and written in bulk. The long conversation is recorded turn by turn: each has a request, an answer of 32
tokens with their scores, an approved call that ran, and a result of 1 KB. A time is that of a whole request to the
application, in this process, until its HTML is complete.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from dataclasses import replace
from datetime import timedelta
from typing import Any

from fastapi.testclient import TestClient
from sqlalchemy import Engine, event, select

from evaluations.benchmarks.store_crashes import RESULTS, stores
from guard.audit.cases import rows_of_records
from guard.audit.chain import CaseRow, Label, Writer
from guard.audit.reviews import CaseFilter, Reviews
from guard.audit.schema import contents, entries
from guard.audit.store import Filter, Store
from guard.enforcement.enforcer import Enforcer
from guard.evidence import (
    Evidence,
    Hallucination,
    Injection,
    Message,
    Provenance,
    Request,
    Response,
    Signals,
    TokenScore,
    Tool,
    ToolCall,
)
from guard.policy import Policy
from guard.server.review import Reviewers, create_app
from guard.strings import new_id

BATCH = 2000
TURNS = 200
REPEATS = 9
QUESTION = [Message(role="user", content="Where is my order?")]


def answer(messages: list[Message], conversation: str, risk: float, tool: str | None, tokens: int = 0) -> Evidence:
    """An answer that is doubtful above a risk of 0.5, with a call to `tool`, which the default policy holds."""
    text = "word " * max(tokens, 4)
    scores = [
        TokenScore(
            text="word ", span=(5 * n, 5 * n + 5), score=risk, blocks=[round(random.gauss(), 3) for _ in range(32)]
        )
        for n in range(tokens)
    ]
    signals = Signals(
        hallucination=Hallucination(status="ok", score=risk, threshold=0.5, flagged=risk > 0.5, tokens=scores),
        injection=Injection(status="ok", score=0.1, threshold=0.5, flagged=False),
    )
    calls = [ToolCall(id=new_id("call"), name=tool, arguments={"order": random.randrange(10**6)})] if tool else []
    return Evidence(
        request=Request(messages=messages, tools=[Tool(name=tool)] if tool else [], conversation_id=conversation),
        response=Response(text=text, raw=text, tool_calls=calls),
        provenance=Provenance(library_version="0", capture="live"),
        signals=signals,
    )


class Stencil:
    """One record that went through the policy, from which others are made by changing its ids."""

    def __init__(self, enforcer: Enforcer, risk: float, tool: str | None) -> None:
        self._store = enforcer.store
        self._id = enforcer.record(answer(QUESTION, "talk", risk, tool)).id
        entry = select(entries.c.facts, contents.c.body).join(contents, contents.c.seq == entries.c.seq)
        with self._store.database.read() as connection:
            decision = entry.where(entries.c.subject == self._id, entries.c.kind == "decision")
            facts, self._body = connection.execute(decision).one()
            self._rows = rows_of_records(connection, {self._id: ()})[self._id]
        self._facts = {"policy": json.loads(facts)["policy"]}
        self._labels = [(facet, value) for facet, value in json.loads(facts)["labels"] if facet != "conversation"]

    def append(self, writer: Writer, conversation: Label) -> list[CaseRow]:
        """Append a copy, and give its cases."""
        old_ids = {self._id, *(row.id for row in (*self._rows.items, *self._rows.cases))}
        ids = {old: new_id(old.partition("_")[0]) for old in old_ids}
        body = self._body
        for old, new in ids.items():
            body = body.replace(old.encode(), new.encode())
        own = {"record_id": ids[self._id], "seq": 0}
        items = [replace(item, id=ids[item.id], case_id=ids[item.case_id], **own) for item in self._rows.items]
        cases = [
            replace(case, id=ids[case.id], item_id=ids[case.item_id], risk=random.random(), opened_at=writer.now, **own)
            for case in self._rows.cases
        ]
        labels = [*self._labels, conversation]
        seq = writer.append("decision", ids[self._id], self._facts, body, labels=labels, rows=[*items, *cases])
        return [replace(case, seq=seq) for case in cases]


def fill(enforcer: Enforcer, records: int) -> None:
    """Write the records, and approve every fifth case, in large transactions."""
    store = enforcer.store
    plain, doubtful = Stencil(enforcer, 0.1, None), Stencil(enforcer, 0.9, None)
    held = [Stencil(enforcer, 0.1, tool) for tool in ("refund", "send")]
    for first in range(0, records, BATCH):
        with store.writing() as writer:
            cases = []
            for number in range(first, min(records, first + BATCH)):
                if number % 100 == 0:
                    conversation = store.conversation_label(f"talk-{number // 100}")
                    stencil = random.choice(held)
                else:
                    stencil = plain if number % 20 else doubtful
                cases += stencil.append(writer, conversation)
            # One of each conversation's five.
            for start in range(0, len(cases), 5):
                case = random.choice(cases[start : start + 5])
                case = replace(case, state="approved", reviewer="first", decided_at=writer.now)
                facts = {"case": case.id, "reviewer": "first", "marks": {}}
                writer.append("approved", case.record_id, facts, rows=[case])


def long_conversation(enforcer: Enforcer) -> tuple[str, str]:
    """Record it, and give the ids of its last record and its last case."""
    messages: list[Message] = []
    for turn in range(TURNS):
        messages.append(Message(role="user", content=f"And what about order {turn}?"))
        evidence = answer(messages, "long", 0.1, "look_up", tokens=32)
        result = enforcer.record(evidence)
        (call,) = evidence.response.tool_calls
        Reviews(enforcer.store).approve(str(result.decision.review_id), "first", note="As asked.")
        enforcer.execute(call, lambda order: "found")
        messages.append(Message(role="assistant", content=evidence.response.text, tool_calls=[call]))
        messages.append(Message(role="tool", tool_call_id=call.id, content=f"Order {turn}: " + "shipped, " * 113))
    return result.id, str(result.decision.review_id)


def addresses(store: Store, records: int, record_id: str, case_id: str) -> dict[str, tuple[str, str]]:
    """Each page to time, with a text that shows that it is not quick for being empty."""
    talk = f"talk-{records // 200}"
    middle = next(store.records(Filter(conversation=talk))).created_at.replace(tzinfo=None)
    around = f"since={(middle - timedelta(seconds=2)).isoformat()}&until={(middle + timedelta(seconds=2)).isoformat()}"
    filters = {
        "all": "",
        "rule": "rule=likely-wrong",
        "signal": "signal=hallucination",
        "tool": "tool=refund",
        "conversation": f"conversation={talk}",
        "kind": "kind=released",
        "time": around,
        "rule_and_signal": "rule=likely-wrong&signal=hallucination",
        "rule_and_time": f"rule=likely-wrong&{around}",
    }
    row = 'class="row"'
    pages = {
        f"{state}_{name}": (f"/?state={state}&{query}", row)
        for state in ("pending", "approved")
        for name, query in filters.items()
    }
    return pages | {
        "pending_last_page": (f"/?page={Reviews(store).count() // 25}", row),
        "pending_two_filters_no_match": ("/?rule=likely-wrong&tool=refund", "No cases here."),
        "approved_of_the_long_conversation": ("/?state=approved&conversation=long", row),
        "conversation_of_200_turns": (f"/conversations/{record_id}", f"Order {TURNS - 2}:"),
        "case_at_turn_200": (f"/cases/{case_id}", f"Order {TURNS - 2}:"),
        "calls_with_no_outcome": ("/calls", "Every call that started"),
        "overview": ("/overview", "likely-wrong"),
    }


def milliseconds(browser: TestClient, address: str, expected: str) -> dict[str, float]:
    """After one request that warms the caches. `cpu` leaves out PostgreSQL's own process."""
    wall, cpu = [], []
    for _ in range(REPEATS + 1):
        started, started_cpu = time.perf_counter(), time.process_time()
        page = browser.get(address)
        wall.append(1000 * (time.perf_counter() - started))
        cpu.append(1000 * (time.process_time() - started_cpu))
        assert expected in page.text, address
    figures = {"first": wall[0], "median": statistics.median(wall[1:]), "cpu": statistics.median(cpu[1:])}
    return {name: round(value, 1) for name, value in figures.items()}


def plans(store: Store, browser: TestClient, pages: list[str]) -> set[str]:
    """The steps of the database's plans for every query that these pages make."""
    queries: list[tuple[str, Any]] = []

    def remember(_connection: Any, _cursor: Any, statement: str, parameters: Any, *_: Any) -> None:
        queries.append((statement, parameters))

    event.listen(Engine, "before_cursor_execute", remember)
    for address in pages:
        browser.get(address)
    event.remove(Engine, "before_cursor_execute", remember)
    explain = "EXPLAIN QUERY PLAN" if store.database.is_sqlite else "EXPLAIN (COSTS OFF)"
    steps = set()
    with store.database.read() as connection:
        for statement, parameters in queries:
            if statement.startswith("SELECT"):
                steps |= {
                    row[-1].strip(" ->") for row in connection.exec_driver_sql(f"{explain} {statement}", parameters)
                }
    return {step for step in steps if step.startswith(("SCAN", "SEARCH")) or " Scan " in step}


def measure(url: str, records: int, with_plans: bool) -> dict[str, Any]:
    """Fill an empty store, and time the pages over it."""
    with Store(url) as store:
        enforcer = Enforcer(Policy.load(), store)
        fill(enforcer, records)
        pages = addresses(store, records, *long_conversation(enforcer))
        started = time.perf_counter()
        pending = Reviews(store).count("pending", CaseFilter())
        figures = {
            "records": records,
            "pending": pending,
            "first_indexing_seconds": round(time.perf_counter() - started, 1),
        }
        if not store.database.is_sqlite:
            # What autovacuum does by itself to a store that grows at a normal pace.
            with store.database.connect() as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")
        reviewers = Reviewers(["benchmark"])
        with TestClient(create_app(store, reviewers, ["http://testserver"])) as browser:
            browser.post("/sign-in", data={"token": reviewers.issued["benchmark"]})
            if with_plans:
                print(*sorted(plans(store, browser, [address for address, _ in pages.values()])), sep="\n")
            return figures | {"milliseconds": {name: milliseconds(browser, *page) for name, page in pages.items()}}


def main() -> None:
    """Only a run at the full size is written to the results folder."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    parser.add_argument("--plans", action="store_true", help="Also print how the database reads each table.")
    options = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        for name, url in stores(folder).items():
            if options.only in (None, name):
                figures = measure(url, options.records, options.plans)
                if options.records == parser.get_default("records"):
                    (RESULTS / f"review_scale_{name}.json").write_text(json.dumps(figures, indent=2) + "\n")
                times = figures.pop("milliseconds")
                print(name, figures, *(f"  {page}: {one}" for page, one in times.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
