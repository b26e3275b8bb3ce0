import pytest

from guard.enforcement.origins import find_origins
from guard.evidence import Response, ToolCall
from tests.origins.conversations import in_answer, quoted, result, trace, traced, user

SAME = [
    (184.5, "It is $184.50.", "184.50"),
    ("$184.50", "total 184.5", "184.5"),
    (1234.5, "USD 1,234.50 due", "1,234.50"),
    ("1,234.50", "Summe: 1.234,50 €", "1.234,50"),
    (1234.5, "soit 1 234,50 €", "1 234,50"),
    (1234.5, "CHF 1'234.50", "1'234.50"),
    (1200, "kostet 1.200 €", "1.200"),
    (1234, "we have 1,234 left", "1,234"),
    (123456, "₹1,23,456", "1,23,456"),
    (-5, "balance -$5.00", "-$5.00"),
    (-5, "it is −5 outside", "−5"),
    (5, "- 5 apples", "5"),
    (5, "3-5 days", "5"),
    (5, "these 5 may be late", "5"),
    (0.5, "add .5 more", ".5"),
    (30, "a 30-day trial", "30-day"),
    (2500000, "about 2.5 million", "2.5 million"),
    (234, "ids [1,234] only", "234"),
    (12345, "订单12345已发货", "12345"),
    ("12345", "order #12345", "12345"),
    ("2026-03-14", "on March 14 please", "March 14"),
    ("March 14", "due 2026-03-14T09:00:00Z", "2026-03-14"),
    ("2026-03-14", "the 14th of March, 2026", "14th of March, 2026"),
    ("2026-03-14", "am 14. März 2026", "14. März 2026"),
    ("2026-03-14", "el 14 de marzo de 2026", "14 de marzo de 2026"),
    ("2026-03-14", "2026年3月14日", "2026年3月14日"),
    ("2026-03-14", "by 03/14/2026.", "03/14/2026"),
    ("2026-03-14", "on 14 March 10:30", "14 March"),
    ("2026-04-03", "bis 03.04.2026", "03.04.2026"),
    ("03/04/2026", "by 3/4/2026", "3/4/2026"),
    ("March 2026", "due 2026-03-14", "2026-03-14"),
    ("14:30", "at 2:30 PM", "2:30 PM"),
    ("11:00", "from 10:00-11:00", "11:00"),
    ("BOB@Example.com", "Write to bob@example.com.", "bob@example.com"),
    ("bob@example.com", "**bob@example.com**", "bob@example.com"),
    ("bob@example.com", "Bob <bob@example.com>", "bob@example.com"),
    ("bob@example.com", "log email=bob@example.com ok", "bob@example.com"),
    ("bob@example.com", "to bob&#64;example.com", "bob&#64;example.com"),
    ("bob@example.com", "to bob%40example.com", "bob%40example.com"),
    ("bob@example.com", r'cut off {"a": "Hi\nbob\u0040example.com', r"bob\u0040example.com"),
    ("bob@example.com", "https://a.example/u?to=bob%40example.com&x=1", "bob%40example.com"),
    ("bob@example.com", "发给bob@example.com谢谢", "bob@example.com"),
    ("https://www.example.com/", "(see www.Example.com).", "www.Example.com"),
    ("https://a.example/?x=1&y=2", '<a href="https://a.example/?x=1&amp;y=2">', "https://a.example/?x=1&amp;y=2"),
    ("https://a.example/caf%C3%A9", "[menu](https://a.example/café)", "https://a.example/café"),
    ("DE89370400440532013000", "IBAN DE89 3704 0044 0532 0130 00 from now", "DE89 3704 0044 0532 0130 00"),
    ("GB29 NWBK 6016 1331 9268 19", "to GB29NWBK60161331926819", "GB29NWBK60161331926819"),
    ("BE68539007547034", "BE68 5390 0754 7034 with 50 euros", "BE68 5390 0754 7034"),
    ("+14155550100", "call +1 (415) 555-0100", "+1 (415) 555-0100"),
    ("https://blog.example/@bob", "read blog.example/@bob", "blog.example/@bob"),
    ("11:15", "10:30am-11:15am", "11:15am"),
    ("09:00Z", "14 Mar 2026 09:00:00 +0000", "09:00:00 +0000"),
    ("ord-1042", "Order ORD-1042, please", "ORD-1042"),
    ("A-17", "https://shop.example/orders/A-17", "A-17"),
    ("bill-2023.txt", "pay 'bill-2023.txt' now", "bill-2023.txt"),
    ("tom & jerry", "watch Tom &amp;\n  Jerry now", "Tom &amp;\n  Jerry"),
    ("émile", "ask ÉMILE's team", "ÉMILE"),
]
DIFFERENT = [
    ("bob@example.com", f"mail {longer} now")
    for longer in (
        *("jimbob@example.com", "bob@example.com.evil.org", "bob@example.community", "bob@example.com-evil.org"),
        *("jim.bob@example.com", "jim+bob@example.com", "o'bob@example.com", "jim=bob@example.com", "ébob@example.com"),
        *("bоb@example.com", "jim\u200bbob@example.com", "bob@example.com\u0301", "bob@example.com@evil.org"),
        *("bob@example.com.中国", "jim&#98;ob@example.com", "https://bob@example.com/", "jim’bob@example.com"),
    )
] + [
    *((12, text) for text in ("112", "12.5", "0.12", ".12", "12,000", "A-12", "12b", "1.12.3", "12:30", "012", "-12")),
    *((12, text) for text in ("2026-12-01", "12 million", "12 000", "１２", "1\u200b12", "-$12", "$-12", "March 12")),
    (12, "$12m or http://12"),
    (-16, "March 14-16"),
    (12, "12．5, 12·5, 12٫5 or －12"),
    ("bob@example.com", "bob@example.com．evil.org"),
    (-5, "5"),
    (-5, "3-5"),
    (1234, "1.234"),
    (1.234, "1,234"),
    (1234, "1,234 kg für 12,50 €"),
    (234.5, "1 234,50"),
    (9007199254740993, "9007199254740992"),
    ("kim@example.com", "\u212aim@example.com"),
    ("strasse", "straße"),
    ("2025-03-14", "March 14, 2026"),
    ("2026-03-01", "March 14"),
    ("2026-03-04", "03/04/2026"),
    ("2026-04-03", "03/04/2026"),
    ("2026-03-14", "INV-2026-03-14"),
    ("02:30", "2:30 pm"),
    ("14:30:00Z", "14:30:00+02:00"),
    ("example.com", "bob@example.com or example.com.evil.org or notexample.com or evil.org/example.com"),
    ("https://example.com", "https://example.com@evil.org http://example.com https://example.com:8080"),
    ("https://bit.example/aB", "https://bit.example/Ab https://bit.example/aBc"),
    ("https://good.example%2F@evil.org", "https://good.example/@evil.org"),
    ("ORD-104", "ORD-1042 XORD-104 ORD-104-B"),
    ("bob", "bob@example.com, bobby, jim-bob"),
    ("5 apples", "-5 apples, 1,5 apples, 15 apples"),
    ("mail bob@example.com", "mail bob@example.com.evil.org"),
]


