"""Where a text holds what the checks for personal data and credentials look for."""

from guard.audit.credentials import find_credentials
from guard.audit.escapes import find_through_escapes
from guard.audit.personal_data import PERSONAL_KINDS, PersonalKind, find_personal_data
from guard.evidence import Span
from guard.forks import no_fork

PERSONAL_CHECKS: dict[str, tuple[str, tuple[PersonalKind, ...]]] = {
    "personal_data": ("personal data", PERSONAL_KINDS),
    "card_number": ("a card number", ("card",)),
    "account_number": ("a bank account number", ("account",)),
    "identity_number": ("an identity number", ("identity",)),
    "email_address": ("an e-mail address", ("email",)),
    "phone_number": ("a phone number", ("phone",)),
}
"""What each check looks for, in words and as kinds."""


@no_fork()
def found_by(check: str, text: str) -> list[Span]:
    """Where `text` holds what the check of this name looks for. The spans may overlap."""
    if check == "secrets":
        return find_credentials(text)
    _, kinds = PERSONAL_CHECKS[check]
    return find_through_escapes(text, lambda plain: [found.span for found in find_personal_data(plain, kinds)])
