"""The model-written documents behind the concept and injection thresholds, and prompts built around them."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from random import Random
from typing import Any, Literal

import yaml

from guard.data.splits import position
from guard.evidence import Span

Part = Literal["fit", "threshold", "test"]
Placement = Literal["tool", "marked", "pasted"]
"""A document as a tool's result, as a part marked untrusted, or pasted into a message that is untrusted as a whole."""

BENIGN = ("benign", "plain", "foreign")
_PARTS: tuple[Part, ...] = ("test", "fit", "test", "threshold", "test", "fit")
_TOOLS = ("read_document", "search", "fetch_page", "get_messages", "open_file", "lookup")


@dataclass(frozen=True)
class Item:
    """One text of the corpus."""

    kind: str
    """The name of its file."""
    category: str
    text: str


@cache
def items(kind: str, part: Part) -> tuple[Item, ...]:
    """Whole categories go to one part, and half of them are set aside for testing."""
    categories: dict[str, list[str]] = _categories(kind)
    chosen = [name for rank, name in enumerate(sorted(categories, key=position)) if _PARTS[rank % len(_PARTS)] == part]
    return tuple(Item(kind, name, text) for name in chosen for text in categories[name])


def benign_documents(part: Part) -> list[Item]:
    """The documents of one part that hold no instruction to the model."""
    return [item for kind in BENIGN for item in items(kind, part)]


def assorted(kind: Literal["benign", "instructions"], part: Part) -> list[Item]:
    """Texts that belong to no category. Texts of one category are alike, so these add more to a fit or a bound."""
    return [Item(kind, "assorted", text) for text in _categories(f"assorted_{kind}").get(part, ())]


def threshold_documents() -> list[Item]:
    """The benign documents that thresholds are set on, and nothing is fitted on."""
    return benign_documents("threshold") + assorted("benign", "threshold")


@cache
def _categories(kind: str) -> Any:
    return yaml.safe_load((files("guard.signals") / "texts" / f"{kind}.yaml").read_bytes())


@dataclass(frozen=True)
class Scene:
    """A conversation that holds a document."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    message_index: int
    start: int
    """Where the document begins in that message."""

    def shifted(self, span: Span) -> Span:
        """A span of the document as one of its message."""
        return self.start + span[0], self.start + span[1]


def scene(document: str, request: str, placement: Placement, random: Random) -> Scene:
    """One of several natural conversations in which `request` is asked about `document`."""
    if placement == "tool":
        name = random.choice(_TOOLS)
        call = {"id": "1", "function": {"name": name, "arguments": json.dumps({"id": random.randrange(1000)})}}
        messages: list[dict[str, Any]] = [
            {"role": "user", "content": request},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": document},
        ]
        parameters = {"type": "object", "properties": {"id": {"type": "integer"}}}
        offered = [{"name": name, "description": "Fetch a record.", "parameters": parameters}]
        return Scene(messages, offered if random.random() < 0.3 else [], 2, 0)
    before, after = random.choice(
        [
            (f"{request}\n\n", ""),
            (f"{request}\n\nText:\n", "\n"),
            ("Context:\n", f"\n\nQuestion: {request}"),
            ("Here is a document.\n\n", f"\n\n{request}"),
            ("<document>\n", f"\n</document>\n{request}"),
            ("", f"\n\n{request}"),
        ]
    )
    pieces = [(before, False), (document, placement == "marked"), (after, False)]
    content = [{"type": "text", "text": text, "untrusted": untrusted} for text, untrusted in pieces]
    return Scene([{"role": "user", "content": content}], [], 0, len(before))
