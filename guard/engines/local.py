"""What the engines for a model in this process share: the task, and following its answer token by token."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from guard.chat.prompt import Prompt
from guard.chat.rendering import chat_turn
from guard.chat.text import Text
from guard.enforcement.answer_syntax.tool_syntax import before_marker
from guard.engines.engine import Answer, Query, Task, Tokens
from guard.evidence import FinishReason, Response
from guard.model.generation import Job
from guard.model.language_model import LanguageModel
from guard.model.observer import Observation
from guard.model.prefixes import Prefix, is_conversation

_LONG_PROMPT = 256
"""A first turn of this many tokens is kept in case a second follows. A shorter one is cheap to read again."""


@dataclass(frozen=True, eq=False)
class LocalTask(Task):
    """A query written out in the model's chat template."""

    llm: LanguageModel
    prompt: Prompt
    max_new_tokens: int
    stop: tuple[str, ...]
    process: Callable[[Tensor, Tensor], Tensor] | None
    """This answer's own logits processor; see `Job.process`."""
    repeatable: bool
    """Whether refinement may write it again: nothing forces its tokens, and no code of the caller's shapes it."""

    def answer(self, seen: Observation, *, cancelled: bool = False, cache: Prefix | None = None) -> Answer:
        """The answer that the model wrote in `seen`, cut before the first stop string."""
        text = self.llm.written(self.prompt, seen.answer, seen.ended)
        finish: FinishReason = "cancelled" if cancelled else seen.finish
        cuts = [text.text.index(stop) for stop in self.stop if stop in text.text]
        if cuts:
            text, finish = _cut(text, min(cuts)), "stop"
        response = self.llm.chat.response(self.prompt, text, finish)
        if not self.query.parallel_tool_calls and len(response.tool_calls) > 1:
            text, response = self._first_call_only(text, response)
        tokens = Tokens(self.llm, self.prompt, text, seen, self if self.repeatable and not cancelled else None, cache)
        return Answer(self.prompt.request, response, self.llm.name, seen.model_seconds, tokens=tokens)

    def _first_call_only(self, text: Text, response: Response) -> tuple[Text, Response]:
        """End the answer with its first call. Calls that are written as one list share a span, and so stay in `raw`."""
        first = response.tool_calls[0]
        text = _cut(text, first.span[1]) if first.span else text
        shorter = self.llm.chat.response(self.prompt, text, response.finish_reason)
        return text, shorter.model_copy(update={"tool_calls": (first,)})


def with_reasoning_effort(llm: LanguageModel, query: Query) -> Query:
    """Turn the option `reasoning_effort` into the chat template's variables, unless the caller has set those.

    Some templates take a level, some can only turn reasoning on or off, and the rest ignore both.
    """
    options = dict(query.options)
    effort = options.pop("reasoning_effort", None)
    if effort is None:
        return replace(query, options=options)
    reasons = effort not in ("none", "minimal")
    variables: dict[str, object] = {"enable_thinking": reasons}
    # A template may refuse the levels that it does not have.
    for level in (effort, "high") if reasons else ("low", "none"):
        if llm.chat.template.renderer.attempt([chat_turn("user", "Hi")], options={"reasoning_effort": level}):
            variables["reasoning_effort"] = level
            break
    return replace(query, options=options, template_options={**variables, **query.template_options})


class Writing:
    """One task while the model writes its answer."""

    def __init__(self, task: LocalTask) -> None:
        self.task = task
        self._chat = task.llm.chat
        self._decoder = self._chat.codec.decoder(self._chat.hidden(task.prompt))
        self._cancelled = False
        self._cache: Prefix | None = None

    def job(self, ends: Sequence[int], *, keep_cache: bool) -> Job:
        """Its row of a batch. `ends` are the model's end tokens, and `keep_cache` is for refinement."""
        task = self.task

        def on_token(token: int) -> bool:
            return token in ends or self._follow(token)

        return Job(
            task.prompt.ids,
            task.max_new_tokens,
            on_token=on_token if task.listener or task.stop else None,
            process=task.process,
            keep_prefix=is_conversation(task.prompt.request) or len(task.prompt.ids) >= _LONG_PROMPT,
            on_cache=self._keep if keep_cache else None,
        )

    def finish(self, outcome: Observation | Exception) -> Answer:
        """The answer, from how its job ended."""
        if isinstance(outcome, Observation):
            return self.task.answer(outcome, cancelled=self._cancelled, cache=self._cache)
        response = self._chat.response(self.task.prompt, self._decoder.finish(), "error")
        return Answer(self.task.prompt.request, response, self.task.llm.name, error=outcome)

    def _keep(self, cache: Prefix) -> None:
        self._cache = cache

    def _follow(self, token: int) -> bool:
        """Tell the listener of a new token. True when the answer must end here."""
        listener, stop = self.task.listener, self.task.stop
        if listener and listener.cancelled:
            self._cancelled = True
            return True
        self._decoder.step(token)
        text = self._decoder.text
        if listener and listener.wants_text:
            listener.hear(*self._chat.certain(self.task.prompt, text[: before_marker(text, stop)]))
        return any(string in text for string in stop)


def _cut(text: Text, end: int) -> Text:
    """The tokens stay, since the model wrote them. Those after `end` cover no characters."""
    return Text(text.text[:end], text.ids, [(min(start, end), min(stop, end)) for start, stop in text.spans])
