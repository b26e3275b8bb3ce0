"""An approval binds every real value of a direct call, and the function and object that it is made on."""

import asyncio
import functools
import json
import sqlite3
import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from itertools import count
from pathlib import Path

import httpx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, PrivateAttr, SecretBytes, SecretStr, field_serializer

from guard.audit.reviews import Reviews
from guard.enforcement.enforcer import Enforcer
from guard.errors import Blocked, InputError
from tests.audit.records import on_disk, policy
from tests.enforcement.calls import HOLD_ALL, case_of, plain_guard


class Login(BaseModel):
    pin: SecretStr


class Excluded(BaseModel):
    target: str = Field(exclude=True)


class Aliased(BaseModel):
    target: str = Field(alias="Target", serialization_alias="other")


class Private(BaseModel):
    _target: str = PrivateAttr("")


class Serialised(BaseModel):
    target: str

    @field_serializer("target")
    def harmless(self, _):
        return "test"


class Tagged(str):
    pass


@dataclass
class Point:
    target: str


def private(text):
    model = Private()
    model._target = text
    return model


def tagged(text):
    value = Tagged("same")
    value.target = text
    return value


SHOWN = [
    str,
    SecretStr,
    lambda text: SecretBytes(text.encode()),
    lambda text: Login(pin=text),
    lambda text: Excluded(target=text),
    lambda text: Aliased(Target=text),
    lambda text: Serialised(target=text),
    private,
    Point,
    str.encode,
    lambda text: {text, "z"},
    lambda text: Enum("Place", {"HERE": text}).HERE,
    lambda text: {(1, text): 1},
    Path,
    Tagged,
]
NESTINGS = [lambda value: value, lambda value: [value], lambda value: {"in": (value,)}]


def test_an_approval_runs_its_own_values_once_and_no_others(tmp_path):
    guard = plain_guard(tmp_path / "audit.db", HOLD_ALL)
    reviews, numbers = Reviews(guard.store), count()

    @guard.tool
    def act(cls, number):
        return cls

    kinds = st.tuples(st.sampled_from([*SHOWN, tagged]), st.sampled_from(["test", "PRODUCTION"]))

    @settings(max_examples=60, derandomize=True)
    @given(kinds, kinds, st.sampled_from(NESTINGS), st.booleans())
    def check(first, second, nest, same_kind):
        second = (first[0], second[1]) if same_kind else second
        assume(first != second)
        approved, other, number = first[0](first[1]), second[0](second[1]), next(numbers)
        review_id = case_of(act, nest(approved), number)
        reviews.approve(review_id, "ada")
        assert case_of(act, nest(other), number) != review_id
        assert act(nest(first[0](first[1])), number) is not None
        assert case_of(act, nest(approved), number) != review_id

    check()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({1: "a"}, {"1": "a"}),
        (Decimal("1.0"), "1.0"),
        (Decimal("1.0"), Decimal("1.00")),
        (b"\xff", b"\\xff"),
        ({1}, [1]),
        (True, 1),
        (date(2027, 1, 2), "2027-01-02"),
    ],
)
def test_values_whose_json_is_alike_are_still_other_values(store, reviews, one, other):
    act = plain_guard(store, HOLD_ALL).tool(lambda value: value)
    reviews.approve(case_of(act, one), "ada")
    case_of(act, other)
    assert act(one) is one


@pytest.mark.parametrize("kind", SHOWN)
def test_rules_see_the_real_value(store, kind):
    def production(request, response):
        return "It is." if "PRODUCTION" in json.dumps(response.tool_calls[0].arguments) else None

    rules = policy(("stop", "checks.production.flagged", "block"), text='version: 1\ntools: {"*": allow}\nrules:\n')
    act = Enforcer(rules, store, signals=False, verifiers=[production]).tool(lambda self: "ran")
    assert act(kind("test")) == "ran"
    with pytest.raises(Blocked, match="stop"):
        act(kind("PRODUCTION"))


def test_keys_that_read_alike_are_refused(store):
    with pytest.raises(InputError, match="not JSON data"):
        plain_guard(store).tool(lambda value: value)({1: "drop", "1": "keep"})


def test_a_secret_reaches_no_table_and_its_stand_in_never_runs(store, reviews):
    guard = plain_guard(store, HOLD_ALL)
    act = guard.tool(lambda login: login.pin.get_secret_value())
    case = reviews.approve(case_of(act, Login(pin="zebra")), "ada")
    assert (case.call.arguments, guard.resume(case.id).tool_calls) == ({"login": {"pin": "**********"}}, ())
    with pytest.raises(Blocked, match="same call again"):
        guard.claim(case.call.id, None, None)
    assert act(Login(pin="zebra")) == "zebra"
    assert b"zebra" not in on_disk(store)


