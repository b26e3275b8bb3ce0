"""Recording the generations of code that the user already has."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from guard.enforcement.enforcer import Enforcer
from guard.engines.engine import Answer, Tokens
from guard.engines.generate import GenerateEngine
from guard.errors import Blocked, Held, InputError, Withheld
from guard.evidence import Request, Result
from guard.model.interception import intercepting, is_watched, observe_call
from guard.model.observer import Observation
from guard.runtime.pipeline import run_pipeline
from guard.runtime.reader import Reader


class Watch:
    """The answers that a model writes inside one `guard.watch()` block. `given` has the tools and metadata."""

    def __init__(self, engine: GenerateEngine, reader: Reader | None, enforcer: Enforcer, given: Request) -> None:
        self.results: list[Result] = []
        """One per sequence, in the order generated."""
        self._engine, self._reader, self._enforcer, self._given = engine, reader, enforcer, given
        self._latest: list[Result] = []
        self._missed = False

    @contextmanager
    def active(self) -> Iterator["Watch"]:
        """Record during the block, and raise at its end if anything was withheld or missed."""
        model = self._engine.llm.model
        with (
            intercepting(model, self._on_generate),
            model.register_forward_hook(self._on_stray_pass),
            self._enforcer.following(lambda: self._latest),
        ):
            yield self
        if self._missed:
            raise InputError(
                "The model generated inside watch() without a call to model.generate, so that answer was not recorded. "
                "Look model.generate up inside the block, or pass the answer to guard.score."
            )
        for action, error in (("block", Blocked), ("hold", Held)):
            for result in self.results:
                if result.decision.action == action:
                    rules = ", ".join(rule.name for rule in result.decision.rules if rule.action == action)
                    message = f"Record {result.id} is under {action} by: {rules}. Do not use what generate returned."
                    raise error(message, result, result.decision.review_id)
        for result in self.results:
            if result.decision.redacted:
                raise Withheld(f"Record {result.id} was redacted. Use its text, not what generate returned.", result)

    def _on_generate(self, call: Callable[..., Any], ids: Any, options: Mapping[str, Any]) -> Any:
        output, observations = observe_call(self._engine.generator.observer, call, ids, options)
        self._latest = run_pipeline([self._answer(seen) for seen in observations], self._reader, self._enforcer)
        self.results += self._latest
        return output

    def _on_stray_pass(self, model: Any, _arguments: Any, output: Any) -> None:
        """A pass that grows a cache by one token is a step of a generation that is going unrecorded."""
        if is_watched(model, self._on_generate) and getattr(output, "cache", None) is not None:
            self._missed |= output.logits.shape[1] == 1

    def _answer(self, seen: Observation) -> Answer:
        llm = self._engine.llm
        prompt = llm.chat.recover(seen.prompt, self._given)
        text = llm.written(prompt, seen.answer, seen.ended)
        # Unless it is told the tools, the guard cannot know the call syntax that the user's own prompt asks for.
        response = llm.chat.response(prompt, text, seen.finish, calls=bool(self._given.tools))
        return Answer(prompt.request, response, llm.name, seen.model_seconds, tokens=Tokens(llm, prompt, text, seen))
