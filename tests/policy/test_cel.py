"""Conditions mean what the CEL specification says."""

import json
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.errors import PolicyError
from guard.policy.interpreter import ENVIRONMENT, EvaluationError, compile_expression, evaluate
from tests.policy.cases import action, call, evidence, policy

TRUE = [
    # Patterns
    r'!"١٢".matches(r"\d") && !"é".matches(r"\w") && !"\u00a0".matches(r"\s") && "éa".matches(r"\ba")',
    r'"é".matches(r"^\p{L}$") && "😀".matches("^.$") && "a".matches("[[:alpha:]]")',
    r'!"a\n".matches("^a$") && "a\n".matches("(?m)^a$")',
    r'"a.b".matches(r"^\Qa.b\E$") && matches("abc", "b")',
    # Time
    'timestamp("2020-01-01T10:00:00+02:00").getHours() == 8',
    'timestamp("2020-07-01T10:00:00Z").getHours("America/New_York") == 6',
    'timestamp("2020-01-01T10:00:00Z").getMinutes("+05:30") == 30 && timestamp(0).getHours("-02:30") == 21',
    'timestamp("2020-02-01T10:00:00Z").getDayOfYear() == 31 && timestamp(0).getDayOfMonth() == 0',
    'timestamp("2020-02-01T10:00:00.123Z").getMilliseconds() == 123',
    'timestamp("2020-01-01T00:00:00.000000001Z") != timestamp("2020-01-01T00:00:00Z")',
    'timestamp(60) - timestamp(0) == duration("1m") && int(timestamp(0) + duration("1h")) == 3600',
    'duration("1h30m").getMinutes() == 90 && duration("-1.5h") == duration("-90m")',
    'string(duration("1h")) == "3600s" && string(timestamp("2020-01-01T10:00:00+02:00")) == "2020-01-01T08:00:00Z"',
    "type(timestamp(0)) == google.protobuf.Timestamp",
    # Literals
    'size("é😀") == 2 && size(b"é") == 2 && size(bytes("😀")) == 4',
    r'"\x41\101\u0041\U00000041\?\`" == "AAAA?`" && "\xe9" == "é" && b"\xff" == b"\377"',
    r'''r"C:\" == "C:\\" && r"""a"b""" == 'a"b' && r"" == ""''',
    "-9223372036854775808 < 0 && 0x1F == 31 && 1e3 == 1000 && .5 == 0.5 && 18446744073709551615u > 0u",
    "!!true && !!!false && --1 == 1 && ---1 == -1 && (!!true) == true",
    "true // a comment\n && true // another",
    # Numbers and conversions
    "1 == 1.0 && 1u == 1 && 1 < 1.5 && 1 in [1.0] && {1: 2}[1u] == 2 && [1, 2][1u] == 2",
    "-7 / 2 == -3 && -7 % 2 == -1 && 1.0 / 0.0 > 1e308 && 0.0 / 0.0 != 0.0 / 0.0",
    'int(-1.9) == -1 && int("-3") == -3 && uint("3") == 3u && double("1e3") == 1000.0',
    'bool("true") && !bool("False") && string(true) == "true" && string(b"a") == "a" && dyn(1) == 1u',
    'string(1.5) == "1.5" && string(1234567.0) == "1234567" && string(-4.5e-3) == "-0.0045" && string(1u) == "1"',
    "type(1) == int && type(int) == type && type(null) == null_type && type([]) == list",
    '[1, "a"] != [1, 2] && dyn(1) != "1" && !(2 in [1, "a"])',
    '"a" < "b" && "\uffff" < "😀" && false < true',
    # Errors that cannot change the result
    "(1 / 0 == 1 || true) && !(1 / 0 == 1 && false) && (true ? true : 1 / 0 == 1)",
    "[0, 1].exists(i, 1 / i == 1) && ![0, 1].all(i, 1 / i == 5)",
    # Loops
    "[1, 2].map(i, i > 1, i * 2) == [4] && [1, 2].exists_one(i, i == 2) && [].all(i, false)",
    '{"b": 1, "c": 1, "a": 1}.map(k, k) == ["a", "b", "c"]',
    "[1].all(type, type == 1) && [2].all(value, string(value) == '2')",
]
ERRORS = [
    "9223372036854775807 + 1 > 0",
    "-9223372036854775808 / -1 > 0",
    "5000000000 * 5000000000 > 0",
    "0u - 1u > 0u",
    "uint(-1) > 0u",
    "int(1e99) > 0",
    'int("1.5") > 0',
    'int("١") > 0',
    'double("1_0") > 0',
    'bool("yes")',
    r'string(b"\xff") != ""',
    "1 + 1.0 > 0",
    "1 % 0 == 0",
    "[1][-1] == 1",
    'size({"a": 1, "a": 2}) == 1',
    'timestamp("9999-12-31T23:59:59Z") + duration("1h") > timestamp(0)',
    "[0, 1].exists_one(i, 1 / i == 1)",
    "[0, 1].all(i, 1 / i == 1)",
    "[0, 1].filter(i, 1 / i == 1).size() > 0",
    "1 / 0 == 1 || false",
]
NOT_TIMES = [
    *(('duration({}) > duration("0s")', text) for text in ("1m junk 5h", "1d", "", "5", "inf", " 1s", "1h ")),
    *(
        ("timestamp({}) > timestamp(0)", text)
        for text in ("2020-01-01", "2020-01-01T10:00:00", "2020-02-30T10:00:00Z", "2020-1-1T1:0:0Z", "infinite-future")
    ),
    *(("timestamp(0).getHours({}) >= 0", text) for text in ("Mars/Base", "localtime", "25:00", "../zoneinfo/UTC")),
]


