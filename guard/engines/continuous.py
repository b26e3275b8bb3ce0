"""The engine of a server: concurrent requests join one running batch."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import cache, partial
from typing import Any

from guard.chat.prompt import Prompt
from guard.engines.capacity import ANSWER_TOKENS, Capacity
from guard.engines.constraints import constraint_for
from guard.engines.engine import Answer, Listener, Meanwhile, Query, TokenChoice
from guard.engines.generate import GenerateEngine
from guard.engines.local import LocalTask, Writing, with_reasoning_effort
from guard.engines.model_thread import ModelThread
from guard.engines.sampling import Sampler, spelling
from guard.engines.sampling_settings import Sampling
from guard.errors import InputError
from guard.model.continuous_batching import Finished, open_batch
from guard.model.generation import Job
from guard.model.observer import Observation

Ending = Future[Observation | Exception]


class ContinuousEngine:
    """Any number of threads call `write`, and `thread` runs the model. A query's options have OpenAI's names.

    It uses the model, the hooks and the cache of conversations that `local` has.
    """

    def __init__(self, local: GenerateEngine, capacity: Capacity, thread: ModelThread) -> None:
        self._local, self._llm, self._capacity, self._thread = local, local.llm, capacity, thread
        self._waiting: deque[tuple[Job, Ending]] = deque()
        self._running: dict[int, Ending] = {}
        self._generator = local.generator
        self._batch = open_batch(self._generator)
        thread.batch = self

    @property
    def name(self) -> str:
        """The model that writes."""
        return self._llm.name

    def prepare(self, query: Query, listener: Listener | None = None) -> LocalTask:
        """Write the prompt, and give the answer a sampler of its own."""
        llm, chat = self._llm, self._llm.chat
        query = with_reasoning_effort(llm, query)
        prompt = chat.prompt(query.request, query.untrusted_roles, query.template_options)
        sampling = _sampling(query.options).completed(llm.model.generation_config, varied=query.one_of_several)
        constraint = constraint_for(llm, prompt, query, self._generator.observer.end_tokens({}))
        stop = query.stop + (chat.stops_after_call(prompt) if query.must_call else ())
        sampler = Sampler(sampling, llm.model.config.get_text_config().vocab_size, prompt.ids, constraint)
        limit = self._answer_limit(prompt, query.max_new_tokens)
        repeatable = not (query.must_call or query.response_format or sampling.logit_bias)
        return LocalTask(replace(query, options={}), listener, llm, prompt, limit, stop, sampler, repeatable)

    def write(self, tasks: Sequence[LocalTask], meanwhile: Meanwhile | None = None) -> list[Answer]:
        """Have `tasks` join the batch, and wait for them."""
        ends, writings = self._generator.observer.end_tokens({}), [Writing(task) for task in tasks]
        entries = [(writing.job(ends, keep_cache=False), Ending()) for writing in writings]
        self._waiting.extend(entries)
        self._thread.wake()
        answers = [writing.finish(outcome.result()) for writing, (_, outcome) in zip(writings, entries, strict=True)]
        return [replace(answer, logprobs=_logprobs(task, answer)) for task, answer in zip(tasks, answers, strict=True)]

    @property
    def busy(self) -> bool:
        """Whether any answer waits or is being written."""
        return bool(self._waiting or self._running)

    def pause(self) -> None:
        """Take the hooks off the model, for other work with it."""
        self._batch.pause()

    def step(self) -> None:
        """Admit the answers that wait, and give each one more token."""
        # A new policy may watch other concepts, and one batch is read in one way.
        if self._generator is not self._local.generator and not self._running:
            self._generator = self._local.generator
            self._batch = open_batch(self._generator)
        while self._waiting and self._generator is self._local.generator:
            job, outcome = self._waiting.popleft()
            self._running[id(job)] = outcome
            self._advance(partial(self._batch.add, job))
        self._advance(self._batch.step)

    def _advance(self, move: Callable[[], Finished]) -> None:
        try:
            finished = [(self._running.pop(id(job)), ending) for job, ending in move()]
        except Exception as error:
            # A batch keeps one row's error from the others, so this one is its own, and it cannot go on.
            self._batch.pause()
            finished = [(outcome, error) for outcome in self._running.values()]
            self._running, self._batch = {}, open_batch(self._generator)
        for outcome, ending in finished:
            outcome.set_result(ending)

    def _answer_limit(self, prompt: Prompt, asked: int | None) -> int:
        most, used, context = self._capacity, len(prompt.ids), self._llm.chat.context_length
        if used > most.prompt_tokens:
            raise InputError(
                f"The prompt has {used:,} tokens and this server takes {most.prompt_tokens:,}. Shorten it."
            )
        room = min(most.answer_tokens, context - used) if context else most.answer_tokens
        if asked is None:
            return min(room, self._llm.model.generation_config.max_new_tokens or ANSWER_TOKENS)
        if asked > room:
            cause = "this server's limit" if room == most.answer_tokens else "what the prompt leaves of the context"
            raise InputError(f"max_tokens is {asked:,}, and {cause} is {room:,}. Ask for fewer.")
        return asked


def _sampling(options: Mapping[str, Any]) -> Sampling:
    fields = dict(options)
    alternatives = fields.pop("top_logprobs", 0)
    fields["logprobs"] = alternatives if fields.get("logprobs") else None
    fields["logit_bias"] = {int(token): bias for token, bias in fields.get("logit_bias", {}).items()}
    return Sampling(**fields)


def _logprobs(task: LocalTask, answer: Answer) -> list[TokenChoice] | None:
    """Those of the answer's text, without its reasoning and its calls."""
    sampler, response = task.process, answer.response
    if not isinstance(sampler, Sampler) or sampler.sampling.logprobs is None or answer.tokens is None:
        return None
    spell = cache(partial(spelling, task.llm.chat.codec))
    left_out = [span for span in (response.reasoning_span, *(call.span for call in response.tool_calls)) if span]
    choices = []
    for chosen, (start, end) in zip(sampler.chosen, answer.tokens.text.spans, strict=False):
        if start < end and not any(start < stop and end > begin for begin, stop in left_out):
            leaders = [TokenChoice(spell(token), logprob) for token, logprob in chosen.leaders]
            choices.append(TokenChoice(spell(chosen.token), chosen.logprob, leaders))
    return choices
