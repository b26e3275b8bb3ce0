"""Letting another engine generate, and taking the evidence by one pass over its answer."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter

from guard.engines.endpoint import Ending, Upstream, exact_prompt
from guard.errors import InputError
from guard.evidence import Evidence
from guard.model.observer import Observation
from guard.runtime.capacity import Capacity
from guard.runtime.guard import Guard
from guard.runtime.orders import Order
from guard.runtime.scheduler import Scheduler


class Relay(Scheduler):
    """Up to `limits.batch` answers are with the engine at once, which batches them itself."""

    def __init__(self, guard: Guard, limits: Capacity, upstream: Upstream) -> None:
        super().__init__(guard, limits)
        self._upstream = upstream
        self._readers = ThreadPoolExecutor(limits.batch, "guard-upstream")

    def submit(self, orders: Sequence[Order], emit: Callable[[int, str], None] | None = None) -> None:
        sampling, settings = orders[0].asked, self.guard.llm.model.generation_config
        for name in ("logprobs", "top_k", "min_p", "repetition_penalty"):
            if getattr(sampling, name) not in (None, getattr(settings, name, None)):
                raise InputError(f"{name} is not supported with an upstream engine. Leave it out.")
        super().submit(orders, emit)

    def _start(self, order: Order) -> None:
        self._readers.submit(self._relay, order)

    def _relay(self, order: Order) -> None:
        turn, opening, codec = order.turn, order.sampler.opening, self.guard.llm.chat.codec
        started, error = perf_counter(), None
        try:
            if order.cancel.is_set():
                examine = partial(turn.unanswered, self.guard.witness)
            else:
                ending, room = Ending(False), turn.max_new_tokens - len(opening)
                if not turn.relay(codec.decode(opening[: turn.max_new_tokens]).text) and room > 0:
                    prompt = exact_prompt(codec, turn.prompt, opening)
                    ending = self._upstream.complete(prompt, order.sampler.sampling, room, turn.relay)
                examine = partial(self._replayed, order, ending, perf_counter() - started)
        except Exception as failure:
            examine, error = partial(turn.failed, self.guard.witness, failure), failure
        self.call(partial(self._conclude, order, examine, error))

    def _replayed(self, order: Order, ending: Ending, seconds: float) -> Evidence:
        turn, witness = order.turn, self.guard.witness
        prompt, answer = turn.prompt.ids, turn.so_far().ids
        if ending.ended or not answer:
            answer = [*answer, self.guard.llm.end_token]
        sent = len(prompt) + len(order.sampler.opening)
        if ending.prompt_tokens in (None, sent):
            seen = witness.observer.replay(prompt, answer, ending.ended, seconds)
        else:
            why = f"The upstream engine read {ending.prompt_tokens} prompt tokens where this model reads {sent}."
            seen = Observation(prompt, answer, ending.ended, "replay", failure=why, model_seconds=seconds)
        return self.guard.examine(witness, turn, seen)
