import json

import pandas as pd
import pytest

from guard.data.labellers import is_wrong
from guard.data.reader import read_examples
from guard.data.rows import read_passages, read_rows
from guard.errors import InputError
from guard.evidence import ToolCall

ROWS = [
    {"prompt": "Bond's number, in full?", "reference": "007"},
    {"prompt": "Namibia's code?", "reference": "NA"},
    {"prompt": "Which version;\nthe latest?", "reference": "1.10"},
]
CSV = 'prompt,reference\n"Bond\'s number, in full?",007\nNamibia\'s code?,NA\n"Which version;\nthe latest?",1.10\n'
FRAME = pd.DataFrame(ROWS)
TOOLS = [{"type": "function", "function": {"name": "move", "parameters": {"type": "object"}}}]


def content(path):
    return [{"prompt": e.messages[0]["content"], "reference": e.references[0]} for e in read_examples(path)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", ROWS),
        ("lines.json", ROWS),
        ("array.json", json.dumps(ROWS, indent=2)),
        ("wrapped.json", json.dumps({"version": 1, "data": ROWS})),
        ("number.json", json.dumps(ROWS).replace('"1.10"', "1.10")),
        ("columns.json", FRAME.to_json()),
        ("a.csv", CSV),
        ("WINDOWS.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("title.csv", "Quiz, week 3\n\n" + CSV + ",\n\n"),
        ("case.csv", CSV.replace("prompt,reference", " Prompt, REFERENCE ")),
        ("semicolon.csv", "sep=;\n" + FRAME.to_csv(sep=";", index=False)),
        ("index.csv", FRAME.to_csv()),
        ("a.tsv", FRAME.to_csv(sep="\t", index=False)),
        ("a.parquet", FRAME.to_parquet()),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_every_way_of_saving_gives_the_same_text(saved, name, text):
    assert content(saved(name, text)) == ROWS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"prompt": "a", "reference": "b"}\n\n{"prompt": "c"}\n', "a.jsonl:3: the row has no `reference`"),
        ("a.jsonl", '{"prompt": "a", "reference": "b"\n{"prompt": "c"}\n', "a.jsonl:1: not valid JSON"),
        ("a.jsonl", '{"prompt": "a", "reference": "b"}\nhello\n', "a.jsonl:2: not valid JSON"),
        ("a.json", '[\n{"prompt": "a",\n"reference": "b"},\n{"reference": "d"}]', "a.json:4: `prompt` is missing"),
        ("a.json", '["a"]', "a.json:1: a row must be an object"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.jsonl", '{"prompt": "a"}\n{"prompt": ' + "1" * 5000 + "}", "a number is too long"),
        (
            "a.jsonl",
            '{"prompt": "a", "answer": "b", "tools": [{"a": ' + "[" * 300 + "]" * 300 + "}]}",
            "`tools` is nested more than",
        ),
        ("a.csv", CSV + "Who?,Geo" + "\0" * 99, "a.csv:6: there is a NUL byte"),
        ("a.csv", "messages,reference\n" + "-" * 100_000 + "1,b", "a.csv:2: `messages` must be a JSON list"),
        ("a.csv", CSV + ",x\n", "a.csv:6: `prompt` is missing"),
        ("a.csv", CSV + "Who, then?,x\n", "a.csv:6: a cell has no column"),
        ("a.csv", CSV + '"Who?,x\nWhat?,y\n', "a.csv:6: a quoted cell is not closed"),
        ("a.csv", "prompt,reference,Reference\na,b,c\n", "`reference` appears twice"),
        ("a.csv", "prompt,reference\na,é\n".encode("latin-1"), "a.csv:2: this is not UTF-8"),
        ("a.csv", "prompt,reference\n", "holds no rows"),
        ("a.csv", "input,target\na,b\n", "no `prompt` or `messages` among the fields 'input', 'target'"),
        ("a.csv", "question,answer\na,b\n", "call it `reference` if it is the right answer"),
        ("a.csv", "prompt,answer,label\na,b,1\n", "a.csv:2: the label '1' could mean right or wrong"),
        ("a.csv", "prompt,answer,label\na,b,meh\n", "is not one of wrong"),
        ("a.csv", "prompt,answer,label,correct\na,b,wrong,yes\n", "disagree"),
        ("a.csv", "prompt,reference,label\na,b,wrong\n", "a label and no `answer`"),
        ("a.csv", "prompt,reference,labeller\na,b,number\n", "needs a number"),
        ("a.csv", "prompt,reference,max_new_tokens\na,b,0\n", "whole number above 0"),
        ("a.jsonl", [{"messages": [{"role": "human", "content": "a"}], "reference": "b"}], "needs a `role`"),
        ("a.jsonl", [{"messages": [{"role": "user"}], "reference": "b"}], "needs a `content`"),
        ("a.parquet", "not parquet", "cannot be read as Parquet"),
        ("a.xlsx", "", "Save it as one of"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(saved, name, text, message):
    with pytest.raises(InputError) as refused:
        read_examples(saved(name, text))
    assert message in str(refused.value)
    assert "\n" not in str(refused.value)


@pytest.mark.parametrize(
    ("column", "value", "wrong"),
    [("label", "Hallucinated", True), ("label", "correct", False), ("wrong", "TRUE", True), ("correct", "1", False)],
)
def test_a_label_is_read_by_its_word_or_its_column(saved, column, value, wrong):
    (example,) = read_examples(saved("mine.csv", f"prompt,answer,{column}\nWho?,Eliot,{value}\n"))
    assert (example.source, example.answer, is_wrong(example, "Eliot")) == ("mine", "Eliot", wrong)
    with pytest.raises(InputError, match="cannot grade another"):
        is_wrong(example, "Dickens")


@pytest.mark.parametrize(
    ("cell", "references"),
    [
        ('"[""a"", ""b""]"', ("a", "b")),
        ("\"['a', 'b']\"", ("a", "b")),
        ("['a' 'b']", ("a", "b")),
        ('"[1, 2]"', ("[1, 2]",)),
        ("a; b", ("a; b",)),
    ],
)
def test_a_cell_holds_several_references_only_as_a_list_of_strings(saved, cell, references):
    assert read_examples(saved("a.csv", f"prompt,reference\nq,{cell}\n"))[0].references == references


def test_messages_tools_and_context_are_the_same_in_every_format(saved):
    row = {
        "messages": [{"role": "system", "content": "Be brief.", "name": "s"}, {"role": "user", "content": "Go"}],
        "tools": TOOLS,
        "context": "A map.",
        "reference": {"name": "move", "arguments": {"to": {"x": 1.5}}},
    }
    frame = pd.DataFrame([row])
    files = [saved("a.jsonl", [row]), saved("a.csv", frame.to_csv()), saved("a.parquet", frame.to_parquet())]
    examples = [read_examples(file)[0] for file in files]
    assert len({example.digest for example in examples}) == 1
    for example in examples:
        assert example.messages[-1]["content"] == "A map.\n\nGo"
        assert not is_wrong(example, "", [ToolCall(id="1", name="move", arguments={"to": {"x": 1.5}})])
        assert is_wrong(example, "", [ToolCall(id="1", name="move", arguments={"to": {"x": 2}})])


def test_a_digest_follows_the_request_and_not_the_file_or_label(saved):
    first, relabelled, other = read_examples(saved("a.csv", "prompt,reference\nq,a\nq,b\nr,a\n"))
    assert first.digest == relabelled.digest == read_examples(saved("b.tsv", "prompt\treference\nq\ta"))[0].digest
    assert first.digest != other.digest


def test_a_folder_is_read_whole_and_says_what_it_passed_over(saved, tmp_path, caplog):
    for name in ("a.csv", "deep/b.csv", ".hidden/c.csv", "README.md", "d.xlsx"):
        saved(name, CSV)
    assert [example.source for example in read_examples(tmp_path)] == ["a"] * 3 + ["b"] * 3
    assert len(caplog.messages) == 1 and "d.xlsx was not read" in caplog.text


def test_rows_of_any_fields_keep_their_lines_and_long_cells(saved):
    rows = read_rows(saved("a.csv", f'Id;Long Text\n1;"a\nb"\n2;{"x" * 200_000}\n'))
    assert [(row.origin[-1], len(row.fields["long_text"])) for row in rows] == [("2", 3), ("4", 200_000)]


def test_passages_come_from_lines_or_from_text_fields(saved):
    assert read_passages(saved("a.txt", "One, two.\r\n\r\nThree\u2028four\n")) == ["One, two.", "Three\u2028four"]
    assert read_passages(saved("a.jsonl", [{"text": "One", "id": 1}, {"text": "", "id": 2}])) == ["One"]
    with pytest.raises(InputError, match=r"b\.jsonl:1: `text` is missing"):
        read_passages(saved("b.jsonl", [{"body": "One"}]))


def test_a_row_with_choices_is_graded_by_letter_or_by_option(saved):
    row = {"prompt": "Sky? (A) red (B) blue", "choices": ["red", "blue"], "reference": "B"}
    (example,) = read_examples(saved("a.jsonl", [row]))
    assert [is_wrong(example, text) for text in ("It is blue.", "(B)", "A")] == [False, False, True]


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.jsonl").open("wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(InputError, match="over 2 GB"):
        read_examples(path)
