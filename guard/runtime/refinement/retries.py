"""Running retries in one batch, and reading what they wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from guard.chat.prompt import Prompt
from guard.engines.sampling import Sampler
from guard.engines.sampling_settings import Sampling
from guard.evidence import Hallucination
from guard.flow.clamp import REFERENCE_POSITIONS, Clamp
from guard.model.generation import GREEDY, Generator, Job
from guard.model.language_model import LanguageModel
from guard.model.observer import Observation, Observer
from guard.model.passes import tapped
from guard.model.prefixes import Prefix
from guard.model.reducing import Extractor
from guard.model.resuming import around_blocks, read_answers
from guard.signals.hallucination.steps import frame_exclusions

_UNASSISTED = {"prompt_lookup_num_tokens": None}
"""Guessing ahead works on one row only, and changes no greedy answer."""
_QUOTE_TOKENS = 16
_QUOTE_ENDS = '"”\n'


@dataclass(frozen=True, eq=False)
class Original:
    """An answer to be refined."""

    prompt: Prompt
    tokens: list[int]
    signal: Hallucination | None
    max_new_tokens: int
    prefix: Prefix | None = None
    """The cache of the prompt and the answer."""

    @property
    def culprit(self) -> tuple[int, list[int]]:
        """The culprit's token index, and the blocks to blame there: its own, then the others by falling logit."""
        at = self.signal.culprit if self.signal else None
        if self.signal is None or at is None:
            raise ValueError("an answer without a culprit cannot be rolled back")
        logits = self.signal.tokens[at.token_index].blocks
        return at.token_index, sorted(range(len(logits)), key=lambda block: (block != at.block, -logits[block]))


@dataclass(frozen=True)
class Retry:
    """One way of writing an answer again. `method` names it in the record."""

    method: str
    kept: int = 0
    """The original's tokens that it starts with."""
    rank: int | None = None
    """Its first new token is the one with this rank, from 0, once `favoured` is added to the logits."""
    favoured: tuple[tuple[int, float], ...] = ()
    seed: int | None = None
    """Makes it a plain sample at temperature 1, the control for the others."""
    clamped: tuple[int, ...] = ()
    """Blocks."""
    opening: tuple[int, ...] = ()
    """Tokens that end in an open quotation mark. The candidate is then what the model writes up to the closing one."""

    def choose(self, so_far: Tensor, scores: Tensor) -> Tensor:
        """This retry's logits processor: new scores [vocabulary], given its tokens `so_far`."""
        if self.rank is None or len(so_far):
            return scores
        tokens, leads = zip(*self.favoured, strict=True) if self.favoured else ((), ())
        favouring = scores.index_add(0, so_far.new_tensor(tokens), scores.new_tensor(leads))
        ranked = favouring.topk(self.rank + 1).indices
        return torch.full_like(scores, -torch.inf).index_fill(0, ranked[-1:], 0)


@dataclass(frozen=True)
class Candidate:
    """What a retry wrote, and what was read of it."""

    retry: Retry
    seen: Observation
    """Read with no clamp and no opening, so its evidence is that of the same answer given to `score`."""


