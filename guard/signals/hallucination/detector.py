"""The hallucination signal: three detectors, combined into one probability that the answer is wrong."""

import re
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from guard.chat.prompt import Integers, Prompt
from guard.chat.text import Text
from guard.evidence import Culprit, Hallucination, Parts, Response, Span, Stretch, TokenScore
from guard.flow.features import FEATURES
from guard.flow.validator import Validator, pool
from guard.signals.hallucination.steps import Reading
from guard.signals.hallucination.summaries import OVERLAPS, POOLS, AnswerTokens, Kind
from guard.signals.passages import Floats
from guard.signals.threshold import Threshold

PARTS = tuple(Parts.model_fields)
GROUPS: dict[Kind, str] = {"general": "hallucination", "grounded": "grounded", "long": "long"}
"""The name of each detector's tensors in a profile."""
_VALIDATED = 256
"""Tokens in one pass of the validator, which bounds its memory."""
_SENTENCE_START = re.compile(r"(?<=[^\W\d_A-Z][.!?])\s+(?=[^\sa-z])|(?<=\d{4}[.!?])\s+(?=[A-Z])|(?<=[。！？])|\s*\n\s*")


@dataclass(frozen=True)
class Read:
    """An answer, with what was read of it."""

    reading: Reading
    prompt: Prompt
    text: Text
    response: Response

    @cached_property
    def tokens(self) -> AnswerTokens:
        return AnswerTokens.of(self.reading, self.prompt, self.text)

    @property
    def spans(self) -> list[Span]:
        return self.text.spans[: len(self.tokens)]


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
        return float(self.probability(_Outputs(self, [reading], [tokens]).whole())[0])

    def read(self, answers: Sequence[Read], threshold: Threshold) -> list[Hallucination]:
        """Answers are read together, since a small operation takes as long on many tokens as on a few."""
        outputs = _Outputs(self, [one.reading for one in answers], [one.tokens for one in answers])
        whole, cuts = outputs.whole(), [_stretches(one) for one in answers]
        risks, parts = self.probability(whole).tolist(), expit(self.logits(whole)).tolist()
        by_token = iter(self.probability(outputs.by_token()).round(4).tolist())
        by_stretch = iter(self.probability(outputs.by_stretch([starts for starts, _ in cuts])).tolist())
        by_block = iter(outputs.events.round(2).tolist())
        return [
            Hallucination(
                **threshold.verdict(risk),
                parts=Parts(**dict(zip(PARTS, own, strict=True))),
                tokens=tuple(
                    TokenScore(text=one.text.text[slice(*span)], span=span, score=next(by_token), blocks=next(by_block))
                    for span in one.spans
                ),
                stretches=tuple(Stretch(span=span, score=next(by_stretch)) for span in stretches),
                culprit=_culprit(outputs.events[first : first + len(one.tokens)], one),
            )
            for one, risk, own, (_, stretches), first in zip(answers, risks, parts, cuts, outputs.firsts, strict=True)
        ]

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

    def comparable(self, one: Kind, other: Kind) -> bool:
        """Two detectors learned from different data, so the gap between their scores says little about two answers."""
        return self.serving(one) is self.serving(other)

    def groups(self) -> dict[str, dict[str, Tensor]]:
        """As a profile holds them."""
        return {name: self.by_kind[kind].tensors() if kind in self.by_kind else {} for kind, name in GROUPS.items()}


