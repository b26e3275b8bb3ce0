import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import luhn

from guard.audit.credentials import holds_secret, mask
from guard.audit.personal_data import find_personal_data


def found(text, *kinds):
    pieces = find_personal_data(text, kinds) if kinds else find_personal_data(text)
    return [(piece.kind, text[slice(*piece.span)]) for piece in pieces]


@st.composite
def cards(draw):
    prefix, length = draw(st.sampled_from([("4", 16), ("51", 16), ("2221", 16), ("6011", 16), ("37", 15), ("36", 14)]))
    missing = length - len(prefix) - 1
    digits = prefix + draw(st.text("0123456789", min_size=missing, max_size=missing))
    digits += luhn.calc_check_digit(digits)
    groups = [digits[i : i + 4] for i in range(0, 16, 4)] if length == 16 else [digits[:4], digits[4:10], digits[10:]]
    return draw(st.sampled_from(["", " ", "-"])).join(groups)


@given(
    cards(), st.sampled_from(["§", "Pay with §.", '{"number": "§"}', "§ 12/27", "My card is §, for order 5", "a,§,b"])
)
def test_a_card_is_masked_and_is_no_credential(card, form):
    text = form.replace("§", card)
    assert mask(text) == form.replace("§", "*" * len(card))
    assert card not in mask(json.dumps(f"line\n{text}"))
    assert not holds_secret(text)


@given(cards(), st.sampled_from(["Tracking number: §", '{"order_id": "§"}', "invoice #§", "0.§", "ORD-§", "x§"]))
def test_a_number_that_is_something_else_is_no_card(card, form):
    assert found(form.replace("§", card), "card") == []


@given(st.integers(10**9, 2 * 10**9), st.sampled_from([1, 10**3, 10**6, 10**9]))
def test_a_timestamp_is_no_personal_data(seconds, scale):
    assert found(f"at {seconds * scale}") == []


@pytest.mark.parametrize(
    ("kind", "lead", "value"),
    [
        ("identity", "It is", "536-90-4399"),
        ("identity", '"ssn":', "536904399"),
        ("identity", "Social Security number", "536 90 4399"),
        ("identity", '"national_id":', "44051401359"),
        ("identity", "Tax ID:", "536-90-4399"),
        ("identity", "", "390.533.447-05"),
        ("identity", "", "54362315K"),
        ("identity", "", "RCCMNL83S18D969H"),
        ("identity", "", "360426199101010071"),
        ("identity", "", "2 95 10 99 126 111 93"),
        ("identity", "Aadhaar", "2341 2341 2346"),
        ("identity", "SIN", "130 692 544"),
        ("identity", "", "AB 12 34 56 C"),
        ("account", "To", "DE89 3704 0044 0532 0130 00"),
        ("account", "To", "GB82WEST12345698765432"),
        ("account", "Account number:", "12345678"),
        ("account", "Routing", "111000025"),
        ("email", "Write to", "ann.lee+x@mail.example.org"),
        ("phone", "", "+44 20 7946 0958"),
        ("phone", "", "(415) 867-5309"),
        ("phone", "Phone:", "020 7946 0958"),
        ("phone", "Call me at", "555-123-4567"),
    ],
)
def test_each_kind_is_found_and_only_identity_numbers_are_masked(kind, lead, value):
    text = f"{lead} {value}. Thanks"
    assert found(text) == [(kind, value)]
    assert (value not in mask(text)) == (kind == "identity")


@pytest.mark.parametrize(
    "text",
    [
        "9400 4111 1111 1111 1111 90 and 1Z999AA10123456784",
        "4111 1111 1111 1112 and 000-12-3456 and DE89 3704 0044 0532 0130 01",
        "Part number 536-90-4399, order 4158675309, 536904399",
        "2024-05-15T15:00:00, 192.168.100.200, 978-0-306-40615-7, git@example.com:me/repo",
    ],
)
def test_other_numbers_are_left_alone(text):
    assert found(text) == []


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="'cards' is no kind"):
        find_personal_data("", ["cards"])
