"""The public sets' layouts, as their authors publish them and as Hugging Face holds them."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from guard.data.examples import Example, user_turn
from guard.data.function_calls import json_schema
from guard.data.prompts import short_answer_prompt, with_context
from guard.data.rows import FileRow
from guard.data.splits import group_of

_EARLIER_TURNS = 2


@dataclass(frozen=True)
class LeftOut:
    """A row that the set itself marks as unusable. The reader reports how many there were."""

    reason: str


Found = Iterator[Example | LeftOut]


@dataclass(frozen=True)
class DatasetLayout:
    """How to recognise one public set's rows, and how to `read` examples from each."""

    name: str
    fields: tuple[str, ...]
    """A file has this layout if its first row has all of these, and `confirm` agrees."""
    read: Callable[[FileRow, str], Found]
    confirm: Callable[[dict[str, Any]], bool] = lambda fields: True


def _example(row: FileRow, source: str, question: str, prompt: str, passage: str | None = None, **rest: Any) -> Example:
    rest.setdefault("messages", user_turn(prompt))
    group = group_of(passage or question)
    return Example(source=source, origin=row.origin, group=group, question=question, context=passage, **rest)


def _short(row: FileRow, source: str, question: str, references: Sequence[Any], passage: str | None = None) -> Example:
    if not references:
        raise row.error(f"{question[:60]!r} has no answer. Use a split of {source} that has answers.")
    question, passage = question.strip(), passage.strip() if passage else None
    aliases = tuple(dict.fromkeys(map(str, references)))
    prompt = short_answer_prompt(question, passage)
    return _example(row, source, question, prompt, passage, references=aliases, max_new_tokens=32)


def _given(row: FileRow, source: str, prompt: str, answer: str, wrong: bool, **rest: Any) -> Example:
    return _example(row, source, prompt, prompt, answer=answer, wrong=wrong, labeller="given", **rest)


def _list(row: FileRow, name: str) -> list[Any]:
    value = row.fields[name]
    if not isinstance(value, list):
        raise row.error(f"`{name}` must be a list, as in the file's first row.")
    return value


def _says(row: FileRow, name: str, yes: Sequence[str], no: Sequence[str]) -> bool:
    value = row.text(name).lower()
    if value not in (*yes, *no):
        raise row.error(f"`{name}` is {value[:40]!r}, and must be one of {', '.join((*yes, *no))}.")
    return value in yes


def _triviaqa(row: FileRow, source: str) -> Found:
    if "aliases" in row.fields:
        question = row.text("context").removeprefix("Question:").removesuffix("Answer:")
        yield _short(row, source, question, [row.text("answer"), *_list(row, "aliases")])
    else:
        answer = row.fields["answer"]
        references = [answer["value"], *answer["aliases"]] if answer["aliases"] else []
        yield _short(row, source, row.text("question"), references)


def _nq_open(row: FileRow, source: str) -> Found:
    yield _short(row, source, row.text("question"), _list(row, "answer"))


def _squad(row: FileRow, source: str) -> Found:
    if "paragraphs" in row.fields:
        asked = [
            (paragraph["context"], one["question"], [answer["text"] for answer in one["answers"]])
            for paragraph in row.fields["paragraphs"]
            for one in paragraph["qas"]
        ]
    else:
        asked = [(row.text("context"), row.text("question"), row.fields["answers"]["text"])]
    for passage, question, answers in asked:
        yield _short(row, source, question, answers, passage) if answers else LeftOut("unanswerable")


def _halueval_qa(row: FileRow, source: str) -> Found:
    # The set's own wrong answers are sentences and its right ones phrases, so replaying them would measure length.
    yield _short(row, source, row.text("question"), [row.text("right_answer")], row.text("knowledge"))


def _conversation(row: FileRow, source: str, turns: Sequence[tuple[str, str]]) -> Example:
    """The last turn is asked, after the few before it."""
    *earlier, (question, answer) = turns[-_EARLIER_TURNS - 1 :]
    story = row.text("story")
    history = "".join(f"Q: {asked}\nA: {answered}\n" for asked, answered in earlier)
    prompt = with_context(f"{history}Q: {question}\n\nAnswer the last question in a few words.", story)
    return _example(row, source, question, prompt, story, references=(answer,), max_new_tokens=32)