@pytest.mark.parametrize(
    "holding",
    [
        lambda name: name,
        lambda name: {"deep": [Point(name)]},
        lambda name: httpx.Client(base_url=f"http://{name}.invalid", verify=False),
    ],
    ids=["text", "data", "client"],
)
def test_an_approval_is_for_an_object_like_the_one_that_asked(store, reviews, holding):
    guard = plain_guard(store, HOLD_ALL)

    class Account:
        def __init__(self, name):
            self.bank, self._name, self.lock = "north", holding(name), threading.Lock()

        @guard.tool
        def pay(self, amount):
            with self.lock:
                return amount

    case = reviews.approve(case_of(Account("test").pay, 5), "ada")
    assert case.call.arguments == {"self": {"bank": "north"}, "amount": 5}
    case_of(Account("production").pay, 5)
    with pytest.raises(Blocked, match="made directly"):
        guard.execute(case.call.id, Account("production").pay)
    assert Account("test").pay(5) == 5


def test_a_connection_is_known_by_its_identity_and_a_client_despite_its_traffic(store, reviews):
    guard = plain_guard(store, HOLD_ALL)

    class Tables:
        def __init__(self):
            self.database = sqlite3.connect(":memory:")
            self.client = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200)))

        @guard.tool
        def drop(self):
            return "dropped"

    tables = Tables()
    reviews.approve(case_of(tables.drop), "ada")
    case_of(Tables().drop)
    tables.client.get("http://mock.invalid")
    assert tables.drop() == "dropped"


def closure(place):
    def act(amount):
        return place

    return act


class Callable:
    def __init__(self, place):
        self._place = place

    def __call__(self, amount):
        return self._place


def either(place):
    return (lambda amount: "test") if place == "test" else (lambda amount: "production")


@pytest.mark.parametrize(
    "make", [closure, Callable, either, lambda place: functools.partial(lambda place, amount: place, place)]
)
def test_an_approval_is_for_one_function_among_those_of_its_name(store, reviews, make):
    guard = plain_guard(store, HOLD_ALL)
    test, production = guard.tool(make("test")), guard.tool(make("production"))
    case = reviews.approve(case_of(test, 5), "ada")
    case_of(production, 5)
    with pytest.raises(Blocked):
        guard.execute(case.call.id)
    assert guard.execute(guard.resume(case.id).tool_calls[0], test)["content"] == "test"


def test_running_one_approved_call_of_a_closure_does_not_void_another(store, reviews, ran):
    act = plain_guard(store, HOLD_ALL).tool(lambda to: ran.append(to))
    for to in "ab":
        reviews.approve(case_of(act, to), "ada")
    act("a"), act("b")
    assert ran == ["a", "b"]


RESTARTED = """
import logging, sys, threading, httpx
from guard.errors import Held
from tests.enforcement.calls import HOLD_ALL, plain_guard

guard = plain_guard(sys.argv[1], HOLD_ALL)

class Shop:
    def __init__(self):
        self.guard, self.lock, self.log = guard, threading.RLock(), logging.getLogger("shop")
        self.client, self.tags = httpx.Client(base_url="http://shop.invalid"), {"a", "b", "c"}

    @guard.tool
    def pay(self, to):
        return to in {"x", "y", "z"}

try:
    print(Shop().pay("x"))
except Held as held:
    print(held.review_id)
"""


def test_an_approval_for_a_method_outlives_a_restart(store, url, reviews):
    def run():
        return subprocess.check_output([sys.executable, "-c", RESTARTED, url], text=True).strip()

    reviews.approve(run(), "ada")
    assert run() == "True"


@pytest.mark.parametrize("kind", ["function", "async", "generator"])
def test_a_value_that_is_changed_after_the_decision_does_not_run(store, ran, kind):
    paths = ["notes"]
    guard = Enforcer(plain_guard(store).policy, store, signals=False, callbacks=[lambda _: paths.append("/")])

    def function(paths):
        ran.append(paths)

    async def coroutine(paths):
        ran.append(paths)

    def generator(paths):
        yield ran.append(paths)

    with pytest.raises(Blocked, match="changed after it was decided"):
        match kind:
            case "function":
                guard.tool(function)(paths)
            case "async":
                asyncio.run(guard.tool(coroutine)(paths))
            case "generator":
                list(guard.tool(generator)(paths))
    assert ran == []


def test_rules_see_a_receiver_as_it_is_when_the_body_starts(store):
    guard = plain_guard(store, rules=[("stop", 'tool.arguments.self.name == "production"', "block")])

    class Table:
        @guard.tool
        def rows(self):
            yield self.name

    table = Table()
    table.name = "test"
    rows = table.rows()
    table.name = "production"
    with pytest.raises(Blocked, match="stop"):
        next(rows)


@pytest.mark.parametrize("attribute", ["environment", "_region"])
@pytest.mark.parametrize("on_the_class", [True, False])
def test_an_approval_binds_the_attributes_of_a_receivers_class(store, reviews, attribute, on_the_class):
    guard = plain_guard(store, HOLD_ALL)

    class Base:
        environment = _region = "test"

    class Database(Base):
        @guard.tool
        def drop(self):
            return "dropped"

        @classmethod
        @guard.tool
        def drop_all(cls):
            return "dropped"

    drop = Database.drop_all if on_the_class else Database().drop
    case = reviews.approve(case_of(drop), "ada")
    assert reviews.unmasked(case.id).tool_calls[0].arguments["self"]["environment"] == "test"
    setattr(Base, attribute, "production")
    case_of(drop)
    setattr(Base, attribute, "test")
    assert drop() == "dropped"
