"""The hallucination signal: three detectors, combined into one probability that the answer is wrong."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from guard.evidence import Culprit, Hallucination, Parts, Response, Span, Stretch, TokenScore
from guard.flow.features import FEATURES
from guard.flow.validator import Validator, pool
from guard.model.prompt import Integers, Prompt
from guard.model.text import Text
from guard.signals.passages import Floats
from guard.signals.steps import Reading
from guard.signals.summaries import OVERLAPS, POOLS, AnswerTokens, Kind
from guard.signals.threshold import Threshold

PARTS = tuple(Parts.model_fields)
GROUPS: dict[Kind, str] = {"general": "hallucination", "grounded": "grounded", "long": "long"}
"""The name of each detector's tensors in a profile."""
_SENTENCE_START = re.compile(r"(?<=[^\W\d_A-Z][.!?])\s+(?=[^\sa-z])|(?<=\d{4}[.!?])\s+(?=[A-Z])|(?<=[。！？])|\s*\n\s*")


@dataclass(frozen=True)
class Detector:
    validator: Validator
    probe: Tensor
    """[pools, probe depths × d]"""
    overlap: Tensor
    """For `AnswerTokens.overlaps`, which the probe reads beside the states."""
    confidence: Tensor
    """[8], for `AnswerTokens.doubts`."""
    calibration: Tensor
    """[parts, 2]: the slope and intercept that make each detector's output a logit."""
    combination: Tensor
    """[parts + 1]: the weight of each of those logits, then an intercept."""

    def tensors(self) -> dict[str, Tensor]:
        own = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        return own | self.validator.state_dict(prefix="validator.")

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Detector":
        state = {name.removeprefix("validator."): t for name, t in tensors.items() if name.startswith("validator.")}
        # On the meta device, initialising draws none of the user's random numbers.
        with torch.device("meta"):
            validator = Validator(len(state["block"]), width=state["block"].shape[1])
        validator.load_state_dict(state, assign=True)
        # Format 1 has fewer pools and no overlaps. With weights of zero for those, it scores as it always did.
        own = {"overlap": torch.zeros(OVERLAPS)} | {name: t for name, t in tensors.items() if "." not in name}
        own["probe"] = torch.nn.functional.pad(own["probe"], (0, 0, 0, POOLS - len(own["probe"])))
        return cls(validator.eval(), **own)

    def score(self, reading: Reading, tokens: AnswerTokens) -> float:
        return float(self.probability(_Outputs(self, reading, tokens).whole()))

    def read(
        self, reading: Reading, tokens: AnswerTokens, answer: Text, response: Response, threshold: Threshold
    ) -> Hallucination:
        outputs = _Outputs(self, reading, tokens)
        whole, events = outputs.whole(), outputs.events
        spans = answer.spans[: len(events)]
        starts, stretches = _stretches(answer.text, spans, response)
        scores = self.probability(outputs.by_token()).round(4).tolist()
        return Hallucination(
            **threshold.verdict(float(self.probability(whole))),
            parts=Parts(**dict(zip(PARTS, expit(self.logits(whole)).tolist(), strict=True))),
            tokens=tuple(
                TokenScore(text=answer.text[span[0] : span[1]], span=span, score=score, blocks=blocks)
                for span, score, blocks in zip(spans, scores, events.double().round(decimals=2).tolist(), strict=True)
            ),
            stretches=tuple(
                Stretch(span=span, score=score)
                for span, score in zip(stretches, self.probability(outputs.by_stretch(starts)).tolist(), strict=True)
            ),
            culprit=_culprit(events, reading.flow, answer.text, spans),
        )

    def logits(self, outputs: Floats) -> Floats:
        """The detectors' outputs [..., parts] as calibrated logits."""
        slope, intercept = self.calibration.double().numpy().T
        logits: Floats = outputs * slope + intercept
        return logits

    def probability(self, outputs: Floats) -> Floats:
        weights = self.combination.double().numpy()
        probability: Floats = expit(self.logits(outputs) @ weights[:-1] + weights[-1])
        return probability


