"""Putting together an endpoint's chat completion, whether it comes whole or in chunks."""

import json
from collections.abc import Mapping
from typing import Any

from guard.chat.assistant_message import response_of
from guard.engines.engine import TokenChoice
from guard.errors import EndpointError
from guard.evidence import FinishReason, Response
from guard.strings import storable


class Completion:
    """The one choice of a completion, as far as it has arrived."""

    def __init__(self) -> None:
        self.text = self.reasoning = ""
        self.finish: FinishReason | None = None
        self._calls: list[dict[str, str]] = []
        self._by_index: dict[object, dict[str, str]] = {}
        self._logprobs: list[TokenChoice] | None = None
        self._usage: dict[str, Any] | None = None

    def add(self, chunk: Mapping[str, Any]) -> None:
        """Take a whole completion, or the next chunk of one."""
        if chunk.get("error"):
            raise EndpointError("The endpoint reported an error in the middle of its answer.")
        if chunk.get("usage"):
            self._usage = dict(chunk["usage"])
        for choice in (chunk.get("choices") or [])[:1]:
            is_whole = "delta" not in choice and "message" in choice
            part = choice.get("message" if is_whole else "delta") or {}
            self.text += storable(part.get("content") or part.get("refusal") or "")
            self.reasoning += storable(part.get("reasoning_content") or part.get("reasoning") or "")
            for call in part.get("tool_calls") or ():
                self._add_call(call, is_whole)
            tokens = (choice.get("logprobs") or {}).get("content")
            if tokens:
                self._logprobs = [*(self._logprobs or ()), *map(_token_choice, tokens)]
            reason = choice.get("finish_reason")
            if reason in ("abort", "error"):
                raise EndpointError("The endpoint gave up in the middle of its answer.")
            if reason or is_whole:
                self.finish = "length" if reason in ("length", "content_filter") else "stop"

    def response(self, cut_short: FinishReason | None) -> Response:
        """The answer. Of one that was `cut_short`, the calls are left out: none of them is certain to be whole."""
        calls = [] if cut_short else self._calls
        message = {"content": self.text, "reasoning_content": self.reasoning, "tool_calls": calls}
        response = response_of(message, cut_short or self.finish or "error")
        counts = {name: (self._usage or {}).get(name) for name in ("prompt_tokens", "completion_tokens")}
        return response.model_copy(update={name: count for name, count in counts.items() if type(count) is int})

    def extras(self) -> tuple[list[TokenChoice] | None, dict[str, Any] | None]:
        """The log-probabilities and the usage, where the endpoint gave them."""
        return self._logprobs, self._usage

    def _add_call(self, part: Mapping[str, Any], is_whole: bool) -> None:
        call = self._by_index.get(part.get("index"))
        # Some engines give every call the index 0, or none, and tell them apart by id alone.
        if is_whole or call is None or part.get("id") not in (None, "", call["id"]):
            call = self._by_index[part.get("index")] = {"id": part.get("id") or "", "name": "", "arguments": ""}
            self._calls.append(call)
        function = part.get("function") or {}
        arguments = function.get("arguments") or ""
        call["name"] = call["name"] or function.get("name") or ""
        call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _token_choice(token: Mapping[str, Any]) -> TokenChoice:
    leaders = [_token_choice(leader) for leader in token.get("top_logprobs") or ()]
    return TokenChoice(storable(token["token"]), float(token["logprob"]), leaders)
