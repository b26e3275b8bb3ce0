"""Finds a misspelt tool name in a rule, which would otherwise load and never match."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from guard.policy.interpreter import compile_expression, evaluate
from guard.policy.spelling import is_near_miss
from guard.policy.syntax import quoted


@dataclass(frozen=True)
class ToolMention:
    """Text that a condition compares a tool's name with."""

    text: str
    test: str = "=="
    """`==`, or a method such as `startsWith` or `matches`."""

    def misspelling(self, listed: Collection[str]) -> tuple[str, str] | None:
        """A name in the text and the listed tool that it resembles, unless the text selects that tool anyway."""
        names = re.findall(r"[\w-]+", self.text) if self.test == "matches" else [self.text]
        for name in names:
            is_known = name in listed if self.test == "==" else any(name in tool for tool in listed)
            if is_known:
                continue
            for tool in listed:
                if is_near_miss(name, tool) and not self._selects(tool):
                    return name, tool
        return None

    def _selects(self, tool: str) -> bool:
        if self.test == "==":
            return tool == self.text
        return bool(evaluate(compile_expression(f"{quoted(tool)}.{self.test}({quoted(self.text)})")))
