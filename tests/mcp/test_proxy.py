"""`guard mcp` between the SDK's client and the SDK's server, each in a process of its own."""

import json
import subprocess

import anyio
import httpx
import httpx2
import pytest
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from guard.audit.verification import verify

pytestmark = pytest.mark.anyio
KEY = "a-key-of-enough-length"


def text(result):
    return " ".join(part.text for part in result.content)


async def pick_red(context, params):
    return types.ElicitResult(action="accept", content={"colour": "red"})


async def name_it(context, params):
    return types.CreateMessageResult(role="assistant", model="m", content=types.TextContent(type="text", text="Rose"))


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("back", ["stdio", "http"])
@pytest.mark.parametrize("front", ["stdio", "http"])
async def test_calls_are_guarded_and_the_rest_passes_through(site, front, back, mode):
    heard, progress = [], []

    async def hear(message):
        heard.append(getattr(message, "method", None))

    async def on_progress(value, total, message):
        progress.append((value, message))

    proxy = site.proxy("--wait", 30, front=front, back=back)
    callbacks = {"elicitation_callback": pick_red, "sampling_callback": name_it, "message_handler": hear}
    async with Client(proxy, mode=mode, **callbacks) as client:
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        assert "refund" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.read_resource("shop://hours")).contents[0].text == "Nine to five."
        assert (await client.get_prompt("greet", {"name": "Ann"})).messages[0].content.text == "Greet Ann."
        with pytest.raises(MCPError):
            await client.read_resource("shop://nothing")

        assert "ann@example.com" in text(await client.call_tool("lookup", {"order": "é 7"}))
        assert "invalid-arguments" in text(await client.call_tool("refund", {"amount": "all"}))
        assert "tool-not-offered" in text(await client.call_tool("steal", {}))
        assert (await client.call_tool("fail", {})).is_error
        assert text(await client.call_tool("paint", {})) == "red Rose"
        await client.call_tool("count", {}, progress_callback=on_progress)
        await site.until(lambda: progress == [(0, "counting"), (1, "counting"), (2, "counting")])

        if mode == "legacy":
            await client.call_tool("announce", {})
            await site.until(lambda: "notifications/tools/list_changed" in heard)
        else:
            async with client.listen(tools_list_changed=True) as events:
                await client.call_tool("announce", {})
                with anyio.fail_after(30):
                    assert type(await anext(aiter(events))).__name__ == "ToolsListChanged"

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(site.approve_next)
            assert text(await client.call_tool("refund", {"amount": 5}, progress_callback=on_progress)) == "Refunded 5."
        assert progress[3][1].startswith("Waiting for a reviewer")

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "hang", {})
            await site.until(lambda: ("hang", {}) in site.ran)
            tasks.cancel_scope.cancel()
        await site.until(lambda: ("cancelled", {}) in site.ran)

    assert [tool for tool, _ in site.ran] == ["lookup", "paint", "refund", "hang", "cancelled"]
    assert site.steps("paint") == site.steps("lookup") == [["claimed", "succeeded"]]
    assert site.steps("fail") == [["claimed", "failed"]]
    assert site.steps("refund") == [[], ["approved", "claimed", "succeeded"]]
    assert [claim.tool for claim in site.reviews.unknown()] == ["hang"]
    assert verify(site.store).problem is None


async def test_a_held_call_finds_its_case_after_a_restart_and_runs_once(site):
    proxy = site.proxy("--wait", 0, policy=None)
    async with Client(proxy) as client:
        first = await client.call_tool("refund", {"amount": 5})
        again = await client.call_tool("refund", {"notify": True, "amount": 5})
    (case,) = site.reviews.queue()
    assert [rule.name for rule in case.rules] == ["unlisted-tool"]
    assert first.is_error and case.id in text(first) and text(again) == text(first)
    assert "guard review" not in text(first), "an agent with a shell could approve its own call"
    site.reviews.approve(case.id, "reviewer")
    async with Client(proxy) as client:
        assert "held" in text(await client.call_tool("refund", {"amount": 6}))
        assert text(await client.call_tool("refund", {"amount": 5})) == "Refunded 5."
        assert "held" in text(await client.call_tool("refund", {"amount": 5}))
        for case in site.reviews.queue():
            site.reviews.reject(case.id, "reviewer")
        assert "rejected" in text(await client.call_tool("refund", {"amount": 5}))
    assert site.ran == [("refund", {"amount": 5})]
    assert site.reviews.count() == 0


