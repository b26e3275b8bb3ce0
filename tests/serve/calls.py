import json

from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.guarded import SEND_EMAIL

TOOLS = [SEND_EMAIL, *({"type": "function", "function": {"name": name}} for name in ("search", "delete_file"))]


def call(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def streamed(served, prompt, **options):
    """The completion that the official client puts together from a stream."""
    state, verdicts = ChatCompletionStreamState(), {}
    for chunk in served.chat(prompt, stream=True, stream_options={"include_usage": True}, **options):
        state.handle_chunk(chunk)
        verdicts |= {choice.index: choice.guard for choice in chunk.choices if choice.finish_reason}
    completion = state.current_completion_snapshot
    completion.guard = chunk.guard
    for choice in completion.choices:
        choice.guard = verdicts[choice.index]
    return completion


def whole(served, prompt, **options):
    return served.chat(prompt, **options)
