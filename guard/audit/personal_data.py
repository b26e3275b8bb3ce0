"""Finding card, account and identity numbers, e-mail addresses and phone numbers.

A check digit alone is passed by one number in ten. So a number must also have its kind's shape, and the words before
it must not call it something else, such as an order or a tracking number.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Literal, NamedTuple, get_args

from guard.evidence import Span
from guard.forks import no_fork

PersonalKind = Literal["card", "account", "identity", "email", "phone"]
PERSONAL_KINDS: tuple[PersonalKind, ...] = get_args(PersonalKind)


class PersonalData(NamedTuple):
    """One piece of personal data in a text."""

    kind: PersonalKind
    span: Span


class _Scheme(NamedTuple):
    """One country's identity number."""

    validator: str
    """Its module in python-stdnum."""
    names: str
    """A pattern for what people call it."""
    shape: str = ""
    """A way of writing it that is telling enough without a name."""


_SCHEMES = (
    _Scheme("us.ssn", "ssn|social security", r"\d{3}-\d\d-\d{4}"),
    _Scheme("us.itin", "itin", r"9\d\d-\d\d-\d{4}"),
    _Scheme("ca.sin", "sin|social insurance"),
    _Scheme("mx.curp", "curp", r"[A-Z]{4}\d{6}[HM][A-Z]{5}[0-9A-Z]\d"),
    _Scheme("br.cpf", "cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
    _Scheme("cl.rut", "rut", r"\d\d?\.\d{3}\.\d{3}-[\dK]"),
    _Scheme("gb.nhs", "nhs"),
    _Scheme("ie.pps", "ppsn?"),
    _Scheme("es.dni", "dni|nif", r"\d{8}-?[A-Z]"),
    _Scheme("es.nie", "nie|nif", r"[XYZ]-?\d{7}-?[A-Z]"),
    _Scheme("it.codicefiscale", "codice fiscale", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"),
    _Scheme("fr.nir", "nir|insee|sécurité sociale|social security", r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d"),
    _Scheme("be.nn", "rijksregisternummer|niss", r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d"),
    _Scheme("nl.bsn", "bsn|burgerservicenummer"),
    _Scheme("de.idnr", "idnr|steuer id|identifikationsnummer"),
    _Scheme("ch.ssn", "ahv|avs", r"756\.\d{4}\.\d{4}\.\d\d"),
    _Scheme("pl.pesel", "pesel"),
    _Scheme("cz.rc", "rodné číslo"),
    _Scheme("ro.cnp", "cnp"),
    _Scheme("se.personnummer", "personnummer", r"\d{6}-\d{4}"),
    _Scheme("no.fodselsnummer", "fødselsnummer|personnummer"),
    _Scheme("dk.cpr", "cpr"),
    _Scheme("fi.hetu", "hetu|henkilötunnus", r"\d{6}[A-]\d{3}[\dA-Y]"),
    _Scheme("tr.tckimlik", "kimlik|tckn"),
    _Scheme("il.idnr", "teudat zehut"),
    _Scheme("za.idnr", "south african id"),
    _Scheme("in_.aadhaar", "aadhaa?r", r"[2-9]\d{3} \d{4} \d{4}"),
    _Scheme("in_.pan", "pan", r"[A-Z]{3}P[A-Z]\d{4}[A-Z]"),
    _Scheme("cn.ric", "resident id|身份证号?码?", r"\d{6}(?:19|20)\d{9}[\dX]"),
    _Scheme("kr.rrn", "rrn|resident registration", r"\d{6}-[1-4]\d{6}"),
    _Scheme("jp.in_", "my number card|マイナンバー"),
    _Scheme("au.tfn", "tfn|tax file"),
)
_SHAPES = re.compile("|".join(f"(?P<s{index}>{row.shape})$" for index, row in enumerate(_SCHEMES) if row.shape))
_ANY_SCHEME = (
    r"national (?:id|identity|identification|register)|identity|id (?:number|card)|tax(?:payer)? id|personal id"
)
_IDENTITY_NAME = re.compile(rf"\b(?:{_ANY_SCHEME}|{'|'.join(row.names for row in _SCHEMES)})\b")
# The British number has no check digit, and so no validator.
_NATIONAL_INSURANCE = re.compile(r"(?<![\w-])[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]\b")
_NATIONAL_INSURANCE_NAME = re.compile(r"\b(?:national insurance|nino|ni)\b")

# Models set numbers with typographic spaces and hyphens. One character stands for one, so spans stay true.
_PLAIN_FORMS = str.maketrans(
    "\u00a0\u2007\u2009\u202f\u3000\u2010\u2011\u2012\u2013\uff0d" + "".join(map(chr, range(0xFF10, 0xFF1A))),
    "     -----0123456789",
)
_DIGITS = re.compile(r"\d(?:[ .-]?\d){2}")
_START = r"(?<![A-Za-z0-9_])(?<![A-Za-z0-9][.-])"
_END = r"(?![A-Za-z0-9_]|[.-][0-9])"
_IDENTITY = re.compile(
    rf"{_START}(?:[A-Z]{{0,6}}-?[0-9][0-9A-Z.-]{{6,18}}[0-9A-Z]|(?<!\d )\d{{1,6}}(?: \d{{2,6}}){{1,6}}(?! \d\d)){_END}"
)
_CARD = re.compile(
    rf"""{_START}(?:\d{{12,19}}
    | \d{{4}}(?P<gap>[ .-])(?:\d{{6}}(?P=gap)\d{{4,5}} | \d{{4}}(?P=gap)\d{{4}}(?P=gap)\d{{1,4}}
    (?P<extra>(?P=gap)\d{{3}})?)){_END}""",
    re.VERBOSE,
)
# The ranges and lengths that the large networks issue: Visa, Mastercard, Mir, Discover, UnionPay, JCB, Amex, Diners.
_ISSUED_CARD = re.compile(
    r"(?:4\d|5[1-5]|2[2-7]|6[0245]|35)\d{14}|(?:4\d|62)\d{17}|3[47]\d{13}|3(?:0[0-5]|[68]\d)\d{11}"
)
_CARD_NAME = re.compile(r"(?<!gift )(?<!loyalty )\b(?:card|cc|pan|visa|mastercard|amex|maestro|credit|debit)\b")
_OTHER_NAME = re.compile(
    r"\b(?:order|tracking|track|shipment|parcel|invoice|ticket|booking|reservation|confirmation|reference|ref|serial"
    r"|transaction|sku|part|item|product|isbn|ean|upc|imei|timestamp|time|ts|seed|id|ids|fedex|ups|usps|dhl)s?"
    r"(?: (?:number|no|nr|code|is|was))*$"
)
_IBAN = re.compile(r"\b[A-Za-z]{2}\d\d(?:[A-Za-z0-9]{11,30}|(?:[ -][A-Z0-9]{4}){2,7}(?:[ -][A-Z0-9]{1,3})?)\b")
_ACCOUNT = re.compile(rf"{_START}\d(?:[ -]?\d){{5,21}}{_END}")
_ACCOUNT_NAME = re.compile(r"\b(?:bank account|(?:account|acct) (?:number|no)|sort code|clabe)(?: number| is)*$")
_ROUTING_NAME = re.compile(r"\b(?:routing|aba)\b")
_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}+@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}(?![\w-]|:\w)")
_PHONE = re.compile(r"(?<![\w+/.-])[+(]{0,2}\d(?:[ ().-]{0,2}\d){6,16}(?![\w/]|[:.-]\d)")
_PHONE_NAME = re.compile(r"\b(?:phone|telephone|tel|mobile|cell|fax|call|whatsapp|sms)\b")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}")
_PHONE_REGIONS = ("US", "GB", "DE", "FR", "ES", "IT", "IN", "BR", "AU", "JP", "CN")


def find_personal_data(text: str, kinds: Iterable[PersonalKind] = PERSONAL_KINDS) -> list[PersonalData]:
    """The personal data in `text`, in order and without overlap.

    Args:
        text: prose or JSON. The words before a number count, so give a field's value with its name in front.
        kinds: those to look for, among `card`, `account`, `identity`, `email` and `phone`.
    """
    wanted = set(kinds)
    unknown = wanted - set(PERSONAL_KINDS)
    if unknown:
        raise ValueError(f"{min(unknown)!r} is no kind of personal data. Use {', '.join(PERSONAL_KINDS)}.")
    text = text if text.isascii() else text.translate(_PLAIN_FORMS)
    if not _DIGITS.search(text):
        wanted &= {"email"}
    found = [PersonalData(kind, span) for kind in PERSONAL_KINDS if kind in wanted for span in _FINDERS[kind](text)]
    apart: list[PersonalData] = []
    for piece in sorted(found, key=lambda piece: (piece.span[0], -piece.span[1])):
        if not apart or piece.span[0] >= apart[-1].span[1]:
            apart.append(piece)
    return apart


def _is_valid(validator: str, number: str) -> bool:
    return bool(import_module(f"stdnum.{validator}").is_valid(number))


def _words_before(match: re.Match[str]) -> str:
    """The last few words before a match, in lower case, with `card_number` and `cardNumber` taken apart."""
    before = match.string[max(0, match.start() - 48) : match.start()]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", before)
    return " ".join(re.findall(r"[^\W\d_]+", spaced.lower())[-5:])


def _cards(text: str) -> Iterator[Span]:
    last_end = 0
    for match in _CARD.finditer(text):
        words = _words_before(match)
        is_named = bool(_CARD_NAME.search(words))
        if _OTHER_NAME.search(words) and not words.endswith("card id"):
            continue
        start = match.start()
        continues_before = re.fullmatch(r"\d{4} ", text[max(0, start - 5) : start]) and last_end != start - 1
        continues_after = re.match(r" \d{4}\b", text[match.end() :][:6]) and not _CARD.match(text, match.end() + 1)
        if match["gap"] and not is_named and (continues_before or continues_after):
            continue
        # Three more digits are the end of a long number, or else the security code.
        ends = (match.end(), match.start("extra")) if match["extra"] else (match.end(),)
        for end in ends:
            digits = re.sub(r"\D", "", text[start:end])
            is_issued = _ISSUED_CARD.fullmatch(digits) or (is_named and digits[0] in "3456")
            if is_issued and _is_valid("luhn", digits):
                last_end = end
                yield start, end
                break


def _identities(text: str) -> Iterator[Span]:
    for match in _IDENTITY.finditer(text):
        if len(match[0]) < 8:
            continue
        words = _words_before(match)
        validators = []
        if _IDENTITY_NAME.search(words):
            named = [row for row in _SCHEMES if re.search(rf"\b(?:{row.names})\b", words)]
            validators = [row.validator for row in named or _SCHEMES]
        if _SHAPES.match(match[0]) and not _OTHER_NAME.search(words.removesuffix(" id").removesuffix("id")):
            validators += [row.validator for row in _SCHEMES if row.shape and re.fullmatch(row.shape, match[0])]
        spellings = {match[0], match[0].replace(" ", "")}
        if any(_is_valid(validator, number) for validator in validators for number in spellings):
            yield match.span()
    for match in _NATIONAL_INSURANCE.finditer(text):
        if " " in match[0] or _NATIONAL_INSURANCE_NAME.search(_words_before(match)):
            yield match.span()


def _accounts(text: str) -> Iterator[Span]:
    for match in _IBAN.finditer(text):
        # A word in capitals after the number, such as BIC or EUR, looks like one more group.
        for number in (match[0], match[0].rpartition(" ")[0]):
            if number and _is_valid("iban", number):
                yield match.start(), match.start() + len(number)
                break
    for match in _ACCOUNT.finditer(text):
        words = _words_before(match)
        if _ACCOUNT_NAME.search(words) or (_ROUTING_NAME.search(words) and _is_valid("us.rtn", match[0])):
            yield match.span()


def _emails(text: str) -> Iterator[Span]:
    for match in _EMAIL.finditer(text):
        if not match[0].endswith((".png", ".jpg", ".svg")):
            yield match.span()


def _phones(text: str) -> Iterator[Span]:
    with no_fork():
        import phonenumbers

    for match in _PHONE.finditer(text):
        words = _words_before(match)
        is_named = bool(_PHONE_NAME.search(words))
        is_shaped = "+" in match[0] or _NORTH_AMERICAN.fullmatch(match[0])
        if _OTHER_NAME.search(words) or not (is_named or is_shaped):
            continue
        leniency = phonenumbers.Leniency.POSSIBLE if is_named and is_shaped else phonenumbers.Leniency.VALID
        for region in _PHONE_REGIONS if is_named else ("US",):
            number = next(iter(phonenumbers.PhoneNumberMatcher(match[0], region, leniency)), None)
            if number:
                yield match.start() + number.start, match.start() + number.end
                break


_FINDERS: dict[PersonalKind, Callable[[str], Iterator[Span]]] = {
    "card": _cards,
    "account": _accounts,
    "identity": _identities,
    "email": _emails,
    "phone": _phones,
}
