"""The hallucination signal: three detectors, combined into one probability that the answer is wrong."""

import re
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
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
from guard.signals.hallucination.summaries import AnswerTokens, Kind
from guard.signals.passages import Floats
from guard.signals.profile import Manifest, Profile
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

    @classmethod
    def of(cls, reading: Reading, prompt: Prompt, text: Text, response: Response) -> "Read":
        """Without the tokens of the model's reasoning, which is not its answer."""
        if response.reasoning_span is None:
            return cls(reading, prompt, text, response)
        end = response.reasoning_span[1]
        first = next((index for index, (start, _) in enumerate(text.spans) if start >= end), len(text.ids))
        rest = Reading(reading.flow[first:], reading.states[first:], reading.confidence[first:])
        # Blanks take the reasoning's place, so that spans still count in the whole of what was written.
        return cls(rest, prompt, Text(" " * end + text.text[end:], text.ids[first:], text.spans[first:]), response)

    @property
    def is_empty(self) -> bool:
        """Whether there is no token with text to score."""
        return not any(self.text.text[start:end].strip() for start, end in self.text.spans)

    @cached_property
    def tokens(self) -> AnswerTokens:
        """What the detectors read of each token."""
        return AnswerTokens.of(self.reading, self.prompt, self.text)

    @property
    def spans(self) -> list[Span]:
        """The characters of each of `tokens`."""
        return self.text.spans[: len(self.tokens)]


@dataclass(frozen=True)
class Detector:
    """The flow validator, the probe and the confidence weights for one kind of answer, and how they combine."""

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
        """The weights, as a profile holds them."""
        own = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        return own | self.validator.state_dict(prefix="validator.")

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Detector":
        """The reverse of `tensors`."""
        state = {name.removeprefix("validator."): t for name, t in tensors.items() if name.startswith("validator.")}
        # On the meta device, initialising draws none of the user's random numbers.
        with torch.device("meta"):
            validator = Validator(len(state["block"]), width=state["block"].shape[1])
        validator.load_state_dict(state, assign=True)
        own = {name: tensor for name, tensor in tensors.items() if "." not in name}
        return cls(validator.eval(), **own)

    def score(self, reading: Reading, tokens: AnswerTokens) -> float:
        """The probability that one answer is wrong."""
        return float(self.probability(_Outputs(self, [reading], [tokens]).whole())[0])

    def read(self, answers: Sequence[Read], threshold: Threshold) -> list[Hallucination]:
        """The whole finding for each answer. A small operation takes as long on many tokens as on a few."""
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
        """The probability of a wrong answer, from the detectors' outputs [..., parts]."""
        weights = self.combination.double().numpy()
        probability: Floats = expit(self.logits(outputs) @ weights[:-1] + weights[-1])
        return probability


@dataclass(frozen=True)
class Detectors:
    """A model's detectors, one for each kind of answer that there were rows enough to train."""

    by_kind: Mapping[Kind, Detector]
    """`general` also serves each kind that has none."""

    @classmethod
    @lru_cache(maxsize=4)
    def of(cls, profile: Profile) -> "Detectors":
        """Those that a profile holds."""
        groups = {kind: profile.group(name) for kind, name in GROUPS.items()}
        return cls({kind: Detector.from_tensors(tensors) for kind, tensors in groups.items() if tensors})

    def findings(self, answers: Sequence[Read], manifest: Manifest) -> list[Hallucination]:
        """The finding for each answer, by the detector of its kind and that kind's threshold in `manifest`."""
        findings = [Hallucination.without_values("not_applicable", "The answer is empty.")] * len(answers)
        kinds = {index: answer.tokens.kind for index, answer in enumerate(answers) if not answer.is_empty}
        for kind in set(kinds.values()):
            alike = [index for index in kinds if kinds[index] == kind]
            found = self.serving(kind).read([answers[index] for index in alike], manifest.threshold(kind))
            for index, finding in zip(alike, found, strict=True):
                findings[index] = finding
        return findings

    def score(self, answer: Read) -> float:
        """The probability that an answer, which must not be empty, is wrong."""
        return self.serving(answer.tokens.kind).score(answer.reading, answer.tokens)

    def serving(self, kind: Kind) -> Detector:
        """The detector that scores answers of this kind."""
        return self.by_kind.get(kind) or self.by_kind["general"]

    def comparable(self, one: Kind, other: Kind) -> bool:
        """Whether one detector scores both kinds. The gap between two detectors' scores says little."""
        return self.serving(one) is self.serving(other)

    def groups(self) -> dict[str, dict[str, Tensor]]:
        """The detectors' weights, by their group in a profile."""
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
        key = joined.tobytes()
        if key not in self._stretches:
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
