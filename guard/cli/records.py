"""Records in the terminal. Everything that a user or a model wrote goes through `printable` into a `Text`."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from rich.text import Text

from guard.audit.wording import shell_command
from guard.cli.findings import Line, marked, marked_part, signal_lines
from guard.cli.findings import one_line as one_line
from guard.cli.findings import plain as plain
from guard.cli.terminal import console, printable
from guard.evidence import Decision, Evidence, Result, RuleMatch, ToolCall

if TYPE_CHECKING:
    from guard.audit.stored import Step, StoredRecord

ACTION_STYLES = {"allow": "green", "review": "yellow", "hold": "bold magenta", "block": "bold red"}


def show_result(result: Result, *, store: str | None = None) -> None:
    """A guarded answer with its decision and signals. `store` is the --store to repeat in the review command."""
    evidence, decision = result.evidence, result.decision
    withheld = {"hold": Text("(held until a person decides)", "dim"), "block": plain(result.text, "dim")}
    answer = withheld.get(decision.text_action) or marked_part(evidence, evidence.response.text)
    lines = [("Reasoning", plain(result.reasoning, "dim"))] if result.reasoning else []
    if answer:
        lines.append(("Answer", answer))
    lines += [*_decision(decision, evidence), *signal_lines(evidence), *_models(evidence)]
    lines.append(("Record", plain(result.id)))
    if decision.review_id:
        lines.append(("Review", command(f"guard review show {decision.review_id}", store)))
    show_lines(lines)


def record_lines(record: "StoredRecord") -> list[Line]:
    """All that the log holds about one record."""
    lines = [("Record", plain(f"{record.id}, {local_time(record.created_at)}"))]
    lines.append(("Policy", plain(record.policy_digest[:12])))
    evidence = record.evidence
    if evidence and record.decision:
        lines += _models(evidence)
        if evidence.request and evidence.request.conversation_id:
            lines.append(("Conversation", plain(evidence.request.conversation_id)))
        lines += _conversation(evidence)
        for label, part in (("Reasoning", evidence.response.reasoning), ("Answer", evidence.response.text)):
            if part:
                lines.append((label, marked_part(evidence, part)))
        lines += [*_decision(record.decision, evidence), *signal_lines(evidence)]
        if record.masked:
            lines.append(("Masked", Text("Credentials were replaced with * in this record.", "dim")))
    else:
        lines += [("Decision", action_text(record.action) + plain(" " + ", ".join(record.rules)))]
        lines += [("Content", Text("purged", "dim"))]
    return lines + [(step.kind.capitalize(), _step(step)) for step in record.steps]


def show_lines(lines: Iterable[Line]) -> None:
    """Print values indented beside their labels, so that text cannot pass itself off as a line of the report."""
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
    """Print a table. The first column holds ids, which are never cut; the last takes the width that is left."""
    out, rows = console(), list(rows)
    widths = [max(len(heading), *(row[i].cell_len for row in rows)) for i, heading in enumerate(headings[:-1])]
    for row in ([Text(heading, "bold") for heading in headings], *rows):
        cells = [cell.copy() for cell in row]
        for cell, width in zip(cells, widths, strict=False):
            cell.pad_right(width - cell.cell_len)
        cells[-1].truncate(max(24, out.width - sum(widths) - 2 * len(widths)), overflow="ellipsis")
        out.print(Text("  ").join(cells), soft_wrap=True)


def command(words: str, store: str | None) -> Text:
    """A command to copy, without the password that the store's URL may have."""
    return Text(printable(shell_command(words, store)), no_wrap=True)


def action_text(action: str) -> Text:
    """An action in its colour."""
    return Text.assemble((action, ACTION_STYLES[action]))


def local_time(moment: datetime) -> str:
    """A moment in this machine's time zone, to the second."""
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def call_text(call: ToolCall) -> str:
    """A call on one line. Characters that would not show are spelled out, since a reviewer approves exactly this."""
    if call.malformed is not None:
        return f"malformed: {call.malformed}"
    return _spelled_out(f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}")


def summary(record: "StoredRecord") -> str:
    """The start of a record's last request and of its answer, for one row of a list."""
    if record.evidence is None:
        return "(purged)"
    response = record.evidence.response
    said = " ".join([response.text[:200], *(call.name + "(…)" for call in response.tool_calls)])
    return f"{record.prompt[:60]} → {said}" if record.prompt else said


def rule_text(rule: RuleMatch) -> Text:
    """A matched rule's name, action and reason."""
    return plain(f"{rule.name} (") + action_text(rule.action) + plain(f"): {rule.reason}")


def _spelled_out(text: str) -> str:
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def _models(evidence: Evidence) -> list[Line]:
    names = {"Written by": evidence.provenance.model, "Read by": evidence.provenance.reader}
    return [(label, plain(name)) for label, name in names.items() if name]


def _conversation(evidence: Evidence) -> list[Line]:
    lines = []
    for index, message in enumerate(evidence.request.messages if evidence.request else ()):
        parts = [plain(f"(reasoning) {message.reasoning}", "dim")] if message.reasoning else []
        if message.content:
            parts.append(marked(evidence, index, message.content))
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
    if decision.redacted:
        lines.append(("Redacted", plain(f"The caller gets no text that these find: {', '.join(decision.redacted)}")))
    for check in evidence.checks:
        if check.flagged is not False:
            outcome = "flagged" if check.flagged else check.status
            lines.append(("Check", plain(f"{check.name}: {check.reason or outcome}")))
    return lines


def _step(step: "Step") -> Text:
    facts: dict[str, Any] = {name: value for name, value in step.facts.items() if value}
    shortened = {
        "redacted": " ".join(facts.get("redacted", ())),
        "policy": facts.get("policy", "")[:12],
        "rules": " ".join(rule["name"] for rule in facts.get("rules", ())),
        "marks": " ".join(f"{name}={'right' if right else 'wrong'}" for name, right in facts.get("marks", {}).items()),
    }
    said = ", ".join(f"{name} {shortened.get(name, value)}" for name, value in facts.items())
    lines = [f"{local_time(step.at)} {said}"]
    correction: Any = step.content.get("correction")
    if correction:
        arguments = json.dumps(correction["arguments"], ensure_ascii=False)
        lines.append(f"Corrected to: {correction['text'] or _spelled_out(arguments)}")
    if "reason" in step.content:
        lines.append(f"For the agent: {step.content['reason']}")
    if "note" in step.content:
        lines.append(str(step.content["note"]))
    return plain("\n".join(lines))