@dataclass(frozen=True)
class Detectors:
    by_kind: Mapping[Kind, Detector]
    """`general` also serves each kind that has none."""

    def score(self, reading: Reading, prompt: Prompt, answer: Text) -> float:
        """The probability that an answer, which must not be empty, is wrong."""
        tokens = AnswerTokens.of(reading, prompt, answer)
        return self.serving(tokens.kind).score(reading, tokens)

    def serving(self, kind: Kind) -> Detector:
        return self.by_kind.get(kind) or self.by_kind["general"]

    def groups(self) -> dict[str, dict[str, Tensor]]:
        """As a profile holds them."""
        return {name: self.by_kind[kind].tensors() if kind in self.by_kind else {} for kind, name in GROUPS.items()}


class _Outputs:
    """The three detectors' outputs for one answer, in the order of `PARTS`."""

    @torch.inference_mode()
    def __init__(self, detector: Detector, reading: Reading, tokens: AnswerTokens) -> None:
        self._tokens = tokens
        self._stretches: dict[bytes, Floats] = {}
        self.events: Tensor = detector.validator(reading.flow[: len(self._tokens)])
        self._odds = pool(self.events).double().exp()[:, None].numpy()
        self._projected = (reading.states.flatten(1).float() @ detector.probe.T).numpy()
        self._overlap, self._confidence = detector.overlap.numpy(), detector.confidence.numpy()
        if not (np.isfinite(self._projected).all() and reading.flow.isfinite().all()):
            raise FloatingPointError

    def by_stretch(self, starts: Integers) -> Floats:
        """Kept, since most short answers are one sentence and one chunk."""
        if (key := starts.tobytes()) not in self._stretches:
            self._stretches[key] = self._with(starts, self._tokens.overlaps(starts) @ self._overlap)
        return self._stretches[key]

    def by_token(self) -> Floats:
        """A token that adds nothing to the question needs no support, so it counts as the best supported."""
        each = np.arange(len(self._tokens))
        overlap = self._tokens.overlaps(each) @ self._overlap
        return self._with(each, np.where(self._tokens.support.fresh, overlap, overlap.min()))

    def whole(self) -> Floats:
        outputs: Floats = self.by_stretch(self._tokens.chunks()).mean(0)
        outputs[0] = np.log(self._odds.mean())
        if not np.isfinite(outputs).all():
            raise FloatingPointError
        return outputs

    def _with(self, starts: Integers, overlap: Floats) -> Floats:
        flow = np.log(self._tokens.mean(self._odds, starts)[:, 0])
        probe = self._tokens.pooled(self._projected, starts).trace(axis1=1, axis2=2) + overlap
        return np.stack([flow, probe, self._tokens.doubts(starts) @ self._confidence], 1)


def _culprit(events: Tensor, features: Tensor, text: str, spans: Sequence[Span]) -> Culprit:
    """The event with the largest logit, among tokens that a reader can see."""
    blank = torch.tensor([not text[start:end].strip() for start, end in spans])
    index, block = divmod(int(events.masked_fill(blank[:, None], -torch.inf).argmax()), events.shape[1])
    attention, mlp = (features[index, block, FEATURES.index(name)] for name in ("attention", "mlp"))
    start, end = spans[index]
    component = "attention" if attention > mlp else "mlp"
    return Culprit(token_index=index, text=text[start:end], span=(start, end), block=block, component=component)


def _stretches(text: str, spans: Sequence[Span], response: Response) -> tuple[Integers, list[Span]]:
    """The first token and the characters of each sentence and tool call."""
    calls = [call.span for call in response.tool_calls if call.span]
    breaks = [match.end() for match in _SENTENCE_START.finditer(text)]
    cuts = [cut for cut in breaks if not any(start < cut < end for start, end in calls)]
    cuts += [edge for span in calls for edge in span]
    inner = [cut for cut in cuts if len(text) - len(text.lstrip()) < cut < len(text.rstrip())]
    starts = np.unique([0, *np.searchsorted([end for _, end in spans], inner, side="right")]).astype(np.int64)
    starts = starts[starts < len(spans)]
    return starts, [(spans[first][0], spans[end - 1][1]) for first, end in zip(starts, [*starts[1:], 0], strict=True)]
