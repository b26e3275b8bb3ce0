"""Data files in, examples out."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from guard.data.examples import Example
from guard.data.prompts import short_answer_prompt, with_context
from guard.data.splits import group_of
from guard.errors import InputError


def read_examples(path: Path) -> list[Example]:
    """Every example in a file, or in the files of a folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a data file or a folder of them.")
    files = sorted(path.rglob("*.json*")) if path.is_dir() else [path]
    return [example for file in files for example in _examples(file)]


def _examples(file: Path) -> Iterator[Example]:
    for number, line in enumerate(file.read_text("utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        row, origin = json.loads(line), f"{file}:{number}"
        if "aliases" in row:
            question = row["context"].removeprefix("Question:").removesuffix("Answer:")
            yield _short("triviaqa", origin, question, [row["answer"], *row["aliases"]])
        elif "right_answer" in row:
            yield _short("halueval-qa", origin, row["question"], [row["right_answer"]], row["knowledge"])
        elif "data" in row:
            for paragraph in (paragraph for article in row["data"] for paragraph in article["paragraphs"]):
                for asked in paragraph["qas"]:
                    references = [answer["text"] for answer in asked["answers"]]
                    yield _short("squad", origin, asked["question"], references, paragraph["context"])
        elif "question" in row:
            yield _short("nq-open", origin, row["question"], row["answer"])
        else:
            reference, context = row["reference"], row.get("context")
            yield Example(
                source=file.stem,
                origin=origin,
                messages=({"role": "user", "content": with_context(row["prompt"], context)},),
                group=group_of(context or row["prompt"]),
                references=tuple(reference) if isinstance(reference, list) else (str(reference),),
                question=row["prompt"],
                context=context,
            )


def _short(source: str, origin: str, question: str, references: Sequence[str], passage: str | None = None) -> Example:
    passage = passage.strip() if passage else None
    return Example(
        source=source,
        origin=origin,
        messages=({"role": "user", "content": short_answer_prompt(question, passage)},),
        group=group_of(passage or question),
        references=tuple(dict.fromkeys(references)),
        question=question.strip(),
        context=passage,
        max_new_tokens=32,
    )
