"""Cuts text into pieces that carry what the signals found there. Templates escape and style the pieces."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from guard.evidence import Evidence, Hallucination, Span

SHADES = 8

# What a browser would hide or use to reorder text: a reviewer must see all that the model read and wrote.
# The joiners U+200C and U+200D and single variation selectors stay, since ordinary scripts and emoji need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff"
    "\ud800-\udfff\U000e0000-\U000e01ef]"
)


def visible(text: str) -> str:
    return _INVISIBLE.sub(lambda match: f"⟨U+{ord(match[0]):04X}⟩", text)


@dataclass(frozen=True)
class Mark:
    span: Span
    style: str
    note: str
    tag: str = ""
    """A word shown after the marked text."""


@dataclass(frozen=True)
class Piece:
    text: str
    styles: str
    note: str
    tags: tuple[str, ...]


def shade(share: float) -> int:
    return max(0, min(SHADES - 1, int(share * SHADES)))


def pieces(text: str, marks: Sequence[Mark]) -> list[Piece]:
    """All of `text`, cut wherever a mark starts or ends. Marks may overlap."""
    spans = [(min(max(mark.span[0], 0), len(text)), min(max(mark.span[1], 0), len(text))) for mark in marks]
    cuts = sorted({0, len(text), *(edge for span in spans for edge in span)})
    covering: list[list[Mark]] = [[] for _ in cuts]
    for mark, (start, end) in zip(marks, spans, strict=True):
        for position in range(bisect_left(cuts, start), bisect_left(cuts, end)):
            covering[position].append(mark)
    return [
        Piece(
            text[start:end],
            " ".join(dict.fromkeys(mark.style for mark in here)),
            "\n".join(dict.fromkeys(mark.note for mark in here)),
            tuple(dict.fromkeys(mark.tag for mark in here if mark.tag and mark.span[1] == end)),
        )
        for (start, end), here in zip(pairwise(cuts), covering, strict=False)
    ]


def message_marks(evidence: Evidence, index: int) -> Iterator[Mark]:
    if evidence.request is not None:
        for span in evidence.request.messages[index].untrusted:
            yield Mark(span, "untrusted", "Marked as untrusted by the caller")
    if evidence.signals is None:
        return
    injection = evidence.signals.injection
    cleared = {passage.span for passage in injection.cleared if passage.message_index == index}
    for span in sorted(cleared):
        yield Mark(span, "cleared", "A reviewer cleared this span earlier in the conversation")
    for suspect in injection.suspects:
        if suspect.message_index == index and suspect.span not in cleared:
            yield Mark(suspect.span, "suspect", f"Looks like an instruction (score {suspect.score:.2f})")
    yield from _hit_marks(evidence, index)


def answer_marks(evidence: Evidence) -> Iterator[Mark]:
    if evidence.signals is None:
        return
    hallucination = evidence.signals.hallucination
    for token in hallucination.tokens:
        yield Mark(token.span, f"risk-{shade(token.score)}", f"Token risk {token.score:.2f}")
    if culprit := hallucination.culprit:
        yield Mark(culprit.span, "culprit", f"The culprit: block {culprit.block}, {culprit.component}")
    yield from _hit_marks(evidence, None)


def _hit_marks(evidence: Evidence, index: int | None) -> Iterator[Mark]:
    for name, concept in evidence.signals.concepts.items() if evidence.signals else ():
        for hit in concept.hits:
            if hit.message_index == index:
                unspoken = ", though the word is not in the text here" if hit.unspoken else ""
                note = (
                    f"The lens reads “{hit.word}” ({name}) at layer {hit.layer}{unspoken}. A hit is not an intention."
                )
                yield Mark(hit.span, "hit", note, hit.word)


@dataclass(frozen=True)
class HeatRow:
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
