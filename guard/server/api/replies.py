"""A `Result` as an OpenAI completion, whole or in chunks."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from guard.enforcement.remote import awaited_case
from guard.engines.engine import TokenChoice
from guard.evidence import ACTIONS, Result
from guard.runtime.scheduler import Recorded

Json = dict[str, Any]

NOTICES = {
    "hold": "This reply is held until a person has reviewed it.",
    "block": "This reply was blocked by policy.",
}


def released_text(result: Result) -> str:
    """Under a block, a result's own text is the refusal."""
    return result.evidence.response.text


def with_notice(text: str, result: Result, *, continues: bool = False) -> str:
    """`continues` says that a stream has already shown text."""
    notice = NOTICES.get("hold" if awaited_case(result) else result.decision.action)
    return text if notice is None else text + "\n\n" * bool(text or continues) + notice


def choice(index: int, result: Result, scored: Sequence[TokenChoice] | None = None) -> Json:
    content, calls = with_notice(released_text(result), result), tool_calls(result)
    message: Json = {"role": "assistant", "content": content or (None if calls else ""), "refusal": None}
    optional = {"reasoning_content": result.reasoning, "tool_calls": calls}
    message |= {name: value for name, value in optional.items() if value}
    return {"message": message, **ending(index, result, scored)}


def tool_calls(result: Result) -> list[Json]:
    return [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
        }
        for call in result.tool_calls
    ]


def ending(index: int, result: Result, scored: Sequence[TokenChoice] | None) -> Json:
    """What a whole choice shares with the last chunk of a streamed one."""
    if result.decision.action in NOTICES:
        finish = "content_filter"
    elif result.tool_calls:
        finish = "tool_calls"
    else:
        finish = "stop" if result.evidence.response.finish_reason in ("stop", "tool_calls") else "length"
    tokens = [_token(each) | {"top_logprobs": [*map(_token, each.leaders)]} for each in scored or ()]
    logprobs = None if scored is None else {"content": tokens, "refusal": None}
    return {"index": index, "finish_reason": finish, "logprobs": logprobs, "guard": verdict([result])}


def verdict(results: Sequence[Result]) -> Json:
    """The record and decision of the choice that was treated most strictly."""
    result = max(results, key=lambda each: ACTIONS.index(each.decision.action))
    return {"record_id": result.id, "decision": result.decision.model_dump(mode="json")}


def usage(answers: Sequence[Recorded]) -> Json:
    """The tokens of a request's answers, with the details of an endpoint's own count. The prompt counts once."""
    results = [answer.result for answer in answers]
    return (_numbers(answers[0].answer.usage or {}) if len(answers) == 1 else {}) | _counts(results)


def _counts(results: Sequence[Result]) -> Json:
    prompt = results[0].evidence.response.prompt_tokens
    written = sum(result.evidence.response.completion_tokens for result in results)
    return {"prompt_tokens": prompt, "completion_tokens": written, "total_tokens": prompt + written}


def _numbers(counts: Mapping[str, Any]) -> Json:
    """Only the numbers of an endpoint's usage go on, since the policy has seen no text in it."""
    kept: Json = {}
    for name, value in counts.items():
        if isinstance(value, Mapping):
            kept[name] = _numbers(value)
        elif isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            kept[name] = value
    return kept


def completion(model: str, results: Sequence[Result], choices: Sequence[Json]) -> Json:
    return {
        "id": results[0].id,
        "object": "chat.completion",
        "created": int(results[0].created_at.timestamp()),
        "model": model,
        "choices": choices,
        "usage": _counts(results),
        "guard": verdict(results),
    }


def _token(scored: TokenChoice) -> Json:
    """A token that is part of a character has no text of its own to take bytes from."""
    spelled = None if "\ufffd" in scored.text else list(scored.text.encode())
    return {"token": scored.text, "logprob": scored.logprob, "bytes": spelled}
