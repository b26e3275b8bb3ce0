"""Cuts text into pieces that carry what the signals found there. Templates escape and style the pieces."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from guard.audit.value_sources import ValueSource
from guard.audit.wording import excerpt
from guard.evidence import Evidence, Hallucination, Highlight, Response, Signals, Span

SHADES = 8
_QUOTATIONS = 3


@dataclass(frozen=True)
class Mark:
    """A span to draw, with its CSS class and the note that explains it."""

    span: Span
    style: str
    note: str
    tag: str = ""
    """A word shown after the marked text."""


@dataclass(frozen=True)
class Piece:
    """A stretch of text that the same marks cover from end to end."""

    start: int
    text: str
    styles: str
    note: str
    tags: tuple[str, ...]


@dataclass(frozen=True)
class Quotation:
    """A place that a flagged signal points at, with the words around it."""

    signal: str
    place: Highlight
    before: str
    text: str
    after: str


def shade(share: float) -> int:
    """The number of the shade for a value from 0 to 1."""
    return max(0, min(SHADES - 1, int(share * SHADES)))


def pieces(text: str, marks: Sequence[Mark], within: Span | None = None) -> list[Piece]:
    """All of `text`, or the part `within` a span, cut wherever a mark starts or ends. Marks may overlap."""
    first, last = within or (0, len(text))
    spans = [(min(max(mark.span[0], first), last), min(max(mark.span[1], first), last)) for mark in marks]
    cuts = sorted({first, last, *(edge for span in spans for edge in span)})
    covering: list[list[Mark]] = [[] for _ in cuts]
    for mark, (start, end) in zip(marks, spans, strict=True):
        for position in range(bisect_left(cuts, start), bisect_left(cuts, end)):
            covering[position].append(mark)
    return [
        Piece(
            start,
            text[start:end],
            " ".join(dict.fromkeys(mark.style for mark in here)),
            "\n".join(dict.fromkeys(mark.note for mark in here)),
            tuple(dict.fromkeys(mark.tag for mark in here if mark.tag and mark.span[1] == end)),
        )
        for (start, end), here in zip(pairwise(cuts), covering, strict=False)
    ]


def signal_marks(signals: Signals | None) -> dict[int | None, list[Mark]]:
    """Every signal's marks by message index, and under None those in the answer."""
    marks: dict[int | None, list[Mark]] = defaultdict(list)
    for name, finding in signals.named().items() if signals else ():
        for place in finding.highlights():
            style = f"risk-{shade(place.strength)}" if place.style == "risk" else place.style
            marks[place.message_index].append(Mark(place.span, style, f"{name}: {place.note}", place.tag))
    return marks


def add_source_marks(marks: dict[int | None, list[Mark]], sources: Sequence[ValueSource]) -> None:
    """Add to `marks` each place that a value came from, or nearly did."""
    for place in dict.fromkeys(source.place for source in sources if source.place):
        marks[place.message_index].append(Mark(place.span, "origin", place.note))


def answer_pieces(response: Response, marks: Sequence[Mark]) -> tuple[list[Piece], list[Piece]]:
    """What the model wrote, taken apart: its reasoning, and all the rest."""
    written = response.raw or response.text
    if response.reasoning_span is None:
        return pieces(response.reasoning, ()), pieces(written, marks)
    start, end = response.reasoning_span
    rest = pieces(written, marks, (0, start)) + pieces(written, marks, (end, len(written)))
    return pieces(written, marks, (start, end)), rest


def quotations(evidence: Evidence) -> list[Quotation]:
    """The first few places that each flagged signal points at."""
    found = []
    for name, finding in evidence.signals.named().items() if evidence.signals else ():
        places = (place for place in finding.highlights() if place.style not in ("risk", "cleared"))
        for place in islice(places, _QUOTATIONS if finding.flagged else 0):
            found.append(Quotation(name, place, *excerpt(evidence, place)))
    return found


@dataclass(frozen=True)
class HeatRow:
    """One token of the flow validator's map."""

    index: int
    text: str
    cells: tuple[tuple[int, float], ...]
    """The shade and the logit at each block."""


def heat_map(signal: Hallucination, rows: int = 16) -> list[HeatRow]:
    """The tokens around the culprit. Shades span the whole answer's range of logits."""
    logits = [logit for token in signal.tokens for logit in token.blocks]
    if not logits:
        return []
    low, spread = min(logits), (max(logits) - min(logits)) or 1.0
    centre = signal.culprit.token_index if signal.culprit else 0
    first = max(0, min(centre - rows // 2, len(signal.tokens) - rows))
    return [
        HeatRow(index, token.text, tuple((shade((logit - low) / spread), logit) for logit in token.blocks))
        for index, token in enumerate(signal.tokens[first : first + rows], first)
    ]
