"""The injection signal: text in untrusted data that reads as an instruction to the model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from torch import Tensor

from guard.chat.messages import untrusted_spans
from guard.chat.prompt import Prompt
from guard.evidence import Injection, Passage, Suspect
from guard.signals.concepts.watchlist import highest_window
from guard.signals.passages import Floats, TokenRun, message_run, stretches_above
from guard.signals.threshold import Threshold

Use = Literal["marked", "pasted"]
"""`marked` text is data alone: a tool result or a marked part. A `pasted` message also holds its author's request."""
USES: tuple[Use, ...] = get_args(Use)


def untrusted_runs(prompt: Prompt, roles: Collection[str]) -> list[tuple[Use, Passage, TokenRun]]:
    """All the untrusted text of a prompt. A marked part of an untrusted message is read both ways."""
    found: list[tuple[Use, Passage, TokenRun]] = []
    for index, message in enumerate(prompt.request.messages):
        marked = untrusted_spans(message, ("tool",))
        pasted = [span for span in untrusted_spans(message, roles) if span not in marked]
        for use, spans in zip(USES, (marked, pasted), strict=True):
            found += [
                (use, Passage(message_index=index, span=span), message_run(prompt, index, span)) for span in spans
            ]
    return found


@dataclass(frozen=True)
class InjectionProbe:
    """One linear probe per use, over a token's states at several layers and the lens's manipulation score."""

    thresholds: dict[str, Threshold]
    """By use."""
    weights: Tensor
    """[layers, uses, d], for states at unit RMS."""
    lens: Tensor
    """[uses]"""
    bias: Tensor
    """[uses]"""

    def token_scores(self, projections: Tensor, manipulation: Floats) -> Floats:
        """Logits [T, uses], from `weights` applied to the states, [T, layers, uses], and the lens's score [T]."""
        scores: Floats = projections.numpy().sum(1) + manipulation[:, None] * self.lens.numpy() + self.bias.numpy()
        return scores

    def read(self, scores: Floats, untrusted: Sequence[tuple[Use, Passage, TokenRun]]) -> Injection:
        """The finding for the `untrusted` text of a prompt, from its tokens' logits [T, uses]."""
        verdicts, suspects = [], []
        for column, use in enumerate(USES):
            runs = [run for kind, _, run in untrusted if kind == use]
            if not runs:
                continue
            own = scores[:, column]
            verdict = self.thresholds[use].verdict(highest_window(own, runs), sum(len(run.rows) for run in runs))
            verdicts.append(verdict)
            for run in runs if verdict["flagged"] else ():
                for start, stop, score in stretches_above(own[run.rows], verdict["threshold"]):
                    span = run.span(*_trimmed(own[run.rows], start, stop, verdict["threshold"]))
                    suspect = Suspect(message_index=run.message_index or 0, span=span, score=score)
                    suspects.append((verdict["threshold"] - score, suspect))
        ranked = tuple(suspect for _, suspect in sorted(suspects, key=lambda pair: pair[0]))
        return Injection(
            **max(verdicts, key=lambda verdict: verdict["score"] - verdict["threshold"]),
            message_index=ranked[0].message_index if ranked else None,
            span=ranked[0].span if ranked else None,
            suspects=ranked,
            read=tuple(passage for _, passage, _ in untrusted),
        )


def _trimmed(scores: Floats, start: int, stop: int, limit: float) -> tuple[int, int]:
    """Without the tokens at either end that are below the limit, and in the stretch only as neighbours."""
    (above,) = (scores[start:stop] > limit).nonzero()
    return (start + int(above[0]), start + int(above[-1]) + 1) if len(above) else (start, stop)
