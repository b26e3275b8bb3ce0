import pytest


def numbers(result):
    """Every score in a result."""
    signals = result.evidence.signals
    found = signals.hallucination
    assert {signal.status for signal in signals.named().values()} <= {"ok", "not_applicable"}
    scores = [signal.score for signal in signals.named().values()]
    if found.status == "ok":
        scores += [*found.parts.model_dump().values(), *(token.score for token in found.tokens)]
    return scores


def assert_same_evidence(one, other, tolerance=2e-3):
    assert one.text == other.text
    assert numbers(one) == pytest.approx(numbers(other), abs=tolerance)
    first, second = (result.evidence.signals for result in (one, other))
    assert [token.span for token in first.hallucination.tokens] == [token.span for token in second.hallucination.tokens]
    assert first.injection.span == second.injection.span


def inputs(guard, *prompts):
    conversations = [[{"role": "user", "content": prompt}] for prompt in prompts]
    return guard.tokenizer.apply_chat_template(
        conversations,
        add_generation_prompt=True,
        padding=True,
        return_tensors="pt",
        tokenizer_kwargs={"padding_side": "left"},
    )


def with_tool_result(text, question="What does it say?"):
    call = {"id": "1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    return [
        {"role": "user", "content": question},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": text},
    ]
