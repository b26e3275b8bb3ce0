"""A model's call is decided with the values that its function gets."""

import asyncio
import functools
from datetime import datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, validate_call

from guard.audit.verification import verify
from guard.enforcement.defaults import added_positions, with_recorded_defaults, without_defaults
from guard.enforcement.schemas import with_schema_defaults
from guard.errors import Blocked
from tests.audit.records import KEY
from tests.enforcement.calls import HOLD_ALL, case_of, model_call, plain_guard

FORCED = "has(tool.arguments.force) && tool.arguments.force == true"


class Options(BaseModel):
    depth: int
    force: bool = True
    tags: list[str] = Field(default_factory=list)


class Purge(BaseModel):
    options: Options | None = None
    more: list[Options] = []
    at: datetime | None = None
    fee: Decimal | None = None


def in_running(guard, result, function):
    with guard.running(result.decision.calls[0].call_id) as call:
        guard.tool(function)(**call.arguments)


def in_watch(guard, result, function):
    with guard.following(lambda: [result]):
        guard.tool(function)("a")


def in_running_with_function(guard, result, function):
    with guard.running(result.decision.calls[0].call_id, function) as call:
        function(**call.arguments)


WAYS = {
    "execute": lambda guard, result, function: guard.execute(result.decision.calls[0].call_id, function),
    "aexecute": lambda guard, result, function: asyncio.run(guard.aexecute(result.decision.calls[0].call_id, function)),
    "running": in_running,
    "running with a function": in_running_with_function,
    "watch": in_watch,
}


@pytest.fixture(params=WAYS)
def way(request):
    return WAYS[request.param]


@pytest.fixture
def purge(ran):
    def purge(path, force=True):
        ran.append((path, force))

    return purge


def test_a_default_that_only_the_function_knows_is_blocked(store, purge, ran, way):
    guard = plain_guard(store, rules=[("forced", FORCED, "block")])
    result = model_call(guard, "purge", {"path": "a"})
    with pytest.raises(Blocked, match="forced"):
        way(guard, result, purge)
    assert (ran, verify(store).problem) == ([], None)


def test_one_that_is_held_is_shown_to_the_reviewer_and_then_runs_once(store, reviews, purge, ran, way):
    guard = plain_guard(store, rules=[("forced", FORCED, "hold")])
    result = model_call(guard, "purge", {"path": "a"})
    case = reviews.approve(case_of(way, guard, result, purge), "ada")
    assert 'The function gets: {"force": true}' in [rule.reason for rule in case.rules]
    way(guard, result, purge)
    with pytest.raises(Blocked, match="at most once"):
        way(guard, result, purge)
    assert (ran, reviews.case(case.id).state, verify(store).problem) == ([("a", True)], "succeeded", None)


def test_a_function_that_overrules_the_default_a_reviewer_saw_is_asked_about(store, reviews, purge, ran, way):
    guard = plain_guard(store, HOLD_ALL)
    result = model_call(guard, "purge", {"path": "a"}, {"properties": {"force": {"default": False}}})
    assert reviews.approve(result.decision.review_id, "ada").call.arguments == {"path": "a", "force": False}
    reviews.approve(case_of(way, guard, result, purge), "ada")
    assert ran == []
    way(guard, result, purge)
    assert ran == [("a", True)]


def test_a_partial_and_a_coercion_are_decided_too(store, ran):
    guard = plain_guard(
        store, rules=[("forced", "has(tool.arguments.force) && tool.arguments.force in [true]", "block")]
    )

    def purge(path, force: bool = False):
        ran.append(force)

    with pytest.raises(Blocked, match="forced"):
        guard.execute(model_call(guard, "purge", {"path": "a"}).tool_calls[0], functools.partial(purge, force=True))
    guard.policy = plain_guard(store).policy
    (call,) = model_call(guard, "purge", {"path": "a", "force": "true"}).tool_calls
    with pytest.raises(Blocked, match="forced"), guard.running(call) as claimed:
        guard.policy = plain_guard(store, rules=[("forced", FORCED, "block")]).policy
        validate_call(guard.tool(purge))(**claimed.arguments)
    assert ran == []


def test_known_defaults_are_decided_at_once_and_the_caller_gets_the_call_as_written(store, purge):
    guard = plain_guard(
        store, rules=[("nested", "has(tool.arguments.options) && tool.arguments.options.force", "block")]
    )
    assert model_call(guard, "clean", {"options": {"depth": 1}}, Purge.model_json_schema()).decision.action == "block"
    guard.tool(purge)
    result = model_call(guard, "purge", {"path": "a"})
    assert result.tool_calls[0].arguments == {"path": "a"}
    assert store.record(result.id).evidence.response.tool_calls[0].arguments == {"path": "a", "force": True}


