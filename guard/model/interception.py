"""Seeing the calls to `model.generate` that code makes inside a block."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from threading import Lock
from time import perf_counter
from typing import Any

import torch

from guard.model.endings import Endings
from guard.model.observer import Observation, Observer

Handler = Callable[[Callable[..., Any], Any, Mapping[str, Any]], Any]
"""Given a function that generates, the prompt's ids and the options, it returns what that function returned.

The function takes options that replace the caller's.
"""

_HANDLERS: ContextVar[Mapping[Any, Handler | None] | None] = ContextVar("guard_generate", default=None)
_LOCK = Lock()
_BLOCKS: Counter[Any] = Counter()
_REPLACED: dict[Any, Any] = {}
_POSITIONAL = ("inputs", "generation_config", "logits_processor", "stopping_criteria")


@contextmanager
def _handled_by(model: Any, handler: Handler | None) -> Iterator[None]:
    token = _HANDLERS.set({**(_HANDLERS.get() or {}), model: handler})
    try:
        yield
    finally:
        _HANDLERS.reset(token)


def unwatched(model: Any) -> Any:
    """A block whose use of the model is recorded in another way."""
    return _handled_by(model, None)


def is_watched(model: Any, handler: Handler) -> bool:
    """Whether `handler` gets the calls to `model.generate` that are made here and now."""
    return (_HANDLERS.get() or {}).get(model) == handler


@contextmanager
def intercepting(model: Any, handler: Handler) -> Iterator[None]:
    """Other threads and tasks pass straight through, and the last block to end puts the method back."""
    with _LOCK:
        if not _BLOCKS[model]:
            _REPLACED[model] = vars(model).get("generate")
            model.generate = _dispatcher(model, model.generate)
        _BLOCKS[model] += 1
    try:
        with _handled_by(model, handler):
            yield
    finally:
        with _LOCK:
            _BLOCKS[model] -= 1
            if not _BLOCKS[model]:
                del _BLOCKS[model], model.generate
                own = _REPLACED.pop(model)
                if own:
                    model.generate = own


def _dispatcher(model: Any, generate: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(generate)
    def dispatch(*arguments: Any, **keywords: Any) -> Any:
        handler = (_HANDLERS.get() or {}).get(model)
        if handler is None:
            return generate(*arguments, **keywords)
        options = dict(zip(_POSITIONAL, arguments, strict=False)) | keywords
        ids = options.get("input_ids") if options.get("inputs") is None else options["inputs"]

        def call(**changes: Any) -> Any:
            named = [changes.pop(name, value) for name, value in zip(_POSITIONAL, arguments, strict=False)]
            return generate(*named, *arguments[len(named) :], **keywords | changes)

        with unwatched(model):
            return handler(call, ids, options)

    return dispatch


def observe_call(
    observer: Observer, call: Callable[..., Any], ids: Any, options: Mapping[str, Any]
) -> tuple[Any, list[Observation]]:
    """Run someone else's call to `generate`; gives what it returned and an observation per sequence."""
    prompts = options.get("inputs_embeds") if ids is None else ids
    endings = Endings(observer, options, 1 if prompts is None else len(prompts))
    ends, pad, call = endings.ends, observer.option("pad_token_id", options), partial(call, **endings.changes)
    mask = options.get("attention_mask")
    beyond_tokens = any(value is not None for name, value in options.items() if name.startswith(("pixel", "inputs_e")))
    if ids is None or beyond_tokens or (mask is not None and mask.shape != ids.shape):
        started = perf_counter()
        output = call()
        seconds = perf_counter() - started
        failure = "The prompt was not given as whole rows of tokens, so its states cannot be read."
        sequences, width = getattr(output, "sequences", output), 0 if ids is None else ids.shape[1]
        answers = [
            row[:n] for row, n in zip(sequences[:, width:].tolist(), endings.lengths(sequences, width), strict=True)
        ]
        return output, [
            Observation([], answer, answer[-1] in ends, "live", None, failure, seconds) for answer in answers
        ]
    if mask is None:
        # As `generate` infers it.
        mask = torch.ones_like(ids) if pad is None or pad in ends else ids != pad
    batch = observer.generate(call, ids, mask, options)
    return batch.output, observer.split(batch, endings.lengths(batch.sequences, ids.shape[1]), ends)
