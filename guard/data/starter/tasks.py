"""What the kinds of task share: their word lists, and the form of a row."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from guard.data.examples import Example, user_turn
from guard.data.prompts import short_answer_prompt
from guard.data.splits import group_of


@cache
def material(name: str) -> Any:
    """The contents of a YAML file in this package. Callers share it and must not change it."""
    return yaml.safe_load(files(__package__).joinpath(f"{name}.yaml").read_text(encoding="utf-8"))


def task(question: str, *references: str, topic: str, context: str | None = None, prompt: str | None = None) -> Example:
    """A short-answer row. Rows with one `topic` stay together in a split; the mixture fills in source and origin."""
    return Example(
        source="starter",
        origin="starter",
        messages=user_turn(prompt or short_answer_prompt(question, context)),
        group=group_of(topic),
        references=references,
        question=question,
        context=context,
        max_new_tokens=32,
    )