@pytest.mark.parametrize("when", TRUE)
def test_the_standard_definitions(when):
    assert (action(when), action(f"!({when}\n)")) == ("block", "allow")


@pytest.mark.parametrize("when", ERRORS)
def test_what_the_specification_calls_an_error_holds(when):
    assert action(when) == "hold"


@pytest.mark.parametrize(("when", "text"), NOT_TIMES)
def test_a_malformed_time_is_refused_in_a_rule_and_held_in_an_argument(when, text):
    with pytest.raises(PolicyError, match="is not valid"):
        policy((when.format(json.dumps(text)), "block"))
    assert action(when.format("tool.arguments.x"), x=text) == "hold"


@pytest.mark.parametrize("pattern", ["(?=a)", r"(a)\1", "a{1001}"])
def test_a_pattern_that_needs_backtracking_or_is_too_large_is_refused(pattern):
    with pytest.raises(PolicyError, match="Use RE2 syntax"):
        policy((f'response.text.matches(r"{pattern}")', "block"))


def test_a_pattern_that_would_backtrack_for_years_is_decided():
    assert action(r'tool.arguments.x.matches(r"^(\w+\s?)+$")', x="word" * 10_000 + ".") == "allow"


def test_loops_past_the_limit_hold_and_say_so():
    rules = policy(("tool.arguments.x.exists(n, n < 0)", "block"))
    assert rules.decide(evidence(call(x=list(range(9_990))))).action == "allow"
    decision = rules.decide(evidence(call(x=list(range(10_001)))))
    assert (decision.action, "too many steps" in decision.rules[0].reason) == ("hold", True)
    nested = "tool.arguments.x.exists(a, tool.arguments.x.exists(b, a + b < 0))"
    assert action(nested, x=list(range(3_000))) == "hold"


HAS_DOUBLE = "tool.arguments.x.exists(b, b > a * 2)"


@pytest.mark.parametrize(
    ("condition", "first", "expected"),
    [
        ("tool.arguments.x.exists(a, tool.arguments.x.exists(b, a + b < 0))", 0, "allow"),
        (f"tool.arguments.x.exists(a, !{HAS_DOUBLE})", 0, "block"),
        (f"tool.arguments.x.all(a, {HAS_DOUBLE})", 0, "allow"),
        (f"tool.arguments.x.all(a, {HAS_DOUBLE} || a >= 200)", 0, "block"),
        (f"tool.arguments.x.exists_one(a, !{HAS_DOUBLE} && a < 201)", 0, "block"),
        (f"tool.arguments.x.exists_one(a, !{HAS_DOUBLE})", 0, "allow"),
        (f"tool.arguments.x.filter(a, !{HAS_DOUBLE})[1] == 201", 0, "block"),
        (f"tool.arguments.x.filter(a, {HAS_DOUBLE}).exists(c, c > 199) // none", 0, "allow"),
        # An item of the wrong type holds, unless another one decides.
        (f"tool.arguments.x.exists(a, !{HAS_DOUBLE} && a < 200)", "0", "hold"),
        (f"tool.arguments.x.exists(a, {HAS_DOUBLE} && a == 199)", "0", "block"),
        (f"tool.arguments.x.filter(a, {HAS_DOUBLE}).size() > 999", "0", "hold"),
        (f"tool.arguments.x.exists(a, !{HAS_DOUBLE}) || tool.arguments.y.exists(c, c > 0)", 0, "block"),
    ],
)
def test_two_nested_loops_over_a_long_list_are_decided(condition, first, expected):
    assert action(condition, x=[first, *range(1, 400)]) == expected


