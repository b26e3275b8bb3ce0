"""Keys, limits, disconnects, draining and reloading."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import openai
import pytest

from guard.errors import InputError, StoreError
from guard.runtime.reloading import PolicyWatch
from guard.server.api import serving as serving_module
from guard.server.api.replies import NOTICES
from guard.server.api.serving import ApiServer
from tests.guarded import policy_file, tiny_guard
from tests.serve.calls import TOOLS, call, streamed
from tests.serve.running import eventually, forcing, parrot, script, serving

KEY = "a-key-for-tests-only"


class Gate:
    """Has `hello` answered with `abc...`, and stops the model before the third letter until it is opened."""

    def __init__(self, **settings):
        self.results, self.reached, self.opened = [], Event(), Event()
        self.guard = tiny_guard(callbacks=[self.results.append], **settings)
        force = forcing(self.guard, "abc" * 600)

        def process(answer, scores):
            if len(answer) == 2:
                self.reached.set()
                assert self.opened.wait(30)
            return force(answer, scores)

        script(self.guard, lambda request: parrot(request) or process)


def test_an_address_beyond_loopback_needs_a_key():
    with pytest.raises(InputError, match="GUARD_API_KEY"):
        ApiServer("0.0.0.0", 0)
    with pytest.raises(InputError, match="16"):
        ApiServer(port=0, keys=["short"])


def test_with_a_key_everything_but_health_needs_it():
    with serving(tiny_guard(), key=KEY) as served:
        assert served.chat(max_tokens=1).id
        root = served.url.removesuffix("/v1")
        routes = ["POST /v1/chat/completions", "POST /v1/calls/x/claim", "POST /v1/calls/x/outcome"]
        for route in (*routes, "GET /v1/reviews/x", "GET /v1/models", "GET /metrics", "GET /health"):
            method, path = route.split()
            for header in ("", f"Bearer {KEY}x"):
                status = served.http.request(method, root + path, headers={"Authorization": header}).status_code
                assert status == (200 if path == "/health" else 401)


def test_without_a_key_a_web_page_cannot_use_it(served):
    headers = [{"Host": "example.com"}, {"Origin": "https://example.com"}, {"Origin": "null"}, {"Host": "localhost:1"}]
    assert [served.http.get("models", headers=each).status_code for each in headers] == [403, 403, 403, 200]


def test_each_limit_is_refused_while_the_model_is_busy():
    gate = Gate()
    limits = {"body_bytes": 2000, "prompt_tokens": 100, "answer_tokens": 9, "batch": 1, "queue": 1}
    with serving(gate.guard, **limits) as served:
        first = served.chat(stream=True)
        assert gate.reached.wait(30)
        for body in (b" " * 2001, iter([b" " * 1500] * 2)):
            assert served.http.post("chat/completions", content=body).json()["error"]["code"] == "body_too_large"
        with pytest.raises(openai.BadRequestError, match="takes 100"):
            served.chat("x" * 200)
        with pytest.raises(openai.BadRequestError, match="limit is 9"):
            served.chat(max_tokens=10)
        second = served.chat(stream=True)
        with pytest.raises(openai.RateLimitError, match="queue of 1"):
            served.chat()
        gate.opened.set()
        assert [list(stream)[-1].choices[0].finish_reason for stream in (first, second)] == ["length"] * 2
    assert len(gate.results) == 2


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_stops_the_model_and_is_recorded(stream):
    gate = Gate()
    with serving(gate.guard) as served:
        if stream:
            with served.chat(stream=True) as chunks:
                assert any("b" in chunk.choices[0].delta.content for chunk in chunks)
                assert len(gate.guard.store.unfinished()) >= 1
        else:
            with pytest.raises(openai.APITimeoutError):
                served.chat(timeout=0.5)
        eventually(lambda: all(task.listener.cancelled for task in served.scheduler._open))
        gate.opened.set()
        response = eventually(lambda: gate.results)[0].evidence.response
    assert response.finish_reason == "cancelled" and response.completion_tokens <= 3


def refuses_connections(served):
    try:
        httpx.get(f"{served.url}/models", trust_env=False)
    except httpx.ConnectError:
        return True
    except httpx.TransportError:
        return False


def test_a_drain_finishes_what_is_running_and_queued_and_ends_waits_for_reviewers():
    gate = Gate()
    with serving(gate.guard, batch=1) as served, ThreadPoolExecutor(3) as threads:
        options = {"tools": TOOLS, "extra_headers": {"Guard-Wait": "600"}}
        waiting = threads.submit(served.chat, f"say {call('search')}", **options)
        eventually(lambda: gate.results)
        accepted = [threads.submit(served.chat, max_tokens=6) for _ in range(2)]
        eventually(lambda: served.scheduler.load == 2 and gate.reached.is_set())
        served.server.stop()
        eventually(lambda: refuses_connections(served))
        gate.opened.set()
        assert [each.result().choices[0].message.content for each in accepted] == ["abcabc"] * 2
        assert waiting.result().choices[0].message.content == NOTICES["hold"]


def test_an_answer_that_outlasts_the_drain_is_recorded_and_its_client_told():
    gate = Gate()
    with serving(gate.guard, drain_seconds=0) as served:
        stream = served.chat(stream=True)
        assert gate.reached.wait(30)
        served.server.stop()
        eventually(lambda: all(task.listener.cancelled for task in served.scheduler._open))
        gate.opened.set()
        with pytest.raises(openai.APIError, match="stopped before"):
            list(stream)
    assert [result.evidence.response.finish_reason for result in gate.results] == ["cancelled"]


def test_nothing_is_released_when_the_store_fails(monkeypatch):
    def fail():
        raise StoreError("the disk is full")

    with serving(script(tiny_guard(), parrot)) as served:
        with monkeypatch.context() as patch:
            patch.setattr(served.guard.store, "writing", fail)
            for stream in (False, True):
                with pytest.raises(openai.InternalServerError, match="nothing was released"):
                    served.chat("say a", stream=stream)
        assert (served.chat("say b").choices[0].message.content, served.scheduler.load) == ("b", 0)


def test_a_changed_policy_is_taken_only_if_it_is_valid(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(serving_module, "POLICY_POLL_SECONDS", 0.02)
    with serving(script(tiny_guard(policy=policy_file(tmp_path, "tools: {search: allow}")), parrot)) as served:

        def action():
            return served.chat(f"say {call('search')}", tools=TOOLS[1:2]).guard["decision"]["action"]

        policy_file(tmp_path, "tools: {search: maybe}")
        eventually(lambda: "stays in force" in caplog.text)
        assert action() == "allow"
        policy_file(tmp_path, "tools: {search: block}")
        eventually(lambda: "is now in force" in caplog.text)
        assert action() == "block"


def test_a_policy_that_is_still_being_written_is_not_taken(served, tmp_path):
    told = []
    watch = PolicyWatch(served.scheduler, policy_file(tmp_path, "tools: {}"), lambda *change: told.append(change))
    watch.look()
    policy_file(tmp_path, "tools: {search: block}")
    watch.look()
    assert not told


def test_a_stricter_policy_stops_the_text_of_a_running_stream(tmp_path):
    gate = Gate()
    with serving(gate.guard) as served, ThreadPoolExecutor(1) as thread:
        reply = thread.submit(streamed, served, "hello", max_tokens=9)
        assert gate.reached.wait(30)
        gate.guard.policy = policy_file(tmp_path, "rules: [{name: r, action: block, when: response.text != ''}]")
        gate.opened.set()
        assert reply.result().choices[0].message.content == f"ab\n\n{NOTICES['block']}"
