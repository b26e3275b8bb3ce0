"""Reading a sequence that the model did not write here: only what is new, and in windows if it is too long."""

from collections.abc import Iterator, Sequence
from threading import Lock
from time import perf_counter

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from guard.chat.prompt import Prompt
from guard.errors import InputError
from guard.model.anatomy import Anatomy
from guard.model.capture import Trace, replay
from guard.model.passes import context_length
from guard.model.prefixes import Prefix, Prefixes, batch_cache, row_layers
from guard.model.reducing import Extractor

MAX_CONTEXTS = 32
"""A conversation may be this many times as long as the reader's context."""
STEP_TOKENS = 256
"""The most that one step of reading ahead takes in, and so the most that other work waits for."""

_ANY_ANSWER = (0,)
"""A replay feeds all tokens but the last, so any token serves as the answer."""


class WindowedReplay:
    """Replays answers to prompts of any length up to `MAX_CONTEXTS` contexts. `prefixes` keeps earlier turns.

    The first window is one context long, and each later one takes half a context of new tokens. Before those it has the
    user's latest request and the quarter of a context that they follow. Windows start at fixed places, so that a
    conversation's next turn finds the full ones already read.
    """

    def __init__(self, anatomy: Anatomy, extractor: Extractor, prefixes: Prefixes | None) -> None:
        self._anatomy, self._extractor, self._prefixes = anatomy, extractor, prefixes
        self._context = context_length(anatomy) or 2**31
        self._full_windows: LRUCache[tuple[int, ...], Tensor] = LRUCache(2 * MAX_CONTEXTS)
        self._lock = Lock()

    def require_fit(self, prompt: Prompt, answer: Sequence[int]) -> None:
        """Raise `InputError` if windows cannot hold the sequence."""
        if len(prompt.ids) + len(answer) > self._context and len(answer) > self._context // 2:
            raise InputError(
                f"The answer has {len(answer):,} tokens, over half of the reader's context of {self._context:,}. "
                "Shorten it, or use a reader with a longer context."
            )

    def read(self, prompt: Prompt, answer: Sequence[int], *, keep: bool) -> tuple[Trace, float, float]:
        """The trace of the whole sequence, the seconds in the model and those in the extractor.

        `keep` says that a next turn is likely.
        """
        self.require_fit(prompt, answer)
        started, size = perf_counter(), len(prompt.ids)
        earlier: list[Tensor] = []
        done = 0
        for end in self._full_window_ends(size):
            window = self._window(prompt, done, end)
            earlier.append(self._full_window(window, keep)[done - end :])
            done = end
        window = self._window(prompt, done, size)
        if len(window) + len(answer) > self._context:
            # The answer gets a window of its own, with as much of the prompt's end as fits.
            earlier.append(self._positions(window, keep)[done - size : -1])
            done = size - 1
            window = self._window(prompt, done, size, self._context * 7 // 8 - len(answer) - 1)
        trace, reducing = self._replay(window, answer, keep)
        own = trace.positions[len(window) - (size - done) :]
        return Trace(torch.cat([*earlier, own]), trace.steps), perf_counter() - started - reducing, reducing

    def read_ahead(self, prompt: Prompt) -> Iterator[None]:
        """Read a prompt whose answer is still to come, one short step for each item, so that `read` finds it kept."""
        done = 0
        for end in self._full_window_ends(len(prompt.ids)) if self._prefixes else ():
            window = self._window(prompt, done, end)
            if tuple(window) not in self._full_windows:
                yield from self._in_steps(window)
                self._full_window(window, keep=True)
            done = end
        yield from self._in_steps(self._window(prompt, done, len(prompt.ids)))

    def _in_steps(self, window: list[int]) -> Iterator[None]:
        known_before = -1
        while self._prefixes:
            known = self._prefixes.known_length(window)
            # Where other conversations push the last step out of the cache, steps would never reach the end.
            if known <= known_before or known == len(window) - 1:
                return
            known_before = known
            self._replay(window, _ANY_ANSWER, keep=True, end=known + STEP_TOKENS)
            yield

    def _full_window_ends(self, size: int) -> range:
        return range(self._context, size, self._context // 2)

    def _full_window(self, window: list[int], keep: bool) -> Tensor:
        with self._lock:
            positions = self._full_windows.get(tuple(window))
        if positions is None:
            positions = self._positions(window, keep)
        if self._prefixes:
            with self._lock:
                self._full_windows[tuple(window)] = positions
        return positions

    def _window(self, prompt: Prompt, start: int, end: int, overlap: int | None = None) -> list[int]:
        """The tokens from `start` to `end`, after the user's request and `overlap` tokens that came before them."""
        first = max(0, start - (self._context // 4 if overlap is None else overlap))
        return _request_before(prompt, first, self._context // 8) + prompt.ids[first:end]

    def _positions(self, window: list[int], keep: bool) -> Tensor:
        return self._replay(window, _ANY_ANSWER, keep)[0].positions

    def _replay(
        self, window: list[int], answer: Sequence[int], keep: bool, end: int | None = None
    ) -> tuple[Trace, float]:
        """With `end`, only so much of the window is read and kept."""
        if not (keep and self._prefixes):
            return replay(self._anatomy, self._extractor, window, answer)
        start = self._prefixes.find(window)
        known = len(start.ids) if start else 0
        cache = batch_cache(self._anatomy.model.config, [start], known)
        trace, reducing = replay(self._anatomy, self._extractor, window[known:end], answer, cache)
        if start and start.positions is not None:
            trace = Trace(torch.cat([start.positions, trace.positions]), trace.steps)
        fed = [*window[:end], *answer[:-1]]
        # A prompt that was read ahead of its answer must be found again by the same prompt.
        asked = window if len(answer) > 1 else window[:-1]
        # Without its cache, each turn of a long conversation would read all of it again.
        self._prefixes.keep(asked, Prefix(fed, row_layers(cache, 0, slice(None)), trace.positions), any_size=True)
        return trace, reducing


def _request_before(prompt: Prompt, position: int, limit: int) -> list[int]:
    """At most `limit` tokens from before `position`: the prompt's first, and the latest turn of the user's there."""
    users = [index for index, message in enumerate(prompt.request.messages) if message.role == "user"]
    owners = prompt.owners[:position]
    (asked,) = np.nonzero(np.isin(owners, users))
    if not len(asked):
        return prompt.ids[: min(1, position)]
    (own,) = np.nonzero(owners == owners[asked[-1]])
    # The template's marks around the turn say whose it is.
    marks = limit // 16
    turn = [*range(max(1, own[0] - marks), min(position, own[-1] + 1 + marks))]
    half = (limit - 1) // 2
    kept = turn if len(turn) < limit else turn[:half] + turn[len(turn) - half :]
    return [prompt.ids[index] for index in (0, *kept)]
