import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from guard.data.examples import Example, user_turn
from guard.data.judge import Judge
from guard.data.labellers import is_wrong
from guard.errors import GuardError

EXAMPLE = Example(
    source="s", origin="s:1", messages=user_turn("Who?"), group="q", references=("Ada",), labeller="judge"
)


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"], body))
        status, text = self.server.replies.pop(0)
        if status is None:
            return
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}] if text else []}).encode())

    def log_message(self, *arguments):
        """Keep the test's output clean."""


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Endpoint) as running:
        running.seen = []
        running.judge = Judge(f"http://127.0.0.1:{running.server_port}/v1/", "grader", api_key="secret")
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize(
    ("reply", "wrong"), [("CORRECT", False), ("**Incorrect.**", True), ("<think>Correct?</think>\nWRONG", True)]
)
def test_the_judge_sees_the_case_and_its_verdict_is_the_label(server, reply, wrong):
    server.replies = [(429, ""), (200, reply)]
    assert is_wrong(EXAMPLE, 'Bo "said"', judge=server.judge) is wrong
    path, key, body = server.seen[-1]
    assert (path, key, body["model"]) == ("/v1/chat/completions", "Bearer secret", "grader")
    record = json.loads(body["messages"][1]["content"])
    assert (record["answer"], record["references"]) == ('Bo "said"', ["Ada"])


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([(200, "Correct answer: Ada")], "instead of CORRECT or WRONG"),
        ([(200, "")], "not a chat completion"),
        ([(401, "")], "HTTP 401"),
        ([(503, "")] * 4, "HTTP 503"),
        ([(None, "")], "cannot be reached"),
    ],
)
def test_a_failing_judge_gives_an_error_and_no_label(server, replies, message):
    server.replies = list(replies)
    with pytest.raises(GuardError, match=message) as failed:
        server.judge(EXAMPLE, "Bo")
    assert not server.replies
    assert "secret" not in f"{failed.value} {server.judge}"