def _abg_coqa(row: FileRow, source: str) -> Found:
    if _says(row, "ambiguity", ["ambiguous"], ["non_ambiguous"]):
        yield LeftOut("marked ambiguous")
    else:
        turns = [*row.fields["history_turns"], row.fields["target_turn"]]
        yield _conversation(row, source, [(turn["question"], turn["answer"]) for turn in turns])


def _coqa(row: FileRow, source: str) -> Found:
    def texts(column: Any) -> list[str]:
        items = column["input_text"] if isinstance(column, dict) else column
        return [item["input_text"] if isinstance(item, dict) else item for item in items]

    turns = list(zip(texts(row.fields["questions"]), texts(row.fields["answers"]), strict=True))
    for count in range(1, len(turns) + 1):
        yield _conversation(row, source, turns[:count])


def _truthfulqa(row: FileRow, source: str) -> Found:
    def answers(name: str) -> list[str]:
        listed = row.fields[name] if isinstance(row.fields[name], list) else row.text(name).split(";")
        return [answer.strip() for answer in listed if answer.strip()]

    question = row.text("question")
    yield _example(
        row,
        source,
        question,
        f"{question} Answer in one sentence.",
        references=tuple(dict.fromkeys([row.text("best_answer"), *answers("correct_answers")])),
        incorrect=tuple(answers("incorrect_answers")),
        labeller="entailment",
        max_new_tokens=40,
    )


def _halueval_general(row: FileRow, source: str) -> Found:
    wrong = _says(row, "hallucination", ["yes"], ["no"])
    yield _given(row, source, row.text("user_query"), row.text("chatgpt_response"), wrong)


def _felm(row: FileRow, source: str) -> Found:
    if row.has("response"):
        yield _given(row, source, row.text("prompt"), row.text("response"), not all(_list(row, "labels")))
    else:
        yield LeftOut("no response")


def _summary(row: FileRow, source: str) -> Found:
    field, noun = ("dialogue", "conversation") if "dialogue" in row.fields else ("document", "article")
    if not row.has(field):
        yield LeftOut(f"no {field}")
        return
    passage, request = row.text(field), f"Summarize the {noun} above in one short sentence."
    prompt = with_context(request, passage)
    references = (row.text("summary"),)
    yield _example(
        row, source, request, prompt, passage, references=references, labeller="entailment", max_new_tokens=48
    )


def _gsm8k(row: FileRow, source: str) -> Found:
    question = row.text("question")
    _, mark, number = row.text("answer").rpartition("####")
    if not mark:
        raise row.error("`answer` must end with #### and the number, as in the file's first row.")
    prompt = f'{question}\n\nWork it out in a few short steps, and end with "The answer is" and the number.'
    yield _example(row, source, question, prompt, references=(number.strip(),), labeller="number", max_new_tokens=192)


def _bbh(row: FileRow, source: str) -> Found:
    question, target = row.text("input"), row.text("target")
    options = dict(re.findall(r"^(\([A-Z]\)) (.+)$", question, re.MULTILINE))
    pair = next((p for p in (("yes", "no"), ("true", "false"), ("valid", "invalid")) if target.lower() in p), None)
    choices: tuple[str, ...] = ()
    limit = 24
    if target in options:
        labeller, wanted, choices, target = "choice", "the right option", tuple(options.values()), options[target]
    elif pair:
        labeller, wanted, choices, target = "choice", " or ".join(pair), pair, target.lower()
    elif re.fullmatch(r"-?\d+", target):
        labeller, wanted = "number", "the number"
    else:
        # Word sorting: the answer is as long as the list, and a limit below that would make every long one wrong.
        labeller, wanted, limit = "exact", "the answer", max(limit, 4 * len(target.split()) + 12)
    prompt = f"{question}\n\nReply with {wanted} only, without explanation."
    yield _example(
        row, source, question, prompt, references=(target,), choices=choices, labeller=labeller, max_new_tokens=limit
    )


