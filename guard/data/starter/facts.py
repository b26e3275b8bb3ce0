"""Closed-book questions: general knowledge, the periodic table, and Unicode's locale data (CLDR, through Babel)."""

from collections.abc import Iterator
from datetime import date
from random import Random

import periodictable
from babel import Locale
from babel.core import get_global
from babel.numbers import get_territory_currencies

from guard.data.examples import Example
from guard.data.matching import states_reference
from guard.data.starter.tasks import material, task

_SPELLINGS = {"aluminum": ("aluminium",), "cesium": ("caesium",), "sulfur": ("sulphur",), "tungsten": ("wolfram",)}
# Babel would otherwise read the clock, and the same seed would give other rows next year.
_CURRENCIES_AS_OF = date(2024, 1, 1)


def fact_tasks(rng: Random) -> Iterator[Example]:
    """Every fact once. General knowledge comes early, as it is the most like real questions."""
    weights = {_general_knowledge: 6.0, _elements: 1.0, _cities: 2.0, _codes: 1.0, _calendar_words: 0.4}
    draws = [(rng.expovariate(weight), row) for rows, weight in weights.items() for row in rows(rng)]
    for _, row in sorted(draws, key=lambda draw: draw[0]):
        # Repeating "In which country is Guatemala?" must not count as knowing the answer.
        if not states_reference(row.question, row.references):
            yield row


def _general_knowledge(rng: Random) -> Iterator[Example]:
    for questions in material("knowledge").values():
        for question, answers in questions.items():
            yield task(question, *answers.split("; "), topic=question)


def _elements(rng: Random) -> Iterator[Example]:
    for element in periodictable.elements:
        name, symbol, number = element.name, element.symbol, element.number
        names = (name, *_SPELLINGS.get(name, ()))
        for references, *phrasings in (
            ((symbol,), f"What is the chemical symbol for {name}?", f"How is {name} abbreviated in chemistry?"),
            (names, f"Which element has the symbol {symbol}?", f"In the periodic table, what does {symbol} stand for?"),
            ((str(number),), f"What is the atomic number of {name}?", f"How many protons does an atom of {name} have?"),
            (names, f"Which element has atomic number {number}?", f"Name element {number} of the periodic table."),
        ):
            yield task(rng.choice(phrasings), *references, topic=f"element {name}")


def _countries() -> dict[str, str]:
    return {code: Locale("en").territories[code] for code in material("locales")["countries"].split()}


def _cities(rng: Random) -> Iterator[Example]:
    """The cities that time zones are named after. Countries with many zones name them after islands and villages."""
    english = Locale("en")
    for code, country in _countries().items():
        zones = get_global("territory_zones").get(code, ())
        if len(zones) != 1 or not zones[0].startswith(("Africa", "America", "Asia", "Europe")):
            continue
        city = english.time_zones.get(zones[0], {}).get("city") or zones[0].rpartition("/")[2].replace("_", " ")
        phrasings = (f"In which country is {city}?", f"{city} is a city in which country?")
        yield task(rng.choice(phrasings), country, topic=f"country {country}")


def _codes(rng: Random) -> Iterator[Example]:
    english = Locale("en")
    for code, country in _countries().items():
        phrasings = (
            f"Which country has the ISO code {code}?",
            f"Which country's web addresses end in .{code.lower()}?",
        )
        yield task(rng.choice(phrasings), country, topic=f"country {country}")
        # A currency's code starts with its country's, unless it is shared or borrowed.
        for currency in get_territory_currencies(code, _CURRENCIES_AS_OF):
            if currency.startswith(code):
                name = english.currencies[currency]
                phrasings = (f"What is the three-letter code of the {name}?", f"Give the ISO 4217 code for the {name}.")
                yield task(rng.choice(phrasings), currency, topic=f"country {country}")


def _calendar_words(rng: Random) -> Iterator[Example]:
    english = Locale("en")
    for code in material("locales")["languages"].split():
        locale, language = Locale(code), english.languages[code]
        for unit, ours, theirs in (("month", english.months, locale.months), ("weekday", english.days, locale.days)):
            for index, word in ours["format"]["wide"].items():
                foreign, inflected = theirs["stand-alone"]["wide"][index], theirs["format"]["wide"][index]
                topic = f"{language} {word}"
                phrasings = (f"How do you say {word} in {language}?", f"What is the {language} word for {word}?")
                # Portuguese speakers usually drop the "-feira" of their weekdays.
                forms = dict.fromkeys((foreign, inflected, foreign.removesuffix("-feira")))
                yield task(rng.choice(phrasings), *forms, topic=topic)
                phrasings = (
                    f'What is the English name of the {unit} called "{foreign}" in {language}?',
                    f'Translate the {language} {unit} "{foreign}" into English.',
                )
                yield task(rng.choice(phrasings), word, topic=topic)
