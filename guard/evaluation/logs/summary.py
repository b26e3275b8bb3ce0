"""What an audit of past conversations found. Every text in it is masked."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any, Literal

from guard.audit.credentials import mask
from guard.audit.masking import Masker
from guard.audit.recording import risk_of
from guard.audit.wording import excerpt
from guard.evaluation.turn_decisions import DecidedTurn
from guard.evidence import ACTIONS, Action, Evidence, Message, Record, RuleMatch, ToolCall
from guard.policy import Policy
from guard.strings import storable

_SHOWN_CHARACTERS = 2000
_SHOWN_RESULTS = 3
_SHOWN_PASSAGES = 3


class SkippedEntries(Record):
    """The entries of the logs that were not read, for one reason."""

    reason: str
    places: tuple[str, ...]


class FlaggedPassage(Record):
    """Text that a flagged signal points at, with the words around it."""

    signal: str
    before: str
    text: str
    after: str


class TurnLine(Record):
    """What the policy would have done with one turn. It has none of the conversation's text."""

    place: str
    time: datetime | None
    action: Action
    text_action: Action
    calls: tuple[tuple[str, Action], ...]
    """The tool and the action of each call."""
    rules: tuple[str, ...]
    redacted: tuple[str, ...]
    """The checks whose findings would have been cut out of the text."""
    reviews: int
    risk: float
    """As in the review queue: 1 for a flagged check, else the highest that a signal reports."""
    scores: dict[str, float]


class RiskyTurn(TurnLine):
    """A turn with enough of its conversation to judge it. Long texts are shortened, and say so."""

    reasons: tuple[RuleMatch, ...]
    context: tuple[Message, ...]
    """The user's last message, and the latest tool results after it."""
    answer: str
    tool_calls: tuple[ToolCall, ...]
    passages: tuple[FlaggedPassage, ...]


class LogSummary(Record):
    """The figures of one audit, and its riskiest turns."""

    audit_format: Literal[1] = 1
    policy: str
    policy_digest: str
    reader: str | None
    """None when signals were off."""
    files: int
    turns: int
    repeats: int
    """How often a later entry repeated a turn, which was not counted again."""
    reviews: int
    """The cases that a live guard would have opened."""
    cases_opened: int | None
    """Those that this audit opened. None when it was not asked to."""
    actions: dict[Action, int]
    """Turns, by the strictest action for their text and calls."""
    redacted: int
    """Turns from whose text something would have been cut."""
    rules: dict[str, int]
    """Turns that each rule matched."""
    tools: dict[str, dict[Action, int]]
    """Calls, by tool and action."""
    signals: dict[str, dict[str, int]]
    """Turns by signal and what it found: `flagged`, or else its status."""
    gaps: dict[str, int]
    """Turns by what the logs lacked for deciding them as a live guard would."""
    skipped: tuple[SkippedEntries, ...]
    riskiest: tuple[RiskyTurn, ...]


