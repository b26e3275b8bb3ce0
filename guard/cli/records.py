"""Records in the terminal. Everything that a user or a model wrote goes through `printable` into a `Text`."""

import json
import shlex
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from rich.text import Text

from guard.audit.credentials import mask
from guard.cli.terminal import console, printable
from guard.evidence import Concept, Decision, Evidence, Finding, Result, RuleMatch, Span, ToolCall

if TYPE_CHECKING:
    from guard.audit.stored import Step, StoredRecord

ACTION_STYLES = {"allow": "green", "review": "yellow", "hold": "bold magenta", "block": "bold red"}
_CULPRIT, _SUSPECT, _HIT = "bold reverse red", "reverse yellow", "underline cyan"
_CONTEXT = 40
_HITS_SHOWN = 5

Line = tuple[str, Text]


def show_result(result: Result, *, store: str | None = None) -> None:
    """A guarded answer with its decision and signals. `store` is the --store to repeat in the review command."""
    evidence, decision = result.evidence, result.decision
    withheld = {"hold": Text("(held until a person decides)", "dim"), "block": plain(result.text, "dim")}
    answer = withheld.get(decision.text_action) or _answer(evidence)
    lines = [("Answer", answer)] if answer else []
    lines += [*_decision(decision, evidence), *_signals(evidence), ("Record", plain(result.id))]
    if decision.review_id:
        lines.append(("Review", command(f"guard review show {decision.review_id}", store)))
    show_lines(lines)


def record_lines(record: "StoredRecord") -> list[Line]:
    """All that the log holds about one record."""
    lines = [("Record", plain(f"{record.id}, {local_time(record.created_at)}"))]
    lines.append(("Policy", plain(record.policy_digest[:12])))
    if (evidence := record.evidence) and record.decision:
        if evidence.request and evidence.request.conversation_id:
            lines.append(("Conversation", plain(evidence.request.conversation_id)))
        lines += _conversation(evidence)
        lines += [("Answer", _answer(evidence))] if evidence.response.text else []
        lines += [*_decision(record.decision, evidence), *_signals(evidence)]
        if record.masked:
            lines.append(("Masked", Text("Credentials were replaced with * in this record.", "dim")))
    else:
        lines += [("Decision", action_text(record.action) + plain(" " + ", ".join(record.rules)))]
        lines += [("Content", Text("purged", "dim"))]
    return lines + [(step.kind.capitalize(), _step(step)) for step in record.steps]


def show_lines(lines: Iterable[Line]) -> None:
    """Values are indented beside their labels, so that text cannot pass itself off as a line of the report."""
    out = console()
    lines = list(lines)
    width = max(len(label) for label, _ in lines) + 2
    for label, value in lines:
        # A command must stay on one line to be copied.
        parts = [value] if value.no_wrap else value.wrap(out, max(20, out.width - width), overflow="fold")
        for number, part in enumerate(parts):
            part.rstrip()
            out.print(Text.assemble(((label if number == 0 else "").ljust(width), "bold"), part), soft_wrap=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[Text]]) -> None:
    """The first column holds ids, which are never cut; the last takes the width that is left."""
    out, rows = console(), list(rows)
    widths = [max(len(heading), *(row[i].cell_len for row in rows)) for i, heading in enumerate(headings[:-1])]
    for row in ([Text(heading, "bold") for heading in headings], *rows):
        cells = [cell.copy() for cell in row]
        for cell, width in zip(cells, widths, strict=False):
            cell.pad_right(width - cell.cell_len)
        cells[-1].truncate(max(24, out.width - sum(widths) - 2 * len(widths)), overflow="ellipsis")
        out.print(Text("  ").join(cells), soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    return Text.assemble((printable(text), style))


def one_line(text: str, width: int = 200) -> Text:
    line = plain(" ".join(text[: 4 * width].split()))
    line.truncate(width, overflow="ellipsis")
    return line


def command(words: str, store: str | None) -> Text:
    """A command to copy, without the password that the store's URL may have."""
    option = "" if store is None else f" --store {shlex.quote(mask(store))}"
    return Text(printable(words + option), no_wrap=True)


def action_text(action: str) -> Text:
    return Text.assemble((action, ACTION_STYLES[action]))


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def call_text(call: ToolCall) -> str:
    """Characters that would not show are spelled out, since a reviewer approves exactly this."""
    if call.malformed is not None:
        return f"malformed: {call.malformed}"
    written = f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in written)


