"""Where each row's answer ends. `generate` pads a finished row, often with the end token, and does not say which."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, wraps
from typing import Any

from torch import Tensor
from transformers import EosTokenCriteria, MaxLengthCriteria, MaxTimeCriteria, StoppingCriteriaList, StopStringCriteria

from guard.model.observer import Observer

# `generate` knows these by their type, so they cannot be wrapped. The first two have no state and can be asked again
# afterwards; the others end all rows at once.
_REPEATABLE = (StopStringCriteria, EosTokenCriteria)
_KNOWN = (*_REPEATABLE, MaxLengthCriteria, MaxTimeCriteria)


class Endings:
    """For one call to `generate` with `rows` prompts, which must be given `changes` on top of its `options`."""

    def __init__(self, observer: Observer, options: Mapping[str, Any], rows: int) -> None:
        self._observer, self._options = observer, options
        self.ends = observer.end_tokens(options)
        pad = observer.option("pad_token_id", options)
        self.pad = (self.ends[0] if self.ends else 0) if pad is None else int(pad)
        self._criteria = options.get("stopping_criteria") or ()
        self._verdicts: list[tuple[int, Tensor]] = []
        self.changes: dict[str, Any] = {}
        several = rows > 1 or observer.option("num_return_sequences", options) not in (None, 1)
        # Under beam search the criteria judge candidates, which are not the rows that come back.
        if self._criteria and several and observer.option("num_beams", options) in (None, 1):
            noted = [each if type(each) in _KNOWN else self._noting(each) for each in self._criteria]
            self.changes["stopping_criteria"] = StoppingCriteriaList(noted)

    def lengths(self, sequences: Tensor, width: int) -> list[int]:
        """The size of each answer after `width` columns of prompt, with its end token and without padding."""
        stopped: dict[int, int] = {}
        for columns, verdict in reversed(self._verdicts):
            stopped |= {row: columns - width for row, done in enumerate(verdict.tolist()) if done}
        lengths = []
        for row, tokens in enumerate(sequences[:, width:].tolist()):
            length = next((index + 1 for index, token in enumerate(tokens) if token in self.ends), len(tokens))
            written = self._unpadded(tokens) if len(sequences) > 1 else length
            if written < length:
                if self._repeatable and self._stops(sequences[row : row + 1, : width + written]):
                    length = written
                elif row in stopped:
                    length = min(length, max(written, stopped[row]))
                elif self.pad not in self.ends:
                    length = written
            lengths.append(length)
        return lengths

    def _unpadded(self, tokens: Sequence[int]) -> int:
        length = len(tokens)
        while length > 1 and tokens[length - 1] == self.pad:
            length -= 1
        return length

    def _noting(self, criterion: Callable[..., Any]) -> Callable[..., Any]:
        """A caller's criterion may have a state, so it is heard as it runs. Nothing here waits for the device."""

        @wraps(criterion)
        def noting(ids: Tensor, scores: Any, **keywords: Any) -> Any:
            verdict = criterion(ids, scores, **keywords)
            if isinstance(verdict, Tensor) and verdict.shape == ids.shape[:1]:
                self._verdicts.append((ids.shape[1], verdict.clone()))
            return verdict

        return noting

    def _stops(self, ids: Tensor) -> bool:
        return any(bool(criterion(ids, None)) for criterion in self._repeatable)

    @cached_property
    def _repeatable(self) -> list[Any]:
        found = [each for each in self._criteria if type(each) in _REPEATABLE]
        strings, tokenizer = self._observer.option("stop_strings", self._options), self._options.get("tokenizer")
        if strings and tokenizer is not None and StopStringCriteria not in map(type, found):
            found.append(StopStringCriteria(tokenizer, strings))
        return found
