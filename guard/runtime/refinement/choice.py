"""Which answers are refined, and which answer stands afterwards. Guards, calibration and evaluation all ask here."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from guard.evidence import Finding, Response

Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Contender(Generic[Kept]):
    """An answer that could be given to the caller: the original, or what a retry wrote."""

    answer: Kept
    """Whatever the caller wants back if this one stands, such as its evidence."""
    response: Response
    risk: float | None
    """The hallucination score, or None if it has none."""
    comparable: bool = True
    """Whether that score can be compared with the original's, which another detector may have given."""
    released: bool = True
    """Whether the policy would release it."""

    @property
    def withheld(self) -> bool:
        """Whether refinement must leave it alone: the policy keeps it back, or it calls a tool."""
        return not self.released or bool(self.response.tool_calls)


def is_risky(finding: Finding, above: float | None) -> bool:
    """Whether an answer's hallucination finding asks for refinement: it scores over `above`, or else is flagged."""
    if finding.score is None:
        return False
    return bool(finding.flagged) if above is None else finding.score > above


def choose(original: Contender[Kept], candidates: Iterable[Contender[Kept]], margin: float) -> Contender[Kept]:
    """The first candidate of the lowest risk, if that is over `margin` below the original's; otherwise the original."""
    if original.risk is None or original.withheld:
        return original
    best, lowest = original, original.risk - margin
    for candidate in candidates:
        if candidate.risk is not None and candidate.risk < lowest and _may_replace(candidate, original.response):
            best, lowest = candidate, candidate.risk
    return best


def _may_replace(candidate: Contender[Kept], original: Response) -> bool:
    response = candidate.response
    # One that was cut off may not take the place of an answer that came to its end.
    is_whole = response.finish_reason != "length" or original.finish_reason == "length"
    return candidate.comparable and not candidate.withheld and is_whole and bool(response.text.strip())