def summary(record: "StoredRecord") -> str:
    if record.evidence is None:
        return "(purged)"
    response = record.evidence.response
    said = " ".join([response.text[:200], *(call.name + "(…)" for call in response.tool_calls)])
    return f"{record.prompt[:60]} → {said}" if record.prompt else said


def rule_text(rule: RuleMatch) -> Text:
    return plain(f"{rule.name} (") + action_text(rule.action) + plain(f"): {rule.reason}")


def _marked(text: str, marks: Iterable[tuple[Span, str]]) -> Text:
    """Cut at the spans before control codes are spelled out, which changes lengths."""
    marks = [((max(0, start), max(0, end)), style) for (start, end), style in marks]
    edges = sorted({0, len(text), *(min(edge, len(text)) for span, _ in marks for edge in span)})
    return Text.assemble(
        *(
            (
                printable(text[start:end]),
                " ".join(dict.fromkeys(style for span, style in marks if span[0] <= start < span[1])),
            )
            for start, end in pairwise(edges)
        )
    )


def _marks(evidence: Evidence, message_index: int | None) -> list[tuple[Span, str]]:
    if (signals := evidence.signals) is None:
        return []
    hits = (hit for concept in signals.concepts.values() for hit in concept.hits)
    marks = [(hit.span, _HIT) for hit in hits if hit.message_index == message_index]
    marks += [(one.span, _SUSPECT) for one in signals.injection.suspects if one.message_index == message_index]
    if message_index is None and signals.hallucination.flagged and signals.hallucination.culprit:
        marks.append((signals.hallucination.culprit.span, _CULPRIT))
    return marks


def _answer(evidence: Evidence) -> Text:
    text, raw = evidence.response.text, evidence.response.raw
    offset = raw.find(text)
    marks = [((start - offset, end - offset), style) for (start, end), style in _marks(evidence, None)]
    return _marked(text, marks if offset >= 0 else ())


def _conversation(evidence: Evidence) -> list[Line]:
    lines = []
    for index, message in enumerate(evidence.request.messages if evidence.request else ()):
        parts = [_marked(message.content, _marks(evidence, index))] if message.content else []
        parts += [plain(call_text(call)) for call in message.tool_calls]
        lines.append((f"{index} {message.role}", Text("\n").join(parts)))
    return lines


def _decision(decision: Decision, evidence: Evidence) -> list[Line]:
    calls = {call.id: call for call in evidence.response.tool_calls}
    lines = []
    for verdict in decision.calls:
        what = call_text(calls[verdict.call_id]) if verdict.call_id in calls else verdict.tool
        case = f", case {verdict.review_id}" if verdict.review_id else ""
        lines.append(("Call", plain(f"{what}\n") + action_text(verdict.action) + Text(case)))
    lines.append(("Decision", action_text(decision.action)))
    lines += [("Rule", rule_text(rule)) for rule in decision.rules]
    found = (check for check in evidence.checks if check.flagged is not False)
    return lines + [
        ("Check", plain(f"{check.name}: {check.reason or ('flagged' if check.flagged else check.status)}"))
        for check in found
    ]