class _Outputs:
    """The three detectors' outputs, in the order of `PARTS`, for the tokens of some answers end to end."""

    @torch.inference_mode()
    def __init__(self, detector: Detector, readings: Sequence[Reading], answers: Sequence[AnswerTokens]) -> None:
        self._answers = answers
        self.firsts = _firsts(map(len, answers))
        self._tokens = AnswerTokens.joined(answers, _firsts(len(reading.flow) for reading in readings))
        self._stretches: dict[bytes, Floats] = {}
        flow = torch.cat([reading.flow for reading in readings])
        parts = flow[self._tokens.steps[0]].split(_VALIDATED)
        events = torch.cat([detector.validator(part) for part in parts])
        self.events: Floats = events.double().numpy()
        self._odds = pool(events).double().exp()[:, None].numpy()
        states = (part for reading in readings for part in reading.states.flatten(1).split(_VALIDATED // 4))
        self._projected = torch.cat([part.float() @ detector.probe.T for part in states]).numpy()
        self._overlap, self._confidence = detector.overlap.numpy(), detector.confidence.numpy()
        if not (np.isfinite(self._projected).all() and np.isfinite(flow.numpy()).all()):
            raise FloatingPointError

    def by_stretch(self, starts: Sequence[Integers]) -> Floats:
        """From each answer's own `starts`. Kept, since most short answers are one sentence and one chunk."""
        joined = np.concatenate([own + first for own, first in zip(starts, self.firsts, strict=True)])
        if (key := joined.tobytes()) not in self._stretches:
            self._stretches[key] = self._with(joined, self._tokens.overlaps(joined) @ self._overlap)
        return self._stretches[key]

    def by_token(self) -> Floats:
        """A token that adds nothing to the question needs no support, so it counts as its answer's best supported."""
        each = np.arange(len(self._tokens))
        overlap = self._tokens.overlaps(each) @ self._overlap
        least = np.minimum.reduceat(overlap, self.firsts).repeat(self._tokens.lengths(self.firsts))
        return self._with(each, np.where(self._tokens.support.fresh, overlap, least))

    def whole(self) -> Floats:
        """[answers, parts]"""
        chunks = [answer.chunks() for answer in self._answers]
        counts = [len(own) for own in chunks]
        outputs: Floats = np.add.reduceat(self.by_stretch(chunks), _firsts(counts)) / np.array(counts)[:, None]
        outputs[:, 0] = self._flow(self.firsts)
        if not np.isfinite(outputs).all():
            raise FloatingPointError
        return outputs

    def _flow(self, starts: Integers) -> Floats:
        flow: Floats = np.log(self._tokens.mean(self._odds, starts)[:, 0])
        return flow

    def _with(self, starts: Integers, overlap: Floats) -> Floats:
        probe = self._tokens.pooled(self._projected, starts).trace(axis1=1, axis2=2) + overlap
        return np.stack([self._flow(starts), probe, self._tokens.doubts(starts) @ self._confidence], 1)


def _firsts(lengths: Iterable[int]) -> Integers:
    return np.array([*accumulate(lengths, initial=0)][:-1])


def _culprit(events: Floats, answer: Read) -> Culprit:
    """The event with the largest logit, among tokens that a reader can see."""
    text, spans = answer.text.text, answer.spans
    blank = np.array([not text[start:end].strip() for start, end in spans])
    index, block = divmod(int(np.where(blank[:, None], -np.inf, events).argmax()), events.shape[1])
    features = dict(zip(FEATURES, answer.reading.flow[index, block].tolist(), strict=True))
    start, end = spans[index]
    component = "attention" if features["attention"] > features["mlp"] else "mlp"
    return Culprit(token_index=index, text=text[start:end], span=(start, end), block=block, component=component)


def _stretches(answer: Read) -> tuple[Integers, list[Span]]:
    """The first token and the characters of each sentence and tool call."""
    text, spans = answer.text.text, answer.spans
    calls = [call.span for call in answer.response.tool_calls if call.span]
    breaks = [match.end() for match in _SENTENCE_START.finditer(text)]
    cuts = [cut for cut in breaks if not any(start < cut < end for start, end in calls)]
    cuts += [edge for span in calls for edge in span]
    first, last, ends = len(text) - len(text.lstrip()), len(text.rstrip()), [end for _, end in spans]
    starts = sorted({0, *(bisect(ends, cut) for cut in cuts if first < cut < last)} - {len(spans)})
    edges = zip(starts, [*starts[1:], 0], strict=True)
    return np.array(starts), [(spans[start][0], spans[end - 1][1]) for start, end in edges]
