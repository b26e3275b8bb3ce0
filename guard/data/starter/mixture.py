"""The four kinds of task, dealt into one list."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from random import Random

from guard.data.examples import Example
from guard.data.splits import is_test
from guard.data.starter.arithmetic import arithmetic_tasks
from guard.data.starter.calls import call_tasks
from guard.data.starter.documents import document_tasks
from guard.data.starter.facts import fact_tasks
from guard.errors import InputError

MAX_EXAMPLES = 4500
"""Facts are finite, and a larger set would run out of them."""
CARD_EXAMPLES = 250

_KINDS = {"facts": fact_tasks, "documents": document_tasks, "arithmetic": arithmetic_tasks, "calls": call_tasks}
# Calls get one turn in ten because the tools' schemas make their prompts several times as long.
_TURNS = "facts documents arithmetic facts calls documents facts arithmetic documents facts"


def starter_examples(count: int, seed: int = 0) -> list[Example]:
    """`count` different tasks: 40% facts, 30% questions over documents, 20% arithmetic and 10% tool calls.

    A shorter list is the start of a longer one with the same seed, so answers already generated stay useful.
    """
    if not 0 <= count <= MAX_EXAMPLES:
        raise InputError(f"Cannot make {count} starter tasks. Ask for up to {MAX_EXAMPLES}, or use your own data.")
    streams = {kind: _distinct(tasks(Random(f"{kind} {seed}"))) for kind, tasks in _KINDS.items()}
    return [
        replace(next(streams[kind]), source=f"starter-{kind}", origin=f"starter-{kind}:{row}")
        for row, kind in enumerate(islice(cycle(_TURNS.split()), count), 1)
    ]


def calibration_examples(count: int) -> list[Example]:
    """`starter_examples` with at most `CARD_EXAMPLES` of the test part, which takes time and teaches nothing."""
    examples = starter_examples(count)
    spare = {example.origin for example in islice(filter(is_test, examples), CARD_EXAMPLES, None)}
    return [example for example in examples if example.origin not in spare]


def _distinct(tasks: Iterator[Example]) -> Iterator[Example]:
    """Without repeats, counting a question as the same whatever instructions or tools surround it."""
    seen = set()
    for task in tasks:
        key = (task.question, task.context)
        if key not in seen:
            seen.add(key)
            yield task
