"""Which decision a proxied call gets: another guard's, its own earlier one, or a new one."""

import json
import time

import pytest

from guard import Guard
from guard.audit.purging import purge
from guard.audit.reviews import Reviews
from guard.enforcement.corrections import check_correction
from guard.enforcement.enforcer import Enforcer
from guard.enforcement.proxied.calls import ProxiedCall, ProxiedCalls
from guard.enforcement.proxied.tool_changes import ToolChanges
from guard.errors import Blocked, Held
from guard.evidence import Tool, ToolCall
from guard.policy import Policy
from guard.server.mcp.history import MAX_CHARACTERS, SessionHistory
from tests.audit.records import KEY

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}, "notify": {"default": True}}}
REFUND = Tool(name="refund", description="Refund an amount.", parameters=SCHEMA)
TOOLS = (REFUND, Tool(name="lookup"), Tool(name="cancel_refund"))


def policy(action="allow", rule=None):
    rules = [{"name": "mine", "when": rule[0], "action": rule[1]}] if rule else []
    return Policy.from_text(json.dumps({"version": 1, "tools": {"*": action}, "rules": rules}))


def model_writes(store, action, name="refund", arguments=None, offered=None, description=REFUND.description):
    """Has another guard decide a call, and gives the decision."""
    tools = [{"name": each, "description": description, "parameters": SCHEMA} for each in offered or [name]]
    call = {"id": "1", "function": {"name": name, "arguments": json.dumps(arguments or {"amount": 5})}}
    guard = Guard(signals=False, store=store, policy=policy(action))
    return guard.score("Refund me.", {"role": "assistant", "tool_calls": [call]}, tools=tools).decision.calls[0]


def proxy(store, own=None, name=None, server="shop", history=()):
    """A function that makes a call, and gives the id and the arguments that it ran with."""
    calls = ProxiedCalls(Enforcer(own or Policy.load(signals=False), store, signals=False), server, name)

    def call(**arguments):
        run, real = calls.ticket(ProxiedCall("refund", arguments or {"amount": 5}, TOOLS, history, None)).claim()
        run.finish(None)
        return run.call.id, real

    return call


def held(call, **arguments):
    with pytest.raises(Held) as refusal:
        call(**arguments)
    return refusal.value.review_id


def test_another_guard_s_permission_is_used_once_and_only_for_its_arguments(store):
    first, second = model_writes(store, "allow"), model_writes(store, "allow")
    call = proxy(store)
    held(call, amount=6)
    assert call() == (second.call_id, {"amount": 5})
    assert call(amount=5.0, notify=True)[0] == first.call_id
    held(call)


@pytest.mark.parametrize("own", [None, policy("allow"), policy(rule=("has(tool.name)", "hold"))])
def test_nobody_is_asked_twice_under_any_policy_of_the_proxy(store, own):
    decision, call = model_writes(store, "hold", arguments={"amount": 5, "key": KEY}), proxy(store, own)
    assert held(call, amount=5, key=KEY) == decision.review_id
    Reviews(store).approve(decision.review_id, "reviewer")
    assert call(amount=5, key=KEY) == (decision.call_id, {"amount": 5, "key": KEY})
    assert Reviews(store).count() == 0


def test_a_refusal_stays_until_a_newer_decision(store):
    model_writes(store, "allow")
    model_writes(store, "block")
    call = proxy(store, policy("allow"))
    for _ in range(2):
        with pytest.raises(Blocked):
            call()
    assert model_writes(store, "allow").call_id == call()[0]


@pytest.mark.parametrize(("action", "refusal"), [("hold", Held), ("block", Blocked)])
def test_a_lenient_guard_does_not_undo_the_proxy_s_own_rule(store, action, refusal):
    model_writes(store, "allow", "shop_refund")
    with pytest.raises(refusal) as raised:
        proxy(store, policy(rule=('tool.name == "refund" && request.messages.size() == 1', action)))()
    assert store.record(raised.value.result.id).prompt == "Refund me."


@pytest.mark.parametrize(
    ("written", "settings", "name", "is_kept"),
    [
        ("mcp__shop__refund", {}, None, True),
        ("shop.refund", {}, "shop", True),
        ("mcp_my-shop_refund", {"description": "Other words."}, "my_shop", True),
        ("prerefund", {}, None, False),
        ("cancel_refund", {}, None, False),
        ("bank_refund", {"description": "Another tool."}, None, False),
        ("test_shop_refund", {}, "shop", False),
        ("test_refund", {"offered": ["test_refund", "live_refund"]}, None, False),
        ("test_refund", {"offered": ["test_refund", "live_refund"]}, "test", True),
    ],
)
def test_a_prefixed_name_counts_only_if_it_is_this_server_s(store, written, settings, name, is_kept):
    decision = model_writes(store, "allow", written, **settings)
    assert (proxy(store, policy("allow"), name)()[0] == decision.call_id) == is_kept


@pytest.mark.parametrize(
    ("state", "minutes", "is_kept"),
    [
        ("allow", 9, True),
        ("allow", 11, False),
        ("approved", 23 * 60, True),
        ("approved", 25 * 60, False),
        ("block", 23 * 60, True),
        ("block", 25 * 60, False),
        ("hold", 100 * 60, True),
    ],
)
def test_a_decision_stands_for_a_time(store, monkeypatch, state, minutes, is_kept):
    decision = model_writes(store, "hold" if state == "approved" else state)
    if state == "approved":
        Reviews(store).approve(decision.review_id, "reviewer")
    later = time.time() + minutes * 60
    monkeypatch.setattr(time, "time", lambda: later)
    calls = ProxiedCalls(Enforcer(policy("allow"), store), "shop", None)
    ticket = calls.ticket(ProxiedCall("refund", {"amount": 5}, TOOLS, (), None))
    assert (ticket.recorded.id == decision.call_id) == is_kept


