"""Let eight processes race 200 refunds against one limit, and add up what really ran.

    .ci/postgres .venv/bin/python -m evaluations.benchmarks.limit_race

Without GUARD_TEST_POSTGRES, only SQLite is tried. The tests run the same race at a small size.
"""

import json
import multiprocessing
import random
import tempfile
from contextlib import suppress
from decimal import Decimal
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

from evaluations.benchmarks.store_crashes import RESULTS, stores
from guard.audit.reviews import Reviews
from guard.audit.store import Store
from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from guard.errors import Withheld
from guard.evidence import Evidence, Provenance, Request, Response, Tool, ToolCall
from guard.policy import Policy
from guard.strings import new_id

WAYS = ("answers", "direct", "approved")
"""A call comes in a model's answer; or straight to a decorated function; or is held, and approved by a reviewer."""
CAP = 500
POLICY = f"""\
version: 1
tools: {{refund: allow}}
rules:
  - {{name: needs-person, when: tool.arguments.way == "approved", action: hold}}
limits:
  - {{name: cap, tool: refund, per: tool.arguments.customer, total: {{of: tool.arguments.amount, at_most: {CAP}}}}}
"""


def race(url: str, ways: tuple[str, ...], processes: int = 8, calls: int = 200) -> dict[str, Any]:
    """Run one race for a new customer. The amounts come to about four times the cap, and take these ways in turn."""
    customer, draw = new_id("customer"), random.Random(0)
    mean_cents = 400 * CAP // calls
    refunds = [
        {"customer": customer, "amount": draw.randint(1, 2 * mean_cents) / 100, "way": ways[number % len(ways)]}
        for number in range(calls)
    ]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    start = context.Barrier(processes)
    with Store(url) as store, tempfile.TemporaryDirectory() as folder:
        ledgers = [Path(folder, str(number)) for number in range(processes)]
        workers = [
            context.Process(target=_refund_all, args=(url, refunds[number::processes], ledger, start))
            for number, ledger in enumerate(ledgers)
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        paid = [[Decimal(line) for line in ledger.read_text().split()] for ledger in ledgers]
        return {
            "asked": float(sum(Decimal(str(refund["amount"])) for refund in refunds)),
            "cap": CAP,
            "paid": float(sum(map(sum, paid))),
            "calls_run": sum(map(len, paid)),
            "processes_that_paid": sum(map(bool, paid)),
            "processes_failed": sum(worker.exitcode != 0 for worker in workers),
            "log_is_sound": verify(store).problem is None,
        }


def _refund_all(url: str, refunds: list[dict[str, Any]], ledger: Path, start: Barrier) -> None:
    enforcer = Enforcer(Policy.from_text(POLICY), url, signals=False)
    with ledger.open("w", buffering=1) as file:

        @enforcer.tool
        def refund(customer: str, amount: float, way: str) -> None:
            print(amount, file=file)

        start.wait(60)
        for arguments in refunds:
            with suppress(Withheld):
                if arguments["way"] == "direct":
                    refund(**arguments)
                else:
                    _refund_in_answer(enforcer, arguments)


def _refund_in_answer(enforcer: Enforcer, arguments: dict[str, Any]) -> None:
    call = ToolCall(id=new_id("call"), name="refund", arguments=arguments)
    evidence = Evidence(
        request=Request(messages=(), tools=(Tool(name="refund"),)),
        response=Response(tool_calls=(call,)),
        provenance=Provenance(library_version="0", capture="off"),
        signals=None,
    )
    decision = enforcer.record(evidence).decision
    # This reviewer approves whatever does not say that it passes the cap.
    if decision.review_id and all(rule.name != "cap" for rule in decision.rules):
        Reviews(enforcer.store).approve(decision.review_id, "reviewer")
    enforcer.execute(call)


def main() -> None:
    """Race each way and all together on each store, and write the results."""
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, url in stores(folder).items():
            results[name] = {way: race(url, (way,)) for way in WAYS} | {"mixed": race(url, WAYS)}
    report = json.dumps(results, indent=2)
    (RESULTS / "limit_race.json").write_text(report + "\n")
    print(report)


if __name__ == "__main__":
    main()