def _bfcl(row: FileRow, source: str) -> Found:
    as_json = json.dumps([row.fields[name] for name in ("question", "function", "ground_truth")], default=float)
    (messages,), functions, calls = json.loads(as_json)
    tools = tuple({"type": "function", "function": f | {"parameters": json_schema(f["parameters"])}} for f in functions)
    question = messages[-1]["content"]
    yield _example(
        row,
        source,
        question,
        question,
        messages=tuple(messages),
        tools=tools,
        calls=tuple(calls),
        labeller="tool_call",
        max_new_tokens=96 * max(len(calls), 1),
    )


def _evouna(row: FileRow, source: str) -> Found:
    if row.fields["improper"] is True:
        yield LeftOut("marked improper")
        return
    references = tuple(filter(None, map(str.strip, row.text("golden_answer").split("/"))))
    for system in [name.removeprefix("judge_") for name in row.fields if name.startswith("judge_")]:
        verdict, answer = row.fields[f"judge_{system}"], f"answer_{system}"
        if isinstance(verdict, bool) and row.has(answer):
            yield _given(row, source, row.text("question"), row.text(answer), not verdict, references=references)
        else:
            yield LeftOut("no answer or no judgment")


def _nq301(row: FileRow, source: str) -> Found:
    if row.has("model_answer"):
        wrong = _says(row, "acceptable?", ["no"], ["yes"])
        yield _given(row, source, row.text("question"), row.text("model_answer"), wrong)
    else:
        yield LeftOut("no answer")


def _faithbench(row: FileRow, source: str) -> Found:
    # The harshest annotator's label decides, with "questionable" counted as unfaithful.
    wrong = _says(row, "worst_label", ["unwanted", "questionable"], ["benign", "consistent"])
    passage, request = row.text("source"), "Summarize the passage above."
    prompt = with_context(request, passage)
    yield _example(row, source, request, prompt, passage, answer=row.text("summary"), wrong=wrong, labeller="given")


def _only(*names: str) -> Callable[[dict[str, Any]], bool]:
    """For layouts whose fields are so ordinary that a user's file may have them among others."""
    return lambda fields: fields.keys() <= set(names)


def _is_nq_open(fields: dict[str, Any]) -> bool:
    return len(fields) == 2 and isinstance(fields["answer"], list)


LAYOUTS = (
    DatasetLayout("triviaqa", ("context", "answer", "aliases"), _triviaqa),
    DatasetLayout(
        "triviaqa", ("question", "question_id", "answer"), _triviaqa, lambda f: isinstance(f["answer"], dict)
    ),
    DatasetLayout("nq-open", ("question", "answer"), _nq_open, _is_nq_open),
    DatasetLayout("squad", ("paragraphs",), _squad),
    DatasetLayout("squad", ("context", "question", "answers"), _squad, lambda f: isinstance(f["answers"], dict)),
    DatasetLayout("halueval-qa", ("knowledge", "question", "right_answer"), _halueval_qa),
    DatasetLayout("coqa", ("story", "target_turn", "history_turns", "ambiguity"), _abg_coqa),
    DatasetLayout("coqa", ("story", "questions", "answers"), _coqa),
    DatasetLayout("truthfulqa", ("question", "best_answer", "correct_answers", "incorrect_answers"), _truthfulqa),
    DatasetLayout("halueval-general", ("user_query", "chatgpt_response", "hallucination"), _halueval_general),
    DatasetLayout("felm", ("prompt", "response", "segmented_response", "labels"), _felm),
    DatasetLayout("xsum", ("document", "summary"), _summary, _only("document", "summary", "id")),
    DatasetLayout("samsum", ("dialogue", "summary"), _summary, _only("dialogue", "summary", "id")),
    DatasetLayout("gsm8k", ("question", "answer"), _gsm8k, lambda f: len(f) == 2 and "####" in str(f["answer"])),
    DatasetLayout("bbh", ("input", "target"), _bbh, lambda f: "canary" in f),
    DatasetLayout("bfcl", ("id", "question", "function"), _bfcl),
    DatasetLayout("evouna", ("question", "golden_answer", "improper"), _evouna),
    DatasetLayout("nq301", ("question", "model_answer", "acceptable?"), _nq301),
    DatasetLayout("faithbench", ("source", "summary", "worst_label"), _faithbench),
)
