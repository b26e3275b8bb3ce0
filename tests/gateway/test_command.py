"""`guard serve --upstream` as a user starts it."""

import json
import re
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import httpx
import pytest

from guard.audit.store import Store
from tests.gateway.mock_engine import STALL, call, completion, scripted
from tests.gateway.test_endpoint import SEARCH
from tests.serve.running import eventually

MAIN = """
import sys
from guard.cli.app import main
try:
    main()
finally:
    print("torch" in sys.modules, "transformers" in sys.modules)
"""
OWN_CODE = """
def shouts(request, response):
    return "It shouts." if response.text.isupper() else None

def note(result):
    print(result.decision.action, flush=True)
"""
POLICY = """
version: 1
rules: [{name: quiet, when: checks.shouts.flagged, action: block}]
"""


@contextmanager
def gateway(engine, folder, *options):
    command = [sys.executable, "-c", MAIN, "serve", "--upstream", engine.url, "--upstream-model", "llama3.1:8b"]
    command += ["--no-signals", "--port", "0", "--store", folder / "audit.db", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as process:
        try:
            url = re.search(r"http://\S+/v1", process.stdout.readline())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield process, client
        finally:
            process.kill()


def body(content, **options):
    return {"model": "llama3.1:8b", "messages": [{"role": "user", "content": content}], **options}


def test_own_code_and_a_webhook_are_served_without_torch(engine, receiver, tmp_path):
    (tmp_path / "own.py").write_text(OWN_CODE)
    (tmp_path / "policy.yaml").write_text(POLICY)
    options = ["--verifier", "own.py:shouts", "--callback", "own:note", "--webhook", receiver.url]
    with gateway(engine, tmp_path, "--policy", "policy.yaml", *options) as (process, client):
        for reply in (completion("Fine."), completion("NO"), completion(tool_calls=[call("search", "{}")])):
            client.post("/chat/completions", json=body(scripted(reply), tools=[SEARCH])).raise_for_status()
        process.terminate()
        assert process.communicate(timeout=30)[0].split() == ["allow", "block", "hold", "False", "False"]
    assert len(receiver.posts) == 1


def test_a_stalled_engine_keeps_no_place_no_record_and_no_process_waiting(engine, tmp_path):
    def stall(count):
        connections = [HTTPConnection(client.base_url.netloc.decode(), timeout=60) for _ in range(count)]
        for number, connection in enumerate(connections):
            connection.request("POST", "/v1/chat/completions", json.dumps(body(scripted(STALL), stream=number % 2 > 0)))
        eventually(lambda: len(engine.stalled) == count)
        return connections

    with gateway(engine, tmp_path, "--drain-seconds", "1") as (process, client):
        for connection in stall(16):
            connection.close()
        eventually(lambda: not engine.stalled)
        assert client.post("/chat/completions", json=body("hello")).status_code == 200
        with closing(stall(1)[0]) as patient:
            process.send_signal(signal.SIGTERM)
            assert (patient.getresponse().status, process.wait(30)) == (503, 0)
    endings = [record.evidence.response.finish_reason for record in Store(tmp_path / "audit.db").records()]
    assert sorted(endings) == ["cancelled"] * 17 + ["stop"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--upstream-model", "llama3.1:8b"], "--upstream URL"),
        (["--webhook", "127.0.0.1/hook"], "HTTP URL"),
        (["--verifier", "math:pi"], "not a plain function"),
        (["--callback", "absent.py:note"], "Cannot load absent.py"),
    ],
)
def test_a_mistake_is_named_before_any_model_loads(command, options, cause):
    status, _, error = command("serve", "--model", "absent", "--port", 0, *options)
    assert status == 2 and cause in error