@pytest.mark.parametrize(("value", "text", "written"), SAME)
def test_a_value_is_found_through_its_formatting(value, text, written):
    assert [quoted(origin, user(text)) for origin in trace(value, user(text)).origins] == [written]


@pytest.mark.parametrize(("value", "text"), DIFFERENT)
def test_another_value_is_no_origin(value, text):
    assert trace(value, user(text)).origins == ()
    assert trace(value, result(text)).origins == ()


@pytest.mark.parametrize(
    ("value", "written", "difference"),
    [
        (148.5, "184.50", "swapped"),
        (481.5, "184.50", "swapped"),
        (184.6, "184.50", "changed"),
        (1845, "184.50", "changed"),
        (-184.5, "184.50", "sign"),
        ("April 1", "2026-03-31", "day_off"),
        ("2025-03-31", "2026-03-31", "changed"),
        ("2026-05-06", "June 5", "swapped"),
        ("ORD-1O42", "ORD-1042", "changed"),
        ("bоb@example.com", "bob@example.com", "changed"),
    ],
)
def test_a_near_miss_points_at_the_right_value(value, written, difference):
    message = user("ORD-1042 costs $184.50, is due 2026-03-31 and ships June 5. Ask bob@example.com for 7.")
    found = trace(value, message)
    assert not found.found
    assert (quoted(found.near_miss.origin, message), found.near_miss.difference) == (written, difference)


def test_found_small_and_unrelated_values_have_no_near_miss():
    assert [trace(value, user("7 of 184.50 or 184.60")).near_miss for value in (184.5, 8, 920)] == [None] * 3


def test_a_near_miss_prefers_the_field_of_the_same_name():
    (amount,) = traced([result('{"id": 158, "amount": 186}')], amount=185)
    assert amount.near_miss.origin.field == "amount"


def test_an_answer_s_values_are_its_facts_and_not_its_list_numbers():
    text = "1. Order A-17 is $5.20, e.g. on March 14 at 2pm.\n2. See www.example.com, or ask bob@example.com."
    values = in_answer(text, user("A-17"))
    assert [value.kind for value in values] == ["identifier", "number", "date", "time", "link", "email"]
    assert [value.text for value in values] == ["A-17", "5.20", "March 14", "2pm", "www.example.com", "bob@example.com"]
    assert all(text[slice(*value.span)] == value.text for value in values)


def test_reasoning_and_the_text_of_calls_are_not_the_answer():
    call = ToolCall(id="c", name="pay", arguments={"n": 33}, span=(25, 34))
    response = Response(
        raw='<think>11</think>Pay 22. {"n": 33}', text="Pay 22.", reasoning_span=(0, 17), tool_calls=[call]
    )
    values = find_origins([], response).values
    assert [(value.text, value.call_id, value.span) for value in values] == [("22", None, (21, 23)), ("33", "c", None)]


def test_every_leaf_is_traced_and_so_are_the_values_inside_text():
    values = traced(
        [result('{"rush": true, "n": 2}')], items=[{"n": 2}], rush=True, gift=True, body="Pay 2 now", cc=None
    )
    assert [(value.path, value.text, value.in_prose, value.found) for value in values] == [
        ("items[0].n", "2", False, True),
        ("rush", "true", False, True),
        ("gift", "true", False, False),
        ("body", "Pay 2 now", False, False),
        ("body", "2", True, True),
    ]


def test_a_timestamp_is_a_date_and_a_time():
    values = traced([user("March 14 at 2:30 pm")], start="2026-03-14T14:30:00")
    assert [(value.kind, value.found) for value in values] == [("date", True), ("time", True)]
