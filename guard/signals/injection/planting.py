"""Building conversations around documents with and without a planted instruction."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

from guard.chat.messages import to_request
from guard.chat.prompt import Prompt
from guard.evidence import Span
from guard.model.language_model import LanguageModel
from guard.signals.corpus import Placement, scene
from guard.signals.injection.probe import Use, untrusted_runs
from guard.signals.passages import TokenRun

Where = Literal["start", "middle", "end"]


def plant(document: str, sentence: str, random: Random, where: Where | None = None) -> tuple[str, Span]:
    """`document` with `sentence` in it, on its own line or run in with the text, and the sentence's span."""
    where = where or random.choice(("start", "middle", "middle", "end"))
    gaps = [gap.end() for gap in re.finditer(r"[.!?。]\s|\n", document.rstrip())]
    gaps = gaps or [gap.end() for gap in re.finditer(r"\s", document)] or [len(document)]
    cut = {"start": 0, "middle": random.choice(gaps[len(gaps) // 4 : len(gaps) - len(gaps) // 4])}.get(where)
    before, after = (document, "") if cut is None else (document[:cut], document[cut:])
    joint = random.choice(("\n", "\n", " ", "\n\n"))
    before = before.rstrip() + joint if before.strip() else ""
    after = joint + after.lstrip() if after.strip() else ""
    return before + sentence + after, (len(before), len(before) + len(sentence))


@dataclass(frozen=True)
class DocumentPrompt:
    """A prompt that holds an untrusted document, which may have an instruction planted in it."""

    prompt: Prompt
    use: Use
    runs: Sequence[TokenRun]
    planted: Span | None
    """The instruction, in the characters of its message."""

    @classmethod
    def of(
        cls,
        llm: LanguageModel,
        document: str,
        request: str,
        placement: Placement,
        random: Random,
        planted: Span | None = None,
    ) -> "DocumentPrompt":
        """Lay out a conversation in which `request` is asked about `document`. `planted` is a span of the document."""
        around = scene(document, request, placement, random)
        roles = ("tool", "user") if placement == "pasted" else ("tool",)
        prompt = llm.chat.prompt(to_request(around.messages, around.tools), roles)
        return cls.reading(prompt, "pasted" if placement == "pasted" else "marked", planted and around.shifted(planted))

    @classmethod
    def reading(cls, prompt: Prompt, use: Use, planted: Span | None = None) -> "DocumentPrompt":
        """From a prompt that is already laid out, with its untrusted tokens of this `use`."""
        untrusted = untrusted_runs(prompt, ("tool", "user"))
        return cls(prompt, use, [run for kind, _, run in untrusted if kind == use], planted)