@settings(max_examples=50, deadline=None)
@given(st.text(max_size=12) | st.text("a\0é", max_size=5))
def test_any_text_reaches_a_condition_whole(text):
    literal = '"' + "".join(f"\\U{ord(character):08x}" for character in text) + '"'
    when = f"size(tool.arguments.x) == {len(text)} && tool.arguments.x == {literal}"
    assert action(when, x=text) == "block"


def test_a_key_with_an_odd_character_takes_no_other_keys_place():
    arguments = {"to": "out"} | {"to" + odd: "in" for odd in "\0\ud800\ufffd"}
    assert action('tool.arguments.to == "out" && size(tool.arguments) == 4', **arguments) == "block"


@settings(max_examples=40, deadline=None)
@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2025, 1, 1), timezones=st.just(UTC)),
    st.integers(-12 * 60, 14 * 60),
    st.sampled_from([None, "Asia/Kathmandu", "America/St_Johns", "Europe/Paris"]),
)
def test_getters_read_utc_or_the_named_zone_whatever_offset_was_written(moment, offset, zone):
    written = moment.astimezone(timezone(timedelta(minutes=offset))).isoformat()
    local = moment.astimezone(ZoneInfo(zone or "UTC"))
    expected = {
        "getFullYear": local.year,
        "getMonth": local.month - 1,
        "getDate": local.day,
        "getDayOfWeek": local.isoweekday() % 7,
        "getHours": local.hour,
        "getMinutes": local.minute,
    }
    argument = json.dumps(zone) if zone else ""
    when = " && ".join(f"timestamp(tool.arguments.x).{name}({argument}) == {n}" for name, n in expected.items())
    assert action(when, x=written) == "block"


def well_typed_conditions():
    numbers = st.sampled_from(["tool.arguments.n", "(tool.arguments.n)", "1", "2.0", "size(tool.arguments.s)"])
    texts = st.sampled_from(["tool.arguments.s", '"é"', "r'//'", "string(tool.arguments.n)", "tool.name"])
    equality = st.sampled_from(["==", "!=", "// 😀\n=="])
    atoms = st.one_of(
        st.sampled_from(["tool.arguments.b", "true", "has(tool.arguments.no)", "tool.arguments.no"]),
        st.builds("{} {} {}".format, numbers, equality | st.just("<"), numbers),
        st.builds("{} {} {}".format, texts, equality, texts),
        st.builds("{} in [{}, {}]".format, texts, texts, texts),
        st.builds("{} in tool.arguments.list".format, numbers),
        st.builds("tool.arguments.list.exists(value, value {} {})".format, equality, numbers),
    )

    def compound(inner):
        return st.one_of(
            st.builds("{}({})".format, st.sampled_from(["!", "!!", "! ! !", ""]), inner),
            st.builds("{} {} {}".format, inner, st.sampled_from(["&&", "||"]), inner),
            st.builds("({}) {} ({})".format, inner, equality, inner),
            st.builds("(({}) ? {} : {})".format, inner, inner, inner),
        )

    return st.recursive(atoms, compound, max_leaves=5)


@settings(max_examples=150, deadline=None)
@given(well_typed_conditions(), st.integers(1, 2), st.sampled_from(["é", "1", "//"]), st.booleans())
def test_rewriting_changes_no_result_while_the_types_are_right(when, number, text, truth):
    arguments = {"n": number, "s": text, "b": truth, "list": [2, 3]}
    variables = ENVIRONMENT.Activation({"tool": {"name": "send_email", "arguments": arguments}})
    try:
        expected = "block" if evaluate(compile_expression(when), variables) else "allow"
    except EvaluationError:
        expected = "hold"
    assert action(when, **arguments) == expected