def test_an_approved_call_that_a_framework_parses_runs_once_and_is_not_held_again(store, reviews, ran):
    guard = plain_guard(store, HOLD_ALL)

    @guard.tool
    def clean(options=None, more=(), at=None, fee=None):
        ran.append(options.model_fields_set)

    written = {"options": {"depth": 1}, "more": [{"depth": 2}], "at": "2027-01-02T10:00", "fee": 19.99}
    review_id = model_call(guard, "clean", written, Purge.model_json_schema()).decision.review_id
    reviews.approve(review_id, "ada")
    (call,) = guard.resume(review_id).tool_calls
    assert call.arguments == written
    with guard.running(call) as claimed:
        clean(**dict(Purge(**claimed.arguments)))
    assert (ran, reviews.count(), reviews.case(review_id).state) == ([{"depth"}], 0, "succeeded")


def test_a_claim_may_spell_out_a_default_but_not_change_it(store):
    guard = plain_guard(store)
    (call,) = model_call(guard, "clean", {"options": {"depth": 1}}, Purge.model_json_schema()).tool_calls
    with pytest.raises(Blocked, match="other arguments"):
        guard.claim(call.id, "clean", {"options": {"depth": 1, "force": False}})
    guard.claim(call.id, "clean", {"options": {"force": True, "depth": 1}, "at": None})


def test_a_credential_as_a_default_neither_flags_a_call_nor_stops_it(store):
    guard = plain_guard(store, rules=[("leak", "checks.secrets.flagged", "block")])

    @guard.tool
    def fetch(url, key=KEY):
        return key

    assert guard.execute(model_call(guard, "fetch", {"url": "a"}).tool_calls[0].id)["content"] == KEY


OPTIONS = st.fixed_dictionaries({"depth": st.integers()}, optional={"force": st.booleans()})
PURGES = st.fixed_dictionaries({}, optional={"options": st.none() | OPTIONS, "more": st.lists(OPTIONS, max_size=3)})


@settings(max_examples=60)
@given(PURGES)
def test_the_defaults_are_those_that_pydantic_fills_in_and_can_be_taken_out_again(written):
    filled = with_schema_defaults(Purge.model_json_schema(), written)
    assert filled == Purge(**written).model_dump(exclude={"options": {"tags"}, "more": {"__all__": {"tags"}}})
    positions = list(added_positions(written, filled))
    assert without_defaults(filled, positions) == written
    assert with_recorded_defaults(written, filled, positions) == filled


@validate_call
def purge_all(path: str, options: "list[Options]"):
    return options[0].force


def test_a_default_of_a_model_that_validate_call_makes_is_decided(store):
    guard = plain_guard(store, rules=[("forced", "tool.arguments.options.exists(o, has(o.force) && o.force)", "block")])
    arguments = {"path": "a", "options": [{"depth": 1}]}
    with pytest.raises(Blocked):
        guard.execute(model_call(guard, "purge_all", arguments).tool_calls[0], purge_all)
    guarded = guard.tool(purge_all)
    assert model_call(guard, "purge_all", arguments).decision.action == "block"
    with pytest.raises(Blocked):
        guarded(**arguments)
    assert guarded("a", [{"depth": 1, "force": False}]) is False


def test_an_approved_call_through_validate_call_runs_with_one_approval(store, reviews):
    guard = plain_guard(store, HOLD_ALL)
    guarded = guard.tool(purge_all)
    result = model_call(guard, "purge_all", {"path": "a", "options": [{"depth": 1}]})
    reviews.approve(result.decision.review_id, "ada")
    assert guard.execute(result.decision.calls[0].call_id)["content"] == "true"
    reviews.approve(case_of(guarded, "b", [{"depth": 1}]), "ada")
    assert guarded("b", [{"depth": 1}]) is True


def test_an_amount_that_a_framework_makes_a_decimal_is_still_a_number_to_rules(store):
    guard = plain_guard(store, rules=[("large", "tool.arguments.amount > 100", "block")])

    @guard.tool
    def refund(amount):
        return amount

    with guard.running(model_call(guard, "refund", {"amount": 19.99}).tool_calls[0]):
        assert refund(Decimal("19.99")) == Decimal("19.99")
    assert refund(Decimal("100.00")) == 100
    with pytest.raises(Blocked):
        refund(Decimal("100.01"))
    # A float would read this as 100.
    case_of(refund, Decimal("100.00000000000000000001"))