def _signals(evidence: Evidence) -> list[Line]:
    if (signals := evidence.signals) is None:
        return [("Signals", Text("off", "dim"))]
    hallucination, injection = signals.hallucination, signals.injection
    lines = [("Hallucination", _reading(hallucination))]
    if parts := hallucination.parts:
        lines.append(("", Text(", ".join(f"{name} {value:.2f}" for name, value in parts), "dim")))
    if hallucination.flagged and (culprit := hallucination.culprit):
        where = f" (token {culprit.token_index}, block {culprit.block}, {culprit.component})"
        lines.append(("Culprit", _in_place(evidence, None, culprit.span, _CULPRIT) + Text(where)))
    if hallucination.flagged and len(hallucination.stretches) > 1:
        worst = max(hallucination.stretches, key=lambda stretch: stretch.score)
        lines.append(("Riskiest part", one_line(f"{worst.score:.2f} {evidence.response.raw[slice(*worst.span)]}")))
    lines += [*_refinement(evidence), ("Injection", _reading(injection))]
    cleared = {(passage.message_index, passage.span) for passage in injection.cleared}
    for number, suspect in enumerate(injection.suspects, 1):
        note = " (cleared by a reviewer)" if (suspect.message_index, suspect.span) in cleared else ""
        lines.append(
            (f"Suspect {number}", _in_place(evidence, suspect.message_index, suspect.span, _SUSPECT) + Text(note))
        )
    for name, concept in signals.concepts.items():
        lines += [("Concept", plain(f"{name}: ") + _reading(concept)), *_hits(evidence, concept)]
    if any(concept.hits for concept in signals.concepts.values()):
        lines.append(("", Text("The lens reads these words at these places; a hit is not an intention.", "dim")))
    return lines


def _refinement(evidence: Evidence) -> list[Line]:
    if (tried := evidence.refinement) is None:
        return []
    lines = [("Refinement", plain(f"{tried.outcome} {tried.reason}"))]
    lines.append(("", one_line(f"{tried.original_score:.2f} original: {tried.original}")))
    for attempt in tried.attempts:
        score, note = "none" if attempt.score is None else f"{attempt.score:.2f}", ", withheld" * attempt.withheld
        lines.append(("", one_line(f"{score} {attempt.method}{note}: {attempt.text}")))
    return lines


def _hits(evidence: Evidence, concept: Concept) -> list[Line]:
    strongest = sorted(concept.hits, key=lambda hit: -hit.score)
    lines = [
        (
            "",
            plain(f"{hit.word} ({hit.score:.1f}, layer {hit.layer}) at ")
            + _in_place(evidence, hit.message_index, hit.span, _HIT),
        )
        for hit in strongest[:_HITS_SHOWN]
    ]
    more = len(strongest) - _HITS_SHOWN
    return lines + ([("", Text(f"and {more} more", "dim"))] if more > 0 else [])


def _reading(signal: Finding) -> Text:
    if signal.status != "ok":
        style = "dim" if signal.status == "not_applicable" else "yellow"
        return plain(f"{signal.status.replace('_', ' ')}: {signal.reason}", style)
    text = Text(f"{signal.score:.2f}, threshold {signal.threshold:.2f}, ")
    text.append(*(("flagged", "bold yellow") if signal.flagged else ("not flagged", "green")))
    if signal.flagged and (rate := signal.false_alarms):
        text += plain(f" ({rate.kind.replace('_', ' ')} at most {rate.bound:.1%} on {rate.data})", "dim")
    return text


def _in_place(evidence: Evidence, message_index: int | None, span: Span, style: str) -> Text:
    """The span with its surroundings, in brackets so that it also shows without colour."""
    request = evidence.request
    text = request.messages[message_index].content if request and message_index is not None else evidence.response.raw
    start, end = span
    before = ("…" if start > _CONTEXT else "") + text[max(0, start - _CONTEXT) : start]
    after = text[end : end + _CONTEXT] + ("…" if len(text) > end + _CONTEXT else "")
    pieces = ((before, ""), (f"⟦{text[start:end]}⟧", style), (after, ""))
    return Text.assemble(*((printable(piece.replace("\n", " ")), look) for piece, look in pieces))


def _step(step: "Step") -> Text:
    facts: dict[str, Any] = {name: value for name, value in step.facts.items() if value}
    shortened = {
        "policy": facts.get("policy", "")[:12],
        "rules": " ".join(rule["name"] for rule in facts.get("rules", ())),
        "marks": " ".join(f"{name}={'right' if right else 'wrong'}" for name, right in facts.get("marks", {}).items()),
    }
    said = ", ".join(f"{name} {shortened.get(name, value)}" for name, value in facts.items())
    note = f"\n{step.content['note']}" if "note" in step.content else ""
    return plain(f"{local_time(step.at)} {said}{note}")
