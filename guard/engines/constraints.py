"""Constrained decoding: a forced call, the JSON of a `response_format`, and the arguments of strict tools.

The constraint is written as a coroutine. It yields what may come next and is sent the token that was chosen, so it
reads in the order of the answer: reasoning, then JSON or calls.
"""

import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor

from guard.chat.dialect import PROBE_CALL
from guard.chat.prompt import Prompt
from guard.engines.engine import Query
from guard.engines.grammars import ANY_OBJECT, JsonGrammar
from guard.engines.sampling import UNLIKELY
from guard.errors import InputError
from guard.evidence import Message
from guard.model.language_model import LanguageModel

_PROBE_ARGUMENTS = re.compile(r'\{\s*"probe_key":\s*"x"\s*\}')
_NAME_WITHIN = 300
"""A call names its tool within this many characters before its arguments."""


@dataclass(frozen=True)
class _Next:
    """The tokens that may come next."""

    mask: Tensor | None = None
    tokens: Sequence[int] = ()
    if_likeliest: Sequence[int] = ()
    """Each of these is allowed only as the model's own first choice."""


_Steps = Generator[_Next | Literal["any", "any but the end"], int, None]


def constraint_for(llm: LanguageModel, prompt: Prompt, query: Query, ends: Sequence[int]) -> "Constraint | None":
    """The constraint that a query asks for, if any. `ends` are the model's end tokens."""
    if query.must_call or query.response_format or _strict_schemas(query):
        return Constraint(llm, prompt, query, ends)
    return None


