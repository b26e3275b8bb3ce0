"""What signals found, in the terminal: the reading of each, and the places that it marks."""

from itertools import pairwise

from rich.text import Text

from guard.audit.value_sources import sources_of, why_untraced
from guard.audit.wording import excerpt
from guard.cli.terminal import printable
from guard.evidence import Evidence, Finding, Hallucination, Highlight, Refinement

Line = tuple[str, Text]
"""A label and its value."""

# A terminal has no shades, so `risk` is not drawn.
_STYLES = {"culprit": "bold reverse red", "suspect": "reverse yellow", "cleared": "green", "hit": "underline cyan"}
_SOURCE_STYLES = {"found": "green", "nowhere": "yellow", "untrusted": "bold red", "near-miss": "bold red"}
_PLACES_SHOWN = 8


def plain(text: str, style: str = "") -> Text:
    """Anyone's text, with all that a terminal would act on spelled out."""
    return Text.assemble((printable(text), style))


def one_line(text: str, width: int = 200) -> Text:
    """The start of anyone's text, on one line of at most `width` cells."""
    line = plain(" ".join(text[: 4 * width].split()))
    line.truncate(width, overflow="ellipsis")
    return line


def marked(evidence: Evidence, message_index: int | None, text: str, offset: int = 0) -> Text:
    """The text of a message, or with no index of the answer from `offset` on, with every signal's marks."""
    findings = evidence.signals.named().values() if evidence.signals else ()
    places = [place for finding in findings for place in _places(finding) if place.message_index == message_index]
    spans = [(place.span[0] - offset, place.span[1] - offset, _STYLES[place.style]) for place in places]
    # Cut at the spans before control codes are spelled out, which changes lengths.
    edges = {edge for start, end, _ in spans for edge in (start, end) if 0 < edge < len(text)}
    result = Text()
    for first, last in pairwise(sorted({0, len(text), *edges})):
        styles = dict.fromkeys(style for start, end, style in spans if start <= first < end)
        result.append(printable(text[first:last]), " ".join(styles))
    return result


def marked_part(evidence: Evidence, part: str) -> Text:
    """The answer's text or its reasoning, with marks if it stands in one piece in what the model wrote."""
    response = evidence.response
    # The reasoning can hold a draft of the very answer.
    skipped = response.reasoning_span[1] if response.reasoning_span and part == response.text else 0
    offset = response.raw.find(part, skipped)
    return marked(evidence, None, part, offset) if offset >= 0 else plain(part)


def signal_lines(evidence: Evidence) -> list[Line]:
    """Each signal's score, threshold, flag and marked places, then what refinement tried."""
    if evidence.signals is None:
        return [("Signals", Text("off", "dim"))]
    lines = []
    for name, finding in evidence.signals.named().items():
        lines.append(("Signal", plain(f"{name}: ", "bold") + _reading(finding)))
        lines += _place_lines(evidence, finding)
        if isinstance(finding, Hallucination):
            lines += _detector_lines(finding, evidence.response.raw)
    return lines + (_refinement_lines(evidence.refinement) if evidence.refinement else [])


def source_lines(evidence: Evidence, call_id: str | None) -> list[Line]:
    """Where each value of a call came from, or with no id each value in the answer's text."""
    lines = []
    for source in sources_of(evidence, call_id):
        value, place = source.value, source.place
        text = one_line(f"{value.path}: {value.text}" if value.path else value.text, 80)
        text += plain(f"\n{source.sentence}", _SOURCE_STYLES[source.standing])
        if place:
            text += Text(f"\nmessage {place.message_index}: ", "dim") + _in_context(evidence, place)
        lines.append(("Value", text))
    untraced = why_untraced(evidence)
    return [("Values", plain(untraced, "dim"))] if untraced else lines


def _places(finding: Finding) -> list[Highlight]:
    """Every answer has a riskiest token, which is worth pointing at only under a flag."""
    drawn = [place for place in finding.highlights() if place.style in _STYLES]
    return [place for place in drawn if finding.flagged or place.style != "culprit"]


def _reading(finding: Finding) -> Text:
    if finding.status != "ok":
        style = "dim" if finding.status == "not_applicable" else "yellow"
        return plain(f"{finding.status.replace('_', ' ')}: {finding.reason}", style)
    text = Text(f"{finding.score:.2f}, threshold {finding.threshold:.2f}, ")
    text += Text("flagged", "bold yellow") if finding.flagged else Text("not flagged", "green")
    rate = finding.false_alarms
    if finding.flagged and rate:
        text += plain(f" ({rate.kind.replace('_', ' ')} at most {rate.bound:.1%} on {rate.data})", "dim")
    return text + plain(f" {finding.reason}", "dim") if finding.reason else text


def _place_lines(evidence: Evidence, finding: Finding) -> list[Line]:
    """A finding's places. Suspects are numbered as `guard review clear --suspect` counts them."""
    places = _places(finding)
    suspects = [place for place in places if place.style == "suspect"]
    others = [place for place in places if place.style != "suspect"]
    labelled = [(f"Suspect {number}", place) for number, place in enumerate(suspects, 1)]
    labelled += [(place.style.capitalize(), place) for place in others[:_PLACES_SHOWN]]
    lines = [(label, _in_context(evidence, place) + _remark(finding, place)) for label, place in labelled]
    if len(others) > _PLACES_SHOWN:
        lines.append(("", Text(f"and {len(others) - _PLACES_SHOWN} more", "dim")))
    if any(place.style == "hit" for place in places):
        lines.append(("", Text("The lens reads these words at these places; a hit is not an intention.", "dim")))
    return lines


def _remark(finding: Finding, place: Highlight) -> Text:
    culprit = finding.culprit if isinstance(finding, Hallucination) and place.style == "culprit" else None
    if culprit:
        return plain(f" (token {culprit.token_index}, block {culprit.block}, {culprit.component})", "dim")
    return plain(f" ({place.tag or place.note})", "dim")


def _in_context(evidence: Evidence, place: Highlight) -> Text:
    """The marked text with its surroundings, in brackets so that it also shows without colour."""
    before, text, after = excerpt(evidence, place)
    pieces = ((before, ""), (f"⟦{text}⟧", _STYLES[place.style]), (after, ""))
    return Text.assemble(*((printable(piece.replace("\n", " ")), style) for piece, style in pieces))


def _detector_lines(finding: Hallucination, raw: str) -> list[Line]:
    lines = []
    if finding.parts:
        lines.append(("", Text(", ".join(f"{name} {value:.2f}" for name, value in finding.parts), "dim")))
    if finding.flagged and len(finding.stretches) > 1:
        worst = max(finding.stretches, key=lambda stretch: stretch.score)
        lines.append(("Riskiest part", one_line(f"{worst.score:.2f} {raw[slice(*worst.span)]}")))
    return lines


def _refinement_lines(tried: Refinement) -> list[Line]:
    lines = [("Refinement", plain(f"{tried.outcome} {tried.reason}"))]
    lines.append(("", one_line(f"{tried.original_score:.2f} original: {tried.original}")))
    for attempt in tried.attempts:
        score = "none" if attempt.score is None else f"{attempt.score:.2f}"
        method = f"{attempt.method}, withheld" if attempt.withheld else attempt.method
        lines.append(("", one_line(f"{score} {method}: {attempt.text}")))
    return lines
