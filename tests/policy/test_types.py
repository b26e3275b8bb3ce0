"""A hold or block rule that meets a value of the wrong type gives hold."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.evidence import Message
from tests.policy.cases import action, call, evidence, policy


@pytest.mark.parametrize(
    ("when", "matching", "passing", "mistyped"),
    [
        ("X == true", [True], [False], [1, 0, "true", None, [True]]),
        ("!!X == true", [True], [False], [1, "true"]),
        ("X", [True], [False], [1, "true"]),
        ("1001 == X", [1001, 1001.0], [7, 0.5, 2**63, 10**30], ["1001", True]),
        ("X != 1", [2], [1, 1.0], ["1", True]),
        ("X > 500", [501, 10**30, 10**400], [500.0, -(10**400)], ["501", True, None]),
        ('X == "production"', ["production"], ["test"], [["production"], {"name": "production"}, None]),
        ("X in [22]", [22, 22.0], [80], ["22", [22], None]),
        ("!(X in [80, 443])", [22], [80], ["22"]),
        ('X in {"a": 1}', ["a"], ["b"], [1, ["a"]]),
        ("22 in X", [[22], ["a", 22]], [[], [80]], [["22"], [80, [22]], {"22": 1}, "22", 22]),
        ('"prod" in [X, "test"]', ["prod"], ["dev"], [["prod"]]),
        ("X == [1, 2]", [[1, 2.0]], [[1], [1, 3], ["1", 3]], [["1", 2], [True, 2], "[1, 2]"]),
        ('X == {"a": [true]}', [{"a": [True]}], [{"b": [True]}, {"a": [False]}], [{"a": [1]}, {"a": True}]),
        ("X.a.b == 1", [{"a": {"b": 1}}], [{"a": {"b": 2}}], [{"a": {"b": "1"}}, {"a": "b"}]),
        ("has(X.a)", [{"a": None}], [{}], ['{"a": 1}', ["a"]]),
        ("X.exists(n, n == 22)", [[22], ["a", 22]], [[80]], [[80, "22"], "22"]),
        ("X.filter(n, n == 22).size() > 0", [[22]], [[80]], [["22"]]),
        ("X.map(n, n.id)[0] == 1", [[{"id": 1}]], [[{"id": 2}]], [[{"id": "1"}]]),
        ("[22].exists(n, n == X)", [22], [80], ["22"]),
        ("(true ? X : 0) == 1", [1], [2], ["1"]),
        ("dyn(X) == 1", [1], [2], ["1"]),
        ("X + X == [1, 1]", [[1]], [[2]], [["1"], 1]),
        ("[X] + [2] == [1, 2]", [1], [2], ["1"]),
        ("{'a': X}.a == 1", [1], [2], ["1"]),
        ("X == tool.name", ["send_email"], ["other"], [["send_email"]]),
        ("X == timestamp(0)", [], [], ["1970-01-01T00:00:00Z"]),
        # What the rule itself says about types stays natural.
        ("X == null", [None], [1, "", []], []),
        ('X != null && X == "a"', ["a"], [None, "b"], [1]),
        ('X in [null, "a"]', [None, "a"], ["b"], [1]),
        ("null in X", [[1, None]], [[1]], [1]),
        ("type(X) == int && X == 1", [1], [2, "1"], []),
        ('type(X) == string ? X == "1" : X == 1', [1, "1"], [2, "2"], [True]),
        ("type(X) in [int, double]", [1, 0.5], ["1", None], []),
        ('X in [22, "22"]', [22, "22"], [80, "80"], [True, [22]]),
        ('X == true || "true" == X || X == 1', [True, "true", 1], [False, "no", 0], [[True], None]),
        ('X != 1 && X != "1"', [2, "2"], [1, "1"], [True]),
        ('(true && X == 1) || (false && X == "a")', [1], [2], ["1"]),
        ('string(X) == "1001"', [1001, 1001.0, "1001"], [True], [[1001]]),
    ],
)
def test_a_value_matches_passes_or_is_held_for_its_type(when, matching, passing, mistyped):
    rules = policy((when.replace("X", "tool.arguments.x"), "block"))
    for expected, values in (("block", matching), ("allow", passing), ("hold", mistyped)):
        assert [rules.decide(evidence(call(x=value))).action for value in values] == [expected] * len(values)


def test_the_reason_names_the_types_and_not_the_value():
    decision = policy(("tool.arguments.account == 1001", "block")).decide(evidence(call(account="private")))
    assert decision.rules[0].reason == "The rule could not be evaluated: a string was compared with a number."


def test_the_reason_does_not_blame_a_field_that_has_guards():
    rules = policy(("(has(tool.arguments.a) && tool.arguments.a > 1) || tool.arguments.b > 1", "block"))
    assert "tool.arguments.b has no value" in rules.decide(evidence(call())).rules[0].reason


SCALARS = st.booleans() | st.integers(-3, 3) | st.sampled_from([0.5, "", "1", "true", "a"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner), max_leaves=4
)
PLACES = [
    "tool.arguments.x",
    'tool.arguments["x"]',
    "request.metadata.x",
    "request.messages[0].tool_calls[0].arguments.x",
    "response.tool_calls.map(c, c.arguments.x)[0]",
]
TESTS = ["{0} == {1}", "!({1} != {0})", "{0} in [{1}]", "{1} in [{0}]", "[{0}].exists(v, v == {1})", "[{0}] == [{1}]"]


@st.composite
def disguised(draw, value):
    """The same to a lenient tool, but with another type at one place."""
    if isinstance(value, list | dict) and value and draw(st.booleans()):
        key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        copy = value.copy()
        copy[key] = draw(disguised(value[key]))
        return copy
    others = [None, json.dumps(value), [value], {"value": value}, int(value) if isinstance(value, bool) else True]
    return draw(st.sampled_from([other for other in others if type(other) is not type(value)]))


@settings(max_examples=150, deadline=None)
@given(VALUES, st.sampled_from(PLACES), st.sampled_from(TESTS), st.data())
def test_no_change_of_type_gets_a_value_past_a_rule(value, place, test, data):
    rules = policy((test.format(place, json.dumps(value)), "block"))

    def decided(given):
        earlier = [Message(role="assistant", tool_calls=[call(x=given)])]
        return rules.decide(evidence(call(x=given), messages=earlier, metadata={"x": given})).action

    assert (decided(value), decided(data.draw(disguised(value)))) == ("block", "hold")


@settings(max_examples=50, deadline=None)
@given(st.sampled_from([st.integers(-2, 2) | st.just(1.0), st.booleans(), st.text("ab", max_size=2)]), st.data())
def test_values_of_the_right_type_are_never_held(kind, data):
    value, choices = data.draw(kind), data.draw(st.lists(kind, max_size=3))
    expected = "block" if value in choices else "allow"
    assert action(f"tool.arguments.x in {json.dumps(choices)}", x=value) == expected
    assert action(f"{json.dumps(value)} in tool.arguments.x", x=choices) == expected
