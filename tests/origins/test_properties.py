import gc
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
import yaml
from babel.dates import format_date
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from guard.enforcement.origins import find_origins, index, tool_results
from guard.enforcement.origins.dates import LANGUAGES
from guard.evidence import Origins, Response
from tests.origins.conversations import calling, in_answer, quoted, result, trace, traced, user

PIECES = [
    *"0129aZé.,-+:/@%&#;_'\"\\[]{}()<>*=|! \n\0中",
    "March ",
    "http://",
    "&amp;",
    "%40",
    "\\u00e9",
    "a: ",
    ".com",
    "T",
]
NOISE = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
WORDS = st.text("abcXYZ019é😀 '\"\n.,:@#-", max_size=30)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
CENTS = st.integers(-(10**10), 10**10)
DAYS = st.dates(date(1900, 1, 1), date(2100, 1, 1))


@given(DATA, st.sampled_from([json.dumps, repr]))
def test_json_and_reprs_are_read_as_they_were_written(data, write):
    assert tool_results([result(write([data]))])[0].data == [data]


@given(DATA, st.sampled_from([json.dumps, repr, yaml.safe_dump]))
def test_whatever_is_copied_from_a_result_is_found(data, write):
    values = traced([result(write({"value": data}))], value=data)
    assert [value.text for value in values if not value.found and value.kind != "boolean"] == []


@given(CENTS, CENTS, st.sampled_from(["en", "de", "fr", "de_CH", "en_IN", "sv"]))
def test_an_amount_matches_itself_in_any_locale_and_no_other(cents, other, locale):
    message = user(f"Pay {format_decimal(cents / 100, '#,##0.00', locale=locale)} now")
    assert trace(cents / 100, message).found
    assert trace(other / 100, message).found == (other == cents)


@given(DAYS, DAYS, st.sampled_from(LANGUAGES))
def test_a_date_matches_itself_in_any_language_and_no_other(day, other, language):
    message = user(format_date(day, "long", language))
    assert trace(day.isoformat(), message).found
    assert trace(other.isoformat(), message).found == (other == day)


@given(st.sampled_from(["bob@example.com", "ORD-1042", "1042", "example.com"]), st.text("ab1éо\u200b", min_size=1))
def test_a_value_is_not_in_a_longer_one(value, extra):
    longer = [extra + value, value + extra, f"{extra}.{value}", f"{value}.{extra}", f"{extra}-{value}"]
    assert not trace(value, user(" | ".join(longer))).found


@given(NOISE, NOISE)
def test_any_text_gives_a_valid_record_and_is_its_own_origin(text, other):
    messages = [user(text), result(other), result(json.dumps([text, other]))]
    origins = find_origins(messages, calling(a=text, b=other))
    assert Origins.model_validate_json(origins.model_dump_json()) == origins
    assert all(quoted(origin, *messages) for value in origins.values for origin in value.origins)
    assert all(value.from_user for value in in_answer(text, *messages))


@pytest.mark.parametrize(
    "content",
    [
        "[" * 5000 + " 77 " + "]" * 5000,
        "- " * 5000 + "77",
        "a: &a [77, *a]",
        "a0: &a0 [77]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 30}]\n" for n in range(20)),
        "a: 77 \ud800",
        "[" + "9" * 5000 + ", 77]",
    ],
    ids=["deep JSON", "deep YAML", "alias loop", "alias bomb", "surrogate", "long number"],
)
def test_data_past_the_limits_is_still_searched_as_text(content):
    assert tool_results([result(content)])[0].format == "text"
    assert trace(77, result(content)).from_tools == ("lookup",)


@pytest.mark.parametrize(
    ("messages", "response", "reason"),
    [
        (None, calling(n=1), "not known"),
        ([user("a" * 4_000_001)], calling(n=1), "4,000,000 characters"),
        ([], Response(text="a" * 1_000_001), "1,000,000 characters"),
        ([result("1," * 150_001)], calling(n=1), "300,000 numbers"),
        ([user("." * 200_000)] * 2, calling(n=1), "300,000 numbers"),
        ([], Response(text="1," * 150_001), "300,000 numbers"),
        ([], calling(n=list(range(10_001))), "10,000 values"),
        ([user("a" * 50_000)], calling(n=["a" * n for n in range(1000, 1005)]), "too many values"),
    ],
)
def test_past_a_limit_origins_are_unavailable_and_not_partial(messages, response, reason):
    origins = find_origins(messages, response)
    assert (origins.status, origins.values) == ("unavailable", ())
    assert reason in origins.reason


def test_a_turn_indexes_only_its_new_messages(monkeypatch):
    history = [result(f'{{"turn": {n}}}') for n in range(30)]
    trace(3, *history)
    read = []
    monkeypatch.setattr(index, "scan", lambda text: read.append(text) or [])
    trace(3, *history, user("a message that only this test sends"))
    assert read == ["a message that only this test sends"]


@pytest.mark.parametrize(
    "content",
    [json.dumps(list(range(2000))), json.dumps([{}] * 2000), "word 😀 " * 2000, "a:\n" + "- b:\n" * 2000],
    ids=["numbers", "empty objects", "prose", "empty fields"],
)
def test_the_cache_counts_no_fewer_bytes_than_an_index_holds(content):
    index.MessageIndex(content, True, ())
    tracemalloc.start()
    built = index.MessageIndex(content, True, ())
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held <= built.size


def test_threads_get_what_one_thread_gets():
    def run(n):
        return trace(1000 + n % 7, *(result(f"id: {1000 + k}") for k in range(n % 10)))

    alone = [run(n) for n in range(100)]
    index.index_of.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(100))) == alone
