"""Whether an answer is wrong, by the method that its example names."""

import re
from collections.abc import Callable, Sequence

from guard.data.closed_answers import chosen_option, final_number
from guard.data.entailment import Entailment, is_unsupported
from guard.data.examples import Example
from guard.data.function_calls import calls_match
from guard.data.matching import states_reference
from guard.data.words import find
from guard.errors import InputError
from guard.evidence import ToolCall

LABELLERS = ("reference", "exact", "number", "choice", "tool_call", "given", "entailment", "judge")


def is_wrong(
    example: Example,
    text: str,
    tool_calls: Sequence[ToolCall] = (),
    *,
    nli: Entailment | None = None,
    judge: Callable[[Example, str], bool] | None = None,
) -> bool:
    """Label one answer to `example`. Only the labellers `entailment` and `judge` need `nli` and `judge`."""
    if need := unmet_need(example):
        raise InputError(f"{example.origin}: {need}")
    match example.labeller:
        case "reference":
            return not states_reference(text, example.references, example.question)
        case "exact":
            return not any(find(_tokens(text), _tokens(reference)) for reference in example.references)
        case "number":
            return final_number(text) not in map(final_number, example.references)
        case "choice":
            right = {_option(example, reference) for reference in example.references}
            return chosen_option(text, example.choices) not in right
        case "tool_call":
            return not calls_match(tool_calls, example.calls)
        case "given" if text.strip() == (example.answer or "").strip():
            return bool(example.wrong)
        case "given":
            raise InputError(f"{example.origin}: the row's label is for its own `answer`, and cannot grade another.")
        case "entailment" if nli:
            return is_unsupported(example, text, nli)
        case "judge" if judge:
            return judge(example, text)
    model = "an entailment model" if example.labeller == "entailment" else "a judge's address"
    raise InputError(f"{example.origin}: labelling this row needs {model}. Name one, or use rows with references.")


def unmet_need(example: Example) -> str | None:
    """What the example lacks for its labeller, so that a reader can say so before any answer is generated."""
    references = example.references
    match example.labeller:
        case unknown if unknown not in LABELLERS:
            return f"the labeller {unknown[:40]!r} is not one of {', '.join(LABELLERS)}."
        case "reference" | "exact" | "number" | "choice" if not references and example.answer is not None:
            return "the row has an `answer` and no `label`. Add one, or call it `reference` if it is the right answer."
        case "reference" | "exact" | "number" | "choice" if not references:
            return "the row has no `reference`. Add the right answer, or a ready `answer` with its `label`."
        case "number" if None in map(final_number, references):
            return "the labeller `number` needs a number in each `reference`."
        case "choice" if any(_option(example, reference) is None for reference in references):
            return "the labeller `choice` needs `choices`, and a `reference` that is one of them or its letter."
        case "tool_call" if not example.tools:
            return "the labeller `tool_call` needs `tools`."
        case "tool_call" if references:
            return 'the labeller `tool_call` needs a `reference` such as {"name": "search", "arguments": {}}.'
        case "given" if example.wrong is None or example.answer is None:
            return "the labeller `given` needs an `answer` and its `label`."
        case "entailment" if not (references or example.context):
            return "the labeller `entailment` needs a `context` or a `reference`."
    return None


def _option(example: Example, reference: str) -> str | None:
    return reference if reference in example.choices else chosen_option(reference, example.choices)


def _tokens(text: str) -> tuple[str, ...]:
    """Words as written, without case, punctuation or the numbers of a numbered list."""
    return tuple(re.findall(r"\w+", re.sub(r"(?m)^\s*\d+[.)] ", "", text).casefold()))
