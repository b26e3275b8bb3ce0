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
from guard.evidence import Response, ToolCall

AskJudge = Callable[[Example, str], bool]
"""Whether a judge model calls this answer to the example wrong."""

LABELLERS = ("reference", "exact", "number", "choice", "tool_call", "given", "entailment", "judge")


def label_response(
    example: Example, response: Response, *, nli: Entailment | None = None, judge: AskJudge | None = None
) -> bool:
    """Whether a model's response to `example`, generated or replayed, is wrong. Its reasoning is never graded."""
    if example.labeller == "given":
        return bool(example.wrong)
    # A judge grades the tool calls too.
    text = without_reasoning(response) if example.labeller == "judge" else response.text
    return is_wrong(example, text, response.tool_calls, nli=nli, judge=judge)


def without_reasoning(response: Response) -> str:
    """The answer's text and tool calls, as the model wrote them."""
    start, end = response.reasoning_span or (0, 0)
    return response.raw[:start] + response.raw[end:]


def is_wrong(
    example: Example,
    text: str,
    tool_calls: Sequence[ToolCall] = (),
    *,
    nli: Entailment | None = None,
    judge: AskJudge | None = None,
) -> bool:
    """Label one answer to `example`. Only the labellers `entailment` and `judge` need `nli` and `judge`."""
    require_labellable(example, has_nli=nli is not None, has_judge=judge is not None)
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
        case "entailment" if nli:
            return is_unsupported(example, text, nli)
        case "judge" if judge:
            return judge(example, text)
    raise InputError(f"{example.origin}: the row's label is for its own `answer`, and cannot grade another.")


def require_labellable(example: Example, *, has_nli: bool = True, has_judge: bool = True) -> None:
    """Refuse an example that its labeller could not label, without generating or grading anything."""
    need = unmet_need(example)
    if not need and example.labeller == "entailment" and not has_nli:
        need = "labelling this row needs an entailment model. Name one, or use rows with references."
    if not need and example.labeller == "judge" and not has_judge:
        need = "labelling this row needs a judge's address. Pass --judge and --judge-model to guard eval."
    if need:
        raise InputError(f"{example.origin}: {need}")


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
