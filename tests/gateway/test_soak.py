"""Mixed requests through the server, to an engine that stalls, fails and gives odd replies.

GUARD_TEST_REQUESTS sets how many.
"""

import json
import os
import random
import re
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.gateway.mock_engine import DONE, RESET, STALL, call, chunk, completion, event, scripted
from tests.gateway.test_endpoint import SEARCH
from tests.serve.running import eventually, serving

REQUESTS = int(os.environ.get("GUARD_TEST_REQUESTS", 200))
TAG = re.compile(r"tag-\d+-")


def behaviours(tag):
    """Each is the engine's status and steps, and how the request must end."""
    search = call("search", json.dumps({"q": tag}), index=0)
    return [
        (200, [completion(tag)], "answered"),
        (200, [chunk(content=tag[:3]), chunk(content=tag[3:]), chunk("stop"), DONE], "answered"),
        (200, [completion(tool_calls=[search])], "answered"),
        (200, [chunk(tool_calls=[search]), DONE, STALL], "answered"),
        (200, [completion(f"<think>hm</think>{tag}\0\ud800") | {"usage": {"prompt_tokens": "many"}}], "answered"),
        (200, [completion(tag, None) | {"usage": {"total_tokens": float("nan")}}], "answered"),
        (200, [completion(tag, tool_calls=[call("search", "{")])], "answered"),
        (400, [{"error": {"message": tag}}], "failed"),
        (429, [tag], "failed"),
        (500, [{"error": "down"}], "failed"),
        (200, [RESET], "failed"),
        (200, ['{"choices": [{"mess', RESET], "failed"),
        (200, [chunk(content=tag), RESET], "failed"),
        (200, [chunk(content=tag), "data: {broken\n\n"], "failed"),
        (200, [chunk(content=tag), event({"error": "lost"})], "failed"),
        (200, [{"choices": [None]}], "failed"),
        (200, ["[]"], "failed"),
        (200, [STALL], "left"),
        (200, [chunk(content=tag), STALL], "left"),
    ]


def test_no_request_is_unrecorded_crossed_or_hung(connect, engine):
    def send(number):
        chance, tag = random.Random(number), f"tag-{number}-"
        status, steps, ending = chance.choice(behaviours(tag))
        messages = [{"role": "user", "content": scripted(*steps, status=status, tag=tag)}]
        body = {"messages": messages, "tools": [SEARCH], "stream": chance.random() < 0.5}
        connection = HTTPConnection(urlsplit(served.url).netloc, timeout=60)
        connection.request("POST", "/v1/chat/completions", json.dumps(body))
        if ending == "left":
            eventually(lambda: any(tag in str(sent["body"]) for sent in engine.requests[-200:]), 60)
            connection.close()
            return tag, ending
        reply = connection.getresponse().read().decode()
        connection.close()
        assert ('"error"' in reply) == (ending == "failed"), reply
        assert set(TAG.findall(reply)) <= {tag} and "NaN" not in reply
        return tag, ending

    guard = connect()
    with serving(guard, batch=8) as served, ThreadPoolExecutor(24) as clients:
        endings = dict(clients.map(send, range(REQUESTS)))
        eventually(lambda: served.scheduler.load == 0 and not engine.stalled)

    recorded = []
    for record in guard.store.records():
        (tag,) = TAG.findall(json.loads(record.evidence.request.messages[0].content)["tag"])
        response = record.evidence.response
        ending = {"error": "failed", "cancelled": "left"}.get(response.finish_reason, "answered")
        assert set(TAG.findall(response.raw)) in ([{tag}] if ending == "answered" else [{tag}, set()])
        recorded.append((tag, ending))
    assert sorted(recorded) == sorted(endings.items())
    assert not guard.store.unfinished()
