"""Mixed traffic from eight clients. GUARD_SOAK_REQUESTS=2000 with `pytest -s` runs it at length, with its figures."""

import gc
import json
import os
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import psutil
import pytest
import torch

from guard.audit.verification import verify
from guard.engines.local import LocalTask
from tests.guarded import ALWAYS, tiny_guard
from tests.runtime.comparing import numbers, with_tool_result
from tests.serve.calls import TOOLS, call
from tests.serve.running import eventually, parrot, script, serving

REQUESTS = int(os.environ.get("GUARD_SOAK_REQUESTS", 200))
KINDS = ["plain"] * 3 + ["streamed"] * 3 + ["leaves stream", "hangs up", "half sent", "malformed"]
MALFORMED = [b"{", b"[]", b"\xff\xfe\xfd", b'{"messages": [{"role": "x"}]}', b'{"messages": [], "best_of": 2}']


def bodies():
    """Greedy, seeded, second turns and held calls, each about a document of its own."""
    for number in range(16):
        messages = with_tool_result(f"page {number} " + "the cat " * number)
        settings = {"temperature": 1, "seed": number} if number % 3 == 0 else {}
        yield {"messages": messages, "max_tokens": 2 + number, **settings}
        if number % 4 == 0:
            yield {"messages": [*messages, {"role": "assistant", "content": "?"}, messages[0]], "max_tokens": 6}
    yield {"messages": with_tool_result(f"say {call('search')}"), "tools": TOOLS[1:2]}


def send(served, number, kind, body):
    """The text that the client was given, if it stayed for it."""
    body = body | {"metadata": {"number": number}, "stream": "stream" in kind}
    if kind == "malformed":
        assert served.http.post("chat/completions", content=MALFORMED[number % len(MALFORMED)]).status_code == 400
    elif kind == "plain":
        return served.http.post("chat/completions", json=body).json()["choices"][0]["message"]["content"]
    elif kind == "streamed":
        events = served.http.post("chat/completions", json=body).text.split("\n\n")[:-2]
        return "".join(json.loads(event[6:])["choices"][0]["delta"].get("content", "") for event in events)
    elif kind == "leaves stream":
        with served.http.stream("POST", "chat/completions", json=body) as response:
            assert response.status_code == 200
            time.sleep(number % 4 / 100)
    else:
        data = json.dumps(body).encode()
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", served.http.base_url.port)) as connection:
            connection.sendall(head.encode() + (data[:20] if kind == "half sent" else data))
            time.sleep(number % 4 / 100)


def footprint(served):
    eventually(lambda: not served.scheduler.load)
    time.sleep(0.1)
    gc.collect()
    alive = Counter(map(type, gc.get_objects()))
    return {
        "rss_mb": round(psutil.Process().memory_info().rss / 2**20),
        "turns": alive[LocalTask],
        "tensors": alive[torch.Tensor],
    }


def test_each_accepted_request_has_one_record_with_its_own_evidence_and_memory_stays_flat(tmp_path, caplog):
    thresholds, random, accepted = {"concept": ALWAYS, "injection": ALWAYS}, Random(0), []
    guard = script(tiny_guard(thresholds=thresholds, store=tmp_path / "audit.db", prefix_cache_bytes=2**20), parrot)
    known = list(bodies())
    plan = [(number, random.choice(KINDS), random.randrange(len(known))) for number in range(REQUESTS)]
    with serving(guard, batch=5) as served, ThreadPoolExecutor(8) as clients:
        alone = [served.http.post("chat/completions", json=body).json() for body in known]
        submit = served.scheduler.submit

        def counting(tasks):
            outcomes = submit(tasks)
            accepted.append(tasks[0].query.request.metadata["number"])
            return outcomes

        served.scheduler.submit, texts, sizes = counting, [], []
        for quarter in range(4):
            part = plan[quarter * REQUESTS // 4 : (quarter + 1) * REQUESTS // 4]
            texts += clients.map(lambda step: send(served, step[0], step[1], known[step[2]]), part)
            sizes.append(footprint(served))

    expected = [guard.store.record(reply["id"]) for reply in alone]
    recorded, endings = [], Counter()
    for record in guard.store.records():
        if (number := record.evidence.request.metadata.get("number")) is None:
            continue
        _, _, which = plan[number]
        found, reference = record.evidence, expected[which].evidence
        recorded.append(number)
        endings[found.response.finish_reason] += 1
        assert found.request.messages == reference.request.messages
        assert texts[number] in (None, alone[which]["choices"][0]["message"]["content"])
        if found.response.finish_reason != "cancelled":
            assert found.response.raw == reference.response.raw
            assert numbers(record) == pytest.approx(numbers(expected[which]), abs=2e-3)
        elif found.response.completion_tokens:
            assert found.signals.injection.score == pytest.approx(reference.signals.injection.score, abs=2e-3)
    print(json.dumps({"sent": Counter(kind for _, kind, _ in plan), "records": endings, "after each quarter": sizes}))

    assert sorted(recorded) == sorted(set(accepted)) == sorted(accepted)
    sure = {number for number, kind, _ in plan if kind in ("plain", "streamed", "leaves stream")}
    assert sure <= set(recorded) <= sure | {number for number, kind, _ in plan if kind == "hangs up"}
    assert endings["cancelled"] and not endings["error"] and not caplog.records
    assert not guard.store.unfinished() and verify(guard.store).problem is None
    assert sizes[-1]["turns"] <= sizes[0]["turns"] + 16 and sizes[-1]["tensors"] <= sizes[0]["tensors"] + 100
    assert sizes[-1]["rss_mb"] <= sizes[1]["rss_mb"] + 25
