"""Origins in the record, in rules, in the log and in what a caller gets."""

import pytest
from pydantic import SecretStr

from guard.enforcement.enforcer import Enforcer
from guard.enforcement.replay import replay
from guard.errors import Held
from guard.evidence import Evidence
from tests.audit.conftest import reviews, store, url
from tests.audit.records import KEY, on_disk
from tests.origins.conversations import asking, result, user
from tests.policy.cases import call, evidence, policy

__all__ = ["reviews", "store", "url"]

ORDER = [user("Refund it."), asking(("1", "get_order", {})), result('{"total": 184.5}', None, tool_call_id="1")]
MADE_UP = ("tool.values.exists(v, !v.found)", "block")


@pytest.mark.parametrize(
    "when",
    [
        "tool.values.exists(v, !v.found)",
        'has(tool.name) && response.values.exists(v, v.kind == "number" && !("get_order" in v.from_tools))',
        '!request.results.exists(r, r.tool == "get_order" && r.data.total >= tool.arguments.amount)',
    ],
)
@pytest.mark.parametrize(("amount", "expected"), [(184.5, "allow"), (185, "block")])
def test_a_block_rule_reads_where_values_came_from(store, when, amount, expected):
    case = evidence(call("refund", amount=amount), text=f"I will refund ${amount}.", messages=ORDER)
    assert Enforcer(policy((when, "block")), store).record(case).decision.action == expected


def test_without_origins_a_rule_holds(store):
    old_record = Evidence.model_validate(evidence(call(to="x")).model_dump(exclude={"origins"}))
    assert policy(MADE_UP).decide(old_record).action == "hold"

    @Enforcer(policy(MADE_UP), store).tool
    def send(to):
        pass

    with pytest.raises(Held, match="held"):
        send("x")


def test_a_result_of_an_unknown_tool_holds_a_rule_about_it(store):
    guard = Enforcer(policy(('request.results.exists(r, r.tool == "get_order")', "block")), store)
    assert guard.record(evidence(messages=[result("{}", None)])).decision.action == "hold"


def test_the_caller_gets_the_origins_of_released_calls_only(store):
    case = evidence(call(n=1111), call(n=2222), text="It is 3333.")
    guard = Enforcer(policy(("tool.arguments.n == 2222", "hold")), store)
    released = guard.record(case)
    assert [value.text for value in released.evidence.origins.values] == ["1111"]
    assert [value.text for value in store.record(released.id).evidence.origins.values] == ["3333", "1111", "2222"]


@pytest.mark.parametrize(
    ("secret", "case"),
    [
        ("hunter22", evidence(call(password="hunter22"))),
        ("8675309", evidence(text="The password: tulip-8675309!")),
        ("8675309", evidence(call(body="The password: tulip/8675309!"))),
        ("4111111111111111", evidence(call(card=4111111111111111))),
        (KEY, evidence(call(**{KEY: 77}))),
        (KEY, evidence(call(n=77), call(n=78), messages=[result(f'{{"{KEY}": 77}}')])),
    ],
)
def test_the_log_has_no_secret_in_origins(store, secret, case):
    recorded = Enforcer(policy(), store).record(case)
    assert secret in recorded.evidence.origins.model_dump_json()
    assert secret.encode() not in on_disk(store)


def test_a_secret_argument_of_a_direct_call_is_not_logged_as_a_value(store):
    guard = Enforcer(policy(), store)
    with guard.invoking("send", {"pin": SecretStr("tulip77")}, guard.record(evidence(tools=[]))):
        pass
    assert b"tulip77" not in on_disk(store)


def test_an_order_number_is_not_masked_for_standing_alone_among_the_origins(store):
    recorded = Enforcer(policy(), store).record(evidence(text="It is order 4111111111111111."))
    assert store.record(recorded.id).masked == ()


def test_a_new_policy_reads_origins_and_results_at_a_claim(store):
    guard = Enforcer(policy(), store)
    released = guard.record(evidence(call("refund", amount=184.5), messages=ORDER))
    guard.policy = policy(MADE_UP, ("request.results.size() == 0", "block"))
    assert guard.execute(released.tool_calls[0], lambda amount: "paid")["content"] == "paid"


def test_replay_uses_the_logged_origins_of_masked_values(store):
    cases = [evidence(call(key=KEY), messages=[user(text)]) for text in (f"Use {KEY}.", f"Use {KEY[:-1]}A.")]
    Enforcer(policy(), store).record_many(cases)
    assert [replayed.outcome for replayed in replay(policy(MADE_UP), store)] == ["same", "changed"]
