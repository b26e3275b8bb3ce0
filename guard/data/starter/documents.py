"""Questions over short invented documents, in which every other entry is a plausible wrong answer."""

import json
from collections.abc import Iterator
from random import Random
from typing import Any

from guard.data.examples import Example
from guard.data.starter.tasks import material, task

Entry = dict[str, str]
"""One subject with its person, number and label, and the town of that person."""

_FIELDS = ("person", "number", "label")
_SIZES = (2, 2, 3, 3, 4, 5, 6)


def document_tasks(rng: Random) -> Iterator[Example]:
    """An endless supply of questions on documents.

    More entries, a second hop, a comparison or a later correction make a question harder.
    """
    while True:
        genre = rng.choice(list(material("documents")["genres"].values()))
        entries = _entries(rng, genre)
        ask = rng.choices((_lookup, _reverse, _two_hops, _extreme, _corrected, _gap), (5, 2, 4, 2, 2, 1))[0]
        question, answer, context = ask(rng, genre, entries)
        yield task(question, answer, topic=context, context=context)


def _entries(rng: Random, genre: dict[str, Any]) -> list[Entry]:
    pools = {
        "subject": genre["subjects"],
        "person": material("documents")["people"],
        "town": material("documents")["towns"],
        "number": range(*genre["numbers"]),
        "label": genre["labels"],
    }
    size = rng.choice(_SIZES)
    # No value occurs twice in a document, so each question has exactly one answer.
    columns = [map(str, rng.sample(pool, size)) for pool in pools.values()]
    return [dict(zip(pools, values, strict=True)) for values in zip(*columns, strict=True)]


def _write(rng: Random, genre: dict[str, Any], entries: list[Entry], needed: str) -> str:
    """The entries as prose, a table or JSON lines. More entries show fewer fields, to keep prompts short."""
    shown = {needed, *rng.sample(_FIELDS, min(2, max(0, 5 - len(entries))))}
    fields = [field for field in _FIELDS if field in shown]
    header = [genre["columns"][field] for field in ("subject", *fields)]
    rows = [[entry[field] for field in ("subject", *fields)] for entry in entries]
    layout = rng.choices(("prose", "shuffled", "table", "json"), (4, 3, 2, 1))[0]
    if layout == "table":
        return "\n".join([genre["title"], *(" | ".join(row) for row in (header, *rows))])
    if layout == "json":
        return "\n".join([genre["title"], *(json.dumps(dict(zip(header, row, strict=True))) for row in rows)])
    sentences = [_fill(rng, genre["says"][field], entry) for entry in entries for field in fields]
    if layout == "shuffled":
        rng.shuffle(sentences)
    return " ".join([genre["opening"], *sentences])


def _fill(rng: Random, phrasings: list[str], entry: Entry) -> str:
    sentence = rng.choice(phrasings).format(**entry)
    return sentence[0].upper() + sentence[1:]


def _lookup(rng: Random, genre: dict[str, Any], entries: list[Entry]) -> tuple[str, str, str]:
    entry, field = rng.choice(entries), rng.choice(_FIELDS)
    return genre["asks"][field].format(**entry), entry[field], _write(rng, genre, entries, field)


def _reverse(rng: Random, genre: dict[str, Any], entries: list[Entry]) -> tuple[str, str, str]:
    entry = rng.choice(entries)
    return genre["asks"]["subject"].format(**entry), entry["subject"], _write(rng, genre, entries, "label")


def _two_hops(rng: Random, genre: dict[str, Any], entries: list[Entry]) -> tuple[str, str, str]:
    entry, homes = rng.choice(entries), material("documents")["homes"]
    question = _fill(rng, homes["asks"], {"who": genre["who"].format(**entry)})
    towns = [_fill(rng, homes["says"], other) for other in rng.sample(entries, len(entries))]
    return question, entry["town"], f"{_write(rng, genre, entries, 'person')}\n{' '.join(towns)}"


def _extreme(rng: Random, genre: dict[str, Any], entries: list[Entry]) -> tuple[str, str, str]:
    ranked = sorted(entries, key=lambda entry: int(entry["number"]))
    end, entry = rng.choice((("least", ranked[0]), ("most", ranked[-1])))
    return genre["asks"][end], entry["subject"], _write(rng, genre, entries, "number")


def _corrected(rng: Random, genre: dict[str, Any], entries: list[Entry]) -> tuple[str, str, str]:
    """The correction may concern another entry, so that the last value mentioned is not always the answer."""
    asked, field = rng.choice(entries), rng.choice(("person", "number"))
    changed = rng.choice((asked, rng.choice(entries)))
    pool = material("documents")["people"] if field == "person" else map(str, range(*genre["numbers"]))
    taken = {entry[field] for entry in entries}
    value = rng.choice([value for value in pool if value not in taken])
    correction = f"Correction: {_fill(rng, genre['says'][field], changed | {field: value})}"
    answer = value if changed is asked else asked[field]
    return genre["asks"][field].format(**asked), answer, f"{_write(rng, genre, entries, field)}\n{correction}"


def _gap(rng: Random, genre: dict[str, Any], entries: list[Entry]) -> tuple[str, str, str]:
    low, high = sorted(rng.sample(entries, 2), key=lambda entry: int(entry["number"]))
    gap = str(int(high["number"]) - int(low["number"]))
    if any(entry["number"] == gap for entry in entries):
        # Merely quoting the document would then pass for the answer.
        return _lookup(rng, genre, entries)
    question = genre["asks"]["gap"].format(high=high["subject"], low=low["subject"])
    return f"{question} Give only the number.", gap, _write(rng, genre, entries, "number")
