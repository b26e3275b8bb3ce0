"""Putting together an endpoint's chat completion, whether it comes whole or in chunks."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from guard.chat.assistant_message import response_of
from guard.chat.messages import to_request
from guard.enforcement.answer_syntax.answers import AnswerSyntax
from guard.engines.engine import TokenChoice
from guard.errors import EndpointError
from guard.evidence import FinishReason, Response
from guard.strings import storable

_SYNTAX = AnswerSyntax()
_REASONING_OPENERS = tuple(known.opener for known in _SYNTAX.reasoning_formats)
_LEAST_LOGPROB = -9999.0
"""What OpenAI's API reports for a token that has no chance."""


@dataclass
class _ArrivingCall:
    id: Any
    name: str = ""
    arguments: str = ""

    def ends_before(self, call_id: Any, name: str, arguments: str) -> bool:
        """Whether a part with the same index starts another call. Some engines give every call the index 0, or none."""
        if not (name and self.name):
            return False
        if call_id and self.id:
            return bool(call_id != self.id)
        return bool(arguments) and _is_json(self.arguments)


class Completion:
    """The one choice of a completion, as far as it has arrived."""

    def __init__(self) -> None:
        self.finish: FinishReason | None = None
        self.logprobs: list[TokenChoice] = []
        self.usage: dict[str, Any] | None = None
        self._content = ""
        self._reasoning = ""
        self._has_choice = False
        self._calls: list[_ArrivingCall] = []
        self._by_index: dict[object, _ArrivingCall] = {}

    def add(self, chunk: Mapping[str, Any]) -> None:
        """Take a whole completion, or the next chunk of one."""
        if isinstance(chunk.get("usage"), dict):
            self.usage = chunk["usage"]
        if not chunk.get("choices"):
            return
        self._has_choice = True
        choice = chunk["choices"][0]
        is_whole = bool(choice.get("message")) and not choice.get("delta")
        part = choice.get("message" if is_whole else "delta") or {}
        self._add_text(part)
        for call in part.get("tool_calls") or ():
            self._add_call(call, is_whole)
        tokens = (choice.get("logprobs") or {}).get("content")
        self.logprobs += map(_token_choice, tokens or ())

        reason = choice.get("finish_reason")
        if reason in ("abort", "error"):
            raise EndpointError("The endpoint gave up in the middle of its answer.")
        if reason or is_whole:
            self.finish = "length" if reason in ("length", "model_length", "content_filter") else "stop"

    def end(self) -> None:
        """Take a stream's `[DONE]`, which some engines send without a finish reason."""
        if self._has_choice:
            self.finish = self.finish or "stop"

    @property
    def is_empty(self) -> bool:
        """Whether nothing of the answer has arrived."""
        return not (self._content or self._reasoning or self._calls)

    def certain(self) -> tuple[str, str]:
        """The reasoning and the text that can be streamed: the final ones start with them, whatever follows."""
        start = self._content.lstrip()
        if start.startswith(_REASONING_OPENERS):
            thoughts, text = _SYNTAX.certain(self._content)
            return self._reasoning + thoughts, text
        may_open_reasoning = any(opener.startswith(start) for opener in _REASONING_OPENERS)
        return self._reasoning, "" if may_open_reasoning else self._content

    def response(self, cut_short: FinishReason | None) -> Response:
        """The answer. Of one that was `cut_short`, the calls are left out: none of them is certain to be whole."""
        finish = cut_short or self.finish or "error"
        calls = [] if cut_short else [{"name": call.name, "arguments": call.arguments} for call in self._calls]
        if calls and finish == "length":
            # Arguments that the limit cut off before they began must not read as "no arguments".
            calls[-1]["arguments"] = calls[-1]["arguments"] or "{"
        message = {"content": self._content, "reasoning_content": self._reasoning, "tool_calls": calls}
        response = response_of(message, finish)
        counts = {name: (self.usage or {}).get(name) for name in ("prompt_tokens", "completion_tokens")}
        return response.model_copy(update={name: count for name, count in counts.items() if _is_count(count)})

    def _add_text(self, part: Mapping[str, Any]) -> None:
        if any(part.get(name) for name in ("audio", "images", "function_call")):
            raise EndpointError("The endpoint answered with audio, images or a function_call, which cannot be guarded.")
        content = part.get("content") or part.get("refusal") or ""
        reasoning = part.get("reasoning_content") or part.get("reasoning") or part.get("thinking") or ""
        if not isinstance(content, str):
            # Mistral's API gives a list of text parts and thinking parts.
            (message,) = to_request([{"role": "assistant", "content": content}]).messages
            content, reasoning = message.content, reasoning or message.reasoning
        self._content += storable(content)
        self._reasoning += storable(reasoning)

    def _add_call(self, part: Mapping[str, Any], is_whole: bool) -> None:
        function = part.get("function") or {}
        name, arguments = function.get("name") or "", function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        call = self._by_index.get(part.get("index"))
        if is_whole or call is None or call.ends_before(part.get("id"), name, arguments):
            call = _ArrivingCall(part.get("id"))
            self._by_index[part.get("index")] = call
            self._calls.append(call)
        # A name may come in pieces, or again with each piece of the arguments.
        if name != call.name:
            call.name += name
        call.arguments += arguments


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**31


def _token_choice(token: Mapping[str, Any]) -> TokenChoice:
    leaders = [_token_choice(leader) for leader in token.get("top_logprobs") or ()]
    logprob = token["logprob"]
    # JSON has no minus infinity, so llama.cpp writes null.
    is_finite = logprob is not None and math.isfinite(logprob)
    return TokenChoice(storable(token["token"]), float(logprob) if is_finite else _LEAST_LOGPROB, leaders)