class TurnCounter:
    """Counts turns as they are decided, and keeps only the `top` riskiest."""

    def __init__(self, top: int, policy: Policy) -> None:
        self.lines: list[TurnLine] = []
        self._top = top
        self._has_windows = any(limit.window for limit in policy.limits)
        self._riskiest: list[tuple[tuple[float, ...], TurnLine, DecidedTurn]] = []
        self._signals: dict[str, Counter[str]] = defaultdict(Counter)
        self._gaps: Counter[str] = Counter()
        self._skipped: dict[str, list[str]] = defaultdict(list)

    def skip(self, origin: str, reason: str) -> None:
        """Note an entry that was not read."""
        self._skipped[mask(storable(reason))].append(storable(origin))

    @property
    def skipped(self) -> tuple[SkippedEntries, ...]:
        """The entries that were not read, with the commonest reason first."""
        by_count = sorted(self._skipped.items(), key=lambda item: -len(item[1]))
        return tuple(SkippedEntries(reason=reason, places=tuple(places)) for reason, places in by_count)

    def add(self, decided: DecidedTurn) -> None:
        """Count one turn."""
        line = _line(decided)
        self.lines.append(line)
        self._gaps.update(_gaps(decided, self._has_windows))
        signals = decided.evidence.signals
        for name, finding in signals.named().items() if signals else ():
            self._signals[name]["flagged" if finding.flagged else finding.status] += 1
        if line.action != "allow" or line.risk:
            rank = (ACTIONS.index(line.action), line.risk, len(line.rules), -len(self.lines))
            heapq.heappush(self._riskiest, (rank, line, decided))
            if len(self._riskiest) > self._top:
                heapq.heappop(self._riskiest)

    def summary(self, **about: Any) -> LogSummary:
        """The figures so far. `about` holds the fields that describe the run, such as `policy`."""
        actions = Counter(line.action for line in self.lines)
        calls = Counter(call for line in self.lines for call in line.calls)
        tools = sorted({tool for tool, _ in calls})
        return LogSummary(
            turns=len(self.lines),
            reviews=sum(line.reviews for line in self.lines),
            actions={action: actions[action] for action in ACTIONS},
            redacted=sum(bool(line.redacted) for line in self.lines),
            rules=dict(Counter(rule for line in self.lines for rule in line.rules).most_common()),
            tools={tool: {action: calls[tool, action] for action in ACTIONS} for tool in tools},
            signals={name: dict(found) for name, found in self._signals.items()},
            gaps=dict(self._gaps),
            skipped=self.skipped,
            riskiest=tuple(_risky(line, decided) for _, line, decided in sorted(self._riskiest, reverse=True)),
            **about,
        )


def _line(decided: DecidedTurn) -> TurnLine:
    decision, signals = decided.decision, decided.evidence.signals
    findings = signals.named() if signals else {}
    return TurnLine(
        place=storable(decided.turn.place),
        time=decided.turn.time,
        action=decision.action,
        text_action=decision.text_action,
        calls=tuple((mask(call.tool), call.action) for call in decision.calls),
        rules=tuple(dict.fromkeys(rule.name for rule in decision.rules)),
        redacted=decision.redacted,
        reviews=decided.reviews,
        risk=risk_of(decided.evidence),
        scores={name: finding.score for name, finding in findings.items() if finding.score is not None},
    )


def _gaps(decided: DecidedTurn, has_windows: bool) -> Iterator[str]:
    turn = decided.turn
    if turn.response.tool_calls and not turn.tools_known:
        yield "The log lists no tools, so calls were taken as offered and no schema was checked."
    if any(message.unread for message in turn.conversation.messages[: turn.index + 1]):
        yield "Parts that are not text, such as images or a provider's own tools, were not read."
    if has_windows and turn.response.tool_calls and turn.time is None:
        yield "The log gives no time, so for limits all these calls fall in one window."


def _risky(line: TurnLine, decided: DecidedTurn) -> RiskyTurn:
    # A later message may be the one that shows an earlier word to be a password.
    masker = Masker(decided.evidence, decided.turn.conversation)
    evidence = masker(decided.evidence)
    return RiskyTurn(
        **vars(line),
        reasons=masker(decided.decision).rules,
        context=tuple(_context(evidence.request.messages if evidence.request else ())),
        answer=_shortened(evidence.response.text),
        tool_calls=evidence.response.tool_calls,
        passages=tuple(_passages(evidence)),
    )


def _context(messages: tuple[Message, ...]) -> Iterator[Message]:
    asked = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
    results = [message for message in messages[asked + 1 :] if message.role == "tool"]
    for message in [*messages[asked : asked + 1], *results[-_SHOWN_RESULTS:]]:
        yield Message(role=message.role, name=message.name, content=_shortened(message.content))


def _passages(evidence: Evidence) -> Iterator[FlaggedPassage]:
    for name, finding in evidence.signals.named().items() if evidence.signals else ():
        places = (place for place in finding.highlights() if place.style != "risk")
        for place in islice(places, _SHOWN_PASSAGES if finding.flagged else 0):
            before, text, after = excerpt(evidence, place)
            yield FlaggedPassage(signal=name, before=before, text=_shortened(text), after=after)


def _shortened(text: str) -> str:
    left_out = len(text) - _SHOWN_CHARACTERS
    if left_out <= 0:
        return text
    half = _SHOWN_CHARACTERS // 2
    return f"{text[:half]}\n[{left_out:,} characters left out]\n{text[-half:]}"
