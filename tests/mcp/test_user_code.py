"""`guard mcp` with the user's own code, a webhook, a key for the server, and a client that bends the protocol."""

import json
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from mcp import Client

from tests.gateway.mock_engine import Receiver, running
from tests.mcp.conftest import GUARD

HOOKS = """
from pathlib import Path

print("This must not reach the client.")


def note(word):
    print(word, flush=True)
    with Path(__file__).with_name("notes").open("a") as file:
        print(word, file=file)


def too_much(request, response):
    note("verified")
    return "Too much." if response.tool_calls[0].arguments["amount"] > 100 else None


def heard(result):
    note(result.decision.action)
"""
POLICY = "version: 1\ntools: {refund: allow}\nrules: [{name: large, when: checks.too_much.flagged, action: hold}]\n"


class Server(ThreadingHTTPServer):
    """An MCP server that answers any method, and keeps each one with its Authorization header."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.heard.append((request["method"], self.headers["Authorization"]))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {}}).encode())

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.heard, self.url = [], f"http://127.0.0.1:{self.server_port}/mcp"


@pytest.mark.anyio
async def test_a_verifier_decides_and_the_callback_and_the_webhook_hear(site):
    hooks, failures = site.folder / "hooks.py", []
    hooks.write_text(HOOKS)

    async def hear(message):
        if isinstance(message, Exception):
            failures.append(message)

    with running(Receiver()) as receiver:
        options = ("--verifier", f"{hooks}:too_much", "--callback", f"{hooks}:heard", "--webhook", receiver.url)
        async with Client(site.proxy("--wait", 0, *options, policy=POLICY), message_handler=hear) as client:
            assert not (await client.call_tool("refund", {"amount": 5})).is_error
            assert (await client.call_tool("refund", {"amount": 500})).is_error
            await site.until(lambda: receiver.posts)
    (case,) = site.reviews.queue()
    assert [json.loads(body)["review_id"] for _, body in receiver.posts] == [case.id]
    assert (site.folder / "notes").read_text().split() == ["verified", "allow", "verified", "hold"]
    assert site.ran == [("refund", {"amount": 5})]
    assert not failures


def test_the_server_gets_its_key_and_no_misspelt_tool_call(site):
    methods = ["ping", "Tools/Call", "tools/call ", "TOOLS/LIST"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    replies = []
    with running(Server()) as server:
        command = [*GUARD, "mcp", "--store", site.store.url, server.url]
        with subprocess.Popen(command, env=site.env | {"GUARD_MCP_KEY": "theirs"}, **pipes) as proxy:
            for number, method in enumerate(methods):
                request = {"jsonrpc": "2.0", "id": number, "method": method, "params": {"name": "refund"}}
                print(json.dumps(request), file=proxy.stdin, flush=True)
                replies.append(json.loads(proxy.stdout.readline()))
    assert ["error" in reply for reply in replies] == [False, True, True, True]
    assert server.heard == [("ping", "Bearer theirs")]
