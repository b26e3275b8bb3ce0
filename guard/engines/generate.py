"""The engine that calls the model's own `generate`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from guard.engines.constraints import constraint_for
from guard.engines.engine import Answer, Listener, Meanwhile, Query
from guard.engines.local import LocalTask, Writing, with_reasoning_effort
from guard.errors import InputError
from guard.model.generation import Generator
from guard.model.interception import unwatched
from guard.model.language_model import LanguageModel
from guard.model.observer import Observation, Observer

MAX_NEW_TOKENS = 256
"""When neither the call nor the model's generation settings give a limit."""

_REFUSED = {
    "max_length": "max_length would count padding and the template's tokens. Use max_new_tokens.",
    "streamer": "A streamer would show text before the policy has seen it. Use guard.stream.",
    "stop_strings": "Use stop= in place of stop_strings=.",
}
_SHAPING = ("logits_processor", "prefix_allowed_tokens_fn", "stopping_criteria", "custom_generate", "assistant_model")
"""Options of `generate` with a state of their own, which retries in a batch of another shape cannot follow."""


class GenerateEngine:
    """Writes a padded batch of answers in the calling thread. A query's options are those of `generate`."""

    def __init__(self, llm: LanguageModel, prefix_bytes: int = 0) -> None:
        self.llm = llm
        self.generator = Generator(Observer(llm.model), llm.chat.context_length, prefix_bytes)
        """Replace it to have the model's hidden states read."""
        self.keep_cache = False
        """Whether each answer comes with its attention cache, which refinement goes on from."""

    @property
    def name(self) -> str:
        """The model that writes."""
        return self.llm.name

    def prepare(self, query: Query, listener: Listener | None = None) -> LocalTask:
        """Write the prompt. Options that would get around the guard are refused."""
        query = with_reasoning_effort(self.llm, query)
        chat, options = self.llm.chat, _for_generate(query.options)
        prompt = chat.prompt(query.request, query.untrusted_roles, query.template_options)
        limit = query.max_new_tokens or self.generator.observer.option("max_new_tokens", options) or MAX_NEW_TOKENS
        stop = query.stop + (chat.stops_after_call(prompt) if query.must_call else ())
        is_forced = bool(query.must_call or query.response_format)
        process = constraint_for(self.llm, prompt, query, self.generator.observer.end_tokens(options))
        if self.generator.observer.option("num_beams", options) not in (None, 1):
            # Beams cannot be followed token by token, so they run to their end, and strict tools are left to the gate.
            listener = listener if listener and listener.wants_text else None
            process = process if is_forced else None
        repeatable = not (is_forced or any(options.get(name) for name in _SHAPING))
        return LocalTask(replace(query, options=options), listener, self.llm, prompt, limit, stop, process, repeatable)

    def write(self, tasks: Sequence[LocalTask], meanwhile: Meanwhile | None = None) -> list[Answer]:
        """Answer `tasks` in one batch."""
        generator, options = self.generator, tasks[0].query.options
        writings, ends = [Writing(task) for task in tasks], generator.observer.end_tokens(options)
        jobs = [writing.job(ends, keep_cache=self.keep_cache) for writing in writings]
        outcomes: list[Observation | Exception] = []
        try:
            with unwatched(self.llm.model):
                outcomes += generator.run(jobs, options)
        except Exception as error:
            outcomes += [error] * len(jobs)
        return [writing.finish(outcome) for writing, outcome in zip(writings, outcomes, strict=True)]


def _for_generate(options: Mapping[str, Any]) -> Mapping[str, Any]:
    for name, refusal in _REFUSED.items():
        if options.get(name) is not None:
            raise InputError(refusal)
    if options.get("top_k") == -1:
        options = {**options, "top_k": 0}
    if options.get("temperature") == 0:
        # Chat clients ask for the likeliest token in this way, which `generate` refuses.
        return {name: value for name, value in options.items() if name != "temperature"} | {"do_sample": False}
    return options
