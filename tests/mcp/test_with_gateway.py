"""An agent whose model is behind `guard serve` and whose tools are behind `guard mcp`, on one store."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import openai
import pytest
from mcp import Client

from guard.enforcement.corrections import check_correction
from tests.mcp.conftest import GUARD, listening

pytestmark = pytest.mark.anyio
POLICY = "version: 1\ntools: {mcp__shop__lookup: allow, mcp__shop__refund: hold, mcp__shop__fail: block}\n"


class Endpoint(BaseHTTPRequestHandler):
    """A model that makes the call which the last message spells out."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name, arguments = body["messages"][-1]["content"].split(" ", 1)
        call = {"id": "1", "type": "function", "function": {"name": f"mcp__shop__{name}", "arguments": arguments}}
        choice = {"index": 0, "message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())


@pytest.fixture
def gateway(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as endpoint:
        Thread(target=endpoint.serve_forever, daemon=True).start()
        (site.folder / "gateway.yaml").write_text(POLICY)
        options = ["--upstream", f"http://127.0.0.1:{endpoint.server_port}", "--upstream-model", "m", "--name", "m"]
        options += ["--no-signals", "--port", "0", "--store", site.store.url, "--policy", site.folder / "gateway.yaml"]
        with listening([*GUARD, "serve", *options], site.env) as url:
            yield openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0)
        endpoint.shutdown()


async def test_the_gateway_s_decisions_are_kept_with_their_evidence(site, gateway):
    async with gateway, Client(site.proxy("--wait", 0, policy=None)) as client:
        tools = []
        for tool in (await client.list_tools()).tools:
            function = {"name": f"mcp__shop__{tool.name}", "description": tool.description}
            tools.append({"type": "function", "function": function | {"parameters": tool.input_schema}})

        async def ask(content):
            messages = [{"role": "user", "content": content}]
            completion = await gateway.chat.completions.create(model="m", messages=messages, tools=tools)
            return completion.choices[0].message.tool_calls

        async def run(name, arguments):
            return " ".join(part.text for part in (await client.call_tool(name, arguments)).content)

        (call,) = await ask('lookup {"order": "7"}')
        assert "ann@example.com" in await run("lookup", json.loads(call.function.arguments))

        assert not await ask("fail {}")
        assert "refused" in await run("fail", {})

        assert not await ask('refund {"amount": 500}')
        (case,) = site.reviews.queue()
        assert case.id in await run("refund", {"amount": 500})
        edit = check_correction(site.store, case.id, arguments={"amount": 50})
        site.reviews.approve(case.id, "reviewer", correction=edit)
        assert (await run("refund", {"amount": 500})).startswith("Refunded 50. A reviewer corrected the call.")

    assert site.ran == [("lookup", {"order": "7"}), ("refund", {"amount": 50})]
    assert [record.prompt.split()[0] for record in site.store.records()] == ["lookup", "fail", "refund"]
    assert site.steps("mcp__shop__lookup") == [["claimed", "succeeded"]]
    assert site.reviews.count() == 0
