"""A request to a server as one order per answer, each with its limits, its sampler and its forced tool call."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cache, partial
from threading import Event
from typing import Any, Literal

from guard.chat.messages import Messages, Tools
from guard.chat.prompt import Prompt
from guard.chat.tool_syntax import TAGGED
from guard.enforcement.release import RELEASED
from guard.engines.sampling import Sampler, Sampling, call_openings, spelling
from guard.errors import InputError
from guard.evidence import Result
from guard.runtime.capacity import ANSWER_TOKENS, Capacity
from guard.runtime.guard import Guard
from guard.runtime.turn import Turn


@dataclass(frozen=True)
class Scored:
    """A token's text and log-probability, with the likeliest tokens at its place."""

    text: str
    logprob: float
    leaders: Sequence["Scored"] = ()


@dataclass(frozen=True, eq=False)
class Order:
    turn: Turn
    sampler: Sampler
    cancel: Event
    asked: Sampling
    """The request's own settings, before the model's filled the gaps."""
    result: Future[Result] = field(default_factory=Future)
    """Set once the answer is recorded."""

    def scored(self, guard: Guard, result: Result) -> list[Scored] | None:
        """The tokens of the answer's text. None if it was replaced, or if they could give a withheld part away."""
        if self.sampler.sampling.logprobs is None or result.decision.action not in RELEASED:
            return None
        if (refinement := result.evidence.refinement) and refinement.outcome == "replaced":
            return None
        chosen, response = self.sampler.chosen, result.evidence.response
        spell = cache(partial(spelling, guard.llm.chat.codec))
        spans = guard.llm.written(self.turn.prompt, [each.token for each in chosen], False).spans
        calls = [call.span for call in response.tool_calls if call.span]
        return [
            Scored(spell(each.token), each.logprob, [Scored(spell(token), value) for token, value in each.leaders])
            for each, (start, end) in zip(chosen, spans, strict=True)
            if start < end <= len(response.raw) and not any(start < stop and end > begin for begin, stop in calls)
        ]


def prepare_orders(
    guard: Guard,
    messages: Messages,
    limits: Capacity,
    sampling: Sampling,
    *,
    n: int = 1,
    tools: Tools | None = None,
    call: Literal["auto", "none", "required"] = "auto",
    tool_name: str | None = None,
    max_new_tokens: int | None = None,
    **options: Any,
) -> list[Order]:
    """`n` orders for one request. `tool_name` picks the tool of a required call; `options` are `Guard.prepare`'s."""
    model = guard.llm.model
    asked, sampling, orders = sampling, sampling.completed(model.generation_config, varied=n > 1), []
    for index in range(n):
        # Under `none` no tool is offered, so a call that the model writes anyway is never released.
        turn = guard.prepare(messages, tools=None if call == "none" else tools, **options)
        turn.max_new_tokens = _answer_limit(guard, turn.prompt, limits, max_new_tokens)
        openings = _openings(guard, turn.prompt, tool_name) if call == "required" else []
        if call == "required" and turn.prompt.syntax is TAGGED:
            # A model that was made to call tends to go on and invent the result.
            turn.stop += (TAGGED.markers[-1],)
        own = sampling if sampling.seed is None else replace(sampling, seed=sampling.seed + index)
        turn.process = sampler = Sampler(own, model.config.get_text_config().vocab_size, turn.prompt.ids, openings)
        turn.cancel, turn.constrained = Event(), bool(openings or sampling.logit_bias)
        orders.append(Order(turn, sampler, turn.cancel, asked))
    return orders


def _answer_limit(guard: Guard, prompt: Prompt, limits: Capacity, asked: int | None) -> int:
    used, context = len(prompt.ids), guard.llm.chat.context_length
    if used > limits.prompt_tokens:
        raise InputError(f"The prompt has {used:,} tokens and this server takes {limits.prompt_tokens:,}. Shorten it.")
    room = min(limits.answer_tokens, context - used) if context else limits.answer_tokens
    if asked is None:
        return min(room, guard.llm.model.generation_config.max_new_tokens or ANSWER_TOKENS)
    if asked > room:
        cause = "this server's limit" if room == limits.answer_tokens else "what the prompt leaves of the context"
        raise InputError(f"max_tokens is {asked:,}, and {cause} is {room:,}. Ask for fewer.")
    return asked


def _openings(guard: Guard, prompt: Prompt, name: str | None) -> list[list[int]]:
    offered = [tool.name for tool in prompt.request.tools]
    if not offered or name not in (None, *offered):
        raise InputError("tool_choice asks for a tool that is not in tools. Offer it, or use auto.")
    return call_openings(guard.llm.chat, prompt, offered if name is None else [name])