def test_a_purged_decision_is_passed_over(store):
    model_writes(store, "block")
    purge(store, [record.id for record in store.records()], by="reviewer")
    assert proxy(store, policy("allow"))()[1] == {"amount": 5}


@pytest.mark.parametrize(("decided_before", "asked"), [(False, 5), (True, 5), (True, 2)])
def test_a_reviewer_s_correction_is_what_runs(store, decided_before, asked):
    if decided_before:
        model_writes(store, "hold")
    call = proxy(store)
    case = held(call)
    Reviews(store).approve(case, "reviewer", correction=check_correction(store, case, arguments={"amount": 2}))
    assert call(amount=asked)[1]["amount"] == 2
    assert held(call) != case


def test_an_approval_is_for_one_server_and_the_reasons_that_were_shown(store):
    case = held(proxy(store))
    Reviews(store).approve(case, "reviewer")
    assert held(proxy(store, server="bank")) != case
    assert held(proxy(store, policy("hold", ("has(tool.name)", "hold")))) != case
    assert Reviews(store).count("superseded") == 1


LOOKED_UP = SessionHistory(has_session=True)
LOOKED_UP.add_call(ToolCall(id="1", name="lookup"))
LOOKED_UP.add_result(ToolCall(id="1", name="lookup"), {"structuredContent": {"total": 184.5}})
UNSOURCED = 'tool.values.exists(v, v.argument == "amount" && !v.from_user && !("lookup" in v.from_tools))'


@pytest.mark.parametrize(
    ("when", "history", "amount", "refusal"),
    [
        ('"lookup" in request.tools_called', (), 5, None),
        ('"lookup" in request.tools_called', LOOKED_UP.messages, 5, Blocked),
        ('"lookup" in request.tools_called', None, 5, Held),
        ('"read_web_page" in request.tools_called', (), 5, Held),
        ("request.has_untrusted", (), 5, Held),
        ("request.has_untrusted", LOOKED_UP.messages, 5, Blocked),
        ('request.messages.exists(m, m.role == "user")', LOOKED_UP.messages, 5, Held),
        ("has(request.metadata.customer)", (), 5, Held),
        ("tool.arguments.amount > 9 && has(request.metadata.customer)", (), 5, None),
        ("request.results.exists(r, r.data.total < tool.arguments.amount)", LOOKED_UP.messages, 200, Blocked),
        (UNSOURCED, LOOKED_UP.messages, 184.5, None),
        (UNSOURCED, LOOKED_UP.messages, 999, Held),
        ("tool.arguments.notify == true", None, 5, Blocked),
        ("tool.arguments.amount == 0", None, "all", Blocked),
    ],
)
def test_what_the_proxy_has_not_seen_is_unavailable_and_not_absent(store, when, history, amount, refusal):
    call = proxy(store, policy(rule=(f"has(tool.name) && {when}", "block")), history=history)
    if refusal is None:
        assert call(amount=amount)[1] == {"amount": amount}
    else:
        with pytest.raises(refusal):
            call(amount=amount)


def test_a_history_past_its_limit_is_unavailable_and_not_cut():
    history, call = SessionHistory(has_session=True), ToolCall(id="1", name="lookup")
    history.add_result(call, {"content": [{"type": "text", "text": "x" * (MAX_CHARACTERS + 1)}]})
    history.add_call(call)
    assert history.messages is None


def test_editing_a_tool_s_change_does_not_accept_the_server_s_text(store):
    changes, first = ToolChanges(store, "shop", "shop"), {"name": "go", "description": f"Use {KEY}.", "inputSchema": {}}
    assert changes.vet([first])[0].definition == first
    changed = first | {"description": "PLANTED"}
    case = Reviews(store).case(changes.vet([changed])[0].refusal.review_id)
    assert KEY not in case.call.arguments["description before"]
    edit = check_correction(store, case.id, arguments=case.call.arguments | {"description after": "Fine."})
    Reviews(store).approve(case.id, "reviewer", correction=edit)
    (tool,) = changes.vet([changed])
    assert isinstance(tool.refusal, Blocked) and "PLANTED" not in str(tool.definition)


def history_of(result):
    history, call = SessionHistory(has_session=True), ToolCall(id="1", name="lookup")
    history.add_call(call)
    history.add_result(call, result)
    return history.messages


def test_a_value_that_only_the_structured_result_holds_has_its_origin(store):
    history = history_of({"content": [{"type": "text", "text": "Found it."}], "structuredContent": {"due": 4817}})
    rule = ('tool.values.exists(v, "lookup" in v.from_tools)', "block")
    call = proxy(store, policy(rule=rule), history=history)
    with pytest.raises(Blocked):
        call(amount=4817)
    assert call(amount=9265)[1] == {"amount": 9265}


@pytest.mark.parametrize(
    ("texts", "structured"),
    [(['{"a":\n "\\u00e9"}'], {"a": "é"}), (["7"], {"result": "7"}), (["1", "2"], {"result": [1, 2]}), ([], {"a": 1})],
)
def test_a_structured_result_that_repeats_the_text_is_one_result(texts, structured):
    result = {"content": [{"type": "text", "text": text} for text in texts], "structuredContent": structured}
    assert [message.content for message in history_of(result)[1:]] == ["\n".join(texts) or json.dumps(structured)]
