"""Answers in the shape of OpenAI's chat completions, whole or in chunks."""

import json
import time
from collections.abc import AsyncIterator, Sequence

from guard.enforcement.release import RELEASED
from guard.engines.engine import TokenChoice
from guard.evidence import Result
from guard.runtime.scheduler import Recorded
from guard.runtime.streams import StreamPiece
from guard.server.api import replies
from guard.server.api.exchange import Exchange
from guard.server.api.refusals import Refusal
from guard.server.api.replies import Json


def whole(model: str, answers: Sequence[Recorded]) -> Json:
    """The completion for a request that is not streamed."""
    choices = [_choice(index, answer.result, _logprobs(answer)) for index, answer in enumerate(answers)]
    return _completion(model, [answer.result for answer in answers], choices, replies.usage(answers))


def resumed(model: str, result: Result) -> Json:
    """The completion of a held reply as it now stands."""
    return _completion(model, [result], [_choice(0, result, None)], replies.token_counts([result]))


async def stream(model: str, exchange: Exchange, *, with_usage: bool) -> AsyncIterator[str]:
    """The completion as server-sent events."""
    head = {"id": exchange.record_id, "object": "chat.completion.chunk", "created": int(time.time()), "model": model}

    def event(*choices: Json, **more: Json) -> str:
        return f"data: {json.dumps({**head, 'choices': choices, **more})}\n\n"

    def delta(index: int, **fields: object) -> str:
        return event({"index": index, "delta": fields, "finish_reason": None})

    answers: list[Recorded] = []
    verdict: Json = {}
    yield "".join(delta(index, role="assistant", content="") for index in range(exchange.count))
    try:
        async for index, update in exchange.updates():
            if update is None:
                yield replies.KEEP_ALIVE
            elif isinstance(update, StreamPiece):
                parts = {"reasoning_content": update.reasoning, "content": update.text}
                yield "".join(delta(index, **{name: text}) for name, text in parts.items() if text)
            else:
                answers.append(update)
                verdict = replies.verdict([answer.result for answer in answers])
                for position, call in enumerate(replies.tool_calls(update.result)):
                    yield delta(index, tool_calls=[{"index": position, **call}])
                yield event({"delta": {}, **_ending(index, update.result, _logprobs(update))}, guard=verdict)
    except Exception as error:
        yield f"data: {json.dumps(Refusal.of(error).body())}\n\n"
        return
    if with_usage:
        yield event(usage=replies.usage(answers), guard=verdict)
    yield "data: [DONE]\n\n"


def _completion(model: str, results: Sequence[Result], choices: Sequence[Json], usage: Json) -> Json:
    return {
        "id": results[0].id,
        "object": "chat.completion",
        "created": int(results[0].created_at.timestamp()),
        "model": model,
        "choices": choices,
        "usage": usage,
        "guard": replies.verdict(results),
    }


def _choice(index: int, result: Result, scored: Sequence[TokenChoice] | None) -> Json:
    content = replies.with_notice(replies.released_text(result), result)
    calls = replies.tool_calls(result)
    message: Json = {"role": "assistant", "content": content or (None if calls else ""), "refusal": None}
    optional = {"reasoning_content": result.reasoning, "tool_calls": calls}
    message |= {name: value for name, value in optional.items() if value}
    return {"message": message, **_ending(index, result, scored)}


def _ending(index: int, result: Result, scored: Sequence[TokenChoice] | None) -> Json:
    """What a whole choice has in common with the last chunk of a streamed one."""
    tokens = [_token(each) | {"top_logprobs": [*map(_token, each.leaders)]} for each in scored or ()]
    return {
        "index": index,
        "finish_reason": replies.finish_reason(result),
        "logprobs": None if scored is None else {"content": tokens, "refusal": None},
        "guard": replies.verdict([result]),
    }


def _logprobs(recorded: Recorded) -> Sequence[TokenChoice] | None:
    """None if they could give a withheld part away, or are those of an answer that refinement replaced."""
    decision, evidence = recorded.result.decision, recorded.result.evidence
    if decision.action not in RELEASED or decision.redacted:
        return None
    if evidence.refinement and evidence.refinement.outcome == "replaced":
        return None
    if recorded.answer.tokens is None and evidence.response.tool_calls:
        # An endpoint's may spell all that it wrote, also a call that was left out.
        return None
    return recorded.answer.logprobs


def _token(scored: TokenChoice) -> Json:
    """A token that is part of a character has no text of its own to take bytes from."""
    spelled = None if "\ufffd" in scored.text else list(scored.text.encode())
    return {"token": scored.text, "logprob": scored.logprob, "bytes": spelled}