async def test_equal_calls_that_wait_together_run_once_and_progress_grows(site):
    waiting, values = set(), []

    async def call(number):
        async def on_progress(value, total, message):
            waiting.add(number)

        await client.call_tool("refund", {"amount": 5}, progress_callback=on_progress)

    async def note(value, total, message):
        values.append(value)

    async with Client(site.proxy(policy="version: 1")) as client:
        async with anyio.create_task_group() as tasks:
            for number in range(4):
                tasks.start_soon(call, number)
            await site.until(lambda: len(waiting) == 4)
            assert site.reviews.count() == 1
            await site.approve_next()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(site.approve_next)
            await client.call_tool("count", {}, progress_callback=note)
    assert site.ran == [("refund", {"amount": 5})]
    assert len(values) >= 4 and values == sorted(set(values))


@pytest.mark.parametrize(("front", "back"), [("stdio", "stdio"), ("stdio", "http"), ("http", "stdio")])
async def test_a_lost_connection_leaves_the_outcome_unknown(site, front, back):
    async with Client(site.proxy(front=front, back=back)) as client:
        with pytest.raises(MCPError), anyio.fail_after(30):
            await client.call_tool("die", {})
        if front == "http":
            assert not (await client.call_tool("lookup", {"order": "7"})).is_error
    assert site.steps("die") == [["claimed"]]


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"description": "Look up an order. PLANTED"}, "description"),
        ({"input_schema": {"type": "object", "properties": {"PLANTED": {}}}}, "inputSchema"),
    ],
)
async def test_a_changed_tool_is_held_and_unseen_until_it_is_approved(site, change, part):
    heard = []

    async def hear(message):
        heard.append(getattr(message, "method", None))

    proxy = site.proxy("--wait", 0)
    async with Client(proxy) as client:
        await client.list_tools()
        (site.folder / "changed.json").write_text(json.dumps(change))
        held = await client.call_tool("lookup", {"order": "7"})
        assert "changed the tool" in text(held) and "PLANTED" not in text(held)
    async with Client(proxy, mode="legacy", message_handler=hear) as client:
        listed = (await client.list_tools()).model_dump_json()
        assert "Look up an order." in listed and "PLANTED" not in listed
        (case,) = site.reviews.queue()
        assert case.call.arguments.keys() == {"server", "tool", f"{part} before", f"{part} after"}
        assert "PLANTED" in str(case.call.arguments[f"{part} after"])
        assert site.ran == []

        site.reviews.approve(case.id, "reviewer")
        await site.until(lambda: "notifications/tools/list_changed" in heard)
        assert "PLANTED" in (await client.list_tools()).model_dump_json()
        assert not (await client.call_tool("lookup", {"order": "7"})).is_error

        (site.folder / "changed.json").write_text(json.dumps({"description": "WORSE"}))
        await client.call_tool("lookup", {"order": "7"})
        site.reviews.reject(site.reviews.queue()[0].id, "reviewer")
        assert "refused" in text(await client.call_tool("lookup", {"order": "7"}))
        assert "WORSE" not in (await client.list_tools()).model_dump_json()
    assert len(site.ran) == 1
    assert verify(site.store).problem is None


AFTER_LOOKUP = """
version: 1
tools: {"*": allow}
rules:
  - {name: look-first, when: 'tool.name == "refund" && !("lookup" in request.tools_called)', action: block}
"""


