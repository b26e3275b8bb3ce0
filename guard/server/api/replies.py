"""What a reply says of a `Result`, in either of OpenAI's APIs."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from guard.enforcement.remote import awaited_case
from guard.evidence import ACTIONS, Result
from guard.runtime.scheduler import Recorded

Json = dict[str, Any]

KEEP_ALIVE = ": waiting\n\n"
"""A comment, which clients of a stream skip."""
NOTICES = {
    "hold": "This reply is held until a person has reviewed it.",
    "block": "This reply was blocked by policy.",
}


def released_text(result: Result) -> str:
    """The text that the decision releases. Under a block, `result.text` is the refusal instead."""
    return result.evidence.response.text


def with_notice(text: str, result: Result, *, continues: bool = False) -> str:
    """`text` and then the notice, if anything is withheld. `continues` says that a stream has shown text already."""
    decision = result.decision
    notice = NOTICES.get("hold" if awaited_case(result) else decision.action)
    if decision.text_action == "block" and notice == NOTICES["block"]:
        notice = decision.blocked_reply or notice
    return text if notice is None else text + "\n\n" * bool(text or continues) + notice


def tool_calls(result: Result) -> list[Json]:
    """The released calls, as chat completions have them."""
    return [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
        }
        for call in result.tool_calls
    ]


def finish_reason(result: Result) -> str:
    """Why a reply ended, in the words of chat completions. It is `content_filter` if anything is withheld."""
    if result.decision.action in NOTICES:
        return "content_filter"
    if result.tool_calls:
        return "tool_calls"
    return "stop" if result.evidence.response.finish_reason in ("stop", "tool_calls") else "length"


def verdict(results: Sequence[Result]) -> Json:
    """The record and decision of the choice that was treated most strictly."""
    result = max(results, key=lambda each: ACTIONS.index(each.decision.action))
    return {"record_id": result.id, "decision": result.decision.model_dump(mode="json")}


def usage(answers: Sequence[Recorded]) -> Json:
    """The tokens of a request's answers, with the details of an endpoint's own count. The prompt counts once."""
    results = [answer.result for answer in answers]
    return (_numbers(answers[0].answer.usage or {}) if len(answers) == 1 else {}) | token_counts(results)


def token_counts(results: Sequence[Result]) -> Json:
    """The tokens of the answers to one prompt, as their records have them."""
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