class Retrier:
    """Writes a model's retries, and has `extractor` read them."""

    def __init__(self, llm: LanguageModel, extractor: Extractor) -> None:
        self._llm, self._extractor = llm, extractor
        self._plain = Generator(Observer(llm.model), llm.chat.context_length)

    def run(self, plans: Mapping[Original, Sequence[Retry]], options: Mapping[str, Any]) -> list[list[Candidate]]:
        """The candidates for each original, without those that repeat it. `options` are those of `generate`."""
        planned = [(original, retry) for original, own in plans.items() for retry in own]
        rows = [(original, retry) for original, retry in planned if self._room(original, retry) > 0]
        written: dict[Original, list[tuple[Retry, tuple[int, ...], bool]]] = {original: [] for original in plans}
        for (original, retry), seen in zip(rows, self._generate(rows, options), strict=True):
            tokens, ended = [*original.tokens[: retry.kept], *seen.answer], seen.ended
            if retry.opening:
                tokens, ended = self._quoted(original, seen), True
            if tokens and tokens != original.tokens:
                written[original].append((retry, tuple(tokens), ended))
        return [self._read(original, own) for original, own in written.items()]

    def _generate(self, rows: Sequence[tuple[Original, Retry]], options: Mapping[str, Any]) -> list[Observation]:
        jobs = [self._job(original, retry) for original, retry in rows]
        if not self._plain.together(jobs):
            # The generator would split such a batch, and the clamps go by row.
            return [seen for row in rows for seen in self._generate([row], options)]
        clamps = self._clamps(rows)
        entering: dict[int, Tensor] = {}

        def clamped(block: int, states: Tensor) -> Tensor:
            states = states.clone()
            for row, clamp in clamps[block].items():
                states[row, -1] = clamp(entering[block][row, -1], states[row, -1])
            return states

        blocks = self._llm.anatomy.blocks
        outputs = {blocks[block]: partial(clamped, block) for block in clamps}
        inputs = {blocks[block]: partial(entering.__setitem__, block) for block in clamps}
        # Greedy retries draw no random numbers, so the caller's random state is what it would be without them.
        with self._llm.anatomy.inspecting(), tapped(outputs, inputs):
            return self._plain.run(jobs, {**options, **GREEDY, **_UNASSISTED}) if jobs else []

    def _job(self, original: Original, retry: Retry) -> Job:
        start = original.prompt.ids + original.tokens[: retry.kept]
        closes = (lambda token: any(mark in self._text([token]) for mark in _QUOTE_ENDS)) if retry.opening else None
        # The position that predicts the first new token is computed again, under any clamp.
        prefix = original.prefix and original.prefix.first(len(start) - 1)
        process = retry.choose if retry.seed is None else Sampler(Sampling(1.0, seed=retry.seed), 0, ())
        return Job([*start, *retry.opening], self._room(original, retry), closes, process, prefix=prefix)

    def _room(self, original: Original, retry: Retry) -> int:
        """A candidate may run a little longer than the original, which keeps a refinement's time near the answer's."""
        limit = self._llm.chat.context_length
        longest = min(original.max_new_tokens, len(original.tokens) * 5 // 4 + 8)
        left = limit - len(original.prompt.ids) - len(retry.opening) if limit else longest
        return min(longest, left, _QUOTE_TOKENS if retry.opening else longest) - retry.kept

    def _clamps(self, rows: Sequence[tuple[Original, Retry]]) -> dict[int, dict[int, Clamp]]:
        """By block, then by row. One pass serves all that roll one answer back to the same token."""
        anatomy, excluded = self._llm.anatomy, frame_exclusions(self._llm.chat.codec)
        sites: dict[tuple[Original, int], list[tuple[int, int]]] = {}
        for row, (original, retry) in enumerate(rows):
            for block in retry.clamped:
                sites.setdefault((original, retry.kept), []).append((block, row))
        clamps: dict[int, dict[int, Clamp]] = {}
        for (original, kept), wanted in sites.items():
            ids, blocks = original.prompt.ids + original.tokens[:kept], sorted({block for block, _ in wanted})
            around = around_blocks(anatomy, ids, REFERENCE_POSITIONS + 1, blocks, original.prefix)
            fitted = {block: Clamp.fit(anatomy, block, *states, excluded) for block, states in around.items()}
            for block, row in wanted:
                clamps.setdefault(block, {})[row] = fitted[block]
        return clamps

    def _quoted(self, original: Original, seen: Observation) -> list[int]:
        """Nothing if the quotation is empty or was never closed."""
        text = self._text(seen.answer)
        ends = [text.index(mark) for mark in _QUOTE_ENDS if mark in text] or ([len(text)] if seen.ended else [0])
        phrase = text[: min(ends)].strip().rstrip(",")
        tokens = self._llm.given(original.prompt, phrase).ids if phrase else []
        return tokens if len(tokens) <= original.max_new_tokens else []

    def _text(self, tokens: Sequence[int]) -> str:
        codec = self._llm.chat.codec
        return codec.decode(tokens, codec.special).text

    def _read(self, original: Original, written: Sequence[tuple[Retry, tuple[int, ...], bool]]) -> list[Candidate]:
        prompt, distinct = original.prompt.ids, list(dict.fromkeys(tokens for _, tokens, _ in written))
        found = read_answers(self._llm.anatomy, self._extractor, prompt, [*map(list, distinct)], original.prefix)
        traces = dict(zip(distinct, found, strict=True))
        return [
            Candidate(
                retry, Observation(prompt, list(tokens), ended, "replay", traces[tokens], extractor=self._extractor)
            )
            for retry, tokens, ended in written
        ]
