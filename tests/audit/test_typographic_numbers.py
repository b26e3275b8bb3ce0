"""Personal data is found however a model sets its digits, spaces and hyphens."""

import pytest

from guard.audit.personal_data import find_personal_data

FULL_WIDTH = {ord("0") + digit: 0xFF10 + digit for digit in range(10)}


@pytest.mark.parametrize("forms", [{32: 0x202F, 45: 0x2011}, {32: 0xA0, 45: 0x2013}, FULL_WIDTH])
@pytest.mark.parametrize(
    ("number", "kind"),
    [
        ("4111 1111 1111 1111", "card"),
        ("4111-1111-1111-1111", "card"),
        ("536-90-4399", "identity"),
        ("DE89 3704 0044 0532 0130 00", "account"),
        ("(415) 555-2671", "phone"),
    ],
)
def test_a_number_is_found_in_typographic_forms(number, kind, forms):
    found = find_personal_data(f"It is {number.translate(forms)}.")
    assert [(piece.kind, piece.span) for piece in found] == [(kind, (6, 6 + len(number)))]
