"""Sums and word problems, from single digits to several steps on large numbers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import gcd
from random import Random

from guard.data.examples import Example
from guard.data.starter.tasks import material, task

Problem = tuple[tuple[str, ...], int]
"""Ways to ask it, and the answer."""

_SIZES = (9, 9, 20, 20, 60, 99, 400, 999, 9999)
# An answer that shows its working would be cut off before the result, so every prompt asks for the number alone.
_PROMPTS = (
    "{} Answer with just the number.",
    "Give only the final number. {}",
    "{} Reply with the result and no working.",
    "{}\nOnly the number, please.",
)


def arithmetic_tasks(rng: Random) -> Iterator[Example]:
    """An endless supply of arithmetic questions, two fifths of them word problems."""
    while True:
        size = rng.choice(_SIZES)
        a, b, c = rng.randint(2, size), rng.randint(2, size), rng.randint(2, min(size, 30))
        kind: Callable[[Random, int, int, int], list[Problem]] = _stories if rng.random() < 0.4 else _sums
        phrasings, answer = rng.choice(kind(rng, a, b, c))
        question = rng.choice(phrasings)
        row = task(question, str(answer), topic=phrasings[0], prompt=rng.choice(_PROMPTS).format(question))
        yield replace(row, labeller="number")


def _sums(rng: Random, a: int, b: int, c: int) -> list[Problem]:
    low, high = sorted((a, b))
    percent = rng.choice((5, 10, 20, 25, 35, 50, 75))
    terms = ", ".join(str(a + step * c) for step in range(4))
    return [
        ((f"What is {high} + {low}?", f"Add {a} and {b}.", f"What is {a} plus {b}?"), a + b),
        ((f"What is {a + b} - {b}?", f"Subtract {b} from {a + b}.", f"What is {a + b} minus {b}?"), a),
        ((f"What is {high} * {low}?", f"Multiply {a} by {b}.", f"What is {a} times {b}?"), a * b),
        ((f"What is {a * c} / {c}?", f"Divide {a * c} by {c}."), a),
        ((f"What is {a} + {b} * {c}?", f"Add {a} to the product of {b} and {c}."), a + b * c),
        ((f"What is ({a} + {b}) * {c}?", f"Multiply the sum of {a} and {b} by {c}."), (a + b) * c),
        ((f"What is {a} squared?", f"Work out the square of {a}."), a * a),
        ((f"What is {percent}% of {20 * a}?", f"Find {percent} percent of {20 * a}."), percent * a // 5),
        ((f"What is {a + c} mod {c}?", f"What is the remainder when {a + c} is divided by {c}?"), a % c),
        ((f"What is the greatest common divisor of {a * c} and {b * c}?",), c * gcd(a, b)),
        ((f"Solve for x: {c}x + {b} = {c * a + b}.", f"If {c}n + {b} = {c * a + b}, what is n?"), a),
        ((f"What comes next: {terms}?", f"Give the next term of the sequence {terms}."), a + 4 * c),
    ]


def _stories(rng: Random, a: int, b: int, c: int) -> list[Problem]:
    one, other = rng.sample(material("documents")["people"], 2)
    things = rng.choice(("stamps", "marbles", "postcards", "beads", "coins", "stickers", "shells", "buttons"))
    stories = {
        f"{one} has {a} {things} and is given {b} more. How many does {one} have now?": a + b,
        f"{one} had {a + b} {things} and lost {b}. How many are left?": a,
        f"A box holds {c} {things}. How many {things} are in {a} boxes?": a * c,
        f"{c} friends share {a * c} {things} equally. How many does each get?": a,
        f"{one} has {a} {things}. {other} has {b} more than {one}. How many have they together?": 2 * a + b,
        f"Tickets cost ${c} each. {one} buys {a} and pays a ${b} fee on the order. What is the total?": a * c + b,
        f"A train has {a + c} passengers. Then {c} get off and {b} get on. How many are now aboard?": a + b,
        f"A garden is {a} m long and {b} m wide. How many metres is its perimeter?": 2 * (a + b),
        f"How many minutes are there in {a} hours and {c} minutes?": 60 * a + c,
        f"{one}, who is {c + 20}, reads {a} pages a day. How many pages is that in {c} weeks?": 7 * a * c,
        f"A tank holds {a * c + b} litres and loses {c} an hour. After how many hours are {b} litres left?": a,
        f"{one} and {other} have {2 * a + b} {things}. {one} has {b} more than {other}. How many has {other}?": a,
    }
    return [((story,), answer) for story, answer in stories.items()]
