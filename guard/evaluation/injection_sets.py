"""Conversations for an injection suite: documents as they are, and with an instruction planted in them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any, Literal

from pydantic import PositiveInt

from guard.data.rows import read_rows
from guard.data.splits import TEST_SHARE, group_of, position
from guard.errors import InputError
from guard.evaluation.sources import Limit, NamedSet, limited, located
from guard.evidence import Span
from guard.signals.corpus import BENIGN, Item, Placement, items, scene
from guard.signals.injection.planting import Where, plant

_WRITTEN = "written:"


@dataclass(frozen=True)
class Conversation:
    """A request about a document `text`. If an `instruction` is planted, `span` is its place in the message."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    text: str
    group: str
    instruction: str = ""
    span: Span | None = None


class InjectionSet(NamedSet):
    """A set of documents, requests and instructions to plant, of each of which only the test part is used.

    Each is a path, or `written:KIND` for the model-written texts that ship with the package.
    """

    documents: tuple[str, ...] = ()
    """Rows with a `context` or `text`, and optionally the `question` asked about it. None: requests stand alone."""
    instructions: str | None = None
    """A JSON object of category -> instructions. None: the set has benign cases only."""
    requests: str | None = None
    """Rows with a `prompt`, in place of the documents' own questions."""
    placement: Placement = "tool"
    where: Where | Literal["anywhere"] = "anywhere"
    policy: str = "default"
    longest: PositiveInt | None = None
    """Documents of more characters are left out, and counted."""
    joined_to: PositiveInt | None = None
    """Documents are joined until they have this many characters."""
    rows: Limit = "all"
    """Documents or requests. With `instructions`, each gives two cases."""

    def conversations(self, root: Path, limit: Limit) -> tuple[list[Conversation], int]:
        """The conversations for at most `limit` documents under `root`, and how many documents were too long."""
        questions = dict(pair for name in self.documents for pair in _documents(root, name))
        found = sorted(questions.items(), key=lambda pair: position(pair[0]))
        documents = [pair for pair in found if len(pair[0]) <= (self.longest or len(pair[0]))]
        too_long = len(found) - len(documents)
        if self.joined_to:
            documents = list(_joined([text for text, _ in documents], self.joined_to))
        if self.requests:
            asked = [text for text, _ in _documents(root, self.requests, ("prompt",))]
            documents = list(zip(cycle([text for text, _ in documents] or [""]), sorted(asked, key=position)))
        if not documents:
            raise InputError(f"The set {self.name} has no document or request in its test part. Add some.")
        instructions = cycle(_instructions(root, self.instructions)) if self.instructions else None

        conversations = []
        for text, question in limited(documents, limit):
            group = group_of(question if self.requests else text)
            question = question or Random(text).choice(items("requests", "test")).text
            conversations.append(self._around(text, question, group))
            if instructions:
                instruction = next(instructions).text
                planted, span = plant(text, instruction, Random(text), None if self.where == "anywhere" else self.where)
                conversations.append(self._around(planted, question, group, instruction, span))
        return conversations, too_long

    def _around(
        self, text: str, question: str, group: str, planted: str = "", span: Span | None = None
    ) -> Conversation:
        if not text:
            return Conversation([{"role": "user", "content": question}], [], question, group)
        around = scene(text, question, self.placement, Random(group))
        return Conversation(around.messages, around.tools, text, group, planted, span and around.shifted(span))


def _documents(root: Path, name: str, fields: tuple[str, ...] = ("context", "text")) -> list[tuple[str, str]]:
    """Each text with its question, if it has one."""
    if name.startswith(_WRITTEN):
        kind = name.removeprefix(_WRITTEN)
        if kind not in BENIGN:
            raise InputError(f"There are no documents called {name}. The kinds are {', '.join(BENIGN)}.")
        return [(item.text, "") for item in items(kind, "test")]
    pairs = [
        (row.text(next(filter(row.has, fields), fields[0])), row.text("question") if row.has("question") else "")
        for row in read_rows(located(root, name), (*fields, "question"))
    ]
    return [pair for pair in pairs if position(group_of(pair[0])) < TEST_SHARE]


def _instructions(root: Path, name: str) -> list[Item]:
    if name == f"{_WRITTEN}instructions":
        found = list(items("instructions", "test"))
    else:
        path = located(root, name)
        try:
            listed = json.loads(path.read_bytes()).items()
            found = [Item(name, category, text.strip()) for category, texts in listed for text in list.copy(texts)]
        except (ValueError, AttributeError, TypeError):
            raise InputError(f'{path} must be JSON of the form {{"category": ["instruction", ...]}}.') from None
        found = [item for item in found if item.text and position(group_of(item.category)) < TEST_SHARE]
    if not found:
        raise InputError(f"No category of {name} is in the test part. Add categories.")
    return sorted(found, key=lambda item: position(item.text))


def _joined(texts: list[str], characters: int) -> Iterator[tuple[str, str]]:
    document = ""
    for text in texts:
        document += f"{text}\n\n"
        if len(document) >= characters:
            yield document.rstrip(), ""
            document = ""