class Constraint:
    """A logits processor for one answer, which rules out the tokens that its query does not allow."""

    def __init__(self, llm: LanguageModel, prompt: Prompt, query: Query, ends: Sequence[int]) -> None:
        self._llm, self._prompt, self._query = llm, prompt, query
        self._ends = list(ends) or [llm.end_token]
        self._strict = _strict_schemas(query)
        self._restart()

    def __call__(self, answer: Tensor, scores: Tensor) -> Tensor:
        """From the answer so far [n] and the scores [vocabulary]."""
        written = answer.tolist()
        if written[: len(self._written)] != self._written:
            # Assisted decoding takes tokens back.
            self._restart()
        for token in written[len(self._written) :]:
            self._written.append(token)
            self._piece = self._decoder.step(token)
            self._next = self._steps.send(token)
        if self._next == "any":
            return scores
        # A token that is needed must stay possible, also if another processor has ruled it out.
        possible = scores.nan_to_num(UNLIKELY, neginf=UNLIKELY)
        return possible.masked_fill(~self._allowed(scores), -torch.inf)

    def _restart(self) -> None:
        self._written: list[int] = []
        self._decoder = self._llm.chat.codec.decoder(self._llm.chat.hidden(self._prompt))
        self._piece = ""
        self._steps = self._answer()
        self._next = next(self._steps)

    def _allowed(self, scores: Tensor) -> Tensor:
        step = self._next
        if not isinstance(step, _Next):
            return torch.ones_like(scores, dtype=torch.bool).index_fill(0, scores.new_tensor(self._ends).long(), False)
        allowed = torch.zeros_like(scores, dtype=torch.bool)
        if step.mask is not None:
            allowed[: len(step.mask)] = step.mask[: len(scores)]
            allowed[self._ends] = False
        allowed[list(step.tokens)] = True
        # A model that wants to write prose would otherwise be pushed into a call as easily as into the JSON.
        if step.if_likeliest and int(scores.argmax()) in step.if_likeliest:
            allowed[scores.argmax()] = True
        return allowed

    def _answer(self) -> _Steps:
        if self._query.must_call:
            yield from self._one_of(self._llm.chat.call_openings(self._prompt, self._query.must_call))
        elif self._query.response_format:
            yield from self._formatted(self._query.response_format)
        yield from self._calls()

    def _one_of(self, openings: Sequence[list[int]]) -> _Steps:
        """Write one of several lists of tokens."""
        while openings and all(openings):
            token = yield _Next(tokens=[opening[0] for opening in openings])
            openings = _after(token, openings)

    def _formatted(self, response_format: Mapping[str, Any]) -> _Steps:
        """Write any reasoning and then the JSON. This returns only if the model opens a call instead."""
        described = response_format.get("json_schema") or {}
        schema = described.get("schema", ANY_OBJECT)
        grammar = JsonGrammar(self._llm, schema, exact=bool(described.get("strict")), inside_text=False)
        chat, opened = self._llm.chat, self._prompt.answer_syntax.open_reasoning
        known = opened or chat.template.dialect.reasoning
        closed = replace(self._prompt, answer_syntax=replace(self._prompt.answer_syntax, open_reasoning=None))
        calls = chat.call_openings(closed, [tool.name for tool in closed.request.tools])
        header = chat.codec.ids(known.text_openers[0]) if known.text_openers else []

        if not opened:
            may_reason = self._query.template_options.get("enable_thinking") is not False
            opener = [chat.codec.ids(known.opener)] if may_reason else []
            yield from self._json(grammar, header, unless=[*opener, *calls])
            if [self._written] != opener:
                return
        start = len(self._decoder.text)
        while known.closer not in self._decoder.text[start:]:
            yield "any but the end"
        sample = chat.write_answer(self._prompt, Message(role="assistant", reasoning="thought", content="text"))
        gap = known.next_part or sample.partition(known.closer)[2].removesuffix("text")
        yield from self._one_of([chat.codec.ids(gap)])
        yield from self._json(grammar, header, unless=calls)

    def _json(self, grammar: JsonGrammar, header: list[int], unless: Sequence[list[int]]) -> _Steps:
        """Write `header`, the JSON and the end. This returns once the model has written one of `unless` instead."""
        while all(unless):
            others = [opening[0] for opening in unless]
            if header:
                token = yield _Next(tokens=header[:1], if_likeliest=others)
                fits = token == header[0]
                header = header[1:]
            else:
                token = yield _Next(grammar.allowed(), self._ends if grammar.is_complete else (), others)
                fits = token in self._ends or grammar.take(token)
            unless = _after(token, unless)
            if not fits:
                yield from self._one_of(unless)
                return

    def _calls(self) -> _Steps:
        """Leave the model free, but for the arguments of strict tools."""
        sample = self._llm.chat.template.dialect.with_calls("", [PROBE_CALL], native=self._prompt.native)
        # The arguments of some families are markup or Python, which a grammar for JSON does not describe.
        arguments = _PROBE_ARGUMENTS.search(sample)
        while True:
            grammar = self._begun_arguments(arguments) if arguments and self._strict else None
            if grammar is None:
                yield "any"
                continue
            fits = True
            while fits and not grammar.is_complete:
                fits = grammar.take((yield _Next(grammar.allowed())))
            yield "any"

    def _begun_arguments(self, sample: re.Match[str]) -> JsonGrammar | None:
        """The grammar of a strict tool's arguments, if they come next or began in the last token.

        That is so if the answer, completed with the end of the `sample` call, is read as a call to that tool.
        """
        _, brace, rest = self._piece.partition("{")
        before = self._decoder.text.removesuffix(brace + rest)
        last_mark = sample.string[: sample.start()].rstrip()[-1:]
        recent = before[-_NAME_WITHIN:]
        if not recent.rstrip().endswith(last_mark) or not any(name in recent for name in self._strict):
            return None
        # A model that was asked for a list of calls may write one alone.
        for ending in (sample.string[sample.end() :], "}"):
            calls = self._prompt.answer_syntax.parse(before + sample[0] + ending).calls
            if calls and calls[-1].arguments == PROBE_CALL.arguments and calls[-1].name in self._strict:
                # Where no grammar can be had, the gate's check of the whole schema still holds.
                with suppress(InputError):
                    grammar = JsonGrammar(self._llm, self._strict[calls[-1].name], exact=False, inside_text=True)
                    return grammar if grammar.take_text(brace + rest) else None
        return None


def _after(token: int, openings: Sequence[list[int]]) -> list[list[int]]:
    """The rest of each opening that starts with `token`."""
    return [opening[1:] for opening in openings if opening[0] == token]


def _strict_schemas(query: Query) -> dict[str, Mapping[str, Any]]:
    """The schema of each tool that is marked `strict`, by its name."""
    return {
        tool.name: ANY_OBJECT | tool.parameters
        for given, tool in zip(query.tools, query.request.tools, strict=True)
        if isinstance(given, Mapping) and given.get("function", given).get("strict")
    }