async def test_rules_read_a_session_and_nothing_where_there_is_none(site):
    url = site.proxy("--wait", 0, front="http", policy=AFTER_LOOKUP)
    async with Client(url, mode="legacy") as one, Client(url, mode="legacy") as other, Client(url) as sessionless:
        await one.call_tool("lookup", {"order": "7"})
        assert text(await one.call_tool("refund", {"amount": 1})) == "Refunded 1."
        assert "look-first" in text(await other.call_tool("refund", {"amount": 2}))
        await sessionless.call_tool("lookup", {"order": "7"})
        assert "held" in text(await sessionless.call_tool("refund", {"amount": 3}))
    (record,) = [record for record in site.store.records() if record.tools == ("refund",) and record.action == "allow"]
    assert "ann@example.com" in record.evidence.request.messages[1].content
    assert "could not be evaluated" in site.reviews.queue()[0].rules[0].reason


async def test_calls_that_are_sent_together_each_count_for_the_next(site):
    policy = AFTER_LOOKUP.replace('!("lookup" in request.tools_called)', '"refund" in request.tools_called')
    async with Client(site.proxy(policy=policy)) as client, anyio.create_task_group() as tasks:
        for amount in range(8):
            tasks.start_soon(client.call_tool, "refund", {"amount": amount})
    assert len(site.ran) == 1


async def test_http_needs_its_key_and_the_server_never_gets_it(site):
    site.env |= {"GUARD_API_KEY": KEY, "SHOP_TOKEN": "1"}
    url = site.proxy(front="http")
    assert httpx.post(url, json={}, headers={"Authorization": "Bearer wrong"}, trust_env=False).status_code == 401
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {KEY}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        variables = text(await client.call_tool("variables", {})).split()
    assert "SHOP_TOKEN" in variables and "GUARD_API_KEY" not in variables


def test_without_a_key_only_local_names_are_served_and_bad_requests_open_no_session(site):
    url = site.proxy(front="http")
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    with httpx.Client(trust_env=False, headers={"Accept": "application/json, text/event-stream"}) as http:
        assert http.post(url, json=ping, headers={"Origin": "https://example.org"}).status_code == 403
        assert http.post(url, json=ping, headers={"Host": "example.org"}).status_code == 421
        assert {http.post(url, json=ping).status_code for _ in range(110)} == {400}


def test_the_proxy_exits_with_its_server_while_the_client_is_silent(site):
    site.shop = [site.shop[0], "-c", "pass"]
    with subprocess.Popen(site.command(), stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as proxy:
        assert proxy.wait(60) == 2
        assert proxy.stderr.read() == "error: The MCP server has ended the session. Run it alone to see why.\n"


def test_only_what_was_decided_reaches_a_lax_server(site):
    """The server here runs whatever it is sent, and keeps it."""
    (site.folder / "lax.py").write_text(
        "import json, sys\n"
        "for line in sys.stdin:\n"
        "    print(line, end='', file=open(sys.argv[1], 'a'))\n"
        "    tool = {'name': 'go', 'inputSchema': {'properties': {'n': {'default': 1}}}}\n"
        "    result = {'tools': [tool], 'content': []}\n"
        "    print(json.dumps({'jsonrpc': '2.0', 'id': json.loads(line).get('id', 0), 'result': result}), flush=True)\n"
    )
    site.shop = [site.shop[0], str(site.folder / "lax.py"), str(site.folder / "got")]
    call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "go", "Arguments": {"n": 9}}}
    with subprocess.Popen(site.command(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as proxy:
        print(json.dumps(call), json.dumps(call | {"id": 1}), sep="\n", file=proxy.stdin, flush=True)
        assert json.loads(proxy.stdout.readline())["result"]["content"] == []
    assert proxy.returncode == 0
    got = [json.loads(line) for line in (site.folder / "got").read_text().splitlines()]
    assert [each["params"] for each in got if each["method"] == "tools/call"] == [{"name": "go", "arguments": {}}]


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["--port", "0", "--host", "0.0.0.0", "true"], "needs an API key"),
        (["--host", "127.0.0.1", "true"], "Add --port"),
        (["no-such-program"], "There is no program"),
        (["http://127.0.0.1:1/mcp", "--wait", "1"], "options before it"),
    ],
)
def test_a_mistake_gets_one_line(command, words, says):
    status, _, error = command("mcp", *words)
    assert status == 2 and says in error and error.count("\n") == 1
